#include "io/csv/layout.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text/number.h"
#include "io/bounds.h"
#include "io/csv/footer.h"
#include "io/csv/sample.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FIRST_HEAD_BYTES = 64 << 10, ENOUGH_RECORDS = 32 };

typedef struct {
    source *input;
    const run_context *context;
    span head;
    buffer ended; /* holds `head` if that is the whole file, with a newline after it */
    bool is_whole;
    span text; /* past the byte-order mark, a sep= line and the lines to skip */
    int64_t lines_above;
    record_sample sample;
} detection;

/* The one that gives most records one width. A comma loses a tie, as it also occurs in numbers and in prose;
 * a space wins only where nothing else divides the lines. */
static char guess_delimiter(record_sample *sample, span text) {
    char best = ',';
    int most = 0;
    for (const char *candidate = "\t;|, "; *candidate && (*candidate != ' ' || most == 0); candidate++) {
        if (!memchr(text.at, *candidate, text.length))
            continue;
        take_sample(sample, text, *candidate, 2 * ENOUGH_RECORDS);
        if (sample->usual_width > 1 && sample->usual_count > most) {
            most = sample->usual_count;
            best = *candidate;
        }
    }
    return best;
}

static bool skip_line(span *text) {
    for (size_t i = 0; i < text->length; i++) {
        if (text->at[i] == '\n' || text->at[i] == '\r') {
            *text = span_after(*text, i);
            return take_prefix(text, "\r\n") || take_prefix(text, "\n") || take_prefix(text, "\r");
        }
    }
    text->length = 0;
    return false;
}

fereg_status refuse_nul(span text, const char *file, int64_t first_line, fereg_error *error) {
    const char *nul = memchr(text.at, '\0', text.length);
    if (!nul)
        return FEREG_OK;
    for (text = span_between(text.at, nul); skip_line(&text);)
        first_line++;
    return FAIL(error, FEREG_BAD_DATA,
                "%s, line %" PRId64 " has a NUL character: the file is damaged, or is not text", file,
                first_line);
}

/* Gives the delimiter that Excel's sep= line names, or 0. */
static char skip_preamble(detection *work) {
    const read_options *options = &work->context->options->read;
    work->text = work->head;
    while (take_prefix(&work->text, "\ufeff"))
        continue;
    span line = work->text;
    take_prefix(&line, "\"");
    const bool names_one = take_prefix(&line, "sep=") && line.length >= 2 && !strchr("\"\r\n", line.at[0]) &&
                           (line.at[1] == line.at[0] || strchr("\"\r\n", line.at[1]));
    const int64_t skipped = larger(options->has_skip ? options->skip : 0, names_one);
    for (work->lines_above = 0; work->lines_above < skipped && skip_line(&work->text);)
        work->lines_above++;
    return (char)(names_one ? line.at[0] : 0);
}

static fereg_status sample_head(detection *work, size_t size, csv_dialect *dialect, fereg_error *error) {
    span head;
    TRY(source_peek(work->input, size, &head, error));
    TRY(refuse_nul(head, source_name(work->input), 1, error));
    work->is_whole = head.length < size;
    if (work->is_whole &&
        !(buffer_append(&work->ended, head.at, head.length) && buffer_append(&work->ended, "\n", 1)))
        return FAIL_NO_MEMORY(error);
    work->head = work->is_whole ? buffer_span(&work->ended) : head;
    const read_options *options = &work->context->options->read;
    const char named = skip_preamble(work), chosen = options->delimiter;
    if (work->is_whole)
        TRY(drop_chosen_footer(&work->text, source_name(work->input), options, error));
    dialect->delimiter = (char)(chosen ? chosen : named ? named : guess_delimiter(&work->sample, work->text));
    take_sample(&work->sample, work->text, dialect->delimiter, SAMPLED_RECORDS);
    return work->sample.outcome == RECORD_NO_MEMORY ? FAIL_NO_MEMORY(error) : FEREG_OK;
}

static char usual_newline(const record_sample *sample) {
    int returns = 0;
    for (int i = 1; i <= sample->count; i++)
        returns += sample->records[i].start[-1] == '\r' ? 1 : -1;
    return returns > 0 ? '\r' : '\n';
}

static int64_t estimate_rows(const detection *work, const csv_layout *layout) {
    const int64_t size = source_size(work->input), seen = (int64_t)work->head.length - layout->first_byte;
    const char *at = work->head.at + layout->first_byte, *end = work->head.at + work->head.length;
    int64_t lines = 1;
    for (; (at = memchr(at, layout->dialect.newline, (size_t)(end - at))); at++)
        lines++;
    return size < 0
               ? -1
               : (int64_t)((double)lines * (double)(size - layout->first_byte) / (double)larger(seen, 1));
}

