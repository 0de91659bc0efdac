/* Finds each column's decimal mark, and whether it looks like numbers or like text. */
#include "base/text/number.h"
#include "io/csv/layout.h"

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

static column_look look_of(const record_sample *sample, int first_row, size_t column, char mark,
                           const read_options *options) {
    int numbers = 0;
    for (int index = first_row; index < sample->count && numbers < CONVINCING_NUMBERS; index++) {
        const span text = sampled_text(sample, index, column);
        double value = 0;
        if (is_missing_number(text, options))
            continue;
        if (!parse_number(text, mark, &value))
            return LOOKS_TEXTUAL;
        numbers++;
    }
    return numbers > 0 ? LOOKS_NUMERIC : LOOKS_EMPTY;
}

/* A column's own cells decide, then the other columns'. Failing both, a comma-separated file has points. */
void look_at_columns(const record_sample *sample, int first_row, char delimiter, const read_options *options,
                     file_outline *outline) {
    int file_votes = 0;
    for (int i = 0; i < outline->column_count; i++) {
        const int votes = options->decimal ? 0 : vote_on_mark(sample, first_row, (size_t)i);
        outline->columns[i].decimal_mark = mark_for(votes, options->decimal);
        file_votes += votes;
    }
    const char usual = mark_for(file_votes, delimiter == ',' ? '.' : UNKNOWN_MARK);
    for (int i = 0; i < outline->column_count; i++) {
        column_outline *column = &outline->columns[i];
        if (column->decimal_mark == UNKNOWN_MARK)
            column->decimal_mark = usual;
        column->look = look_of(sample, first_row, (size_t)i, column->decimal_mark, options);
    }
}
