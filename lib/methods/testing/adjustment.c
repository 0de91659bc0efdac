/* P-values adjusted for a family of tests, whose members may lie in any of a run's models.
 *
 * With the m p-values in rising order, Holm's (1979, Scandinavian Journal of Statistics 6) are the running
 * maximum of (m - j + 1) p_j. Those of Benjamini and Hochberg (1995, Journal of the Royal Statistical Society
 * B 57) are the running minimum, from the last, of m p_j / j.
 *
 * The step-down compares each member's |t| with the largest |t| that a draw gives to it and to the members
 * that are less significant, and then takes the running maximum from the most significant (Westfall and
 * Young, 1993, Resampling-Based Multiple Testing; Romano and Wolf, 2005, Econometrica 73). All members must
 * have the same draws, which then carry their correlation. The exception is --permute under --by: the levels
 * are dealt independently, so the chance that no level's maximum counts is the product of theirs. */
#include "methods/testing/adjustment.h"

#include "methods/testing/functions.h"

#include <math.h>
#include <stdlib.h>

/* The members that have the same draws. */
typedef struct {
    double *maxima; /* of each draw, over the members so far */
    double *sorted;
    int count;
} draw_group;

typedef struct {
    fereg_coefficient *coefficient; /* the fit's, and then that of the result which waits */
    int place;
    drawn_term draws;          /* with a count of 0 if it has none */
    const char *split, *level; /* of --by, where its levels are dealt apart; otherwise empty */
    draw_group *group;
    fereg_adjusted *adjusted;
} member;

typedef struct {
    member *at;
    int count;
    bool is_resampled;
} member_list;

/* ---- In each model ---- */

static member *find_member(const model_fit *fit, const char *term) {
    const member_list *own = fit->for_run.state;
    for (int i = 0; own && i < own->count; i++)
        if (strcmp(own->at[i].coefficient->term, term) == 0)
            return &own->at[i];
    return NULL;
}

bool is_adjusted(const model_fit *fit, const char *term) {
    return find_member(fit, term);
}

static void *kept_copy(model_fit *fit, const void *values, int count, size_t size) {
    void *copy = region_append(&fit->for_run.memory, values, (size_t)count, size);
    fit->lasting.failed |= !copy;
    return copy;
}

void keep_draws(model_fit *fit, drawn_term draws) {
    member *found = find_member(fit, draws.term);
    if (!found || isnan(draws.bound))
        return;
    draws.drawn = kept_copy(fit, draws.drawn, draws.count, sizeof *draws.drawn);
    if (draws.plan) {
        draw_plan plan = *draws.plan;
        plan.values = kept_copy(fit, plan.values, plan.clusters, sizeof *plan.values);
        draws.plan = kept_copy(fit, &plan, 1, sizeof plan);
    }
    found->draws = draws;
}

/* A pattern need not match in every model, and a match without a p-value is no member. */
static fereg_status list_members(model_fit *fit) {
    const coefficient_list *listed = &fit->model.listed;
    const model_options *options = &fit->parsed->options;
    const text_list patterns = option_texts(options, "adjust");
    member_list *own = fit->for_run.state = region_alloc(&fit->for_run.memory, 1, sizeof *own);
    member *members = region_alloc(&fit->for_run.memory, (size_t)listed->count, sizeof *members);
    bool *is_listed = algebra_alloc(&fit->scratch, listed->count, sizeof *is_listed);
    if (!own || !members || fit->scratch.failed)
        return FAIL_NO_MEMORY(&fit->error);
    *own = (member_list){members, 0, has_option(options, "permute") || has_option(options, "bootstrap")};
    for (size_t i = 0; i < patterns.count; i++) {
        const column_list matches =
            find_matches(&(coefficient_names){&fit->model, &fit->result, "--adjust"}, patterns.texts[i]);
        for (const int *place = matches.at; place < matches.at + matches.count; place++) {
            if (!is_listed[*place] && !isnan(listed->table[*place].p_value))
                members[own->count++] = (member){&listed->table[*place], .place = *place};
            is_listed[*place] = true;
        }
    }
    return check_memory(&fit->work);
}

/* ---- From the p-values ---- */

static int compare_numbers(double a, double b) {
    return (a > b) - (a < b);
}

static int by_p_value(const void *a, const void *b) {
    return compare_numbers(((const member *)a)->coefficient->p_value,
                           ((const member *)b)->coefficient->p_value);
}

