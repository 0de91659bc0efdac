/* Converts cells to numbers and codes, one column at a time within a short run of rows. The fast conversions
 * of plain.h take the cells that they can, and list the rest: marks of a missing value, numbers in other
 * notations, and texts. Nothing is refused here. Each thread only counts what it sees, for finish.c to
 * judge. */
#include "io/cells/convert.h"

#include "base/lettered_missing.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/text/number.h"
#include "io/cells/plain.h"

#include <assert.h>
#include <math.h>

enum { RUN_ROWS = 256 }; /* their text stays in the first-level cache from column to column */

typedef struct {
    collector *rows;
    int thread;
    int32_t first_row;
    column_builder *column;
    cell_run run;
    const span *texts; /* in place of the run's grid */
    int32_t left[RUN_ROWS];
    text_decoder decoder;
    buffer scratch;
} conversion;

static const read_options *options_of(const conversion *work) {
    return &work->rows->context->options->read;
}

static cell_content content_at(const conversion *work, int32_t row) {
    return work->texts ? (cell_content){trim(work->texts[row]), true}
                       : content_of(cell_at(work->run.grid, row, work->run.column));
}

/* Lists all of the run's rows as left. */
static int leave_all(conversion *work) {
    for (int32_t row = work->run.begin; row < work->run.end; row++)
        work->left[row - work->run.begin] = row;
    return work->run.end - work->run.begin;
}

static bool is_numeric_mark(const collector *rows, double value) {
    const double *marks = (const double *)rows->numeric_marks.bytes;
    for (size_t i = 0; i < rows->numeric_marks.size / sizeof *marks; i++)
        if (marks[i] == value)
            return true;
    return false;
}

/* ---- Numbers ---- */

/* Gives the text as it is if memory runs out. */
static span decoded(conversion *work, cell_content content) {
    work->decoder.encoding = work->column->schema->encoding; /* the same for all of a grid's columns */
    return decode_cell(&work->decoder, content, &work->scratch) == TEXT_NO_MEMORY
               ? content.text
               : buffer_span(&work->scratch);
}

/* The user's marks are in UTF-8, whatever the file is in. */
static bool is_mark_once_decoded(conversion *work, cell_content content) {
    const read_options *options = options_of(work);
    bool is_ascii = true;
    for (size_t i = 0; options->missing_marks.count > 0 && i < content.text.length; i++)
        is_ascii &= (unsigned char)content.text.at[i] < 0x80;
    return !is_ascii && is_chosen_missing_mark(decoded(work, content), options);
}

static double convert_odd_number(conversion *work, int32_t row, column_statistics *seen) {
    const cell_content content = content_at(work, row);
    const span text = content.text;
    const bool has_letter = text.length == 2 && text.at[0] == '.' && text.at[1] >= 'a' && text.at[1] <= 'z';
    double value = lettered_missing(has_letter ? (uint64_t)(text.at[1] - 'a' + 1) : 0);
    if (spans_equal(text, span_of("-")) && !is_chosen_missing_mark(text, options_of(work)))
        note_cell(work->column, work->thread, DASH_CELL, work->first_row + row);
    if (is_missing_number(text, options_of(work)) ||
        parse_number(text, work->column->schema->decimal_mark, &value) ||
        is_mark_once_decoded(work, content)) {
        seen->gaps += !isfinite(value);
        return value;
    }
    seen->texts++;
    if (note_cell(work->column, work->thread, TEXT_CELL, work->first_row + row))
        seen->first_text = excerpt_of(decoded(work, content));
    const bool is_true = equal_ignoring_case(text, span_of("true"));
    if (!is_true && !equal_ignoring_case(text, span_of("false")))
        return NAN;
    seen->truths++;
    return is_true;
}

/* The run is still in the first-level cache, where independent partial sums cost next to nothing. */
CLONED_FOR("avx2")
double sum_of_finite(const double *values, int count) {
    typedef double four __attribute__((vector_size(32), aligned(8), may_alias));
    typedef int64_t four_words __attribute__((vector_size(32)));
    four partial[2] = {0};
    int done = 0;
    for (; done + 8 <= count; done += 8) {
        for (int i = 0; i < 2; i++) {
            const four next = ((const four *)(values + done))[i];
            partial[i] += (four)((four_words)next & (next * 0 == 0));
        }
    }
    const four both = partial[0] + partial[1];
    double sum = both[0] + both[1] + both[2] + both[3];
    for (; done < count; done++)
        sum += isfinite(values[done]) ? values[done] : 0;
    return sum;
}

