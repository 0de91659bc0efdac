/* --permute: randomisation inference (Fisher, 1935, The Design of Experiments). If the treatment affects
 * nobody, each assignment that the experiment could have made would have met the same outcomes. So the share
 * of assignments whose |t| reaches the sample's is an exact p-value. The statistic is t, and not the
 * coefficient, since with robust errors the test then also holds, in large samples, where only the average
 * effect is zero (Chung and Romano, 2013, Annals of Statistics 41).
 *
 * Among random draws the sample counts as one more, which keeps the test from rejecting too often (Phipson
 * and Smyth, 2010, Statistical Applications in Genetics and Molecular Biology 9). */
#include "base/estimates.h"
#include "formula/terms.h"
#include "methods/permutation/run.h"
#include "methods/testing/adjustment.h"

#define OPTION "--permute"

/* A |t| this near the sample's reaches it. Under 1 the margin is absolute, as a t of 0 is only rounding. */
#define TIE_MARGIN 1e-9

enum { MOST_DRAWS = 100000000 };

static const char *reported_name(const regressor *column) {
    return column->cohort && column->cohort->is_averaged ? column->cohort->average_name : column->name;
}

static fereg_status sort_columns(permutation_run *run) {
    const regressors *listed = run->fit->request.listed;
    run->dealt.at = algebra_alloc(&run->fit->scratch, listed->count, sizeof(int));
    run->fixed.at = algebra_alloc(&run->fit->scratch, listed->count, sizeof(int));
    TRY(check_memory(&run->fit->work));
    for (int j = 0; j < listed->count; j++) {
        column_list *list =
            j > 0 && reads_dealt_column(&run->units, &listed->columns[j]) ? &run->dealt : &run->fixed;
        list->at[list->count++] = j;
    }
    if (run->dealt.count > 0)
        return FEREG_OK;
    return FAIL(&run->fit->error, FEREG_BAD_DATA, "%s has nothing to test: no regressor reads %s", OPTION,
                option_text(run->fit->request.options, "permute"));
}

/* The dummies of one of sunab()'s averages are neighbours. */
static fereg_status list_terms(permutation_run *run) {
    model_fit *fit = run->fit;
    run->terms = algebra_alloc(&fit->scratch, run->dealt.count, sizeof *run->terms);
    TRY(check_memory(&fit->work));
    int count = 0;
    for (int j = 0; j < run->dealt.count; j++) {
        const fereg_coefficient *found =
            find_coefficient(&fit->result, reported_name(&fit->request.listed->columns[run->dealt.at[j]]));
        if (found && (count == 0 || run->terms[count - 1] != found->term))
            run->terms[count++] = found->term;
    }
    run->statistics = zero_matrix(&fit->scratch, count, run->plan.count + 1);
    scale_matrix(run->statistics, NAN);
    return check_memory(&fit->work);
}

static fereg_status find_statistics(permutation_run *run) {
    model_fit *fit = run->fit;
    TRY(fit->solver->find_kept(fit->solver, &run->kept, &fit->error));
    TRY(tabulate_by_value(&run->units, fit->request.listed, run->kept, &run->tables, &fit->error));
    if (run->tables)
        TRY(begin_sweeps(run));
    TRY(refit_assignments(run, 1));
    TRY(sum_assignments(run));
    TRY(refit_assignments(run, run->statistics.columns));
    return report_found(run);
}

static fereg_permutation report_term(const permutation_run *run, int index) {
    const double *statistics = &CELL(run->statistics, index, 0), own = statistics[0];
    const int draws = run->plan.count, added = !run->plan.is_exhaustive;
    const double bound = own - TIE_MARGIN * fmax(own, 1); /* NaN without a t */
    double reached = added;
    for (int i = 1; i <= draws; i++)
        reached += statistics[i] > bound;
    keep_draws(run->fit, (drawn_term){run->terms[index], bound, statistics + 1, draws,
                                      run->plan.is_exhaustive, .source = hash_of_plan(&run->plan)});
    return (fereg_permutation){run->terms[index], isinf(own) ? NAN : reached / (draws + added), draws};
}

