#include "formula/grammar.h"

static void release_scratch(parser *in) {
    region_free(in->scratch);
    in->scratch = NULL;
}

static void parse_all(parser *in, const char *formula, model_options options, model_list *list) {
    model_terms shared = {0};
    parse_options(in, &options, &shared);
    set_subject(in, "the formula", formula);
    tokenize(in);
    const char **formulas = expand_steps(in, &list->count);
    list->models = kept_memory(in, list->count, sizeof *list->models);
    for (size_t i = 0; i < list->count; i++) {
        model_terms *terms = kept_memory(in, 1, sizeof *terms);
        *terms = shared;
        list->models[i] = (model){.formula = formulas[i], .options = options, .terms = terms};
        release_scratch(in);
        in->text = formulas[i];
        tokenize(in);
        parse_formula(in, terms);
    }
}

static bool try_to_parse(parser *in, const char *formula, const model_options *options, model_list *list) {
    if (setjmp(in->escape) != 0)
        return false;
    parse_all(in, formula, options ? *options : (model_options){0}, list);
    return true;
}

fereg_status parse_models(const char *formula, const model_options *options, model_list *list,
                          fereg_error *error) {
    *list = (model_list){0};
    parser in = {.memory = &list->memory, .error = error};
    const bool is_parsed = try_to_parse(&in, formula, options, list);
    release_scratch(&in);
    if (!is_parsed)
        model_list_free(list);
    return is_parsed ? FEREG_OK : error->status;
}

void model_list_free(model_list *list) {
    region_free(list->memory);
    *list = (model_list){0};
}

int model_effect_count(const model *parsed) {
    return parsed->terms->effect_count;
}
