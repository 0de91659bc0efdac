/* The steps of methods/glm: Newton's method as weighted regressions. */
#ifndef FEREG_DEVICE_STEPS_REWEIGHTING_H
#define FEREG_DEVICE_STEPS_REWEIGHTING_H

#include "device/steps/families.h"

#include <float.h>

#define LOG_OF_LEAST (-745.0)

enum { TOTAL_WEIGHT, TOTAL_OUTCOME, TOTAL_Y_LOG_Y, TOTAL_SATURATED, TOTAL_SHARES, OUTCOME_TOTALS };

/* For Poisson, also takes the outcomes' logarithms, in which the least number stands in for 0. */
typedef struct {
    observed_rows seen;
    doubles log_outcome;
    accumulator sums;
} sum_outcomes_step;

STEP(sum_outcomes) {
    double sums[OUTCOME_TOTALS] = {0};
    WALK(row, i, s->seen.rows) {
        const double y = s->seen.outcome.at[row], weight = at_or_one(s->seen.weight, row);
        sums[TOTAL_WEIGHT] += weight;
        sums[TOTAL_OUTCOME] += weight * y;
        if (s->seen.family != FEREG_POISSON) {
            const double saturated = is_share(y) ? weight * saturated_share(y) : 0;
            sums[TOTAL_Y_LOG_Y] += saturated;
            sums[TOTAL_SATURATED] += saturated;
            sums[TOTAL_SHARES] += is_share(y);
            continue;
        }
        const double log_y = s->log_outcome.at[row] = y > 0 ? log(y) : LOG_OF_LEAST;
        sums[TOTAL_Y_LOG_Y] += weight * y * log_y;
        sums[TOTAL_SATURATED] += y > 0 ? weight * saturated_poisson(y, log_y) : 0;
    }
    accumulate_all(s->sums, sums, OUTCOME_TOTALS, worker);
}

/* A level whose outcomes are all 0 is left as it is. */
typedef struct {
    doubles sums, divisors;
} divide_sums_step;

STEP(divide_sums) {
    s->sums.at[i] = s->sums.at[i] > 0 && s->divisors.at[i] > 0 ? s->sums.at[i] / s->divisors.at[i] : 1;
}

/* For Poisson, `eta` holds a guess at the mean. Newton's step overshoots from one that is far too low, so it
 * is raised to a quarter of y. A probability starts about halfway between y and 1/2. */
typedef struct {
    observed_rows seen;
    doubles eta;
} start_predictor_step;

STEP(start_predictor) {
    const double y = s->seen.outcome.at[i];
    s->eta.at[i] = s->seen.family == FEREG_POISSON
                       ? log(at_least(s->eta.at[i], at_least(y / 4, DBL_MIN)))
                       : (2 * y - 1) * (s->seen.family == FEREG_LOGIT ? 1.1 : 0.67);
}

enum { WEIGHED_DEVIANCE, WEIGHED_RAISED_ROWS, WEIGHED_SQUARES, WEIGHED_SUMS }; /* squares of the quotient */

/* Moves eta by a multiple of `direction`, sums the deviance there, and sets the next regression: its weights,
 * and how its outcome, eta - offset + score / information, differs from `working`. A larger information only
 * shortens a step and leaves the solution as it is, so it is raised where the quotient would swamp eta or the
 * weight would vanish. */
typedef struct {
    observed_rows seen;
    doubles log_outcome, eta, direction; /* the first, for Poisson */
    double multiple;
    doubles offset, working; /* the first may be absent */
    double least_information, largest_quotient;
    bool is_expected;
    doubles weight, change;
    accumulator sums;
} weigh_rows_step;

STEP(weigh_rows) {
    const double least_share = 1 / s->largest_quotient;
    double sums[WEIGHED_SUMS] = {0};
    WALK(row, i, s->seen.rows) {
        const double eta = s->eta.at[row] + s->multiple * s->direction.at[row];
        const double given = at_or_one(s->seen.weight, row), offset = s->offset.at ? s->offset.at[row] : 0;
        const row_likelihood own = likelihood_of(s->seen.family, s->seen.outcome.at[row],
                                                 at_or_one(s->log_outcome, row), eta, s->is_expected);
        const double needed = fabs(own.score) * least_share;
        const double information = at_least(own.information, at_least(needed, s->least_information));
        s->change.at[row] = eta - offset + own.score / information - s->working.at[row];
        s->eta.at[row] = eta;
        s->weight.at[row] = given * information;
        sums[WEIGHED_DEVIANCE] += given * own.deviance;
        sums[WEIGHED_RAISED_ROWS] += own.information < needed;
        sums[WEIGHED_SQUARES] += given * own.score * (own.score / information);
    }
    accumulate_all(s->sums, sums, WEIGHED_SUMS, worker);
}

