/* Arrays in a back end's memory. Only the allocator in arena.h makes them, so a host pointer cannot reach a
 * kernel by mistake. Host code never reads through `at`. An absent array has a NULL `at`. */
#ifndef FEREG_DEVICE_SPANS_H
#define FEREG_DEVICE_SPANS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int32_t *at;
} ints;

typedef struct {
    double *at;
} doubles;

/* Floats or doubles. */
typedef struct {
    void *at;
    bool is_float;
} reals;

/* Structs of a type that the user of the span knows. */
typedef struct {
    void *at;
} records;

/* Sums that many threads add to. Each thread keeps to one of the copies, which are folded afterwards. */
typedef struct {
    doubles sums;
    int64_t stride; /* between copies */
    int copies;     /* a power of two */
    bool is_shared; /* some threads have the same copy */
} accumulator;

/* A kernel's thread takes eight consecutive rows at a time, a *thread tile*, so every array has room for a
 * whole number of them. A pass over the rows handles a block of up to 16 columns. */
enum { THREAD_TILE = 8, BLOCK_COLUMNS = 16 };

/* The columns that one pass handles, all of one type. */
typedef struct {
    int count;
    reals columns[BLOCK_COLUMNS];
} column_block;

#endif
