/* Opens a Parquet file or folder as a table, and describes its columns. */
#include "io/arrow/parquet.h"

#include "base/number_text.h"
#include "base/text/number.h"
#include "io/arrow/formats.h"
#include "io/arrow/types.h"

#include <stdlib.h>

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

static fereg_status describe_columns(parquet_table *data, const char *name, file_outline *outline,
                                     fereg_error *error) {
    const folder_part *first =
        part_count(&data->listing) > 0 ? part_at(&data->listing, 0) : &(folder_part){0};
    data->pair_of_key = calloc((size_t)first->pair_count + 1, sizeof *data->pair_of_key);
    if (!data->pair_of_key)
        return FAIL_NO_MEMORY(error);
    const int keys = find_keys(data, first), fields = (int)data->first.schema.n_children;
    TRY(catalog_open(&data->columns, outline, fields + keys, name, error));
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
    outline->expected_rows = smaller(rows, INT32_MAX) * larger(part_count(&data->listing), 1);
    return fits ? FEREG_OK : FAIL_NO_MEMORY(error);
}

/* ---- The format ---- */

static fereg_status open_file(source *input, const run_context *context, file_outline *outline, void **state,
                              fereg_error *error) {
    parquet_table *data = *state = calloc(1, sizeof *data);
    (void)context;
    if (!data)
        return FAIL_NO_MEMORY(error);
    TRY(load_arrow((arrow_origin){source_name(input), PARQUET_KIND}, &data->module, error));
    TRY(open_part_from(data, source_descriptor(input), source_name(input), &data->first, error));
    return describe_columns(data, source_name(input), outline, error);
}

fereg_status open_parquet_folder(const char *path, file_outline *outline, void **state, fereg_error *error) {
    parquet_table *data = *state = calloc(1, sizeof *data);
    if (!data)
        return FAIL_NO_MEMORY(error);
    TRY(list_folder(path, &data->listing, error));
    TRY(load_arrow((arrow_origin){path, "folder of Parquet files"}, &data->module, error));
    TRY(open_listed_part(data, 0, &data->first, error));
    return describe_columns(data, path, outline, error);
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
