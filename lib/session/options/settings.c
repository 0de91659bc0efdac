/* Options as the library's callers give them: by name. */
#include "base/error.h"
#include "session/options/table.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Texts never change once they are set, so a copy of some settings shares those that the original has. */
typedef struct shared_texts {
    region *memory;
    struct shared_texts *earlier;
    atomic_int holders;
} shared_texts;

fereg_settings *fereg_settings_new(void) {
    return fereg_settings_copy(NULL);
}

fereg_settings *fereg_settings_copy(const fereg_settings *settings) {
    fereg_settings *copy = malloc(sizeof *copy);
    shared_texts *texts = malloc(sizeof *texts);
    if (!copy || !texts) {
        free(copy);
        free(texts);
        return NULL;
    }
    *copy = settings ? *settings : (fereg_settings){0};
    *texts = (shared_texts){.earlier = copy->texts, .holders = 1};
    if (texts->earlier)
        texts->earlier->holders++;
    copy->texts = texts;
    return copy;
}

void fereg_settings_free(fereg_settings *settings) {
    shared_texts *texts = settings ? settings->texts : NULL;
    for (shared_texts *earlier; texts && --texts->holders == 0; texts = earlier) {
        earlier = texts->earlier;
        region_free(texts->memory);
        free(texts);
    }
    free(settings);
}

/* NULL past the last. */
static const option_row *row_at(size_t index, const char **group_title) {
    for (int group = 0; group < LIBRARY_OPTION_GROUPS; group++) {
        *group_title = LIBRARY_OPTIONS[group].title;
        for (const option_row *row = LIBRARY_OPTIONS[group].rows; row->name; row++)
            if (index-- == 0)
                return row;
    }
    return NULL;
}

fereg_option fereg_option_at(size_t index) {
    const char *group;
    const option_row *row = row_at(index, &group);
    return row ? (fereg_option){row->name, row->value_name, row->help, group, row->is_per_model}
               : (fereg_option){0};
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
    return give_option(&(option_value){row, value ? value : "", &settings->texts->memory, error},
                       (char *)settings + row->offset, &settings->model.given);
}

const char *fereg_settings_get(const fereg_settings *settings, const char *name, size_t index) {
    const text_list values = given_texts(settings ? settings->model.given : NULL, name);
    return index < values.count ? values.texts[index] : NULL;
}
