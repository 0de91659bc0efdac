#include "io/csv/records.h"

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
