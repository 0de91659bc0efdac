/* Options as the library's callers give them: by name. */
#include "base/error.h"
#include "session/options/table.h"

#include <stdlib.h>

fereg_settings *fereg_settings_new(void) {
    return calloc(1, sizeof(fereg_settings));
}

void fereg_settings_free(fereg_settings *settings) {
    if (settings)
        region_free(settings->memory);
    free(settings);
}

static const option_row *find_option(const char *name) {
    for (int group = 0; group < LIBRARY_OPTION_GROUPS; group++)
        for (const option_row *row = LIBRARY_OPTIONS[group].rows; row->name; row++)
            if (strcmp(row->name, name) == 0)
                return row;
    return NULL;
}

fereg_status fereg_settings_set(fereg_settings *settings, const char *name, const char *value,
                                fereg_error *error) {
    const option_row *row = find_option(name);
    if (!row)
        return FAIL(error, FEREG_BAD_USAGE, "the library has no option '%.60s'", name);
    if (!value != !row->value_name)
        return FAIL(error, FEREG_BAD_USAGE, "--%s %s", name, value ? "takes no value" : "needs a value");
    return row->set(&(option_value){row, value ? value : "", &settings->memory, error},
                    (char *)settings + row->offset);
}

static bool own_text(const char **text, region **memory) {
    return !*text || (*text = region_printf(memory, "%s", *text)) != NULL;
}

static bool own_list(text_list *list, region **memory) {
    const char **texts = region_append(memory, list->texts, list->count, sizeof *texts);
    list->texts = texts;
    for (size_t i = 0; texts && i < list->count; i++)
        if (!own_text(&texts[i], memory))
            return false;
    return texts != NULL;
}

fereg_status own_texts(fereg_settings *settings, region **memory, fereg_error *error) {
    for (int group = 0; group < LIBRARY_OPTION_GROUPS; group++) {
        for (const option_row *row = LIBRARY_OPTIONS[group].rows; row->name; row++) {
            void *field = (char *)settings + row->offset;
            if ((row->set == set_text && !own_text(field, memory)) ||
                (row->set == set_list && !own_list(field, memory)))
                return FAIL_NO_MEMORY(error);
        }
    }
    return FEREG_OK;
}
