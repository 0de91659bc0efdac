#include "report/tables/cells.h"

#include "base/numbers.h"
#include "report/shown.h"

#include <math.h>
#include <stdlib.h>

/* Outside these powers of ten, a number is shorter with an exponent. */
enum { LEAST_PLAIN = -6, MOST_PLAIN = 6 };

grid_cell printed_cell(scratch *memory, const char *format, double value) {
    return (grid_cell){.text = isnan(value) ? NULL : NEW_TEXT(memory, format, value),
                       .kind = isfinite(value) ? NUMBER_CELL : TEXT_CELL};
}

/* Digits are grouped from 10,000 on. */
grid_cell decimal_cell(scratch *memory, double value, int decimals) {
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

static grid_cell significant_cell(scratch *memory, double value, int digits) {
    if (!isfinite(value) || value == 0)
        return decimal_cell(memory, value + 0.0, 0);
    const char *scientific = NEW_TEXT(memory, "%.*e", digits - 1, value);
    const int64_t power = strtol(strchr(scientific, 'e') + 1, NULL, 10);
    if (power < LEAST_PLAIN || power > MOST_PLAIN)
        return (grid_cell){.text = scientific, .kind = NUMBER_CELL};
    return decimal_cell(memory, value, (int)larger(digits - 1 - power, 0));
}

number_format format_of(const styled_result *model, int usual_digits) {
    const output_style *style = model->style;
    return (number_format){model->memory, style->digits ? style->digits : usual_digits, style->decimals};
}

/* From 10^15 on, a double has no decimals to show. */
grid_cell number_cell(number_format format, double value) {
    return format.decimals.is_given && fabs(value) < 1e15
               ? decimal_cell(format.memory, value + 0.0, format.decimals.count)
               : significant_cell(format.memory, value, format.digits);
}

int decimals_of_shares(number_format format, int usual) {
    return format.decimals.is_given ? (int)larger(format.decimals.count, 2) : usual;
}

static grid_cell below_cell(scratch *memory, double bound, int decimals) {
    return (grid_cell){.text = NEW_TEXT(memory, "<%.*f", decimals, bound), .kind = NUMBER_CELL};
}

grid_cell p_value_cell(scratch *memory, double p_value, int decimals) {
    const double least = pow(10, -decimals);
    return p_value < least ? below_cell(memory, least, decimals) : decimal_cell(memory, p_value, decimals);
}

grid_cell bootstrap_p_cell(scratch *memory, const fereg_bootstrap *drawn, int decimals) {
    if (drawn->p_value == 0)
        return below_cell(memory, fmax(1 / (double)drawn->draws, pow(10, -decimals)), decimals);
    return p_value_cell(memory, drawn->p_value, decimals);
}

grid_cell stepdown_cell(scratch *memory, const fereg_result *result, const double *p_value, int decimals) {
    if (!p_value || result->bootstrap_count == 0)
        return p_value_cell(memory, p_value ? *p_value : NAN, decimals);
    return bootstrap_p_cell(
        memory, &(fereg_bootstrap){.p_value = *p_value, .draws = result->bootstrap->draws}, decimals);
}

grid_cell count_cell(scratch *memory, int64_t count) {
    return (grid_cell){.text = decimal_cell(memory, (double)count, 0).text, .kind = LONE_NUMBER_CELL};
}

const char *intervals_text(number_format format, const fereg_interval *intervals, size_t count) {
    if (!intervals)
        return NULL;
    const char *text = count > 0 ? "" : "empty";
    for (size_t i = 0; i < count; i++) {
        const double low = intervals[i].low, high = intervals[i].high;
        if (isnan(low) || isnan(high))
            return NULL;
        text =
            NEW_TEXT(format.memory, "%s%s%c%s, %s%c", text, i > 0 ? " or " : "", isinf(low) ? '(' : '[',
                     number_cell(format, low).text, number_cell(format, high).text, isinf(high) ? ')' : ']');
    }
    return text;
}

/* ---- Tests ---- */

enum { MOST_IV_TESTS = 4 };

/* It is of the endogenous regressor's coefficient, and so on the scale on which that is shown. */
static const char *anderson_rubin_set(const styled_result *model, number_format format) {
    const fereg_iv_tests *iv = model->result->iv_tests;
    if (!iv->anderson_rubin_set || !ratio_name(model))
        return intervals_text(format, iv->anderson_rubin_set, iv->anderson_rubin_count);
    fereg_interval *ratios = NEW_ARRAY(model->memory, iv->anderson_rubin_count + 1, fereg_interval);
    for (size_t i = 0; i < iv->anderson_rubin_count; i++)
        ratios[i] = (fereg_interval){exp(iv->anderson_rubin_set[i].low), exp(iv->anderson_rubin_set[i].high)};
    return intervals_text(format, ratios, iv->anderson_rubin_count);
}

shown_tests list_tests(const styled_result *model, number_format format) {
    const fereg_result *result = model->result;
    shown_test *first = NEW_ARRAY(model->memory, result->test_count + MOST_IV_TESTS, shown_test),
               *next = first;
    for (size_t i = 0; i < result->test_count; i++) {
        const fereg_test *test = &result->tests[i];
        *next++ =
            (shown_test){"Test", "F", test->hypothesis, test->df, test->f_statistic, test->p_value, NULL};
    }
    const fereg_iv_tests *iv = result->iv_tests;
    const bool is_iid = result->vcov_type == FEREG_VCOV_IID;
    if (iv && iv->overidentification_df > 0)
        *next++ =
            (shown_test){is_iid ? "Sargan" : "Hansen", is_iid ? "NR²" : "J", .df = iv->overidentification_df,
                         iv->overidentification, iv->overidentification_p_value};
    if (iv)
        *next++ = (shown_test){"Endogeneity", "F", .statistic = iv->endogeneity_f, iv->endogeneity_p_value};
    if (iv && iv->has_one_endogenous) {
        *next++ = (shown_test){"Anderson-Rubin", "F", .statistic = iv->anderson_rubin_f,
                               iv->anderson_rubin_p_value, anderson_rubin_set(model, format)};
        *next++ = (shown_test){"Effective", "F", .statistic = iv->effective_f, NAN};
    }
    return (shown_tests){first, (size_t)(next - first)};
}
