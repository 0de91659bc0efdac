/* callaway(): the estimator of Callaway and Sant'Anna (2021, Journal of Econometrics 225), with the doubly
 * robust comparisons of Sant'Anna and Zhao (2020, Journal of Econometrics 219).
 *
 * A cell (cells.h) compares a cohort, D = 1, with controls, D = 0. Let x be 1 and the covariates, w the
 * weight, W the total weight of the treated and m their mean of x.
 *
 *   - The propensity p is the logit of D on x, with H = sum of w p (1 - p) xx'. A control has the odds
 *     o = w p / (1 - p), and <f> is the mean of f over the controls, weighted by o.
 *   - Each group has a regression of y on x, with A = sum of w xx', coefficients b and residuals e. The
 *     index 1 marks the treated, and 0 the controls.
 *
 * In a panel, y is the change from the base to the time, and the effect and a member's influence on it are
 *
 *   theta = m'(b1 - b0) - <e>
 *   psi   = D w (x - m)'(b1 - b0) / W + D w e x'A1^-1 m - (1 - D) w e x'A0^-1 (m - <x>)
 *           - (1 - D) o (e - <e>) / sum of o - w (D - p) x'H^-1 <(e - <e>) x>.
 *
 * In cross-sections they are those of the time's rows less those of the base's, with one p, m and W for both.
 * The methods differ only in what they leave out. The treated are regressed on the constant alone, except for
 * "dr" in cross-sections. "ipw" regresses the controls on nothing, and "reg" has no logit, so that every <f>
 * is 0. Without covariates, all are "reg". In each case psi is w times the derivative of theta by w.
 *
 * An average weighs each of its cells by the total weight of the cell's cohort, and with S the sum of those,
 * a member of a cohort has the further influence w (theta - average) / S through each of the cohort's cells.
 *
 * Every pass serves all cells at once: one for the regressions, one for each Newton step of the logits, one
 * for the odds and one for the influences. All is in double, whatever the precision. */
#include "methods/staggered/cells.h"

#include <math.h>
#include <strings.h>

enum {
    MAX_NEWTON_STEPS = 100,
    BATCH_INFLUENCES = 6000000 /* that are held at once */
};

/* Newton's method squares the error. So after a step that gains this much in log likelihood, for each unit of
 * weight in the smaller group, the coefficients are within about this of the maximum. */
#define LAST_GAIN 1e-10

/* Where only controls have some value of a covariate, their propensities tend to 0, and they drop out of the
 * comparison. H then loses a direction, which is held fixed once it keeps less than this share. */
#define VANISHING_SHARE 1e-12

typedef struct {
    matrix hessian; /* H; only for the first of the cells that are alike, as are the next two */
    bool is_near, is_settled;
    double estimate;
} cell_fit;

/* Vectors of coefficients on x are rows. */
typedef struct {
    staggered_fit *work;
    algebra *memory;
    cell_layout layout;
    int width;
    bool has_logit;
    int regressed[2]; /* how many columns of x the controls and the treated are regressed on */

    cell_fit *fits;
    matrix vectors;               /* GROUP_VECTORS for each group */
    matrix regression_sums, sums; /* of the first pass, and of the latest other one */
    odds_term *odds_terms;        /* for each group */
    member_range *chosen;         /* room for the ranges of a pass */
} comparing;

static int32_t group_of(const comparing *state, int32_t index, int place) {
    return index * state->layout.groups_per_cell + place;
}

static matrix vector_of(const comparing *state, int32_t group, int which) {
    return row_of(state->vectors, group * GROUP_VECTORS + which);
}

static matrix sums_of(const comparing *state, matrix all, int32_t group) {
    return block_of(all, group * (SUM_OF_SQUARES + state->width), 0, SUM_OF_SQUARES + state->width,
                    state->width);
}

/* Of every `step`th group of a cell, from its `first`. */
static matrix total_of(const comparing *state, matrix all, int32_t index, int first, int step) {
    const matrix total = zero_matrix(state->memory, SUM_OF_SQUARES + state->width, state->width);
    for (int place = first; place < state->layout.groups_per_cell; place += step)
        add_multiple(total, 1, sums_of(state, all, group_of(state, index, place)));
    return total;
}

