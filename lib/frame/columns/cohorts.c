/* The dummies of sunab(), for Sun and Abraham's event study: one for each cohort in each period since its
 * treatment, but for the reference periods and the cohorts that serve as controls. The axis has the cohorts
 * first and the times second. */
#include "base/error.h"
#include "base/number_text.h"
#include "base/numbers.h"
#include "frame/columns/expansion.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int32_t pair;
    double period;
} dated_pair;

typedef struct {
    const level_list *times;
    bool are_numbers;  /* otherwise periods are counted in the times that occur */
    bool are_relative; /* they count from the treatment already */
} calendar;

/* As in fixest, times that include 0 and lie on both sides of it are periods since treatment. */
static calendar calendar_of(const level_list *times) {
    bool are_numbers = true, has_zero = false;
    for (int32_t place = 0; place < times->count; place++) {
        are_numbers &= isfinite(times->levels[place].number);
        has_zero |= times->levels[place].number == 0;
    }
    return (calendar){times, are_numbers,
                      are_numbers && has_zero && times->levels[0].number < 0 &&
                          times->levels[times->count - 1].number > 0};
}

static double time_at(const calendar *dates, int32_t place) {
    return dates->are_numbers ? dates->times->levels[place].number : place;
}

/* NaN for a cohort that is not among the times, and so is never treated. */
static double time_of_treatment(const calendar *dates, const level *cohort) {
    if (dates->are_relative)
        return 0;
    for (int32_t place = 0; place < dates->times->count; place++) {
        const level *time = &dates->times->levels[place];
        if (dates->are_numbers ? time->number == cohort->number : strcmp(time->label, cohort->label) == 0)
            return time_at(dates, place);
    }
    return NAN;
}

static bool is_among(double period, value_list periods) {
    for (int i = 0; i < periods.count; i++)
        if (periods.values[i]->number == period)
            return true;
    return false;
}

static bool is_reference_period(double period, value_list given) {
    return given.count > 0 ? is_among(period, given) : period == -1;
}

/* Lists a cohort's pairs that get a dummy. It must be seen both before and after its treatment. */
static fereg_status list_cohort(expansion *work, const term_part *part, const axis *of, const calendar *dates,
                                int32_t cohort, dated_pair *pairs, int32_t *count) {
    const double treated = time_of_treatment(dates, &of->first.levels[cohort]);
    bool is_seen_before = false, is_seen_after = false;
    int32_t end = *count;
    for (int32_t time = 0; time < of->second.count; time++) {
        const dated_pair next = {cohort * of->second.count + time, time_at(dates, time) - treated};
        is_seen_before |= of->occurs[next.pair] && next.period < 0;
        is_seen_after |= of->occurs[next.pair] && next.period >= 0;
        if (of->occurs[next.pair] & IS_USED &&
            !is_reference_period(next.period, part->second->choice.references))
            pairs[end++] = next;
    }
    if (is_seen_before && is_seen_after)
        *count = end;
    return is_seen_after && !is_seen_before
               ? WARN(work,
                      "the cohort %s of %s is treated in all its rows, so it has no dummies and serves as a "
                      "control; to leave it out, use --if",
                      of->first.levels[cohort].label, part->name)
               : FEREG_OK;
}

static int by_period_then_cohort(const void *first, const void *second) {
    const dated_pair *a = first, *b = second;
    return a->period != b->period ? (a->period > b->period) - (a->period < b->period) : a->pair - b->pair;
}

static fereg_status list_pairs(expansion *work, const term_part *part, const axis *of, dated_pair *pairs,
                               int32_t *count) {
    bool *is_reference = EXPANSION_ARRAY(work, of->first.count, bool);
    if (!is_reference)
        return FAIL_NO_MEMORY(work->error);
    for (int i = 0; i < part->choice.references.count; i++) {
        const expression *wanted = part->choice.references.values[i];
        const int32_t place = find_level(work, &of->first, wanted);
        if (place >= 0)
            is_reference[place] = true;
        else
            TRY(WARN(work, "no row has the reference cohort %s of %s", wanted->text, part->name));
    }
    const calendar dates = calendar_of(&of->second);
    for (int32_t cohort = 0; cohort < of->first.count; cohort++)
        if (!is_reference[cohort])
            TRY(list_cohort(work, part, of, &dates, cohort, pairs, count));
    qsort(pairs, (size_t)*count, sizeof *pairs, by_period_then_cohort);
    return *count > 0
               ? FEREG_OK
               : FAIL(work->error, FEREG_BAD_DATA,
                      "sunab() finds no cohort that is seen before and after its treatment: %s must hold "
                      "the %s in which a unit is first treated",
                      part->name, part->second->name);
}

