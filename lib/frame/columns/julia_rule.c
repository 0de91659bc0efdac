/* The contrasts of StatsModels.jl, which FixedEffectModels.jl uses. */
#include "frame/columns/term_group.h"

/* The margin is spanned if it is an earlier term, or the margin of an earlier factor that kept all levels. */
static bool is_spanned_in_julia(const coded_term *all, term_group group, const coded_term *coded, int part) {
    const term margin = margin_of(written(coded), part);
    for (const coded_term *other = all; other < group.terms + group.count; other++) {
        if (other >= group.terms && !precedes(other, coded))
            continue;
        for (int i = -1; i < written(other)->count; i++)
            if ((i < 0 || other->codings[i] == ALL_LEVELS) && same_product(written(other), i, &margin))
                return true;
    }
    return false;
}

/* A logical column is a number there, which is the dummy of TRUE. */
void code_as_julia(const coded_term *all, term_group group, bool has_constant) {
    for (int size = 1; size <= MAX_TERM_PARTS; size++) {
        for (coded_term *coded = group.terms; coded < group.terms + group.count; coded++) {
            for (int i = 0; written(coded)->count == size && i < size; i++) {
                if (is_coded_factor(coded, i)
                        ? (size == 1 && has_constant) || is_spanned_in_julia(all, group, coded, i)
                        : is_logical_column(group.data, coded->bound->parts[i]))
                    coded->codings[i] = WITHOUT_BASE;
            }
        }
    }
}