/* Solves the normal equations of the first `count` columns of x, from their upper triangle. A column that
 * keeps less than `share` of its sum of squares gets a coefficient of 0, and `*lost`, unless that is NULL, is
 * the first such column, or -1. */
static matrix solve(const comparing *state, matrix squares, int count, double share, matrix right,
                    int *lost) {
    algebra *memory = state->memory;
    const matrix solution = zero_matrix(memory, 1, state->width), least = zero_matrix(memory, 1, count);
    for (int j = 0; j < least.columns; j++)
        CELL(least, 0, j) = share * CELL(squares, j, j);
    const basis found = find_basis(memory, block_of(squares, 0, 0, count, count), all_columns(memory, count),
                                   (rank_rule){.least = least.cells});
    const matrix coordinates =
        product(memory, picked_columns(memory, right, found.kept), transposed(memory, found.recipe));
    const matrix kept = product(memory, coordinates, found.recipe);
    int leading = 0;
    for (int j = 0; j < kept.columns; j++) {
        CELL(solution, 0, found.kept.at[j]) = CELL(kept, 0, j);
        leading += found.kept.at[j] == j;
    }
    if (lost)
        *lost = leading < count && !memory->failed ? leading : -1;
    return solution;
}

static fereg_status fail_for_rank(const comparing *state, int32_t index, int column, const char *among) {
    model_fit *fit = state->work->fit;
    return fail_for_cell(
        state->work, &state->layout.cells[index],
        region_printf(&fit->memory,
                      "among %s, %.200s is constant, or collinear with earlier covariates; leave it "
                      "out, or that cohort with --if",
                      among, fit->request.listed->columns[column].name));
}

/* ---- Passes ---- */

static records upload_ranges(scope *owner, const member_range *ranges, int32_t count) {
    return (records){
        upload_array(owner, (const double *)ranges, count * (int64_t)(sizeof *ranges / sizeof(double))).at};
}

/* How many rows of f xx' a pass needs of a range, or 0 if it passes over the range. */
static int square_rows_for(const comparing *state, group_pass pass, const member_range *range) {
    const int32_t index = range->group / state->layout.groups_per_cell;
    const bool is_first = state->layout.cells[index].first_alike == index;
    if (pass == REGRESSION_SUMS)
        return is_first ? (int)larger(state->regressed[range->is_treated], 1) : 1;
    if (pass == LOGIT_SUMS)
        return is_first && !state->fits[index].is_settled ? state->width : 0;
    return !range->is_treated;
}

static fereg_status sum_groups(const comparing *state, group_pass pass, matrix sums) {
    model_fit *fit = state->work->fit;
    const int64_t size = (int64_t)sums.rows * sums.columns;
    int64_t walks = 0;
    int32_t count = 0;
    for (int32_t i = 0; i < state->layout.range_count; i++) {
        member_range range = state->layout.ranges[i];
        range.first_walk = walks;
        range.square_rows = square_rows_for(state, pass, &range);
        if (range.square_rows > 0) {
            state->chosen[count++] = range;
            walks += walks_over(range.count);
        }
    }
    scope scratch = {state->work->arrays.on};
    const accumulator parts = new_accumulator(&scratch, size, walks);
    RUN(scratch.on, sum_groups, walks, state->layout.data, upload_ranges(&scratch, state->chosen, count),
        count, upload_matrix(&scratch, state->vectors), pass, parts);
    engine_download(scratch.on, sums.cells, fold_accumulator(scratch.on, parts, size).at,
                    (size_t)size * sizeof(double));
    release_scope(&scratch);
    TRY(engine_check(scratch.on, &fit->error));
    return is_finite_matrix(sums)
               ? FEREG_OK
               : FAIL(&fit->error, FEREG_BAD_DATA, "the sums of callaway() overflow; rescale the variables");
}

static fereg_status for_each_cell(const comparing *state,
                                  fereg_status (*task)(const comparing *state, int32_t index)) {
    const struct algebra_block *mark = state->memory->newest;
    for (int32_t index = 0; index < state->layout.count; index++) {
        TRY(task(state, index));
        TRY(check_memory(&state->work->fit->work));
        algebra_release(state->memory, mark);
    }
    return FEREG_OK;
}

