/* Where the minor terms D have few levels, as the years of a panel do, a term's dummies F need no sweeps.
 * With E = [D F], the dense matrix T = E'M E holds all that there is to know of them. The solutions V and the
 * products of the demeaned dummies Z are
 *
 *     V = T_FD T_DD^-,     Z'Z = [-V I] T [-V I]'.
 *
 * Major term t has the multiplier m_t, and in group g the squared norm n_tg. With c_tg = E'm_t over the rows
 * of that group,
 *
 *     T = E'E - the sum of c_tg c_tg' / n_tg,
 *
 * which solve/cells.c forms in time that does not grow with the number of dummies.
 *
 * The middle of a sandwich, Z'O Z, is the same with T = E'M O M E. With u for the residual, O holds u_i u_j
 * for the pairs of rows that share a cluster. T is again a sum over cells in two cases.
 *
 * - Each group lies within a cluster. Then M O M is the O of the residual M u.
 * - Each cluster lies within a group. Then, with P = I - M and X = (I - P / 2) O, M O M = O - X P - P X'. The
 *   part of E'X P E from group g and term t is that of E'X m_t, times c_tg' / n_tg.
 *
 * The scores of any clusters are [-V I] E'M U, where U is a term with the clusters for levels and the
 * multiplier u. */
#include "solve/dummies/dummies.h"

#include "solve/cells.h"
#include "solve/device_matrix.h"
#include "stats/basis.h"

enum {
    MOST_ENTRIES = 4096,    /* of D */
    LONGEST_UNMERGED = 64,  /* the typical group whose rows serve as cells */
    SCORE_SUMS_PER_ROW = 4, /* that the minor terms' scores may take */
    ADDITIONS_TO_SORT = 32, /* that take as long as sorting a row into its cell */
    REFINEMENTS = 2
};

/* T_DD is singular. With this share of D'D's diagonal added it is not, and refinement takes the error out
 * again. The solutions are then the shortest, which magnify the rounding of T least. */
static const double RIDGE = 1e-8;

/* A solution stands if the gradient that it leaves, and its parts before they cancel, are within these
 * multiples of the dummy, all as sums of squares. Otherwise the levels are ill-connected, and LSMR
 * takes over. */
static const double MOST_GRADIENT = 1e-22, MOST_MAGNIFIED = 100;

/* ---- The matrix T ---- */

static device_factor major_groups(const dummy_term *term) {
    return (device_factor){term->matrix.group, term->matrix.groups};
}

static row_groups single_rows(const dummy_term *term) {
    return (row_groups){.rows = term->matrix.rows};
}

static row_groups in_groups(const dummy_term *term, device_factor groups) {
    const bool rows_serve =
        groups.of_row.at == term->matrix.group.at && term->group_length <= LONGEST_UNMERGED;
    return (row_groups){term->matrix.rows, groups, rows_serve ? term->matrix.group_start : (ints){0}};
}

/* The terms of E. The rows that are in no dummy have no column. */
static grouped_terms cells_of(scope *owner, const dummy_term *term, row_groups by) {
    grouped_terms all = group_terms(owner, by, term->matrix.minor, term->matrix.minor_count);
    all.of[all.count - 1].columns = dummy_count(term);
    return all;
}

/* Adds E'O E, for the O of these clusters and this residual, which is all 1 if absent. Here and in the next
 * function, the matrix that is meant is `half` plus its transpose. */
static void add_unprojected(const dummy_term *term, device_matrix half, row_groups clusters,
                            doubles residual) {
    scope scratch = {term->memory.on};
    const grouped_terms all = weigh_terms(&scratch, cells_of(&scratch, term, clusters), residual);
    add_half_products(scratch.on, half, 1, &all, (doubles){0});
    release_scope(&scratch);
}

static doubles project_rows(scope *owner, const dummy_term *term, doubles column) {
    const doubles projected = copy_doubles(owner, column, term->matrix.rows);
    remove_major(term, projected);
    return projected;
}

/* X m = (O m + M O m) / 2. This gives twice that. */
static doubles through_middle(scope *owner, const dummy_term *term, const row_middle *middle, doubles m) {
    const doubles applied = copy_doubles(owner, m, term->matrix.rows);
    middle->apply(middle->state, (column_block){1, {as_reals(applied)}});
    const doubles sum = project_rows(owner, term, applied);
    RUN(owner->on, add_to_column, term->matrix.rows, as_reals(sum), applied, .scale = 1);
    release_array(owner, applied.at);
    return sum;
}

