/* Panels that are hard for an iterative solver: ten workers to a firm, who move only to firms nearby. */
#include "draws.h"

enum { WORKERS_PER_FIRM = 10, JOBS_PER_SCHOOL = 5, FIRMS_PER_CITY = 20, GRADES = 6 };

typedef struct {
    const workload *panel;
    int64_t worker, year, firms;
} career;

/* Where the worker is after moves of up to `reach` places along a line; it may lie beyond either end. */
static int64_t walk(const career *of, stream_kind kind, int64_t places, double move_rate, int64_t reach) {
    stream random = open_stream(of->panel, kind, of->worker);
    int64_t place = draw_below(&random, places);
    for (int64_t past = 0; past <= of->year; past++)
        if (draw_fraction(&random) < move_rate)
            place += draw_below(&random, 2 * reach + 1) - reach;
    return place;
}

static int64_t walk_on_ring(const career *of, stream_kind kind, int64_t places) {
    int64_t place = walk(of, kind, places, 0.03, of->panel->kind == THREE ? 40 : 4);
    return (place % places + places) % places;
}

static int64_t firm_of(const career *of) {
    if (of->panel->kind == THREE || of->panel->kind == NEAR)
        return walk_on_ring(of, OF_CAREER, of->firms);
    return smaller(larger(walk(of, OF_CAREER, of->firms, 0.1, 3), 0), of->firms - 1);
}

/* One teacher in ten goes to the next school halfway through. */
static int64_t teacher_of(const career *of, int64_t school, stream *random) {
    int64_t job = JOBS_PER_SCHOOL * school + draw_below(random, JOBS_PER_SCHOOL);
    stream of_job = open_stream(of->panel, OF_PAIR, job);
    bool has_moved = draw_fraction(&of_job) < 0.1 && of->year >= CAREER_YEARS / 2;
    return smaller(has_moved ? job + JOBS_PER_SCHOOL : job, JOBS_PER_SCHOOL * of->firms - 1);
}

static void add_difficulty(const career *of, int64_t firm, stream *random, panel_row *row) {
    stream of_worker = open_stream(of->panel, OF_PAIR, of->worker),
           of_firm = open_stream(of->panel, OF_SIZE, firm);
    switch (of->panel->kind) {
    case THIRD:
        add_whole(row, "cell", draw_below(&of_worker, of->firms * 11 / 100 + 1) * CAREER_YEARS + of->year);
        break;
    case SCHOOL:
        add_whole(row, "job", teacher_of(of, firm, random));
        break;
    case FOUR:
        add_whole(row, "cell", firm / FIRMS_PER_CITY * CAREER_YEARS + of->year);
        add_whole(row, "job", GRADES / 2 * firm + draw_below(&of_worker, GRADES));
        break;
    case FIRMWEIGHT:
        add_number(row, "w", 0, pow(10, 12 * draw_fraction(&of_firm) - 6));
        break;
    default:
        add_whole(row, "job", walk_on_ring(of, OF_PAIR, larger(of->firms * 3 / 10, 1)));
    }
}

/* Like a random walk along the firms, with steps of about 0.1: smooth effects are the slow ones to remove.
   It adds one broken line for each spacing of the knots, whose variance grows with the spacing. */
static double firm_effect(const career *of, int64_t firm) {
    double effect = 0;
    for (int64_t spacing = 1; spacing < of->firms; spacing *= 4) {
        int64_t knot = spacing * of->firms + firm / spacing;
        double share = (double)(firm % spacing) / (double)spacing;
        double line =
            (1 - share) * effect_of(of->panel, OF_ID2, knot) + share * effect_of(of->panel, OF_ID2, knot + 1);
        effect += 0.06 * sqrt((double)spacing) * line;
    }
    return effect;
}

void make_hard_row(const workload *panel, int64_t number, panel_row *row) {
    career of = {panel, number / CAREER_YEARS, number % CAREER_YEARS,
                 larger(panel->rows / CAREER_YEARS / WORKERS_PER_FIRM, 1)};
    stream random = open_stream(panel, OF_ROW, number);
    int64_t firm = firm_of(&of);
    add_whole(row, "id1", of.worker);
    add_whole(row, "firm", firm);
    add_difficulty(&of, firm, &random, row);
    double effects = effect_of(panel, OF_ID1, of.worker) + firm_effect(&of, firm),
           x = effects + draw_noise(&random);
    add_number(row, "y", 0, x + 2 * effects + draw_noise(&random));
    add_number(row, "x", 1, x);
}
