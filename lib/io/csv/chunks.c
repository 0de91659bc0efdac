/* Reads a CSV file's rows on all threads. Each takes a chunk, guesses that a record begins after its first
 * newline, and splits from there. Then, in file order, each joins what the chunk before left unfinished to
 * its own first line. If that makes whole records the guess was right; if not, the chunk is split again.
 * Converting the cells comes last, and waits for no one. The last chunk is never shorter than the footer's
 * reach, unless the file is, so that it holds any footer whole. */
#include "base/error.h"
#include "base/numbers.h"
#include "io/bounds.h"
#include "io/cells/convert.h"
#include "io/csv/footer.h"
#include "io/csv/layout.h"

#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A chunk and its cells' places fit in a core's second-level cache. Fuzzers build with a tiny one. */
#ifndef CSV_CHUNK_BYTES
#define CSV_CHUNK_BYTES (1 << 20)
#endif

enum { SPINS_BEFORE_YIELDING = 4000, SPINS_BEFORE_SLEEPING = 4400 };

typedef struct {
    source *input;
    csv_layout layout;
    bool has_reported; /* the rows may be read again */
    collector *rows;

    _Atomic int64_t next_chunk, reading_turn, joining_turn;
    atomic_bool is_over, has_failed;
    fereg_error error;

    buffer read_ahead; /* of a stream, for the thread whose turn it is to read */

    /* These belong to the thread whose turn it is to join. */
    buffer unfinished;
    size_t size_when_split; /* of `unfinished` */
    int64_t line;           /* on which it begins */
    footer below;
} csv_file;

typedef struct {
    csv_file *file;
    int thread;
    buffer chunk, joined;
    bool is_last, lacks_newline, has_nul;
    size_t body_start;
    csv_block seam, body;
    int32_t seam_row, body_row;
} chunk_reader;

/* False once there is nothing more to do. */
static bool await_turn(const csv_file *file, const _Atomic int64_t *turn, int64_t chunk) {
    for (int spins = 0; *turn != chunk && !file->is_over; spins += spins < SPINS_BEFORE_SLEEPING) {
        if (spins == SPINS_BEFORE_SLEEPING)
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
        else if (spins >= SPINS_BEFORE_YIELDING)
            sched_yield();
    }
    return !file->is_over;
}

static span whole_lines(span text, char newline) {
    const char *last = text.length > 0 ? memrchr(text.at, newline, text.length) : NULL;
    return (span){text.at, last ? (size_t)(last + 1 - text.at) : 0};
}

/* All threads wait while the last chunk is split, so in a long file it is only the footer's reach. */
static fereg_status fetch_from_file(chunk_reader *reader, int64_t chunk, fereg_error *error) {
    const csv_file *file = reader->file;
    const int64_t first = file->layout.first_byte, offset = first + chunk * CSV_CHUNK_BYTES;
    const int64_t size = source_size(file->input);
    const int64_t tail = size - (int64_t)footer_reach(&file->rows->context->options->read);
    const int64_t last = tail - first > CSV_CHUNK_BYTES ? tail : first;
    reader->is_last = offset >= last;
    const int64_t length = reader->is_last ? size - last : smaller(CSV_CHUNK_BYTES, last - offset);
    return source_read(file->input, smaller(offset, last), (size_t)larger(length, 0), &reader->chunk, error);
}

/* A stream tells that its end is near only by being read that far. */
static fereg_status fetch_from_stream(chunk_reader *reader, int64_t chunk, fereg_error *error) {
    csv_file *file = reader->file;
    buffer *bytes = &reader->chunk, *ahead = &file->read_ahead;
    const int64_t offset = file->layout.first_byte + chunk * CSV_CHUNK_BYTES;
    const size_t longest = CSV_CHUNK_BYTES + footer_reach(&file->rows->context->options->read);
    if (!buffer_append(bytes, ahead->bytes, ahead->size))
        return FAIL_NO_MEMORY(error);
    TRY(source_read(file->input, offset + (int64_t)bytes->size, longest - bytes->size, bytes, error));
    reader->is_last = bytes->size < longest;
    if (reader->is_last)
        return FEREG_OK;
    ahead->size = 0;
    bytes->size = CSV_CHUNK_BYTES;
    if (!buffer_append(ahead, bytes->bytes + CSV_CHUNK_BYTES, longest - CSV_CHUNK_BYTES))
        return FAIL_NO_MEMORY(error);
    file->reading_turn++;
    return FEREG_OK;
}

