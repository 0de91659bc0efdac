/* Parquet: a folder of parts, or one file as the only part. Arrow's library decodes it (module.cpp).
 *
 * A file says how many rows each of its row groups has, so every column of every group is a task of its own,
 * which any thread decodes straight to its place in the table. A folder's parts are opened some at a time, as
 * there may be more of them than a process can have open. */
#include "base/text/number.h"
#include "base/text/number_text.h"
#include "io/arrow/arrays.h"
#include "io/arrow/folder.h"
#include "io/arrow/formats.h"
#include "io/arrow/library.h"
#include "io/arrow/types.h"
#include "io/bytes/descriptor.h"
#include "io/typed/catalog.h"
#include "io/typed/values.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    arrow_origin origin;
    parquet_file *file;
    struct ArrowSchema schema;
} open_part;

/* The columns are the first part's fields, and then those of the folder's keys that are not among them. */
typedef struct {
    const arrow_module *module;
    folder listing;  /* empty for one file */
    open_part first; /* stays open */
    int *pair_of_key;
    catalog columns;
} parquet_table;

#define PARQUET_KIND "Parquet file"

/* ---- One file. These are safe on any thread, and close_part follows even if opening fails. ---- */

static bool is_parquet(span head) {
    return head.length > 4 && take_prefix(&head, "PAR1") && (*head.at == '\x15' || *head.at == '\0');
}

static fereg_status open_part_from(const parquet_table *data, int handle, const char *name, open_part *part,
                                   fereg_error *error) {
    arrow_fault fault;
    part->origin = (arrow_origin){name, PARQUET_KIND};
    return data->module->open_parquet(handle, &part->file, &part->schema, &fault)
               ? FEREG_OK
               : fail_in_arrow(part->origin, fault.number, fault.text, error);
}

static fereg_status open_listed_part(const parquet_table *data, int64_t index, open_part *part,
                                     fereg_error *error) {
    const char *path = part_at(&data->listing, index)->path;
    const int handle = open(path, O_RDONLY | O_CLOEXEC);
    if (handle < 0)
        return fail_to_read(path, error);
    char head[5];
    const ssize_t got = pread(handle, head, sizeof head, 0);
    const fereg_status status =
        is_parquet((span){head, (size_t)larger(got, 0)})
            ? open_part_from(data, handle, path, part, error)
            : FAIL(error, FEREG_BAD_DATA, "%s is no Parquet file, and a folder is read as one table of them",
                   path);
    close(handle);
    return status;
}

static void close_part(const parquet_table *data, open_part *part) {
    if (part->file)
        data->module->close_parquet(part->file);
    ARROW_RELEASE(&part->schema);
    *part = (open_part){0};
}

/* ---- Columns ---- */

/* Only if no spelling is lost, as that of month=01 would be. */
static bool has_numbers_only(const folder *listing, int pair) {
    for (int64_t i = 0; i < part_count(listing); i++) {
        const char *text = part_at(listing, i)->pairs[pair].value;
        char spelled[NUMBER_TEXT_SIZE] = "";
        double value = 0;
        if (parse_number(span_of(text), '.', &value))
            write_double(spelled, value);
        if (strcmp(text, spelled) != 0)
            return false;
    }
    return true;
}

static int find_keys(parquet_table *data, const folder_part *first) {
    const struct ArrowSchema *schema = &data->first.schema;
    int count = 0;
    for (int pair = 0; pair < first->pair_count; pair++) {
        bool is_new = true;
        for (int i = 0; i < schema->n_children; i++)
            is_new &= !spans_equal(name_of_field(schema->children[i]), span_of(first->pairs[pair].key));
        if (is_new)
            data->pair_of_key[count++] = pair;
    }
    return count;
}

