/* Finds a column by its name, or the name that was probably meant. */
#include "base/error.h"
#include "base/numbers.h"
#include "table/table.h"
#include "text/unicode.h"

#include <stdio.h>
#include <stdlib.h>

enum { COMPARED_LETTERS = 48, LISTED_NAMES = 8 };

typedef struct {
    int length;
    uint32_t letters[COMPARED_LETTERS];
} spelling;

static spelling spelling_of(span name) {
    spelling folded = {0};
    while (name.length > 0 && folded.length < COMPARED_LETTERS)
        folded.letters[folded.length++] = fold_case(take_character(&name));
    return folded;
}

/* Insertions, deletions, changes and swaps of neighbours. */
static int edits_between(const spelling *a, const spelling *b) {
    int64_t edits[COMPARED_LETTERS + 1][COMPARED_LETTERS + 1];
    int64_t least = 0;
    for (int i = 0; i <= a->length; i++) {
        for (int j = 0; j <= b->length; j++) {
            least = i + j;
            if (i > 0 && j > 0)
                least = smaller(smaller(edits[i - 1][j], edits[i][j - 1]) + 1,
                                edits[i - 1][j - 1] + (a->letters[i - 1] != b->letters[j - 1]));
            if (i > 1 && j > 1 && a->letters[i - 1] == b->letters[j - 2] &&
                a->letters[i - 2] == b->letters[j - 1])
                least = smaller(least, edits[i - 2][j - 2] + 1);
            edits[i][j] = least;
        }
    }
    return (int)least;
}

/* NULL if none is near. */
static const char *nearest_name(const table_header *header, span name) {
    const spelling wanted = spelling_of(name);
    const char *nearest = NULL;
    int fewest = wanted.length < 2 ? 1 : 2 + wanted.length / 4;
    for (int i = 0; i < header->column_count; i++) {
        const spelling known = spelling_of(span_of(header->names[i]));
        const int edits =
            abs(known.length - wanted.length) < fewest ? edits_between(&wanted, &known) : fewest;
        if (edits < fewest) {
            fewest = edits;
            nearest = header->names[i];
        }
    }
    return nearest;
}

static fereg_status fail_unknown(const table_header *header, span name, fereg_error *error) {
    const char *nearest = nearest_name(header, name);
    if (nearest)
        return FAIL(error, FEREG_BAD_USAGE, "%s has no column '%s'; did you mean '%s'?", header->file,
                    excerpt_of(name).text, excerpt_of(span_of(nearest)).text);
    char list[LISTED_NAMES * (sizeof(excerpt) + 2)], *end = list;
    for (int i = 0; i < smaller(header->column_count, LISTED_NAMES); i++)
        end += sprintf(end, "%s%s", i > 0 ? ", " : "", excerpt_of(span_of(header->names[i])).text);
    return FAIL(error, FEREG_BAD_USAGE, "%s has no column '%s'; its header has %s%s", header->file,
                excerpt_of(name).text, list, header->column_count > LISTED_NAMES ? " and more" : "");
}

static fereg_status find_clean_name(const table_header *header, span name, int *column, fereg_error *error) {
    bool (*const likenesses[])(span, span) = {spans_equal, equal_ignoring_case};
    for (size_t turn = 0; turn < COUNT_OF(likenesses); turn++) {
        *column = -1;
        for (int i = 0; i < header->column_count; i++) {
            if (!likenesses[turn](name, span_of(header->names[i])))
                continue;
            if (*column >= 0)
                return FAIL(error, FEREG_BAD_USAGE,
                            "'%s' is ambiguous: columns %d and %d of %s both have that name%s",
                            excerpt_of(name).text, *column + 1, i + 1, header->file,
                            turn == 0 ? "" : ", but for its case");
            *column = i;
        }
        if (*column >= 0)
            return FEREG_OK;
    }
    return fail_unknown(header, name, error);
}

fereg_status table_find_column(const table_header *header, const char *name, int *column,
                               fereg_error *error) {
    char *clean = malloc(3 * strlen(name) + 1);
    if (!clean)
        return FAIL_NO_MEMORY(error);
    const span wanted = span_between(clean, write_clean_text(clean, span_of(name)));
    const fereg_status status = find_clean_name(header, wanted, column, error);
    free(clean);
    return status;
}