static fereg_status read_chunk(chunk_reader *reader, int64_t chunk, fereg_error *error) {
    const csv_dialect *dialect = &reader->file->layout.dialect;
    reader->chunk.size = 0;
    if (source_is_seekable(reader->file->input))
        TRY(fetch_from_file(reader, chunk, error));
    else
        TRY(fetch_from_stream(reader, chunk, error));
    const span text = buffer_span(&reader->chunk);
    if (reader->is_last) {
        reader->has_nul = has_nul(text);
        reader->lacks_newline = text.length > 0 && text.at[text.length - 1] != dialect->newline;
        return buffer_append(&reader->chunk, &dialect->newline, reader->lacks_newline)
                   ? FEREG_OK
                   : FAIL_NO_MEMORY(error);
    }
    const char *newline = memchr(text.at, dialect->newline, text.length);
    reader->body_start = newline ? (size_t)(newline + 1 - text.at) : text.length;
    const span body = whole_lines(span_after(text, reader->body_start), dialect->newline);
    split_block(&reader->body, body, dialect);
    reader->has_nul = reader->body.has_nul || has_nul((span){text.at, reader->body_start}) ||
                      has_nul(span_after(text, reader->body_start + body.length));
    return FEREG_OK;
}

static fereg_status fail_at_line(const csv_file *file, const char *fault, fereg_error *error) {
    return FAIL(error, FEREG_BAD_DATA, "%s, line %" PRId64 ": %s%s", file->rows->file, file->line, fault,
                file->below.is_suspected
                    ? "; if the last lines are not data, give --skip-footer with their number"
                    : "");
}

static fereg_status claim_block(csv_file *file, const csv_block *block, int32_t *first_row,
                                fereg_error *error) {
    TRY(collector_claim(file->rows, &block->grid, file->line, first_row, error));
    file->line += block->lines;
    if (block->fault == BLOCK_RAGGED) {
        char fault[96];
        snprintf(fault, sizeof fault, "the row has %zu cell%s, and the %s %d", block->ragged_cells,
                 block->ragged_cells == 1 ? "" : "s",
                 file->rows->context->options->read.no_header ? "first rows" : "header",
                 file->layout.dialect.named_columns);
        return fail_at_line(file, fault, error);
    }
    if (block->fault == BLOCK_STRAY_QUOTE)
        return fail_at_line(file, "a quote is opened and not closed", error);
    return block->fault == BLOCK_NO_MEMORY ? FAIL_NO_MEMORY(error) : FEREG_OK;
}

/* Splits what was unfinished, with more bytes after it, as the seam. Gives what is left of them. */
static fereg_status split_seam(chunk_reader *reader, span more, span *rest, fereg_error *error) {
    const csv_dialect *dialect = &reader->file->layout.dialect;
    if (!buffer_append(&reader->joined, more.at, more.length))
        return FAIL_NO_MEMORY(error);
    const span text = buffer_span(&reader->joined);
    split_block(&reader->seam, whole_lines(text, dialect->newline), dialect);
    *rest = span_after(text, reader->seam.consumed);
    return FEREG_OK;
}

static fereg_status keep_unfinished(csv_file *file, span rest, fereg_error *error) {
    if (rest.length > MAX_RECORD_BYTES)
        return FAIL(error, FEREG_BAD_DATA,
                    "%s, line %" PRId64
                    ": the row is longer than %d MiB, which is the limit; is a quote left open?",
                    file->rows->file, file->line, MAX_RECORD_MEBIBYTES);
    file->unfinished.size = 0;
    file->size_when_split = rest.length;
    return buffer_append(&file->unfinished, rest.at, rest.length) ? FEREG_OK : FAIL_NO_MEMORY(error);
}

static fereg_status join_last_chunk(chunk_reader *reader, fereg_error *error) {
    csv_file *file = reader->file;
    const file_end end = {&file->layout.dialect, &file->rows->context->options->read, reader->lacks_newline};
    if (!buffer_append(&reader->joined, reader->chunk.bytes, reader->chunk.size))
        return FAIL_NO_MEMORY(error);
    span text = buffer_span(&reader->joined);
    TRY(drop_chosen_footer(&text, file->rows->file, end.options, error));
    split_block(&reader->seam, text, end.dialect);
    file->below = drop_footer(&reader->seam, text, file->line, &end);
    if (reader->seam.fault == BLOCK_SOUND && reader->seam.consumed < text.length)
        reader->seam.fault = BLOCK_STRAY_QUOTE;
    reader->body.grid.rows = 0;
    return claim_block(file, &reader->seam, &reader->seam_row, error);
}

