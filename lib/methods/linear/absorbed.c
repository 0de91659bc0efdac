/* The exact count is the rank of the effects' dummies. solve/rank.c bounds it from above, and reduces the
 * rows so that only the parameters outside the largest effect are left. Any sample of the reduced rows bounds
 * it from below, and the two bounds usually meet. If they do not, take a random vector v that is orthogonal
 * to the sample. With probability 1, a row is orthogonal to v only if it lies in the sample's span. So one
 * pass finds the few rows that do not, and with those the sample has the rank of all.
 *
 * The other counts are those of reghdfe and fixest, which miss some redundant levels. */
#include "methods/linear/absorbed.h"

#include "base/error.h"
#include "base/numbers.h"
#include "device/steps/resampling.h"
#include "solve/on_device.h"
#include "solve/rank.h"

/* Outside the largest effect. The work grows as the cube of their number. */
enum { MOST_EXACT_PARAMETERS = 1000 };

/* The rounding in a reduced column's sum of squares, as shares of that sum and of the unreduced one. */
#define ACCUMULATED_ROUNDING 1e-13
#define REDUCTION_ROUNDING 1e-17

/* A column of which the earlier ones leave this share is beyond doubt. */
#define CERTAIN_SHARE 1e-4

/* ---- The rank ---- */

/* `sums` is as sum_sampled_rows writes it. A slope's squares add up to 1 over its whole level, which is the
 * scale of their rounding even where the sampled ones are all but zero. */
static basis span_of_reduced(algebra *memory, matrix sums) {
    const int size = sums.columns;
    double *noise = algebra_alloc(memory, size, sizeof *noise);
    for (int j = 0; noise && j < size; j++)
        noise[j] = ACCUMULATED_ROUNDING * CELL(sums, j, j) + REDUCTION_ROUNDING * (1 + CELL(sums, size, j));
    return find_basis(memory, block_of(sums, 0, 0, size, size), all_columns(memory, size),
                      (rank_rule){noise, noise});
}

static int count_certain_columns(algebra *memory, matrix sums) {
    const int size = sums.columns;
    double *least = algebra_alloc(memory, size, sizeof *least);
    for (int j = 0; least && j < size; j++)
        least[j] = CERTAIN_SHARE * (CELL(sums, j, j) + CERTAIN_SHARE * (1 + CELL(sums, size, j)));
    return count_large_pivots(memory, block_of(sums, 0, 0, size, size), least);
}

static matrix random_null_vector(algebra *memory, const basis *span) {
    matrix weights = zero_matrix(memory, span->coordinates.columns, 1);
    for (int j = 0; j < weights.rows; j++)
        CELL(weights, j, 0) = 1 + 0x1p-64 * (double)random_bits(1, (uint64_t)j);
    return residual_weights(memory, span, weights);
}

static int64_t rank_of_reduced(algebra *memory, const row_reduction *reduction, int64_t bound) {
    matrix sums = zero_matrix(memory, reduction->step.size + 1, reduction->step.size);
    if (memory->failed)
        return 0;
    const bool took_all = sum_sampled_rows(reduction, sums.cells);
    if (count_certain_columns(memory, sums) >= bound)
        return bound;
    const basis sampled = span_of_reduced(memory, sums);
    if (took_all || sampled.kept.count >= bound)
        return sampled.kept.count;
    matrix probe = random_null_vector(memory, &sampled), more = zero_matrix(memory, sums.rows, sums.columns);
    if (memory->failed)
        return 0;
    sum_rows_against(reduction, probe.cells, more.cells);
    if (sum_of_squares(more) == 0)
        return sampled.kept.count;
    add_multiple(sums, 1, more);
    return span_of_reduced(memory, sums).kept.count;
}

static int64_t rank_by_elimination(const estimation *work, term_set terms, int64_t bound) {
    scope arrays = {prepared_engine(work->request->prepared)};
    const struct algebra_block *mark = work->scratch->newest;
    const row_reduction reduction = begin_reduction(&arrays, work->request->prepared, terms);
    const int64_t reduced = rank_of_reduced(work->scratch, &reduction, bound - reduction.eliminated_rank);
    algebra_release(work->scratch, mark);
    release_scope(&arrays);
    return smaller(bound, reduction.eliminated_rank + reduced);
}

static int count_intercepts(const problem *given, effect_set effects) {
    int count = 0;
    for (int i = 0; i < given->effect_count; i++)
        count += given->effects[i].has_intercept && (effects >> i & 1);
    return count;
}

