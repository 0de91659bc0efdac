/* A term's dummies in a model without effects, such as Stata's regress y x i.firm. With r for the roots of
 * the weights, the dummy of code c is then only centred:
 *
 *     z_c = d_c - mean_c r,    mean_c = d_c'r / r'r,  or 0 without a constant.
 *
 * No two d_c share a row. So sums by code give the products and the scores of all the z_c in one pass over
 * the rows, where sweeps would take one for every 16 of them. That holds for the middle of a sandwich too, if
 * no cluster has rows of two dummies. */
#include "solve/dummies/dummies.h"

#include <stdlib.h>

double *sum_by_code(engine *on, const dummy_term *term, doubles a, doubles b) {
    scope scratch = {on};
    double *sums = host_array(on, term->codes.range, sizeof *sums);
    engine_download(on, sums, sum_by_level(&scratch, term->codes, a, b, term->matrix.rows).at,
                    (size_t)term->codes.range * sizeof *sums);
    release_scope(&scratch);
    return sums;
}

bool stays_disjoint(const prepared_problem *prepared, const dummy_term *term, const row_middle *middle) {
    if (!are_disjoint(prepared) || middle->is_diagonal)
        return are_disjoint(prepared);
    const device_factor codes = {term->codes.of_row, 1}; /* its true range may count codes that no row has */
    return middle->blocks && is_nested(prepared->on, *middle->blocks, codes, prepared->facts.rows);
}

/* `column` may be absent, and so all 1. */
static doubles times_middle(scope *owner, const row_middle *middle, doubles column, int64_t rows) {
    if (!middle->apply)
        return column;
    const doubles result = new_doubles(owner, rows);
    if (column.at)
        engine_copy(owner->on, result.at, column.at, (size_t)rows * sizeof(double));
    else
        RUN(owner->on, fill_doubles, rows, result, 1);
    middle->apply(middle->state, (column_block){1, {as_reals(result)}});
    return result;
}

/* z_a' F z_b = [a = b] d_a'F d - mean_a d_b'F r - mean_b d_a'F r + mean_a mean_b r'F r, where d is the sum of
 * all the d_c. */
void find_disjoint_products(prepared_problem *prepared, const dummy_term *term, within_column *const *columns,
                            int count, const row_middle *middle, double *products) {
    engine *on = prepared->on;
    const int64_t rows = prepared->facts.rows;
    scope scratch = {on};
    const doubles d = weighted_multiplier(term), r = prepared->weights.root;
    const doubles middle_d = times_middle(&scratch, middle, d, rows),
                  middle_r = d.at == r.at ? middle_d : times_middle(&scratch, middle, r, rows);
    double *squares = sum_by_code(on, term, d, middle_d), *sums = sum_by_code(on, term, d, middle_r);
    const double total = sum_of_products(on, r, middle_r, rows);
    for (int a = 0; squares && sums && a < count; a++) {
        const dummy_column *left = &columns[a]->dummy;
        for (int b = 0; left->term == term && b < count; b++) {
            const dummy_column *right = &columns[b]->dummy;
            if (right->term == term)
                products[(int64_t)left->code * count + b] =
                    (left->code == right->code ? squares[left->code] : 0) - left->mean * sums[right->code] -
                    right->mean * (sums[left->code] - left->mean * total);
        }
    }
    free(squares);
    free(sums);
    release_scope(&scratch);
}

void score_disjoint_dummies(prepared_problem *prepared, within_column *const *columns, int count,
                            const sum_scores_step *wanted) {
    engine *on = prepared->on;
    const dummy_term *term = columns[0]->dummy.term;
    double *places = host_array(on, term->codes.range, sizeof *places);
    double *means = host_array(on, count, sizeof *means);
    scope scratch = {on};
    if (places && means) {
        for (int j = 0; j < count; j++) {
            places[columns[j]->dummy.code] = j + 1;
            means[j] = columns[j]->dummy.mean;
        }
        const doubles place_of_code = upload_array(&scratch, places, term->codes.range);
        const device_factor clusters = {wanted->cluster, (int32_t)wanted->stride};
        const doubles of_constant =
            sum_by_level(&scratch, clusters, wanted->residual, prepared->weights.root, wanted->rows);
        RUN(on, score_own_codes, divide_up(wanted->rows, RUN_ROWS), term->codes.of_row, place_of_code,
            wanted->cluster, weighted_multiplier(term), wanted->residual, wanted->scores, wanted->rows,
            wanted->stride, wanted->first_column);
        RUN_2D(on, centre_scores, wanted->stride, count, upload_array(&scratch, means, count), of_constant,
               wanted->scores, wanted->stride, wanted->first_column);
    }
    release_scope(&scratch);
    free(places);
    free(means);
}