static fereg_status fail_without_header(const detection *work, fereg_error *error) {
    const char *file = source_name(work->input);
    const record *unread = work->sample.records;
    if (work->is_whole && unread->start == work->text.at + work->text.length)
        return FAIL(error, FEREG_BAD_DATA, "%s is empty%s", file,
                    work->lines_above ? " after the lines skipped" : "");
    if (work->is_whole || work->sample.outcome == RECORD_STRAY_QUOTE)
        return FAIL(error, FEREG_BAD_DATA,
                    "%s, line %" PRId64 ": a quote is opened and not closed; if the line is "
                    "a title, give --skip",
                    file, work->lines_above + unread->line + 1);
    return FAIL(error, FEREG_BAD_DATA, "%s: the header does not end within %d MiB, which is the limit", file,
                MAX_RECORD_MEBIBYTES);
}

/* Lines below the table would be taken for the shape and the types of its rows. */
static void forget_footer(record_sample *sample, int first_row) {
    for (const record *last = &sample->records[sample->count - 1];
         sample->count > first_row + 1 &&
         (last->count != sample->usual_width || (last->reach == 1 && last->count > 1));
         last--)
        sample->count--;
}

static void report_header(const detection *work, int header, bool has_unnamed) {
    const char *file = source_name(work->input);
    const record *names = &work->sample.records[header];
    const int64_t line = work->lines_above + names->line + 1;
    size_t numbers = 0;
    for (size_t cell = 0; cell < names->reach; cell++)
        numbers += resembles_number(sampled_text(&work->sample, header, cell));
    if (numbers == names->reach)
        report_note(work->context, FEREG_NOTE,
                    "%s: the names on line %" PRId64 " are all numbers; if they are data, give --no-header",
                    file, line);
    if (header > 0)
        report_note(work->context, FEREG_DETAIL, "%s: the header is on line %" PRId64, file, line);
    if (has_unnamed)
        report_note(work->context, FEREG_NOTE,
                    "%s: the header has one name too few; taking the first column as row names", file);
}

static fereg_status lay_out(detection *work, csv_layout *layout, file_schema *schema, fereg_error *error) {
    record_sample *sample = &work->sample;
    csv_dialect *dialect = &layout->dialect;
    const read_options *options = &work->context->options->read;
    const int header = options->no_header ? -1 : options->has_skip ? 0 : find_header(sample);
    dialect->newline = usual_newline(sample);
    if (work->is_whole)
        forget_footer(sample, header + 1);
    const bool has_unnamed = header >= 0 && has_row_names(sample, header);
    if (header >= 0)
        measure_rows(sample, header, has_unnamed, dialect);
    else
        dialect->width = dialect->named_columns = dialect->filled_columns = (int)sample->usual_width;
    if (dialect->width > MAX_COLUMNS)
        return FAIL(error, FEREG_BAD_DATA, "%s has %d columns; the limit is %d", source_name(work->input),
                    dialect->width, MAX_COLUMNS);
    layout->first_byte = sample->records[header + 1].start - work->head.at;
    layout->first_line = work->lines_above + sample->records[header + 1].line + 1;
    const text_outcome names =
        name_columns(sample, header, has_unnamed, dialect->width, options->encoding, schema);
    if (names == TEXT_NO_MEMORY)
        return FAIL_NO_MEMORY(error);
    if (names != TEXT_WAS_UTF8 && !options->encoding)
        report_note(work->context, FEREG_NOTE,
                    "%s: names that are not UTF-8 are read as " ASSUMED_ENCODING "; --encoding names another",
                    source_name(work->input));
    detect_column_types(sample, header + 1, dialect->delimiter, options, schema);
    schema->expected_rows = estimate_rows(work, layout);
    if (header >= 0)
        report_header(work, header, has_unnamed);
    return FEREG_OK;
}

static fereg_status detect(detection *work, csv_layout *layout, file_schema *schema, fereg_error *error) {
    for (size_t size = FIRST_HEAD_BYTES;; size *= 16) {
        TRY(sample_head(work, size, &layout->dialect, error));
        if (work->is_whole || work->sample.count >= ENOUGH_RECORDS || size >= MAX_RECORD_BYTES)
            break;
    }
    return work->sample.count == 0 ? fail_without_header(work, error) : lay_out(work, layout, schema, error);
}

fereg_status detect_layout(source *input, const run_context *context, csv_layout *layout, file_schema *schema,
                           fereg_error *error) {
    detection work = {.input = input, .context = context};
    const fereg_status status = detect(&work, layout, schema, error);
    buffer_free(&work.ended);
    cell_list_free(&work.sample.cells);
    return status;
}
