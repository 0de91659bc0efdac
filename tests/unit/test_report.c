/* Results that are kept past their callback, and made into JSON, a table and a figure through fereg.h alone.
 * The estimate and its standard error are fixest's, on the Cigar panel. */
#include "check.h"
#include "fereg.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RESULTS = 16, TEXT_BYTES = 1 << 17 };

typedef struct {
    char text[TEXT_BYTES];
    size_t size;
    int warnings;
} written;

static bool append(const char *bytes, size_t size, void *user) {
    written *to = user;
    errno = ENOSPC;
    if (to->size + size >= TEXT_BYTES)
        return false;
    memcpy(to->text + to->size, bytes, size);
    to->text[to->size += size] = '\0';
    return true;
}

static void count_warning(const fereg_note *note, void *user) {
    ((written *)user)->warnings += note->severity == FEREG_WARNING;
}

/* Pairs of a name and a value, and then NULL. */
static fereg_settings *settings_of(const fereg_settings *defaults, const char *const *options) {
    fereg_error error;
    fereg_settings *settings = fereg_settings_copy(defaults);
    for (; *options; options += 2)
        CHECK(fereg_settings_set(settings, options[0], options[1], &error) == FEREG_OK);
    return settings;
}

#define SETTINGS(defaults, ...) settings_of((defaults), (const char *[]){__VA_ARGS__, NULL})

/* ---- A report in one format, and its figure ---- */

typedef struct {
    fereg_settings *settings;
    fereg_report *report;
    written body, figure;
} document;

static document *begin_document(const char *format) {
    fereg_error error;
    document *made = calloc(1, sizeof *made);
    made->settings = SETTINGS(NULL, "format", format, "label", "ndi=Income");
    CHECK(fereg_report_open(made->settings, &(fereg_destination){append, count_warning, &made->body},
                            &made->report, &error) == FEREG_OK);
    return made;
}

static void add(document *made, const fereg_result *result) {
    fereg_error error;
    CHECK(fereg_report_add(made->report, result, NULL, FEREG_SIDE_BY_SIDE, &error) == FEREG_OK);
}

static void finish(document *made) {
    fereg_error error;
    CHECK(fereg_report_flush(made->report, &error) == FEREG_OK);
    CHECK(fereg_report_draw(made->report, &(fereg_destination){append, NULL, &made->figure}, &error) ==
          FEREG_OK);
}

static void discard(document *made) {
    fereg_report_close(made->report);
    fereg_settings_free(made->settings);
    free(made);
}

/* ---- The run ---- */

enum { JSON, CSV, TABLE, FORMATS };
static const char *const FORMAT_NAMES[FORMATS] = {"json", "csv", "table"};

typedef struct {
    document *live[FORMATS];
    fereg_result *kept[MOST_RESULTS];
    int count;
} run;

static bool keep(const fereg_result *result, void *user) {
    run *all = user;
    for (int format = 0; format < FORMATS; format++)
        add(all->live[format], result);
    return CHECK(all->count < MOST_RESULTS && (all->kept[all->count++] = fereg_result_copy(result)));
}

static void add_model(fereg_plan *plan, const char *formula, fereg_settings *settings) {
    fereg_error error;
    CHECK(fereg_plan_add_with(plan, formula, settings, NULL, &error) == FEREG_OK);
    fereg_settings_free(settings);
}

/* Between them, the models have most of the parts that a result can have. One of them fails. */
static void fit_models(run *all) {
    fereg_error error;
    fereg_plan *plan = fereg_plan_new();
    add_model(plan, "sales ~ ndi | state + year",
              SETTINGS(NULL, "cluster", "state", "weights", "pop", "bootstrap", "ndi", "draws", "99"));
    add_model(plan, "sales ~ i(year, ndi) + cpi | state + year",
              SETTINGS(NULL, "if", "year < 67", "test", "year::*"));
    add_model(plan, "sales ~ ndi | state | price ~ pimin + cpi",
              SETTINGS(NULL, "iv-tests", NULL, "first-stage", NULL, "combine", "ratio:=ndi/price"));
    add_model(plan, "sales ~ ndi | state", SETTINGS(NULL, "family", "poisson", "precision", "both"));
    add_model(plan, "sales ~ price",
              SETTINGS(NULL, "binscatter", "price", "bins", "3", "by", "state", "if", "state == 1"));
    add_model(plan, "sales ~ price", SETTINGS(NULL, "if", "year < 0"));
    CHECK(fereg_run_with(plan, "data/cigar.csv", NULL, &(fereg_callbacks){.on_result = keep, .user = all},
                         &error) == FEREG_OK);
    fereg_plan_free(plan);
}