/* ---- The regressions ---- */

/* right A^-1 for a group of a cell. */
static matrix solve_in_group(const comparing *state, int32_t index, int place, matrix right, int *lost) {
    const int32_t group = group_of(state, state->layout.cells[index].first_alike, place);
    return solve(state, rows_from(sums_of(state, state->regression_sums, group), SUM_OF_SQUARES),
                 state->regressed[place % 2], COLLINEAR_SHARE, right, lost);
}

static fereg_status regress_groups(const comparing *state, int32_t index) {
    for (int place = 0, lost; place < state->layout.groups_per_cell; place++) {
        const int32_t group = group_of(state, index, place);
        const matrix products = row_of(sums_of(state, state->regression_sums, group), SUM_OF_SCORES);
        add_multiple(vector_of(state, group, ON_OUTCOME), 1,
                     solve_in_group(state, index, place, products, &lost));
        if (lost >= 0)
            return fail_for_rank(state, index, lost,
                                 place % 2 ? "the cohort's rows at one of those times" : "the controls");
    }
    return FEREG_OK;
}

/* ---- The logits ---- */

static fereg_status fail_for_overlap(const comparing *state, int32_t index) {
    return fail_for_cell(
        state->work, &state->layout.cells[index],
        "the covariates tell some of its members from all controls, with a propensity of 0.999 or "
        "more; leave out a covariate, or that cohort with --if, or take method=\"reg\"");
}

/* The total weight of a cell's controls or treated. */
static double weight_of(const comparing *state, int32_t index, bool is_treated) {
    double total = 0;
    for (int place = is_treated; place < state->layout.groups_per_cell; place += 2)
        total +=
            CELL(sums_of(state, state->regression_sums, group_of(state, index, place)), SUM_OF_SQUARES, 0);
    return total;
}

/* The steps start from 0, where H is largest, so that they tend to fall short and not to overshoot. There it
 * is a multiple of the sum of w xx', and so shows whether the covariates are collinear. */
static fereg_status step_logit(const comparing *state, int32_t index) {
    cell_fit *fit = &state->fits[index];
    if (!fit->hessian.cells || fit->is_settled)
        return FEREG_OK;
    const matrix sums = total_of(state, state->sums, index, 0, 1), score = row_of(sums, SUM_OF_SCORES);
    TRY(check_memory(&state->work->fit->work));
    const double weight = fmin(weight_of(state, index, false), weight_of(state, index, true));
    const bool is_first = CELL(fit->hessian, 0, 0) == 0;
    scale_matrix(fit->hessian, 0);
    add_multiple(fit->hessian, 1, rows_from(sums, SUM_OF_SQUARES));
    if (fit->is_near && fabs(CELL(score, 0, 0)) < sqrt(LAST_GAIN) * weight) {
        fit->is_settled = true;
        return CELL(sums, COUNT_TOO_HIGH, 0) > 0 ? fail_for_overlap(state, index) : FEREG_OK;
    }
    int lost;
    const matrix step =
        solve(state, fit->hessian, state->width, is_first ? COLLINEAR_SHARE : VANISHING_SHARE, score, &lost);
    if (is_first && lost >= 0)
        return fail_for_rank(state, index, lost, "the cohort and its controls");
    fit->is_near = dot_product(step, score) < LAST_GAIN * weight;
    for (int32_t other = index;
         other < state->layout.count && state->layout.cells[other].first_alike == index; other++)
        for (int place = 0; place < state->layout.groups_per_cell; place++)
            add_multiple(vector_of(state, group_of(state, other, place), ON_LOGIT), 1, step);
    return FEREG_OK;
}

static fereg_status fit_logits(const comparing *state) {
    const int32_t count = state->layout.count;
    for (int32_t index = 0; index < count; index++)
        if (state->layout.cells[index].first_alike == index)
            state->fits[index].hessian = zero_matrix(state->memory, state->width, state->width);
    TRY(check_memory(&state->work->fit->work));
    int32_t open = 0;
    for (int step = 0; step < MAX_NEWTON_STEPS && open < count; step++) {
        TRY(sum_groups(state, LOGIT_SUMS, state->sums));
        TRY(for_each_cell(state, step_logit));
        while (open < count && state->fits[state->layout.cells[open].first_alike].is_settled)
            open++;
    }
    if (open < count)
        return fail_for_cell(
            state->work, &state->layout.cells[open],
            "the logit of its propensities does not converge, as when the covariates lack overlap or "
            "have outliers; leave out or transform a covariate, or take method=\"reg\"");
    return sum_groups(state, ODDS_SUMS, state->sums);
}

