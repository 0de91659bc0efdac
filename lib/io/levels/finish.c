/* Once all rows are in: gives a column its final codes, and tells numbers from text.
 *
 * If all identifiers are plain whole numbers in a narrow range, they are their own codes. Otherwise all go
 * through the dictionary, and are numbered in the order in which they first occur, so the codes do not depend
 * on the threads' timing. A fault that is found here is kept with the column, and fails only the models that
 * use it. */
#include "base/error.h"
#include "base/numbers.h"
#include "base/text/number.h"
#include "base/text/number_text.h"
#include "io/cells/convert.h"
#include "io/levels/encodings.h"
#include "io/levels/spellings.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { GRAIN = 1 << 16, FEW_LEVELS = 12 };

typedef struct {
    collector *rows;
    column_builder *column;
    atomic_bool failed;
    _Atomic uint64_t *first_rows; /* a bit for each row in which a label first occurs */
    int32_t *labels_before;       /* per word of those bits */
    int32_t *code_of_entry;
} label_numbering;

static bool is_mostly_text(const collector *rows, const column_statistics *seen) {
    return seen->texts > numeric_cells(rows, seen);
}

/* ---- Codes ---- */

static void shift_ids(void *state, int64_t begin, int64_t end, int thread) {
    const column_builder *column = state;
    const int32_t first_id = column->first_id;
    (void)thread;
    for (int32_t *code = column->codes + begin; code < column->codes + end; code++)
        *code -= *code >= 0 ? first_id : 0;
}

static void intern_ids(void *state, int64_t begin, int64_t end, int thread) {
    label_numbering *work = state;
    char texts[MAX_QUERIES][NUMBER_TEXT_SIZE] = {0};
    label_query queries[MAX_QUERIES];
    pthread_rwlock_rdlock(&work->rows->growth);
    for (int64_t row = begin; row < end;) {
        int count = 0;
        for (; row < end && count < MAX_QUERIES; row++) {
            if (work->column->codes[row] < 0)
                continue;
            const char *text_end = write_integer(texts[count], work->column->codes[row]);
            queries[count] = (label_query){.text = span_between(texts[count], text_end), .row = (int32_t)row};
            count++;
        }
        if (!intern_labels(work->rows, work->column, thread, queries, count))
            work->failed = true;
    }
    pthread_rwlock_unlock(&work->rows->growth);
}

static void mark_first_rows(void *state, int64_t begin, int64_t end, int thread) {
    const label_numbering *work = state;
    (void)thread;
    for (int32_t entry = (int32_t)begin; entry < end; entry++) {
        const int32_t row = dictionary_first_row(work->column->labels, entry);
        if (row >= 0)
            work->first_rows[row / 64] |= 1ULL << (row % 64);
    }
}

static void rank_entries(void *state, int64_t begin, int64_t end, int thread) {
    const label_numbering *work = state;
    (void)thread;
    for (int32_t entry = (int32_t)begin; entry < end; entry++) {
        const int32_t row = dictionary_first_row(work->column->labels, entry);
        work->code_of_entry[entry] = MISSING_CODE;
        if (row < 0)
            continue;
        const uint64_t earlier = work->first_rows[row / 64] & ((1ULL << (row % 64)) - 1);
        const int32_t code = work->labels_before[row / 64] + __builtin_popcountll(earlier);
        work->code_of_entry[entry] = code;
        work->column->entry_of_code[code] = entry;
    }
}

static void recode_rows(void *state, int64_t begin, int64_t end, int thread) {
    const label_numbering *work = state;
    (void)thread;
    for (int32_t *code = work->column->codes + begin; code < work->column->codes + end; code++)
        if (*code != MISSING_CODE)
            *code = work->code_of_entry[code_of_entry(*code)];
}

/* Labels are numbered as they first occur, so a file that is grouped by them needs no sorting. */
static bool number_labels(label_numbering *work, int32_t *range) {
    thread_pool *pool = work->rows->context->pool;
    const size_t words = (size_t)divide_up(work->rows->rows, 64);
    const int32_t entries = dictionary_extent(work->column->labels);
    work->first_rows = calloc(words, sizeof *work->first_rows);
    work->labels_before = malloc(words * sizeof(int32_t));
    work->code_of_entry = malloc((size_t)entries * sizeof(int32_t));
    work->column->entry_of_code = malloc((size_t)entries * sizeof(int32_t));
    const bool fits =
        work->first_rows && work->labels_before && work->code_of_entry && work->column->entry_of_code;
    if (fits) {
        parallel_for(pool, entries, GRAIN, mark_first_rows, work);
        for (size_t word = 0; word < words; word++) {
            work->labels_before[word] = *range;
            *range += __builtin_popcountll(work->first_rows[word]);
        }
        parallel_for(pool, entries, GRAIN, rank_entries, work);
        parallel_for(pool, work->rows->rows, GRAIN, recode_rows, work);
    }
    free((void *)work->first_rows);
    free(work->labels_before);
    free(work->code_of_entry);
    return fits;
}

