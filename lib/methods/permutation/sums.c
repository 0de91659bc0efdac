/* Where whole clusters are dealt, an assignment's clustered t follows from the products M_g of
 * cluster_products.h. Let u_g hold the factors of cluster g's pieces, and -pi for Z, where pi = (Z'Z)^- Z'T.
 * Then
 *
 *     D_g = u_g' M_g u_g      N_g = u_g' M_g[y]      b = (sum D_g)^-1 sum N_g
 *
 * and the cluster's score is (sum D_g)^-1 (N_g - D_g b). These differences lose digits. So an assignment is
 * left to a refit if little remains of T or of the variance, or if its |t| is near the sample's. */
#include "methods/permutation/cluster_products.h"

#include <stdatomic.h>

/* The share that must remain, and the distance from the sample's |t|, for a result to stand. */
#define DOUBT 1e-6
/* The sums serve only if they give the sample's |t| this closely. */
#define AGREEMENT 1e-8
/* What the nested effect leaves of a column that it absorbs. */
#define ABSORBED_SHARE 1e-12

/* Draws are taken several at a time, so that the innermost loops run over them. */
enum { TOGETHER = 8, TASKS_PER_REPORT = 128 };

typedef struct {
    permutation_run *run;
    algebra *memory;
    cluster_products products;
    matrix inverse;    /* of Z'Z, negated, with zeros for the pieces and y */
    bool *is_absorbed; /* for each column of T: under every assignment */
    int *term;         /* likewise: its row of the statistics, or -1 */
    int kept;          /* of T */
    double factor;
    int first; /* of the assignments that the threads are sharing */
    atomic_bool has_failed;
} cluster_sums;

/* ---- What all assignments share ---- */

static void add_up_clusters(const cluster_sums *sums, matrix total, double *squares) {
    for (int32_t unit = 0; unit < sums->run->units.count; unit++) {
        const sparse_matrix *cluster = &sums->products.of_unit[unit];
        const sparse_entry *entry = cluster->entries;
        for (int a = 0; a < cluster->size; a++) {
            const sparse_row row = cluster->rows[a];
            squares[row.column] += row.squares;
            for (; entry < cluster->entries + row.end; entry++)
                CELL(total, row.column, entry->column) += entry->value;
        }
    }
}

static void describe_dealt(cluster_sums *sums, matrix total, const double *squares) {
    const permutation_run *run = sums->run;
    for (int j = 0, term = 0; j < run->dealt.count; j++) {
        const char *name = run->fit->request.listed->columns[run->dealt.at[j]].name;
        sums->term[j] = term < run->statistics.rows && strcmp(run->terms[term], name) == 0 ? term++ : -1;
        sums->is_absorbed[j] = sums->term[j] < 0;
        for (int piece = sums->products.first_piece[j]; piece < sums->products.first_piece[j + 1]; piece++)
            sums->is_absorbed[j] &= CELL(total, piece, piece) <= ABSORBED_SHARE * squares[piece];
        sums->kept += !sums->is_absorbed[j];
    }
    sums->factor = small_sample_factor(&run->fit->model.rule, sums->products.regressors + sums->kept);
}

/* The inverse among the kept columns, with zeros for the others. */
static matrix inverse_of(algebra *memory, const basis *spanned, int size) {
    const matrix among_kept = inverse_products(memory, *spanned);
    const matrix inverse = zero_matrix(memory, size, size);
    for (int a = 0; !memory->failed && a < spanned->kept.count; a++)
        for (int b = 0; b < spanned->kept.count; b++)
            CELL(inverse, spanned->kept.at[a], spanned->kept.at[b]) = CELL(among_kept, a, b);
    return inverse;
}

