/* The fast paths of the CSV reader against libcsv and strtod, on seeded random input. */
#include "base/numbers.h"
#include "check.h"
#include "same_blocks.h"
#include "table/plain.h"
#include "table/vectors.h"
#include "text/number.h"

#include <stdlib.h>

static uint64_t draw(uint64_t bound) {
    static uint64_t state;
    return mix_bits(++state) % bound;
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
        if (scan_block(&scanned, buffer_span(&text), &dialect, round % 2 && machine_has_vectors())) {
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

static void check_numbers(void) {
    cell_list cells = {0};
    int fast = 0;
    for (int round = 0; round < 300000; round++) {
        char text[64];
        write_random_number(text);
        truncate_cells(&cells, 0);
        append_cell(&cells, span_of(text), false);
        const cell_grid grid = {cells.text.bytes, (const uint32_t *)cells.starts.bytes, .width = 1,
                                .rows = 1};
        const cell_run run = {&grid, 0, 0, 1};
        const double expected = strtod(text, NULL);
        double value = 0;
        int32_t left = 0, id = 0;
        CHECK(parse_number(span_of(text), '.', &value) && value == expected);
        if (convert_plain_numbers(run, '.', machine_has_vectors(), &value, &left) == 0)
            fast += CHECK(value == expected);
        if (convert_plain_ids(run, &id, &left) == 0)
            CHECK(id == expected && (text[0] != '0' || !text[1]));
    }
    CHECK(fast > 100000 || !machine_has_vectors());
    cell_list_free(&cells);
}

int main(void) {
    check_scanner();
    check_numbers();
    return finish_checks();
}
