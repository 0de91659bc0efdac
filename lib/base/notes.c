#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool append_note(note_list *list, region **memory, fereg_severity severity, const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->notes[i].text, line) == 0)
            return true;
    fereg_note *longer = region_append(memory, list->notes, list->count, sizeof *longer);
    const char *text = region_printf(memory, "%s", line);
    if (!longer || !text)
        return false;
    longer[list->count++] = (fereg_note){severity, text};
    list->notes = longer;
    return true;
}

bool append_notes(note_list *list, region **memory, note_list more) {
    for (size_t i = 0; i < more.count; i++)
        if (!append_note(list, memory, more.notes[i].severity, "%s", more.notes[i].text))
            return false;
    return true;
}
