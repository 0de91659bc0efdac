#include "io/arrow/folder.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

/* Keys and values are escaped as in a URL. NULL when memory runs out. */
static const char *unescaped(folder *listing, span text) {
    char *copy = region_alloc(&listing->memory, text.length + 1, 1), *out = copy;
    for (size_t i = 0; copy && i < text.length; i++) {
        const char *at = text.at + i;
        const bool is_escape = *at == '%' && i + 2 < text.length && isxdigit((unsigned char)at[1]) &&
                               isxdigit((unsigned char)at[2]);
        *out++ = (char)(is_escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
        i += is_escape ? 2 : 0;
    }
    return copy;
}

/* False when memory runs out. */
static bool add_pair(folder *listing, const char *name, folder_part *part) {
    const char *equals = strchr(name, '=');
    if (!equals)
        return true;
    const char *value = strcmp(equals + 1, "__HIVE_DEFAULT_PARTITION__") == 0 ? "" : equals + 1;
    const folder_pair pair = {unescaped(listing, span_between(name, equals)),
                              unescaped(listing, span_of(value))};
    folder_pair *pairs = region_append(&listing->memory, part->pairs, (size_t)part->pair_count, sizeof pair);
    if (!pairs)
        return false;
    pairs[part->pair_count++] = pair;
    part->pairs = pairs;
    return pair.key && pair.value;
}

static fereg_status add_part(folder *listing, const folder_part *part, fereg_error *error) {
    const folder_part *first = part_count(listing) > 0 ? part_at(listing, 0) : part;
    bool is_alike = part->pair_count == first->pair_count;
    for (int i = 0; is_alike && i < part->pair_count; i++)
        is_alike = strcmp(part->pairs[i].key, first->pairs[i].key) == 0;
    if (!is_alike)
        return FAIL(error, FEREG_BAD_DATA, "%s and %s are not in the same key=value folders", first->path,
                    part->path);
    return buffer_append(&listing->parts, part, sizeof *part) ? FEREG_OK : FAIL_NO_MEMORY(error);
}

static fereg_status walk(folder *listing, const folder_part *above, fereg_error *error);

static fereg_status visit(folder *listing, const folder_part *above, const char *name, fereg_error *error) {
    if (strcmp(name, "_delta_log") == 0)
        return FAIL(error, FEREG_BAD_DATA,
                    "%s is a Delta table, which keeps the parts that it has replaced; export it as Parquet",
                    above->path);
    if (name[0] == '.' || (name[0] == '_' && !strchr(name, '='))) /* markers, such as _SUCCESS */
        return FEREG_OK;
    folder_part part = *above;
    const bool has_slash = above->path[strlen(above->path) - 1] == '/';
    if (!(part.path = region_printf(&listing->memory, "%s%s%s", above->path, has_slash ? "" : "/", name)))
        return FAIL_NO_MEMORY(error);
    part.stamp = stamp_of(part.path);
    if (!part.stamp.is_stored)
        return FAIL(error, FEREG_IO_FAILURE, "cannot read %s: it is neither a file nor a folder", part.path);
    if (!part.stamp.is_folder)
        return add_part(listing, &part, error);
    return add_pair(listing, name, &part) ? walk(listing, &part, error) : FAIL_NO_MEMORY(error);
}

static fereg_status walk(folder *listing, const folder_part *above, fereg_error *error) {
    struct dirent **entries = NULL;
    const int count = scandir(above->path, &entries, NULL, versionsort);
    if (count < 0)
        return fail_to_open(above->path, error);
    fereg_status status = FEREG_OK;
    for (int i = 0; i < count; i++) {
        if (status == FEREG_OK)
            status = visit(listing, above, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    return status;
}

fereg_status fail_to_open(const char *path, fereg_error *error) {
    char reason[128];
    return FAIL(error, FEREG_IO_FAILURE, "cannot read %s: %s", path,
                strerror_r(errno, reason, sizeof reason));
}

fereg_status list_folder(const char *path, folder *listing, fereg_error *error) {
    TRY(walk(listing, &(folder_part){.path = path}, error));
    return part_count(listing) > 0
               ? FEREG_OK
               : FAIL(error, FEREG_BAD_DATA, "%s is a folder without Parquet files", path);
}

void folder_free(folder *listing) {
    region_free(listing->memory);
    buffer_free(&listing->parts);
}
