#include "io/csv/records.h"

#include <assert.h>

/* ---- Lists of cells ---- */

static uint32_t *starts_of(const cell_list *cells) {
    return (uint32_t *)cells->starts.bytes;
}

span listed_cell(const cell_list *cells, size_t index) {
    const uint32_t *start = starts_of(cells) + index;
    return (span){cells->text.bytes + start[0], start[1] - start[0] - 1};
}

void truncate_cells(cell_list *cells, size_t count) {
    assert(count <= cells->count);
    cells->count = count;
    cells->text.size = count > 0 ? starts_of(cells)[count] : 0;
    cells->starts.size = (count > 0 ? count + 1 : 0) * sizeof(uint32_t);
}

bool append_cell(cell_list *cells, span content, bool quoted) {
    buffer *text = &cells->text;
    const size_t most = 2 * content.length + 3;
    if (!buffer_reserve(text, text->size + most) ||
        !buffer_reserve(&cells->starts, (cells->count + 2) * sizeof(uint32_t)))
        return false;
    starts_of(cells)[cells->count++] = (uint32_t)text->size;
    if (quoted)
        text->size += csv_write(text->bytes + text->size, most, content.at, content.length);
    else
        buffer_append(text, content.at, content.length);
    text->bytes[text->size++] = '\n';
    starts_of(cells)[cells->count] = (uint32_t)text->size;
    cells->starts.size = (cells->count + 1) * sizeof(uint32_t);
    return true;
}

void cell_list_free(cell_list *cells) {
    buffer_free(&cells->text);
    buffer_free(&cells->starts);
    cells->count = 0;
}

/* ---- Records ---- */

void record_reader_open(record_reader *reader, span text, char delimiter) {
    *reader = (record_reader){.rest = text};
    csv_init(&reader->parser, CSV_REPALL_NL);
    csv_set_delim(&reader->parser, (unsigned char)delimiter);
    csv_set_blk_size(&reader->parser, 32 << 10);
}

void record_reader_close(record_reader *reader) {
    csv_free(&reader->parser);
}

typedef struct {
    const struct csv_parser *parser;
    cell_list *cells;
    record *found;
    const char *cell_start, *piece;
    bool cell_spans_lines;
    record_outcome outcome;
} record_parse;

static bool has_only_doubled_quotes(span raw) {
    const span inside = inside_quotes(trim(raw));
    for (size_t i = 0; i < inside.length; i++)
        if (inside.at[i] == '"' && (++i == inside.length || inside.at[i] != '"'))
            return false;
    return true;
}

/* libcsv reads on past a quote that closes nothing. Across lines, that would swallow rows. */
static void take_cell(void *content, size_t length, void *state) {
    record_parse *parse = state;
    if (parse->cell_spans_lines && !has_only_doubled_quotes(span_between(parse->cell_start, parse->piece)))
        parse->outcome = RECORD_STRAY_QUOTE;
    else if (!append_cell(parse->cells, (span){content, length}, parse->parser->quoted))
        parse->outcome = RECORD_NO_MEMORY;
    parse->found->count++;
    if (trim((span){content, length}).length > 0)
        parse->found->reach = parse->found->count;
    parse->cell_start = parse->piece + 1;
    parse->cell_spans_lines = false;
}

static void end_record(int terminator, void *state) {
    record_parse *parse = state;
    (void)terminator;
    if (parse->outcome == RECORD_UNFINISHED)
        parse->outcome = RECORD_READ;
}

static bool is_line_end(char byte) {
    return byte == '\n' || byte == '\r';
}

/* Each piece that the parser gets begins with the only byte in it that can end a cell. The parser's `quoted`
 * is then up to date in the callback, and the record's end is known exactly. */
record_outcome read_record(record_reader *reader, cell_list *cells, record *found) {
    const char *at = reader->rest.at, *end = at + reader->rest.length;
    const char delimiter = (char)csv_get_delim(&reader->parser);
    *found = (record){.first = cells->count, .line = reader->line, .start = at};
    record_parse parse = {&reader->parser, cells, found, at, at, false, RECORD_UNFINISHED};
    int32_t lines = 0;
    while (at < end && parse.outcome == RECORD_UNFINISHED) {
        parse.piece = at++;
        while (!is_line_end(*parse.piece) && at < end && *at != delimiter && !is_line_end(*at))
            at++;
        const size_t length = (size_t)(at - parse.piece);
        if (csv_parse(&reader->parser, parse.piece, length, take_cell, end_record, &parse) != length)
            parse.outcome = RECORD_NO_MEMORY;
        if (is_line_end(*parse.piece)) {
            at += *parse.piece == '\r' && at < end && *at == '\n' && parse.outcome == RECORD_READ;
            lines += at[-1] == '\n' || at == end || *at != '\n';
            parse.cell_spans_lines = true;
        }
    }
    if (parse.outcome != RECORD_READ) {
        truncate_cells(cells, found->first);
        return parse.outcome;
    }
    reader->rest = span_between(at, end);
    reader->line += lines;
    return RECORD_READ;
}
