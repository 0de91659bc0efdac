#include "numbers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BRACKETS = 100 };

/* Decimal numbers only, though strtod reads more. */
static double take_number(const char **at) {
    const char *start = skip_blanks(*at);
    char *end;
    const double value = strtod(start, &end);
    for (const char *byte = start; byte < end; byte++)
        if (!strchr("0123456789.eE+-", *byte))
            return NAN;
    if (end == start || !isfinite(value))
        return NAN;
    *at = end;
    return value;
}

/* ---- Constants ---- */

static double take_sum(const char **at, int depth);

static double take_factor(const char **at, int depth) {
    if (depth > MAX_BRACKETS)
        return NAN;
    if (take_text(at, "-"))
        return -take_factor(at, depth + 1);
    if (!take_text(at, "("))
        return take_number(at);
    const double value = take_sum(at, depth + 1);
    return take_text(at, ")") ? value : NAN;
}

static double take_product(const char **at, int depth) {
    for (double value = take_factor(at, depth);;) {
        if (take_text(at, "*"))
            value *= take_factor(at, depth);
        else if (take_text(at, "/"))
            value /= take_factor(at, depth);
        else
            return value;
        value = isfinite(value) ? value : NAN;
    }
}

static double take_sum(const char **at, int depth) {
    for (double value = take_product(at, depth);;) {
        if (take_text(at, "+"))
            value += take_product(at, depth);
        else if (take_text(at, "-"))
            value -= take_product(at, depth);
        else
            return isfinite(value) ? value : NAN;
    }
}

double take_constant(const char **at) {
    return take_sum(at, 0);
}

void append_number(string *to, double value) {
    char digits[32];
    if (value == trunc(value) && fabs(value) < 1e16) /* the usual case, and several times quicker */
        snprintf(digits, sizeof digits, "%lld", llabs((long long)value));
    else
        snprintf(digits, sizeof digits, "%.16g", fabs(value));
    append_text(to, value < 0 ? "-" : "");
    append_text(to, digits + (strncmp(digits, "0.", 2) == 0));
}

/* ---- Ranges ---- */

static bool is_whole_times(double value, double scale) {
    return round(value * scale) / scale == value;
}

/* The range that begins at `first`, and whose step is `to` less `from`. */
static number_range range_of(double first, double from, double to, double last) {
    double scale = 1;
    while (scale < 1e18 &&
           !(is_whole_times(first, scale) && is_whole_times(from, scale) && is_whole_times(to, scale)))
        scale *= 10;
    number_range range = {round(first * scale), round(to * scale) - round(from * scale), scale, 0};
    const double end = is_whole_times(last, scale) ? round(last * scale) : last * scale;
    range.count = fmax(floor((end - range.first) / range.step) + 1, 0);
    return range;
}

bool take_range(const char **at, bool counts_down, number_range *range) {
    const double first = take_number(at);
    double from = 0, to = 1, last = first;
    const char *ahead = *at;
    if (take_text(at, "/")) {
        last = take_number(at);
        to = counts_down && last < first ? -1 : 1;
    } else if (take_text(at, "(") || take_text(at, "[")) {
        to = take_number(at);
        last = take_text(at, ")") || take_text(at, "]") ? take_number(at) : NAN;
    } else {
        const double second = take_number(&ahead);
        if (take_keyword(&ahead, "TO") || take_text(&ahead, ":")) {
            from = first;
            to = second;
            last = take_number(&ahead);
            *at = ahead;
        }
    }
    *range = range_of(first, from, to, last);
    return isfinite(range->first + range->step + last) && range->step != 0;
}