static bool is_two_capitals(span text) {
    return text.length == 2 && strspn(text.at, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 2;
}

/* R quotes its texts and leaves NA bare, so there NA is missing. Among bare codes, nothing tells. */
static bool check_for_namibia(const collector *rows, column_builder *column, const column_statistics *seen,
                              int32_t levels) {
    if (seen->first_row_of[BARE_NA_CELL] == NO_ROW || !seen->has_unquoted_label)
        return true;
    bool has_code = false;
    for (int32_t code = 0; code < levels; code++) {
        const span label = dictionary_text(column->labels, column->entry_of_code[code]);
        if (is_two_capitals(label))
            has_code = true;
        else if (!is_missing_number(label, &rows->context->options->read))
            return true;
    }
    return !has_code ||
           set_column_fault(
               rows, column, &column->code_fault, seen->first_row_of[BARE_NA_CELL],
               "NA among codes of two capitals may be a code, such as Namibia's; give --as-text %s if "
               "it is, or --na NA if it marks a missing value",
               excerpt_of(span_of(column->schema->name)).text);
}

static bool finish_codes(collector *rows, column_builder *column, const column_statistics *seen,
                         table_column *finished) {
    const int64_t widest = smaller(4 * rows->rows + 65536, INT32_MAX);
    finished->codes = column->codes;
    finished->has_missing_code = seen->has_missing_code;
    finished->codes_round_numbers = column->schema->time.unit == IN_DAYS;
    if (dictionary_extent(column->labels) == 0 && (int64_t)seen->greatest_id - seen->least_id < widest) {
        /* A narrow range makes combined effects cheap, but costs a pass. */
        const bool shifts = seen->greatest_id >= 1 << 12 && seen->least_id > seen->greatest_id / 2;
        column->first_id = shifts || seen->greatest_id >= widest ? seen->least_id : 0;
        if (column->first_id > 0)
            parallel_for(rows->context->pool, rows->rows, GRAIN, shift_ids, column);
        finished->code_range = seen->greatest_id - column->first_id + 1;
        return true;
    }
    if (!decode_labels(rows, column, &finished->has_missing_code))
        return false;
    label_numbering work = {.rows = rows, .column = column};
    if (seen->greatest_id >= 0)
        parallel_for(rows->context->pool, rows->rows, GRAIN, intern_ids, &work);
    if (work.failed)
        return false;
    dictionary_seal(column->labels);
    const bool is_identifier = column->uses & USE_CODES || is_mostly_text(rows, seen);
    if (!column->schema->is_verbatim &&
        !review_spellings(rows, column, is_identifier && !has_stored_strings(column),
                          &finished->has_missing_code))
        return false;
    return number_labels(&work, &finished->code_range) &&
           check_for_namibia(rows, column, seen, finished->code_range);
}

/* ---- Numbers or text ---- */

/* Most cells are text, and so are most levels: neither "n.a." among numbers, nor "$1,200", nor "1.05 e"
 * makes categories. */
static bool is_text(const collector *rows, const column_builder *column, const column_statistics *seen,
                    int32_t levels) {
    if (!column->entry_of_code || !is_mostly_text(rows, seen) ||
        (column->codes_texts_only && numeric_cells(rows, seen) + seen->truths > 0))
        return false;
    int64_t numeric_levels = 0;
    const flagging numeric = levels > FEW_LEVELS ? FLAGGED_WHOLE : FLAGGED_FRACTION;
    for (int32_t code = 0; code < levels; code++) {
        const span label = dictionary_text(column->labels, column->entry_of_code[code]);
        numeric_levels += resembles_number(label) || flagging_of(label) >= numeric;
    }
    return 2 * numeric_levels <= levels;
}

static bool blame_first_text(const collector *rows, column_builder *column, const column_statistics *seen) {
    const span text = span_of(seen->first_text.text);
    double value = 0;
    const bool is_a_matter_of_marks = parse_number(text, '.', &value) || parse_number(text, ',', &value);
    return set_column_fault(
        rows, column, &column->number_fault, seen->first_row_of[TEXT_CELL], "'%s' %s", text.at,
        is_a_matter_of_marks     ? "leaves the decimal mark in doubt; give --decimal . or --decimal ,"
        : resembles_number(text) ? "is not a plain number"
        : flagging_of(text)
            ? "is a number with a flag or a unit; remove those, or use factor() for categories"
            : "is not a number; use --na if it marks a missing value, or factor() for categories");
}

/* A spreadsheet's accounting format shows every zero as a dash. Beside one plain zero, dashes are missing. */
static bool check_dashes(const collector *rows, column_builder *column, const column_statistics *seen) {
    if (seen->first_row_of[DASH_CELL] == NO_ROW)
        return true;
    for (int64_t row = 0; row < rows->rows; row++)
        if (column->numbers[row] == 0)
            return true;
    return set_column_fault(
        rows, column, &column->number_fault, seen->first_row_of[DASH_CELL],
        "'-' in a column with no 0 may be a spreadsheet's zero; give --na - if it marks a "
        "missing value, or else write it as 0");
}

fereg_status finish_column(collector *rows, column_builder *column, table_column *finished,
                           fereg_error *error) {
    const column_statistics seen = merged_statistics(rows, column);
    finished->levels = column;
    if (column->has_codes && !finish_codes(rows, column, &seen, finished))
        return fail_without_room_for_labels(rows, error);
    finished->code_fault = column->code_fault;
    finished->is_text = column->uses & USE_NUMBERS_OR_TEXT &&
                        (column->schema->is_verbatim || is_text(rows, column, &seen, finished->code_range));
    const bool is_numeric = seen.texts == 0 || seen.truths + seen.gaps == rows->rows;
    if (!(is_numeric ? check_dashes(rows, column, &seen) : blame_first_text(rows, column, &seen)))
        return FAIL_NO_MEMORY(error);
    finished->number_fault = column->number_fault;
    if (!column->number_fault) {
        finished->numbers = column->numbers;
        finished->long_wholes = column->long_wholes;
        finished->has_non_finite = seen.gaps > 0;
        finished->is_positive = seen.gaps == 0 && seen.positives == rows->rows;
        finished->is_logical = finished->is_text && seen.truths > 0;
    }
    return FEREG_OK;
}
