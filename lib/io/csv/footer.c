#include "io/csv/footer.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text/number.h"
#include "io/bounds.h"

#include <inttypes.h>

/* Fuzzers build with a tiny one. */
#ifndef FOOTER_BYTES
#define FOOTER_BYTES (64 << 10)
#endif

enum { MOST_SUSPECTED_LINES = 30, PROSE_SPACES = 4, TOTALS_ROWS = 3, TELLING_ROWS = 32 };

size_t footer_reach(const read_options *options) {
    return (size_t)smaller(FOOTER_BYTES + (int64_t)options->skip_footer * (FOOTER_BYTES / 16),
                           MAX_RECORD_BYTES);
}

/* Takes the last line, with its end, off a text that is not empty. */
static span take_last_line(span *text) {
    const span whole = *text;
    take_suffix(text, "\n");
    take_suffix(text, "\r");
    while (text->length > 0 && text->at[text->length - 1] != '\n' && text->at[text->length - 1] != '\r')
        text->length--;
    return span_after(whole, text->length);
}

fereg_status drop_chosen_footer(span *text, const char *file, const read_options *options,
                                fereg_error *error) {
    const size_t length = text->length;
    int dropped = 0;
    while (dropped < options->skip_footer && text->length > 0)
        dropped += trim(take_last_line(text)).length > 0 || dropped > 0;
    if (length - text->length >= footer_reach(options))
        return FAIL(error, FEREG_BAD_DATA,
                    "%s: the lines of --skip-footer are longer than %zu KiB, which is the limit", file,
                    footer_reach(options) >> 10);
    return dropped == options->skip_footer && (text->length > 0 || dropped == 0)
               ? FEREG_OK
               : FAIL(error, FEREG_BAD_DATA, "%s: --skip-footer %d leaves no rows", file,
                      options->skip_footer);
}

/* ---- Telling text from rows ---- */

static bool is_prose(span text) {
    int spaces = 0;
    for (size_t i = 0; i < text.length; i++)
        spaces += text.at[i] == ' ';
    return spaces >= PROSE_SPACES || memmem(text.at, text.length, ": ", 2) || take_suffix(&text, ":") ||
           take_prefix(&text, "#") || take_prefix(&text, "*") || take_prefix(&text, "©");
}

static bool begins_with_digit(span text) {
    take_prefix(&text, "-");
    take_prefix(&text, ".");
    return text.length > 0 && is_digit(text.at[0]);
}

/* Whether a number, a date or a mark of a missing value could have been cut to that. */
static bool may_begin_a_number(span text, const read_options *options) {
    const span words = span_of("#N/A NaN NULL null nan n/a -Infinity -infinity -.");
    return begins_with_digit(text) || is_missing_number(text, options) ||
           memmem(words.at, words.length, text.at, text.length);
}

typedef struct {
    int filled, numbers;
    span first;
} line_content;

static void add_cell(line_content *line, span cell, size_t column) {
    const span text = content_of(cell).text;
    if (column == 0)
        line->first = text;
    line->filled += text.length > 0;
    line->numbers += resembles_number(text);
}

typedef struct {
    const file_end *end;
    bool rows_begin_with_digits;
} table_look;

/* Where rows begin with digits, text gives itself away. Otherwise it takes a gap above, or prose; both if the
 * line has a number. Prose could be a long name, so it does not count in a line that `may_be_cut`. */
static bool is_text(line_content line, bool is_set_apart, bool may_be_cut, const table_look *look) {
    if (line.first.length == 0 || 2 * line.numbers > line.filled)
        return line.filled == 0 || (is_set_apart && line.numbers == 0);
    if (is_set_apart || (look->rows_begin_with_digits && !may_begin_a_number(line.first, look->end->options)))
        return line.numbers == 0 || is_prose(line.first);
    return line.numbers == 0 && is_prose(line.first) && !may_be_cut;
}

/* Whether all records of `rest` are text. The first such line sets the others apart. */
static bool is_all_text(span rest, bool is_set_apart, const table_look *look) {
    record_reader reader;
    cell_list cells = {0};
    record found;
    bool all = true;
    record_reader_open(&reader, rest, look->end->dialect->delimiter);
    for (; all && read_record(&reader, &cells, &found) == RECORD_READ; is_set_apart = true) {
        line_content line = {0};
        for (size_t i = 0; i < found.reach; i++)
            add_cell(&line, listed_cell(&cells, i), i);
        all = is_text(line, is_set_apart, look->end->lacks_newline && reader.rest.length == 0, look);
        truncate_cells(&cells, 0);
    }
    record_reader_close(&reader);
    cell_list_free(&cells);
    return all && reader.rest.length == 0;
}

/* ---- The block's last rows ---- */

static int32_t line_of(const cell_grid *grid, int32_t row) {
    return grid->lines ? grid->lines[row] : row;
}

