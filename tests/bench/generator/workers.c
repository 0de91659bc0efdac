/* Workers and firms: easy, wide, chain and akm. */
#include "draws.h"

enum { REGIONS = 50 };
static const double MOVE_RATE = 0.02, SHARE_LEAVING_REGION = 0.05, SKEWED_SHARE = 0.1;

static int64_t firm_count(const workload *panel) {
    if (panel->firms)
        return panel->firms;
    return panel->kind == EASY ? 100 : larger(panel->rows / (panel->kind == AKM ? 100 : 230), 1);
}

/* Replays a worker's moves between regions on a ring. A log-uniform rank has probability about 1 / rank. */
static int64_t employer(const workload *panel, int64_t worker, int64_t year) {
    stream career = open_stream(panel, OF_CAREER, worker);
    int64_t region = draw_below(&career, REGIONS);
    double standing = draw_fraction(&career);
    for (int64_t past = 0; past < year; past++) {
        if (draw_fraction(&career) >= MOVE_RATE)
            continue;
        standing = draw_fraction(&career);
        if (draw_fraction(&career) < SHARE_LEAVING_REGION)
            region = (region + (draw_below(&career, 2) ? 1 : REGIONS - 1)) % REGIONS;
    }
    int64_t per_region = larger(firm_count(panel) / REGIONS, 1);
    int64_t rank = smaller((int64_t)pow((double)per_region + 1, standing), per_region);
    return region * per_region + rank - 1;
}

static int64_t firm_of(const workload *panel, int64_t number, stream *random) {
    int64_t firm;
    if (panel->kind == AKM)
        firm = employer(panel, number / CAREER_YEARS, number % CAREER_YEARS);
    else
        firm = panel->kind == CHAIN ? number % firm_count(panel) : draw_below(random, firm_count(panel));
    return panel->skewed && draw_fraction(random) < SKEWED_SHARE ? 0 : firm;
}

void make_worker_row(const workload *panel, int64_t number, panel_row *row) {
    stream random = open_stream(panel, OF_ROW, number);
    int64_t worker =
        panel->kind == EASY ? draw_below(&random, larger(panel->rows / 100, 1)) : number / CAREER_YEARS;
    int64_t firm = firm_of(panel, number, &random);
    add_whole(row, "id1", worker);
    add_whole(row, "id2", firm);
    double effects = effect_of(panel, OF_ID1, worker) + effect_of(panel, OF_ID2, firm), mean = effects;
    if (panel->kind != EASY) {
        add_whole(row, "year", number % CAREER_YEARS);
        mean += effect_of(panel, OF_YEAR, number % CAREER_YEARS);
    }

    panel_cell *outcomes = row->cells + row->count, *regressors = outcomes + panel->outcomes;
    row->count += panel->outcomes;
    for (int j = 0; j < panel->regressors; j++) {
        add_number(row, "x", j + 1, effects / 2 + draw_noise(&random));
        mean += regressors[j].value / (j + 1);
    }
    double noise = draw_noise(&random);
    if (panel->instrument)
        add_number(row, "z", 0, regressors[0].value + noise);
    for (int j = 0; j < panel->outcomes; j++) {
        double y = panel->counts ? (double)draw_count(&random, exp(mean / 4)) : mean + draw_noise(&random);
        outcomes[j] = (panel_cell){"y", j ? j + 1 : 0, panel->counts, y};
    }
}