static fereg_status describe_columns(parquet_table *data, const char *name, file_schema *schema,
                                     fereg_error *error) {
    const folder_part *first =
        part_count(&data->listing) > 0 ? part_at(&data->listing, 0) : &(folder_part){0};
    data->pair_of_key = calloc((size_t)first->pair_count + 1, sizeof *data->pair_of_key);
    if (!data->pair_of_key)
        return FAIL_NO_MEMORY(error);
    const int keys = find_keys(data, first), fields = (int)data->first.schema.n_children;
    TRY(catalog_open(&data->columns, schema, fields + keys, name, error));
    bool fits = describe_fields(&data->columns, &data->first.schema);
    for (int key = 0; fits && key < keys; key++) {
        const bool is_text = !has_numbers_only(&data->listing, data->pair_of_key[key]);
        fits = catalog_describe(&data->columns, fields + key,
                                (column_facts){.name = span_of(first->pairs[data->pair_of_key[key]].key),
                                               .type = span_of(is_text ? "string" : "double"),
                                               .is_text = is_text});
    }
    int64_t rows = 0;
    for (int group = 0; group < data->module->group_count(data->first.file); group++)
        rows += data->module->group_rows(data->first.file, group);
    schema->expected_rows = smaller(rows, INT32_MAX) * larger(part_count(&data->listing), 1);
    return fits && catalog_attach_labels(&data->columns) ? FEREG_OK : FAIL_NO_MEMORY(error);
}

/* ---- Rows ---- */

enum { OPEN_PARTS = 64 };

typedef struct {
    int64_t part;
    int number;
    int32_t first_row;
    int count;
} row_group;

typedef struct {
    const parquet_table *data;
    collector *rows;
    int64_t first_part;
    open_part parts[OPEN_PARTS]; /* from that one on */
    buffer groups;               /* theirs */
} group_reader;

static const open_part *opened(const group_reader *reader, int64_t part) {
    return part == 0 ? &reader->data->first : &reader->parts[part - reader->first_part];
}

/* ---- A column of a group ---- */

/* Parts may differ in the order of their fields. Gives -1 if there is none of that name. */
static int find_field(const parquet_table *data, const open_part *part, int column) {
    const span name = name_of_field(data->first.schema.children[column]);
    const int count = (int)part->schema.n_children;
    for (int i = 0; i < count; i++)
        if (spans_equal(name, name_of_field(part->schema.children[(column + i) % count])))
            return (column + i) % count;
    return -1;
}

static fereg_status put_stream(value_run group, const arrow_type *type, struct ArrowArrayStream *stream,
                               arrow_origin origin, fereg_error *error) {
    for (value_run target = group;; target.first_row += target.count) {
        struct ArrowArray batch;
        TRY(next_batch(stream, origin, &batch, error));
        const int64_t left = group.first_row + group.count - target.first_row;
        if (!batch.release && left == 0)
            return FEREG_OK;
        const bool fits = batch.release && batch.length <= left;
        target.count = fits ? (int)batch.length : 0;
        const fereg_status status =
            fits ? put_field(target, type, &batch, 0, 0, error)
                 : fail_in_arrow(origin, EINVAL, "a column has not as many rows as it says", error);
        ARROW_RELEASE(&batch);
        TRY(status);
    }
}

static fereg_status put_chunk(const parquet_table *data, const open_part *part, int group, value_run target,
                              fereg_error *error) {
    const int field = find_field(data, part, target.column->index);
    if (field < 0)
        return FAIL(error, FEREG_BAD_DATA, "%s lacks the column %s, which the first part has",
                    part->origin.name, target.column->schema->name);
    arrow_type type;
    TRY(type_for_column(target.column, part->schema.children[field], part->origin.name, &type, error));
    struct ArrowArrayStream stream;
    arrow_fault fault;
    if (!data->module->stream_column(part->file, group, field, &stream, &fault))
        return fail_in_arrow(part->origin, fault.number, fault.text, error);
    const fereg_status status = put_stream(target, &type, &stream, part->origin, error);
    ARROW_RELEASE(&stream);
    return status;
}

static fereg_status put_key(value_run target, span value, fereg_error *error) {
    const bool is_text = target.column->schema->likely == LIKELY_TEXT;
    double numbers[RUN_VALUES], number = NAN;
    if (!is_text && value.length > 0)
        parse_number(value, '.', &number);
    for (int i = 0; i < RUN_VALUES; i++)
        numbers[i] = number;
    text_run texts = {0};
    fereg_status status = FEREG_OK;
    for (int64_t done = 0; status == FEREG_OK && done < target.count; done += RUN_VALUES) {
        const value_run run = run_within(target, done);
        for (int i = 0; is_text && i < run.count; i++)
            add_text(&texts, value);
        status = is_text ? put_texts(run, &texts, error) : put_numbers(run, numbers, NULL, error);
    }
    text_run_free(&texts);
    return status;
}

