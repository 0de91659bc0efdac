/* Record batches that come one after another: from a Feather file, an IPC stream, or the library's caller.
 * The calling thread fetches some, and all threads then put them into the columns. */
#include "base/error.h"
#include "base/numbers.h"
#include "io/arrow/arrays.h"
#include "io/arrow/formats.h"
#include "io/arrow/library.h"
#include "io/typed/values.h"

#include <stdlib.h>

enum {
    SLICE_ROWS = 1 << 16,
    LONGEST_SLICE = 1 << 20,
    MOST_SLICES = 1024 /* at once, where batches are small */
};

typedef struct {
    arrow_origin origin;
    source *input; /* NULL for the caller's stream */
    const arrow_module *module;
    struct ArrowArrayStream stream; /* released at its end */
    struct ArrowSchema schema;
    catalog columns;

    buffer batches; /* struct ArrowArray */
    bool keeps_batches;
    fereg_error failure; /* a stream that has failed must not be asked again */
} arrow_data;

static size_t batch_count(const arrow_data *data) {
    return data->batches.size / sizeof(struct ArrowArray);
}

static struct ArrowArray *batch_at(const arrow_data *data, size_t index) {
    return (struct ArrowArray *)data->batches.bytes + index;
}

static void drop_batches(arrow_data *data) {
    for (size_t i = 0; i < batch_count(data); i++)
        ARROW_RELEASE(batch_at(data, i));
    data->batches.size = 0;
}

/* Adds a batch, unless the stream has ended. */
static fereg_status fetch_batch(arrow_data *data, fereg_error *error) {
    if (data->failure.status == FEREG_OK && data->stream.release) {
        if (!buffer_reserve(&data->batches, data->batches.size + sizeof(struct ArrowArray)))
            return FAIL_NO_MEMORY(error);
        struct ArrowArray *batch = batch_at(data, batch_count(data));
        next_batch(&data->stream, data->origin, batch, &data->failure);
        if (batch->release)
            data->batches.size += sizeof *batch;
        else
            ARROW_RELEASE(&data->stream);
    }
    if (data->failure.status != FEREG_OK)
        *error = data->failure;
    return data->failure.status;
}

/* ---- Rows ---- */

typedef struct {
    size_t batch;
    int64_t begin;
    int32_t first_row;
    int count;
} slice;

typedef struct {
    arrow_data *data;
    collector *rows;
    arrow_type *types; /* of the columns in use */
    int *fields;       /* their numbers in the schema */
    buffer slices;
    size_t next_batch;
} batch_reader;

static fereg_status put_slice(void *state, int64_t index, int thread, fereg_error *error) {
    const batch_reader *reader = state;
    const slice *part = (const slice *)reader->slices.bytes + index;
    for (int i = 0; i < reader->rows->column_count; i++) {
        const value_run target = {reader->rows, &reader->rows->columns[i], thread, part->first_row,
                                  part->count};
        TRY(put_field(target, &reader->types[i], batch_at(reader->data, part->batch),
                      reader->data->input ? i : reader->fields[i], part->begin, error));
    }
    return FEREG_OK;
}

/* A long batch is cut into few slices, equally many for each thread, since threads that reach a fresh huge
 * page of a column together would each clear one. */
static int64_t slice_length(int64_t length, int64_t threads) {
    const int64_t slices = threads * (1 + length / (threads * LONGEST_SLICE));
    return larger(SLICE_ROWS, divide_up(length, slices));
}

static fereg_status slice_next_batch(batch_reader *reader, fereg_error *error) {
    slice part = {.batch = reader->next_batch++};
    const int64_t length = batch_at(reader->data, part.batch)->length;
    const int64_t most = slice_length(length, pool_threads(reader->rows->context->pool));
    TRY(collector_extend(reader->rows, length, &part.first_row, error));
    for (; part.begin < length; part.begin += part.count, part.first_row += part.count) {
        part.count = (int)smaller(most, length - part.begin);
        if (!buffer_append(&reader->slices, &part, sizeof part))
            return FAIL_NO_MEMORY(error);
    }
    return FEREG_OK;
}

/* Enough to keep all threads busy; none at the end. */
static fereg_status gather_slices(batch_reader *reader, fereg_error *error) {
    const int64_t enough =
        reader->rows->rows + (int64_t)SLICE_ROWS * pool_threads(reader->rows->context->pool);
    reader->slices.size = 0;
    while (reader->rows->rows < enough && reader->slices.size < MOST_SLICES * sizeof(slice)) {
        if (reader->next_batch == batch_count(reader->data))
            TRY(fetch_batch(reader->data, error));
        if (reader->next_batch == batch_count(reader->data))
            break;
        TRY(slice_next_batch(reader, error));
    }
    return FEREG_OK;
}

static fereg_status start_file(arrow_data *data, const int *fields, int count, int threads,
                               fereg_error *error) {
    arrow_fault fault;
    drop_batches(data);
    ARROW_RELEASE(&data->stream);
    data->failure.status = FEREG_OK;
    return data->module->stream_batches(source_descriptor(data->input), fields, count, threads, &data->stream,
                                        &fault)
               ? FEREG_OK
               : fail_in_arrow(data->origin, fault.number, fault.text, error);
}

/* The columns of a caller's only batch are used where they lie, if they are doubles that need no change. The
 * first batch came as the stream was opened, so one more fetch tells whether it is the only one. */
