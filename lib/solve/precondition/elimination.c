/* A sparse Cholesky factor of A'A, as a preconditioner. It suits what multigrid does not: slopes, and
 * effects that are hard only together. Such panels are ill-connected because they are sparse, and so their
 * factor is small.
 *
 * To eliminate the unknown p, the *pivot*, from a symmetric matrix changes each pair of its neighbours by
 *
 *     a_ij = a_ij - a_ip a_pj / a_pp
 *
 * which may link unknowns that had no link. The fewer links the pivot has, the less is filled in. The
 * matrix is a hash table, and a *stage* eliminates at once every unknown that has fewer links than its
 * neighbours, as no two of those are linked. This is a parallel form of the minimum degree ordering; see
 * Liu, "Modification of the minimum-degree algorithm by multiple elimination", ACM TOMS 11(2), 1985. The
 * major terms are unknowns too, and go first: what they leave is A'A.
 *
 * Elimination stops when the unknowns are densely linked, when the work reaches 150 additions a row, or
 * when memory runs short. The unknowns that are left form a *remainder*, which goes to multigrid.
 *
 * A'A is singular, so 1e-14 of the diagonal is added to it, and the factor magnifies any rounding that
 * lies in the null space. LSMR allows for that in three ways: its restart cycles end after six digits, its
 * restarts project twice, and a gradient that stalls under 1e-7 of the residual counts as converged, with
 * ten times that gradient as its error. */
#include "solve/precondition/elimination.h"

/* Work is counted in additions to the table. A dense core costs much to remove and suits multigrid, so pivots
 * may have many links only while little work has been done. */
enum {
    EARLY_LINKS = 512,
    EARLY_WORK_PER_ROW = 10,
    LATE_LINKS = 128,
    WORK_PER_ROW = 150,
    FREE_WORK = 1 << 25,   /* beside either: it takes no time */
    SLOTS_PER_WORK = 8,    /* read in a stage, for the cost of one addition */
    MOST_LINK_THREADS = 32 /* among which a link's additions are shared */
};

/* Added to the diagonal, as a share of what it was before the major effect went. It outweighs rounding. */
static const double SHIFT = 1e-14;

typedef struct {
    engine *on;
    const normal_system *system;
    scope memory;
    int term_count, minor_count;
    minor_term terms[2 * MAX_TERMS]; /* minor, then major */
    int64_t unknowns;
    ints is_used;
    stage_work stage;
    int32_t left_count, pivot_count;
    int64_t pairs, removed; /* in the table; `removed` may be overstated */
    double done;
} eliminator;

static bool has_done(const eliminator *work, double per_row) {
    return work->done > FREE_WORK + per_row * (double)work->system->matrix->rows;
}

/* ---- The table ---- */

static bool is_affordable(eliminator *work, int64_t capacity) {
    return capacity < INT32_MAX && (size_t)capacity * sizeof(pair_slot) < arena_room(work->on) / 2;
}

static void begin_table(eliminator *work, pair_table old, int64_t capacity) {
    pair_table *pairs = &work->stage.table;
    pairs->slots = new_records(&work->memory, capacity, sizeof(pair_slot));
    pairs->capacity = capacity;
    engine_zero(work->on, pairs->slots.at, (size_t)capacity * sizeof(pair_slot));
    engine_zero(work->on, pairs->degrees.at, (size_t)work->unknowns * sizeof(uint64_t));
    engine_zero(work->on, pairs->is_full.at, sizeof(int32_t));
    RUN(work->on, copy_pairs, old.capacity, old, *pairs);
    work->removed = 0;
}

/* Lets `add` make so many additions. How many pairs are new is not known, so where the table might overflow,
 * ever larger ones are tried. Tells whether there was room. */
static bool add_pairs(eliminator *work, void (*add)(eliminator *work), int64_t additions) {
    const pair_table old = work->stage.table;
    const int64_t most = work->pairs + additions;
    if (10 * (most + work->removed) <= 7 * old.capacity && old.capacity <= 8 * most) {
        add(work);
        return true;
    }
    for (int64_t guess = 2 * (work->pairs + work->left_count);; guess *= 3) {
        const int64_t capacity = 2 * smaller(guess, most) + 1;
        if (!is_affordable(work, capacity))
            return false;
        begin_table(work, old, capacity);
        add(work);
        if (!download_int(work->on, old.is_full, 0))
            break;
        release_array(&work->memory, work->stage.table.slots.at);
    }
    release_array(&work->memory, old.slots.at);
    return true;
}

