#include "report/rows/lines.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text/number_text.h"
#include "report/csv_cell.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS_PER_BLOCK = 16384, BLOCKS_PER_THREAD = 8 };

/* Where the next `bytes` may be written, or NULL. */
static char *make_room(csv_text *text, size_t bytes) {
    buffer *written = &text->written;
    if (!text->failed && written->size + bytes > written->capacity)
        text->failed = !buffer_reserve(written, written->size + bytes);
    return text->failed ? NULL : written->bytes + written->size;
}

static void end_cell(csv_text *text, char *terminator) {
    *terminator = ',';
    text->written.size = (size_t)(terminator + 1 - text->written.bytes);
}

void csv_add_text(csv_text *text, const char *cell) {
    char *out = make_room(text, csv_cell_size(strlen(cell)));
    if (out)
        end_cell(text, write_csv_cell(out, cell));
}

void csv_add_integer(csv_text *text, int64_t value) {
    char *out = make_room(text, NUMBER_TEXT_SIZE);
    if (out)
        end_cell(text, write_integer(out, value));
}

void csv_add_number(csv_text *text, double value) {
    char *out = make_room(text, NUMBER_TEXT_SIZE);
    if (out)
        end_cell(text, isnan(value) ? out : write_double(out, value));
}

void csv_end_line(csv_text *text) {
    if (!text->failed)
        text->written.bytes[text->written.size - 1] = '\n';
}

static fereg_status pass_on(const csv_output *output, const csv_text *text, fereg_error *error) {
    if (text->failed)
        return FAIL_NO_MEMORY(error);
    if (!output->sink(text->written.bytes, text->written.size, output->user))
        return FAIL(error, FEREG_IO_FAILURE, "%s", strerror(errno));
    return FEREG_OK;
}

fereg_status write_line(const csv_output *output, csv_text *line, fereg_error *error) {
    csv_end_line(line);
    const fereg_status status = pass_on(output, line, error);
    buffer_free(&line->written);
    return status;
}

/* The calling thread passes one batch of blocks to the sink while the others format the next. */
typedef struct {
    const csv_output *output;
    line_formatter format;
    const void *state;
    int64_t count, block_lines, first_line;
    csv_text *forming, *finished;
    int64_t finished_count;
    fereg_status status;
    fereg_error *error;
} pipeline;

static void pass_on_finished(pipeline *work) {
    for (int64_t i = 0; i < work->finished_count && work->status == FEREG_OK; i++)
        work->status = pass_on(work->output, &work->finished[i], work->error);
    work->finished_count = 0;
}

static void format_block(void *state, int64_t block, int64_t block_end, int thread) {
    pipeline *work = state;
    if (thread == 0)
        pass_on_finished(work);
    csv_text text = work->forming[block]; /* a copy, as its neighbours share its cache line */
    text.written.size = 0;
    work->format(work->state, work->first_line + block * work->block_lines,
                 smaller(work->first_line + block_end * work->block_lines, work->count), &text);
    work->forming[block] = text;
}

static void run_batch(pipeline *work, int64_t blocks) {
    const run_context *context = work->output->context;
    parallel_for(context->pool, blocks, 1, format_block, work);
    pass_on_finished(work);

    csv_text *formed = work->forming;
    work->forming = work->finished;
    work->finished = formed;
    work->finished_count = blocks;
    const fereg_progress progress = {.phase = "save",
                                     .fraction = (double)work->first_line / (double)work->count};
    work->first_line += blocks * work->block_lines;
    if (work->status == FEREG_OK)
        work->status = report_progress(context, progress, work->error);
}

fereg_status write_lines(const csv_output *output, int64_t count, int cells, line_formatter format,
                         const void *state, fereg_error *error) {
    const int64_t batch_blocks = (int64_t)BLOCKS_PER_THREAD * pool_threads(output->context->pool);
    csv_text *texts = calloc(2 * (size_t)batch_blocks, sizeof *texts);
    if (!texts)
        return FAIL_NO_MEMORY(error);
    pipeline work = {.output = output,
                     .format = format,
                     .state = state,
                     .count = count,
                     .block_lines = divide_up(CELLS_PER_BLOCK, cells),
                     .forming = texts,
                     .finished = texts + batch_blocks,
                     .error = error};
    while (work.status == FEREG_OK && work.first_line < count)
        run_batch(&work, smaller(batch_blocks, divide_up(count - work.first_line, work.block_lines)));
    pass_on_finished(&work);
    for (int64_t i = 0; i < 2 * batch_blocks; i++)
        buffer_free(&texts[i].written);
    free(texts);
    return work.status;
}
