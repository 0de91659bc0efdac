#include "base/number_text.h"
#include "base/vcov.h"
#include "formats.h"
#include "text.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    FILE *out;
    bool needs_comma;
} json;

static bool escape_json(FILE *out, uint32_t character) {
    if (character == '"' || character == '\\')
        return fprintf(out, "\\%c", (int)character) != 0;
    const bool may_end_a_line = character < ' ' || (character >= 0x7f && character < 0xa0) ||
                                character == 0x2028 || character == 0x2029;
    return may_end_a_line && fprintf(out, "\\u%04x", character) != 0;
}

/* In an array, `key` is NULL. */
static void put(json *to, const char *key, const char *literal) {
    fputs(to->needs_comma ? ", " : "", to->out);
    if (key)
        fprintf(to->out, "\"%s\": ", key);
    fputs(literal, to->out);
    to->needs_comma = *literal != '{' && *literal != '[';
}

static void close_with(json *to, char bracket) {
    fputc(bracket, to->out);
    to->needs_comma = true;
}

static void put_text(json *to, const char *key, const char *text) {
    put(to, key, text ? "\"" : "null");
    if (text) {
        put_escaped(to->out, text, escape_json);
        fputc('"', to->out);
    }
}

static void put_number(json *to, const char *key, double value) {
    char text[NUMBER_TEXT_SIZE];
    write_double(text, value);
    put(to, key, isfinite(value) ? text : "null");
}

static void put_count(json *to, const char *key, int64_t value) {
    char text[NUMBER_TEXT_SIZE];
    write_integer(text, value);
    put(to, key, text);
}

static void put_truth(json *to, const char *key, bool value) {
    put(to, key, value ? "true" : "false");
}

/* Writes a struct's field under its own name. */
#define PUT_NUMBER(to, holder, field) put_number((to), #field, (holder).field)
#define PUT_COUNT(to, holder, field) put_count((to), #field, (int64_t)(holder).field)

static void put_sample(json *to, const fereg_result *result) {
    put_text(to, "outcome", result->outcome);
    put_text(to, "weights", result->weights);
    PUT_COUNT(to, *result, n_obs);
    put(to, "dropped", "{");
    PUT_COUNT(to, result->dropped, missing);
    PUT_COUNT(to, result->dropped, filtered);
    PUT_COUNT(to, result->dropped, zero_weight);
    PUT_COUNT(to, result->dropped, singletons);
    close_with(to, '}');
}

static void put_coefficients(json *to, const fereg_result *result) {
    put(to, "coefficients", "[");
    for (size_t i = 0; i < result->coefficient_count; i++) {
        const fereg_coefficient coefficient = result->coefficients[i];
        put(to, NULL, "{");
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
    put(to, "omitted", "[");
    for (size_t i = 0; i < result->omitted_count; i++)
        put_text(to, NULL, result->omitted[i]);
    close_with(to, ']');
}

static void put_covariance(json *to, const fereg_result *result) {
    put_text(to, "vcov_type", VCOV_NAMES[result->vcov_type]);
    if (is_over_time(result->vcov_type))
        PUT_COUNT(to, *result, lag);
    put(to, "vcov", "[");
    for (size_t row = 0; row < result->coefficient_count; row++) {
        put(to, NULL, "[");
        for (size_t column = 0; column < result->coefficient_count; column++)
            put_number(to, NULL, result->vcov[row * result->coefficient_count + column]);
        close_with(to, ']');
    }
    close_with(to, ']');
    put(to, "clusters", "[");
    for (size_t i = 0; i < result->cluster_count; i++) {
        put(to, NULL, "{");
        put_text(to, "name", result->clusters[i].name);
        PUT_COUNT(to, result->clusters[i], count);
        close_with(to, '}');
    }
    close_with(to, ']');
}

static void put_effects(json *to, const fereg_result *result) {
    put(to, "fixed_effects", "[");
    for (size_t i = 0; i < result->fixed_effect_count; i++) {
        put(to, NULL, "{");
        put_text(to, "name", result->fixed_effects[i].name);
        PUT_COUNT(to, result->fixed_effects[i], levels);
        PUT_COUNT(to, result->fixed_effects[i], redundant);
        put_truth(to, "nested", result->fixed_effects[i].nested);
        close_with(to, '}');
    }
    close_with(to, ']');
}

static void put_statistics(json *to, const fereg_result *result) {
    PUT_COUNT(to, *result, df_absorbed);
    PUT_COUNT(to, *result, df_residual);
    PUT_NUMBER(to, *result, rss);
    PUT_NUMBER(to, *result, rmse);
    PUT_NUMBER(to, *result, r2);
    PUT_NUMBER(to, *result, r2_adjusted);
    PUT_NUMBER(to, *result, r2_within);
    PUT_NUMBER(to, *result, f_statistic);
    PUT_NUMBER(to, *result, f_p_value);
    if (result->first_stage_count == 0)
        return;
    put(to, "first_stage", "[");
    for (size_t i = 0; i < result->first_stage_count; i++) {
        put(to, NULL, "{");
        put_text(to, "endogenous", result->first_stage[i].endogenous);
        PUT_NUMBER(to, result->first_stage[i], f_statistic);
        close_with(to, '}');
    }
    close_with(to, ']');
    PUT_NUMBER(to, *result, kleibergen_paap_f);
}

static void put_effort(json *to, const fereg_result *result) {
    put(to, "solver", "{");
    put_text(to, "device", DEVICE_NAMES[result->solver.device]);
    put_text(to, "precision", PRECISION_NAMES[result->solver.precision]);
    PUT_COUNT(to, result->solver, iterations);
    put_truth(to, "converged", result->solver.converged);
    PUT_NUMBER(to, result->solver, error_estimate);
    put_truth(to, "multigrid", result->solver.multigrid);
    PUT_COUNT(to, result->solver, peak_bytes);
    PUT_NUMBER(to, result->solver, iteration_seconds);
    close_with(to, '}');
    put(to, "seconds", "{");
    PUT_NUMBER(to, result->seconds, read);
    PUT_NUMBER(to, result->seconds, gpu_start);
    PUT_NUMBER(to, result->seconds, prepare);
    PUT_NUMBER(to, result->seconds, demean);
    PUT_NUMBER(to, result->seconds, estimate);
    PUT_NUMBER(to, result->seconds, total);
    close_with(to, '}');
}

static void put_result(json *to, const char *key, const fereg_result *result) {
    put(to, key, "{");
    put_text(to, "formula", result->formula);
    if (result->by_name) {
        put(to, "by", "{");
        put_text(to, "name", result->by_name);
        put_text(to, "level", result->by_level);
        close_with(to, '}');
    }
    if (result->error) {
        put_text(to, "error", result->error->message);
    } else {
        put_sample(to, result);
        put_coefficients(to, result);
        put_covariance(to, result);
        put_effects(to, result);
        put_statistics(to, result);
        put_effort(to, result);
    }
    if (result->single) {
        put_result(to, "single", result->single);
        put(to, "comparison", "{");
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
