/* A result as one JSON object. */
#include "../formats.h"
#include "base/vcov.h"
#include "json_writer.h"
#include "session/options/table.h"

static void put_sample(json *to, const fereg_result *result) {
    put_text(to, "outcome", result->outcome);
    put_text(to, "weights", result->weights);
    PUT_COUNT(to, *result, n_obs);
    put_literal(to, "dropped", "{");
    PUT_COUNT(to, result->dropped, missing);
    PUT_COUNT(to, result->dropped, filtered);
    PUT_COUNT(to, result->dropped, zero_weight);
    PUT_COUNT(to, result->dropped, singletons);
    PUT_COUNT(to, result->dropped, no_comparison);
    PUT_COUNT(to, *result, separated);
    PUT_COUNT(to, *result, disconnected);
    close_with(to, '}');
    PUT_COUNT(to, *result, infinite);
    PUT_NUMBER(to, *result, outcome_mean);
}

static void put_estimates(json *to, const char *key, const fereg_coefficient *estimates, size_t count) {
    put_literal(to, key, "[");
    for (size_t i = 0; i < count; i++) {
        const fereg_coefficient coefficient = estimates[i];
        put_literal(to, NULL, "{");
        put_text(to, "term", coefficient.term);
        PUT_NUMBER(to, coefficient, estimate);
        PUT_NUMBER(to, coefficient, std_error);
        PUT_NUMBER(to, coefficient, statistic);
        PUT_NUMBER(to, coefficient, p_value);
        PUT_NUMBER(to, coefficient, conf_low);
        PUT_NUMBER(to, coefficient, conf_high);
        close_with(to, '}');
    }
    close_with(to, ']');
}

static void put_coefficients(json *to, const fereg_result *result) {
    put_estimates(to, "coefficients", result->coefficients, result->coefficient_count);
    put_literal(to, "omitted", "[");
    for (size_t i = 0; i < result->omitted_count; i++)
        put_text(to, NULL, result->omitted[i]);
    close_with(to, ']');
}

static void put_covariance(json *to, const fereg_result *result) {
    put_text(to, "vcov_type", VCOV_NAMES[result->vcov_type]);
    if (is_over_time(result->vcov_type))
        PUT_COUNT(to, *result, lag);
    if (result->vcov_type == FEREG_VCOV_CONLEY) {
        PUT_NUMBER(to, *result, conley_km);
        put_text(to, "conley_kernel", result->conley_tapers ? "bartlett" : "uniform");
    }
    put_literal(to, "vcov", "[");
    for (size_t row = 0; row < result->coefficient_count; row++) {
        put_literal(to, NULL, "[");
        for (size_t column = 0; column < result->coefficient_count; column++)
            put_number(to, NULL, result->vcov[row * result->coefficient_count + column]);
        close_with(to, ']');
    }
    close_with(to, ']');
    put_literal(to, "clusters", "[");
    for (size_t i = 0; i < result->cluster_count; i++) {
        put_literal(to, NULL, "{");
        put_text(to, "name", result->clusters[i].name);
        PUT_COUNT(to, result->clusters[i], count);
        close_with(to, '}');
    }
    close_with(to, ']');
}

static void put_effects(json *to, const fereg_result *result) {
    put_literal(to, "fixed_effects", "[");
    for (size_t i = 0; i < result->fixed_effect_count; i++) {
        put_literal(to, NULL, "{");
        put_text(to, "name", result->fixed_effects[i].name);
        PUT_COUNT(to, result->fixed_effects[i], levels);
        PUT_COUNT(to, result->fixed_effects[i], redundant);
        put_truth(to, "nested", result->fixed_effects[i].nested);
        close_with(to, '}');
    }
    close_with(to, ']');
    if (result->fixed_effect_count >= 2)
        PUT_COUNT(to, *result, components);
}

