/* The distinct labels of one column, in one hash table that all threads fill at once, without locks. Which
 * entry a label gets depends on timing; the row where it first occurs does not. */
#ifndef FEREG_IO_LEVELS_DICTIONARY_H
#define FEREG_IO_LEVELS_DICTIONARY_H

#include "base/text/buffer.h"

#include <stdint.h>

typedef struct dictionary dictionary;

/* NULL when memory runs out. */
dictionary *dictionary_new(int threads);
void dictionary_free(dictionary *labels);

/* Whether so many more labels can be added. Safe while other threads add theirs. */
bool dictionary_has_room(const dictionary *labels, int64_t more);

/* Only while no thread adds labels. False when memory runs out or there would be too many. */
bool dictionary_make_room(dictionary *labels, int64_t more);

typedef struct {
    span text; /* eight bytes past its end can be read */
    int32_t row;
    int32_t entry; /* the answer */
} label_query;

enum { MAX_QUERIES = 64 };

/* Finds or adds up to MAX_QUERIES labels, whose cache misses overlap. False when memory runs out. */
bool dictionary_intern(dictionary *labels, int thread, label_query *queries, int count);

/* ---- Once all labels are in ---- */

/* Frees the hash table, and keeps the entries. */
void dictionary_seal(dictionary *labels);

/* Entries are numbered below this; some are vacant. */
int32_t dictionary_extent(const dictionary *labels);

/* -1 for a vacant entry. */
int32_t dictionary_first_row(const dictionary *labels, int32_t index);
void dictionary_vacate(dictionary *labels, int32_t index);

/* Vacates an entry, and gives its first row to another if that is earlier. */
void dictionary_merge(dictionary *labels, int32_t index, int32_t into);

/* Terminated. */
span dictionary_text(const dictionary *labels, int32_t index);

#endif
