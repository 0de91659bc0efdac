/* Numbers and CSV cells as text, against the C library's own conversions. */
#include "base/numbers.h"
#include "base/text/number_text.h"
#include "check.h"
#include "report/csv_cell.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

static bool is_written_as(double value, const char *expected) {
    char text[NUMBER_TEXT_SIZE];
    const char *end = write_double(text, value);
    return strcmp(text, expected) == 0 && end == text + strlen(expected);
}

static void test_layout(void) {
    CHECK(is_written_as(0, "0"));
    CHECK(is_written_as(0.1, "0.1"));
    CHECK(is_written_as(0.1 + 0.2, "0.30000000000000004"));
    CHECK(is_written_as(-1380, "-1380"));
    CHECK(is_written_as(93.9, "93.9"));
    CHECK(is_written_as(0.00012, "0.00012"));
    CHECK(is_written_as(2.5e-7, "2.5e-07"));
    CHECK(is_written_as(1e15, "1000000000000000"));
    CHECK(is_written_as(1e16, "1e+16"));
    CHECK(is_written_as(-DBL_MAX, "-1.7976931348623157e+308"));
    CHECK(is_written_as(DBL_MIN, "2.2250738585072014e-308"));
    CHECK(is_written_as(NAN, "NaN"));
    CHECK(is_written_as(-INFINITY, "-Inf"));
}

static int significant_digits(const char *text) {
    int count = 0, up_to_last_nonzero = 0;
    for (text += strspn(text, "-0."); *text && *text != 'e'; text++) {
        count += *text != '.';
        if (*text > '0')
            up_to_last_nonzero = count;
    }
    return up_to_last_nonzero;
}

static bool is_exact_and_shortest(double value) {
    char text[NUMBER_TEXT_SIZE], shorter[512];
    write_double(text, value);
    const int digits = significant_digits(text);
    snprintf(shorter, sizeof shorter, "%.*g", digits - 1, value);
    return strtod(text, NULL) == value && (digits == 1 || strtod(shorter, NULL) != value);
}

static void test_round_trips(void) {
    int wrong = 0;
    for (int exponent = DBL_MIN_EXP; exponent < DBL_MAX_EXP; exponent++) {
        const double power = ldexp(1, exponent);
        wrong += !is_exact_and_shortest(power) + !is_exact_and_shortest(nextafter(power, 0)) +
                 !is_exact_and_shortest(nextafter(power, INFINITY));
    }
    for (uint64_t draw = 1; draw <= 100000; draw++) {
        const uint64_t bits = mix_bits(draw);
        wrong += !is_exact_and_shortest(ldexp((double)(bits >> 11), (int)(draw % 120) - 110));
        wrong += !is_exact_and_shortest((double)(bits % 1000000 + 1) / pow(10, (double)(draw % 20)));
    }
    CHECK(wrong == 0);
}

static void test_integers(void) {
    const int64_t values[] = {0, 7, 10, 99, 100, -1, 1234567, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        char text[NUMBER_TEXT_SIZE], expected[NUMBER_TEXT_SIZE];
        write_integer(text, values[i]);
        snprintf(expected, sizeof expected, "%lld", (long long)values[i]);
        CHECK(strcmp(text, expected) == 0);
    }
}

static void test_cells(void) {
    static const char *const cases[][2] = {
        {"", ""},
        {"plain", "plain"},
        {"a,b", "\"a,b\""},
        {"\"", "\"\"\"\""},
        {" a", "\" a\""},
        {"a\nb", "\"a\nb\""},
        {"=1+1", "'=1+1"},
        {"@a", "'@a"},
        {"-", "'-"},
        {"-1+2", "'-1+2"},
        {"-1e", "'-1e"},
        {"-3", "-3"},
        {"+.5e-3", "+.5e-3"},
        {"=a,b", "\"'=a,b\""},
        {"\t=a", "\"'\t=a\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char cell[32];
        CHECK((size_t)(write_csv_cell(cell, cases[i][0]) - cell) < csv_cell_size(strlen(cases[i][0])));
        CHECK(strcmp(cell, cases[i][1]) == 0);
    }
}

int main(void) {
    test_layout();
    test_round_trips();
    test_integers();
    test_cells();
    return finish_checks();
}
