/* The notes that level after level of --by repeats. The first few are shown, and the rest counted. */
#ifndef FEREG_CMD_REPEATS_H
#define FEREG_CMD_REPEATS_H

#include "base/region.h"

#include <stdbool.h>

enum { MAX_REPEATED_NOTES = 32 };

/* Starts as zero. */
typedef struct {
    region *memory;
    int count;
    struct {
        const char *text;
        size_t levels;
    } notes[MAX_REPEATED_NOTES];
} repeated_notes;

/* Counts one more level with this note, and tells whether it is one too many to show. */
bool is_repeat(repeated_notes *seen, const char *text);

/* Says how many were not shown, and starts again. */
void print_repeats(repeated_notes *seen);

#endif
