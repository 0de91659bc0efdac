#include "io/csv/sample.h"

#include "base/text/number.h"
#include "base/text/number_text.h"

#include <stdlib.h>

static void find_usual_width(record_sample *sample) {
    sample->usual_width = 0;
    sample->usual_count = 0;
    for (int i = 0; i < sample->count; i++) {
        const size_t width = sample->records[i].count;
        int count = 0;
        for (int other = i; width != sample->usual_width && other < sample->count; other++)
            count += sample->records[other].count == width;
        if (count > sample->usual_count || (count == sample->usual_count && width > sample->usual_width)) {
            sample->usual_count = count;
            sample->usual_width = width;
        }
    }
}

void take_sample(record_sample *sample, span text, char delimiter, int most) {
    record_reader reader;
    record_reader_open(&reader, text, delimiter);
    truncate_cells(&sample->cells, 0);
    for (sample->count = 0; sample->count < most;) {
        record *found = &sample->records[sample->count];
        sample->outcome = read_record(&reader, &sample->cells, found);
        if (sample->outcome != RECORD_READ)
            break;
        sample->count += found->reach > 0;
    }
    sample->records[sample->count] = (record){.line = reader.line, .start = reader.rest.at};
    record_reader_close(&reader);
    find_usual_width(sample);
}

/* ---- The header, among titles above it and rows below it ---- */

typedef struct {
    size_t filled;
    bool has_number;
} record_content;

static record_content content_of_record(const record_sample *sample, int index) {
    record_content found = {0};
    for (size_t cell = 0; cell < sample->records[index].reach; cell++) {
        const span text = sampled_text(sample, index, cell);
        found.filled += !is_usual_missing_mark(text);
        found.has_number = found.has_number || resembles_number(text);
    }
    return found;
}

/* The fullest record above the first that is mostly filled and has a number. Where there is no such record,
 * or all above it are mostly empty, it is the first that is mostly filled. A wrong guess cannot pass
 * unnoticed, as the models' names would not be found. */
int find_header(const record_sample *sample) {
    const size_t width = sample->usual_width;
    int first_filled = -1, fullest = -1;
    size_t most = 0;
    for (int index = 0; index < sample->count; index++) {
        const record *found = &sample->records[index];
        const record_content content = content_of_record(sample, index);
        if (2 * content.filled <= width || (found->reach > width && index > 0))
            continue;
        first_filled = first_filled < 0 ? index : first_filled;
        if (content.has_number && found->count == width)
            return fullest < 0 ? first_filled : fullest;
        if (content.filled > most && found->reach <= width) {
            most = content.filled;
            fullest = index;
        }
    }
    return first_filled < 0 ? 0 : first_filled;
}

/* Row names differ from each other. A row with one cell too many is more likely a fault. */
bool has_row_names(const record_sample *sample, int header) {
    const size_t width = sample->records[header].count + 1;
    bool last_is_used = false;
    double before = 0, value = 0;
    for (int index = header + 1; index < sample->count; index++) {
        const record *found = &sample->records[index];
        const span name = sampled_text(sample, index, 0);
        if (found->count != width)
            return false;
        if (!is_quoted(listed_cell(&sample->cells, found->first)) && parse_number(name, '.', &value)) {
            if (value <= before)
                return false;
            before = value;
        }
        for (int earlier = header + 1; earlier < index; earlier++)
            if (spans_equal(name, sampled_text(sample, earlier, 0)))
                return false;
        last_is_used |= found->reach == width;
    }
    return last_is_used && sample->count > header + 2;
}

/* A delimiter at the end of the header or of the rows makes a column without a name. */
void measure_rows(const record_sample *sample, int header, size_t unnamed, csv_dialect *dialect) {
    const record *names = &sample->records[header], *last = &sample->records[sample->count - 1];
    const size_t named = unnamed + names->reach;
    const bool rows_are_padded =
        last->count == sample->usual_width && last->count > named && last->reach <= named;
    const bool rows_are_shorter = last->count >= named && last->count < names->count;
    dialect->width = (int)(rows_are_padded || rows_are_shorter ? last->count : unnamed + names->count);
    dialect->named_columns = (int)named;
    dialect->filled_columns = (int)(unnamed + names->count);
}