static void put_statistics(json *to, const fereg_result *result) {
    PUT_COUNT(to, *result, df_absorbed);
    if (result->family == FEREG_GAUSSIAN)
        PUT_COUNT(to, *result, df_residual);
    else
        put_literal(to, "df_residual", "null");
    PUT_NUMBER(to, *result, rss);
    PUT_NUMBER(to, *result, rmse);
    PUT_NUMBER(to, *result, r2);
    PUT_NUMBER(to, *result, r2_adjusted);
    PUT_NUMBER(to, *result, r2_within);
    PUT_NUMBER(to, *result, f_statistic);
    PUT_NUMBER(to, *result, f_p_value);
    if (result->likelihood) {
        PUT_NUMBER(to, *result->likelihood, deviance);
        PUT_NUMBER(to, *result->likelihood, log_likelihood);
        PUT_NUMBER(to, *result->likelihood, pseudo_r2);
        if (result->family != FEREG_POISSON)
            put_truth(to, "bias_corrected", result->likelihood->is_bias_corrected);
    }
    if (result->first_stage_count == 0)
        return;
    put_literal(to, "first_stage", "[");
    for (size_t i = 0; i < result->first_stage_count; i++) {
        put_literal(to, NULL, "{");
        put_text(to, "endogenous", result->first_stage[i].endogenous);
        PUT_NUMBER(to, result->first_stage[i], f_statistic);
        close_with(to, '}');
    }
    close_with(to, ']');
    PUT_NUMBER(to, *result, kleibergen_paap_f);
}

/* ---- What only an option asks for ---- */

static void put_f_test(json *to, double f_statistic, double p_value) {
    put_number(to, "f_statistic", f_statistic);
    put_number(to, "p_value", p_value);
}

static void put_tests(json *to, const fereg_result *result) {
    put_literal(to, "tests", "[");
    for (size_t i = 0; i < result->test_count; i++) {
        const fereg_test test = result->tests[i];
        put_literal(to, NULL, "{");
        put_text(to, "hypothesis", test.hypothesis);
        PUT_COUNT(to, test, df);
        put_f_test(to, test.f_statistic, test.p_value);
        close_with(to, '}');
    }
    close_with(to, ']');
}

static void put_intervals(json *to, const char *key, const fereg_interval *intervals, size_t count) {
    put_literal(to, key, intervals ? "[" : "null");
    if (!intervals)
        return;
    for (size_t i = 0; i < count; i++) {
        put_literal(to, NULL, "[");
        put_number(to, NULL, intervals[i].low);
        put_number(to, NULL, intervals[i].high);
        close_with(to, ']');
    }
    close_with(to, ']');
}

static void put_iv_tests(json *to, const fereg_iv_tests *tests) {
    put_literal(to, "overidentification", tests->overidentification_df > 0 ? "{" : "null");
    if (tests->overidentification_df > 0) {
        put_number(to, "statistic", tests->overidentification);
        put_count(to, "df", tests->overidentification_df);
        put_number(to, "p_value", tests->overidentification_p_value);
        close_with(to, '}');
    }
    put_literal(to, "endogeneity", "{");
    put_f_test(to, tests->endogeneity_f, tests->endogeneity_p_value);
    close_with(to, '}');
    if (!tests->has_one_endogenous)
        return;
    put_literal(to, "anderson_rubin", "{");
    put_f_test(to, tests->anderson_rubin_f, tests->anderson_rubin_p_value);
    put_intervals(to, "set", tests->anderson_rubin_set, tests->anderson_rubin_count);
    close_with(to, '}');
    PUT_NUMBER(to, *tests, effective_f);
}

static void put_bootstrap(json *to, const fereg_result *result) {
    put_literal(to, "bootstrap", "[");
    for (size_t i = 0; i < result->bootstrap_count; i++) {
        const fereg_bootstrap drawn = result->bootstrap[i];
        put_literal(to, NULL, "{");
        put_text(to, "term", drawn.term);
        PUT_NUMBER(to, drawn, p_value);
        PUT_NUMBER(to, drawn, conf_low);
        PUT_NUMBER(to, drawn, conf_high);
        PUT_COUNT(to, drawn, draws);
        close_with(to, '}');
    }
    close_with(to, ']');
}

static void put_variances(json *to, const char *key, fereg_variances variances) {
    put_literal(to, key, "{");
    PUT_NUMBER(to, variances, var_first);
    PUT_NUMBER(to, variances, var_second);
    PUT_NUMBER(to, variances, covariance);
    PUT_NUMBER(to, variances, correlation);
    close_with(to, '}');
}

