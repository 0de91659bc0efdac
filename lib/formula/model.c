/* From a text and its options to models.
 *
 * Three front ends, for the spellings of R, Julia and Stata, give one description of a model (terms.h), and
 * nothing after them sees its text. A formula has its options parsed (options.c), its shorthands written out
 * into one formula for each model (shorthands.c), and each of those parsed (formula.c). A Stata line holds
 * some of its own options, so stata/line.c does all of that for it.
 *
 * Parsing needs no data, so a mistake is reported before any file is read. Only a pattern, such as regex() or
 * Stata's x*, a shortened name in a Stata line, and what a .dta file keeps of xtset, fvset and value labels
 * need the file's header. Such a model is parsed once with a stand-in for each, and again by complete_model
 * when it is bound to a header. */
#include "formula/model.h"

#include "base/error.h"
#include "formula/grammar.h"
#include "io/table.h"

#include <assert.h>

static void release_scratch(parser *in) {
    region_free(in->scratch);
    in->scratch = NULL;
}

/* What parse_models and complete_model are asked. */
typedef struct {
    const char *formula;
    model_options options;
    const text_list *columns;
    const table_header *header;
} request;

static model finished_model(parser *in, const request *asked, model_draft *draft) {
    const char *formula = in->text;
    in->spelling = SPELLING_R;
    draft->terms->asked = parse_hypotheses(in, &draft->options, (name_rewriter){without_stata_names, draft});
    model made = {formula, draft->options, draft->terms, draft->notes, .needs_panel = in->needs_panel};
    if (draft->needs_columns || in->needs_panel) {
        model_options *given = kept_memory(in, 1, sizeof *given);
        *given = asked->options;
        made.unparsed_options = given;
    }
    return made;
}

static void parse_line(parser *in, const request *asked, model_list *list) {
    model_draft draft = {asked->options, kept_memory(in, 1, sizeof *draft.terms), .columns = asked->columns,
                         .header = asked->header};
    parse_stata_line(in, KEPT_TEXT(in, "%s", asked->formula), &draft);
    list->models = kept_memory(in, list->count = 1, sizeof *list->models);
    *list->models = finished_model(in, asked, &draft);
}

static void parse_formulas(parser *in, const request *asked, model_list *list) {
    model_terms from_options = {0};
    model_draft shared = {asked->options, &from_options, .columns = asked->columns, .header = asked->header};
    parse_options(in, &shared.options, shared.terms);
    set_subject(in, "the formula", asked->formula);
    expand_ranges(in);
    const char **formulas = expand_steps(in, &list->count);
    list->models = kept_memory(in, list->count, sizeof *list->models);
    for (size_t i = 0; i < list->count; i++) {
        model_draft draft = shared;
        draft.terms = kept_memory(in, 1, sizeof *draft.terms);
        *draft.terms = from_options;
        release_scratch(in);
        set_subject(in, "the formula", formulas[i]);
        in->spelling = SPELLING_R;
        tokenize(in);
        parse_formula(in, &draft);
        list->models[i] = finished_model(in, asked, &draft);
    }
}

static bool try_to_parse(parser *in, const request *asked, model_list *list) {
    if (setjmp(in->escape) != 0)
        return false;
    (is_stata_line(asked->formula) ? parse_line : parse_formulas)(in, asked, list);
    return true;
}

static fereg_status parse_into(region **memory, const request *asked, model_list *list, fereg_error *error) {
    parser in = {.memory = memory, .error = error, .awaits_panel = !asked->header && !asked->options.panel};
    const bool is_parsed = try_to_parse(&in, asked, list);
    release_scratch(&in);
    return is_parsed ? FEREG_OK : error->status;
}

fereg_status parse_models(const char *formula, const model_options *options, model_list *list,
                          fereg_error *error) {
    *list = (model_list){0};
    const request asked = {formula, *options, NULL, NULL};
    const fereg_status status = parse_into(&list->memory, &asked, list, error);
    if (status != FEREG_OK)
        model_list_free(list);
    return status;
}

/* False when memory runs out. */
static bool take_xtset(const table_header *header, const model *parsed, model_options *options,
                       region **memory) {
    const panel_setting set = header->xtset;
    if (!parsed->needs_panel || !set.unit)
        return true;
    if (options->time_step.kind == TIME_STEP_AUTO && set.step > 0)
        options->time_step = (period_rule){TIME_STEP_NUMBER, set.step};
    options->panel = set.time ? region_printf(memory, "%s,%s", set.unit, set.time) : set.unit;
    return options->panel != NULL;
}

fereg_status complete_model(const model *parsed, text_list columns, const table_header *header,
                            region **memory, const model **complete, fereg_error *error) {
    assert(parsed->unparsed_options);
    model_list list = {0};
    request asked = {parsed->formula, *parsed->unparsed_options, &columns, header};
    if (!take_xtset(header, parsed, &asked.options, memory))
        return FAIL_NO_MEMORY(error);
    TRY(parse_into(memory, &asked, &list, error));
    assert(list.count == 1); /* its formula has no steps left */
    *complete = list.models;
    return FEREG_OK;
}

void model_list_free(model_list *list) {
    region_free(list->memory);
    *list = (model_list){0};
}
