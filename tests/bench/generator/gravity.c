/* Trade by sector, exporter, importer and year. 10^7 rows have 200 countries. */
#include "draws.h"

enum { SECTORS = 10, YEARS = 25, FEWEST_COUNTRIES = 10 };

static double normal_effect(const workload *panel, stream_kind kind, int64_t level) {
    stream random = open_stream(panel, kind, level);
    return draw_normal(&random);
}

void make_gravity_row(const workload *panel, int64_t number, panel_row *row) {
    int64_t countries = larger(llround(sqrt((double)panel->rows / (SECTORS * YEARS))), FEWEST_COUNTRIES);
    int64_t pair = number / YEARS, year = number % YEARS;
    int64_t exporter = pair / countries, importer = exporter / countries * countries + pair % countries;
    add_whole(row, "pair", pair);
    add_whole(row, "exporter_year", exporter * YEARS + year);
    add_whole(row, "importer_year", importer * YEARS + year);

    stream random = open_stream(panel, OF_ROW, number), of_pair = open_stream(panel, OF_PAIR, pair);
    double log_mean = 1 + draw_normal(&of_pair), x2 = draw_normal(&random);
    bool x1 = draw_fraction(&of_pair) < 0.25 && year > draw_below(&of_pair, YEARS - 1);
    log_mean +=
        1.5 * (normal_effect(panel, OF_SIZE, 2 * exporter) + normal_effect(panel, OF_SIZE, 2 * importer + 1));
    log_mean += 0.3 * (normal_effect(panel, OF_ID1, exporter * YEARS + year) +
                       normal_effect(panel, OF_ID2, importer * YEARS + year));
    double gamma = draw_exponential(&random);
    gamma = (gamma + draw_exponential(&random)) / 2;
    add_whole(row, "y", draw_count(&random, gamma * exp(log_mean + 0.3 * x1 + 0.1 * x2)));
    add_whole(row, "x1", x1);
    add_number(row, "x", 2, x2);
}