static fereg_status join_chunk(chunk_reader *reader, fereg_error *error) {
    csv_file *file = reader->file;
    const span text = buffer_span(&reader->chunk);
    const size_t total = file->unfinished.size + text.length;
    if (reader->has_nul)
        return buffer_append(&file->unfinished, text.at, text.length)
                   ? refuse_nul(buffer_span(&file->unfinished), file->rows->file, file->line, error)
                   : FAIL_NO_MEMORY(error);
    /* A very long record is tried again only when it has doubled, which keeps the time linear. */
    if (total < 2 * file->size_when_split && total <= MAX_RECORD_BYTES && !reader->is_last) {
        reader->seam.grid.rows = reader->body.grid.rows = 0;
        return buffer_append(&file->unfinished, text.at, text.length) ? FEREG_OK : FAIL_NO_MEMORY(error);
    }
    const buffer spare = reader->joined;
    reader->joined = file->unfinished;
    file->unfinished = spare;
    if (reader->is_last)
        return join_last_chunk(reader, error);
    span rest;
    TRY(split_seam(reader, (span){text.at, reader->body_start}, &rest, error));
    const bool guessed_right = rest.length == 0;
    if (!guessed_right) {
        TRY(split_seam(reader, span_after(text, reader->body_start), &rest, error));
        reader->body.grid.rows = 0;
    }
    TRY(claim_block(file, &reader->seam, &reader->seam_row, error));
    if (guessed_right) {
        TRY(claim_block(file, &reader->body, &reader->body_row, error));
        rest = span_after(text, reader->body_start + reader->body.consumed);
    }
    return keep_unfinished(file, rest, error);
}

static fereg_status take_chunks(chunk_reader *reader, fereg_error *error) {
    csv_file *file = reader->file;
    const bool is_seekable = source_is_seekable(file->input);
    for (;;) {
        const int64_t chunk = file->next_chunk++;
        if (file->is_over || (!is_seekable && !await_turn(file, &file->reading_turn, chunk)))
            return FEREG_OK;
        TRY(read_chunk(reader, chunk, error));
        if (!await_turn(file, &file->joining_turn, chunk))
            return FEREG_OK;
        TRY(join_chunk(reader, error));
        const double expected = (double)file->rows->expected_rows;
        const double fraction = expected > 0 ? fmin((double)file->rows->rows / expected, 1) : NAN;
        if (reader->is_last)
            file->is_over = true;
        file->joining_turn++;
        TRY(collector_fill(file->rows, reader->thread, &reader->seam.grid, reader->seam_row, error));
        TRY(collector_fill(file->rows, reader->thread, &reader->body.grid, reader->body_row, error));
        if (reader->thread == 0)
            TRY(report_progress(file->rows->context, (fereg_progress){.phase = "read", .fraction = fraction},
                                error));
    }
}

static void run_reader(void *state, int64_t begin, int64_t end, int thread) {
    chunk_reader reader = {.file = state, .thread = thread};
    fereg_error error;
    (void)begin, (void)end;
    if (take_chunks(&reader, &error) != FEREG_OK && !atomic_exchange(&reader.file->has_failed, true)) {
        reader.file->error = error;
        reader.file->is_over = true;
        source_abandon(reader.file->input);
    }
    buffer_free(&reader.chunk);
    buffer_free(&reader.joined);
    csv_block_free(&reader.seam);
    csv_block_free(&reader.body);
}

static fereg_status read_csv(void *state, collector *rows, fereg_error *error) {
    csv_file *file = state;
    *file = (csv_file){file->input, file->layout, file->has_reported, rows, .line = file->layout.first_line};
    const int64_t size = source_size(file->input), threads = pool_threads(rows->context->pool);
    parallel_for(rows->context->pool, size < 0 ? threads : smaller(threads, size / CSV_CHUNK_BYTES + 1), 1,
                 run_reader, file);
    buffer_free(&file->unfinished);
    buffer_free(&file->read_ahead);
    if (file->has_failed)
        *error = file->error;
    else if (!file->has_reported)
        report_footer(&file->below, rows->file, rows->context);
    file->has_reported |= !file->has_failed;
    return file->error.status;
}

static fereg_status open_csv(source *input, const run_context *context, file_outline *outline, void **state,
                             fereg_error *error) {
    csv_file *file = *state = calloc(1, sizeof *file);
    if (!file)
        return FAIL_NO_MEMORY(error);
    file->input = input;
    return detect_layout(input, context, &file->layout, outline, error);
}

static bool is_text(span head) {
    return !has_nul(head);
}

const file_format CSV_FORMAT = {
    .place_word = "line", .recognises = is_text, .open = open_csv, .read = read_csv, .close = free};
