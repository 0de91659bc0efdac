#include "destinations.h"

#include "base/error.h"
#include "output.h"
#include "scratch.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct taken_path {
    struct taken_path *next;
    const char *path;
} taken_path;

typedef struct {
    const command_line *line;
    taken_path *taken;
    region *memory;
} destination_check;

static bool is_input(const char *input, const struct stat *file) {
    struct stat facts;
    return input && (strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &facts) : stat(input, &facts)) == 0 &&
           facts.st_dev == file->st_dev && facts.st_ino == file->st_ino;
}

static fereg_status check_path(destination_check *check, const char *path, fereg_error *error) {
    if (!path || strcmp(path, "-") == 0)
        return FEREG_OK;
    struct stat facts;
    const bool exists = stat(path, &facts) == 0;
    errno = EISDIR;
    if (exists && !S_ISREG(facts.st_mode))
        return S_ISDIR(facts.st_mode) ? fail_to_write(path, error) : FEREG_OK;
    if (exists && (is_input(check->line->operands[0], &facts) || is_input(check->line->batch, &facts) ||
                   is_input(check->line->style.file.path, &facts)))
        return FAIL(error, FEREG_BAD_USAGE, "%s is an input; refusing to overwrite it", path);
    char resolved[PATH_MAX];
    if (!resolve_output_path(path, resolved))
        return fail_to_write(path, error);
    for (const taken_path *other = check->taken; other; other = other->next)
        if (strcmp(other->path, resolved) == 0)
            return FAIL(error, FEREG_BAD_USAGE,
                        "%s would be written twice; give each model and each output a file of its own", path);
    taken_path *added = NEW_ARRAY(&check->memory, 1, taken_path);
    *added = (taken_path){check->taken, NEW_TEXT(&check->memory, "%s", resolved)};
    check->taken = added;
    strrchr(resolved, '/')[1] = '\0';
    return access(resolved, W_OK) == 0 && (!exists || access(path, W_OK) == 0) ? FEREG_OK
                                                                               : fail_to_write(path, error);
}

static fereg_status check_all(destination_check *check, const request_list *requests, fereg_error *error) {
    TRY(check_path(check, check->line->output, error));
    TRY(check_path(check, check->line->style.plot, error));
    for (const request *asked = requests->first; asked; asked = asked->next)
        for (int kind = 0; kind < SAVE_KINDS; kind++)
            TRY(check_path(check, asked->saves[kind], error));
    return FEREG_OK;
}

fereg_status check_destinations(const command_line *line, const request_list *requests, fereg_error *error) {
    destination_check check = {.line = line};
    const fereg_status status = check_all(&check, requests, error);
    region_free(check.memory);
    return status;
}