static fereg_status find_rank(const estimation *work, term_set terms, int64_t *rank) {
    prepared_problem *prepared = work->request->prepared;
    int64_t *known = prepared_known_rank(prepared, terms);
    *rank = *known;
    if (*rank >= 0)
        return FEREG_OK;
    const int64_t others = count_other_parameters(prepared, terms);
    if (terms.has_slopes) {
        TRY(find_rank(work, (term_set){.effects = terms.effects}, rank));
        *rank += bound_rank_of_slopes(prepared, others > MOST_EXACT_PARAMETERS);
    } else {
        *rank = bound_rank_of_intercepts(prepared, terms.effects);
    }
    const bool is_exact =
        terms.has_slopes ? others == 0 : count_intercepts(work->request->problem, terms.effects) <= 2;
    if (!is_exact && others <= MOST_EXACT_PARAMETERS)
        *rank = rank_by_elimination(work, terms, *rank);
    TRY(engine_check(prepared_engine(prepared), work->error));
    TRY(check_memory(work));
    *known = *rank;
    return FEREG_OK;
}

static term_set all_terms(const problem *given) {
    term_set all = {0};
    for (int i = 0; i < given->effect_count; i++) {
        all.effects |= 1U << i;
        all.has_slopes |= given->effects[i].slope_count > 0;
    }
    return all;
}

fereg_status rank_of_effects(const estimation *work, int64_t *rank) {
    return find_rank(work, all_terms(work->request->problem), rank);
}

/* ---- What normalising leaves open ---- */

/* The parameters of these terms, less a level of each later effect in each component that it forms with the
 * base, less their rank. */
static fereg_status count_excess(const estimation *work, term_set terms, int64_t *excess) {
    prepared_problem *prepared = work->request->prepared;
    const problem *given = work->request->problem;
    TRY(find_rank(work, terms, excess));
    *excess = -*excess;
    for (int i = 0, base = -1; i < given->effect_count; i++) {
        const effect_facts *facts = &prepared_facts(prepared)->effects[i];
        *excess += terms.has_slopes ? facts->slope_levels : 0;
        if (count_intercepts(given, terms.effects & 1U << i) == 0)
            continue;
        int64_t components = 0;
        if (base >= 0)
            TRY(prepared_components(prepared, base, i, &components, work->error));
        else
            base = i;
        *excess += facts->levels - components;
    }
    return FEREG_OK;
}

/* The base and as many other intercepts as have an exact rank with it: of workers, firms, years and ages, all
 * but the firms. */
static term_set exact_part(const estimation *work) {
    const problem *given = work->request->problem;
    term_set part = {0};
    for (int i = 0; i < given->effect_count; i++) {
        const term_set more = {.effects = part.effects | 1U << i};
        if (given->effects[i].has_intercept &&
            count_other_parameters(work->request->prepared, more) <= MOST_EXACT_PARAMETERS)
            part = more;
    }
    return part;
}

fereg_status count_unidentified(const estimation *work, int64_t *count) {
    TRY(count_excess(work, all_terms(work->request->problem), count));
    return *count > 0 ? FEREG_OK : count_excess(work, exact_part(work), count);
}

/* ---- The rules ---- */

/* Whether a cluster variable is one column, and a part of the factor. */
static bool is_part_of(const factor_source *cluster, const factor_source *factor) {
    for (int i = 0; cluster->part_count == 1 && i < factor->part_count; i++)
        if (same_codes(cluster->parts, &factor->parts[i]))
            return true;
    return false;
}

static bool is_an_effect(const problem *given, const factor_source *cluster) {
    for (int i = 0; i < given->effect_count; i++)
        if (given->effects[i].factor.part_count == 1 && is_part_of(cluster, &given->effects[i].factor))
            return true;
    return false;
}

/* Where every cluster variable is itself an effect, fixest goes by the names and does not look at the
 * rows. */
static bool fixest_sees_nesting(const estimate_request *request, const factor_source *factor) {
    for (int way = 0; way < request->rows->dependence.cluster_count; way++) {
        const factor_source *cluster = &request->rows->dependence.clusters[way];
        if (!is_an_effect(request->problem, cluster) || is_part_of(cluster, factor))
            return true;
    }
    return false;
}

static bool lies_in_clusters(const estimate_request *request, int effect) {
    const prepared_problem *prepared = request->prepared;
    if (request->options->conventions.periods_are_clusters)
        return is_nested(prepared_engine(prepared), prepared_levels(prepared, effect),
                         prepared_periods(prepared), prepared_facts(prepared)->rows);
    return prepared_facts(prepared)->effects[effect].nested;
}

static void describe_effects(const estimate_request *request, bool clustered, fereg_fixed_effect *effects) {
    const effect_facts *facts = prepared_facts(request->prepared)->effects;
    for (int i = 0; i < request->problem->effect_count; i++) {
        const effect_source *effect = &request->problem->effects[i];
        bool nested = clustered && effect->has_intercept && lies_in_clusters(request, i);
        if (nested && request->options->dof == DOF_FIXEST)
            nested = fixest_sees_nesting(request, &effect->factor);
        effects[i] = (fereg_fixed_effect){
            .name = request->rows->effect_names[i], .levels = facts[i].levels, .nested = nested};
    }
}