static void adjust_p_values(member_list family) {
    qsort(family.at, (size_t)family.count, sizeof *family.at, by_p_value);
    double holm = 0, bh = 1;
    for (int j = 0, back = family.count - 1; j < family.count; j++, back--) {
        holm = fmax(holm, fmin(1, (family.count - j) * family.at[j].coefficient->p_value));
        bh = fmin(bh, family.count * family.at[back].coefficient->p_value / (back + 1));
        family.at[j].adjusted->holm = holm;
        family.at[back].adjusted->bh = bh;
    }
}

/* ---- The bootstrap's draws, over the clusters of all members ---- */

/* No more than one past those that can be enumerated are listed. */
static draw_plan plan_for_family(member_list family, uint64_t values[MOST_ENUMERATED + 1]) {
    int count = 0;
    for (const member *each = family.at; each < family.at + family.count; each++) {
        const draw_plan *own = each->draws.plan;
        for (int g = 0; g < own->clusters && count <= MOST_ENUMERATED; g++)
            if (place_of_value(values, count, own->values[g]) == count)
                values[count++] = own->values[g];
    }
    return plan_again(family.at->draws.plan, values, count);
}

/* A member that has tried all signs on its own clusters has its |t| for any draw of the family. */
static bool share_draws(member_list family, region **memory) {
    uint64_t values[MOST_ENUMERATED + 1] = {0};
    const draw_plan whole = plan_for_family(family, values);
    for (member *each = family.at; each < family.at + family.count; each++) {
        if (!each->draws.is_exhaustive)
            continue;
        double *drawn = region_alloc(memory, (size_t)whole.count, sizeof *drawn);
        if (!drawn)
            return false;
        for (int draw = 0; draw < whole.count; draw++)
            drawn[draw] = each->draws.drawn[pattern_in_draw(&whole, draw, each->draws.plan)];
        each->draws.drawn = drawn;
        each->draws.count = whole.count;
    }
    return true;
}

/* ---- The step-down ---- */

static int by_size(const void *a, const void *b) {
    return compare_numbers(*(const double *)a, *(const double *)b);
}

static int by_bound(const void *a, const void *b) {
    return compare_numbers(((const member *)a)->draws.bound, ((const member *)b)->draws.bound);
}

static int by_level(const void *first, const void *second) {
    const member *a = first, *b = second;
    return strcmp(a->split, b->split) != 0 ? strcmp(a->split, b->split) : strcmp(a->level, b->level);
}

static void add_to_group(const member *added) {
    const draw_group *group = added->group;
    for (int draw = 0; draw < group->count; draw++)
        group->sorted[draw] = group->maxima[draw] = fmax(group->maxima[draw], added->draws.drawn[draw]);
    qsort(group->sorted, (size_t)group->count, sizeof *group->sorted, by_size);
}

static double share_above(const draw_group *group, double bound) {
    int low = 0;
    for (int high = group->count; low < high;) {
        const int middle = low + (high - low) / 2;
        if (group->sorted[middle] > bound)
            high = middle;
        else
            low = middle + 1;
    }
    return (double)(group->count - low) / group->count;
}

/* Where assignments are drawn at random, the sample's counts as one more. */
static void step_down(member_list family, const draw_group *groups, int group_count, double *p_values) {
    qsort(family.at, (size_t)family.count, sizeof *family.at, by_bound);
    int random_draws = 0;
    for (int j = 0; j < family.count; j++) {
        const drawn_term *own = &family.at[j].draws;
        add_to_group(&family.at[j]);
        random_draws = own->plan || own->is_exhaustive ? random_draws : own->count;
        for (int g = 0; g < group_count; g++)
            p_values[j] += (1 - p_values[j]) * share_above(&groups[g], own->bound);
        if (random_draws > 0)
            p_values[j] = (1 + p_values[j] * random_draws) / (1.0 + random_draws);
    }
    for (int j = family.count - 1; j >= 0; j--) {
        p_values[j] = j + 1 < family.count ? fmax(p_values[j], p_values[j + 1]) : p_values[j];
        family.at[j].adjusted->stepdown = &p_values[j];
    }
}

/* The members are in the order of their levels. Maxima start below every bound. */
static bool group_and_step_down(member_list family, region **memory) {
    draw_group *groups = region_alloc(memory, (size_t)family.count, sizeof *groups);
    double *p_values = region_alloc(memory, (size_t)family.count, sizeof *p_values);
    if (!groups || !p_values || (family.at->draws.plan && !share_draws(family, memory)))
        return false;
    int count = 0;
    for (member *each = family.at; each < family.at + family.count; each++) {
        if (each == family.at || by_level(each, each - 1) != 0) {
            const int draws = each->draws.count;
            double *room = region_alloc(memory, 2 * (size_t)draws, sizeof *room);
            if (!room)
                return false;
            for (size_t i = 0; i < 2 * (size_t)draws; i++)
                room[i] = -INFINITY;
            groups[count++] = (draw_group){room, room + draws, draws};
        }
        each->group = &groups[count - 1];
    }
    step_down(family, groups, count, p_values);
    return true;
}

