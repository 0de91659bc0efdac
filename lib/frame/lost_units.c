/* Notices the units that an expression takes out of a sample whole. In an event study, year - first_treated
 * does that to the never treated, who were meant as the controls. */
#include "base/error.h"
#include "base/numbers.h"
#include "frame/selection.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { UNSEEN, LACKS_VALUE, HAS_VALUE };

typedef struct {
    const node *units, *value, *filter;
    row_range rows;
    _Atomic uint8_t *states; /* by code */
} unit_search;

static void mark_kept(void *state, int64_t begin, int64_t end, int thread) {
    const unit_search *search = state;
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        _Atomic uint8_t *known = &search->states[search->units->codes[row_at(search->rows, i)]];
        if (*known == UNSEEN)
            *known = HAS_VALUE;
    }
}

/* Evaluates only the rows of units that are still in doubt. */
static void mark_lost(void *state, int64_t begin, int64_t end, int thread) {
    const unit_search *search = state;
    const int32_t *codes = search->units->codes;
    int32_t rows[BATCH_ROWS];
    double values[BATCH_ROWS], passes[BATCH_ROWS];
    (void)thread;
    while (begin < end) {
        int count = 0;
        for (; begin < end && count < BATCH_ROWS; begin++) {
            const int32_t row = (int32_t)row_at(search->rows, begin);
            if (codes[row] >= 0 && search->states[codes[row]] < HAS_VALUE)
                rows[count++] = row;
        }
        evaluate(search->value, (row_range){rows, 0, count}, values);
        if (search->filter)
            evaluate(search->filter, (row_range){rows, 0, count}, passes);
        for (int i = 0; i < count; i++)
            if (!search->filter || islessgreater(passes[i], 0))
                search->states[codes[rows[i]]] |= isfinite(values[i]) ? HAS_VALUE : LACKS_VALUE;
    }
}

/* -1 when memory runs out. */
static int64_t count_lost(const frame *data, const row_criteria *criteria, const row_list *kept,
                          const node *units, const node *value) {
    unit_search search = {units, value, criteria->filter, all_of(kept), calloc((size_t)units->range, 1)};
    if (!search.states)
        return -1;
    parallel_for(data->context->pool, search.rows.count, ROW_GRAIN, mark_kept, &search);
    search.rows = criteria->candidates;
    parallel_for(data->context->pool, search.rows.count, ROW_GRAIN, mark_lost, &search);
    int64_t lost = 0;
    for (int32_t code = 0; code < units->range; code++)
        lost += search.states[code] == LACKS_VALUE;
    free((void *)search.states);
    return lost;
}

static bool has_lag(const node *value) {
    return value && (value->op == OP_LAG || has_lag(value->left) || has_lag(value->right));
}

/* That a lag costs the first period, or a column its empty cells, surprises nobody. */
static bool may_surprise(const node *value) {
    return value->name && value->left && !has_lag(value);
}

fereg_status note_lost_units(frame *data, const row_criteria *criteria, selected_rows selected,
                             const node *const *units, int unit_count, note_list *notes, region **memory,
                             fereg_error *error) {
    for (int i = 0; selected.missing > 0 && i < criteria->required_count; i++) {
        const node *value = criteria->required[i];
        int64_t lost = 0;
        for (int j = 0; lost == 0 && j < unit_count && may_surprise(value); j++) {
            lost = count_lost(data, criteria, selected.list, units[j], value);
            if (lost < 0 ||
                (lost > 0 && !append_note(notes, memory, FEREG_NOTE,
                                          "%.200s is missing or infinite in every row of %" PRId64
                                          " level%s of %.200s, which the fit therefore leaves out",
                                          value->name, lost, lost == 1 ? "" : "s", units[j]->name)))
                return FAIL_NO_MEMORY(error);
        }
    }
    return FEREG_OK;
}
