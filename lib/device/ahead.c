/* The threads that read take turns to send: each array in pieces, in order, once all of a piece's rows are
 * written. */
#include "device/ahead.h"

#include "device/arena.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    PIECE_ROWS = 1 << 21, /* pinning pages and letting them go takes a millisecond, however few they are */
    PACE = 4,             /* a call sends one piece, or this many times the rows that it brings */
    MEMORY_SHARE = 8      /* no model may want the copies, so they take at most 1 / this of the memory */
};

typedef struct {
    int32_t *written; /* rows, of each piece; NULL until the first */
    int64_t sent;     /* pieces */
    records copy;
    size_t element_size;
    const void *finished; /* the array's last address */
} sent_array;

typedef struct rows_ahead {
    row_watcher watcher;
    pthread_mutex_t lock; /* of all below, and of the engine's memory */
    scope memory;         /* its engine is NULL until one is attached */
    size_t allowance;
    bool is_busy; /* a thread is sending, or one has failed to */
    int64_t pieces, array_count;
    sent_array arrays[]; /* two for each column */
} rows_ahead;

static sent_array *record_of(rows_ahead *ahead, watched_array array) {
    assert(array.element_size == sizeof(double) || array.element_size == sizeof(int32_t));
    assert(array.column >= 0 && array.column < ahead->array_count / 2);
    return &ahead->arrays[2 * array.column + (array.element_size == sizeof(double))];
}

static void count_written(const rows_ahead *ahead, sent_array *record, int64_t first, int64_t count) {
    const int64_t end = smaller(first + count, ahead->pieces * PIECE_ROWS);
    for (int64_t row = first, next; row < end; row = next) {
        next = smaller((row / PIECE_ROWS + 1) * PIECE_ROWS, end);
        record->written[row / PIECE_ROWS] += (int32_t)(next - row);
    }
}

/* A failure here is no model's, and ends the sending of further arrays. */
static bool has_copy(rows_ahead *ahead, sent_array *record) {
    const size_t bytes = (size_t)(ahead->pieces * PIECE_ROWS) * record->element_size;
    if (!record->copy.at && bytes <= ahead->allowance) {
        record->copy = new_records(&ahead->memory, ahead->pieces * PIECE_ROWS, record->element_size);
        fereg_error ignored;
        ahead->allowance =
            engine_check(ahead->memory.on, &ignored) == FEREG_OK ? ahead->allowance - bytes : 0;
    }
    return record->copy.at != NULL;
}

static bool can_send(rows_ahead *ahead, sent_array *record) {
    return !ahead->is_busy && record->written && record->sent < ahead->pieces &&
           record->written[record->sent] == PIECE_ROWS && has_copy(ahead, record);
}

/* Lets go of the lock meanwhile. */
static void send_piece(rows_ahead *ahead, sent_array *record, const char *values) {
    engine *gpu = ahead->memory.on;
    const size_t bytes = (size_t)PIECE_ROWS * record->element_size, offset = (size_t)record->sent * bytes;
    ahead->is_busy = true;
    pthread_mutex_unlock(&ahead->lock);
    const bool sent = gpu->calls.send(gpu, (char *)record->copy.at + offset, values + offset, bytes);
    pthread_mutex_lock(&ahead->lock);
    ahead->is_busy = !sent;
    record->sent += sent;
}

static void send_written(row_watcher *watcher, watched_array array, int64_t first, int64_t count) {
    rows_ahead *ahead = (rows_ahead *)watcher;
    sent_array *record = record_of(ahead, array);
    pthread_mutex_lock(&ahead->lock);
    if (record->element_size == 0) {
        record->element_size = array.element_size;
        record->written = calloc((size_t)ahead->pieces, sizeof *record->written);
    }
    if (record->written)
        count_written(ahead, record, first, count);
    for (int64_t rows = 0; rows < PACE * count && can_send(ahead, record); rows += PIECE_ROWS)
        send_piece(ahead, record, array.values);
    pthread_mutex_unlock(&ahead->lock);
}

static void note_finished(row_watcher *watcher, watched_array array) {
    record_of((rows_ahead *)watcher, array)->finished = array.values;
}

row_watcher *ahead_new(int column_count, int64_t expected_rows) {
    const size_t arrays = 2 * (size_t)column_count;
    rows_ahead *ahead =
        expected_rows < PIECE_ROWS ? NULL : calloc(1, sizeof *ahead + arrays * sizeof(sent_array));
    if (!ahead)
        return NULL;
    ahead->watcher = (row_watcher){send_written, note_finished};
    ahead->pieces = smaller(expected_rows, INT32_MAX) / PIECE_ROWS;
    ahead->array_count = (int64_t)arrays;
    pthread_mutex_init(&ahead->lock, NULL);
    return &ahead->watcher;
}

void ahead_attach(row_watcher *watcher, engine *gpu) {
    rows_ahead *ahead = (rows_ahead *)watcher;
    if (!ahead)
        return;
    assert(gpu->calls.send && !gpu->ahead);
    const size_t allowance = arena_room(gpu) / MEMORY_SHARE;
    gpu->ahead = ahead;
    pthread_mutex_lock(&ahead->lock);
    ahead->allowance = allowance;
    ahead->memory.on = gpu;
    pthread_mutex_unlock(&ahead->lock);
}

int64_t ahead_take(engine *on, const void *array, void *target, int64_t count) {
    rows_ahead *ahead = on->ahead;
    for (int64_t i = 0; ahead && array && i < ahead->array_count; i++) {
        sent_array *record = &ahead->arrays[i];
        if (record->finished != array || !record->copy.at)
            continue;
        const int64_t taken = smaller(record->sent * PIECE_ROWS, count);
        engine_copy(on, target, record->copy.at, (size_t)taken * record->element_size);
        release_array(&ahead->memory, record->copy.at);
        record->copy.at = NULL;
        return taken;
    }
    return 0;
}

void ahead_free(row_watcher *watcher) {
    rows_ahead *ahead = (rows_ahead *)watcher;
    if (!ahead)
        return;
    if (ahead->memory.on) {
        release_scope(&ahead->memory);
        ahead->memory.on->ahead = NULL;
    }
    for (int64_t i = 0; i < ahead->array_count; i++)
        free(ahead->arrays[i].written);
    pthread_mutex_destroy(&ahead->lock);
    free(ahead);
}
