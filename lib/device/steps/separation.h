/* The steps of the search for separated rows. */
#ifndef FEREG_DEVICE_STEPS_SEPARATION_H
#define FEREG_DEVICE_STEPS_SEPARATION_H

#include "device/steps/families.h"

/* ---- Levels ---- */

/* marks[2 * level] is set if the level has an outcome under 1, and the next entry if it has one over 0. */
typedef struct {
    observed_rows seen;
    ints level, marks;
} mark_outcomes_step;

STEP(mark_outcomes) {
    const double y = s->seen.outcome.at[i];
    int32_t *marks = &s->marks.at[2 * (int64_t)s->level.at[i]];
    settle(&marks[y > 0], 1);
    if (is_share(y))
        settle(&marks[0], 1);
}

typedef struct {
    observed_rows seen;
    ints level, marks, separated;
} flag_uniform_levels_step;

STEP(flag_uniform_levels) {
    const int32_t *marks = &s->marks.at[2 * (int64_t)s->level.at[i]];
    if (!marks[1] || (!marks[0] && s->seen.family != FEREG_POISSON))
        s->separated.at[i] = 1;
}

/* ---- Pairs of effects ---- */

typedef struct {
    observed_rows seen;
    ints flags;
} flag_positives_step;

STEP(flag_positives) {
    s->flags.at[i] = s->seen.outcome.at[i] > 0;
}

/* A row links the component of its level of the first effect to that of its level of the second. */
typedef struct {
    ints first, second;
    ints component; /* of the first's levels, and then of the second's */
    int32_t first_levels;
    ints rows; /* whose two components differ */
    ints separated;
} component_links;

STEP_FUNCTION int32_t link_start(const component_links *links, int64_t row) {
    return links->component.at[links->first.at[row]];
}

STEP_FUNCTION int32_t link_end(const component_links *links, int64_t row) {
    return links->component.at[(int64_t)links->first_levels + links->second.at[row]];
}

typedef struct {
    component_links links;
    ints flags;
} flag_links_step;

STEP(flag_links) {
    s->flags.at[i] = link_start(&s->links, i) != link_end(&s->links, i);
}

/* For each component, the least that reaches it and the least that it reaches, as far as is known. */
typedef struct {
    component_links links;
    ints reached_from, reaching, has_changed;
} follow_links_step, cut_links_step;

/* A write that a larger one overtakes is made again in the next pass. */
STEP_FUNCTION void pass_least_on(const follow_links_step *s, ints least, int32_t from, int32_t to) {
    const int32_t offered = RACY_READ(&least.at[from]);
    if (offered < RACY_READ(&least.at[to])) {
        RACY_WRITE(&least.at[to], offered);
        settle(s->has_changed.at, 1);
    }
}

STEP(follow_links) {
    const int32_t row = s->links.rows.at[i], start = link_start(&s->links, row),
                  end = link_end(&s->links, row);
    if (s->links.separated.at[row])
        return;
    pass_least_on(s, s->reached_from, start, end);
    pass_least_on(s, s->reaching, end, start);
}

STEP(cut_links) {
    const int32_t row = s->links.rows.at[i], start = link_start(&s->links, row),
                  end = link_end(&s->links, row);
    if (!s->links.separated.at[row] && (s->reached_from.at[start] != s->reached_from.at[end] ||
                                        s->reaching.at[start] != s->reaching.at[end])) {
        s->links.separated.at[row] = 1;
        settle(s->has_changed.at, 1);
    }
}

/* ---- The rectifier ---- */

typedef struct {
    observed_rows seen;
    doubles target, weight;
    double heavy;
} start_rectifier_step;

STEP(start_rectifier) {
    const bool is_zero = s->seen.outcome.at[i] == 0;
    s->target.at[i] = is_zero;
    s->weight.at[i] = is_zero ? 1 : s->heavy;
}

/* Over the zeros whose fitted value f is positive: the sums of f and its square, and those with a weight
 * times f near 1 or above. */
enum { FIT_SUM, FIT_SQUARES, FIT_LARGE_ROWS, FIT_SUMS };

/* Replaces `target` by its fitted value. */
typedef struct {
    observed_rows seen;
    doubles target, residual, weight;
    accumulator sums;
} sum_rectified_step;

STEP(sum_rectified) {
    double sums[FIT_SUMS] = {0};
    WALK(row, i, s->seen.rows) {
        const double fitted = s->target.at[row] - s->residual.at[row];
        const double kept = s->seen.outcome.at[row] == 0 ? at_least(fitted, 0) : 0;
        s->target.at[row] = fitted;
        sums[FIT_SUM] += kept;
        sums[FIT_SQUARES] += kept * kept;
        sums[FIT_LARGE_ROWS] += s->weight.at[row] * kept > 0.9;
    }
    accumulate_all(s->sums, sums, FIT_SUMS, worker);
}

/* Zeroes the fitted values that a separating combination cannot have. Those beyond `slack` are counted, and
 * their rows weigh more from now on. The zeros above `least_separated` are flagged. */
typedef struct {
    observed_rows seen;
    doubles target, weight;
    double slack, least_separated, growth;
    ints separated;
    accumulator violations;
} rectify_step;

STEP(rectify) {
    double violations = 0;
    WALK(row, i, s->seen.rows) {
        const double fitted = s->target.at[row],
                     kept = s->seen.outcome.at[row] == 0 ? at_least(fitted, 0) : 0;
        const bool violates = fabs(fitted - kept) > s->slack;
        s->target.at[row] = kept;
        s->weight.at[row] *= violates ? s->growth : 1;
        s->separated.at[row] = kept > s->least_separated;
        violations += violates;
    }
    accumulate_together(s->violations, 0, violations, worker);
}

#define FOR_EACH_SEPARATION_STEP(X)                                                                          \
    X(mark_outcomes, 1)                                                                                      \
    X(flag_uniform_levels, 1)                                                                                \
    X(flag_positives, 1)                                                                                     \
    X(flag_links, 2)                                                                                         \
    X(follow_links, 4)                                                                                       \
    X(cut_links, 4)                                                                                          \
    X(start_rectifier, 1)                                                                                    \
    X(sum_rectified, 64)                                                                                     \
    X(rectify, 64)

#endif