static fereg_status test_terms(permutation_run *run) {
    model_fit *fit = run->fit;
    const sample *rows = fit->request.rows;
    TRY(list_units(rows, fit->context, sample_codes(rows, OPTION, 0), sample_codes(rows, "--strata", 0),
                   &run->units, &fit->error));
    run->plan = plan_assignments(&run->units, fit->request.options);
    TRY(sort_columns(run));
    TRY(list_terms(run));
    const int count = run->statistics.rows;
    if (count == 0) {
        ADD_NOTE(&fit->work, FEREG_WARNING, "%s has nothing to test: each term that reads %s is omitted",
                 OPTION, option_text(fit->request.options, "permute"));
        return FEREG_OK;
    }
    if (run->plan.count == 1 && run->plan.is_exhaustive)
        ADD_NOTE(&fit->work, FEREG_WARNING, "%s is constant in each stratum, so %s has only one assignment",
                 option_text(fit->request.options, "permute"), OPTION);
    TRY(find_statistics(run));
    fereg_permutation *tests = algebra_alloc(&fit->lasting, count, sizeof *tests);
    TRY(check_memory(&fit->work));
    for (int i = 0; i < count; i++)
        tests[i] = report_term(run, i);
    fit->result.permutation = tests;
    fit->result.permutation_count = (size_t)count;
    return form_residual(&fit->work, fit->residual, &(double){0}); /* the refits have replaced it */
}

static fereg_status permute(model_fit *fit) {
    permutation_run run = {.fit = fit};
    const fereg_status status = test_terms(&run);
    end_sweeps(&run);
    free_units(&run.units);
    return status;
}

/* ---- The option ---- */

static bool is_asked(const model *parsed) {
    return has_option(&parsed->options, "permute") || has_option(&parsed->options, "strata");
}

static bool want_column(model_options *options, const char *option, region **memory) {
    const char *text = option_text(options, option + strlen("--"));
    return !text ||
           want_columns(options, (wanted_columns){option, text, "one column", 1, .as_levels = true}, memory);
}

static bool want_design(model_options *options, region **memory) {
    return want_column(options, OPTION, memory) && want_column(options, "--strata", memory);
}

static fereg_status check_design(const model *parsed, fereg_error *error) {
    const int draws = option_number(&parsed->options, "draws", DEFAULT_PERMUTATIONS);
    if (!has_option(&parsed->options, "permute"))
        return FAIL(error, FEREG_BAD_USAGE, "--strata needs %s", OPTION);
    if (parsed->terms->clusters.count > 1)
        return FAIL(error, FEREG_BAD_USAGE, "%s takes only one-way --cluster", OPTION);
    if (parsed->terms->weights && parsed->options.weight_type == FREQUENCY_WEIGHTS)
        return FAIL(error, FEREG_BAD_USAGE,
                    "%s takes no frequency weights, since each copy of a row would need a value of its own",
                    OPTION);
    if (draws < 1 || draws > MOST_DRAWS)
        return FAIL(error, FEREG_BAD_USAGE, "%s needs --draws from 1 to %d", OPTION, MOST_DRAWS);
    return FEREG_OK;
}

static const option_row OPTIONS[] = {
    {"permute", "COLUMN", "randomisation inference: deal its values again", set_text, BY_NAME},
    {"strata", "COLUMN", "within whose levels --permute deals", set_text, BY_NAME},
    {0}};

const method PERMUTATION = {AFTER_STAGE,
                            OPTION,
                            OPTIONS,
                            is_asked,
                            .needs = NEEDS_LINEAR_MODEL | NEEDS_NO_INSTRUMENTS,
                            .cost = 200,
                            .imply = want_design,
                            .check = check_design,
                            .run = permute};
