#include "io/bytes/descriptor.h"

#include "base/error.h"
#include "base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIPE_BYTES = 1 << 20, POLL_MILLISECONDS = 50 };

fereg_status fail_to_read(const char *file, fereg_error *error) {
    char reason[128];
    return FAIL(error, FEREG_IO_FAILURE, "cannot read %s: %s", file,
                strerror_r(errno, reason, sizeof reason));
}

fereg_status descriptor_open(descriptor *file, const char *path, const run_context *context,
                             fereg_error *error) {
    const bool is_standard_input = strcmp(path, "-") == 0;
    *file = (descriptor){context, strdup(is_standard_input ? "standard input" : path), -1, .size = -1};
    if (!file->name)
        return FAIL_NO_MEMORY(error);
    /* Opening a named pipe would otherwise wait for its writer, deaf to the stop flag. */
    file->number = is_standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                     : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat facts;
    if (file->number < 0 || fstat(file->number, &facts) != 0)
        return fail_to_read(file->name, error);
    if (S_ISREG(facts.st_mode) && facts.st_size > 0) {
        file->start = lseek(file->number, 0, SEEK_CUR);
        file->size = larger(facts.st_size - file->start, 0);
    } else if (S_ISFIFO(facts.st_mode)) {
        fcntl(file->number, F_SETPIPE_SZ, PIPE_BYTES);
    }
    return FEREG_OK;
}

void descriptor_close(descriptor *file) {
    if (file->number >= 0)
        close(file->number);
    free(file->name);
}

fereg_status check_wanted(const descriptor *file, fereg_error *error) {
    return stop_requested(file->context) || file->is_abandoned ? FAIL(error, FEREG_STOPPED, "interrupted")
                                                               : FEREG_OK;
}

static fereg_status await_bytes(const descriptor *file, fereg_error *error) {
    struct pollfd waiting = {.fd = file->number, .events = POLLIN};
    for (;;) {
        TRY(check_wanted(file, error));
        const int ready = file->size >= 0 ? 1 : poll(&waiting, 1, POLL_MILLISECONDS);
        if (ready > 0)
            return FEREG_OK;
        if (ready < 0 && errno != EINTR)
            return fail_to_read(file->name, error);
    }
}

fereg_status descriptor_read(const descriptor *file, int64_t offset, size_t size, buffer *target,
                             fereg_error *error) {
    const bool is_regular = file->size >= 0;
    const size_t goal =
        target->size + (is_regular ? (size_t)smaller((int64_t)size, larger(file->size - offset, 0)) : size);
    if (!buffer_reserve(target, goal))
        return FAIL_NO_MEMORY(error);
    while (target->size < goal) {
        TRY(await_bytes(file, error));
        char *at = target->bytes + target->size;
        const ssize_t got = is_regular ? pread(file->number, at, goal - target->size, file->start + offset)
                                       : read(file->number, at, goal - target->size);
        if (got == 0)
            return is_regular
                       ? FAIL(error, FEREG_IO_FAILURE, "%s became shorter while it was read", file->name)
                       : FEREG_OK;
        if (got < 0 && errno != EINTR && errno != EAGAIN)
            return fail_to_read(file->name, error);
        target->size += (size_t)larger(got, 0);
        offset += larger(got, 0);
    }
    return FEREG_OK;
}