/* A name that cannot be decoded is no fault, as no model need use it. */
text_outcome name_columns(const record_sample *sample, int header, size_t unnamed, int width,
                          const char *encoding, file_schema *schema) {
    schema->columns = calloc((size_t)width, sizeof *schema->columns);
    text_decoder decoder = {.encoding = encoding};
    text_outcome worst = TEXT_WAS_UTF8;
    buffer name = {0};
    for (size_t i = 0; schema->columns && i < (size_t)width; i++) {
        char numbered[NUMBER_TEXT_SIZE + 1] = "v";
        span cell = span_of("");
        if (header < 0)
            cell = span_between(numbered, write_integer(numbered + 1, (int64_t)i + 1));
        else if (i >= unnamed && i - unnamed < sample->records[header].count)
            cell = listed_cell(&sample->cells, sample->records[header].first + i - unnamed);
        const text_outcome outcome = decode_cell(&decoder, content_of(cell), &name);
        if (outcome == TEXT_NO_MEMORY || !(schema->columns[i].name = strdup(name.bytes)))
            break;
        schema->columns[i].encoding = encoding;
        worst = outcome > worst ? outcome : worst;
        schema->column_count++;
    }
    text_decoder_close(&decoder);
    buffer_free(&name);
    return schema->column_count == width ? worst : TEXT_NO_MEMORY;
}

/* ---- Decimal marks and types ---- */

/* A few numbers settle a column; one that has none is looked at to the end of the sample. */
enum { CONVINCING_NUMBERS = 24 };

/* Cells that only a point explains, less those that only a comma does. */
static int vote_on_mark(const record_sample *sample, int first_row, size_t column) {
    int votes = 0;
    for (int index = first_row; index < sample->count && votes * votes < CONVINCING_NUMBERS; index++) {
        const span text = sampled_text(sample, index, column);
        if (memchr(text.at, '.', text.length) || memchr(text.at, ',', text.length)) {
            const char mark = implied_mark(text);
            votes += (mark == '.') - (mark == ',');
        }
    }
    return votes;
}

static char mark_for(int votes, char otherwise) {
    return (char)(votes > 0 ? '.' : votes < 0 ? ',' : otherwise);
}

static likely_type likely_type_of(const record_sample *sample, int first_row, size_t column, char mark,
                                  const read_options *options) {
    int numbers = 0;
    for (int index = first_row; index < sample->count && numbers < CONVINCING_NUMBERS; index++) {
        const span text = sampled_text(sample, index, column);
        double value = 0;
        if (is_missing_number(text, options))
            continue;
        if (!parse_number(text, mark, &value))
            return LIKELY_TEXT;
        numbers++;
    }
    return numbers > 0 ? LIKELY_NUMERIC : LIKELY_EMPTY;
}

/* A column's own cells decide, then the other columns'. Failing both, a comma-separated file has points. */
void detect_column_types(const record_sample *sample, int first_row, char delimiter,
                         const read_options *options, file_schema *schema) {
    int file_votes = 0;
    for (int i = 0; i < schema->column_count; i++) {
        const int votes = options->decimal ? 0 : vote_on_mark(sample, first_row, (size_t)i);
        schema->columns[i].decimal_mark = mark_for(votes, options->decimal);
        file_votes += votes;
    }
    const char usual = mark_for(file_votes, delimiter == ',' ? '.' : UNKNOWN_MARK);
    for (int i = 0; i < schema->column_count; i++) {
        column_schema *column = &schema->columns[i];
        if (column->decimal_mark == UNKNOWN_MARK)
            column->decimal_mark = usual;
        column->likely = likely_type_of(sample, first_row, (size_t)i, column->decimal_mark, options);
    }
}
