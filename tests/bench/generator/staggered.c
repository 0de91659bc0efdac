/* Units that are treated from their cohort's year on, or never if that is past the last year or is 0. */
#include "draws.h"

enum { YEARS = 40, FIRST_COHORT = 5, COHORT_COUNT = 55, STATES = 50, CELLS = 1000, UNITS_PER_GROUP = 10 };
enum { COUNTIES = 3000 };
static const double MISSING_SHARE = 0.01;

void make_staggered_row(const workload *panel, int64_t number, panel_row *row) {
    int64_t unit = number / YEARS, year = number % YEARS + 1;
    stream random = open_stream(panel, OF_ROW, number), of_unit = open_stream(panel, OF_CAREER, unit);
    int64_t cohort = FIRST_COHORT + draw_below(&of_unit, COHORT_COUNT);
    add_whole(row, "id", unit);
    add_whole(row, "year", year);
    add_whole(row, "cohort", cohort);
    int64_t county = draw_below(&of_unit, COUNTIES);
    add_whole(row, "state", county / (COUNTIES / STATES));
    add_whole(row, "county", county);
    add_whole(row, "group", unit / UNITS_PER_GROUP);
    add_whole(row, "cell", draw_below(&random, CELLS));
    add_number(row, "lat", 0, 25 + 25 * draw_fraction(&of_unit));
    add_number(row, "lon", 0, -99 + 55 * draw_fraction(&of_unit));
    add_whole(row, "treated", year >= cohort);

    double effects = effect_of(panel, OF_ID1, unit) + effect_of(panel, OF_YEAR, year);
    double x = effects / 2 + draw_noise(&random), treatment = 0.1 * (double)larger(year - cohort + 1, 0);
    add_number(row, "y", 0, effects + treatment + x + draw_noise(&random));
    add_number(row, "x", 1, x);
    add_number(row, "w", 0, exp(draw_noise(&random) / 2));
    add_whole(row, "count", draw_count(&random, exp((effects + treatment + x) / 4)));
    for (int j = 2; j <= panel->outcomes; j++) {
        double y = effects + treatment + x + draw_noise(&random);
        add_number(row, "y", j, draw_fraction(&random) < MISSING_SHARE ? NAN : y);
    }
}

/* A short panel for the estimators of staggered designs. A fifth of the units are never treated, and a tenth
 * first in each year from 3 to 10. The covariate is fixed in time, and moves the outcome's trend. Half of the
 * counties have an offer, which has no effect. */
void make_cohorts_row(const workload *panel, int64_t number, panel_row *row) {
    enum { SHORT_YEARS = 10, NEVER_TREATED_TENTHS = 2 };
    int64_t unit = number / SHORT_YEARS, year = number % SHORT_YEARS + 1;
    stream random = open_stream(panel, OF_ROW, number), of_unit = open_stream(panel, OF_CAREER, unit);
    int64_t tenth = draw_below(&of_unit, SHORT_YEARS), county = draw_below(&of_unit, COUNTIES);
    int64_t cohort = tenth < NEVER_TREATED_TENTHS ? 0 : tenth + 1;
    int64_t treated_years = cohort > 0 ? larger(year - cohort + 1, 0) : 0;
    add_whole(row, "id", unit);
    add_whole(row, "year", year);
    add_whole(row, "cohort", cohort);
    add_whole(row, "state", county % STATES);
    add_whole(row, "county", county);
    add_whole(row, "offer", county / STATES % 2);
    add_whole(row, "treated", treated_years > 0);

    double effects = effect_of(panel, OF_ID1, unit) + effect_of(panel, OF_YEAR, year),
           x = draw_normal(&of_unit);
    add_number(row, "y", 0,
               effects + 0.1 * (double)treated_years + 0.1 * x * (double)year + draw_noise(&random));
    add_number(row, "x", 1, x);
}
