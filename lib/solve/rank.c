/* The rank of the effects' dummies, in two ways.
 *
 * A bound. The columns that two effects A and C both span are the indicators of the connected components of
 * the graph that rows make between their levels (Abowd, Creecy and Kramarz, 2002). With comp() for their
 * number, C therefore adds to A and B at most its levels less comp(C, A) + comp(C, B) - comp(A, B, C).
 * Likewise, a slope on x loses one for each component that it forms with an effect that spans x in every
 * level already.
 *
 * Gaussian elimination. In each level of the largest effect, one row for each of its terms is a pivot. Taking
 * multiples of the pivots from another row of the level leaves a *reduced row*, which is zero in that effect
 * and has a few entries in the others. The rank is the number of pivots plus the rank of the reduced rows,
 * which the caller finds from their cross-products. */
#include "solve/rank.h"

#include "solve/state.h"

/* A sample of this many rows for each parameter leaves about one row in as many outside its span. */
enum { SAMPLED_PER_PARAMETER = 32, FEWEST_SAMPLED = 4096 };

static prepared_problem *origin_of(prepared_problem *prepared) {
    return prepared->origin ? prepared->origin : prepared;
}

static int32_t levels_of(const prepared_problem *prepared, int effect) {
    return prepared->structure.levels[effect].range;
}

static int terms_of(const prepared_problem *prepared, term_set terms, int effect) {
    const effect_source *shape = &prepared->given->effects[effect];
    return terms.effects >> effect & 1 ? shape->has_intercept + (terms.has_slopes ? shape->slope_count : 0)
                                       : 0;
}

/* A model asks for all terms, for all intercepts, and for those that its clusters leave. Only the last set
 * changes from model to model. */
int64_t *prepared_known_rank(prepared_problem *prepared, term_set terms) {
    const bool is_part = __builtin_popcount(terms.effects) < prepared->given->effect_count;
    known_rank *known = &origin_of(prepared)->structure.ranks[is_part ? 2 : terms.has_slopes];
    if (terms.effects == 0 || known->effects != terms.effects)
        *known = (known_rank){terms.effects, -1};
    return &known->rank;
}

/* ---- Components ---- */

/* Effects are taken by falling numbers of levels, so that one that groups another adds nothing to it. */
static bool comes_before(const prepared_problem *prepared, int a, int b) {
    return levels_of(prepared, a) != levels_of(prepared, b) ? levels_of(prepared, a) > levels_of(prepared, b)
                                                            : a < b;
}

/* The component of each level of the effect that comes later. */
static device_factor components_of(prepared_problem *prepared, int a, int b) {
    if (comes_before(prepared, b, a))
        return components_of(prepared, b, a);
    sample_structure *structure = &prepared->structure;
    if (structure->components[a][b].range > 0)
        return structure->components[a][b];
    const device_factor found =
        label_components(&prepared->memory, structure->levels[b], structure->levels[a], prepared->facts.rows);
    if (!engine_failed(prepared->on))
        structure->components[a][b] = found;
    return found;
}

fereg_status prepared_components(prepared_problem *prepared, int a, int b, int64_t *count,
                                 fereg_error *error) {
    *count = components_of(origin_of(prepared), a, b).range;
    return engine_check(prepared->on, error);
}

/* ---- The bound ---- */

/* The dimension of what effect c shares with a, together with what it shares with b. */
static int64_t shared_with_two(prepared_problem *prepared, int c, int a, int b) {
    const device_factor with_a = components_of(prepared, a, c), with_b = components_of(prepared, b, c);
    if (a == b || with_a.range <= 1 || with_b.range <= 1)
        return larger(with_a.range, with_b.range);
    scope scratch = {prepared->on};
    const int64_t with_both = label_components(&scratch, with_a, with_b, levels_of(prepared, c)).range;
    release_scope(&scratch);
    return (int64_t)with_a.range + with_b.range - with_both;
}

static bool is_earlier_intercept(const prepared_problem *prepared, effect_set effects, int a, int c) {
    return terms_of(prepared, (term_set){.effects = effects}, a) > 0 && comes_before(prepared, a, c);
}

static int64_t redundant_levels(prepared_problem *prepared, effect_set effects, int c) {
    int64_t most = 0;
    for (int a = 0; a < prepared->given->effect_count; a++)
        for (int b = 0; b <= a && is_earlier_intercept(prepared, effects, a, c); b++)
            if (is_earlier_intercept(prepared, effects, b, c))
                most = larger(most, shared_with_two(prepared, c, a, b));
    return most;
}