static fereg_status borrow_doubles(const batch_reader *reader, fereg_error *error) {
    arrow_data *data = reader->data;
    if (!data->keeps_batches || reader->rows->numeric_marks.size > 0)
        return FEREG_OK;
    TRY(fetch_batch(data, error));
    for (int i = 0; batch_count(data) == 1 && !data->stream.release && i < reader->rows->column_count; i++) {
        column_builder *column = &reader->rows->columns[i];
        if (column->has_numbers)
            column->numbers =
                (double *)doubles_of_field(&reader->types[i], batch_at(data, 0), reader->fields[i]);
        column->borrows_numbers = column->numbers != NULL;
    }
    return FEREG_OK;
}

static fereg_status read_all(batch_reader *reader, fereg_error *error) {
    arrow_data *data = reader->data;
    const collector *rows = reader->rows;
    for (int i = 0; i < rows->column_count; i++) {
        reader->fields[i] = rows->columns[i].index;
        TRY(type_for_column(&rows->columns[i], data->schema.children[reader->fields[i]], rows->file,
                            &reader->types[i], error));
    }
    TRY(data->input
            ? start_file(data, reader->fields, rows->column_count, pool_threads(rows->context->pool), error)
            : borrow_doubles(reader, error));
    do {
        TRY(gather_slices(reader, error));
        TRY(run_tasks(rows->context, (int64_t)(reader->slices.size / sizeof(slice)), false, put_slice, reader,
                      error));
        if (!data->keeps_batches) {
            drop_batches(data);
            reader->next_batch = 0;
        }
    } while (reader->slices.size > 0);
    return FEREG_OK;
}

static fereg_status read_batches(void *state, collector *rows, fereg_error *error) {
    const size_t count = (size_t)rows->column_count + 1;
    batch_reader reader = {.data = state,
                           .rows = rows,
                           .types = calloc(count, sizeof(arrow_type)),
                           .fields = calloc(count, sizeof(int))};
    const fereg_status status =
        reader.types && reader.fields ? read_all(&reader, error) : FAIL_NO_MEMORY(error);
    free(reader.types);
    free(reader.fields);
    buffer_free(&reader.slices);
    return status;
}

/* ---- The format ---- */

static fereg_status read_schema(arrow_data *data, file_schema *schema, fereg_error *error) {
    const int number = data->stream.get_schema(&data->stream, &data->schema);
    if (number != 0) {
        data->schema.release = NULL;
        return fail_in_arrow(data->origin, number, data->stream.get_last_error(&data->stream), error);
    }
    if (strcmp(data->schema.format, "+s") != 0)
        return FAIL(error, FEREG_BAD_DATA, "%s holds single arrays, and not record batches",
                    data->origin.name);
    TRY(catalog_open(&data->columns, schema, data->schema.n_children, data->origin.name, error));
    /* No count comes before the rows, so a file's values are guessed to take eight bytes each. */
    schema->expected_rows = data->input ? source_size(data->input) / 8 / schema->column_count : -1;
    const bool fits = describe_fields(&data->columns, &data->schema) && catalog_attach_labels(&data->columns);
    return fits ? FEREG_OK : FAIL_NO_MEMORY(error);
}

static fereg_status open_file(source *input, const run_context *context, file_schema *schema, void **state,
                              fereg_error *error) {
    arrow_data *data = *state = calloc(1, sizeof *data);
    (void)context;
    if (!data)
        return FAIL_NO_MEMORY(error);
    data->input = input;
    data->origin = (arrow_origin){source_name(input), "Arrow file"};
    TRY(load_arrow(data->origin, &data->module, error));
    TRY(start_file(data, NULL, 0, 1, error));
    return read_schema(data, schema, error);
}

fereg_status open_arrow_stream(struct ArrowArrayStream *stream, const char *name, file_schema *schema,
                               void **state, fereg_error *error) {
    if (!stream->release)
        return FAIL(error, FEREG_BAD_USAGE, "%s has been released", name);
    arrow_data *data = *state = calloc(1, sizeof *data);
    if (!data)
        return FAIL_NO_MEMORY(error);
    data->stream = *stream;
    stream->release = NULL;
    data->origin = (arrow_origin){name, "data"};
    TRY(read_schema(data, schema, error));
    /* A frame is mostly one batch, whose length lets the GPU start while it is read. A failure is kept, and
     * comes again with the rows. */
    if (fetch_batch(data, &(fereg_error){0}) == FEREG_OK && batch_count(data) > 0)
        schema->expected_rows = batch_at(data, 0)->length;
    return FEREG_OK;
}

void keep_arrow_batches(void *state) {
    ((arrow_data *)state)->keeps_batches = true;
}

static void close_data(void *state) {
    arrow_data *data = state;
    if (!data)
        return;
    drop_batches(data);
    buffer_free(&data->batches);
    ARROW_RELEASE(&data->stream);
    ARROW_RELEASE(&data->schema);
    catalog_free(&data->columns);
    free(data);
}

static bool is_arrow(span head) {
    return head.length > 8 && memchr(head.at, '\0', 8) &&
           (take_prefix(&head, "ARROW1") || take_prefix(&head, "\xff\xff\xff\xff"));
}

const file_format ARROW_FORMAT = {.place_word = "row",
                                  .needs_seeking = true,
                                  .recognises = is_arrow,
                                  .open = open_file,
                                  .read = read_batches,
                                  .close = close_data};
