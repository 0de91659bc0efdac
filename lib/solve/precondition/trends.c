#include "solve/precondition/trends.h"

static double mean_of_variable(engine *on, const shared_slope *slope, int32_t levels) {
    scope scratch = {on};
    const doubles weights = new_doubles(&scratch, levels);
    RUN(on, gather_doubles, levels, .raw = slope->inverse_weight, .out = weights);
    RUN(on, invert, levels, weights);
    const double mean = sum_of_products(on, weights, slope->on_earlier, levels) /
                        sum_of_products(on, weights, (doubles){0}, levels);
    release_scope(&scratch);
    return mean;
}

/* |t| times the root of the weight, for each row. */
static doubles weigh_by_trend(scope *owner, const trend_map *map, const minor_term *terms, int64_t rows) {
    const doubles root = zero_doubles(owner, rows);
    for (int term = 0; term < map->terms; term++)
        RUN(owner->on, subtract_term, rows, terms->level, doubles_from(map->profile, term * map->levels),
            terms[term].multiplier, root);
    RUN(owner->on, gather_doubles, rows, root, root, .out = root);
    RUN(owner->on, take_roots, rows, root, root, 1);
    return root;
}

void build_trend(scope *owner, const normal_system *system, const shared_slope *slope,
                 trend_hierarchy *made) {
    engine *on = owner->on;
    const sweep_matrix *matrix = system->matrix;
    const minor_term *terms = slope->intercept;
    const int64_t levels = terms->count;
    made->map = (trend_map){.first = terms->first, .levels = levels, .terms = slope->earlier + 1};
    made->map.profile = new_doubles(owner, made->map.terms * levels);
    RUN_2D(on, take_profile, levels, made->map.terms, made->map, slope->on_earlier, slope->scale,
           mean_of_variable(on, slope, terms->count));

    scope scratch = {on};
    const doubles root = weigh_by_trend(&scratch, &made->map, terms, matrix->rows);
    sweep_matrix weighted = *matrix;
    weighted.major[0] = (major_term){
        root, sum_by_level(&scratch, (coding){matrix->group, matrix->groups}, root, root, matrix->rows)};
    RUN(on, invert, matrix->groups, weighted.major[0].inverse_norm);
    build_hierarchy(owner, &(normal_system){.matrix = &weighted, .root_weight = root},
                    &(minor_term){terms->level, root, 0, terms->count}, &made->levels);
    release_scope(&scratch);
}

void set_trend_block(scope *owner, trend_hierarchy *trend, int columns, int stride) {
    trend->cycles = new_cycle_vectors(owner, &trend->levels, columns, stride);
    trend->map.right = new_doubles(owner, trend->map.levels * stride);
    trend->map.solved = new_doubles(owner, trend->map.levels * stride);
    trend->map.stride = stride;
}

void add_trend(const trend_hierarchy *trend, doubles right, doubles out) {
    const cycle_vectors *cycles = &trend->cycles;
    RUN_2D(cycles->on, gather_trend, trend->map.levels, cycles->columns, trend->map, right);
    apply_hierarchy(&trend->levels, cycles, trend->map.right, trend->map.solved);
    RUN_2D(cycles->on, spread_trend, trend->map.levels, cycles->columns, trend->map, out);
}