int64_t bound_rank_of_intercepts(prepared_problem *prepared, effect_set effects) {
    int64_t rank = 0;
    for (int c = 0; c < prepared->given->effect_count; c++)
        if (terms_of(prepared, (term_set){.effects = effects}, c) > 0)
            rank += levels_of(prepared, c) - redundant_levels(origin_of(prepared), effects, c);
    return rank;
}

/* Its inverse_norm is 1 in the levels where it adds to the effect's earlier terms, and 0 in the others. */
static const absorbed_term *slope_of(const prepared_problem *prepared, int effect, int slope) {
    return &prepared->effects[effect].terms[prepared->given->effects[effect].has_intercept + slope];
}

static int64_t count_varying_levels(const prepared_problem *prepared, int effect, int slope) {
    return llround(sum_of_products(prepared->on, slope_of(prepared, effect, slope)->inverse_norm,
                                   (doubles){0}, levels_of(prepared, effect)));
}

/* Of the components that an effect forms with another, those in which its slope varies. Each level in which
 * it does counts for one over the number of such levels in its component. */
static int64_t count_varying_components(prepared_problem *prepared, int effect, int slope, int other) {
    if (components_of(prepared, effect, other).range == 1)
        return 1;
    scope scratch = {prepared->on};
    const int64_t levels = levels_of(prepared, effect);
    const doubles varies = slope_of(prepared, effect, slope)->inverse_norm,
                  shares = new_doubles(&scratch, levels);
    const device_factor joined = connect_levels(&scratch, prepared->structure.levels[effect],
                                                prepared->structure.levels[other], prepared->facts.rows);
    const doubles counts = sum_by_level(&scratch, joined, varies, (doubles){0}, levels);
    RUN(prepared->on, invert, joined.range, counts);
    RUN(prepared->on, gather_doubles, levels, .raw = counts, .out = shares, .order = joined.of_row);
    const int64_t count = llround(sum_of_products(prepared->on, varies, shares, levels));
    release_scope(&scratch);
    return count;
}

static bool is_constant_in_levels(const prepared_problem *prepared, doubles variable, int effect) {
    scope scratch = {prepared->on};
    const ints found = zero_ints(&scratch, 1);
    RUN(prepared->on, find_variation, prepared->facts.rows, prepared->structure.levels[effect].of_row,
        variable, zero_ints(&scratch, levels_of(prepared, effect)), found);
    const bool is_constant = download_int(prepared->on, found, 0) == 0;
    release_scope(&scratch);
    return is_constant;
}

/* Whether the terms of `other` that are counted before a slope span its variable in each level. `variable`
 * may be absent. */
static bool repeats_slope(const prepared_problem *prepared, int other, int effect, int slope,
                          doubles variable) {
    const effect_source *shapes = prepared->given->effects;
    if (other < effect && has_slope_on(&shapes[other], &shapes[effect].slopes[slope]))
        return true;
    return other != effect && shapes[other].has_intercept &&
           (other == shapes[effect].slope_keys[slope] ||
            (variable.at && is_constant_in_levels(prepared, variable, other)));
}

static int64_t bound_slope(prepared_problem *prepared, int effect, int slope, bool reads_variable) {
    const problem *given = prepared->given;
    scope scratch = {prepared->on};
    const doubles variable =
        reads_variable ? load_variable(&scratch, prepared, &given->effects[effect], slope) : (doubles){0};
    int64_t varying = count_varying_levels(prepared, effect, slope), repeated = 0;
    for (int other = 0; varying > 0 && other < given->effect_count; other++)
        if (repeats_slope(prepared, other, effect, slope, variable))
            repeated = larger(repeated, count_varying_components(prepared, effect, slope, other));
    release_scope(&scratch);
    return varying - repeated;
}

int64_t bound_rank_of_slopes(prepared_problem *prepared, bool reads_variables) {
    int64_t rank = 0;
    for (int effect = 0; effect < prepared->given->effect_count; effect++)
        for (int slope = 0; slope < prepared->given->effects[effect].slope_count; slope++)
            rank += bound_slope(origin_of(prepared), effect, slope, reads_variables);
    return rank;
}

/* ---- Elimination ---- */

static int64_t parameters_in(const prepared_problem *prepared, term_set terms, int effect) {
    return (int64_t)levels_of(prepared, effect) * terms_of(prepared, terms, effect);
}