/* Whether blank lines part `line` from the row before `row`, in a table that has none between its rows. */
static bool follows_a_gap(const cell_grid *grid, int32_t row, int32_t line) {
    if (row < 2 || line_of(grid, row - 1) != line_of(grid, row - 2) + 1)
        return false;
    for (int column = 0; column < grid->width; column++) {
        const span cell = cell_at(grid, row - 1, column);
        if (memchr(cell.at, '\n', cell.length) || memchr(cell.at, '\r', cell.length))
            return false;
    }
    return line > line_of(grid, row - 1) + 1;
}

static line_content content_of_row(const cell_grid *grid, int32_t row) {
    line_content line = {0};
    for (int column = 0; column < grid->width; column++)
        add_cell(&line, cell_at(grid, row, column), (size_t)column);
    return line;
}

/* The first rows would not tell: sorted codes begin with digits, and end with letters. */
static bool last_rows_begin_with_digits(const cell_grid *grid, const read_options *options) {
    int count = 0;
    for (int32_t row = grid->rows - 1; row >= 0 && count < TELLING_ROWS; row--) {
        const line_content line = content_of_row(grid, row);
        if (line.filled < 2 || is_missing_number(line.first, options))
            continue;
        if (!begins_with_digit(line.first))
            return false;
        count++;
    }
    return count > 0;
}

/* Spreadsheets pad their notes to the table's width, so these are rows with only a first cell. */
static int32_t first_padded_note(const cell_grid *grid, const table_look *look) {
    int32_t first = grid->rows;
    for (int32_t row = grid->rows - 1; grid->width > 1 && row > 0; row--) {
        const line_content line = content_of_row(grid, row);
        if (line.filled > 1 || line.first.length == 0 || !is_text(line, true, false, look))
            break;
        if (is_text(line, follows_a_gap(grid, row, line_of(grid, row)), false, look))
            first = row;
    }
    return first;
}

static bool names_totals(span text) {
    static const char *const WORDS[] = {"total", "totals",  "grand total", "sum",
                                        "mean",  "average", "summe",       "gesamt"};
    take_suffix(&text, ":");
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (equal_ignoring_case(text, span_of(WORDS[i])))
            return true;
    return false;
}

/* Among the last few rows, one whose first cell is such a word, and that no earlier row has; or else -1. */
static int32_t find_totals(const cell_grid *grid) {
    for (int32_t row = (int32_t)larger(grid->rows - TOTALS_ROWS, 1); row < grid->rows; row++) {
        const span name = content_of(cell_at(grid, row, 0)).text;
        if (!names_totals(name))
            continue;
        for (int32_t earlier = 0; earlier < row; earlier++)
            if (spans_equal(name, content_of(cell_at(grid, earlier, 0)).text))
                return -1;
        return row;
    }
    return -1;
}

footer drop_footer(csv_block *block, span text, int64_t first_line, const file_end *end) {
    cell_grid *grid = &block->grid;
    span rest = span_after(text, block->consumed), line = {0};
    if (rest.length > FOOTER_BYTES || block->fault == BLOCK_NO_MEMORY)
        return (footer){0};
    const table_look look = {end, last_rows_begin_with_digits(grid, end->options)};
    const int32_t rows = first_padded_note(grid, &look);
    const bool is_footer =
        is_all_text(rest, rows < grid->rows || follows_a_gap(grid, rows, block->lines), &look);
    int lines = 0;
    for (; rest.length > 0; lines++)
        line = take_last_line(&rest);
    if (!is_footer)
        return (footer){.is_suspected = lines <= MOST_SUSPECTED_LINES};
    footer found = {0};
    if (rows < grid->rows)
        found = (footer){first_line + line_of(grid, rows),
                         .skipped_text = excerpt_of(content_of(cell_at(grid, rows, 0)).text)};
    else if (lines > 0)
        found = (footer){first_line + block->lines, .skipped_text = excerpt_of(trim(line))};
    grid->rows = rows;
    block->consumed = text.length;
    block->fault = BLOCK_SOUND;
    const int32_t totals = find_totals(grid);
    found.totals_line = totals < 0 ? 0 : first_line + line_of(grid, totals);
    return found;
}

void report_footer(const footer *found, const char *file, const run_context *context) {
    if (found->skipped_line > 0)
        report_note(context, FEREG_NOTE,
                    "%s: skipping the text below the table, from line %" PRId64 " on: '%s'", file,
                    found->skipped_line, found->skipped_text.text);
    if (found->totals_line > 0)
        report_note(context, FEREG_WARNING,
                    "%s, line %" PRId64
                    " looks like a summary of the other rows, but is read as one of them; "
                    "--skip-footer leaves out the last lines",
                    file, found->totals_line);
}
