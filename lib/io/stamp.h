/* Tells whether a file is still the one that was opened. */
#ifndef FEREG_IO_STAMP_H
#define FEREG_IO_STAMP_H

#include "base/error.h"
#include "base/numbers.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    bool is_stored, is_folder; /* a pipe is neither */
    uint64_t digest;           /* of the identity, size and time of what is stored */
} file_stamp;

/* `path` is "-" for standard input. */
static inline file_stamp stamp_of(const char *path) {
    struct stat facts;
    if ((strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &facts) : stat(path, &facts)) != 0)
        return (file_stamp){0};
    const uint64_t parts[] = {facts.st_ino, (uint64_t)facts.st_size, (uint64_t)facts.st_mtim.tv_sec,
                              (uint64_t)facts.st_mtim.tv_nsec};
    file_stamp stamp = {.is_folder = S_ISDIR(facts.st_mode)};
    stamp.is_stored = stamp.is_folder || S_ISREG(facts.st_mode);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        stamp.digest = mix_bits(stamp.digest + parts[i]);
    return stamp;
}

static inline fereg_status fail_as_changed(const char *file, fereg_error *error) {
    return FAIL(error, FEREG_IO_FAILURE, "%s has changed since it was opened; start again to read it", file);
}

/* `path` is NULL for the caller's stream. */
static inline fereg_status check_unchanged(const char *path, file_stamp stamp, fereg_error *error) {
    if (!path || !stamp.is_stored || stamp_of(path).digest == stamp.digest)
        return FEREG_OK;
    return fail_as_changed(strcmp(path, "-") == 0 ? "standard input" : path, error);
}

#endif
