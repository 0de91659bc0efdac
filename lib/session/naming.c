#include "session/naming.h"

#include "report/result.h"
#include "report/stored_style.h"
#include "session/options.h"

/* The values that were given to an option from `end` up to its `latest` use. If one of them took the earlier
 * ones back, they begin with that empty text. Their `texts` are NULL when memory runs out. */
static text_list values_since(const option_row *row, const given_option *latest, const given_option *end,
                              region **memory) {
    size_t uses = 0;
    bool takes_back = false;
    for (const given_option *use = latest; use && use != end; use = use->earlier) {
        if (strcmp(use->name, latest->name) == 0) {
            uses++;
            takes_back |= use->texts.count == 0 && (use == latest || takes_many_values(row));
        }
    }
    const size_t kept = uses < latest->texts.count ? uses : latest->texts.count;
    const char **texts = region_alloc(memory, kept + 1, sizeof *texts);
    if (!texts)
        return (text_list){0};
    texts[0] = "";
    for (size_t i = 0; i < kept; i++)
        texts[takes_back + i] = latest->texts.texts[latest->texts.count - kept + i];
    return (text_list){texts, takes_back + kept};
}

/* Options are met from the latest back, and so fill their list from its end. */
static void prepend(option_list *list, fereg_given_option added) {
    *--list->at = added;
    list->count++;
}

model_names *name_options(const model_options *options, const model_options *of_run, region **memory) {
    size_t uses = 0;
    for (const given_option *use = options->given; use; use = use->earlier)
        uses++;
    model_names *names = region_alloc(memory, 1, sizeof *names);
    fereg_given_option *room = region_alloc(memory, 2 * uses, sizeof *room);
    if (!names || !room)
        return NULL;
    *names = (model_names){{room + uses, 0}, {room + 2 * uses, 0}};
    bool is_own = true;
    for (const given_option *use = options->given; use; use = use->earlier) {
        is_own &= use != of_run->given;
        const bool is_latest = option_texts(options, use->name).texts == use->texts.texts;
        const option_row *row = is_latest ? find_option(use->name) : NULL;
        if (!row || !row->is_per_model)
            continue;
        if (use->texts.count > 0 && !find_given_option(names->options.at, names->options.count, row->name))
            prepend(&names->options, with_values(row, use->texts));
        if (is_own && is_style_option(row->name) &&
            !find_given_option(names->style.at, names->style.count, row->name)) {
            prepend(&names->style, with_values(row, values_since(row, use, of_run->given, memory)));
            if (!names->style.at->values)
                return NULL;
        }
    }
    return names;
}

void record_options(const model_options *options, const model_names *names, fereg_result *result) {
    result->title = option_text(options, "title");
    result->filter = options->filter;
    result->option_count = names->options.count;
    result->options = names->options.at;
    result->style_count = names->style.count;
    result->style = names->style.at;
}