/* Each connected component that two effects form makes one level of the later effect redundant. */
static fereg_status mark_components(const estimate_request *request, fereg_fixed_effect *effects, int later,
                                    fereg_error *error) {
    for (int earlier = 0; earlier < later; earlier++) {
        if (!request->problem->effects[earlier].has_intercept || effects[earlier].nested)
            continue;
        int64_t components = 0;
        TRY(prepared_components(request->prepared, earlier, later, &components, error));
        effects[later].redundant = larger(effects[later].redundant, components);
    }
    return FEREG_OK;
}

static fereg_status count_as_reghdfe(const estimate_request *request, fereg_fixed_effect *effects,
                                     int64_t *count, fereg_error *error) {
    const problem *given = request->problem;
    int64_t constant = 0; /* nested effects still cost the constant, which the others then repeat */
    for (int i = 0; i < given->effect_count; i++)
        if (effects[i].nested)
            constant = 1;

    *count = constant;
    for (int i = 0; i < given->effect_count; i++) {
        *count += prepared_facts(request->prepared)->effects[i].slope_levels;
        if (!given->effects[i].has_intercept)
            continue;
        effects[i].redundant = effects[i].nested ? effects[i].levels : constant;
        if (!effects[i].nested)
            TRY(mark_components(request, effects, i, error));
        *count += effects[i].levels - effects[i].redundant;
    }
    return FEREG_OK;
}

static int64_t count_as_fixest(const problem *given, fereg_fixed_effect *effects) {
    int64_t count = 0, repeated_constant = 0;
    for (int i = 0; i < given->effect_count; i++) {
        count += effects[i].levels * given->effects[i].slope_count;
        if (!given->effects[i].has_intercept)
            continue;
        effects[i].redundant = repeated_constant + (effects[i].nested ? effects[i].levels - 1 : 0);
        count += effects[i].levels - effects[i].redundant;
        repeated_constant = 1;
    }
    return count;
}

/* Levels that reghdfe's rule charges for and that are redundant are put down to the last effects. */
static void add_redundant_levels(const problem *given, fereg_fixed_effect *effects, int64_t rank) {
    int64_t excess = -rank;
    for (int i = 0; i < given->effect_count; i++)
        excess += given->effects[i].has_intercept ? effects[i].levels - effects[i].redundant : 0;
    for (int i = given->effect_count - 1; i >= 0 && excess > 0; i--) {
        const int64_t more =
            given->effects[i].has_intercept ? smaller(excess, effects[i].levels - effects[i].redundant) : 0;
        effects[i].redundant += more;
        excess -= more;
    }
}

/* `effects` holds reghdfe's count. An effect that is nested in the clusters costs only the constant. */
static fereg_status count_exactly(const estimation *work, fereg_fixed_effect *effects, int64_t *count) {
    const problem *given = work->request->problem;
    const term_set all = all_terms(given);
    effect_set charged = 0;
    for (int i = 0; i < given->effect_count; i++)
        charged |= (effect_set)!effects[i].nested << i;
    int64_t with_slopes, of_intercepts, of_charged;
    TRY(find_rank(work, all, &with_slopes));
    TRY(find_rank(work, (term_set){.effects = all.effects}, &of_intercepts));
    TRY(find_rank(work, (term_set){.effects = charged}, &of_charged));
    const int64_t constant = charged != all.effects;
    add_redundant_levels(given, effects, larger(of_charged - constant, 0));
    *count = larger(of_charged, constant) + with_slopes - of_intercepts;
    return FEREG_OK;
}

static fereg_status count_by_rule(const estimation *work, bool clustered, fereg_fixed_effect *effects,
                                  int64_t *count) {
    const estimate_request *request = work->request;
    describe_effects(request, clustered, effects);
    if (request->options->dof == DOF_FIXEST) {
        *count = count_as_fixest(request->problem, effects);
        return FEREG_OK;
    }
    TRY(count_as_reghdfe(request, effects, count, work->error));
    return request->options->dof == DOF_REGHDFE ? FEREG_OK : count_exactly(work, effects, count);
}

fereg_status count_absorbed(const estimation *work, fereg_fixed_effect *effects, absorbed_parameters *count) {
    TRY(count_by_rule(work, false, effects, &count->unclustered));
    const command_conventions *conventions = &work->request->options->conventions;
    const bool clustered =
        work->request->rows->dependence.cluster_count > 0 || conventions->periods_are_clusters;
    return count_by_rule(work, clustered && conventions->count != COUNT_ALL_LEVELS, effects, &count->charged);
}