CLONED_FOR("avx2") static int64_t count_positive(const double *values, int count) {
    int64_t positives = 0;
    for (int i = 0; i < count; i++)
        positives += values[i] > 0;
    return positives;
}

static void convert_numbers(conversion *work) {
    const cell_run run = work->run;
    column_statistics *seen = &work->column->statistics[work->thread];
    double *out = work->column->numbers + work->first_row;
    const int left = work->texts ? leave_all(work)
                                 : convert_plain_numbers(run, work->column->schema->decimal_mark,
                                                         work->rows->vectors, out, work->left);
    for (int i = 0; i < left; i++)
        out[work->left[i]] = convert_odd_number(work, work->left[i], seen);
    for (int32_t row = run.begin; work->rows->numeric_marks.size > 0 && row < run.end; row++) {
        if (is_numeric_mark(work->rows, out[row])) {
            out[row] = NAN;
            seen->gaps++;
        }
    }
    for (int32_t row = run.begin; work->column->long_wholes && row < run.end; row++)
        if (is_long(out[row]))
            work->column->long_wholes[work->first_row + row] =
                parse_long_whole(content_at(work, row).text, work->column->schema->decimal_mark);
    seen->positives += count_positive(out + run.begin, run.end - run.begin);
    seen->sum += sum_of_finite(out + run.begin, run.end - run.begin);
}

/* ---- Codes ---- */

bool intern_labels(collector *rows, column_builder *column, int thread, label_query *queries, int count) {
    const int64_t most = (int64_t)pool_threads(rows->context->pool) * MAX_QUERIES;
    for (bool has_room = true; count > 0 && !dictionary_has_room(column->labels, most);) {
        if (!has_room)
            return false;
        pthread_rwlock_unlock(&rows->growth);
        pthread_rwlock_wrlock(&rows->growth);
        has_room = dictionary_make_room(column->labels, most);
        pthread_rwlock_unlock(&rows->growth);
        pthread_rwlock_rdlock(&rows->growth);
    }
    if (!dictionary_intern(column->labels, thread, queries, count))
        return false;
    for (int i = 0; i < count; i++)
        column->codes[queries[i].row] = code_of_entry(queries[i].entry);
    return true;
}

static bool is_missing_label(const conversion *work, cell_content content, int32_t row) {
    if (content.text.length == 0 || is_chosen_missing_mark(content.text, options_of(work)))
        return true;
    if (content.quoted || work->column->schema->is_verbatim || !is_usual_missing_mark(content.text))
        return false;
    if (spans_equal(content.text, span_of("NA")))
        note_cell(work->column, work->thread, BARE_NA_CELL, work->first_row + row);
    return true;
}

/* Labels go to the dictionary in batches, as they are written but for doubled quotes. One that has those ends
 * its batch, as the next will need the same scratch buffer. */
static bool convert_labels(conversion *work, int count) {
    column_builder *column = work->column;
    column_statistics *seen = &column->statistics[work->thread];
    label_query queries[MAX_QUERIES];
    int waiting = 0;
    for (int i = 0; i < count; i++) {
        const int32_t left = work->left[i], row = work->first_row + left;
        cell_content content = work->texts ? (cell_content){work->texts[left], true} : content_at(work, left);
        if (is_missing_label(work, content, left) ||
            (column->codes_texts_only && !isnan(column->numbers[row]))) {
            column->codes[row] = MISSING_CODE;
            seen->has_missing_code = true;
            continue;
        }
        const bool has_quotes =
            content.quoted && !work->texts && memchr(content.text.at, '"', content.text.length);
        if (has_quotes) {
            if (!buffer_reserve(&work->scratch, content.text.length))
                return false;
            content.text = span_between(work->scratch.bytes, write_unquoted(work->scratch.bytes, content));
        }
        seen->has_unquoted_label |= !content.quoted;
        queries[waiting++] = (label_query){.text = content.text, .row = row};
        if (waiting < MAX_QUERIES && !has_quotes)
            continue;
        if (!intern_labels(work->rows, column, work->thread, queries, waiting))
            return false;
        waiting = 0;
    }
    return intern_labels(work->rows, column, work->thread, queries, waiting);
}

