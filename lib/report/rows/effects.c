/* Per level of each absorbed term: its estimate, its size and its connected component. */
#include "base/error.h"
#include "base/numbers.h"
#include "report/rows/level_order.h"
#include "report/rows/outputs.h"

#include <stdlib.h>

static const char *const HEADER[] = {"effect", "level", "estimate", "count", "component"};

/* The intercept, or one slope, of an effect. */
typedef struct {
    const sample *rows;
    int effect;
    const effect_estimates *levels;
    const int32_t *order;
    const char *name;
    const double *estimates;
} absorbed_term;

static void format_header(const void *state, int64_t begin, int64_t end, csv_text *text) {
    (void)state;
    (void)begin;
    (void)end;
    for (size_t i = 0; i < COUNT_OF(HEADER); i++)
        csv_add_text(text, HEADER[i]);
    csv_end_line(text);
}

static void add_label(const absorbed_term *term, int32_t row, csv_text *text) {
    char short_label[256];
    const size_t length = sample_level_label(term->rows, term->effect, row, short_label, sizeof short_label);
    if (length < sizeof short_label) {
        csv_add_text(text, short_label);
        return;
    }
    char *label = malloc(length + 1);
    if (!label) {
        text->failed = true;
        return;
    }
    sample_level_label(term->rows, term->effect, row, label, length + 1);
    csv_add_text(text, label);
    free(label);
}

static void format_levels(const void *state, int64_t begin, int64_t end, csv_text *text) {
    const absorbed_term *term = state;
    for (int64_t line = begin; line < end; line++) {
        const int32_t level = term->order[line];
        csv_add_text(text, term->name);
        add_label(term, term->levels->first_row[level], text);
        csv_add_number(text, term->estimates[level]);
        csv_add_number(text, term->levels->count[level]);
        csv_add_integer(text, term->levels->component[level]);
        csv_end_line(text);
    }
}

static fereg_status write_effect(const struct fereg_fit *fit, int effect, const char *const *names,
                                 const csv_output *output, fereg_error *error) {
    const effect_estimates *levels = &fit->effects[effect];
    TRY(sample_rank_levels(fit->rows, effect, error));
    int32_t *order = sorted_levels(fit, effect);
    fereg_status status = order ? FEREG_OK : FAIL_NO_MEMORY(error);
    for (int i = 0; status == FEREG_OK && i < absorbed_term_count(&fit->rows->problem.effects[effect]); i++) {
        const absorbed_term term = {fit->rows, effect,   levels,
                                    order,     names[i], levels->estimates + i * levels->levels};
        status = write_lines(output, levels->levels, COUNT_OF(HEADER), format_levels, &term, error);
    }
    free(order);
    return status;
}

fereg_status save_effects(struct fereg_fit *fit, const csv_output *output, fereg_error *error) {
    TRY(solve_for_effects(fit, error));
    TRY(write_lines(output, 1, COUNT_OF(HEADER), format_header, NULL, error));
    const char *const *names = fit->rows->effect_term_names;
    for (int effect = 0; effect < fit->rows->problem.effect_count; effect++) {
        TRY(write_effect(fit, effect, names, output, error));
        names += absorbed_term_count(&fit->rows->problem.effects[effect]);
    }
    return FEREG_OK;
}
