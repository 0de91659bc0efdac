#include "io/levels/spellings.h"

#include "base/numbers.h"
#include "base/text/number.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    GRAIN = 1 << 14,
    NONE = -1,
    MOST_MARKS = 5,         /* more words than these among numbers are plainly levels, and get no warning */
    NUMBERS_FOR_A_WORD = 20 /* France's departments are numbers, in spite of Corsica's 2A and 2B */
};

typedef enum {
    VACANT,
    WORD,
    MISSING_WORD, /* missing only among numbers: None, or a quoted "NA" */
    PLAIN,        /* 7 */
    POINT_ZERO,   /* 7.0 */
    PADDED,       /* 007 */
    JOINABLE,     /* 7.00 or 1e+05, if it is whole; known only once the label has a key */
    OTHER_NUMBER,
    SHORT_EXPONENT, /* 1e5, which may be a number or a code; settle_exponents decides */
    ODD_EXPONENT,   /* 0e123 or 12e3, as no program writes a number */
    SHAPE_COUNT
} label_shape;

/* The labels that spell one number. */
typedef struct {
    int32_t size;
    int32_t leader; /* the one that the joinable ones become, plus one */
} spelling_group;

typedef struct {
    const collector *rows;
    column_builder *column;
    int32_t entries;
    uint8_t *shapes;
    int32_t counts[SHAPE_COUNT], numbers;

    dictionary *keys; /* the numbers, each in one exact spelling */
    int32_t *key_of_entry;
    spelling_group *groups;
    atomic_bool has_failed;
} review;

static span text_of(const review *work, int32_t entry) {
    return dictionary_text(work->column->labels, entry);
}

/* Entries are numbered by chance, so messages go by rows. */
static int32_t earlier_of(const review *work, int32_t known, int32_t entry) {
    const dictionary *labels = work->column->labels;
    return known != NONE && dictionary_first_row(labels, known) < dictionary_first_row(labels, entry) ? known
                                                                                                      : entry;
}

/* ---- Shapes ---- */

static size_t leading_digits(span text) {
    size_t count = 0;
    while (count < text.length && is_digit(text.at[count]))
        count++;
    return count;
}

static label_shape shape_of_number(span text, size_t digits) {
    if (digits == 0 || (text.at[digits] | ' ') != 'e' || !is_digit(text.at[digits + 1]))
        return OTHER_NUMBER;
    const bool is_zero = text.length == 3 && text.at[2] == '0';
    return digits == 1 && (text.at[0] != '0' || is_zero) ? SHORT_EXPONENT : ODD_EXPONENT;
}

static label_shape shape_of(const review *work, span text) {
    const char mark = work->column->schema->decimal_mark, first = (char)(text.at[0] | ' ');
    const size_t digits = leading_digits(text);
    const bool is_padded = digits > 1 && text.at[0] == '0';
    double value = 0;
    /* The three letters may begin Inf, NA or Err:502. */
    if (first >= 'a' && first <= 'z' && first != 'i' && first != 'n' && first != 'e')
        return WORD;
    if (digits == text.length)
        return is_padded ? PADDED : PLAIN;
    if (digits > 0 && !is_padded && spans_equal(span_after(text, digits), span_of(".0")) && mark != ',')
        return POINT_ZERO;
    if (parse_number(text, mark, &value))
        return shape_of_number(text, digits);
    return is_missing_number(text, &work->rows->context->options->read) ? MISSING_WORD : WORD;
}

static void find_shapes(void *state, int64_t begin, int64_t end, int thread) {
    const review *work = state;
    (void)thread;
    for (int32_t entry = (int32_t)begin; entry < end; entry++)
        if (dictionary_first_row(work->column->labels, entry) >= 0)
            work->shapes[entry] = (uint8_t)shape_of(work, text_of(work, entry));
}

/* Beside other labels with letters, 12e3 is a code like 12f3. */
static void settle_exponents(review *work) {
    const bool are_codes = work->counts[WORD] > 0 || work->counts[ODD_EXPONENT] > 1;
    const int32_t exponents = work->counts[SHORT_EXPONENT] + work->counts[ODD_EXPONENT];
    if (!are_codes || exponents == 0)
        return;
    for (int32_t entry = 0; entry < work->entries; entry++)
        if (work->shapes[entry] >= SHORT_EXPONENT)
            work->shapes[entry] = WORD;
    work->counts[WORD] += exponents;
    work->numbers -= exponents;
}