/* ---- The normal matrix ---- */

/* A term with few levels beside much larger ones, such as the year, would be linked to everything. */
static void list_terms(eliminator *work) {
    const sweep_matrix *matrix = work->system->matrix;
    for (const minor_term *term = matrix->minor; term < matrix->minor + matrix->minor_count; term++)
        if (term->count > FEW_UNKNOWNS || term->count * (int64_t)MAX_TERMS >= matrix->entries)
            work->terms[work->minor_count++] = *term;
    work->term_count = work->minor_count;
    for (int i = 0; i < matrix->major_count; i++)
        work->terms[work->term_count++] = (minor_term){matrix->group, matrix->major[i].multiplier,
                                                       matrix->entries + i * matrix->groups, matrix->groups};
}

static void list_unknowns(eliminator *work) {
    stage_work *stage = &work->stage;
    work->is_used = zero_ints(&work->memory, work->unknowns + 1);
    stage->squares = zero_doubles(&work->memory, work->unknowns);
    scope scratch = {work->on};
    for (int i = 0; i < work->term_count; i++) {
        const minor_term *term = &work->terms[i];
        RUN(work->on, flag_unknowns, term->count,
            i < work->minor_count ? work->system->inverse_diagonal : (doubles){0}, work->is_used,
            term->first);
        RUN(work->on, gather_doubles, term->count,
            .raw = sum_by_level(&scratch, (device_factor){term->level, term->count}, term->multiplier,
                                term->multiplier, work->system->matrix->rows),
            .out = doubles_from(stage->squares, term->first));
        release_scope(&scratch);
    }
    stage->left =
        flagged_rows(&work->memory, gathered(&scratch, work->is_used, (ints){0}, work->unknowns + 1),
                     work->unknowns, &work->left_count);
    release_scope(&scratch);
    stage->diagonal = copy_doubles(&work->memory, stage->squares, work->unknowns);
    stage->blocked = zero_ints(&work->memory, work->unknowns);
    stage->place = zero_ints(&work->memory, work->unknowns);
    stage->table.degrees = new_records(&work->memory, work->unknowns, sizeof(uint64_t));
    stage->table.is_full = new_ints(&work->memory, 1);
}

/* The terms of one effect are orthogonal. */
static void add_products(eliminator *work) {
    const int64_t rows = work->system->matrix->rows;
    for (const minor_term *a = work->terms; a < work->terms + work->minor_count; a++)
        for (const minor_term *b = a + 1; b < work->terms + work->term_count; b++)
            if (a->level.at != b->level.at)
                RUN(work->on, multiply_terms, divide_up(rows, PRODUCT_ROWS), *a, *b, work->is_used,
                    work->stage.table, rows);
}

/* ---- Stages ---- */

static void add_fill(eliminator *work) {
    engine_run(work->on, STEP_add_fill, &work->stage, work->stage.made.link_count,
               work->stage.threads_per_link);
}

/* Gives the additions that the pivots will make. */
static double choose_pivots(scope *scratch, eliminator *work) {
    stage_work *stage = &work->stage;
    stage->is_next = new_ints(scratch, (int64_t)work->left_count + 1);
    stage->links = new_ints(scratch, (int64_t)work->left_count + 1);
    stage->sums = new_accumulator(scratch, 2, work->left_count);
    engine_run(work->on, STEP_choose_pivots, stage, work->left_count, 1);
    work->pivot_count = running_total(work->on, stage->is_next, work->left_count);
    stage->made.link_count = running_total(work->on, stage->links, work->left_count);
    double sums[2];
    engine_download(work->on, sums, fold_accumulator(work->on, stage->sums, 2).at, sizeof sums);
    work->pairs = (int64_t)sums[0] / 2;
    return sums[1];
}

static void remove_pivots(scope *owner, eliminator *work) {
    stage_work *stage = &work->stage;
    elimination_stage *made = &stage->made;
    made->links = new_records(owner, made->link_count, sizeof(pivot_link));
    stage->next_left = new_ints(&work->memory, work->left_count - work->pivot_count);
    engine_run(work->on, STEP_list_pivots, stage, work->left_count, 1);
    release_array(&work->memory, stage->left.at);
    stage->left = stage->next_left;
    work->left_count -= work->pivot_count;

    engine_run(work->on, STEP_take_links, stage, stage->table.capacity, 1);
    work->pairs -= made->link_count;
    work->removed += made->link_count;
    engine_run(work->on, STEP_lower_diagonal, stage, made->link_count, 1);
}