CLONED_FOR("avx2")
void note_ids(column_builder *column, int thread, int32_t first_row, int count) {
    column_statistics *seen = &column->statistics[thread];
    const int32_t *codes = column->codes + first_row;
    uint32_t least = (uint32_t)seen->least_id; /* unsigned, so that a missing code is never the least */
    int32_t greatest = seen->greatest_id;
    for (int i = 0; i < count; i++) {
        least = (uint32_t)codes[i] < least ? (uint32_t)codes[i] : least;
        greatest = codes[i] > greatest ? codes[i] : greatest;
    }
    seen->least_id = (int32_t)least;
    seen->greatest_id = greatest;
}

static bool convert_codes(conversion *work) {
    const cell_run run = work->run;
    column_statistics *seen = &work->column->statistics[work->thread];
    int32_t *out = work->column->codes + work->first_row;
    const int left =
        work->texts ? leave_all(work) : convert_plain_ids(run, work->rows->vectors, out, work->left);
    for (int i = 0; i < left; i++)
        out[work->left[i]] = MISSING_CODE;
    for (int32_t row = run.begin; work->rows->numeric_marks.size > 0 && row < run.end; row++) {
        if (out[row] >= 0 && is_numeric_mark(work->rows, out[row])) {
            out[row] = MISSING_CODE;
            seen->has_missing_code = true;
        }
    }
    note_ids(work->column, work->thread, work->first_row + run.begin, run.end - run.begin);
    return left == 0 || convert_labels(work, left);
}

/* ---- Both ---- */

static bool convert_run(conversion *work) {
    if (work->column->has_numbers)
        convert_numbers(work);
    return !work->column->has_codes || convert_codes(work);
}

static void end_conversion(conversion *work) {
    text_decoder_close(&work->decoder);
    buffer_free(&work->scratch);
}

/* Threads that reach a fresh huge page together would each clear one. So the thread that passes a column's
 * own spot in a page asks for the page after next. */
static void prepare_page_ahead(void *array, int64_t capacity, size_t size, size_t spot, int32_t first_row,
                               int32_t rows) {
    const size_t begin = (size_t)first_row * size + spot, end = begin + (size_t)rows * size;
    if (begin / HUGE_PAGE != end / HUGE_PAGE)
        rows_prepare_page(array, (size_t)capacity * size, end + HUGE_PAGE);
}

bool convert_texts(collector *rows, column_builder *column, int thread, int32_t first_row, const span *texts,
                   int count) {
    assert(texts && thread < pool_threads(rows->context->pool));
    conversion work = {rows, thread, first_row, column, .texts = texts};
    bool fits = true;
    for (int32_t begin = 0; fits && begin < count; begin += RUN_ROWS) {
        work.run = (cell_run){.begin = begin, .end = (int32_t)smaller(begin + RUN_ROWS, count)};
        fits = convert_run(&work);
    }
    end_conversion(&work);
    return fits;
}

fereg_status collector_fill(collector *rows, int thread, const cell_grid *grid, int32_t first_row,
                            fereg_error *error) {
    conversion work = {.rows = rows, .thread = thread, .first_row = first_row};
    bool fits = true;
    pthread_rwlock_rdlock(&rows->growth);
    for (int32_t begin = 0; begin < grid->rows; begin += RUN_ROWS) {
        for (int i = 0; fits && i < rows->column_count; i++) {
            work.column = &rows->columns[i];
            work.run =
                (cell_run){grid, work.column->index, begin, (int32_t)smaller(begin + RUN_ROWS, grid->rows)};
            fits = convert_run(&work);
        }
    }
    for (int i = 0; fits && grid->rows > 0 && i < rows->column_count; i++) {
        const column_builder *column = &rows->columns[i];
        const size_t spot = HUGE_PAGE / (size_t)rows->column_count * (size_t)i;
        prepare_page_ahead(column->numbers, column->number_capacity, sizeof(double), spot, first_row,
                           grid->rows);
        prepare_page_ahead(column->codes, column->code_capacity, sizeof(int32_t), spot, first_row,
                           grid->rows);
    }
    pthread_rwlock_unlock(&rows->growth);
    end_conversion(&work);
    return fits ? FEREG_OK : fail_without_room_for_labels(rows, error);
}