static fereg_status invert_products(cluster_sums *sums) {
    const matrix total = zero_matrix(sums->memory, sums->products.size, sums->products.size);
    sums->term = algebra_alloc(sums->memory, sums->run->dealt.count, sizeof(int));
    sums->is_absorbed = algebra_alloc(sums->memory, sums->run->dealt.count, sizeof(bool));
    double *least = algebra_alloc(sums->memory, sums->products.size, sizeof *least);
    const column_list all = all_columns(sums->memory, sums->products.size);
    TRY(check_memory(&sums->run->fit->work));
    add_up_clusters(sums, total, least);
    describe_dealt(sums, total, least);
    for (int j = 0; j < sums->products.size; j++)
        least[j] *= COLLINEAR_SHARE;
    const column_list of_z = {all.at + sums->products.outcome + 1,
                              sums->products.size - sums->products.outcome - 1};
    const basis spanned = find_basis(sums->memory, total, of_z, (rank_rule){least, NULL});
    sums->inverse = inverse_of(sums->memory, &spanned, sums->products.size);
    scale_matrix(sums->inverse, -1);
    return check_memory(&sums->run->fit->work);
}

/* ---- Assignments. A `side_by_side` has one number for each of those that are taken together. ---- */

typedef double side_by_side[TOGETHER];

typedef struct {
    const cluster_sums *sums;
    int count;             /* of T's columns */
    int32_t *values;       /* assignment by assignment, for each unit */
    side_by_side *u;       /* for each column of T, an entry for each of M's */
    side_by_side *squares; /* of T's columns */
    side_by_side *parts;   /* for each unit, and then in all: the rows of D_g, each followed by its N_g */
    side_by_side *solved;  /* the rows of the inverse of their sum, each followed by its b */
    side_by_side *scores, *variances;
} assignment_block;

static side_by_side *u_of(const assignment_block *block, int j) {
    return block->u + (int64_t)j * block->sums->products.size;
}

static side_by_side *row_in(const assignment_block *block, side_by_side *whole, int64_t unit, int j) {
    return whole + (unit * block->count + j) * (block->count + 1);
}

static inline void add_scaled(double *restrict sum, double factor, const double *restrict values) {
    for (int i = 0; i < TOGETHER; i++)
        sum[i] += factor * values[i];
}

static inline void add_products(double *restrict sum, const double *restrict a, const double *restrict b) {
    for (int i = 0; i < TOGETHER; i++)
        sum[i] += a[i] * b[i];
}

static inline void choose_pieces(const assignment_block *block, int32_t unit) {
    const cluster_sums *sums = block->sums;
    const int32_t *values = block->values + unit;
    const int64_t units = sums->run->units.count;
    for (int j = 0; j < block->count; j++) {
        const double *of_value = sums->run->tables[j].of_value;
        for (int piece = sums->products.first_piece[j], k = 0; piece < sums->products.first_piece[j + 1];
             piece++, k++)
            for (int i = 0; i < TOGETHER; i++)
                u_of(block, j)[piece][i] = of_value ? of_value[values[i * units]] : values[i * units] == k;
    }
}

/* `products` is shaped as u, and gets M u where u has only the pieces' factors. */
CLONED_FOR("avx2") static void sum_with_pieces(const assignment_block *block, side_by_side *products) {
    const cluster_sums *sums = block->sums;
    for (int32_t unit = 0; unit < sums->run->units.count; unit++) {
        const sparse_matrix *cluster = &sums->products.of_unit[unit];
        const sparse_entry *entry = cluster->entries;
        choose_pieces(block, unit);
        for (int j = 0, piece = 0; cluster->size > 0 && j < block->count; j++) {
            for (; piece < sums->products.first_piece[j + 1]; piece++) {
                const double *factors = u_of(block, j)[piece];
                for (int i = 0; i < TOGETHER; i++)
                    block->squares[j][i] += cluster->rows[piece].squares * factors[i] * factors[i];
                for (; entry < cluster->entries + cluster->rows[piece].end; entry++)
                    add_scaled(products[j * sums->products.size + entry->column], entry->value, factors);
            }
        }
    }
}

static void regress_on_others(const assignment_block *block, algebra *memory, side_by_side *products) {
    const int size = block->sums->products.size;
    sum_with_pieces(block, products);
    memset(block->u, 0, (size_t)block->count * (size_t)size * sizeof *block->u);
    for (int j = 0; j < block->count; j++)
        add_product(memory, block->sums->inverse,
                    (matrix){products[(int64_t)j * size], size, TOGETHER, TOGETHER},
                    (matrix){*u_of(block, j), size, TOGETHER, TOGETHER});
}

