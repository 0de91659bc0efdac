/* Reads a CSV file's rows on all threads.
 *
 * Each thread copies a chunk of the file, guesses that a record begins after the chunk's first newline, and
 * splits the text from there into cells. Then, in file order, what the chunk before left unfinished is joined
 * to each chunk's first line. If that makes whole records the guess was right; if not, as when a quoted cell
 * holds a newline, the chunk is split again. The chunk's rows are claimed, and its thread converts their
 * cells straight into the columns while later chunks are joined. Mapping the file measures no faster than
 * copying it, and copying also serves pipes and archives.
 *
 * The last chunk is never shorter than the footer's reach, unless the file is, so that it holds any footer
 * whole. Every chunk holds its last row back for the next to convert. The file's last row is therefore still
 * outside the columns when all others are in, and can be left out if it is their total. */
#include "base/error.h"
#include "base/numbers.h"
#include "io/bounds.h"
#include "io/cells/convert.h"
#include "io/csv/footer.h"
#include "io/csv/layout.h"
#include "io/totals.h"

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

enum { SPINS_BEFORE_YIELDING = 4000, SPINS_BEFORE_NAPPING = 6000, NAP_NANOSECONDS = 50000 };

/* A copy of one row, as a grid that has that row or none. */
typedef struct {
    cell_grid grid;
    buffer text, starts;
    int64_t line;
} held_row;

/* What lasts from one pass over the file to the next. */
typedef struct {
    source *input;
    const file_schema *schema;
    csv_layout layout;
    totals_search totals;
    bool has_been_read;
} csv_file;

/* Where a chunk that has been split waits to be joined. */
typedef struct {
    _Atomic int64_t ticket; /* the chunk's number plus 1; 0 once a thread has taken it */
    struct chunk_reader *reader;
} waiting_place;

typedef struct {
    const csv_file *file;
    collector *rows;
    summary_words sought_words;
    _Atomic summary_words earlier_words;

    _Atomic int64_t next_chunk, input_turn, joining_turn;
    atomic_bool is_over, has_failed;
    fereg_error error;

    int64_t readers;
    waiting_place *places; /* a ring of as many, since a reader has one chunk at a time */

    buffer read_ahead; /* of a stream, for the thread whose turn it is to read */

    /* These belong to the thread that is joining a chunk. */
    buffer unfinished;
    size_t size_when_split; /* of `unfinished` */
    int64_t line;           /* on which it begins */
    held_row last_row;
    footer below;
} csv_pass;

typedef struct chunk_reader {
    csv_pass *pass;
    int thread;
    buffer chunk, joined;
    bool is_last, lacks_newline, has_nul;
    size_t body_start;
    csv_block seam;   /* what was unfinished, with the chunk's first line */
    csv_block body;   /* the whole lines after that */
    held_row carried; /* from an earlier chunk */
    int32_t carried_row, seam_row, body_row;

    /* Whichever thread joins the chunk sets these, `is_joined` last. */
    atomic_bool is_joined;
    fereg_error join_error;
    int64_t rows_so_far;
} chunk_reader;

/* ---- Fetching and splitting a chunk ---- */

static span whole_lines(span text, char newline) {
    const char *last = text.length > 0 ? memrchr(text.at, newline, text.length) : NULL;
    return (span){text.at, last ? (size_t)(last + 1 - text.at) : 0};
}

/* All threads wait while the last chunk is split, so in a long file it is only the footer's reach. */
static fereg_status fetch_from_file(chunk_reader *reader, int64_t chunk, fereg_error *error) {
    const csv_pass *pass = reader->pass;
    const int64_t first = pass->file->layout.first_byte, offset = first + chunk * CSV_CHUNK_BYTES;
    const int64_t size = source_size(pass->file->input);
    const int64_t tail = size - (int64_t)footer_reach(&pass->rows->context->options->read);
    const int64_t last = tail - first > CSV_CHUNK_BYTES ? tail : first;
    reader->is_last = offset >= last;
    const int64_t length = reader->is_last ? size - last : smaller(CSV_CHUNK_BYTES, last - offset);
    return source_read(pass->file->input, smaller(offset, last), (size_t)larger(length, 0), &reader->chunk,
                       error);
}

