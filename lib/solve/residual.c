/* Linear combinations of demeaned columns, such as the residual. */
#include "solve/dummies/dummies.h"

#include <assert.h>

static void add_block(scope *scratch, combine_columns_step *step) {
    step->squares = new_tally(scratch, 1, walks_over(step->rows));
    engine_run(scratch->on, STEP_combine_columns, step, walks_over(step->rows), 1);
    step->adds = true;
    step->block.count = 0;
}

static void add_part(scope *scratch, combine_columns_step *step, reals values, double weight) {
    if (step->block.count == BLOCK_COLUMNS)
        add_block(scratch, step);
    step->weights[step->block.count] = weight;
    step->block.columns[step->block.count++] = values;
}

/* Gives the stored sum of squares. Its rounding is that of its parts. */
static double combine(workspace *space, within_column *const *columns, const double *coefficients, int count,
                      within_column *sum) {
    scope scratch = {space->on};
    combine_columns_step step = {.out = {sum->values.at}, .rows = space->facts.rows};
    sum->loaded_norm = 0;
    for (int j = 0; j < count; j++) {
        within_column *part = columns[j];
        assert(part != sum);
        measure_column(space, part);
        const double weight = coefficients[j] / part->scale;
        sum->loaded_norm = hypot(sum->loaded_norm, weight * part->loaded_norm);
        if (!part->dummy.term)
            add_part(&scratch, &step, part->values, weight);
    }
    const doubles of_dummies = combine_dummies(&scratch, space, columns, coefficients, count);
    if (of_dummies.at)
        add_part(&scratch, &step, as_reals(of_dummies), 1);
    add_block(&scratch, &step);
    const double squares = download_double(space->on, fold_tally(space->on, step.squares, 1), 0);
    release_scope(&scratch);
    return squares;
}

fereg_status workspace_combine(workspace *space, within_column *const *columns, const double *coefficients,
                               int count, within_column **sum, double *squares, fereg_error *error) {
    *sum = new_column(space, false);
    *squares = *sum ? space->weights.mean * combine(space, columns, coefficients, count, *sum) : 0;
    return engine_check(space->on, error);
}

fereg_status workspace_set_residual(workspace *space, within_column *const *columns,
                                    const double *coefficients, int count, double *rss, fereg_error *error) {
    if (!space->residual)
        space->residual = new_column(space, false);
    *rss = space->residual
               ? space->weights.mean * combine(space, columns, coefficients, count, space->residual)
               : 0;
    return engine_check(space->on, error);
}

within_column *workspace_residual(const workspace *space) {
    assert(space->residual);
    return space->residual;
}
