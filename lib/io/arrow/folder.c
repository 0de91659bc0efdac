#include "io/arrow/folder.h"

#include "io/bytes/descriptor.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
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

/* ---- Delta, Hudi and Iceberg keep the parts that they have replaced, and only their logs tell which are
 * current. Read as a plain folder, such a table would give rows twice, and rows that were deleted. ---- */

static bool has_entry(const char *path, const char *subfolder, const char *pattern) {
    char inner[PATH_MAX];
    DIR *entries = snprintf(inner, sizeof inner, "%s/%s", path, subfolder) < PATH_MAX ? opendir(inner) : NULL;
    if (!entries)
        return false;
    bool is_found = false;
    for (const struct dirent *entry; !is_found && (entry = readdir(entries));)
        is_found = fnmatch(pattern, entry->d_name, 0) == 0;
    closedir(entries);
    return is_found;
}

static fereg_status refuse_logged_table(const char *path, fereg_error *error) {
    const char *kind = has_entry(path, "_delta_log", "*")                      ? "a Delta"
                       : has_entry(path, ".hoodie", "*")                       ? "a Hudi"
                       : has_entry(path, "metadata", "[v0-9]*.metadata.json*") ? "an Iceberg"
                                                                               : NULL;
    return kind ? FAIL(error, FEREG_BAD_DATA,
                       "%s is %s table, which keeps the parts that it has replaced; export it as Parquet",
                       path, kind)
                : FEREG_OK;
}

/* One partition of such a table, or Iceberg's data folder, holds old parts too. */
static fereg_status refuse_logged_table_above(const char *path, fereg_error *error) {
    char above[PATH_MAX];
    if (!realpath(path, above))
        return fail_to_read(path, error);
    for (char *slash; (slash = strrchr(above, '/')) > above;) {
        *slash = '\0';
        TRY(refuse_logged_table(above, error));
    }
    return FEREG_OK;
}

/* ---- Parts ---- */

static fereg_status walk(folder *listing, const folder_part *above, fereg_error *error);

static fereg_status visit(folder *listing, const folder_part *above, const char *name, fereg_error *error) {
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
    TRY(refuse_logged_table(above->path, error));
    struct dirent **entries = NULL;
    const int count = scandir(above->path, &entries, NULL, versionsort);
    if (count < 0)
        return fail_to_read(above->path, error);
    fereg_status status = FEREG_OK;
    for (int i = 0; i < count; i++) {
        if (status == FEREG_OK)
            status = visit(listing, above, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    return status;
}

fereg_status list_folder(const char *path, folder *listing, fereg_error *error) {
    TRY(refuse_logged_table_above(path, error));
    TRY(walk(listing, &(folder_part){.path = path}, error));
    return part_count(listing) > 0
               ? FEREG_OK
               : FAIL(error, FEREG_BAD_DATA, "%s is a folder without Parquet files", path);
}

void folder_free(folder *listing) {
    region_free(listing->memory);
    buffer_free(&listing->parts);
}