static fereg_status add_cohort_dummy(expansion *work, axis *to, dated_pair added, cohort_period *described) {
    axis_dummy *dummy = NULL;
    TRY(add_dummy(work, to, added.pair, &dummy));
    char period[NUMBER_TEXT_SIZE];
    write_double(period, added.period);
    *described = (cohort_period){EXPANSION_TEXT(work, "%s::%s", to->second.name, period), added.period, 0};
    dummy->name = EXPANSION_TEXT(work, "%s::%s:cohort::%s", to->second.name, period,
                                 to->first.levels[added.pair / to->second.count].label);
    dummy->level = EXPANSION_TEXT(work, "%s", period);
    dummy->parts[0] = (fereg_term_part){to->second.name, dummy->level};
    dummy->parts[1] = (fereg_term_part){"cohort", to->first.levels[added.pair / to->second.count].label};
    return described->average_name && dummy->name && dummy->level ? FEREG_OK : FAIL_NO_MEMORY(work->error);
}

static void weigh_dummies(const expansion *work, const axis *of, cohort_period *described) {
    const number_source *weights = work->rows->problem.weights;
    const row_set used = work->used;
    double batch[BATCH_ROWS];
    for (int64_t i = 0; i < used.rows.count; i++) {
        if (weights && i % BATCH_ROWS == 0)
            weights->fill(weights->state, i, smaller(BATCH_ROWS, used.rows.count - i), batch);
        if (used.kept && !used.kept[i])
            continue;
        const int32_t dummy = of->dummy_of_pair[pair_in_row(of, row_at(used.rows, i))];
        if (dummy >= 0)
            described[dummy].weight += weights ? batch[i % BATCH_ROWS] : 1;
    }
}

/* The never treated often have no cohort, and are then lost as controls. */
static fereg_status warn_of_missing_cohorts(expansion *work, const level_list *cohorts) {
    int64_t missing = 0;
    for (int64_t i = 0; work->rows->missing > 0 && i < work->listed.rows.count; i++)
        missing += cohorts->source->codes[row_at(work->listed.rows, i)] < 0;
    return missing == 0 ? FEREG_OK
                        : WARN(work,
                               "dropped %" PRId64 " row%s with %s missing; if those units are never treated, "
                               "write the cohort as ifelse(is.na(%s), Inf, %s)",
                               missing, missing == 1 ? "" : "s", cohorts->name, cohorts->name, cohorts->name);
}

static const char *reference_nearest_treatment(value_list periods) {
    if (periods.count == 0)
        return "-1";
    const expression *nearest = periods.values[0];
    for (int i = 1; i < periods.count; i++)
        nearest = fabs(periods.values[i]->number) < fabs(nearest->number) ? periods.values[i] : nearest;
    return nearest->text;
}

fereg_status choose_cohort_dummies(expansion *work, const term_part *part, axis *chosen) {
    dated_pair *pairs = EXPANSION_ARRAY(work, chosen->pair_count, dated_pair);
    int32_t count = 0;
    if (!pairs)
        return FAIL_NO_MEMORY(work->error);
    TRY(list_pairs(work, part, chosen, pairs, &count));
    cohort_period *described = EXPANSION_ARRAY(work, count, cohort_period);
    if (!described)
        return FAIL_NO_MEMORY(work->error);
    for (int32_t i = 0; i < count; i++)
        TRY(add_cohort_dummy(work, chosen, pairs[i], &described[i]));
    for (int32_t i = 0; i < count && !part->is_unaveraged; i++) {
        chosen->dummies[i].family = chosen->second.name;
        chosen->dummies[i].cohort = &described[i];
        chosen->dummies[i].parts[1] = (fereg_term_part){0};
    }
    weigh_dummies(work, chosen, described);
    chosen->reference = reference_nearest_treatment(part->second->choice.references);
    return warn_of_missing_cohorts(work, &chosen->first);
}
