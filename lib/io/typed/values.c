#include "io/typed/values.h"

#include "base/error.h"
#include "base/text/number.h"
#include "base/text/number_text.h"
#include "io/cells/convert.h"
#include "io/cells/plain.h"

#include <assert.h>
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

static fereg_status status_of(bool fits, value_run run, fereg_error *error) {
    return fits ? FEREG_OK : fail_without_room_for_labels(run.rows, error);
}

static int count_above_footer(value_run run) {
    return (int)larger(0, smaller(run.count, run.rows->row_limit - run.first_row));
}

/* ---- Numbers ---- */

/* Gives the values with the user's missing marks as NaN, in `room` if there are any marks. */
static const double *without_marks(value_run run, const double *values, double *room) {
    const double *marks = (const double *)run.rows->numeric_marks.bytes;
    for (size_t m = 0; m < run.rows->numeric_marks.size / sizeof *marks; m++, values = room) {
        const double mark = run.column->schema->is_float ? (float)marks[m] : marks[m];
        for (int i = 0; i < run.count; i++)
            room[i] = values[i] == mark ? NAN : values[i];
    }
    return values;
}

/* Gives how many are missing or infinite. */
CLONED_FOR("avx2")
static int store_numbers(value_run run, const double *values) {
    int64_t gaps = 0, positives = 0;
    for (int i = 0; i < run.count; i++) {
        gaps += !(fabs(values[i]) <= DBL_MAX);
        positives += values[i] > 0;
    }
    if (!run.column->borrows_numbers)
        memcpy(run.column->numbers + run.first_row, values, (size_t)run.count * sizeof *values);
    run.column->statistics[run.thread].gaps += gaps;
    run.column->statistics[run.thread].positives += positives;
    run.column->statistics[run.thread].sum += sum_of_finite(values, run.count);
    return (int)gaps;
}

__int128 whole_of_decimal(__int128 integer, int decimals) {
    if (decimals < 0 || decimals > MOST_DECIMALS)
        return 0;
    __int128 unit = 1;
    for (int i = 0; i < decimals; i++)
        unit *= 10;
    return integer % unit == 0 ? integer / unit : 0;
}

/* A value that the file holds as a double has no more digits to keep. */
static void store_long_wholes(value_run run, const double *values, const exact_decimals *exact) {
    for (int i = 0; i < run.count; i++)
        if (is_long(values[i]))
            run.column->long_wholes[run.first_row + i] =
                exact ? (long_whole)whole_of_decimal(exact->integers[i], exact->decimals) : 0;
}

/* A sign, 39 digits, a point or an exponent, and the bytes that the dictionary reads past the end. */
enum { LEVEL_TEXT_SIZE = 56 };

static char *write_wide_integer(char *out, __int128 value) {
    if (value == (int64_t)value)
        return write_integer(out, (int64_t)value);
    const int last_digit = (int)(value % 10);
    return write_integer(write_wide_integer(out, value / 10), last_digit < 0 ? -last_digit : last_digit);
}

/* NULL if it is a fraction that a double holds. That is spelled from the double, as in the runs that come
 * without their digits, so that a value has one spelling. */
static char *write_decimal(char *out, __int128 integer, int decimals) {
    for (; decimals > 0 && integer % 10 == 0; decimals--)
        integer /= 10;
    if (decimals > 0 && fabs((double)integer) < 1e15)
        return NULL;
    char *end = write_wide_integer(out, integer);
    if (decimals == 0)
        return end;
    if (decimals >= end - out - (integer < 0))
        return write_integer(stpcpy(end, "e"), -decimals);
    memmove(end - decimals + 1, end - decimals, (size_t)decimals + 1);
    end[-decimals] = '.';
    return end + 1;
}

static char *write_level(char *out, double value, bool is_truth) {
    if (is_truth)
        return stpcpy(out, value != 0 ? "TRUE" : "FALSE");
    const bool is_whole = fabs(value) < 0x1p63 && value == (double)(int64_t)value;
    return is_whole ? write_integer(out, (int64_t)value) : write_double(out, value);
}

/* Gives codes to the rows that have none yet, through the dictionary. */
static bool intern_levels(value_run run, const double *values, const exact_decimals *exact, bool are_truths) {
    char texts[MAX_QUERIES][LEVEL_TEXT_SIZE] = {0};
    label_query queries[MAX_QUERIES];
    bool fits = true;
    pthread_rwlock_rdlock(&run.rows->growth);
    for (int i = 0; fits && i < run.count;) {
        int count = 0;
        for (; i < run.count && count < MAX_QUERIES; i++) {
            if (isnan(values[i])) {
                run.column->statistics[run.thread].has_missing_code = true;
            } else if (run.column->codes[run.first_row + i] == MISSING_CODE) {
                char *text = texts[count];
                const char *end = exact ? write_decimal(text, exact->integers[i], exact->decimals) : NULL;
                end = end ? end : write_level(text, values[i], are_truths);
                queries[count++] = (label_query){.text = span_between(text, end), .row = run.first_row + i};
            }
        }
        fits = intern_labels(run.rows, run.column, run.thread, queries, count);
    }
    pthread_rwlock_unlock(&run.rows->growth);
    return fits;
}

