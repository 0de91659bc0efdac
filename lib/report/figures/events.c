/* Event studies: dummies whose levels are numbers or dates, drawn along time. */
#include "report/figures/kinds.h"

#include "base/text/dates.h"
#include "base/text/number.h"

#include <math.h>
#include <stdlib.h>

/* Numbers from here up are codes for dates, such as 200112, whose differences are no durations. */
static const double LEAST_DATE_CODE = 1e4;

typedef struct {
    double time;
    const char *level;
    const shown_term *term; /* NULL for the reference level */
    int series;
} event;

/* One model's family of dummies, or several on one panel. */
typedef struct event_study {
    struct event_study *next;
    const char *label;
    event *events;
    size_t count;
    axis range;
    bool is_dated;  /* then its times stand at equal distances, under their own names */
    int series;     /* the last that joined */
    bool is_single; /* each of its models has no other family */
} event_study;

/* NaN unless the level is a number or a date. */
static double time_of(const char *level, bool day_first, bool *is_dated) {
    double number = 0;
    date when;
    if (level && parse_number(span_of(level), '.', &number) && fabs(number) < 1e15) {
        *is_dated |= number >= LEAST_DATE_CODE;
        return number;
    }
    if (!level || !parse_date(span_of(level), day_first, &when))
        return NAN;
    *is_dated = true;
    return (double)day_number(when);
}

static bool is_of_family(const shown_term *term, const char *family) {
    return !term->is_omitted && term->value.family && strcmp(term->value.family, family) == 0;
}

/* A reference far from the other levels stands for the never treated, and is no time. */
static void add_reference(event_study *study, const char *level, bool day_first) {
    bool is_dated = study->is_dated;
    const double time = time_of(level, day_first, &is_dated), width = study->range.high - study->range.low;
    if (is_dated == study->is_dated && time >= study->range.low - 2 * width &&
        time <= study->range.high + 2 * width)
        study->events[study->count++] = (event){time, level, NULL, study->series};
}

/* The family that begins with this term. NULL unless it has two or more levels, and all are times. */
static event_study *read_family(figure *whole, int series, const shown_term *first, bool day_first) {
    const shown_terms shown = whole->series[series]->shown;
    const shown_term *end = shown.terms + shown.count;
    event_study study = {
        .label = first->family_label, .range = {INFINITY, -INFINITY, 0, 0}, .series = series};
    size_t members = 0;
    for (const shown_term *term = first; term < end; term++) {
        if (!is_of_family(term, first->value.family))
            continue;
        if (isnan(time_of(term->value.level, day_first, &study.is_dated)))
            return NULL;
        members++;
    }
    if (members < 2)
        return NULL;
    study.events = NEW_ARRAY(whole->memory, members + 1, event);
    for (const shown_term *term = first; term < end; term++) {
        if (!is_of_family(term, first->value.family))
            continue;
        study.events[study.count] =
            (event){time_of(term->value.level, day_first, &study.is_dated), term->value.level, term, series};
        include_value(&study.range, study.events[study.count++].time);
    }
    add_reference(&study, first->value.reference, day_first);
    return memcpy(NEW_ARRAY(whole->memory, 1, event_study), &study, sizeof study);
}

static bool begins_family(shown_terms shown, const shown_term *term) {
    if (term->is_omitted || !term->value.family)
        return false;
    for (const shown_term *before = term; before-- > shown.terms;)
        if (is_of_family(before, term->value.family))
            return false;
    return true;
}

/* A model's families, as a list. */
static event_study *read_families(figure *whole, int series, bool *is_drawn) {
    const shown_terms shown = whole->series[series]->shown;
    event_study *first = NULL, **link = &first;
    for (const shown_term *term = shown.terms; term < shown.terms + shown.count; term++) {
        if (!begins_family(shown, term))
            continue;
        /* 01/02/2020 has its month first, unless it is written with points or some level rules that out. */
        const bool day_first = term->value.level && strchr(term->value.level, '.');
        event_study *study = read_family(whole, series, term, day_first);
        if (!study && !(study = read_family(whole, series, term, !day_first)))
            continue;
        for (size_t i = 0; i < study->count; i++)
            if (study->events[i].term)
                is_drawn[study->events[i].term - shown.terms] = true;
        *link = study;
        link = &study->next;
    }
    if (first)
        first->is_single = !first->next;
    return first;
}

/* Families of different models share a panel if they have one label. So do those whose times overlap, if they
 * are their models' only ones: two estimators often name the same time differently. */
static bool belong_together(const event_study *a, const event_study *b) {
    const bool overlap = a->range.low <= b->range.high && b->range.low <= a->range.high;
    return a->series != b->series && a->is_dated == b->is_dated &&
           (strcmp(a->label, b->label) == 0 || (a->is_single && b->is_single && overlap));
}