/* Takes away E'P E or, with a middle, E'(X P + P X')E. */
static void subtract_projected(const dummy_term *term, device_matrix half, const row_middle *middle) {
    engine *on = term->memory.on;
    scope structure = {on}, values = {on};
    const grouped_terms cells = cells_of(&structure, term, in_groups(term, major_groups(term)));
    for (const major_term *major = term->matrix.major; major < term->matrix.major + term->matrix.major_count;
         major++) {
        const grouped_terms right = weigh_terms(&values, cells, major->multiplier);
        if (middle) {
            const grouped_terms left =
                weigh_terms(&values, cells, through_middle(&values, term, middle, major->multiplier));
            for (int k = 0; k < cells.count * cells.count; k++)
                add_cell_products(on, half, -0.5, &left.of[k / cells.count], &right.of[k % cells.count],
                                  major->inverse_norm);
        } else {
            add_half_products(on, half, -1, &right, major->inverse_norm);
        }
        release_scope(&values);
    }
    release_scope(&structure);
}

static bool holds_groups(const dummy_term *term, device_factor clusters) {
    return is_nested(term->memory.on, major_groups(term), clusters, term->matrix.rows);
}

/* `middle` is NULL for the identity. */
static device_matrix form_system(scope *owner, const dummy_term *term, const row_middle *middle) {
    const int32_t size = (int32_t)term->solutions.entries + dummy_count(term);
    const device_matrix system = zero_device_matrix(owner, size, size);
    const bool has_clusters =
        middle && middle->clusters.of_row.at && middle->clusters.range < term->matrix.rows;
    const row_groups clusters = has_clusters ? in_groups(term, middle->clusters) : single_rows(term);
    scope scratch = {owner->on};
    doubles residual = middle ? middle->residual : (doubles){0};
    if (has_clusters && holds_groups(term, middle->clusters))
        residual = project_rows(&scratch, term, residual);
    else
        subtract_projected(term, system, middle);
    add_unprojected(term, system, clusters, residual);
    RUN_2D(owner->on, add_transpose, size, size, system);
    release_scope(&scratch);
    return system;
}

static device_matrix solutions_of(const dummy_term *term) {
    return as_device_matrix(term->solutions.values, dummy_count(term), (int32_t)term->solutions.entries);
}

/* Turns T_DF into T_DF - T_DD V', and T_FF into [-V I] T [-V I]', which it gives. `across` is V'. */
static device_matrix reduce_system(engine *on, device_matrix system, device_matrix across) {
    const int32_t entries = across.rows, dummies = across.columns;
    const device_matrix upper = device_block(system, 0, entries, entries, dummies),
                        products = device_block(system, entries, entries, dummies, dummies);
    add_device_product(on, products, -1, transposed_view(upper), across);
    add_device_product(on, upper, -1, device_block(system, 0, 0, entries, entries), across);
    add_device_product(on, products, -1, transposed_view(across), upper);
    return products;
}

/* ---- Solving ---- */

/* The costs are rough counts of scattered additions. A product of dense matrices takes several times as many
 * operations in the same time. */
static bool beats_sweeps(const dummy_term *term) {
    const sweep_matrix *swept = &term->matrix;
    const double rows = (double)swept->rows, entries = (double)term->solutions.entries;
    const double dummies = dummy_count(term);
    double cells = 0; /* in a group */
    for (int k = 0; k < swept->minor_count; k++)
        cells += fmin(term->group_length, swept->minor[k].count);
    const double pairs = rows / term->group_length * cells * cells / 2 * swept->major_count;
    const double dense = entries * (entries + 2 * dummies) * (entries + dummies) / 4;
    return entries == 0 ||
           (entries <= MOST_ENTRIES &&
            pairs + dense < 2 * rows * dummies * (swept->major_count + swept->minor_count - 1));
}