static inline void find_row_of_parts(const assignment_block *block, const sparse_matrix *cluster, int j,
                                     side_by_side *parts) {
    const sparse_entry *entry = cluster->entries;
    side_by_side *u = u_of(block, j);
    for (int a = 0; a < cluster->size; a++) {
        const sparse_row row = cluster->rows[a];
        side_by_side sum = {0};
        for (; entry < cluster->entries + row.end; entry++)
            add_scaled(sum, entry->value, u[entry->column]);
        for (int l = 0; l < block->count; l++)
            add_products(parts[l], u_of(block, l)[row.column], sum);
        if (a == block->sums->products.outcome)
            add_scaled(parts[block->count], 1, sum);
    }
}

CLONED_FOR("avx2") static void find_parts(const assignment_block *block) {
    const int32_t units = block->sums->run->units.count;
    for (int32_t unit = 0; unit < units; unit++) {
        choose_pieces(block, unit);
        for (int j = 0; j < block->count; j++) {
            side_by_side *parts = row_in(block, block->parts, unit, j);
            find_row_of_parts(block, &block->sums->products.of_unit[unit], j, parts);
            for (int l = 0; l <= block->count; l++)
                add_scaled(row_in(block, block->parts, units, j)[l], 1, parts[l]);
        }
    }
}

/* Leaves zeros, and so no variance, where little remains of a column. */
static void solve_one(const assignment_block *block, algebra *memory, int i) {
    const int count = block->count;
    const matrix total = zero_matrix(memory, count, count + 1);
    double *least = algebra_alloc(memory, count, sizeof *least);
    for (int j = 0; least && j < count; j++) {
        least[j] = block->sums->is_absorbed[j] ? INFINITY : DOUBT * block->squares[j][i];
        for (int l = 0; l <= count; l++)
            CELL(total, j, l) = row_in(block, block->parts, block->sums->run->units.count, j)[l][i];
    }
    const basis spanned = find_basis(memory, block_of(total, 0, 0, count, count), all_columns(memory, count),
                                     (rank_rule){least, NULL});
    const matrix inverse = inverse_of(memory, &spanned, count),
                 b = product(memory, inverse, column_of(total, count));
    for (int j = 0; !memory->failed && spanned.kept.count == block->sums->kept && j < count; j++)
        for (int l = 0; l <= count; l++)
            row_in(block, block->solved, 0, j)[l][i] = l < count ? CELL(inverse, j, l) : CELL(b, j, 0);
}

/* The sign of the scores does not matter. */
CLONED_FOR("avx2") static void find_variances(const assignment_block *block) {
    const int count = block->count;
    for (int32_t unit = 0; unit < block->sums->run->units.count; unit++) {
        memset(block->scores, 0, (size_t)count * sizeof *block->scores);
        for (int j = 0; j < count; j++) {
            side_by_side *parts = row_in(block, block->parts, unit, j);
            add_scaled(block->scores[j], -1, parts[count]);
            for (int l = 0; l < count; l++)
                add_products(block->scores[j], parts[l], row_in(block, block->solved, 0, l)[count]);
        }
        for (int j = 0; j < count; j++) {
            side_by_side score = {0};
            for (int l = 0; l < count; l++)
                add_products(score, row_in(block, block->solved, 0, j)[l], block->scores[l]);
            add_products(block->variances[j], score, score);
        }
    }
}

/* NaN if the variance is a tiny share of the iid one. */
static double statistic_of(const assignment_block *block, int j, int i) {
    side_by_side *solved = row_in(block, block->solved, 0, j);
    const double variance = block->variances[j][i], iid = solved[j][i] * block->sums->products.variance;
    return variance > DOUBT * iid ? fabs(solved[block->count][i]) / sqrt(block->sums->factor * variance)
                                  : NAN;
}

