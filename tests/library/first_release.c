/* A program written against the header of 0.1.0, which uses every call and every kind of result. It prints
 * JSON under the command's keys: first_release FILE FORMULA CLUSTER */
#include "release-0.1.0/fereg.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 1 << 16 };

/* A library that took a struct for larger than it was then would read past the page, and crash. */
static const void *before_guard(const void *bytes, size_t size) {
    char *pages = mmap(NULL, 2 * (size_t)PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + PAGE, PAGE, PROT_NONE) != 0)
        abort();
    return memcpy(pages + PAGE - size, bytes, size);
}

static bool count_lines(const char *bytes, size_t size, void *count) {
    for (size_t i = 0; i < size; i++)
        *(long *)count += bytes[i] == '\n';
    return true;
}

static void count_name(const char *name, void *count) {
    *(long *)count += *name != '\0';
}

static void print_lists(const fereg_result *fit) {
    printf("\"coefficients\": [");
    for (const fereg_coefficient *c = fit->coefficients; c < fit->coefficients + fit->coefficient_count; c++)
        printf("%s{\"term\": \"%s\", \"estimate\": %.17g, \"std_error\": %.17g, \"conf_high\": %.17g}",
               c > fit->coefficients ? ", " : "", c->term, c->estimate, c->std_error, c->conf_high);
    printf("], \"fixed_effects\": [");
    for (size_t i = 0; i < fit->fixed_effect_count; i++)
        printf("%s{\"name\": \"%s\", \"levels\": %ld}", i ? ", " : "", fit->fixed_effects[i].name,
               (long)fit->fixed_effects[i].levels);
    printf("], \"clusters\": [");
    for (size_t i = 0; i < fit->cluster_count; i++)
        printf("%s{\"name\": \"%s\", \"count\": %ld}", i ? ", " : "", fit->clusters[i].name,
               (long)fit->clusters[i].count);
    printf("], \"first_stage\": [");
    for (size_t i = 0; i < fit->first_stage_count; i++)
        printf("%s{\"endogenous\": \"%s\", \"f_statistic\": %.17g}", i ? ", " : "",
               fit->first_stage[i].endogenous, fit->first_stage[i].f_statistic);
    printf("], ");
}

static bool print_fit(const fereg_result *fit, void *columns) {
    fereg_error error;
    long lines = 0;
    if (fit->error || fereg_save(fit, FEREG_SAVE_ROWS, count_lines, &lines, &error) != FEREG_OK)
        return false;
    printf("{");
    print_lists(fit);
    printf("\"n_obs\": %ld, \"dropped\": {\"filtered\": %ld}, \"df_residual\": %ld, \"r2_within\": %.17g, "
           "\"single\": {\"n_obs\": %ld}, \"own\": [\"%s\", %ld, %ld, %d, %d]}\n",
           (long)fit->n_obs, (long)fit->dropped.filtered, (long)fit->df_residual, fit->r2_within,
           (long)fit->single->n_obs, (const char *)fit->tag, lines, *(long *)columns, fit->solver.converged,
           fit->comparison.matching_digits >= 3 && fit->seconds.total > 0);
    return true;
}

int main(int count, char **arguments) {
    if (count != 4)
        return 2;
    long columns = 0;
    const fereg_read_options read = {.missing_marks = &(const char *){"63"}, .missing_mark_count = 1};
    const fereg_run_options run = {.read = read, .threads = 2, .on_result = print_fit, .user = &columns};
    const fereg_model_options model = {.cluster = arguments[3],
                                       .weights = "pop",
                                       .filter = "state > 3",
                                       .dof = FEREG_DOF_FIXEST,
                                       .precision = FEREG_BOTH,
                                       .level = 90,
                                       .tag = "mine"};
    fereg_error error = {0};
    fereg_plan *plan = fereg_plan_new();
    size_t gpus = 0;
    fereg_list_gpus(&(fereg_gpu){.major = 0}, fereg_gpu_build() != NULL, &gpus, &error);
    const bool works =
        fereg_default_threads() > 0 &&
        fereg_list_columns(arguments[1], before_guard(&read, sizeof read), count_name, &columns, &error) ==
            FEREG_OK &&
        fereg_plan_add(plan, arguments[2], before_guard(&model, sizeof model), &error) == FEREG_OK &&
        fereg_plan_size(plan) == 1 &&
        fereg_run(plan, arguments[1], before_guard(&run, sizeof run), &error) == FEREG_OK;
    fereg_plan_free(plan);
    if (!works)
        printf("{\"status\": %d, \"formula\": %zu, \"at\": \"%s\"}\n", error.status, error.formula,
               error.excerpt + error.caret);
    return !works;
}
