#include "session/plan.h"

#include "methods/method.h"
#include "methods/summaries/describe.h"
#include "session/options.h"

#include <stdlib.h>

fereg_plan *fereg_plan_new(void) {
    return calloc(1, sizeof(fereg_plan));
}

static void free_entry(plan_entry *entry) {
    model_list_free(&entry->list);
    region_free(entry->implied);
    fereg_settings_free(entry->settings);
    free(entry);
}

void plan_entry_release(plan_entry *entry) {
    if (--entry->holders == 0)
        free_entry(entry);
}

void fereg_plan_free(fereg_plan *plan) {
    if (!plan)
        return;
    for (plan_entry *entry = plan->first, *next; entry; entry = next) {
        next = entry->next;
        plan_entry_release(entry);
    }
    free(plan);
}

static fereg_status parse_entry(plan_entry *entry, const char *formula, void *tag, fereg_error *error) {
    if (!entry->settings)
        return FAIL_NO_MEMORY(error);
    model_options *options = &entry->settings->model;
    options->tag = tag;
    TRY(formula_to_describe(options, &formula, &entry->implied, error));
    TRY(imply_options(options, &entry->implied, error));
    TRY(parse_models(formula, options, &entry->list, error));
    for (size_t i = 0; i < entry->list.count; i++)
        TRY(check_methods(&entry->list.models[i], error));
    return FEREG_OK;
}

fereg_status fereg_plan_add_with(fereg_plan *plan, const char *formula, const fereg_settings *settings,
                                 void *tag, fereg_error *error) {
    plan->calls++;
    plan_entry *entry = calloc(1, sizeof *entry);
    if (!entry)
        return FAIL_NO_MEMORY(error);
    entry->holders = 1;
    entry->settings = fereg_settings_copy(settings);
    const fereg_status status = parse_entry(entry, formula, tag, error);
    if (status != FEREG_OK) {
        error->formula = plan->calls;
        free_entry(entry);
        return status;
    }
    entry->call = plan->calls;
    *(plan->last ? &plan->last->next : &plan->first) = entry;
    plan->last = entry;
    plan->model_count += entry->list.count;
    return FEREG_OK;
}

fereg_status fereg_plan_check_saving(const fereg_plan *plan, fereg_error *error) {
    return plan->last ? check_saving(&plan->last->list.models[plan->last->list.count - 1], error) : FEREG_OK;
}

size_t fereg_plan_size(const fereg_plan *plan) {
    return plan->model_count;
}

bool fereg_is_stata_line(const char *text) {
    return is_stata_line(text);
}