/* ---- A cell's effect, and the coefficients of its influence ---- */

/* What the two times of a cell add to, with their signs. */
typedef struct {
    matrix mean;       /* m */
    matrix difference; /* b1 - b0 */
    matrix on_logit;   /* <(e - <e>) x> */
} cell_terms;

/* Adds the terms with o, and takes <x> from `imbalance`. */
static fereg_status weigh_controls(const comparing *state, int32_t index, int place, const cell_terms *terms,
                                   matrix imbalance) {
    const int32_t group = group_of(state, index, place);
    const matrix sums = sums_of(state, state->sums, group), of_x = row_of(sums, SUM_OF_SQUARES);
    const double sign = place == 0 ? 1 : -1, odds = CELL(of_x, 0, 0);
    if (odds == 0)
        return fail_for_cell(
            state->work, &state->layout.cells[index],
            "every control has a propensity of 0 or of 0.995 or more, and so no weight; take "
            "method=\"reg\", or leave out that cohort with --if");
    const double mean_residual = CELL(sums, SUM_OF_SCORES, 0) / odds;
    state->fits[index].estimate -= sign * mean_residual;
    state->odds_terms[group] = (odds_term){-sign / odds, mean_residual};
    add_multiple(imbalance, -1 / odds, of_x);
    add_multiple(terms->on_logit, sign / odds, row_of(sums, SUM_OF_SCORES));
    add_multiple(terms->on_logit, -sign * mean_residual / odds, of_x);
    return FEREG_OK;
}

/* For the controls at `place` and the treated after them. */
static fereg_status compare_groups(const comparing *state, int32_t index, int place,
                                   const cell_terms *terms) {
    const int32_t controls = group_of(state, index, place), treated = controls + 1;
    const double sign = place == 0 ? 1 : -1;
    const matrix imbalance = copy_of(state->memory, terms->mean);
    if (state->has_logit)
        TRY(weigh_controls(state, index, place, terms, imbalance));
    add_multiple(terms->difference, sign, vector_of(state, treated, ON_OUTCOME));
    add_multiple(terms->difference, -sign, vector_of(state, controls, ON_OUTCOME));
    add_multiple(vector_of(state, treated, ON_RESIDUAL), sign,
                 solve_in_group(state, index, place + 1, terms->mean, NULL));
    add_multiple(vector_of(state, controls, ON_RESIDUAL), -sign,
                 solve_in_group(state, index, place, imbalance, NULL));
    return FEREG_OK;
}

static fereg_status estimate_cell(const comparing *state, int32_t index) {
    const double weight = weight_of(state, index, true);
    const cell_terms terms = {row_of(total_of(state, state->regression_sums, index, 1, 2), SUM_OF_SQUARES),
                              zero_matrix(state->memory, 1, state->width),
                              zero_matrix(state->memory, 1, state->width)};
    scale_matrix(terms.mean, 1 / weight);
    for (int place = 0; place < state->layout.groups_per_cell; place += 2)
        TRY(compare_groups(state, index, place, &terms));
    const double at_mean = dot_product(terms.mean, terms.difference);
    state->fits[index].estimate += at_mean;
    for (int place = 1; place < state->layout.groups_per_cell; place += 2) {
        const matrix on_weight = vector_of(state, group_of(state, index, place), ON_WEIGHT);
        add_multiple(on_weight, 1 / weight, terms.difference);
        CELL(on_weight, 0, 0) -= at_mean / weight;
    }
    if (!state->has_logit)
        return FEREG_OK;
    const matrix hessian = state->fits[state->layout.cells[index].first_alike].hessian;
    const matrix on_score = solve(state, hessian, state->width, VANISHING_SHARE, terms.on_logit, NULL);
    for (int place = 0; place < state->layout.groups_per_cell; place++)
        add_multiple(vector_of(state, group_of(state, index, place), ON_SCORE), -1, on_score);
    return FEREG_OK;
}