/* The mean over the rows of the length of their group. */
static double typical_length(const dummy_term *term) {
    scope scratch = {term->memory.on};
    const doubles lengths =
        sum_by_level(&scratch, major_groups(term), (doubles){0}, (doubles){0}, term->matrix.rows);
    const double squares = sum_of_products(scratch.on, lengths, lengths, term->matrix.groups);
    release_scope(&scratch);
    return fmax(squares / (double)term->matrix.rows, 1);
}

/* A level of no weight gets a 1 on the diagonal. The result is absent if the matrix is not positive. */
static device_matrix invert_with_ridge(scope *owner, algebra *memory, device_matrix minor, matrix squares) {
    const struct algebra_block *mark = memory->newest;
    const matrix ridged = download_matrix(memory, owner->on, minor);
    for (int k = 0; k < ridged.rows; k++)
        CELL(ridged, k, k) += CELL(squares, k, 0) > 0 ? RIDGE * CELL(squares, k, 0) : 1;
    const matrix inverse = inverse_products(memory, find_full_basis(memory, ridged, 0));
    minor.cells = inverse.rows == minor.rows
                      ? upload_array(owner, inverse.cells, inverse.rows * inverse.stride)
                      : (doubles){0};
    algebra_release(memory, mark);
    return as_device_matrix(minor.cells, minor.rows, minor.rows);
}

/* Gives V'. */
static device_matrix solve_system(scope *owner, device_matrix system, device_matrix inverse) {
    const int32_t entries = inverse.rows, dummies = system.rows - entries;
    const device_matrix across = zero_device_matrix(owner, entries, dummies);
    for (int round = 0; round < REFINEMENTS; round++) {
        const device_matrix gradient =
            copy_device_matrix(owner, device_block(system, 0, entries, entries, dummies));
        if (round > 0)
            add_device_product(owner->on, gradient, -1, device_block(system, 0, 0, entries, entries), across);
        add_device_product(owner->on, across, 1, inverse, gradient);
        release_array(owner, gradient.cells.at);
    }
    return across;
}

/* Whether all solutions stand. Sets what is known of each. */
static bool judge_solutions(matrix across, matrix gradient, matrix squares, matrix left,
                            direct_facts *facts) {
    bool all_stand = true;
    for (int code = 0; code < left.rows; code++) {
        const double own = CELL(squares, across.rows + code, 0);
        double parts = 0, unsolved = 0;
        for (int k = 0; k < across.rows; k++) {
            const double of_level = CELL(squares, k, 0);
            parts += CELL(across, k, code) * (CELL(across, k, code) * of_level);
            unsolved += of_level > 0 ? CELL(gradient, k, code) * (CELL(gradient, k, code) / of_level) : 0;
        }
        all_stand &= unsolved <= MOST_GRADIENT * own && parts <= MOST_MAGNIFIED * own;
        facts[code] = (direct_facts){CELL(left, code, 0), own + parts};
    }
    return all_stand;
}

static void solve_in(algebra *memory, scope *scratch, dummy_term *term, direct_facts *facts) {
    engine *on = scratch->on;
    const int32_t entries = (int32_t)term->solutions.entries, dummies = dummy_count(term);
    const device_matrix system = form_system(scratch, term, NULL);
    const sweep_matrix *swept = &term->matrix;
    const matrix squares = zero_matrix(memory, swept->entries, 1);
    sum_level_squares(on, swept->minor, swept->minor_count, swept->rows, squares.cells);
    const device_matrix inverse =
        invert_with_ridge(scratch, memory, device_block(system, 0, 0, entries, entries), squares);
    if (entries > 0 && !inverse.cells.at)
        return;
    const device_matrix across = solve_system(scratch, system, inverse);
    const device_matrix products = reduce_system(on, system, across);
    const matrix solutions = download_matrix(memory, on, across),
                 gradient = download_matrix(memory, on, device_block(system, 0, entries, entries, dummies)),
                 left = download_matrix(memory, on, device_diagonal(products));
    if (memory->failed || engine_failed(on) || !judge_solutions(solutions, gradient, squares, left, facts))
        return;
    engine_zero(on, term->solutions.values.at, (size_t)entries * (size_t)dummies * sizeof(double));
    add_device_matrix(on, solutions_of(term), transposed_view(across));
    adopt_array(&term->weighted_memory, system.cells.at);
    term->products = products;
}