/* Not if the numbers are all written one way, as they nearly always are. */
static bool may_repeat_a_number(const review *work) {
    if (work->counts[PLAIN] == work->numbers || work->counts[POINT_ZERO] == work->numbers)
        return false;
    size_t length = 0;
    for (int32_t entry = 0; entry < work->entries; entry++) {
        if (work->shapes[entry] < PLAIN)
            continue;
        if (work->shapes[entry] > PADDED || work->shapes[entry] == POINT_ZERO ||
            (length > 0 && text_of(work, entry).length != length))
            return true;
        length = text_of(work, entry).length;
    }
    return false;
}

/* ---- Marks of a missing value ---- */

static void warn_of_marks(const review *work) {
    int32_t first = NONE, count = 0;
    for (int32_t entry = 0; entry < work->entries; entry++) {
        const bool is_level = (work->shapes[entry] == WORD || work->shapes[entry] == MISSING_WORD) &&
                              dictionary_first_row(work->column->labels, entry) >= 0;
        if (is_level && !strpbrk(text_of(work, entry).at, "0123456789")) { /* Corsica's 2A is no mark */
            first = earlier_of(work, first, entry);
            count++;
        }
    }
    if (first == NONE)
        return;
    const excerpt mark = excerpt_of(text_of(work, first));
    char others[48] = "";
    if (count > 1)
        snprintf(others, sizeof others, ", as %d other text%s", count - 1, count > 2 ? "s are" : " is");
    report_note(work->rows->context, FEREG_WARNING,
                "%s, column %s: '%s' among numbers is taken as a level%s; if it marks a missing value, give "
                "--na '%s'",
                collector_place(work->rows, dictionary_first_row(work->column->labels, first)).text,
                work->column->schema->name, mark.text, others, mark.text);
}

/* ---- One number in several spellings ---- */

/* As programs write numbers: no plus, no zeros in front, no groups. */
static bool is_regular(span text) {
    take_prefix(&text, "-");
    const size_t digits = leading_digits(text);
    return digits > 0 && (digits == 1 || text.at[0] != '0');
}

static void find_keys(void *state, int64_t begin, int64_t end, int thread) {
    review *work = state;
    for (int32_t entry = (int32_t)begin; entry < end; entry++) {
        exact_number number = {0};
        work->key_of_entry[entry] = NONE;
        if (work->shapes[entry] < PLAIN)
            continue;
        const span text = text_of(work, entry);
        if (!spell_exactly(text, work->column->schema->decimal_mark, &number))
            continue;
        label_query query = {span_of(number.text), .entry = NONE};
        if (!dictionary_intern(work->keys, thread, &query, 1))
            work->has_failed = true;
        work->key_of_entry[entry] = query.entry;
        const bool may_join = work->shapes[entry] == OTHER_NUMBER || work->shapes[entry] == SHORT_EXPONENT;
        if (may_join && number.is_whole && !number.is_grouped && is_regular(text))
            work->shapes[entry] = JOINABLE;
    }
}

static spelling_group *group_of(const review *work, int32_t entry) {
    return work->key_of_entry[entry] == NONE ? NULL : &work->groups[work->key_of_entry[entry]];
}

static bool is_joinable(const review *work, int32_t entry) {
    const label_shape shape = work->shapes[entry];
    return work->key_of_entry[entry] != NONE && (shape == PLAIN || shape == POINT_ZERO || shape == JOINABLE);
}

/* The plain spelling leads, or else the first in the file. */
static void form_groups(const review *work) {
    for (int32_t entry = 0; entry < work->entries; entry++) {
        spelling_group *group = group_of(work, entry);
        if (!group)
            continue;
        group->size++;
        const int32_t leader = group->leader - 1;
        if (is_joinable(work, entry) && (leader == NONE || work->shapes[leader] != PLAIN))
            group->leader = 1 + (work->shapes[entry] == PLAIN ? entry : earlier_of(work, leader, entry));
    }
}

static int32_t leader_of(const review *work, int32_t entry) {
    return is_joinable(work, entry) ? group_of(work, entry)->leader - 1 : entry;
}