/* ---- The averages ---- */

/* Each has a column for each average. */
typedef struct {
    matrix totals, estimates; /* S, and the average itself */
    matrix by_cohort;         /* a row for each cohort: the derivatives by its total weight */
} averages;

/* Writes the averages that a cell enters, and gives their count. */
static int averages_of_cell(const comparing *state, const cell *of, int *entered) {
    const staggered_design *design = state->work->design;
    entered[0] = state->layout.averages.of_pair[pair_of(design, of->cohort, of->time)];
    entered[1] = state->layout.averages.count;
    return time_since_treatment(design, of->cohort, of->time) >= 0 ? 2 : 1;
}

static void average_cells(const comparing *state, const averages *made) {
    const cell *cells = state->layout.cells;
    int entered[2];
    for (int32_t index = 0; index < state->layout.count; index++) {
        const double weight = state->layout.cohort_weights[cells[index].cohort];
        for (int i = averages_of_cell(state, &cells[index], entered); i-- > 0;) {
            double *total = &CELL(made->totals, 0, entered[i]), *mean = &CELL(made->estimates, 0, entered[i]);
            *total += weight;
            *mean += weight / *total * (state->fits[index].estimate - *mean);
        }
    }
    for (int32_t index = 0; index < state->layout.count; index++)
        for (int i = averages_of_cell(state, &cells[index], entered); i-- > 0;)
            CELL(made->by_cohort, cells[index].cohort, entered[i]) +=
                (state->fits[index].estimate - CELL(made->estimates, 0, entered[i])) /
                CELL(made->totals, 0, entered[i]);
}

static void complete_ranges(const comparing *state, matrix totals) {
    const cell_layout *layout = &state->layout;
    for (member_range *range = layout->ranges; range < layout->ranges + layout->range_count; range++) {
        const cell *of = &layout->cells[range->group / layout->groups_per_cell];
        const double weight = layout->cohort_weights[of->cohort];
        int entered[2];
        const bool is_in_overall = averages_of_cell(state, of, entered) == 2;
        range->average = entered[0];
        range->share = weight / CELL(totals, 0, entered[0]);
        range->overall_share = is_in_overall ? weight / CELL(totals, 0, entered[1]) : 0;
        range->odds = state->odds_terms[range->group];
    }
}

static fereg_status find_covariance(const comparing *state, matrix by_cohort, matrix *covariance) {
    staggered_fit *work = state->work;
    const cell_layout *layout = &state->layout;
    scope *arrays = &work->arrays;
    const int count = by_cohort.columns;
    const int64_t stride =
        divide_up(smaller(layout->members, BATCH_INFLUENCES / count), THREAD_TILE) * THREAD_TILE;
    const bool has_frequencies = !layout->is_panel && work->fit->request.problem->weights_are_counts;
    find_influences_step step = {layout->data,
                                 upload_ranges(arrays, layout->ranges, layout->range_count),
                                 layout->range_count,
                                 upload_matrix(arrays, state->vectors),
                                 state->has_logit,
                                 layout->pairs,
                                 by_cohort.rows,
                                 upload_matrix(arrays, by_cohort),
                                 .stride = stride,
                                 .count = count,
                                 .out = new_doubles(arrays, stride * count)};
    const influence_sum sum = begin_influences(work, count, layout->clusters.at ? work->clusters.range : 0);
    for (; step.first_member < layout->members; step.first_member += stride) {
        const int64_t first = step.first_member, members = smaller(stride, layout->members - first);
        engine_run(arrays->on, STEP_find_influences, &step, members, 1);
        add_influences(&sum, &(influence_batch){members,
                                                step.out,
                                                stride,
                                                {layout->clusters.at ? layout->clusters.at + first : NULL},
                                                has_frequencies ? doubles_from(layout->data.weights, first)
                                                                : (doubles){0}});
    }
    return end_influences(work, &sum, covariance);
}

