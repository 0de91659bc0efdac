#include "solve/precondition/preconditioner.h"

#include "solve/precondition/elimination.h"
#include "solve/precondition/merged_groups.h"
#include "solve/precondition/multigrid.h"

#include <stdlib.h>

struct preconditioner {
    normal_system system;
    preconditioning tried;

    scope memory;
    merged_groups merged;
    int hierarchy_count;
    hierarchy hierarchies[MAX_TERMS];
    int trend_count;
    trend_hierarchy *trends;
    elimination factor;

    scope block_memory;
    int columns, stride;
    cycle_vectors cycles[MAX_TERMS];
    doubles substituted, remainder;
};

preconditioner *preconditioner_new(engine *on, normal_system system) {
    preconditioner *self = host_array(on, 1, sizeof *self);
    if (self) {
        self->system = system;
        self->memory.on = self->block_memory.on = on;
        self->merged = merge_groups(&self->memory, system.matrix);
    }
    return self;
}

void preconditioner_free(preconditioner *self) {
    if (!self)
        return;
    release_scope(&self->block_memory);
    release_scope(&self->memory);
    free(self->trends);
    free(self);
}

const sweep_matrix *preconditioner_matrix(const preconditioner *self) {
    return &self->merged.matrix;
}

static bool is_intercept(const preconditioner *self, doubles multiplier) {
    return multiplier.at == self->system.root_weight.at;
}

/* For the intercept with the most levels, and each other that has more than a few. Then for their trends. */
static void build_hierarchies(preconditioner *self) {
    const sweep_matrix *matrix = self->system.matrix;
    const minor_term *end = matrix->minor + matrix->minor_count, *largest = NULL;
    if (!is_intercept(self, matrix->major[0].multiplier))
        return;
    for (const minor_term *term = matrix->minor; term < end; term++)
        if (is_intercept(self, term->multiplier) && (!largest || term->count > largest->count))
            largest = term;
    const normal_system merged = {&self->merged.matrix, self->system.root_weight,
                                  .copies = self->merged.copies};
    for (const minor_term *term = matrix->minor; term < end; term++)
        if (term == largest || (is_intercept(self, term->multiplier) && term->count > FEW_UNKNOWNS))
            build_hierarchy(&self->memory, &merged, &merged.matrix->minor[term - matrix->minor],
                            &self->hierarchies[self->hierarchy_count++]);
    self->trends = host_array(self->memory.on, self->system.slope_count, sizeof *self->trends);
    for (int i = 0; self->trends && i < self->system.slope_count; i++)
        build_trend(&self->memory, &self->system, &self->system.slopes[i],
                    &self->trends[self->trend_count++]);
}

preconditioning preconditioner_raise(preconditioner *self, preconditioning wanted) {
    if (!self)
        return BY_DIAGONAL;
    if (wanted >= BY_MULTIGRID && self->tried < BY_MULTIGRID)
        build_hierarchies(self);
    if (wanted >= BY_ELIMINATION && self->tried < BY_ELIMINATION)
        eliminate(&self->memory, &self->system, &self->factor);
    self->tried = wanted > self->tried ? wanted : self->tried;
    if (self->factor.stage_count > 0)
        return BY_ELIMINATION;
    return self->hierarchy_count > 0 ? BY_MULTIGRID : BY_DIAGONAL;
}

static int cycles_in_use(const preconditioner *self) {
    return self->factor.is_complete ? 0 : self->hierarchy_count;
}

void preconditioner_set_block(preconditioner *self, int columns, int stride) {
    if (!self)
        return;
    release_scope(&self->block_memory);
    self->columns = columns;
    self->stride = stride;
    for (int i = 0; columns > 0 && i < cycles_in_use(self); i++)
        self->cycles[i] = new_cycle_vectors(&self->block_memory, &self->hierarchies[i], columns, stride);
    for (int i = 0; columns > 0 && cycles_in_use(self) > 0 && i < self->trend_count; i++)
        set_trend_block(&self->block_memory, &self->trends[i], columns, stride);
    if (columns > 0 && self->factor.stage_count > 0) {
        self->substituted = new_doubles(&self->block_memory, (int64_t)self->system.matrix->entries * stride);
        self->remainder = zero_doubles(&self->block_memory, (int64_t)self->system.matrix->entries * stride);
    }
}

static void apply_cycles(const preconditioner *self, doubles right, doubles out) {
    for (int i = 0; i < cycles_in_use(self); i++)
        apply_hierarchy(&self->hierarchies[i], &self->cycles[i], right, out);
    for (int i = 0; cycles_in_use(self) > 0 && i < self->trend_count; i++)
        add_trend(&self->trends[i], right, out);
}

/* The remainder's part of the inverse of A'A is the inverse of what the stages leave, so the other methods
 * serve the remainder at least as well as they serve the whole. */
void preconditioner_apply(const preconditioner *self, doubles right, doubles out) {
    if (self->factor.stage_count == 0) {
        apply_cycles(self, right, out);
        return;
    }
    engine *on = self->memory.on;
    const int64_t entries = self->system.matrix->entries;
    RUN(on, gather_doubles, entries * self->stride, .raw = right, .out = self->substituted);
    substitute_forward(on, &self->factor, self->substituted, self->columns, self->stride);
    RUN_2D(on, take_remainder, entries, self->columns, self->factor.place, self->substituted,
           self->system.inverse_diagonal, self->remainder, out, self->stride);
    apply_cycles(self, self->remainder, out);
    substitute_back(on, &self->factor, self->substituted, out, self->columns, self->stride);
}