/* Tells whether another stage may follow. This one's arrays belong to `owner`, and it has no pivots if none
 * could go. */
static bool run_stage(scope *owner, eliminator *work) {
    stage_work *stage = &work->stage;
    scope scratch = {work->on};
    const double additions = choose_pivots(&scratch, work);
    work->done += additions + (double)stage->table.capacity / SLOTS_PER_WORK;
    if (has_done(work, WORK_PER_ROW))
        work->pivot_count = 0;
    if (work->pivot_count > 0)
        remove_pivots(owner, work);
    release_scope(&scratch);
    stage->threads_per_link = (int)smaller(
        1 + (int64_t)additions / larger(2 * (int64_t)stage->made.link_count, 1), MOST_LINK_THREADS);
    return work->pivot_count > 0 && add_pairs(work, add_fill, (int64_t)additions);
}

/* A gradient is zero on the major terms, and their part of the solution is not wanted, so the stage is not
 * kept. */
static bool remove_major_terms(eliminator *work) {
    const sweep_matrix *matrix = work->system->matrix;
    stage_work *stage = &work->stage;
    if (!add_pairs(work, add_products, matrix->rows * work->minor_count * (work->term_count - 1)))
        return false;
    stage->number = 1;
    stage->first_candidate = matrix->entries;
    stage->most_links = INT32_MAX;
    scope unkept = {work->on};
    const bool goes_on = run_stage(&unkept, work);
    release_scope(&unkept);
    if (goes_on)
        RUN(work->on, drop_rounding, stage->table.capacity, stage->table, stage->squares);
    work->removed = stage->table.capacity;
    return goes_on;
}

static void remove_minor_terms(scope *owner, eliminator *work, elimination *made) {
    stage_work *stage = &work->stage;
    stage->first_candidate = 0;
    stage->shift = SHIFT;
    for (bool goes_on = true; goes_on && work->left_count > 0 && made->stage_count < MAX_STAGES;) {
        stage->number++;
        stage->most_links = has_done(work, EARLY_WORK_PER_ROW) ? LATE_LINKS : EARLY_LINKS;
        engine_run(work->on, STEP_block_neighbours, stage, stage->table.capacity, 1);
        goes_on = run_stage(owner, work);
        if (work->pivot_count > 0)
            made->stages[made->stage_count++] = stage->made;
    }
    made->entries = work->system->matrix->entries;
    const int64_t entries = made->entries;
    made->place = gathered(owner, stage->place, (ints){0}, entries);
    made->inverse_pivots = copy_doubles(owner, stage->diagonal, entries);
    RUN(work->on, invert, entries, made->inverse_pivots);
    made->is_complete = work->left_count == 0;
}

void eliminate(scope *owner, const normal_system *system, elimination *made) {
    const sweep_matrix *matrix = system->matrix;
    eliminator work = {.on = owner->on,
                       .system = system,
                       .memory = {owner->on},
                       .unknowns = matrix->entries + (int64_t)matrix->groups * matrix->major_count};
    /* An unknown takes the room of three slots outside the table. */
    if (!is_affordable(&work, 3 * work.unknowns))
        return;
    list_terms(&work);
    list_unknowns(&work);
    if (remove_major_terms(&work))
        remove_minor_terms(owner, &work, made);
    release_scope(&work.memory);
}

/* ---- Solving ---- */

void substitute_forward(engine *on, const elimination *factor, doubles right, int columns, int stride) {
    for (const elimination_stage *stage = factor->stages; stage < factor->stages + factor->stage_count;
         stage++)
        RUN_2D(on, substitute_forward, stage->link_count, columns, *stage, factor->inverse_pivots, right,
               stride);
}

void substitute_back(engine *on, const elimination *factor, doubles right, doubles out, int columns,
                     int stride) {
    RUN_2D(on, divide_by_pivots, factor->entries, columns, factor->place, right, factor->inverse_pivots,
           .out = out, .stride = stride);
    for (int i = factor->stage_count - 1; i >= 0; i--)
        RUN_2D(on, substitute_back, divide_up(factor->stages[i].link_count, THREAD_TILE), columns,
               factor->stages[i], factor->inverse_pivots, out, stride);
}
