/* Finds a column by its name, or the name that was probably meant. */
#include "base/error.h"
#include "base/numbers.h"
#include "base/text/unicode.h"
#include "io/table.h"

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

static bool has_at(const spelling *whole, int first, const spelling *part) {
    return memcmp(whole->letters + first, part->letters, (size_t)part->length * sizeof *part->letters) == 0;
}

/* The digits and operators of a name, which no slip of the fingers is taken to change. */
static spelling signs_of(const spelling *name) {
    spelling signs = {0};
    for (int i = 0; i < name->length; i++)
        if (name->letters[i] < 0x80 && strchr("0123456789+*/^#:&,()[]<>=%", (int)name->letters[i]))
            signs.letters[signs.length++] = name->letters[i];
    return signs;
}

/* x2 is no slip for x3, nor lwage, L.wage or wagesq for wage: each is another variable. */
static bool may_be_slip(const spelling *a, const spelling *b) {
    const spelling *longer = a->length > b->length ? a : b, *shorter = longer == a ? b : a;
    const spelling signs[] = {signs_of(a), signs_of(b)};
    const int added = longer->length - shorter->length;
    return signs[0].length == signs[1].length && has_at(&signs[0], 0, &signs[1]) &&
           !(added > 0 && has_at(longer, added, shorter)) && !(added > 1 && has_at(longer, 0, shorter));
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
        if (edits < fewest && may_be_slip(&wanted, &known)) {
            fewest = edits;
            nearest = header->names[i];
        }
    }
    return nearest;
}

static bool has_column(const table_header *header, span name) {
    for (int i = 0; i < header->column_count; i++)
        if (equal_ignoring_case(name, span_of(header->names[i])))
            return true;
    return false;
}

/* Writes how a formula spells Stata's i.g, ib3.g, 3.g, c.x, L2.x or dot. False if the name is none of
 * these. */
static bool respell_operator(const table_header *header, const char *name, char *out, size_t size) {
    const size_t letters = strcspn(name, "0123456789."), digits = strspn(name + letters, "0123456789");
    const char *dot = name + letters + digits, *column = dot + 1, *number = name + letters;
    const int length = (int)smaller((int64_t)digits, 9), letter = letters == 1 ? *name | 0x20 : 0;
    if (strcmp(name, ".") == 0)
        return snprintf(out, size, "missing(x) to find missing values") > 0;
    if (*dot != '.' || dot == name || !has_column(header, span_of(column)))
        return false;
    if (letter == 'i' && digits == 0)
        snprintf(out, size, "i(%.60s), or %.60s after the bar", column, column);
    else if (digits > 0 && (letter == 'b' || (letters == 2 && strncmp(name, "ib", 2) == 0)))
        snprintf(out, size, "i(%.60s, ref=%.*s)", column, length, number);
    else if (letters == 0 || letter == 'i')
        snprintf(out, size, "I(%.60s == %.*s)", column, length, number);
    else if (letter == 'c' && digits == 0)
        snprintf(out, size, "%.60s", column);
    else if (letter == 'l' || letter == 'f' || (letter == 'd' && digits == 0))
        snprintf(out, size, "%c(%.60s, %.*s), with --panel ID,TIME", letter, column, digits ? length : 1,
                 digits ? number : "1");
    else
        return false;
    return true;
}

/* "a b", "a + b" and "a#b" are how other tools list and combine columns. */
static bool lists_columns(const table_header *header, const char *name) {
    int count = 0;
    for (size_t length; (length = strcspn(name += strspn(name, " +#"), " +#")) > 0; name += length, count++)
        if (!has_column(header, (span){name, length}))
            return false;
    return count > 1;
}

static fereg_status fail_unknown(const table_header *header, span name, fereg_error *error) {
    char respelled[192];
    if (respell_operator(header, name.at, respelled, sizeof respelled))
        return FAIL(error, FEREG_BAD_USAGE, "%s has no column '%s'; outside a Stata line, write %s",
                    header->file, excerpt_of(name).text, respelled);
    if (lists_columns(header, name.at))
        return FAIL(error, FEREG_BAD_USAGE,
                    "%s has no column '%s'; where several may stand, a,b lists them and a^b combines them",
                    header->file, excerpt_of(name).text);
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