static void check_copies_give_the_same_bytes(const run *all, int format) {
    document *later = begin_document(FORMAT_NAMES[format]);
    for (int i = 0; i < all->count; i++) {
        fereg_result *again = fereg_result_copy(all->kept[i]);
        add(later, again);
        fereg_result_free(again);
    }
    finish(later);
    CHECK(strcmp(later->body.text, all->live[format]->body.text) == 0);
    CHECK(strcmp(later->figure.text, all->live[format]->figure.text) == 0);
    discard(later);
}

static void check_contents(const run *all) {
    fereg_error error;
    const fereg_result *first = all->kept[0];
    CHECK_NEAR(first->coefficients[0].estimate, -0.00526264, 5e-9);
    CHECK(strcmp(all->kept[1]->coefficients[0].parts[0].level, "63") == 0);
    CHECK(all->kept[all->count - 1]->error && *all->kept[all->count - 1]->error->message);
    CHECK(fereg_get_residuals(first, NULL, &error) == FEREG_BAD_USAGE);
    CHECK(strstr(all->live[JSON]->body.text, "{\"term\": \"ndi\", \"estimate\": -0.0052626"));
    CHECK(strstr(all->live[TABLE]->body.text, "-0.00526***") &&
          strstr(all->live[TABLE]->body.text, "(0.00144)"));
    CHECK(strstr(all->live[TABLE]->body.text, "year = 64 × Income"));
    CHECK(strstr(all->live[TABLE]->figure.text, ">Income</text>") &&
          strstr(all->live[TABLE]->figure.text, "</svg>"));
}

/* ---- One kept result ---- */

static void check_layouts(const fereg_result *result) {
    fereg_error error;
    document *made = begin_document("table");
    CHECK(fereg_report_draw(made->report, &(fereg_destination){append, NULL, &made->figure}, &error) ==
          FEREG_BAD_USAGE);
    CHECK(fereg_report_add(made->report, result, NULL, FEREG_ALONE, &error) == FEREG_OK);
    CHECK(strstr(made->body.text, "0.00144043"));

    fereg_settings *own = SETTINGS(made->settings, "title", "Weighted", "hide", "nothing");
    CHECK(fereg_report_add(made->report, result, own, FEREG_ALONE, &error) == FEREG_OK);
    fereg_settings_free(own);
    CHECK(!strstr(made->body.text, "Weighted"));
    finish(made);
    CHECK(strstr(made->body.text, "Weighted") && made->body.warnings == 1);
    discard(made);
}

static void check_a_sink_that_fails(const fereg_result *result) {
    fereg_error error;
    document *made = begin_document("json");
    made->body.size = TEXT_BYTES;
    CHECK(fereg_report_add(made->report, result, NULL, FEREG_ALONE, &error) == FEREG_IO_FAILURE);
    CHECK(strcmp(error.message, strerror(ENOSPC)) == 0);
    made->body.size = 0;
    CHECK(fereg_report_flush(made->report, &error) == FEREG_IO_FAILURE && made->body.size == 0);
    discard(made);
}

/* No machine has the memory for so many clusters' names. */
static void check_a_lack_of_memory(fereg_result huge) {
    fereg_error error;
    huge.cluster_count = (size_t)1 << 56;
    CHECK(!fereg_result_copy(&huge));
    document *made = begin_document("latex");
    CHECK(fereg_report_add(made->report, &huge, NULL, FEREG_ALONE, &error) == FEREG_NO_MEMORY);
    discard(made);
}

int main(void) {
    run all = {0};
    for (int format = 0; format < FORMATS; format++)
        all.live[format] = begin_document(FORMAT_NAMES[format]);
    fit_models(&all);
    if (!CHECK(all.count == 8))
        return finish_checks();
    for (int format = 0; format < FORMATS; format++) {
        finish(all.live[format]);
        check_copies_give_the_same_bytes(&all, format);
    }
    check_contents(&all);
    check_layouts(all.kept[0]);
    check_a_sink_that_fails(all.kept[0]);
    check_a_lack_of_memory(*all.kept[0]);
    for (int format = 0; format < FORMATS; format++)
        discard(all.live[format]);
    for (int i = 0; i < all.count; i++)
        fereg_result_free(all.kept[i]);
    return finish_checks();
}
