/* The fast paths of the CSV reader against libcsv and strtod, on seeded random input. */
#include "base/numbers.h"
#include "base/text/number.h"
#include "check.h"
#include "io/cells/plain.h"
#include "io/cells/vectors.h"
#include "same_blocks.h"

#include <math.h>
#include <stdlib.h>

static uint64_t draw(uint64_t bound) {
    static uint64_t state;
    return mix_bits(++state) % bound;
}

static vector_level draw_vectors(void) {
    return (vector_level)draw(machine_vectors() + 1);
}

static void append_text(buffer *text, const char *more) {
    buffer_append(text, more, strlen(more));
}

static void append_random_rows(buffer *text, int width, uint64_t oddness) {
    static const char *const PLAIN[] = {
        "1",        "-2.5",    "abc",
        " x ",      "\u00a0",  "",
        "\"q\"",    "\"a,b\"", "\"a\"\"b\"",
        "\"l\nm\"", "\"\"",    "0123456789012345678901234567890123456789012345678901234567890123456789"};
    static const char *const ODD[] = {"\"", "\n", "\r", ",", "a\"b", " \"s\" ", "\"t\"u", "\"r\"\r"};
    const char *newline = draw(2) ? "\n" : "\r\n";
    for (uint64_t cell = 1, cells = draw(30) * (uint64_t)width; cell <= cells; cell++) {
        append_text(text, draw(1000) < oddness ? ODD[draw(COUNT_OF(ODD))] : PLAIN[draw(COUNT_OF(PLAIN))]);
        append_text(text, cell % (uint64_t)width ? "," : newline);
    }
}

static void check_scanner(void) {
    csv_block scanned = {0}, parsed = {0};
    buffer text = {0};
    int plain = 0;
    buffer_reserve(&text, 1);
    for (int round = 0; round < 20000; round++) {
        const int width = 1 + (int)draw(6);
        const csv_dialect dialect = {',', '\n', width, width, width};
        text.size = 0;
        append_random_rows(&text, width, draw(3) * 10);
        parse_block(&parsed, buffer_span(&text), &dialect);
        if (scan_block(&scanned, buffer_span(&text), &dialect, draw_vectors())) {
            plain++;
            if (!CHECK(same_blocks(&scanned, &parsed)))
                fprintf(stderr, "%.*s", (int)text.size, text.bytes);
        }
    }
    CHECK(plain > 5000);
    csv_block_free(&scanned);
    csv_block_free(&parsed);
    buffer_free(&text);
}

static void write_random_number(char *text) {
    const uint64_t digits = 1 + draw(draw(4) ? 19 : 40), point = draw(digits + 4);
    text = stpcpy(text, draw(2) ? "-" : "");
    for (uint64_t i = 0; i < digits; i++) {
        text = stpcpy(text, i == point ? "." : "");
        *text++ = (char)('0' + (draw(5) ? draw(10) : 0));
    }
    *text = '\0';
    if (draw(4) == 0)
        sprintf(text, "e%d", (int)draw(700) - 350);
}

/* Nineteen digits at or beside the midpoint of two doubles, where rounding twice would go wrong. */
static void write_midpoint(char *text) {
    const double below = ldexp((double)((1ULL << 52) + draw(1ULL << 52)), (int)draw(70) - 60);
    sprintf(text, "%.19Lg", ((long double)below + nextafter(below, INFINITY)) / 2);
}

enum { RUN = 19 };

static bool is_left(const int32_t *left, int count, int32_t row) {
    while (count > 0 && left[count - 1] != row)
        count--;
    return count > 0;
}

/* Gives how many cells the fast path read as numbers. A cell that is no number has NaN. */
static int check_run(const cell_list *cells, const double *expected) {
    const cell_grid grid = {cells->text.bytes, (const uint32_t *)cells->starts.bytes, .width = 1,
                            .rows = RUN};
    const cell_run run = {&grid, 0, 0, RUN};
    double values[RUN];
    int32_t left[RUN], ids[RUN];
    int count = convert_plain_ids(run, draw_vectors(), ids, left);
    for (int32_t row = 0; row < RUN; row++) {
        const span text = listed_cell(cells, (size_t)row);
        const bool is_id = text.length - 1 < 9 && strspn(text.at, "0123456789") == text.length &&
                           (*text.at != '0' || text.length == 1);
        CHECK(is_left(left, count, row) ? !is_id : is_id && ids[row] == expected[row]);
    }
    count = convert_plain_numbers(run, '.', draw_vectors(), values, left);
    for (int32_t row = 0; row < RUN; row++)
        CHECK(is_left(left, count, row) ||
              (values[row] == expected[row] && !signbit(values[row]) == !signbit(expected[row])));
    return RUN - count;
}

/* Some runs are mostly identifiers, midpoints or short numbers, and a few cells are damaged. */
static void check_numbers(void) {
    cell_list cells = {0};
    int fast = 0;
    for (int round = 0; round < 30000; round++) {
        double expected[RUN], value = 0;
        truncate_cells(&cells, 0);
        for (int row = 0; row < RUN; row++) {
            char text[64], *end = NULL;
            if (round % 3 == 0)
                sprintf(text, "%d", (int)draw(1ULL << draw(28)));
            else if (round % 9 == 1)
                write_midpoint(text);
            else if (round % 9 == 2)
                sprintf(text, "%.*f", (int)draw(5), ((double)draw(200000) - 1e5) / 1e3);
            else
                write_random_number(text);
            if (draw(20) == 0)
                text[draw(strlen(text))] = "0.-:/"[draw(6)];
            expected[row] = strtod(text, &end);
            expected[row] = *end || end == text ? NAN : expected[row];
            CHECK(isnan(expected[row]) ||
                  (parse_number(span_of(text), '.', &value) && value == expected[row]));
            append_cell(&cells, span_of(text), false);
        }
        fast += check_run(&cells, expected);
    }
    CHECK(fast > 100000 || !machine_vectors());
    cell_list_free(&cells);
}

int main(void) {
    check_scanner();
    check_numbers();
    return finish_checks();
}
