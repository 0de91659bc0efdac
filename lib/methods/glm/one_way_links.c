/* Rows with y > 0 join levels into components. A combination of the two effects that is 0 on those rows is
 * some c on a component's levels of the first effect, and -c on those of the second. So a zero between two
 * components asks that c must not rise along it, and is separated unless it lies on a cycle of such links.
 *
 * Two components on a cycle agree in the least component that reaches them, and in the least that they reach.
 * Links whose ends disagree are cut, until none is. */
#include "methods/glm/one_way_links.h"

enum { MAX_PASSES = 256 }; /* over the links; the rectifier finds what they leave */

static coding connect_by_positives(scope *owner, observed_rows seen, coding first, coding second) {
    scope scratch = {owner->on};
    const ints flags = new_ints(&scratch, seen.rows + 1);
    int32_t count = 0;
    RUN(owner->on, flag_positives, seen.rows, seen, flags);
    const ints positives = flagged_rows(&scratch, flags, seen.rows, &count);
    first.of_row = gathered(&scratch, first.of_row, positives, count);
    second.of_row = gathered(&scratch, second.of_row, positives, count);
    const coding components = connect_levels(owner, first, second, count);
    release_scope(&scratch);
    return components;
}

static bool take_flag(engine *on, ints flag) {
    const bool is_set = download_int(on, flag, 0) != 0;
    engine_zero(on, flag.at, sizeof *flag.at);
    return is_set;
}

void flag_one_way_links(engine *on, observed_rows seen, coding first, coding second, ints separated) {
    scope scratch = {on};
    const coding components = connect_by_positives(&scratch, seen, first, second);
    component_links links = {first.of_row, second.of_row, components.of_row, first.range,
                             .separated = separated};
    const ints flags = new_ints(&scratch, seen.rows + 1), has_changed = zero_ints(&scratch, 1);
    int32_t count = 0;
    RUN(on, flag_links, seen.rows, links, flags);
    links.rows = flagged_rows(&scratch, flags, seen.rows, &count);
    const ints reached_from = new_ints(&scratch, components.range),
               reaching = new_ints(&scratch, components.range);
    bool starts = true;
    for (int pass = 0; count > 0 && pass < MAX_PASSES; pass++) {
        if (starts) {
            RUN(on, gather_ints, components.range, .out = reached_from);
            RUN(on, gather_ints, components.range, .out = reaching);
        }
        RUN(on, follow_links, count, links, reached_from, reaching, has_changed);
        starts = !take_flag(on, has_changed);
        if (!starts)
            continue;
        RUN(on, cut_links, count, links, reached_from, reaching, has_changed);
        if (!take_flag(on, has_changed))
            break;
    }
    release_scope(&scratch);
}