/* Whether every term's |t| is within this share of the sample's or, unless `is_near`, beyond it. */
static bool are_all(const assignment_block *block, int i, bool is_near, double share) {
    for (int j = 0; j < block->count; j++) {
        if (block->sums->term[j] < 0)
            continue;
        const double own = CELL(block->sums->run->statistics, block->sums->term[j], 0);
        const double distance = fabs(statistic_of(block, j, i) - own) / fmax(own, 1);
        if (!(is_near ? distance <= share : distance > share))
            return false;
    }
    return true;
}

static side_by_side *new_sums(algebra *memory, int count, int each) {
    return algebra_alloc(memory, count, (size_t)each * sizeof(side_by_side));
}

/* Takes the assignments from `first` on, and repeats the last to fill the block. */
static assignment_block fit_together(const cluster_sums *sums, algebra *memory, int first) {
    const assignment_plan *plan = &sums->run->plan;
    const int count = sums->run->dealt.count, units = plan->units->count;
    const assignment_block block = {sums,
                                    count,
                                    algebra_alloc(memory, units, TOGETHER * sizeof(int32_t)),
                                    new_sums(memory, count, sums->products.size),
                                    new_sums(memory, count, 1),
                                    new_sums(memory, units + 1, count * (count + 1)),
                                    new_sums(memory, count, count + 1),
                                    new_sums(memory, count, 1),
                                    new_sums(memory, count, 1)};
    side_by_side *products = new_sums(memory, count, sums->products.size);
    if (memory->failed)
        return block;
    for (int i = 0; i < TOGETHER; i++)
        assign_values(plan, (int)smaller(first + i, plan->count), block.values + (int64_t)i * units);
    regress_on_others(&block, memory, products);
    find_parts(&block);
    for (int i = 0; i < TOGETHER; i++)
        solve_one(&block, memory, i);
    find_variances(&block);
    return block;
}

static void sum_draws(void *state, int64_t begin, int64_t end, int thread) {
    cluster_sums *sums = state;
    algebra memory = {0};
    const int first = sums->first + (int)begin;
    (void)thread;
    if (stop_requested(sums->run->fit->context))
        return;
    const assignment_block block = fit_together(sums, &memory, first);
    for (int i = 0; i < end - begin && !memory.failed; i++) {
        const bool is_clear = are_all(&block, i, false, DOUBT);
        for (int j = 0; is_clear && j < block.count; j++)
            if (sums->term[j] >= 0)
                CELL(sums->run->statistics, sums->term[j], first + i) = statistic_of(&block, j, i);
    }
    if (memory.failed)
        sums->has_failed = true;
    algebra_release(&memory, NULL);
}

static fereg_status sum_all_draws(cluster_sums *sums) {
    permutation_run *run = sums->run;
    const assignment_block of_sample = fit_together(sums, sums->memory, 0);
    if (sums->memory->failed || !are_all(&of_sample, 0, true, AGREEMENT))
        return FEREG_OK;
    for (sums->first = 1; sums->first <= run->plan.count; sums->first += TOGETHER * TASKS_PER_REPORT) {
        const int64_t count =
            smaller((int64_t)TOGETHER * TASKS_PER_REPORT, run->plan.count + 1 - sums->first);
        parallel_for(run->fit->request.pool, count, TOGETHER, sum_draws, sums);
        for (int i = 0; i < count; i++)
            run->found += !isnan(CELL(run->statistics, 0, sums->first + i));
        TRY(report_found(run));
    }
    return FEREG_OK;
}

fereg_status sum_assignments(permutation_run *run) {
    model_fit *fit = run->fit;
    const double of_block =
        sizeof(side_by_side) * (double)run->units.count * run->dealt.count * (run->dealt.count + 2);
    if (!run->tables || !run->units.are_clusters || has_option(fit->request.options, "jackknife") ||
        !products_pay(run, of_block * (pool_threads(fit->request.pool) + 1)))
        return FEREG_OK;
    cluster_sums sums = {run, .memory = &fit->scratch};
    fereg_status status = find_cluster_products(run, &sums.products);
    if (status == FEREG_OK)
        status = invert_products(&sums);
    if (status == FEREG_OK)
        status = sum_all_draws(&sums);
    free_cluster_products(run, &sums.products);
    fit->scratch.failed |= sums.has_failed;
    TRY(status);
    return check_memory(&fit->work);
}