static int largest_effect(const prepared_problem *prepared, term_set terms) {
    int largest = 0;
    for (int i = 1; i < prepared->given->effect_count; i++)
        if (parameters_in(prepared, terms, i) > parameters_in(prepared, terms, largest))
            largest = i;
    return largest;
}

int64_t count_other_parameters(const prepared_problem *prepared, term_set terms) {
    int64_t count = -parameters_in(prepared, terms, largest_effect(prepared, terms));
    for (int i = 0; i < prepared->given->effect_count; i++)
        count += parameters_in(prepared, terms, i);
    return count;
}

static doubles multiplier_of(const prepared_problem *prepared, int effect, int term) {
    const bool is_intercept = term == 0 && prepared->given->effects[effect].has_intercept;
    return is_intercept ? (doubles){0} : prepared->effects[effect].terms[term].multiplier;
}

/* The slopes are orthogonal within each level, so a term has a pivot just where it is not all zero. */
static void eliminate_effect(row_reduction *made, int index, int count) {
    const prepared_problem *prepared = made->prepared;
    const int64_t levels = levels_of(prepared, index), rows = prepared->facts.rows;
    const int intercepts = prepared->given->effects[index].has_intercept;
    eliminated_effect *effect = &made->step.effect;
    *effect = (eliminated_effect){prepared->structure.levels[index].of_row, count,
                                  .root_weight = prepared->weights.root,
                                  .pivots = zero_doubles(made->memory, levels * count)};
    if (count > intercepts)
        effect->combinations = zero_doubles(made->memory, levels * count * count);
    for (int term = 0; term < count; term++)
        effect->variables[term] = multiplier_of(prepared, index, term);
    for (int term = 0; term < count; term++) {
        if (term < intercepts && index == prepared->structure.major)
            RUN(prepared->on, pivot_on_first_rows, levels, *effect, prepared->structure.group_start);
        else
            RUN(prepared->on, offer_pivots, divide_up(rows, THREAD_TILE), *effect, term, rows);
        if (effect->combinations.at)
            RUN(prepared->on, apply_pivots, levels, *effect, term);
        made->eliminated_rank +=
            term < intercepts ? levels : count_varying_levels(prepared, index, term - intercepts);
    }
}

row_reduction begin_reduction(scope *memory, prepared_problem *prepared, term_set terms) {
    prepared = origin_of(prepared);
    row_reduction made = {.prepared = prepared, .memory = memory};
    const int largest = largest_effect(prepared, terms);
    eliminate_effect(&made, largest, terms_of(prepared, terms, largest));
    for (int i = 0; i < prepared->given->effect_count; i++) {
        const device_factor levels = prepared->structure.levels[i];
        for (int term = 0; i != largest && term < terms_of(prepared, terms, i); term++) {
            made.step.terms[made.step.term_count++] =
                (minor_term){levels.of_row, multiplier_of(prepared, i, term), made.step.size, levels.range};
            made.step.size += levels.range;
        }
    }
    return made;
}

static void sum_reduced_rows(const row_reduction *reduction, int64_t stride, doubles probe,
                             double *products) {
    engine *on = reduction->prepared->on;
    scope scratch = {on};
    add_reduced_rows_step step = reduction->step;
    const int64_t cells = (int64_t)step.size * (step.size + 1),
                  count = reduction->prepared->facts.rows / stride;
    step.stride = stride;
    step.probe = probe;
    step.products = new_accumulator(&scratch, cells, probe.at ? count / SAMPLED_PER_PARAMETER : count);
    engine_run(on, STEP_add_reduced_rows, &step, count, 1);
    engine_download(on, products, fold_accumulator(on, step.products, cells).at,
                    (size_t)cells * sizeof *products);
    release_scope(&scratch);
}

bool sum_sampled_rows(const row_reduction *reduction, double *products) {
    const int64_t wanted = (int64_t)SAMPLED_PER_PARAMETER * reduction->step.size + FEWEST_SAMPLED;
    const int64_t stride = larger(1, reduction->prepared->facts.rows / wanted);
    sum_reduced_rows(reduction, stride, (doubles){0}, products);
    return stride == 1;
}

void sum_rows_against(const row_reduction *reduction, const double *probe, double *products) {
    sum_reduced_rows(reduction, 1, upload_array(reduction->memory, probe, reduction->step.size), products);
}
