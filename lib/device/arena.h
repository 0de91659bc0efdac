/* A back end's memory. Arrays are cut from slabs, which the engine keeps because they are costly to get.
 * Every array belongs to a scope and is freed with it, so nothing is freed twice or never. Columns that do
 * not fit a GPU can stay in pinned host memory, within what the host has left.
 *
 * When memory runs out the engine fails, and this array and all later ones are absent. Calls on a failed
 * engine do nothing and downloads give zeros, so a computation needs only one check, at its end. A test
 * makes each allocation fail in turn. */
#ifndef FEREG_DEVICE_ARENA_H
#define FEREG_DEVICE_ARENA_H

#include "device/backend.h"

/* Known by its address, so it must not move. */
typedef struct {
    engine *on;
} scope;

/* Uninitialised. */
ints new_ints(scope *owner, int64_t count);
doubles new_doubles(scope *owner, int64_t count);
records new_records(scope *owner, int64_t count, size_t size);

ints zero_ints(scope *owner, int64_t count);
doubles zero_doubles(scope *owner, int64_t count);

/* In the host's memory if fewer than `spared` bytes would be left of the back end's own. */
reals new_overflowing_reals(scope *owner, int64_t count, bool is_float, size_t spared);

/* Frees one array before its scope ends, or moves it to another scope. Both accept an absent array. */
void release_array(scope *owner, const void *at);
void adopt_array(scope *new_owner, const void *at);

/* Frees the scope's arrays. It can be used again. */
void release_scope(scope *owner);

/* Bytes of own memory that arrays could still take. */
size_t arena_room(engine *self);

/* Gives back the slabs that hold no array. */
void arena_trim(engine *self);

static inline reals as_reals(doubles values) {
    reals view = {values.at, false};
    return view;
}

static inline doubles doubles_from(doubles whole, int64_t first) {
    doubles rest = {whole.at ? whole.at + first : whole.at};
    return rest;
}

#endif