static fereg_status read_chunk(void *state, int64_t index, int thread, fereg_error *error) {
    const group_reader *reader = state;
    const parquet_table *data = reader->data;
    collector *rows = reader->rows;
    const row_group *group = (const row_group *)reader->groups.bytes + index / rows->column_count;
    const value_run target = {rows, &rows->columns[index % rows->column_count], thread, group->first_row,
                              group->count};
    const int64_t key = target.column->index - data->first.schema.n_children;
    if (key < 0)
        return put_chunk(data, opened(reader, group->part), group->number, target, error);
    return put_key(target, span_of(part_at(&data->listing, group->part)->pairs[data->pair_of_key[key]].value),
                   error);
}

/* ---- The rows of all parts ---- */

static fereg_status open_next_part(void *state, int64_t index, int thread, fereg_error *error) {
    group_reader *reader = state;
    const int64_t part = reader->first_part + index;
    (void)thread;
    if (part_count(&reader->data->listing) > 0) {
        const folder_part *listed = part_at(&reader->data->listing, part);
        TRY(check_unchanged(listed->path, listed->stamp, error));
    }
    return part == 0 ? FEREG_OK : open_listed_part(reader->data, part, &reader->parts[index], error);
}

static fereg_status claim_groups(group_reader *reader, int64_t part, fereg_error *error) {
    const arrow_module *module = reader->data->module;
    const parquet_file *file = opened(reader, part)->file;
    for (row_group group = {.part = part}; group.number < module->group_count(file); group.number++) {
        const int64_t count = module->group_rows(file, group.number);
        TRY(collector_extend(reader->rows, count, &group.first_row, error));
        group.count = (int)count;
        if (count > 0 && !buffer_append(&reader->groups, &group, sizeof group))
            return FAIL_NO_MEMORY(error);
    }
    return FEREG_OK;
}

static fereg_status read_parts(group_reader *reader, int64_t count, bool are_all, fereg_error *error) {
    const run_context *context = reader->rows->context;
    TRY(run_tasks(context, count, false, open_next_part, reader, error));
    reader->groups.size = 0;
    for (int64_t i = 0; i < count; i++)
        TRY(claim_groups(reader, reader->first_part + i, error));
    const int64_t groups = (int64_t)(reader->groups.size / sizeof(row_group));
    return run_tasks(context, groups * reader->rows->column_count, are_all, read_chunk, reader, error);
}

static fereg_status read_parquet_rows(void *state, collector *rows, fereg_error *error) {
    group_reader reader = {.data = state, .rows = rows};
    const int64_t parts = larger(part_count(&reader.data->listing), 1);
    fereg_status status = FEREG_OK;
    for (; status == FEREG_OK && reader.first_part < parts; reader.first_part += OPEN_PARTS) {
        status =
            read_parts(&reader, smaller(OPEN_PARTS, parts - reader.first_part), parts <= OPEN_PARTS, error);
        for (int i = 0; i < OPEN_PARTS; i++)
            close_part(reader.data, &reader.parts[i]);
    }
    buffer_free(&reader.groups);
    return status;
}

/* ---- The format ---- */

static fereg_status open_file(source *input, const run_context *context, file_schema *schema, void **state,
                              fereg_error *error) {
    parquet_table *data = *state = calloc(1, sizeof *data);
    (void)context;
    if (!data)
        return FAIL_NO_MEMORY(error);
    TRY(load_arrow((arrow_origin){source_name(input), PARQUET_KIND}, &data->module, error));
    TRY(open_part_from(data, source_descriptor(input), source_name(input), &data->first, error));
    return describe_columns(data, source_name(input), schema, error);
}

fereg_status open_parquet_folder(const char *path, file_schema *schema, void **state, fereg_error *error) {
    parquet_table *data = *state = calloc(1, sizeof *data);
    if (!data)
        return FAIL_NO_MEMORY(error);
    TRY(list_folder(path, &data->listing, error));
    TRY(load_arrow((arrow_origin){path, "folder of Parquet files"}, &data->module, error));
    TRY(open_listed_part(data, 0, &data->first, error));
    return describe_columns(data, path, schema, error);
}

static void close_table(void *state) {
    parquet_table *data = state;
    if (!data)
        return;
    close_part(data, &data->first);
    folder_free(&data->listing);
    catalog_free(&data->columns);
    free(data->pair_of_key);
    free(data);
}

const file_format PARQUET_FORMAT = {.place_word = "row",
                                    .needs_seeking = true,
                                    .recognises = is_parquet,
                                    .open = open_file,
                                    .read = read_parquet_rows,
                                    .close = close_table};
