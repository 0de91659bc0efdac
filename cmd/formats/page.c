#include "../scratch.h"
#include "formats.h"

#include <string.h>

static const char *copy_text(region **memory, const char *text) {
    return text ? NEW_TEXT(memory, "%s", text) : NULL;
}

static void *copy_array(region **memory, const void *items, size_t count, size_t size) {
    return count > 0 ? memcpy(NEW_ARRAY(memory, count * size, char), items, count * size) : NULL;
}

void add_to_page(result_page *page, const fereg_result *result, size_t number) {
    region **memory = &page->memory;
    fereg_result copy = *result;
    const char **texts[] = {&copy.formula, &copy.by_name, &copy.by_level, &copy.outcome, &copy.weights, NULL};
    for (const char ***text = texts; *text; text++)
        **text = copy_text(memory, **text);
    copy.error = copy_array(memory, result->error, result->error != NULL, sizeof *result->error);

    fereg_coefficient *coefficients =
        copy_array(memory, copy.coefficients, copy.coefficient_count, sizeof *coefficients);
    for (size_t i = 0; i < copy.coefficient_count; i++) {
        coefficients[i].term = copy_text(memory, coefficients[i].term);
        coefficients[i].family = copy_text(memory, coefficients[i].family);
        coefficients[i].level = copy_text(memory, coefficients[i].level);
        coefficients[i].reference = copy_text(memory, coefficients[i].reference);
    }
    const char **omitted = copy_array(memory, copy.omitted, copy.omitted_count, sizeof *omitted);
    for (size_t i = 0; i < copy.omitted_count; i++)
        omitted[i] = copy_text(memory, omitted[i]);
    fereg_fixed_effect *effects =
        copy_array(memory, copy.fixed_effects, copy.fixed_effect_count, sizeof *effects);
    for (size_t i = 0; i < copy.fixed_effect_count; i++)
        effects[i].name = copy_text(memory, effects[i].name);
    fereg_cluster *clusters = copy_array(memory, copy.clusters, copy.cluster_count, sizeof *clusters);
    for (size_t i = 0; i < copy.cluster_count; i++)
        clusters[i].name = copy_text(memory, clusters[i].name);
    copy.coefficients = coefficients;
    copy.omitted = omitted;
    copy.fixed_effects = effects;
    copy.clusters = clusters;
    copy.vcov = NULL;
    copy.first_stage = NULL;
    copy.notes = NULL;
    copy.single = NULL;
    copy.fit = NULL;
    page->results[page->count++] = (paged_result){number, copy};
}

void clear_page(result_page *page) {
    region_free(page->memory);
    page->memory = NULL;
    page->count = 0;
}

int add_name(name_list *list, const char *name, region **memory) {
    for (int i = 0; i < list->count; i++)
        if (strcmp(list->names[i], name) == 0)
            return i;
    if ((list->count & (list->count - 1)) == 0) {
        const char **grown = NEW_ARRAY(memory, 2 * list->count + 1, const char *);
        for (int i = 0; i < list->count; i++)
            grown[i] = list->names[i];
        list->names = grown;
    }
    list->names[list->count] = name;
    return list->count++;
}