/* 01001 and 1001 may be one county whose zero a spreadsheet dropped, or two different codes. */
static bool check_spellings_apart(const review *work) {
    int32_t odd = NONE, other = NONE;
    for (int32_t entry = 0; entry < work->entries; entry++)
        if (group_of(work, entry) && group_of(work, entry)->size > 1 && !is_joinable(work, entry))
            odd = earlier_of(work, odd, entry);
    for (int32_t entry = 0; odd != NONE && entry < work->entries; entry++)
        if (entry != odd && group_of(work, entry) == group_of(work, odd))
            other = earlier_of(work, other, entry);
    if (odd == NONE)
        return true;
    const excerpt name = excerpt_of(span_of(work->column->schema->name));
    return set_column_fault(
        work->rows, work->column, &work->column->code_fault, dictionary_first_row(work->column->labels, odd),
        "'%s' and '%s' are two spellings of one number; give --as-text %s if they are two "
        "levels, or write factor(%s + 0) if they are one",
        excerpt_of(text_of(work, odd)).text, excerpt_of(text_of(work, other)).text, name.text, name.text);
}

static void follow_leaders(void *state, int64_t begin, int64_t end, int thread) {
    const review *work = state;
    (void)thread;
    for (int32_t *code = work->column->codes + begin; code < work->column->codes + end; code++)
        if (*code != MISSING_CODE)
            *code = code_of_entry(leader_of(work, code_of_entry(*code)));
}

static void join_groups(review *work) {
    int32_t first = NONE;
    for (int32_t entry = 0; entry < work->entries; entry++)
        if (leader_of(work, entry) != entry)
            first = earlier_of(work, first, entry);
    if (first == NONE)
        return;
    report_note(work->rows->context, FEREG_NOTE,
                "%s, column %s: spellings of one number, such as '%s' and '%s', are joined; --as-text %s "
                "keeps them apart",
                work->rows->file, work->column->schema->name,
                excerpt_of(text_of(work, leader_of(work, first))).text, excerpt_of(text_of(work, first)).text,
                work->column->schema->name);
    parallel_for(work->rows->context->pool, work->rows->rows, 4 * GRAIN, follow_leaders, work);
    for (int32_t entry = 0; entry < work->entries; entry++)
        if (leader_of(work, entry) != entry)
            dictionary_merge(work->column->labels, entry, leader_of(work, entry));
}

static bool join_spellings(review *work) {
    thread_pool *pool = work->rows->context->pool;
    work->keys = dictionary_new(pool_threads(pool));
    work->key_of_entry = malloc((size_t)work->entries * sizeof *work->key_of_entry);
    if (!work->keys || !work->key_of_entry || !dictionary_make_room(work->keys, work->numbers))
        return false;
    parallel_for(pool, work->entries, GRAIN, find_keys, work);
    work->groups = calloc((size_t)dictionary_extent(work->keys) + 1, sizeof *work->groups);
    if (work->has_failed || !work->groups)
        return false;
    form_groups(work);
    if (!check_spellings_apart(work))
        return false;
    if (!work->column->code_fault)
        join_groups(work);
    return true;
}

/* ---- Both ---- */

static bool review_numbers(review *work, bool is_identifier, bool *has_missing) {
    const int32_t words = work->counts[WORD];
    work->column->has_only_numbers = words == 0 && !has_stored_strings(work->column);
    if (words <= work->numbers / NUMBERS_FOR_A_WORD && work->counts[MISSING_WORD] > 0) {
        *has_missing = true;
        for (int32_t entry = 0; entry < work->entries; entry++)
            if (work->shapes[entry] == MISSING_WORD)
                dictionary_vacate(work->column->labels, entry);
    }
    if (is_identifier && words > 0 && words <= smaller(MOST_MARKS, work->numbers))
        warn_of_marks(work);
    return !is_identifier || !may_repeat_a_number(work) || join_spellings(work);
}

bool review_spellings(const collector *rows, column_builder *column, bool is_identifier, bool *has_missing) {
    review work = {rows, column, .entries = dictionary_extent(column->labels)};
    work.shapes = calloc((size_t)work.entries + 1, sizeof *work.shapes);
    if (!work.shapes)
        return false;
    parallel_for(rows->context->pool, work.entries, GRAIN, find_shapes, &work);
    for (int32_t entry = 0; entry < work.entries; entry++) {
        work.counts[work.shapes[entry]]++;
        work.numbers += work.shapes[entry] >= PLAIN;
    }
    settle_exponents(&work);
    const bool fits = work.numbers == 0 || review_numbers(&work, is_identifier, has_missing);
    dictionary_free(work.keys);
    free(work.key_of_entry);
    free(work.groups);
    free(work.shapes);
    return fits;
}
