/* The dummies of sunab(), for the event study of Sun and Abraham (2021). The rows and the controls have been
 * chosen by the rules in frame/time/cohorts.h. Each other cohort has a dummy for each time at which it has
 * rows, except its references. These are the periods of ref.p or else the last time before its treatment at
 * which it has rows, once the singletons are gone. The axis has the cohorts first and the times second.
 * That of callaway() or imputation() has no dummies. */
#include "base/error.h"
#include "base/numbers.h"
#include "base/text/number_text.h"
#include "frame/regressors/expansion.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct {
    int32_t pair;
    double period;
} dated_pair;

typedef struct {
    dated_pair *at;
    int32_t count;
    double reference; /* the reference period that is nearest to the treatment */
} pair_list;

/* ---- Dummies ---- */

static bool is_among(double period, value_list periods) {
    for (int i = 0; i < periods.count; i++)
        if (periods.values[i]->number == period)
            return true;
    return false;
}

static void list_cohort(const staggered_design *staggered, value_list given, const axis *of, int32_t cohort,
                        pair_list *pairs) {
    bool seeks_reference = given.count == 0;
    for (int32_t time = of->second.count - 1; time >= 0; time--) {
        const dated_pair next = {cohort * of->second.count + time,
                                 time_since_treatment(staggered, cohort, time)};
        if (!(of->occurs[next.pair] & IS_USED))
            continue;
        if ((seeks_reference && next.period < 0) || is_among(next.period, given)) {
            seeks_reference = false;
            pairs->reference = fabs(next.period) <= fabs(pairs->reference) ? next.period : pairs->reference;
        } else {
            pairs->at[pairs->count++] = next;
        }
    }
}

static int by_period_then_cohort(const void *first, const void *second) {
    const dated_pair *a = first, *b = second;
    return a->period != b->period ? (a->period > b->period) - (a->period < b->period) : a->pair - b->pair;
}

static fereg_status list_pairs(expansion *work, const term_part *part, const axis *of, pair_list *pairs) {
    const staggered_design *staggered = &work->rows->state->staggered;
    *pairs = (pair_list){EXPANSION_ARRAY(work, of->pair_count, dated_pair), .reference = INFINITY};
    if (!pairs->at)
        return FAIL_NO_MEMORY(work->error);
    for (int32_t cohort = 0; cohort < of->first.count; cohort++)
        if (!staggered->is_control[cohort])
            list_cohort(staggered, part->second->choice.references, of, cohort, pairs);
    qsort(pairs->at, (size_t)pairs->count, sizeof *pairs->at, by_period_then_cohort);
    return pairs->count > 0 && pairs->at[pairs->count - 1].period >= 0
               ? FEREG_OK
               : FAIL(work->error, FEREG_BAD_DATA,
                      "sunab() has no treated rows left: any are singletons, lack a comparison or are in "
                      "ref.p");
}

static const char *period_text(expansion *work, double period) {
    char text[NUMBER_TEXT_SIZE];
    write_double(text, period);
    return EXPANSION_TEXT(work, "%s", text);
}

static fereg_status add_cohort_dummy(expansion *work, axis *to, dated_pair added, bool is_averaged,
                                     cohort_period *described) {
    axis_dummy *dummy = NULL;
    TRY(add_dummy(work, to, added.pair, &dummy));
    const char *time = to->second.name, *cohort = to->first.levels[added.pair / to->second.count].label;
    if (!(dummy->level = period_text(work, added.period)))
        return FAIL_NO_MEMORY(work->error);
    *described = (cohort_period){EXPANSION_TEXT(work, "%s::%s", time, dummy->level), added.period,
                                 .is_averaged = is_averaged};
    dummy->cohort = described;
    dummy->name = EXPANSION_TEXT(work, "%s::%s:cohort::%s", time, dummy->level, cohort);
    dummy->parts[0] = (fereg_term_part){time, dummy->level};
    if (is_averaged)
        dummy->family = time;
    else
        dummy->parts[1] = (fereg_term_part){"cohort", cohort};
    return described->average_name && dummy->name ? FEREG_OK : FAIL_NO_MEMORY(work->error);
}

/* ---- Their weights ---- */

/* The rows are cut into parts that do not depend on the threads, so neither does the sums' rounding. */
typedef struct {
    const axis *of;
    row_set used;
    const number_source *weights;
    int64_t part_rows, stride;
    double *sums; /* by part, then for the rows without a dummy and for each dummy */
} weighing;

static void weigh_part(void *state, int64_t begin, int64_t end, int thread) {
    const weighing work = *(const weighing *)state;
    double batch[BATCH_ROWS], *sums = work.sums + begin / work.part_rows * work.stride + 1;
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        if (work.weights && i % BATCH_ROWS == 0)
            work.weights->fill(work.weights->state, i, smaller(BATCH_ROWS, end - i), batch);
        if (!work.used.kept || work.used.kept[i])
            sums[work.of->dummy_of_pair[pair_in_row(work.of, row_at(work.used.rows, i))]] +=
                work.weights ? batch[i % BATCH_ROWS] : 1;
    }
}