/* Moves the members that have draws to the front, in the order of their levels, and gives those. */
static member_list with_draws(member_list family) {
    member_list drawn = {.at = family.at};
    for (member *each = family.at; each < family.at + family.count; each++) {
        const member moved = *each;
        if (moved.draws.count > 0) {
            *each = drawn.at[drawn.count];
            drawn.at[drawn.count++] = moved;
        }
    }
    qsort(drawn.at, (size_t)drawn.count, sizeof *drawn.at, by_level);
    return drawn;
}

/* Only the levels of one column have no rows in common. */
static bool have_common_draws(member_list family) {
    for (const member *each = family.at + 1; each < family.at + family.count; each++)
        if (by_level(each, each - 1) == 0 ? each->draws.source != each[-1].draws.source
                                          : strcmp(each->split, each[-1].split) != 0)
            return false;
    return true;
}

/* ---- The whole run ---- */

/* The notes on the family go with the first model that asks for it. */
#define WARN(run, result, ...) add_warning((run), (result), region_printf(&(run)->memory, __VA_ARGS__))

static bool add_warning(waiting_run *run, fereg_result *result, const char *text) {
    note_list notes = {result->notes, result->note_count};
    const bool fits = text && append_note(&notes, &run->memory, FEREG_WARNING, "%s", text);
    result->notes = notes.notes;
    result->note_count = notes.count;
    return fits;
}

static bool find_step_down(waiting_run *run, fereg_result *first, member_list family) {
    const member_list drawn = with_draws(family);
    if (!have_common_draws(drawn))
        return WARN(
            run, first,
            "--adjust has no step-down, since its models do not share their draws; give them the same "
            "--permute or --bootstrap, --strata, --cluster, --if, --by, --draws and --seed");
    if (drawn.count < family.count &&
        !WARN(
            run, first,
            "the step-down leaves out %d of the %d coefficients of --adjust, which have no draws, as when a "
            "term does not read the column of --permute",
            family.count - drawn.count, family.count))
        return false;
    return drawn.count == 0 || group_and_step_down(drawn, &run->memory);
}

/* The result is a copy, whose coefficients may be changed. */
static bool join_family(member_list *family, const waiting_result *from, region **memory) {
    const member_list *own = from->left.state;
    const fereg_result *result = from->result;
    family->is_resampled |= own->is_resampled;
    for (int i = 0; i < own->count; i++) {
        member *added = &family->at[family->count++];
        *added = own->at[i];
        added->coefficient = (fereg_coefficient *)&result->coefficients[added->place];
        added->coefficient->adjusted = added->adjusted = region_alloc(memory, 1, sizeof *added->adjusted);
        const bool is_apart = result->by_name && !added->draws.plan;
        added->split = is_apart ? result->by_name : "";
        added->level = is_apart ? result->by_level : "";
        if (!added->adjusted)
            return false;
    }
    return true;
}

static bool adjust_family(waiting_run *run) {
    fereg_result *first = NULL;
    size_t count = 0, failed = 0;
    for (const waiting_result *each = run->first; each; each = each->next) {
        first = first || !each->left.state ? first : each->result;
        count += each->left.state ? (size_t)((const member_list *)each->left.state)->count : 0;
        failed += each->result->error != NULL;
    }
    if (count == 0)
        return !first || WARN(run, first, "--adjust matches no coefficient that has a p-value, in any model");
    member_list family = {.at = region_alloc(&run->memory, count, sizeof(member))};
    for (const waiting_result *each = run->first; each; each = each->next)
        if (!family.at || (each->left.state && !join_family(&family, each, &run->memory)))
            return false;
    adjust_p_values(family);
    if (failed > 0 && !WARN(run, first, "the family of --adjust lacks %zu model%s that failed", failed,
                            failed == 1 ? "" : "s"))
        return false;
    return !family.is_resampled || find_step_down(run, first, family);
}

static const option_row OPTIONS[] = {{"adjust", "PATTERN",
                                      "adjust the p-values of its matches in all models, as one family",
                                      set_list, BY_NAME},
                                     {0}};

const method ADJUSTMENT = {AFTER_STAGE,
                           "--adjust",
                           OPTIONS,
                           .reads_only_estimates = true,
                           .run = list_members,
                           .conclude = adjust_family};
