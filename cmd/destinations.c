#include "destinations.h"

#include "common.h"
#include "output.h"

#include <errno.h>
#include <fts.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What a file or a folder is, by whichever name it is reached. All zero for one that is not there. */
typedef struct {
    dev_t device;
    ino_t inode;
} identity;

static identity identity_of(const struct stat *facts) {
    return (identity){facts->st_dev, facts->st_ino};
}

/* `path` may be NULL, or "-" for standard input. */
static identity identify(const char *path) {
    struct stat facts;
    const bool exists =
        path && (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &facts) : stat(path, &facts)) == 0;
    return exists ? identity_of(&facts) : (identity){0};
}

static identity identify_folder_of(const char *path) {
    char *copy = new_text("%s", path), *folder = new_text("%s/", dirname(copy));
    const identity found = identify(folder);
    free(copy);
    free(folder);
    return found;
}

static bool is_same(identity a, identity b) {
    return a.inode != 0 && a.inode == b.inode && a.device == b.device;
}

/* A file that will be made or replaced. If its path is a link, the link and its target each have a folder. */
typedef struct destination {
    struct destination *next;
    const char *path;
    char *resolved;
    identity file, folder, target_folder;
} destination;

/* Pipes and devices are written directly, and so are left out. */
static fereg_status add_destination(destination **list, const char *path, fereg_error *error) {
    if (!path || strcmp(path, "-") == 0)
        return FEREG_OK;
    struct stat facts;
    errno = EISDIR;
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return S_ISDIR(facts.st_mode) ? fail_to_write(path, error) : FEREG_OK;
    char resolved[PATH_MAX];
    if (!resolve_output_path(path, resolved))
        return fail_to_write(path, error);
    for (; *list; list = &(*list)->next)
        if (strcmp((*list)->resolved, resolved) == 0)
            return FAIL(error, FEREG_BAD_USAGE,
                        "%s would be written twice; give each model and each output a file of its own", path);
    *list = or_exit(malloc(sizeof **list));
    **list = (destination){NULL,
                           path,
                           new_text("%s", resolved),
                           identify(path),
                           identify_folder_of(path),
                           identify_folder_of(resolved)};
    return FEREG_OK;
}

static fereg_status list_destinations(const command_line *line, const request_list *requests,
                                      destination **list, fereg_error *error) {
    TRY(add_destination(list, line->output, error));
    TRY(add_destination(list, line->plot, error));
    for (const request *asked = requests->first; asked; asked = asked->next)
        for (int kind = 0; kind < SAVE_KINDS; kind++)
            TRY(add_destination(list, asked->saves[kind], error));
    return FEREG_OK;
}

/* The first destination that is this file, or that lies directly in this folder; or NULL. */
static const destination *first_at(const destination *list, identity input) {
    while (list && !is_same(list->file, input) && !is_same(list->folder, input) &&
           !is_same(list->target_folder, input))
        list = list->next;
    return list;
}

static fereg_status protect_file(const char *input, const destination *list, fereg_error *error) {
    const identity file = identify(input);
    for (; list; list = list->next)
        if (is_same(list->file, file))
            return FAIL(error, FEREG_BAD_USAGE, "%s is an input; refusing to overwrite it", list->path);
    return FEREG_OK;
}

/* Every file in a folder of data is read as a part of it, so even a new one would damage it. The reader
 * follows links, and so does this walk. */
static fereg_status protect_folder(const char *input, const destination *list, fereg_error *error) {
    struct stat facts;
    if (!list || strcmp(input, "-") == 0 || stat(input, &facts) != 0 || !S_ISDIR(facts.st_mode))
        return FEREG_OK;
    FTS *walk = or_exit(fts_open((char *[]){(char *)input, NULL}, FTS_LOGICAL, NULL));
    const destination *inside = NULL;
    for (const FTSENT *entry; !inside && (entry = fts_read(walk));)
        if (entry->fts_info != FTS_NS)
            inside = first_at(list, identity_of(entry->fts_statp));
    fts_close(walk);
    if (inside)
        return FAIL(error, FEREG_BAD_USAGE,
                    "%s lies in the folder %s, which is the input; write it somewhere else", inside->path,
                    input);
    return FEREG_OK;
}

static fereg_status protect_inputs(const command_line *line, const destination *list, fereg_error *error) {
    for (int i = 0; i < (line->action == DO_REPORT ? line->operand_count : 1); i++)
        TRY(protect_file(line->operands[i], list, error));
    TRY(protect_folder(line->operands[0], list, error));
    TRY(protect_file(line->batch, list, error));
    TRY(protect_file(line->action == DO_INTERACT ? "-" : NULL, list, error));
    const char *labels;
    for (size_t i = 0; (labels = fereg_settings_get(line->settings, "labels", i)); i++)
        TRY(protect_file(labels, list, error));
    return FEREG_OK;
}

static bool may_write(const destination *wanted) {
    char *copy = new_text("%s", wanted->resolved);
    const bool is_allowed =
        access(dirname(copy), W_OK) == 0 && (wanted->file.inode == 0 || access(wanted->path, W_OK) == 0);
    free(copy);
    return is_allowed;
}

static fereg_status check_all(const command_line *line, const request_list *requests, destination **list,
                              fereg_error *error) {
    TRY(list_destinations(line, requests, list, error));
    TRY(protect_inputs(line, *list, error));
    for (const destination *wanted = *list; wanted; wanted = wanted->next)
        if (!may_write(wanted))
            return fail_to_write(wanted->path, error);
    return FEREG_OK;
}

fereg_status check_destinations(const command_line *line, const request_list *requests, fereg_error *error) {
    destination *list = NULL;
    const fereg_status status = check_all(line, requests, &list, error);
    for (destination *next; list; list = next) {
        next = list->next;
        free(list->resolved);
        free(list);
    }
    return status;
}