void solve_directly(dummy_term *term, direct_facts *facts) {
    engine *on = term->memory.on;
    if (term->group_length == 0)
        term->group_length = typical_length(term);
    if (!beats_sweeps(term) || engine_failed(on))
        return;
    algebra memory = {.pool = on->context->pool};
    scope scratch = {on};
    solve_in(&memory, &scratch, term, facts);
    end_algebra(on, &memory);
    release_scope(&scratch);
}

/* ---- Sandwiches ---- */

bool has_direct_products(const dummy_term *term, const row_middle *middle) {
    if (!term->products.cells.at || middle->links_clusters)
        return false;
    return !middle->clusters.of_row.at || holds_groups(term, middle->clusters) ||
           is_nested(term->memory.on, middle->clusters, major_groups(term), term->matrix.rows);
}

device_matrix direct_products(scope *owner, const dummy_term *term, const row_middle *middle) {
    if (!middle->apply)
        return term->products;
    const device_matrix system = form_system(owner, term, middle);
    return reduce_system(owner->on, system, copy_device_matrix(owner, transposed_view(solutions_of(term))));
}

double count_cell_pairs(const dummy_term *term, device_factor clusters) {
    const double rows = (double)term->matrix.rows, terms = term->matrix.minor_count;
    const bool has_one_code =
        is_nested(term->memory.on, clusters, (device_factor){term->codes.of_row, 1}, term->matrix.rows);
    const double cells = (terms - has_one_code) * rows / clusters.range + has_one_code;
    return clusters.range * cells * cells / 2 +
           (in_groups(term, clusters).start.at || has_one_code ? 0 : rows * terms * ADDITIONS_TO_SORT);
}

bool has_direct_scores(const dummy_term *term, int64_t clusters) {
    return term->products.cells.at &&
           term->solutions.entries * clusters <= SCORE_SUMS_PER_ROW * term->matrix.rows;
}

/* Scores in the making: E'M U, for D and for some of the dummies. */
typedef struct {
    const dummy_term *term;
    minor_term clusters;
    int32_t first_code;
    device_matrix of_minor, of_dummies;
} score_sums;

/* Adds `sign` times the products of E's and U's cells, under each of these terms' multipliers and norms. */
static void add_scores(const score_sums *sums, row_groups by, const major_term *terms, int count,
                       double sign) {
    engine *on = sums->term->memory.on;
    scope structure = {on}, values = {on};
    grouped_terms cells = cells_of(&structure, sums->term, by);
    grouped_term *dummies = &cells.of[cells.count - 1];
    dummies->columns = sums->of_dummies.rows;
    dummies->cells.first = 0;
    dummies->cells.lowest = sums->first_code;
    const grouped_term clusters = group_term(&structure, by, sums->clusters);
    for (int t = 0; t < count; t++) {
        const grouped_terms left = weigh_terms(&values, cells, terms[t].multiplier);
        const grouped_term right = weigh_cells(&values, clusters, terms[t].multiplier);
        for (int k = 0; k < left.count; k++)
            add_cell_products(on, k == left.count - 1 ? sums->of_dummies : sums->of_minor, sign, &left.of[k],
                              &right, terms[t].inverse_norm);
        release_scope(&values);
    }
    release_scope(&structure);
}

/* Where the clusters hold whole groups, M U is the U of the residual M u. */
void score_directly(const dummy_term *term, int32_t first_code, doubles residual, device_factor clusters,
                    device_matrix scores) {
    scope scratch = {term->memory.on};
    const int32_t entries = (int32_t)term->solutions.entries;
    score_sums sums = {term,
                       {clusters.of_row, residual, 0, clusters.range},
                       first_code,
                       zero_device_matrix(&scratch, entries, clusters.range),
                       scores};
    if (holds_groups(term, clusters))
        sums.clusters.multiplier = project_rows(&scratch, term, residual);
    else
        add_scores(&sums, in_groups(term, major_groups(term)), term->matrix.major, term->matrix.major_count,
                   -1);
    add_scores(&sums, single_rows(term), &(major_term){0}, 1, 1);
    add_device_product(scratch.on, scores, -1,
                       device_block(solutions_of(term), first_code, 0, scores.rows, entries), sums.of_minor);
    release_scope(&scratch);
}
