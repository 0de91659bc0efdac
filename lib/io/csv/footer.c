#include "io/csv/footer.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text/number.h"
#include "io/bounds.h"

/* Fuzzers build with a tiny one. */
#ifndef FOOTER_BYTES
#define FOOTER_BYTES (64 << 10)
#endif

enum { SUSPECTED_BYTES = 2 << 10, PROSE_SPACES = 4 };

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

typedef struct {
    span first;
    int filled, numbers;
} line_content;

static void add_cell(line_content *line, span cell, size_t column) {
    const span text = content_of(cell).text;
    if (column == 0)
        line->first = text;
    line->filled += text.length > 0;
    line->numbers += resembles_number(text);
}

/* A sentence may have a number between its commas, as in "Source: Smith, 1958". */
static bool is_text(line_content line) {
    return line.numbers == 0 || (2 * line.numbers <= line.filled && is_prose(line.first));
}

/* Whether blank lines part `line` from the row before `row`, in a table that has none between its rows. */
static bool follows_a_gap(const cell_grid *grid, int32_t row, int32_t line) {
    if (row < 2 || line_of_row(grid, row - 1) != line_of_row(grid, row - 2) + 1)
        return false;
    int32_t last_line = line_of_row(grid, row - 1);
    for (int column = 0; column < grid->width; column++)
        for (span cell = cell_at(grid, row - 1, column); cell.length > 0; cell = span_after(cell, 1))
            last_line += *cell.at == '\n';
    return line > last_line + 1;
}

/* Whether a line that follows the row before `row` and begins with `first` can begin a footer. Prose could be
 * a long name, so it does not count in a line that may be cut. */
static bool stands_out(const cell_grid *grid, int32_t row, int32_t line, span first, bool may_be_cut) {
    const span above = row > 0 ? content_of(cell_at(grid, row - 1, 0)).text : span_of("");
    const bool is_word_below_digits = above.length > 0 && is_digit(*above.at) && first.length > 2 &&
                                      !is_digit(*first.at) && !is_usual_missing_mark(first);
    return is_word_below_digits || (is_prose(first) && !may_be_cut) || follows_a_gap(grid, row, line);
}

/* Spreadsheets pad their notes to the table's width, so these are rows with only a first cell. */
static int32_t first_padded_note(const cell_grid *grid) {
    int32_t first = grid->rows;
    for (int32_t row = grid->rows - 1; grid->width > 1 && row > 0; row--) {
        line_content line = {0};
        for (int column = 0; column < grid->width; column++)
            add_cell(&line, cell_at(grid, row, column), (size_t)column);
        if (line.filled > 1 || line.first.length == 0 || !is_text(line))
            break;
        if (stands_out(grid, row, line_of_row(grid, row), line.first, false))
            first = row;
    }
    return first;
}

/* Whether all records of `rest`, which follows the block's rows, are text. */
static bool is_footer(const csv_block *block, span rest, bool has_begun, const file_end *end) {
    record_reader reader;
    cell_list cells = {0};
    record found;
    bool all = true;
    record_reader_open(&reader, rest, end->dialect->delimiter);
    for (; all && read_record(&reader, &cells, &found) == RECORD_READ; has_begun = true) {
        line_content line = {.first = span_of("")};
        for (size_t i = 0; i < found.reach; i++)
            add_cell(&line, listed_cell(&cells, i), i);
        all = is_text(line) &&
              (has_begun || stands_out(&block->grid, block->grid.rows, block->lines, line.first,
                                       end->lacks_newline && reader.rest.length == 0));
        truncate_cells(&cells, 0);
    }
    record_reader_close(&reader);
    cell_list_free(&cells);
    return all && reader.rest.length == 0;
}

footer drop_footer(csv_block *block, span text, int64_t first_line, const file_end *end) {
    cell_grid *grid = &block->grid;
    const span rest = span_after(text, block->consumed);
    if (rest.length > FOOTER_BYTES || block->fault == BLOCK_NO_MEMORY)
        return (footer){0};
    const int32_t rows = first_padded_note(grid);
    if (!is_footer(block, rest, rows < grid->rows, end))
        return (footer){.is_suspected = rest.length <= SUSPECTED_BYTES};
    footer found = {0};
    if (rows < grid->rows)
        found = (footer){first_line + line_of_row(grid, rows),
                         .skipped_text = excerpt_of(content_of(cell_at(grid, rows, 0)).text)};
    else if (rest.length > 0)
        found = (footer){first_line + block->lines, .skipped_text = excerpt_of(trim(rest))};
    grid->rows = rows;
    block->consumed = text.length;
    block->fault = BLOCK_SOUND;
    return found;
}