/* Small whole numbers are their own codes, as in a text file. Gives whether all are. */
CLONED_FOR("avx2")
static bool store_plain_ids(value_run run, const double *values) {
    int32_t *restrict out = run.column->codes + run.first_row;
    int32_t signs = 0;
    for (int i = 0; i < run.count; i++) {
        const int32_t id = (int32_t)(values[i] >= 0 && values[i] < PLAIN_ID_LIMIT ? values[i] : MISSING_CODE);
        out[i] = id == values[i] ? id : MISSING_CODE;
        signs |= out[i];
    }
    note_ids(run.column, run.thread, run.first_row, run.count);
    return signs >= 0;
}

fereg_status put_numbers(value_run run, const double *values, const exact_decimals *exact,
                         fereg_error *error) {
    assert(run.count <= RUN_VALUES && run.first_row + run.count <= run.rows->rows);
    run.count = count_above_footer(run);
    double room[RUN_VALUES];
    values = without_marks(run, values, room);
    if (run.column->has_numbers)
        store_numbers(run, values);
    if (run.column->long_wholes)
        store_long_wholes(run, values, exact);
    if (!run.column->has_codes)
        return FEREG_OK;
    if (run.column->schema->time.unit == IN_DAYS) {
        for (int i = 0; i < run.count; i++)
            room[i] = floor(values[i]);
        values = room;
    }
    return status_of(store_plain_ids(run, values) || intern_levels(run, values, exact, false), run, error);
}

fereg_status put_truths(value_run run, const double *values, fereg_error *error) {
    assert(run.count <= RUN_VALUES && run.first_row + run.count <= run.rows->rows);
    run.count = count_above_footer(run);
    if (run.column->has_numbers) {
        const int truths = run.count - store_numbers(run, values);
        run.column->statistics[run.thread].texts += truths;
        run.column->statistics[run.thread].truths += truths;
    }
    if (!run.column->has_codes)
        return FEREG_OK;
    for (int i = 0; i < run.count; i++)
        run.column->codes[run.first_row + i] = MISSING_CODE;
    return status_of(intern_levels(run, values, NULL, true), run, error);
}

/* ---- Texts ---- */

static void append(text_run *texts, buffer *target, const void *bytes, size_t size) {
    texts->lacks_memory |= !buffer_append(target, bytes, size);
}

void add_text(text_run *texts, span text) {
    append(texts, &texts->bytes, text.at, text.length);
    append(texts, &texts->ends, &texts->bytes.size, sizeof(size_t));
}

void add_binary(text_run *texts, span bytes) {
    bool is_text = true;
    for (size_t i = 0; i < bytes.length; i++)
        is_text &= (unsigned char)bytes.at[i] >= ' ' || (bytes.at[i] >= '\t' && bytes.at[i] <= '\r');
    if (!is_text)
        append(texts, &texts->bytes, "0x", 2);
    for (; !is_text && bytes.length > 0; bytes = span_after(bytes, 1)) {
        static const char DIGITS[] = "0123456789abcdef";
        const unsigned char byte = (unsigned char)*bytes.at;
        append(texts, &texts->bytes, (char[]){DIGITS[byte >> 4], DIGITS[byte & 15]}, 2);
    }
    add_text(texts, bytes);
}

fereg_status put_texts(value_run run, text_run *texts, fereg_error *error) {
    if (texts->lacks_memory)
        return status_of(false, run, error);
    assert(run.count <= RUN_VALUES && texts->ends.size == (size_t)run.count * sizeof(size_t));
    run.count = count_above_footer(run);
    const size_t *ends = (const size_t *)texts->ends.bytes;
    span list[RUN_VALUES];
    for (int i = 0; i < run.count; i++)
        list[i] = span_between(texts->bytes.bytes + (i > 0 ? ends[i - 1] : 0), texts->bytes.bytes + ends[i]);
    texts->bytes.size = texts->ends.size = 0;
    pthread_rwlock_rdlock(&run.rows->growth);
    const bool fits = convert_texts(run.rows, run.column, run.thread, run.first_row, list, run.count);
    pthread_rwlock_unlock(&run.rows->growth);
    return status_of(fits, run, error);
}

void text_run_free(text_run *texts) {
    buffer_free(&texts->bytes);
    buffer_free(&texts->ends);
}

/* ---- Tasks ---- */

typedef struct {
    const run_context *context;
    int64_t count;
    bool shows_progress;
    read_task task;
    void *state;

    pthread_mutex_t lock;
    _Atomic int64_t first_failed; /* `count` if none */
    fereg_error *error;
} task_list;

static fereg_status try_task(const task_list *tasks, int64_t index, int thread, fereg_error *error) {
    const double fraction = tasks->shows_progress ? (double)index / (double)tasks->count : NAN;
    if (thread == 0)
        TRY(report_progress(tasks->context, (fereg_progress){.phase = "read", .fraction = fraction}, error));
    return tasks->task(tasks->state, index, thread, error);
}

static void run_task(void *state, int64_t index, int64_t end, int thread) {
    task_list *tasks = state;
    fereg_error error;
    (void)end;
    if (index > tasks->first_failed || try_task(tasks, index, thread, &error) == FEREG_OK)
        return;
    pthread_mutex_lock(&tasks->lock);
    if (index < tasks->first_failed) {
        tasks->first_failed = index;
        *tasks->error = error;
    }
    pthread_mutex_unlock(&tasks->lock);
}

fereg_status run_tasks(const run_context *context, int64_t count, bool shows_progress, read_task task,
                       void *state, fereg_error *error) {
    task_list tasks = {context, count, shows_progress, task, state, PTHREAD_MUTEX_INITIALIZER, count, error};
    parallel_for(context->pool, count, 1, run_task, &tasks);
    return tasks.first_failed < count ? error->status : FEREG_OK;
}