/* A stream tells that its end is near only by being read that far. */
static fereg_status fetch_from_stream(chunk_reader *reader, int64_t chunk, fereg_error *error) {
    csv_pass *pass = reader->pass;
    buffer *bytes = &reader->chunk, *ahead = &pass->read_ahead;
    const int64_t offset = pass->file->layout.first_byte + chunk * CSV_CHUNK_BYTES;
    const size_t longest = CSV_CHUNK_BYTES + footer_reach(&pass->rows->context->options->read);
    if (!buffer_append(bytes, ahead->bytes, ahead->size))
        return FAIL_NO_MEMORY(error);
    TRY(source_read(pass->file->input, offset + (int64_t)bytes->size, longest - bytes->size, bytes, error));
    reader->is_last = bytes->size < longest;
    if (reader->is_last)
        return FEREG_OK;
    ahead->size = 0;
    bytes->size = CSV_CHUNK_BYTES;
    if (!buffer_append(ahead, bytes->bytes + CSV_CHUNK_BYTES, longest - CSV_CHUNK_BYTES))
        return FAIL_NO_MEMORY(error);
    pass->input_turn++;
    return FEREG_OK;
}

static fereg_status read_chunk(chunk_reader *reader, int64_t chunk, fereg_error *error) {
    const csv_dialect *dialect = &reader->pass->file->layout.dialect;
    reader->chunk.size = 0;
    if (source_is_seekable(reader->pass->file->input))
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

/* ---- Joining it to the chunk before ---- */

static fereg_status fail_at_line(const csv_pass *pass, const char *fault, fereg_error *error) {
    return FAIL(error, FEREG_BAD_DATA, "%s, line %" PRId64 ": %s%s", pass->rows->file, pass->line, fault,
                pass->below.is_suspected
                    ? "; if the last lines are not data, give --skip-footer with their number"
                    : "");
}

static bool hold_row(held_row *held, const cell_grid *grid, int32_t row) {
    const uint32_t *starts = grid->starts + (size_t)row * (size_t)grid->width;
    held->text.size = 0;
    if (!buffer_append(&held->text, grid->text + starts[0], starts[grid->width] - starts[0]) ||
        !buffer_reserve(&held->starts, ((size_t)grid->width + 1) * sizeof *starts))
        return false;
    uint32_t *own_starts = (uint32_t *)held->starts.bytes;
    for (int i = 0; i <= grid->width; i++)
        own_starts[i] = starts[i] - starts[0];
    held->grid = (cell_grid){held->text.bytes, own_starts, grid->width, .rows = 1};
    return true;
}

static void held_row_free(held_row *held) {
    buffer_free(&held->text);
    buffer_free(&held->starts);
}

static fereg_status claim_block(csv_pass *pass, csv_block *block, bool ends_chunk, int32_t *first_row,
                                fereg_error *error) {
    cell_grid *grid = &block->grid;
    if (ends_chunk && grid->rows > 0) {
        grid->rows--;
        pass->last_row.line = pass->line + line_of_row(grid, grid->rows);
        if (!hold_row(&pass->last_row, grid, grid->rows))
            return FAIL_NO_MEMORY(error);
    }
    TRY(collector_claim(pass->rows, grid, pass->line, first_row, error));
    pass->line += block->lines;
    if (block->fault == BLOCK_RAGGED) {
        char fault[96];
        snprintf(fault, sizeof fault, "the row has %zu cell%s, and the %s %d", block->ragged_cells,
                 block->ragged_cells == 1 ? "" : "s",
                 pass->rows->context->options->read.no_header ? "first rows" : "header",
                 pass->file->layout.dialect.named_columns);
        return fail_at_line(pass, fault, error);
    }
    if (block->fault == BLOCK_STRAY_QUOTE)
        return fail_at_line(pass, "a quote is opened and not closed", error);
    return block->fault == BLOCK_NO_MEMORY ? FAIL_NO_MEMORY(error) : FEREG_OK;
}

/* Claims the row that was held back, if more follow, then the seam's rows and, if it counts, the body's. */
static fereg_status claim_rows(chunk_reader *reader, bool has_body, fereg_error *error) {
    csv_pass *pass = reader->pass;
    if (!has_body)
        reader->body.grid.rows = 0;
    if (reader->seam.grid.rows + reader->body.grid.rows > 0) {
        const held_row spare = reader->carried;
        reader->carried = pass->last_row;
        pass->last_row = spare;
        TRY(collector_claim(pass->rows, &reader->carried.grid, reader->carried.line, &reader->carried_row,
                            error));
    }
    TRY(claim_block(pass, &reader->seam, reader->body.grid.rows == 0, &reader->seam_row, error));
    return has_body ? claim_block(pass, &reader->body, true, &reader->body_row, error) : FEREG_OK;
}

/* Splits what was unfinished, with more bytes after it, as the seam. Gives what is left of them. */
static fereg_status split_seam(chunk_reader *reader, span more, span *rest, fereg_error *error) {
    const csv_dialect *dialect = &reader->pass->file->layout.dialect;
    if (!buffer_append(&reader->joined, more.at, more.length))
        return FAIL_NO_MEMORY(error);
    const span text = buffer_span(&reader->joined);
    split_block(&reader->seam, whole_lines(text, dialect->newline), dialect);
    *rest = span_after(text, reader->seam.consumed);
    return FEREG_OK;
}

static fereg_status keep_unfinished(csv_pass *pass, span rest, fereg_error *error) {
    if (rest.length > MAX_RECORD_BYTES)
        return FAIL(error, FEREG_BAD_DATA,
                    "%s, line %" PRId64
                    ": the row is longer than %d MiB, which is the limit; is a quote left open?",
                    pass->rows->file, pass->line, MAX_RECORD_MEBIBYTES);
    pass->unfinished.size = 0;
    pass->size_when_split = rest.length;
    return buffer_append(&pass->unfinished, rest.at, rest.length) ? FEREG_OK : FAIL_NO_MEMORY(error);
}

static fereg_status join_last_chunk(chunk_reader *reader, fereg_error *error) {
    csv_pass *pass = reader->pass;
    const file_end end = {&pass->file->layout.dialect, reader->lacks_newline};
    if (!buffer_append(&reader->joined, reader->chunk.bytes, reader->chunk.size))
        return FAIL_NO_MEMORY(error);
    span text = buffer_span(&reader->joined);
    TRY(drop_chosen_footer(&text, pass->rows->file, &pass->rows->context->options->read, error));
    split_block(&reader->seam, text, end.dialect);
    pass->below = drop_footer(&reader->seam, text, pass->line, &end);
    if (reader->seam.fault == BLOCK_SOUND && reader->seam.consumed < text.length)
        reader->seam.fault = BLOCK_STRAY_QUOTE;
    return claim_rows(reader, false, error);
}

static fereg_status join_chunk(chunk_reader *reader, fereg_error *error) {
    csv_pass *pass = reader->pass;
    const span text = buffer_span(&reader->chunk);
    const size_t total = pass->unfinished.size + text.length;
    if (reader->has_nul)
        return buffer_append(&pass->unfinished, text.at, text.length)
                   ? refuse_nul(buffer_span(&pass->unfinished), pass->rows->file, pass->line, error)
                   : FAIL_NO_MEMORY(error);
    /* A very long record is tried again only when it has doubled, which keeps the time linear. */
    if (total < 2 * pass->size_when_split && total <= MAX_RECORD_BYTES && !reader->is_last) {
        reader->seam.grid.rows = reader->body.grid.rows = 0;
        return buffer_append(&pass->unfinished, text.at, text.length) ? FEREG_OK : FAIL_NO_MEMORY(error);
    }
    const buffer spare = reader->joined;
    reader->joined = pass->unfinished;
    pass->unfinished = spare;
    if (reader->is_last)
        return join_last_chunk(reader, error);
    span rest;
    TRY(split_seam(reader, (span){text.at, reader->body_start}, &rest, error));
    const bool guessed_right = rest.length == 0;
    if (guessed_right)
        rest = span_after(text, reader->body_start + reader->body.consumed);
    else
        TRY(split_seam(reader, span_after(text, reader->body_start), &rest, error));
    TRY(claim_rows(reader, guessed_right, error));
    return keep_unfinished(pass, rest, error);
}

/* ---- Taking turns ---- */

static void nap(void) {
    nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
}

/* For a wait that is likely to be short. `spins` starts at 0. */
static void spin(int *spins) {
    if (*spins == SPINS_BEFORE_NAPPING)
        nap();
    else if (++*spins > SPINS_BEFORE_YIELDING)
        sched_yield();
}

/* Only the thread that is next stays awake, since the writer of a pipe needs a core too. */
static void await_input(const csv_pass *pass, int64_t chunk) {
    while (pass->input_turn < chunk - 1 && !pass->is_over)
        nap();
    for (int spins = 0; pass->input_turn < chunk && !pass->is_over;)
        spin(&spins);
}

/* The reader of that chunk if it waits, and no other thread has taken it; otherwise NULL. */
static chunk_reader *take_waiting(const csv_pass *pass, int64_t chunk) {
    waiting_place *place = &pass->places[chunk % pass->readers];
    int64_t ticket = chunk + 1;
    return atomic_compare_exchange_strong(&place->ticket, &ticket, 0) ? place->reader : NULL;
}

/* Joins all chunks whose turn has come, whichever threads split them. If each thread joined its own, one long
 * wait would put all to sleep, and from then on every chunk would wait for its thread to wake. */
static void join_waiting(csv_pass *pass) {
    for (chunk_reader *reader; (reader = take_waiting(pass, pass->joining_turn));) {
        const bool is_sound = join_chunk(reader, &reader->join_error) == FEREG_OK;
        reader->rows_so_far = pass->rows->rows;
        if (is_sound && !reader->is_last)
            pass->joining_turn++;
        reader->is_joined = true;
    }
}

/* False if the pass is over before the chunk's turn. */
static bool await_joining(chunk_reader *reader, int64_t chunk) {
    csv_pass *pass = reader->pass;
    waiting_place *place = &pass->places[chunk % pass->readers];
    reader->is_joined = false;
    place->reader = reader;
    place->ticket = chunk + 1;
    join_waiting(pass);
    for (int spins = 0; !reader->is_joined; spin(&spins))
        if (pass->is_over && take_waiting(pass, chunk))
            return false;
    return true;
}

/* ---- One thread's work ---- */

static fereg_status convert_grid(const chunk_reader *reader, cell_grid *grid, int32_t first_row,
                                 fereg_error *error) {
    csv_pass *pass = reader->pass;
    if (pass->sought_words & ~pass->earlier_words)
        pass->earlier_words |= find_summary_words(grid, pass->file->schema);
    TRY(collector_fill(pass->rows, reader->thread, grid, first_row, error));
    grid->rows = 0;
    return FEREG_OK;
}

static fereg_status convert_chunk(chunk_reader *reader, fereg_error *error) {
    TRY(convert_grid(reader, &reader->carried.grid, reader->carried_row, error));
    TRY(convert_grid(reader, &reader->seam.grid, reader->seam_row, error));
    return convert_grid(reader, &reader->body.grid, reader->body_row, error);
}

static fereg_status report_rows(const collector *rows, int64_t count, fereg_error *error) {
    const run_context *context = rows->context;
    const double expected = (double)rows->expected_rows;
    const double fraction = expected > 0 ? fmin((double)count / expected, 1) : NAN;
    if (context->on_rows)
        context->on_rows(context->listener, count);
    return report_progress(context, (fereg_progress){.phase = "read", .fraction = fraction}, error);
}

static fereg_status take_chunks(chunk_reader *reader, fereg_error *error) {
    csv_pass *pass = reader->pass;
    for (;;) {
        while (pool_has_lent(pass->rows->context->pool, reader->thread) && !pass->is_over)
            nap();
        const int64_t chunk = pass->next_chunk++;
        if (!source_is_seekable(pass->file->input))
            await_input(pass, chunk);
        if (pass->is_over)
            return FEREG_OK;
        TRY(read_chunk(reader, chunk, error));
        if (!await_joining(reader, chunk))
            return FEREG_OK;
        if (reader->join_error.status != FEREG_OK)
            return (*error = reader->join_error).status;
        if (reader->is_last)
            pass->is_over = true;
        TRY(convert_chunk(reader, error));
        if (reader->thread == 0)
            TRY(report_rows(pass->rows, reader->rows_so_far, error));
    }
}

static void run_reader(void *state, int64_t begin, int64_t end, int thread) {
    chunk_reader reader = {.pass = state, .thread = thread};
    fereg_error error;
    (void)begin, (void)end;
    if (take_chunks(&reader, &error) != FEREG_OK && !atomic_exchange(&reader.pass->has_failed, true)) {
        reader.pass->error = error;
        reader.pass->is_over = true;
        source_abandon(reader.pass->file->input);
    }
    buffer_free(&reader.chunk);
    buffer_free(&reader.joined);
    csv_block_free(&reader.seam);
    csv_block_free(&reader.body);
    held_row_free(&reader.carried);
}

/* ---- A pass over the file ---- */

/* Whether earlier rows are called Total matters only if the last is. A file's end can tell beforehand that it
 * is not; a stream's cannot, but the threads that wait for its bytes have time to look. */
static fereg_status choose_sought_words(csv_pass *pass, fereg_error *error) {
    source *input = pass->file->input;
    pass->sought_words = ~0U;
    if (!source_is_seekable(input) || source_size(input) <= CSV_CHUNK_BYTES)
        return FEREG_OK;
    buffer tail = {0};
    const size_t reach = 2 * footer_reach(&pass->rows->context->options->read);
    const fereg_status status =
        source_read(input, larger(source_size(input) - (int64_t)reach, 0), reach, &tail, error);
    pass->sought_words = possible_summary_words(buffer_span(&tail));
    buffer_free(&tail);
    return status;
}

static fereg_status read_all_but_last_row(csv_pass *pass, fereg_error *error) {
    const run_context *context = pass->rows->context;
    TRY(choose_sought_words(pass, error));
    const int64_t size = source_size(pass->file->input), threads = pool_threads(context->pool);
    pass->readers = size < 0 ? threads : smaller(threads, size / CSV_CHUNK_BYTES + 1);
    pass->places = calloc((size_t)pass->readers, sizeof *pass->places);
    if (!pass->places)
        return FAIL_NO_MEMORY(error);
    parallel_for(context->pool, pass->readers, 1, run_reader, pass);
    if (pass->has_failed)
        *error = pass->error;
    return pass->error.status;
}

static fereg_status read_rows(csv_file *file, csv_pass *pass, fereg_error *error) {
    collector *rows = pass->rows;
    const held_row *last = &pass->last_row;
    TRY(read_all_but_last_row(pass, error));
    if (!file->has_been_read && pass->below.skipped_line > 0)
        report_note(rows->context, FEREG_NOTE,
                    "%s: skipping the text below the table, from line %" PRId64 " on: '%s'", rows->file,
                    pass->below.skipped_line, pass->below.skipped_text.text);
    file->has_been_read = true;
    TRY(judge_last_row(&file->totals, rows, &last->grid, last->line, pass->earlier_words, error));
    if (file->totals.is_skipped)
        return FEREG_OK;
    int32_t row = 0;
    TRY(collector_claim(rows, &last->grid, last->line, &row, error));
    return collector_fill(rows, 0, &last->grid, row, error);
}

static fereg_status read_csv(void *state, collector *rows, fereg_error *error) {
    csv_file *file = state;
    csv_pass pass = {file, rows, .line = file->layout.first_line};
    const fereg_status status = read_rows(file, &pass, error);
    free(pass.places);
    buffer_free(&pass.unfinished);
    buffer_free(&pass.read_ahead);
    held_row_free(&pass.last_row);
    return status;
}

static void close_csv(void *state) {
    csv_file *file = state;
    if (file)
        free(file->totals.evidence);
    free(file);
}

static fereg_status open_csv(source *input, const run_context *context, file_schema *schema, void **state,
                             fereg_error *error) {
    csv_file *file = *state = calloc(1, sizeof *file);
    if (!file)
        return FAIL_NO_MEMORY(error);
    file->input = input;
    file->schema = schema;
    return detect_layout(input, context, &file->layout, schema, error);
}

static bool is_text(span head) {
    return !has_nul(head);
}

const file_format CSV_FORMAT = {
    .place_word = "line", .recognises = is_text, .open = open_csv, .read = read_csv, .close = close_csv};
