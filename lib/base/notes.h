/* What a user should know about one model. Each layer keeps a list of its own, and the result joins them. */
#ifndef FEREG_BASE_NOTES_H
#define FEREG_BASE_NOTES_H

#include "base/region.h"
#include "fereg.h"

/* Start from {0}. A copy stays valid, and as it was, while the original grows. */
typedef struct {
    const fereg_note *notes;
    size_t count;
} note_list;

/* The text and the list live in `memory`. A note that the list has already is not added again. False when
 * memory runs out. */
bool append_note(note_list *list, region **memory, fereg_severity severity, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
bool append_notes(note_list *list, region **memory, note_list more);

#endif
