/* The *sweep*: the one pass over the rows that an iteration of LSMR makes, as both back ends see it.
 *
 * The rows are sorted by the *major* effect, the one with the most parameters, and the rows of one of its
 * levels are a *group*. Each intercept or slope of an effect is a *term*, with a multiplier m in every
 * row. The major terms are orthogonal within each group g, so they are projected out exactly:
 *
 *     (M z)_i = z_i - the sum over major terms of  m_i (sum over g of m z) / (sum over g of m^2)
 *
 * The columns of D are the levels of the other, *minor*, terms, and the solver works on A = M D. A *level
 * vector* has an entry for each of those columns. For a level vector h, and for up to 16 of them at once,
 * a sweep forms
 *
 *     z = M D h      by gathering each row's entries of h, and projecting
 *     D'z = A'A h    by scattering z to the same entries
 *     |z|^2
 *
 * without storing z. The rows are cut into *tiles* of equal length, whatever the groups, so that the work
 * is even. A group that lies within a tile is summed there, and the few that straddle tiles are summed in
 * a short pass beforehand. */
#ifndef FEREG_DEVICE_SWEEP_H
#define FEREG_DEVICE_SWEEP_H

#include "base/numbers.h"
#include "device/spans.h"

#include <stddef.h>

enum { MAX_TERMS = 32, FAR_THREAD_TILES = 4095, HEAVY_SLOTS = 32 };

/* An intercept or a slope. Within a level, the multipliers of an effect's terms are orthogonal. Levels and
 * multipliers are padded with zeros to a whole thread tile. */
typedef struct {
    doubles multiplier;   /* per row, with the root of the weight; absent if all are 1 */
    doubles inverse_norm; /* per group: 1 / sum of squared multipliers, or 0 */
} major_term;

typedef struct {
    ints level;
    doubles multiplier;
    int32_t first, count; /* its entries in a level vector */
} minor_term;

/* Where groups begin and end around a thread tile. Distances are in thread tiles, up to FAR_THREAD_TILES. */
typedef struct __attribute__((aligned(8))) {
    int32_t group;                /* of the first row */
    unsigned heads : THREAD_TILE; /* bit r: row r begins a group */
    unsigned back : 12;           /* to the start of the first row's group */
    unsigned ahead : 12;          /* to the end of the last row's group */
} thread_tile_groups;

/* Entries with so many rows that atomic additions to them would queue. Only the speed depends on this. */
typedef struct {
    uint32_t terms;             /* a bit for each minor term that has one */
    int32_t entry[HEAVY_SLOTS]; /* each at its number modulo HEAVY_SLOTS; -1 in a free slot */
} heavy_hitters;

typedef struct {
    int64_t rows;
    ints group;       /* per row, rising */
    ints group_start; /* per group, and then `rows` */
    int32_t groups;
    records thread_tiles; /* thread_tile_groups, if the back end wants them */
    int major_count, minor_count;
    major_term major[MAX_TERMS];
    minor_term minor[MAX_TERMS];
    int32_t entries; /* of a level vector */
    heavy_hitters heavy;
} sweep_matrix;

static inline bool has_multipliers(const sweep_matrix *swept) {
    bool any = false;
    for (int i = 0; i < swept->major_count; i++)
        any |= swept->major[i].multiplier.at != NULL;
    for (int i = 0; i < swept->minor_count; i++)
        any |= swept->minor[i].multiplier.at != NULL;
    return any;
}

static inline int largest_minor(const sweep_matrix *swept) {
    int largest = 0;
    for (int i = 1; i < swept->minor_count; i++)
        largest = swept->minor[i].count > swept->minor[largest].count ? i : largest;
    return largest;
}

/* The back end's choices for a block of columns. Level vectors hold `stride` values per entry. */
typedef struct {
    int stride;
    int float_stride; /* instead, in vectors of floats; at most twice as long */
    int tile_rows;    /* or more, in some passes */
    int copies;       /* of `scattered` */
    bool is_folded;   /* a sweep leaves their sum in the first, and the others zero */
} sweep_shape;

PORTABLE int copies_to_sum(sweep_shape shape) {
    return shape.is_folded ? 1 : shape.copies;
}

PORTABLE int stride_of(sweep_shape shape, bool is_float) {
    return is_float ? shape.float_stride : shape.stride;
}

/* An iteration:  z = M D gathered, which is never stored.
 * A restart:     z = column = M (column - D gathered), computed in double.
 * Both then add D'z to `scattered` and the squared norm of z to `squares`. */
typedef struct {
    bool is_restart;
    column_block block;
    sweep_shape shape;
    reals gathered;   /* its type is that of the arithmetic: double in a restart, where it may be absent */
    reals scattered;  /* likewise */
    doubles squares;  /* per column */
    doubles straddle; /* per tile, major term and column: the sum of a group that starts there */
} sweep_pass;

/* The rows of a tile that belong to a straddling group, and the tile in which that group starts. */
typedef struct {
    int64_t begin, end, home;
} straddling_rows;

/* Side 0 is the group that began in an earlier tile; side 1 the one that begins here and goes on. */
PORTABLE straddling_rows find_straddling(const sweep_matrix *swept, int tile_rows, int64_t tile, int side) {
    const int64_t begin = tile * tile_rows, end = smaller(begin + tile_rows, swept->rows);
    const int32_t *bounds = swept->group_start.at + swept->group.at[side == 0 ? begin : end - 1];
    const int32_t start = bounds[0], stop = bounds[1];
    const bool straddles = side == 0 ? start < begin : start >= begin && stop > end;
    straddling_rows found = {larger(start, begin), straddles ? smaller(stop, end) : 0, start / tile_rows};
    return found;
}

PORTABLE int64_t straddle_index(const sweep_matrix *swept, const sweep_pass *pass, int64_t tile, int which) {
    return (tile * swept->major_count + which) * pass->shape.stride;
}

#endif
