/* The columns that a method asks of a sample. */
#include "check.h"
#include "formula/terms.h"
#include "frame/frame.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char TEXT[] = "y,x,g,w\n1,1,a,5\n3,2,b,6\n2,3,,7\n5,4,b,\n4,5,a,9\n";

static run_context context;
static fereg_error error;
static table_reader *reader;
static frame *data;
static model_list parsed[16];
static int parsed_count;

static const model *parse(const char *formula, model_options options) {
    if (!CHECK(parse_models(formula, &options, &parsed[parsed_count], &error) == FEREG_OK))
        exit(1);
    return parsed[parsed_count++].models;
}

static sample *sample_of(const char *formula, model_options options) {
    const bound_model *bound;
    const table *rows;
    sample *made;
    if (!CHECK(frame_bind(data, parse(formula, options), &bound, &error) == FEREG_OK &&
               table_read(reader, frame_uses(data), &rows, &error) == FEREG_OK))
        exit(1);
    frame_attach(data, rows);
    if (!CHECK(sample_new(data, bound, NULL, 0, &made, &error) == FEREG_OK))
        exit(1);
    return made;
}

static void check_values(const number_source *source, const double *expected, int count) {
    double values[5];
    source->fill(source->state, 0, count, values);
    for (int i = 0; i < count; i++)
        CHECK_NEAR(values[i], expected[i], 1e-14);
}

static void check_wanted_columns(void) {
    const wanted_columns wanted[] = {{"--sizes", "w, y", "two columns", .count = 2},
                                     {"--strata", "g", "a column", .count = 1, .as_levels = true}};
    sample *rows = sample_of("y ~ 1", (model_options){.wanted_columns = {wanted, 2}});
    const code_source *strata = sample_codes(rows, "--strata", 0);
    if (!CHECK(rows->problem.rows == 3 && rows->missing == 2 && strata))
        exit(1);
    check_values(sample_numbers(rows, "--sizes", 0), (double[]){5, 6, 9}, 3);
    check_values(sample_numbers(rows, "--sizes", 1), (double[]){1, 3, 4}, 3);
    int32_t codes[3];
    strata->fill(strata->state, 0, 3, codes);
    CHECK(codes[0] == codes[2] && codes[0] != codes[1]);
    CHECK(!sample_numbers(rows, "--sizes", 2) && !sample_numbers(rows, "--strata", 0));
    sample_free(rows);
}

int main(void) {
    char path[] = "/tmp/fereg-frame-XXXXXX";
    const int file = mkstemp(path);
    static const run_options OPTIONS;
    CHECK(write(file, TEXT, strlen(TEXT)) > 0);
    context = (run_context){.pool = pool_new(2), .options = &OPTIONS};
    if (!CHECK(table_open(path, &context, &reader, &error) == FEREG_OK))
        return 1;
    data = frame_new(table_header_of(reader), &context);
    check_wanted_columns();
    frame_free(data);
    table_close(reader);
    for (int i = 0; i < parsed_count; i++)
        model_list_free(&parsed[i]);
    pool_free(context.pool);
    close(file);
    unlink(path);
    return finish_checks();
}