static void join(figure *whole, event_study *study, const event_study *more) {
    event *events = NEW_ARRAY(whole->memory, study->count + more->count, event);
    memcpy(events, study->events, study->count * sizeof *events);
    memcpy(events + study->count, more->events, more->count * sizeof *events);
    study->events = events;
    study->count += more->count;
    study->series = more->series;
    study->is_single &= more->is_single;
    include_value(&study->range, more->range.low);
    include_value(&study->range, more->range.high);
    if (!strstr(study->label, more->label))
        study->label = NEW_TEXT(whole->memory, "%s; %s", study->label, more->label);
}

/* ---- Drawing ---- */

static int compare_events(const void *first, const void *second) {
    const event *a = first, *b = second;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time) : a->series - b->series;
}

/* Replaces the sorted dates by their ranks, and names as many as there is room for. */
static void draw_dates(panel *area, event_study *study) {
    double rank = -1, previous = NAN, widest = 0;
    for (event *at = study->events; at < study->events + study->count; at++) {
        rank += at->time != previous;
        previous = at->time;
        at->time = rank;
        widest = fmax(widest, text_width(at->level));
    }
    area->x.low = -0.6;
    area->x.high = rank + 0.6;
    const double stride = ceil((widest + SERIES_GAP) * (rank + 1.2) / PANEL_WIDTH);
    for (const event *at = study->events; at < study->events + study->count; at++)
        if (fmod(at->time, stride) == 0 && (at == study->events || at[-1].time != at->time))
            draw_x_label(area, position_on(area->x, at->time), at->level);
}

static void draw_times(panel *area, event_study *study) {
    qsort(study->events, study->count, sizeof *study->events, compare_events);
    if (study->is_dated) {
        draw_dates(area, study);
        return;
    }
    bool are_whole = true;
    for (const event *at = study->events; at < study->events + study->count; at++) {
        include_value(&area->x, at->time);
        are_whole &= at->time == floor(at->time);
    }
    draw_x_ticks(area, are_whole ? WHOLE_NUMBERS : ANY_NUMBERS);
}

/* Each series' distance from its time, so that all of one time stay clear of the next. */
static void set_offsets(const panel *area, const event_study *study, double *offsets) {
    bool is_present[PAGE_MODELS] = {false};
    double nearest = PANEL_WIDTH;
    int count = 0;
    for (const event *at = study->events; at < study->events + study->count; at++) {
        count += !is_present[at->series];
        is_present[at->series] = true;
        if (at > study->events && at[-1].time != at->time)
            nearest = fmin(nearest, position_on(area->x, at->time) - position_on(area->x, at[-1].time));
    }
    for (int series = 0, place = 0; series < PAGE_MODELS; place += is_present[series++])
        offsets[series] = dodge(place, count, fmin(SERIES_GAP, 0.7 * nearest / count));
}

static void draw_study(figure *whole, event_study *study) {
    panel area = begin_panel(whole, PANEL_HEIGHT);
    const event *end = study->events + study->count;
    for (const event *at = study->events; at < end; at++)
        if (at->term)
            include_term(&area.y, at->term);
    draw_y_ticks(&area, ESTIMATES);
    draw_times(&area, study);
    double offsets[PAGE_MODELS], reference = NAN;
    set_offsets(&area, study, offsets);
    for (const event *at = study->events; at < end; at++) {
        const double x = position_on(area.x, at->time);
        if (!at->term && x != reference)
            draw_line(&whole->sheet, (point){reference = x, area.y.from}, (point){x, area.y.to},
                      REFERENCE_LINE);
    }
    for (const event *at = study->events; at < end; at++) {
        const double x = position_on(area.x, at->time) + offsets[at->series];
        if (at->term)
            draw_term(&area, at->series, at->term, true, x);
        else
            draw_dot(&whole->sheet, at->series,
                     (point){x, position_on(area.y, null_value(whole->series[at->series]))}, true);
    }
    end_panel(&area, study->label, estimate_title(whole));
}

void draw_event_studies(figure *whole, bool *const *is_drawn) {
    event_study *studies = NULL;
    for (int series = 0; series < whole->count; series++) {
        for (event_study *own = read_families(whole, series, is_drawn[series]), *next; own; own = next) {
            next = own->next;
            own->next = NULL;
            event_study **link = &studies;
            while (*link && !belong_together(*link, own))
                link = &(*link)->next;
            if (*link)
                join(whole, *link, own);
            else
                *link = own;
        }
    }
    for (event_study *study = studies; study; study = study->next)
        draw_study(whole, study);
}