/* A row moves if its eta changes by more than `least_move`. It runs away if it moves far in the direction in
 * which it can without end: a separated row does by 1 an iteration, or in a probit by 1 / eta. The huge eta
 * of an outlier magnifies the coefficients' rounding, so beyond 100 a move counts in proportion. A binary
 * outcome that is all but certain may drift either way while others run, and is not waited for. */
enum { MOVE_SQUARES, MOVE_UNSETTLED_ROWS, MOVE_RUNAWAY_ROWS, MOVE_RUNAWAY_SQUARES, MOVE_SUMS };

#define RUNAWAY_MOVE 0.05

STEP_FUNCTION double scaled_move(double move, double eta) {
    return move / at_least(fabs(eta) / 100, 1);
}

/* Turns the regression's residual, in `direction`, into Newton's step: the new eta is the offset plus the
 * working outcome less its residual, so the effects themselves are never needed. */
typedef struct {
    observed_rows seen;
    doubles eta, offset, working, change, weight, direction;
    double least_move;
    accumulator sums;
} find_direction_step;

STEP(find_direction) {
    double sums[MOVE_SUMS] = {0};
    WALK(row, i, s->seen.rows) {
        const double working = s->working.at[row] + s->change.at[row];
        const double move =
            (s->offset.at ? s->offset.at[row] : 0) + working - s->direction.at[row] - s->eta.at[row];
        const double scaled = scaled_move(move, s->eta.at[row]);
        const double outward = scaled * runaway_direction(s->seen.family, s->seen.outcome.at[row]);
        const double squares = s->weight.at[row] * move * move;
        const bool is_certain = s->seen.family != FEREG_POISSON && !is_share(s->seen.outcome.at[row]) &&
                                s->weight.at[row] < 1e-7 * at_or_one(s->seen.weight, row);
        s->working.at[row] = working;
        s->direction.at[row] = move;
        sums[MOVE_SQUARES] += squares;
        sums[MOVE_UNSETTLED_ROWS] += !is_certain && outward <= 0 && fabs(scaled) > s->least_move;
        sums[MOVE_RUNAWAY_ROWS] += outward > RUNAWAY_MOVE;
        sums[MOVE_RUNAWAY_SQUARES] += outward > RUNAWAY_MOVE ? squares : 0;
    }
    accumulate_all(s->sums, sums, MOVE_SUMS, worker);
}

/* `eta` has made the move already. With half of the threshold, that loses none of the rows that were
 * counted. */
typedef struct {
    observed_rows seen;
    doubles eta, move;
    ints runs_away;
} flag_runaways_step;

STEP(flag_runaways) {
    const double outward = runaway_direction(s->seen.family, s->seen.outcome.at[i]);
    s->runs_away.at[i] = scaled_move(s->move.at[i], s->eta.at[i]) * outward > RUNAWAY_MOVE / 2;
}

/* Adds one effect's term to the outcome whose regression gives the correction for bias: half of the density's
 * relative slope at eta, over the information of the row's level. methods/glm/bias.c has the formula. */
typedef struct {
    fereg_family family;
    doubles eta;
    ints level, runs_away; /* the second may be absent */
    doubles level_information;
    double unit_weight; /* that of one observation */
    doubles terms;
} add_bias_term_step;

STEP(add_bias_term) {
    const double eta = s->eta.at[i], slope = s->family == FEREG_LOGIT ? -tanh(eta / 2) : -eta;
    if (!s->runs_away.at || !s->runs_away.at[i])
        s->terms.at[i] += slope * s->unit_weight / (2 * s->level_information.at[s->level.at[i]]);
}

/* In the problem's order: eta, or the fitted mean. */
typedef struct {
    observed_rows seen;
    doubles eta;
    ints order;
    bool wants_mean;
    doubles out;
} restore_predictor_step;

STEP(restore_predictor) {
    s->out.at[source_row(s->order, i)] = s->wants_mean ? mean_of(s->seen.family, s->eta.at[i]) : s->eta.at[i];
}

#define FOR_EACH_REWEIGHTING_STEP(X)                                                                         \
    X(sum_outcomes, 512)                                                                                     \
    X(divide_sums, 1)                                                                                        \
    X(start_predictor, 8)                                                                                    \
    X(weigh_rows, 512)                                                                                       \
    X(find_direction, 64)                                                                                    \
    X(flag_runaways, 2)                                                                                      \
    X(add_bias_term, 16)                                                                                     \
    X(restore_predictor, 8)

#endif
