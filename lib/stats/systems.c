/* Gram and Schmidt's method, on the directions themselves: their cross-products would lose `a = b, a = 0`
 * where the units of a and b are far apart. */
#include "stats/systems.h"

#include "base/numbers.h"

#include <math.h>

/* An equation follows from earlier ones if they leave under this share of its direction's length. */
#define DEPENDENT_SHARE 1e-11

/* It contradicts them if they leave over this share of its value's size. */
#define CONTRADICTION_SHARE 1e-8

enum { PANEL_ROWS = 64 }; /* equations reduced by one matrix product */

static linear_system equations_of(linear_system whole, int first, int count) {
    return (linear_system){block_of(whole.directions, first, 0, count, whole.directions.columns),
                           block_of(whole.values, first, 0, count, 1)};
}

/* `earlier` is orthonormal. Twice is enough to leave only rounding. */
static void remove_earlier(algebra *memory, linear_system earlier, linear_system later, matrix sizes) {
    const struct algebra_block *mark = memory->newest;
    for (int pass = 0; pass < 2; pass++) {
        matrix shares =
            transposed(memory, product(memory, earlier.directions, transposed(memory, later.directions)));
        scale_matrix(shares, -1);
        add_product(memory, shares, earlier.directions, later.directions);
        add_product(memory, shares, earlier.values, later.values);
        for (int i = 0; i < shares.rows; i++)
            for (int j = 0; j < shares.columns; j++)
                CELL(sizes, i, 0) += fabs(CELL(shares, i, j) * CELL(earlier.values, j, 0));
    }
    algebra_release(memory, mark);
}

static void move_equation(linear_system from, linear_system to, double factor) {
    for (int j = 0; j < from.directions.columns; j++)
        CELL(to.directions, 0, j) = factor * CELL(from.directions, 0, j);
    CELL(to.values, 0, 0) = factor * CELL(from.values, 0, 0);
}

bool make_orthonormal(algebra *memory, linear_system *system, matrix sizes) {
    matrix lengths = zero_matrix(memory, sizes.rows, 1);
    for (int i = 0; i < lengths.rows; i++)
        CELL(lengths, i, 0) = sqrt(sum_of_squares(row_of(system->directions, i)));
    int kept = 0;
    for (int i = 0, before_panel = 0; i < lengths.rows; i++) {
        if (i % PANEL_ROWS == 0) {
            before_panel = kept;
            remove_earlier(memory, equations_of(*system, 0, kept),
                           equations_of(*system, i, (int)smaller(PANEL_ROWS, lengths.rows - i)),
                           rows_from(sizes, i));
        }
        linear_system next = equations_of(*system, i, 1);
        remove_earlier(memory, equations_of(*system, before_panel, kept - before_panel), next,
                       rows_from(sizes, i));
        double length = sqrt(sum_of_squares(next.directions));
        if (length > DEPENDENT_SHARE * CELL(lengths, i, 0))
            move_equation(next, equations_of(*system, kept++, 1), 1 / length);
        else if (fabs(CELL(next.values, 0, 0)) > CONTRADICTION_SHARE * CELL(sizes, i, 0))
            return false;
    }
    *system = equations_of(*system, 0, kept);
    return true;
}
