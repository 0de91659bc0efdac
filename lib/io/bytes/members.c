#include "io/bytes/members.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

/* Fuzzers build with a tiny one. */
#ifndef SEGMENT_BYTES
#define SEGMENT_BYTES (256 << 10)
#endif

enum {
    MOST_HELPERS = 32,
    MOST_BYTES_AHEAD = 64 << 20, /* for each helper; the reader goes on with a longer member */
    BYTES_AT_ONCE = 1 << 20,
    MOST_GUESSES = 4, /* in a segment, which bounds the work on a damaged file */
    NO_SEGMENT = -1
};

typedef struct {
    member_crew *crew;
    pthread_t thread;
    pthread_cond_t is_released;
    int64_t segment;
    bool is_ready; /* then the fields below are the reader's */
    int64_t start;
    unpacker work;
    buffer bytes;
} helper;

struct member_crew {
    const packed_bytes *packed;
    size_t bytes_ahead;
    pthread_mutex_t lock;
    pthread_cond_t has_news;
    int64_t next_segment, segment_count;
    _Atomic int64_t wanted_segment; /* the reader is past all earlier ones */
    int count;
    helper helpers[];
};

static bool is_wanted(const helper *self) {
    return self->segment >= self->crew->wanted_segment;
}

/* ---- A helper ---- */

static bool unpack_from(helper *self, int64_t start) {
    unpacker *work = &self->work;
    const int64_t end = (self->segment + 1) * SEGMENT_BYTES;
    fereg_error ignored;
    self->start = start;
    self->bytes.size = 0;
    if (!unpacker_start(work, start, span_of(""), 1))
        return false;
    do {
        if (!is_wanted(self) || unpack(work, &self->bytes, self->bytes.size + BYTES_AT_ONCE, &ignored))
            return false;
    } while (!work->has_ended && self->bytes.size + 2 * BYTES_AT_ONCE < self->crew->bytes_ahead &&
             (work->is_within_member || unpacker_place(work) < end));
    return true;
}

static bool unpack_segment(helper *self, buffer *searched) {
    const packed_bytes *packed = self->crew->packed;
    const span signature = span_of(packed->coding->signature);
    const int64_t first = self->segment * SEGMENT_BYTES;
    fereg_error ignored;
    searched->size = 0;
    if (packed->read(packed->state, first, SEGMENT_BYTES + signature.length - 1, searched, &ignored))
        return false;
    span rest = buffer_span(searched);
    for (int guess = 0; guess < MOST_GUESSES; guess++) {
        const char *found = memmem(rest.at, rest.length, signature.at, signature.length);
        if (!found)
            break;
        if (unpack_from(self, first + (found - searched->bytes)))
            return true;
        rest = span_between(found + 1, rest.at + rest.length);
    }
    return false;
}

static void *help(void *state) {
    helper *self = state;
    member_crew *crew = self->crew;
    buffer searched = {0};
    pthread_mutex_lock(&crew->lock);
    while (crew->next_segment < crew->segment_count) {
        self->segment = crew->next_segment++;
        pthread_mutex_unlock(&crew->lock);
        const bool has_bytes = unpack_segment(self, &searched);
        pthread_mutex_lock(&crew->lock);
        self->is_ready = has_bytes && is_wanted(self);
        pthread_cond_signal(&crew->has_news);
        while (self->is_ready)
            pthread_cond_wait(&self->is_released, &crew->lock);
        self->segment = NO_SEGMENT;
    }
    pthread_mutex_unlock(&crew->lock);
    buffer_free(&searched);
    return NULL;
}

/* ---- The reader. The static functions are called with the lock held. ---- */

static void release(helper *one) {
    one->is_ready = false;
    one->segment = NO_SEGMENT;
    pthread_cond_signal(&one->is_released);
}

static void move_on_to(member_crew *crew, int64_t segment) {
    crew->wanted_segment = segment;
    crew->next_segment = larger(crew->next_segment, segment);
    for (helper *one = crew->helpers; one < crew->helpers + crew->count; one++)
        if (one->is_ready && !is_wanted(one))
            release(one);
}

/* NULL if the wanted segment gave nothing. Segments are taken in order, so one that is not taken yet will be:
 * every helper is then on an earlier one, and gives that up. */
static helper *await_wanted_segment(member_crew *crew) {
    for (;; pthread_cond_wait(&crew->has_news, &crew->lock)) {
        helper *holder = NULL;
        for (helper *one = crew->helpers; one < crew->helpers + crew->count; one++)
            holder = one->segment == crew->wanted_segment ? one : holder;
        if (holder ? holder->is_ready : crew->next_segment > crew->wanted_segment)
            return holder;
    }
}

bool crew_take(member_crew *crew, unpacker *reader, buffer *bytes) {
    const int64_t place = unpacker_place(reader);
    assert(!reader->is_within_member && !reader->has_ended);
    pthread_mutex_lock(&crew->lock);
    move_on_to(crew, place / SEGMENT_BYTES);
    helper *holder = await_wanted_segment(crew);
    const bool follows = holder && holder->start == place;
    if (follows) {
        const unpacker spare_work = *reader;
        const buffer spare_bytes = *bytes;
        *reader = holder->work;
        *bytes = holder->bytes;
        holder->work = spare_work;
        holder->bytes = spare_bytes;
        release(holder);
    }
    pthread_mutex_unlock(&crew->lock);
    return follows;
}

static void add_helpers(member_crew *crew, int count) {
    for (; crew->count < count; crew->count++) {
        helper *one = &crew->helpers[crew->count];
        *one = (helper){crew, .is_released = PTHREAD_COND_INITIALIZER, .segment = NO_SEGMENT,
                        .work = {.packed = crew->packed}};
        if (pthread_create(&one->thread, NULL, help, one) != 0)
            return;
    }
}

member_crew *crew_start(const unpacker *reader, int threads) {
    const packed_bytes *packed = reader->packed;
    const int64_t first = unpacker_place(reader) / SEGMENT_BYTES,
                  segments = divide_up(packed->file->size, SEGMENT_BYTES);
    const int count = (int)smaller(smaller(threads, MOST_HELPERS), segments - first);
    member_crew *crew =
        count > 1 && packed->coding->signature ? malloc(sizeof *crew + (size_t)count * sizeof(helper)) : NULL;
    if (!crew)
        return NULL;
    const int64_t bytes_ahead = smaller(MOST_BYTES_AHEAD, (int64_t)(host_memory_available() / 16) / count);
    *crew = (member_crew){packed,
                          (size_t)bytes_ahead,
                          PTHREAD_MUTEX_INITIALIZER,
                          PTHREAD_COND_INITIALIZER,
                          .next_segment = first,
                          .segment_count = segments,
                          .wanted_segment = first};
    add_helpers(crew, count);
    if (crew->count > 0)
        return crew;
    free(crew);
    return NULL;
}

void crew_stop(member_crew *crew) {
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    move_on_to(crew, crew->segment_count);
    pthread_mutex_unlock(&crew->lock);
    for (helper *one = crew->helpers; one < crew->helpers + crew->count; one++) {
        pthread_join(one->thread, NULL);
        unpacker_free(&one->work);
        buffer_free(&one->bytes);
    }
    free(crew);
}