static fereg_status report(const comparing *state) {
    const int count = state->layout.averages.count + 1;
    const averages made = {zero_matrix(state->memory, 1, count), zero_matrix(state->memory, 1, count),
                           zero_matrix(state->memory, state->work->design->cohorts.count, count)};
    TRY(check_memory(&state->work->fit->work));
    average_cells(state, &made);
    complete_ranges(state, made.totals);
    matrix covariance;
    TRY(find_covariance(state, made.by_cohort, &covariance));
    return report_averages(state->work, &state->layout.averages, transposed(state->memory, made.estimates),
                           covariance);
}

/* ---- The method ---- */

static fereg_status begin_comparing(comparing *state) {
    const cell_layout *layout = &state->layout;
    const int width = state->width = layout->data.width;
    const int kind = width == 1 ? OUTCOME_REGRESSION : (int)state->work->asked->method;
    const int32_t groups = layout->count * layout->groups_per_cell;
    state->has_logit = kind != OUTCOME_REGRESSION;
    state->regressed[false] = kind == INVERSE_PROBABILITY ? 0 : width;
    state->regressed[true] = kind == DOUBLY_ROBUST && !layout->is_panel ? width : 1;
    if ((int64_t)groups * (GROUP_VECTORS + width) > INT32_MAX)
        return FAIL_NO_MEMORY(&state->work->fit->error);
    state->fits = algebra_alloc(state->memory, layout->count, sizeof *state->fits);
    state->vectors = zero_matrix(state->memory, groups * GROUP_VECTORS, width);
    state->regression_sums = zero_matrix(state->memory, groups * (SUM_OF_SQUARES + width), width);
    state->sums = zero_matrix(state->memory, state->has_logit ? state->regression_sums.rows : 0, width);
    state->odds_terms = algebra_alloc(state->memory, groups, sizeof *state->odds_terms);
    state->chosen = algebra_alloc(state->memory, layout->range_count, sizeof *state->chosen);
    return check_memory(&state->work->fit->work);
}

static fereg_status estimate(staggered_fit *work) {
    comparing state = {work, .memory = &work->fit->scratch};
    TRY(lay_out_cells(work, &state.layout));
    TRY(begin_comparing(&state));
    TRY(sum_groups(&state, REGRESSION_SUMS, state.regression_sums));
    TRY(for_each_cell(&state, regress_groups));
    if (state.has_logit)
        TRY(fit_logits(&state));
    TRY(for_each_cell(&state, estimate_cell));
    return report(&state);
}

static fereg_status run(model_fit *fit) {
    return fit_staggered(fit, estimate);
}

static bool is_asked(const model *parsed) {
    return asks_for_estimator(parsed, CALLAWAY_SANT_ANNA);
}

/* A name may be typed in another case than the file's. */
static bool groups_by(const effect_term *effect, const term_part *variable) {
    for (int i = 0; i < effect->factor.count; i++)
        if (strcasecmp(effect->factor.parts[i]->name, variable->name) == 0)
            return true;
    return false;
}

static fereg_status check(const model *parsed, fereg_error *error) {
    const model_terms *terms = parsed->terms;
    const term_part *time = terms->cohorts->second;
    int times = 0, others = 0;
    for (const effect_term *effect = terms->effects; effect < terms->effects + terms->effect_count;
         effect++) {
        times += effect->slopes.count == 0 && groups_by(effect, time) && effect->factor.count == 1;
        others += effect->slopes.count == 0 && !groups_by(effect, time);
    }
    if (terms->effect_count != 2 || times != 1 || others != 1)
        return FAIL(error, FEREG_BAD_USAGE,
                    "callaway() takes two effects and no slopes: the unit and %.200s for a panel, or "
                    "%.200s + %.200s for repeated cross-sections; anything else can be a covariate, or go "
                    "with imputation()",
                    time->name, terms->cohorts->name, time->name);
    return check_staggered(parsed, "callaway()", error);
}

const method CALLAWAY = {ESTIMATOR_STAGE,
                         "callaway()",
                         .is_asked = is_asked,
                         .needs = NEEDS_LINEAR_MODEL | NEEDS_NO_INSTRUMENTS,
                         .brings_covariance = true,
                         .cost = 2,
                         .check = check,
                         .run = run};
