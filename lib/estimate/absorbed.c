#include "estimate/absorbed.h"

#include "base/error.h"
#include "base/numbers.h"

static void describe_effects(const estimate_request *request, bool clustered, fereg_fixed_effect *effects) {
    const effect_facts *facts = workspace_facts(request->space)->effects;
    for (int i = 0; i < request->problem->effect_count; i++)
        effects[i] = (fereg_fixed_effect){.name = request->effect_names[i],
                                          .levels = facts[i].levels,
                                          .nested = clustered && facts[i].nested &&
                                                    request->problem->effects[i].has_intercept};
}

/* Each connected component that two effects form makes one level of the later effect redundant. */
static fereg_status mark_components(const estimate_request *request, fereg_fixed_effect *effects, int later,
                                    fereg_error *error) {
    for (int earlier = 0; earlier < later; earlier++) {
        if (!request->problem->effects[earlier].has_intercept || effects[earlier].nested)
            continue;
        int64_t components = 0;
        TRY(workspace_components(request->space, earlier, later, &components, error));
        effects[later].redundant = larger(effects[later].redundant, components);
    }
    return FEREG_OK;
}

static fereg_status count_as_reghdfe(const estimate_request *request, fereg_fixed_effect *effects,
                                     int64_t *count, fereg_error *error) {
    const problem *model = request->problem;
    int64_t constant = 0; /* nested effects still cost the constant, which the others then repeat */
    for (int i = 0; i < model->effect_count; i++)
        if (effects[i].nested)
            constant = 1;

    *count = constant;
    for (int i = 0; i < model->effect_count; i++) {
        *count += workspace_facts(request->space)->effects[i].slope_levels;
        if (!model->effects[i].has_intercept)
            continue;
        effects[i].redundant = effects[i].nested ? effects[i].levels : constant;
        if (!effects[i].nested)
            TRY(mark_components(request, effects, i, error));
        *count += effects[i].levels - effects[i].redundant;
    }
    return FEREG_OK;
}

static int64_t count_as_fixest(const problem *model, fereg_fixed_effect *effects) {
    /* Among slopes alone, fixest charges for a constant even if the model has none. */
    int64_t count = model->effect_count > 0 && !model->has_constant;
    int64_t repeated_constant = 0;
    for (int i = 0; i < model->effect_count; i++) {
        count += effects[i].levels * model->effects[i].slope_count;
        if (!model->effects[i].has_intercept)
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
    if (request->options->dof == FEREG_DOF_REGHDFE)
        return count_as_reghdfe(request, effects, count, error);
    *count = count_as_fixest(request->problem, effects);
    return FEREG_OK;
}

fereg_status count_absorbed(const estimate_request *request, fereg_fixed_effect *effects,
                            absorbed_parameters *count, fereg_error *error) {
    TRY(count_by_rule(request, false, effects, &count->unclustered, error));
    return count_by_rule(request, request->cluster_count > 0, effects, &count->charged, error);
}
