#include "numbers.h"

#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>

/* Outside these powers of ten, a number is shorter with an exponent. */
enum { LEAST_PLAIN = -6, MOST_PLAIN = 6 };

grid_cell printed_cell(region **memory, const char *format, double value) {
    return (grid_cell){.text = isnan(value) ? NULL : NEW_TEXT(memory, format, value),
                       .kind = isfinite(value) ? NUMBER_CELL : TEXT_CELL};
}

/* Digits are grouped from 10,000 on. */
grid_cell decimal_cell(region **memory, double value, int decimals) {
    if (!isfinite(value))
        return (grid_cell){.text = isnan(value) ? NULL : value < 0 ? "-∞" : "∞"};
    const char *plain = NEW_TEXT(memory, "%.*f", decimals, value);
    const size_t sign = *plain == '-', point = strcspn(plain, ".");
    char *grouped = NEW_ARRAY(memory, 2 * strlen(plain), char), *end = grouped;
    for (size_t i = 0; plain[i]; i++) {
        if (point - sign > 4 && i > sign && i < point && (point - i) % 3 == 0)
            *end++ = ',';
        *end++ = plain[i];
    }
    return (grid_cell){.text = grouped, .kind = NUMBER_CELL};
}

grid_cell significant_cell(region **memory, double value, int digits) {
    if (!isfinite(value) || value == 0)
        return decimal_cell(memory, value + 0.0, 0);
    const char *scientific = NEW_TEXT(memory, "%.*e", digits - 1, value);
    const int64_t power = strtol(strchr(scientific, 'e') + 1, NULL, 10);
    if (power < LEAST_PLAIN || power > MOST_PLAIN)
        return (grid_cell){.text = scientific, .kind = NUMBER_CELL};
    return decimal_cell(memory, value, (int)larger(digits - 1 - power, 0));
}

grid_cell p_value_cell(region **memory, double p_value, int decimals) {
    const double least = pow(10, -decimals);
    if (p_value < least)
        return (grid_cell){.text = NEW_TEXT(memory, "<%.*f", decimals, least), .kind = NUMBER_CELL};
    return decimal_cell(memory, p_value, decimals);
}

grid_cell count_cell(region **memory, int64_t count) {
    return (grid_cell){.text = decimal_cell(memory, (double)count, 0).text, .kind = LONE_NUMBER_CELL};
}

const char *intervals_text(region **memory, const fereg_interval *intervals, size_t count, int digits) {
    const char *text = count > 0 ? "" : intervals ? "empty" : NULL;
    for (size_t i = 0; i < count; i++) {
        const double low = intervals[i].low, high = intervals[i].high;
        if (isnan(low) || isnan(high))
            return NULL;
        text = NEW_TEXT(memory, "%s%s%c%s, %s%c", text, i > 0 ? " or " : "", isinf(low) ? '(' : '[',
                        significant_cell(memory, low, digits).text,
                        significant_cell(memory, high, digits).text, isinf(high) ? ')' : ']');
    }
    return text;
}
