#include "methods/linear/absorbed.h"

#include "base/error.h"
#include "base/numbers.h"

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

/* Where every cluster variable is itself an effect, fixest goes by the names and does not look at the rows.
 */
static bool fixest_sees_nesting(const estimate_request *request, const factor_source *factor) {
    for (int way = 0; request->dependence && way < request->cluster_count; way++) {
        const factor_source *cluster = &request->dependence->clusters[way];
        if (!is_an_effect(request->problem, cluster) || is_part_of(cluster, factor))
            return true;
    }
    return !request->dependence;
}

static void describe_effects(const estimate_request *request, bool clustered, fereg_fixed_effect *effects) {
    const effect_facts *facts = prepared_facts(request->prepared)->effects;
    for (int i = 0; i < request->problem->effect_count; i++) {
        const effect_source *effect = &request->problem->effects[i];
        bool nested = clustered && facts[i].nested && effect->has_intercept;
        if (nested && request->options->dof == DOF_FIXEST)
            nested = fixest_sees_nesting(request, &effect->factor);
        effects[i] = (fereg_fixed_effect){
            .name = request->effect_names[i], .levels = facts[i].levels, .nested = nested};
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

static fereg_status count_by_rule(const estimate_request *request, bool clustered,
                                  fereg_fixed_effect *effects, int64_t *count, fereg_error *error) {
    describe_effects(request, clustered, effects);
    if (request->options->dof != DOF_FIXEST)
        return count_as_reghdfe(request, effects, count, error);
    *count = count_as_fixest(request->problem, effects);
    return FEREG_OK;
}

fereg_status count_absorbed(const estimate_request *request, fereg_fixed_effect *effects,
                            absorbed_parameters *count, fereg_error *error) {
    TRY(count_by_rule(request, false, effects, &count->unclustered, error));
    return count_by_rule(request, request->cluster_count > 0, effects, &count->charged, error);
}
