#include "repeats.h"

#include "messages.h"
#include "scratch.h"

#include <string.h>

enum { SHOWN_LEVELS = 10 };

bool is_repeat(repeated_notes *seen, const char *text) {
    int place = 0;
    while (place < seen->count && strcmp(seen->notes[place].text, text) != 0)
        place++;
    if (place == MAX_REPEATED_NOTES)
        return false;
    if (place == seen->count)
        seen->notes[seen->count++].text = NEW_TEXT(&seen->memory, "%s", text);
    return ++seen->notes[place].levels > SHOWN_LEVELS;
}

void print_repeats(repeated_notes *seen) {
    for (int i = 0; i < seen->count; i++) {
        const size_t levels = seen->notes[i].levels;
        if (levels > SHOWN_LEVELS)
            print_note(NEW_TEXT(&seen->memory, "%zu more of the levels: ", levels - SHOWN_LEVELS),
                       &(fereg_note){FEREG_NOTE, seen->notes[i].text});
    }
    region_free(seen->memory);
    *seen = (repeated_notes){0};
}