static void put_decomposition(json *to, const fereg_decomposition *decomposition) {
    put_literal(to, "decomposition", "{");
    PUT_COUNT(to, *decomposition, movers);
    PUT_COUNT(to, *decomposition, draws);
    PUT_NUMBER(to, *decomposition, var_outcome);
    put_variances(to, "plug_in", decomposition->plug_in);
    put_variances(to, "leave_out", decomposition->leave_out);
    close_with(to, '}');
}

static void put_binscatter(json *to, const fereg_binscatter *scatter) {
    put_literal(to, "binscatter", "{");
    put_text(to, "term", scatter->term);
    PUT_NUMBER(to, *scatter, intercept);
    PUT_NUMBER(to, *scatter, slope);
    put_literal(to, "bins", "[");
    for (size_t i = 0; i < scatter->bin_count; i++) {
        put_literal(to, NULL, "{");
        PUT_NUMBER(to, scatter->bins[i], x);
        PUT_NUMBER(to, scatter->bins[i], y);
        PUT_NUMBER(to, scatter->bins[i], conf_low);
        PUT_NUMBER(to, scatter->bins[i], conf_high);
        PUT_NUMBER(to, scatter->bins[i], line);
        close_with(to, '}');
    }
    close_with(to, ']');
    close_with(to, '}');
}

static void put_requested(json *to, const fereg_result *result) {
    if (result->test_count > 0)
        put_tests(to, result);
    if (result->combination_count > 0)
        put_estimates(to, "combinations", result->combinations, result->combination_count);
    if (result->iv_tests)
        put_iv_tests(to, result->iv_tests);
    if (result->bootstrap_count > 0)
        put_bootstrap(to, result);
    if (result->decomposition)
        put_decomposition(to, result->decomposition);
    if (result->binscatter)
        put_binscatter(to, result->binscatter);
}

/* ---- The whole ---- */

static void put_effort(json *to, const fereg_result *result) {
    put_literal(to, "solver", "{");
    put_text(to, "device", DEVICE_NAMES[result->solver.device]);
    put_text(to, "precision", PRECISION_NAMES[result->solver.precision]);
    PUT_COUNT(to, result->solver, iterations);
    if (result->likelihood)
        PUT_COUNT(to, *result->likelihood, outer_iterations);
    put_truth(to, "converged", result->solver.converged);
    PUT_NUMBER(to, result->solver, error_estimate);
    put_truth(to, "multigrid", result->solver.multigrid);
    PUT_COUNT(to, result->solver, peak_bytes);
    PUT_NUMBER(to, result->solver, iteration_seconds);
    close_with(to, '}');
    put_literal(to, "seconds", "{");
    PUT_NUMBER(to, result->seconds, read);
    PUT_NUMBER(to, result->seconds, gpu_start);
    PUT_NUMBER(to, result->seconds, prepare);
    PUT_NUMBER(to, result->seconds, demean);
    PUT_NUMBER(to, result->seconds, estimate);
    PUT_NUMBER(to, result->seconds, total);
    close_with(to, '}');
}

static void put_result(json *to, const char *key, const fereg_result *result) {
    put_literal(to, key, "{");
    put_text(to, "formula", result->formula);
    if (result->by_name) {
        put_literal(to, "by", "{");
        put_text(to, "name", result->by_name);
        put_text(to, "level", result->by_level);
        close_with(to, '}');
    }
    if (result->error) {
        put_text(to, "error", result->error->message);
    } else {
        if (result->role != FEREG_MAIN_MODEL)
            put_text(to, "role", result->role == FEREG_FIRST_STAGE ? "first_stage" : "reduced_form");
        put_text(to, "family", FAMILY_NAMES[result->family]);
        put_sample(to, result);
        put_coefficients(to, result);
        put_covariance(to, result);
        put_effects(to, result);
        put_statistics(to, result);
        put_requested(to, result);
        put_effort(to, result);
    }
    if (result->single) {
        put_result(to, "single", result->single);
        put_literal(to, "comparison", "{");
        PUT_NUMBER(to, result->comparison, max_relative_difference);
        PUT_NUMBER(to, result->comparison, max_difference_in_std_errors);
        PUT_NUMBER(to, result->comparison, matching_digits);
        PUT_NUMBER(to, result->comparison, speedup);
        close_with(to, '}');
    }
    close_with(to, '}');
}

void write_json(FILE *out, const fereg_result *result) {
    put_result(&(json){.out = out}, NULL, result);
    fputc('\n', out);
}
