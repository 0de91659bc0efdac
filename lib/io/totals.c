#include "io/totals.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* ---- By its label ---- */

static const char *const SUMMARY_WORDS[] = {"TOTAL", "TOTALS",  "GRAND TOTAL", "SUM",
                                            "MEAN",  "AVERAGE", "SUMME",       "GESAMT"};

static summary_words word_of(span text) {
    take_suffix(&text, ":");
    for (size_t i = 0; i < COUNT_OF(SUMMARY_WORDS) && text.length > 0; i++)
        if ((text.at[0] & ~' ') == SUMMARY_WORDS[i][0] && is_word(text, SUMMARY_WORDS[i]))
            return 1U << i;
    return 0;
}

static bool is_letter(char byte) {
    return (byte | ' ') >= 'a' && (byte | ' ') <= 'z';
}

/* Cuts the text into phrases of letters and spaces, which is cheaper than finding its cells. */
summary_words possible_summary_words(span text) {
    summary_words found = 0;
    for (const char *at = text.at, *end = at + text.length; at < end; at++) {
        const char *phrase = at;
        while (at < end && (is_letter(*at) || *at == ' '))
            at++;
        if (at > phrase)
            found |= word_of(trim(span_between(phrase, at)));
    }
    return found;
}

/* The first byte rules out an identifier, which is what most of these cells are. */
static summary_words word_in_cell(span cell) {
    return is_digit(cell.at[0]) ? 0 : word_of(content_of(cell).text);
}

summary_words find_summary_words(const cell_grid *grid, const file_schema *schema) {
    summary_words found = 0;
    for (int column = 0; column < grid->width; column++)
        if (column == 0 || schema->columns[column].likely != LIKELY_NUMERIC)
            for (int32_t row = 0; row < grid->rows; row++)
                found |= word_in_cell(cell_at(grid, row, column));
    return found;
}

/* The first cell that is neither missing nor a number. */
static span label_of(const cell_grid *row, const read_options *options) {
    for (int column = 0; column < row->width; column++) {
        const span text = content_of(cell_at(row, 0, column)).text;
        if (!is_missing_number(text, options) && !resembles_number(text))
            return text;
    }
    return span_of("");
}

/* Whether a column in use has such a word in the last row, and in no other. */
static bool has_new_summary_word(const collector *rows) {
    const int64_t last = rows->rows - 1;
    for (const column_builder *column = rows->columns; column < rows->columns + rows->column_count;
         column++) {
        if (!column->has_codes || column->codes[last] >= MISSING_CODE)
            continue;
        const int32_t entry = code_of_entry(column->codes[last]);
        if (dictionary_first_row(column->labels, entry) == last &&
            word_of(trim(dictionary_text(column->labels, entry))))
            return true;
    }
    return false;
}

/* ---- By its numbers ---- */

typedef struct {
    const cell_grid *cells; /* NULL if it has been collected, as the last of the rows */
    int width;
    int64_t place;
    bool is_called_summary;
} last_row;

enum { NO_EVIDENCE, IS_NO_SUM, IS_THE_SUM };

/* In a column of rare events, a last 1 is often the sum of the ones above. */
static bool has_enough_terms(const column_builder *column, int64_t rows) {
    enum { FEWEST_TERMS = 5 };
    int terms = 0;
    for (int64_t row = 0; row < rows && terms < FEWEST_TERMS; row++)
        terms += isfinite(column->numbers[row]) && column->numbers[row] != 0;
    return terms == FEWEST_TERMS;
}

static uint8_t weigh_column(const collector *rows, const column_builder *column, const last_row *last) {
    const column_statistics seen = merged_statistics(rows, column);
    const bool is_kept_as_text =
        column->schema->is_verbatim && !(column->uses & (USE_NUMBERS | USE_ALL_DIGITS));
    if (is_kept_as_text || column->schema->time.unit != NOT_A_TIME ||
        numeric_cells(rows, &seen) <= seen.texts)
        return NO_EVIDENCE;
    const int64_t rows_above = rows->rows - !last->cells;
    double value = last->cells ? 0 : column->numbers[rows_above];
    const double sum = seen.sum - value;
    if (last->cells && !parse_number(content_of(cell_at(last->cells, 0, column->index)).text,
                                     column->schema->decimal_mark, &value))
        return IS_NO_SUM;
    const bool is_sum = value != 0 && isfinite(sum) && fabs(value - sum) <= 0.001 * fabs(sum) &&
                        has_enough_terms(column, rows_above);
    return is_sum ? IS_THE_SUM : IS_NO_SUM;
}

/* The columns of earlier passes count too. */
static bool is_row_of_sums(uint8_t *evidence, const collector *rows, const last_row *last) {
    for (const column_builder *column = rows->columns; column < rows->columns + rows->column_count; column++)
        if (column->has_numbers)
            evidence[column->index] = weigh_column(rows, column, last);
    int columns = 0, sums = 0;
    for (int i = 0; i < last->width; i++) {
        columns += evidence[i] != NO_EVIDENCE;
        sums += evidence[i] == IS_THE_SUM;
    }
    return sums >= 2 || (sums == 1 && columns == 1);
}

/* ---- Both ---- */

static fereg_status refuse_last_row(const collector *rows, const last_row *last, const char *cause,
                                    fereg_error *error) {
    return FAIL(error, FEREG_BAD_DATA,
                "%s, %s %" PRId64 ": %s; give --skip-footer with the number of %ss from there on, or "
                "--skip-footer 0 if the row is data",
                rows->file, rows->place_word, last->place, cause, rows->place_word);
}

static fereg_status judge(totals_search *search, const collector *rows, const last_row *last,
                          fereg_error *error) {
    const read_options *options = &rows->context->options->read;
    if (search->is_skipped || (options->has_skip_footer && options->skip_footer == 0))
        return FEREG_OK;
    if (!search->evidence && !(search->evidence = calloc((size_t)last->width, sizeof *search->evidence)))
        return FAIL_NO_MEMORY(error);
    const bool is_sums = is_row_of_sums(search->evidence, rows, last);
    if (is_sums && search->is_settled)
        return refuse_last_row(
            rows, last, "the last row is the sum of the others, but earlier models took it as data", error);
    if (!is_sums && last->is_called_summary)
        return refuse_last_row(
            rows, last, "the last row is labelled as a total or a mean, but is not the sum of the others",
            error);
    if (is_sums)
        report_note(rows->context, FEREG_NOTE,
                    "%s: skipping %s %" PRId64
                    ", which holds the totals of the rows above; --skip-footer 0 keeps it",
                    rows->file, rows->place_word, last->place);
    search->is_settled = true;
    search->is_skipped = is_sums;
    return FEREG_OK;
}

fereg_status judge_last_row(totals_search *search, const collector *rows, const cell_grid *last, int64_t line,
                            summary_words earlier, fereg_error *error) {
    if (rows->rows == 0)
        return FEREG_OK;
    const summary_words word = word_of(label_of(last, &rows->context->options->read));
    return judge(search, rows, &(last_row){last, last->width, line, (word & ~earlier) != 0}, error);
}

fereg_status judge_collected_row(totals_search *search, const collector *rows, int width,
                                 fereg_error *error) {
    if (rows->rows < 2)
        return FEREG_OK;
    return judge(search, rows, &(last_row){NULL, width, rows->rows, has_new_summary_word(rows)}, error);
}