static fereg_status weigh_dummies(expansion *work, const axis *of, cohort_period *described) {
    enum { MOST_PARTS = 64, CACHE_LINE_SUMS = 8 };
    const int64_t rows = work->used.rows.count,
                  part_rows = divide_up(rows, (int64_t)MOST_PARTS * ROW_GRAIN) * ROW_GRAIN,
                  parts = divide_up(rows, part_rows), stride = of->count + 1 + CACHE_LINE_SUMS;
    weighing sums = {of,        work->used, work->rows->problem.weights,
                     part_rows, stride,     EXPANSION_ARRAY(work, parts * stride, double)};
    if (!sums.sums)
        return FAIL_NO_MEMORY(work->error);
    parallel_for(work->data->context->pool, rows, part_rows, weigh_part, &sums);
    for (int64_t part = 0; part < parts; part++)
        for (int32_t dummy = 0; dummy < of->count; dummy++)
            described[dummy].weight += sums.sums[part * stride + 1 + dummy];
    return FEREG_OK;
}

/* ---- Cohorts that lie in one cluster ---- */

enum { UNSEEN = 0, IN_SEVERAL = -1 };

/* The controls count as one cohort, after the others. */
typedef struct {
    const staggered_design *staggered;
    row_set used;
    const bound_term *clusters;
    _Atomic int32_t *rows; /* by cohort: one of its rows plus 1, as long as all are in that row's cluster */
} cluster_search;

static bool share_cluster(const bound_term *clusters, int64_t a, int64_t b) {
    for (int i = 0; i < clusters->written->count; i++)
        if (clusters->parts[i].levels->codes[a] != clusters->parts[i].levels->codes[b])
            return false;
    return true;
}

static void compare_clusters(void *state, int64_t begin, int64_t end, int thread) {
    const cluster_search search = *(const cluster_search *)state;
    const level_list cohorts = search.staggered->cohorts;
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        const int64_t row = row_at(search.used.rows, i);
        const int32_t cohort = place_in_row(&cohorts, row);
        _Atomic int32_t *known = &search.rows[search.staggered->is_control[cohort] ? cohorts.count : cohort];
        int32_t seen = *known;
        if (seen == IN_SEVERAL || (search.used.kept && !search.used.kept[i]) ||
            (seen == UNSEEN && atomic_compare_exchange_strong(known, &seen, (int32_t)(row + 1))))
            continue;
        if (seen != IN_SEVERAL && !share_cluster(search.clusters, row, seen - 1))
            *known = IN_SEVERAL;
    }
}

/* A cohort's residuals sum to zero at each time, so in one cluster they add nothing to the variance. */
static fereg_status warn_of_single_clusters(expansion *work, const bound_term *clusters, const char *name) {
    enum { MOST_NAMED = 8 };
    const sample_state *state = work->rows->state;
    const level_list *cohorts = &state->staggered.cohorts;
    cluster_search search = {&state->staggered, work->used, clusters,
                             EXPANSION_ARRAY(work, cohorts->count + 1, _Atomic int32_t)};
    if (!search.rows)
        return FAIL_NO_MEMORY(work->error);
    parallel_for(work->data->context->pool, work->used.rows.count, ROW_GRAIN, compare_clusters, &search);
    const char *names = "";
    int count = 0;
    for (int32_t cohort = 0; names && cohort <= cohorts->count; cohort++)
        if (search.rows[cohort] > UNSEEN && ++count <= MOST_NAMED)
            names = EXPANSION_TEXT(work, "%s%s%s", names, count > 1 ? ", " : "",
                                   cohort < cohorts->count ? cohorts->levels[cohort].label : "the controls");
    if (!names)
        return FAIL_NO_MEMORY(work->error);
    return count == 0
               ? FEREG_OK
               : WARN(work,
                      "%d cohort%s of %s (%s%s) %s in one cluster of %s, so the errors miss %s noise and are "
                      "too small; merge cohorts%s, or take smaller clusters",
                      count, count == 1 ? "" : "s", cohorts->name, names, count > MOST_NAMED ? ", ..." : "",
                      count == 1 ? "lies" : "each lie", name, count == 1 ? "its" : "their",
                      staggered_choices_of(work->terms) ? "" : " with bin.c");
}

/* ---- The whole ---- */

fereg_status choose_cohort_dummies(expansion *work, const term_part *part, axis *chosen) {
    const sample_state *state = work->rows->state;
    *chosen = (axis){state->staggered.cohorts, state->staggered.times, .base = -1};
    for (int i = 0; i < state->bound->clusters.count; i++)
        TRY(warn_of_single_clusters(work, &state->bound->clusters.terms[i], work->rows->cluster_names[i]));
    const int unit = state->bound->clusters.count == 0 ? state->staggered.unit : -1;
    if (staggered_choices_of(work->terms))
        return unit < 0 ? FEREG_OK
                        : warn_of_single_clusters(work, &state->bound->effects[unit].factor,
                                                  work->terms->effects[unit].factor_name);
    TRY(find_pairs(work, chosen));
    pair_list pairs;
    TRY(list_pairs(work, part, chosen, &pairs));
    cohort_period *described = EXPANSION_ARRAY(work, pairs.count, cohort_period);
    if (!described ||
        (isfinite(pairs.reference) && !(chosen->reference = period_text(work, pairs.reference))))
        return FAIL_NO_MEMORY(work->error);
    for (int32_t i = 0; i < pairs.count; i++)
        TRY(add_cohort_dummy(work, chosen, pairs.at[i], !part->is_unaveraged, &described[i]));
    return weigh_dummies(work, chosen, described);
}
