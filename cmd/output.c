#include "output.h"

#include "common.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DRAFT_NAME_BYTES = 64 };

typedef struct unfinished_file {
    atomic_bool is_in_use;
    char target[PATH_MAX], draft[PATH_MAX + DRAFT_NAME_BYTES];
} unfinished_file;

enum { MAX_OPEN_OUTPUTS = 2 }; /* the results, and one other */

static unfinished_file unfinished_files[MAX_OPEN_OUTPUTS];

void remove_unfinished_outputs(void) {
    for (int i = 0; i < MAX_OPEN_OUTPUTS; i++)
        if (unfinished_files[i].is_in_use)
            unlink(unfinished_files[i].draft);
}

fereg_status fail_to_write(const char *name, fereg_error *error) {
    return FAIL(error, FEREG_IO_FAILURE, "cannot write %s: %s", name, strerror(errno));
}

/* For a file that is not there. */
static bool resolve_in_folder(const char *path, char *resolved) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    if (!realpath(folder, resolved))
        return false;
    const size_t length = strlen(resolved);
    errno = ENAMETOOLONG;
    return snprintf(resolved + length, PATH_MAX - length, "/%s", name) < (int)(PATH_MAX - length);
}

/* realpath stops at a link whose target is not there yet, so such links are followed here. It reports a
 * circle of them as ELOOP. */
bool resolve_output_path(const char *path, char *resolved) {
    char linked[PATH_MAX], target[PATH_MAX];
    while (!realpath(path, resolved)) {
        if (errno != ENOENT || !resolve_in_folder(path, resolved))
            return false;
        const ssize_t length = readlink(resolved, target, sizeof target);
        if (length <= 0)
            return true;
        const int folder = *target == '/' ? 0 : (int)(strrchr(resolved, '/') + 1 - resolved);
        errno = ENAMETOOLONG;
        if (snprintf(linked, sizeof linked, "%.*s%.*s", folder, resolved, (int)length, target) >= PATH_MAX)
            return false;
        path = linked;
    }
    return true;
}

static FILE *open_draft(output *file, const char *path, const struct stat *replaced) {
    unfinished_file *unfinished = &unfinished_files[unfinished_files[0].is_in_use];
    if (!resolve_output_path(path, unfinished->target) || (replaced && access(path, W_OK) != 0))
        return NULL;
    char *name = strrchr(memcpy(unfinished->draft, unfinished->target, PATH_MAX), '/');
    FILE *stream = NULL;
    errno = EEXIST;
    for (unsigned attempt = 0; !stream && errno == EEXIST; attempt++) {
        snprintf(name, DRAFT_NAME_BYTES, "/.fereg-%d-%u.part", (int)getpid(), attempt);
        unfinished->is_in_use = true;
        stream = fopen(unfinished->draft, "wxe");
        unfinished->is_in_use = stream != NULL;
    }
    if (stream && replaced)
        fchmod(fileno(stream), replaced->st_mode & 0777);
    file->unfinished = stream ? unfinished : NULL;
    return stream;
}

fereg_status output_open(output *file, const char *path, fereg_error *error) {
    *file = (output){.name = "standard output", .stream = stdout};
    if (!path || strcmp(path, "-") == 0)
        return FEREG_OK;
    struct stat facts, standard;
    const bool exists = stat(path, &facts) == 0;
    if (exists && fstat(STDOUT_FILENO, &standard) == 0 && facts.st_dev == standard.st_dev &&
        facts.st_ino == standard.st_ino)
        return FEREG_OK;
    file->name = path;
    file->stream = exists && !S_ISREG(facts.st_mode) ? fopen(path, "we")
                                                     : open_draft(file, path, exists ? &facts : NULL);
    return file->stream ? FEREG_OK : fail_to_write(path, error);
}

bool output_write(const char *bytes, size_t size, void *stream) {
    return fwrite(bytes, 1, size, stream) == size;
}

fereg_status output_explain(const output *file, fereg_status status, fereg_error *error) {
    if (status == FEREG_IO_FAILURE && ferror(file->stream))
        return FAIL(error, FEREG_IO_FAILURE, "cannot write %s: %s", file->name, error->message);
    return status;
}

fereg_status output_flush(output *file, fereg_error *error) {
    return fflush(file->stream) == 0 && !ferror(file->stream) ? FEREG_OK : fail_to_write(file->name, error);
}

void output_discard(output *file) {
    if (file->stream && file->stream != stdout)
        fclose(file->stream);
    if (file->unfinished) {
        unlink(file->unfinished->draft);
        file->unfinished->is_in_use = false;
    }
    *file = (output){0};
}

static fereg_status commit(output *file, fereg_error *error) {
    TRY(output_flush(file, error));
    const unfinished_file *unfinished = file->unfinished;
    if (unfinished && ((fsync(fileno(file->stream)) != 0 && errno != EINVAL) ||
                       rename(unfinished->draft, unfinished->target) != 0))
        return fail_to_write(file->name, error);
    return FEREG_OK;
}

fereg_status output_end(output *file, fereg_status written, fereg_error *error) {
    const fereg_status status =
        written == FEREG_OK ? commit(file, error) : output_explain(file, written, error);
    output_discard(file);
    return status;
}
