/* The public calls for settings, sessions and arrays, on the Cigar panel. The estimates are fixest's. */
#include "check.h"
#include "fereg.h"

#include <math.h>
#include <string.h>

enum { STATES = 46, YEARS = 30, ROWS = STATES * YEARS };

typedef struct {
    int fits;
    double estimate, std_error, rss;
    bool wants_arrays;
    double fitted[ROWS], residuals[ROWS], effects[2][ROWS], levels[STATES];
    int64_t first_rows[STATES];
} seen;

static bool keep(const fereg_result *result, void *user) {
    seen *last = user;
    fereg_error error;
    if (!CHECK(!result->error && result->input_rows == ROWS))
        return false;
    last->fits++;
    last->estimate = result->coefficients[0].estimate;
    last->std_error = result->coefficients[0].std_error;
    last->rss = result->rss;
    if (!last->wants_arrays)
        return true;
    CHECK(fereg_get_residuals(result, last->residuals, &error) == FEREG_OK);
    CHECK(fereg_get_fitted(result, last->fitted, &error) == FEREG_OK);
    for (size_t effect = 0; effect < 2; effect++)
        CHECK(fereg_get_row_effects(result, effect, last->effects[effect], &error) == FEREG_OK);
    CHECK(fereg_get_row_effects(result, 2, last->fitted, &error) == FEREG_BAD_USAGE);
    return CHECK(fereg_get_effects(result, 0, last->levels, last->first_rows, &error) == FEREG_OK);
}

/* The plan and its texts are gone before the next run. */
static fereg_status fit(fereg_session *session, const char *formula, const fereg_settings *settings) {
    fereg_error error;
    fereg_plan *plan = fereg_plan_new();
    fereg_status status = fereg_plan_add_with(plan, formula, settings, NULL, &error);
    if (status == FEREG_OK)
        status = fereg_session_run(session, plan, &error);
    fereg_plan_free(plan);
    return status;
}

static void check_settings(fereg_settings *settings) {
    fereg_error error;
    char value[] = "state";
    CHECK(fereg_settings_set(settings, "cluster", value, &error) == FEREG_OK);
    value[0] = '?';
    CHECK(fereg_settings_set(settings, "weights", "pop", &error) == FEREG_OK);
    CHECK(fereg_settings_set(settings, "keep-singletons", NULL, &error) == FEREG_OK);
    CHECK(fereg_settings_set(settings, "keep-singletons", "no", &error) == FEREG_BAD_USAGE);
    CHECK(fereg_settings_set(settings, "weights", NULL, &error) == FEREG_BAD_USAGE);
    CHECK(fereg_settings_set(settings, "clu", "year", &error) == FEREG_BAD_USAGE);
    CHECK(fereg_settings_set(settings, "output", "out.json", &error) == FEREG_BAD_USAGE);
    CHECK(fereg_settings_set(settings, "vcov", "newey-west:x", &error) == FEREG_BAD_USAGE);
    CHECK(!fereg_settings_get(settings, "vcov", 0) &&
          *fereg_settings_get(settings, "keep-singletons", 0) == 0);
}

static void check_copies(void) {
    fereg_error error;
    fereg_settings *first = fereg_settings_new();
    CHECK(fereg_settings_set(first, "test", "a", &error) == FEREG_OK);
    CHECK(fereg_settings_set(first, "by", "state", &error) == FEREG_OK);
    fereg_settings *copy = fereg_settings_copy(first);
    CHECK(fereg_settings_set(first, "test", "b", &error) == FEREG_OK);
    CHECK(fereg_settings_set(copy, "by", "", &error) == FEREG_OK);
    CHECK(strcmp(fereg_settings_get(first, "by", 0), "state") == 0 && !fereg_settings_get(copy, "by", 0));
    fereg_settings_free(first);
    CHECK(fereg_settings_set(copy, "test", "c", &error) == FEREG_OK);
    CHECK(strcmp(fereg_settings_get(copy, "test", 0), "a") == 0);
    CHECK(strcmp(fereg_settings_get(copy, "test", 1), "c") == 0 && !fereg_settings_get(copy, "test", 2));
    fereg_settings_free(copy);
}

/* The file has each state's 30 years in order, from 63. */
static void check_arrays(const seen *last) {
    double rss = 0;
    for (int row = 0; row < ROWS; row++) {
        const bool is_used = row % YEARS >= 2;
        CHECK(isnan(last->residuals[row]) != is_used && isnan(last->effects[0][row]) != is_used);
        if (!is_used)
            continue;
        const double regressor =
            row / YEARS == 0 && row % YEARS >= 17; /* NOLINT(bugprone-integer-division) */
        CHECK(fabs(last->fitted[row] - last->estimate * regressor - last->effects[0][row] -
                   last->effects[1][row]) < 1e-6);
        rss += last->residuals[row] * last->residuals[row];
    }
    CHECK(fabs(rss / last->rss - 1) < 1e-9);
    for (int level = 0; level < STATES; level++)
        CHECK(last->first_rows[level] % YEARS == 2 &&
              last->levels[level] == last->effects[0][last->first_rows[level]]);
}

int main(void) {
    static seen last;
    volatile sig_atomic_t stop = 0;
    fereg_error error;
    fereg_session *session;
    fereg_settings *settings = fereg_settings_new();
    const fereg_callbacks callbacks = {.on_result = keep, .user = &last, .stop = &stop};
    CHECK(strcmp(fereg_version(), FEREG_VERSION) == 0);
    check_settings(settings);
    check_copies();
    CHECK(fereg_session_open("data/none.csv", NULL, NULL, &session, &error) == FEREG_IO_FAILURE && !session);
    if (!CHECK(fereg_session_open("data/cigar.csv", settings, &callbacks, &session, &error) == FEREG_OK))
        return finish_checks();
    CHECK(strcmp(fereg_session_column(session, 1).name, "year") == 0);
    CHECK(!fereg_session_column(session, fereg_session_column_count(session)).name);

    CHECK(fit(session, "sales ~ nothing", settings) == FEREG_BAD_USAGE);
    stop = 1;
    CHECK(fit(session, "sales ~ ndi | state + year", settings) == FEREG_STOPPED);
    stop = 0;
    CHECK(fit(session, "sales ~ ndi | state + year", settings) == FEREG_OK && last.fits == 1);
    CHECK(fabs(last.estimate + 0.00526264) < 5e-9 && fabs(last.std_error - 0.00144043) < 5e-9);

    last.wants_arrays = true;
    CHECK(fereg_settings_set(settings, "weights", "", &error) == FEREG_OK);
    CHECK(fereg_settings_set(settings, "if", "year >= 65", &error) == FEREG_OK);
    if (CHECK(fit(session, "sales ~ I(1 * (state == 1 & year >= 80)) | state + year", settings) == FEREG_OK))
        check_arrays(&last);
    fereg_settings_free(settings);
    fereg_session_close(session);
    return finish_checks();
}
