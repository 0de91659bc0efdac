/* A table that is read more than once: from a file, and from a caller's Arrow stream. */
#include "check.h"
#include "io/arrow/abi.h"
#include "io/table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static run_context context;
static fereg_error error;

static void check_file(void) {
    static const char TEXT[] = "n,g\n5,b\n7,a\n5,b\n";
    char path[] = "/tmp/fereg-passes-XXXXXX";
    const int file = mkstemp(path);
    table_reader *reader;
    const table *data, *again;
    CHECK(write(file, TEXT, strlen(TEXT)) > 0);
    if (!CHECK(table_open(path, &context, &reader, &error) == FEREG_OK))
        return;
    CHECK(table_read(reader, (column_uses[]){USE_NUMBERS, 0}, &data, &error) == FEREG_OK);
    const double *numbers = data->columns[0].numbers;
    CHECK(table_read(reader, (column_uses[]){USE_CODES, USE_CODES}, &again, &error) == FEREG_OK);
    const int32_t *codes = data->columns[1].codes;
    CHECK(again == data && data->rows == 3 && data->columns[0].numbers == numbers && numbers[1] == 7);
    CHECK(level_number(&data->columns[0], data->columns[0].codes[1]) == 7);
    CHECK(codes[0] == codes[2] && codes[0] != codes[1]);

    CHECK(write(file, "9,c\n", 4) == 4);
    CHECK(table_read(reader, (column_uses[]){USE_NUMBERS_OR_TEXT, USE_CODES}, &again, &error) == FEREG_OK);
    CHECK(table_read(reader, (column_uses[]){0, USE_NUMBERS}, &again, &error) == FEREG_IO_FAILURE);
    CHECK(strstr(error.message, "has changed") && data->rows == 3 && data->columns[1].codes == codes);
    table_close(reader);
    close(file);
    unlink(path);
}

/* ---- A stream of two batches, which are slices of one pair of arrays ---- */

static int batches_given, unreleased, failing_batch;

static void release_schema(struct ArrowSchema *schema) {
    unreleased--;
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array) {
    unreleased--;
    array->release = NULL;
}

static void release_stream(struct ArrowArrayStream *stream) {
    unreleased--;
    stream->release = NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    static struct ArrowSchema x = {.format = "g", .name = "x"}, s = {.format = "u", .name = "s"};
    static struct ArrowSchema *fields[] = {&x, &s};
    (void)stream;
    *schema =
        (struct ArrowSchema){.format = "+s", .n_children = 2, .children = fields, .release = release_schema};
    unreleased++;
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    static const double NUMBERS[] = {-1, 10, 11, 12, 13};
    static const int32_t OFFSETS[] = {0, 1, 3, 4, 6};
    static const uint8_t VALID = 0x17;
    static const char TEXTS[6] = {'a', 'b', 'b', 'a', 'b', 'b'};
    static const void *x_buffers[] = {&VALID, NUMBERS}, *s_buffers[] = {NULL, OFFSETS, TEXTS},
                      *none[] = {NULL};
    static struct ArrowArray x = {
        .length = 4, .null_count = -1, .offset = 1, .n_buffers = 2, .buffers = x_buffers};
    static struct ArrowArray s = {.length = 4, .n_buffers = 3, .buffers = s_buffers}, *fields[] = {&x, &s};
    (void)stream;
    if (batches_given++ == failing_batch)
        return EIO;
    *batch = (struct ArrowArray){.length = 2,
                                 .offset = 2 * batches_given - 2,
                                 .n_buffers = 1,
                                 .buffers = none,
                                 .n_children = 2,
                                 .children = fields,
                                 .release = batches_given <= 2 ? release_array : NULL};
    unreleased += batches_given <= 2;
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    (void)stream;
    return "the disk is gone";
}

static struct ArrowArrayStream new_stream(int failing) {
    batches_given = 0;
    failing_batch = failing;
    unreleased++;
    return (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, NULL};
}

static table_reader *open_stream(bool is_kept, int failing) {
    struct ArrowArrayStream stream = new_stream(failing);
    table_reader *reader;
    if (!CHECK(table_open_stream(&stream, &context, &reader, &error) == FEREG_OK && !stream.release))
        exit(1);
    CHECK(!is_kept || table_keep_input(reader, &error) == FEREG_OK);
    return reader;
}

static void check_stream(bool is_kept) {
    table_reader *reader = open_stream(is_kept, -1);
    const table *data;
    label_buffer room;
    CHECK(table_read(reader, (column_uses[]){USE_NUMBERS, 0}, &data, &error) == FEREG_OK && data->rows == 4);
    const double *x = data->columns[0].numbers;
    CHECK(x[0] == 10 && x[1] == 11 && isnan(x[2]) && x[3] == 13);
    const fereg_status status = table_read(reader, (column_uses[]){0, USE_CODES}, &data, &error);
    if (CHECK(status == (is_kept ? FEREG_OK : FEREG_BAD_USAGE)) && is_kept)
        CHECK(strcmp(level_label(&data->columns[1], data->columns[1].codes[3], &room), "bb") == 0);
    table_close(reader);
    CHECK(unreleased == 0);
}

static void check_failing_stream(void) {
    table_reader *reader = open_stream(true, 1);
    const table *data;
    for (int attempt = 0; attempt < 2; attempt++)
        CHECK(table_read(reader, (column_uses[]){USE_NUMBERS, 0}, &data, &error) != FEREG_OK &&
              strstr(error.message, "the disk is gone"));
    table_close(reader);
    CHECK(unreleased == 0);
}

static bool keep_mean(const fereg_result *result, void *mean) {
    *(double *)mean = result->error ? NAN : result->coefficients[0].estimate;
    return true;
}

static void check_session(void) {
    struct ArrowArrayStream stream = new_stream(-1);
    double mean = 0;
    fereg_session *session;
    fereg_plan *plan = fereg_plan_new();
    const fereg_callbacks callbacks = {.on_result = keep_mean, .user = &mean};
    CHECK(fereg_plan_add_with(plan, "x ~ 0 + s", NULL, NULL, &error) == FEREG_OK);
    if (CHECK(fereg_session_open_arrow(&stream, NULL, &callbacks, &session, &error) == FEREG_OK))
        CHECK(fereg_session_run(session, plan, &error) == FEREG_OK && fabs(mean - 10) < 1e-12);
    fereg_session_close(session);
    fereg_plan_free(plan);
    CHECK(unreleased == 0);
}

int main(void) {
    static const run_options OPTIONS;
    context = (run_context){.pool = pool_new(2), .options = &OPTIONS};
    check_file();
    check_stream(false);
    check_stream(true);
    check_failing_stream();
    check_session();
    pool_free(context.pool);
    return finish_checks();
}
