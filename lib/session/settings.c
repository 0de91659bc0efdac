/* The values that a caller has given to options. */
#include "base/error.h"
#include "session/options.h"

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

fereg_status fereg_settings_set(fereg_settings *settings, const char *name, const char *value,
                                fereg_error *error) {
    const option_row *row = find_option(name);
    if (!row)
        return FAIL(error, FEREG_BAD_USAGE, "the library has no option '%.60s'", name);
    if (!value != !row->value_name)
        return FAIL(error, FEREG_BAD_USAGE, "--%s %s", name, value ? "takes no value" : "needs a value");
    return give_option(&(option_value){row, value ? value : "", &settings->texts->memory, error}, settings,
                       &settings->model);
}

const char *fereg_settings_get(const fereg_settings *settings, const char *name, size_t index) {
    const text_list values = settings ? option_texts(&settings->model, name) : (text_list){0};
    return index < values.count ? values.texts[index] : NULL;
}
