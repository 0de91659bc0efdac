#include "report/result.h"

#include "base/settings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- When a field applies ---- */

#define CONDITION(name, type, test)                                                                          \
    static bool name(const void *holder) {                                                                   \
        const type *it = holder;                                                                             \
        return test;                                                                                         \
    }

CONDITION(is_fitted, fereg_result, !it->error)
CONDITION(has_estimates, fereg_result, !it->summary)
CONDITION(is_level, fereg_result, it->by_name)
CONDITION(is_derived, fereg_result, it->role != FEREG_MAIN_MODEL)
CONDITION(is_binary, fereg_result, it->family == FEREG_LOGIT || it->family == FEREG_PROBIT)
CONDITION(has_lag, fereg_result, is_over_time(it->vcov_type))
CONDITION(has_cutoff, fereg_result, it->vcov_type == FEREG_VCOV_CONLEY)
CONDITION(has_two_effects, fereg_result, it->fixed_effect_count >= 2)
CONDITION(has_t_statistics, fereg_result, it->df_residual > 0)
CONDITION(has_instruments, fereg_result, it->first_stage_count > 0)
CONDITION(has_both_precisions, fereg_result, it->single)
CONDITION(is_overidentified, fereg_iv_tests, it->overidentification_df > 0)
CONDITION(has_one_endogenous, fereg_iv_tests, it->has_one_endogenous)
CONDITION(has_set, fereg_iv_tests, it->anderson_rubin_set)

/* ---- The fields. HOLDER is the struct that the rows below it describe. ---- */

#define MEMBER(member) (((HOLDER *)0)->member)
#define AT(member) .offset = offsetof(HOLDER, member), .size = sizeof(__typeof__(MEMBER(member)))
#define BEHIND(member) .offset = offsetof(HOLDER, member), .size = sizeof(__typeof__(*MEMBER(member)))
#define COUNTED(member, count) BEHIND(member), .count_offset = offsetof(HOLDER, count)
#define AS_OBJECT(table) .fields = (table), .brackets = "{}"
#define AS_ARRAY(table) .fields = (table), .brackets = "[]"
#define AS_THEY_ARE(table) .fields = (table), .brackets = ""

/* Each of these has its member's name as its key. */
#define NUMBER(member) #member, NUMBER_FIELD, AT(member)
#define INTEGER(member) #member, INTEGER_FIELD, AT(member)
#define TRUTH(member) #member, TRUTH_FIELD, AT(member)
#define TEXT(member) #member, TEXT_FIELD, AT(member)
#define TEXT_OR_NULL(member) TEXT(member), .rule = WRITTEN_OR_NULL
#define TEXT_IF_ANY(member) TEXT(member), .rule = WRITTEN_UNLESS_EMPTY
#define CHOICE(member, words) #member, CHOICE_FIELD, AT(member), .names = (words)
#define STRUCT(member, table) #member, GROUP_FIELD, AT(member), AS_OBJECT(table)
#define POINTER(member, table) #member, POINTER_FIELD, BEHIND(member), AS_OBJECT(table)
#define LIST(member, count, table) #member, LIST_FIELD, COUNTED(member, count), AS_OBJECT(table)
#define TEXTS(member, count) #member, LIST_FIELD, COUNTED(member, count), AS_THEY_ARE(ONE_TEXT)
#define OPTIONS(member, count) #member, OPTIONS_FIELD, COUNTED(member, count), .fields = GIVEN_OPTION

/* An object of some of the holder's own fields; the same with no object around them; and fields that join the
 * holder's from a struct that it points to. */
#define OBJECT(key, table) key, GROUP_FIELD, AS_OBJECT(table)
#define MORE(table) NULL, GROUP_FIELD, AS_THEY_ARE(table)
#define MORE_FROM(member, table) NULL, POINTER_FIELD, BEHIND(member), AS_THEY_ARE(table)

static const result_field ONE_TEXT[] = {{.kind = TEXT_FIELD}, {0}};
static const result_field ONE_NUMBER[] = {{.kind = NUMBER_FIELD}, {0}};

#define HOLDER fereg_error
static const result_field ERROR[] = {{"error", CHARACTERS_FIELD, AT(message)}, {0}};
#undef HOLDER

#define HOLDER fereg_given_option
static const result_field GIVEN_OPTION[] = {{TEXT(name)}, {TEXTS(values, value_count)}, {0}};
#undef HOLDER

#define HOLDER fereg_shard
static const result_field SHARD[] = {{INTEGER(index)},
                                     {INTEGER(count)},
                                     {INTEGER(filled)},
                                     {TEXT(run)},
                                     {INTEGER(job)},
                                     {INTEGER(position)},
                                     {"last", TRUTH_FIELD, AT(is_last)},
                                     {0}};
#undef HOLDER

#define HOLDER fereg_summary
static const result_field SUMMARY[] = {{INTEGER(count)}, {NUMBER(mean)},    {NUMBER(sd)}, {NUMBER(minimum)},
                                       {NUMBER(median)}, {NUMBER(maximum)}, {0}};
#undef HOLDER

#define HOLDER fereg_note
static const result_field NOTE[] = {
    {CHOICE(severity, WORDS("detail", "advice", "note", "warning"))}, {TEXT(text)}, {0}};
#undef HOLDER

#define HOLDER fereg_column
static const result_field COLUMN[] = {{TEXT(name)}, {TEXT_IF_ANY(type)}, {TEXT_IF_ANY(label)}, {0}};
#undef HOLDER

#define HOLDER fereg_term_part
static const result_field PART[] = {{TEXT(name)}, {TEXT_IF_ANY(level)}, {0}};
#undef HOLDER

#define HOLDER fereg_term_parts
static const result_field PARTS[] = {{NULL, LIST_FIELD, COUNTED(parts, part_count), AS_OBJECT(PART)}, {0}};
#undef HOLDER

#define HOLDER fereg_interval
static const result_field BAND_ENDS[] = {
    {"band_low", NUMBER_FIELD, AT(low)}, {"band_high", NUMBER_FIELD, AT(high)}, {0}};
#undef HOLDER

#define HOLDER fereg_band
static const result_field BAND[] = {{TEXT(pattern)}, {NUMBER(critical_value)}, {0}};
#undef HOLDER

#define HOLDER fereg_adjusted
static const result_field ADJUSTED[] = {
    {NUMBER(holm)},
    {NUMBER(bh)},
    {"stepdown", POINTER_FIELD, BEHIND(stepdown), AS_THEY_ARE(ONE_NUMBER)},
    {0}};
#undef HOLDER

#define HOLDER fereg_coefficient
static const result_field COEFFICIENT[] = {{TEXT(term)},
                                           {NUMBER(estimate)},
                                           {NUMBER(std_error)},
                                           {NUMBER(statistic)},
                                           {NUMBER(p_value)},
                                           {NUMBER(conf_low)},
                                           {NUMBER(conf_high)},
                                           {MORE_FROM(band, BAND_ENDS)},
                                           {POINTER(adjusted, ADJUSTED)},
                                           {TEXT_IF_ANY(family)},
                                           {TEXT_IF_ANY(level)},
                                           {TEXT_IF_ANY(reference)},
                                           {LIST(parts, part_count, PART), .rule = WRITTEN_UNLESS_EMPTY},
                                           {0}};
#undef HOLDER

#define HOLDER fereg_margin /* it begins with a coefficient */
static const result_field MARGIN[] = {
    {MORE(COEFFICIENT)}, {NUMBER(at)}, {TEXT_IF_ANY(at_column)}, {TEXT_IF_ANY(at_level)}, {0}};
#undef HOLDER

#define HOLDER fereg_cluster
static const result_field CLUSTER[] = {{TEXT(name)}, {INTEGER(count)}, {0}};
#undef HOLDER

#define HOLDER fereg_fixed_effect
static const result_field FIXED_EFFECT[] = {
    {TEXT(name)}, {INTEGER(levels)}, {INTEGER(redundant)}, {TRUTH(nested)}, {0}};
#undef HOLDER

#define HOLDER fereg_likelihood
static const result_field LIKELIHOOD[] = {
    {NUMBER(deviance)}, {NUMBER(log_likelihood)}, {NUMBER(pseudo_r2)}, {0}};
static const result_field BIAS_CORRECTION[] = {
    {"bias_corrected", TRUTH_FIELD, AT(is_bias_corrected), .is_optional = true}, {0}};
static const result_field OUTER_ITERATIONS[] = {{INTEGER(outer_iterations)}, {0}};
#undef HOLDER

#define HOLDER fereg_first_stage
static const result_field FIRST_STAGE[] = {{TEXT(endogenous)}, {NUMBER(f_statistic)}, {0}};
#undef HOLDER

#define HOLDER fereg_test
static const result_field TEST[] = {
    {TEXT(hypothesis)}, {INTEGER(df)}, {NUMBER(f_statistic)}, {NUMBER(p_value)}, {0}};
#undef HOLDER

#define HOLDER fereg_interval
static const result_field INTERVAL[] = {
    {NULL, NUMBER_FIELD, AT(low), .open_end = -1}, {NULL, NUMBER_FIELD, AT(high), .open_end = 1}, {0}};
#undef HOLDER

#define HOLDER fereg_iv_tests
static const result_field OVERIDENTIFICATION[] = {{"statistic", NUMBER_FIELD, AT(overidentification)},
                                                  {"df", INTEGER_FIELD, AT(overidentification_df)},
                                                  {"p_value", NUMBER_FIELD, AT(overidentification_p_value)},
                                                  {0}};
static const result_field ENDOGENEITY[] = {{"f_statistic", NUMBER_FIELD, AT(endogeneity_f)},
                                           {"p_value", NUMBER_FIELD, AT(endogeneity_p_value)},
                                           {0}};
static const result_field ANDERSON_RUBIN[] = {
    {"f_statistic", NUMBER_FIELD, AT(anderson_rubin_f)},
    {"p_value", NUMBER_FIELD, AT(anderson_rubin_p_value)},
    {"set", LIST_FIELD, COUNTED(anderson_rubin_set, anderson_rubin_count), AS_ARRAY(INTERVAL),
     .rule = WRITTEN_OR_NULL, .applies = has_set},
    {0}};
static const result_field IV_TESTS[] = {
    {OBJECT("overidentification", OVERIDENTIFICATION), .rule = WRITTEN_OR_NULL, .applies = is_overidentified},
    {OBJECT("endogeneity", ENDOGENEITY)},
    {"anderson_rubin", PRESENCE_FIELD, AT(has_one_endogenous)},
    {OBJECT("anderson_rubin", ANDERSON_RUBIN), .applies = has_one_endogenous},
    {NUMBER(effective_f), .applies = has_one_endogenous},
    {0}};
#undef HOLDER

#define HOLDER fereg_bootstrap
static const result_field BOOTSTRAP[] = {{TEXT(term)},        {NUMBER(p_value)}, {NUMBER(conf_low)},
                                         {NUMBER(conf_high)}, {INTEGER(draws)},  {0}};
#undef HOLDER

#define HOLDER fereg_permutation
static const result_field PERMUTATION[] = {{TEXT(term)}, {NUMBER(p_value)}, {INTEGER(draws)}, {0}};
#undef HOLDER

#define HOLDER fereg_variances
static const result_field VARIANCES[] = {
    {NUMBER(var_first)}, {NUMBER(var_second)}, {NUMBER(covariance)}, {NUMBER(correlation)}, {0}};
#undef HOLDER

#define HOLDER fereg_decomposition
static const result_field DECOMPOSITION[] = {{INTEGER(movers)},
                                             {INTEGER(draws)},
                                             {NUMBER(var_outcome)},
                                             {STRUCT(plug_in, VARIANCES)},
                                             {STRUCT(leave_out, VARIANCES)},
                                             {0}};
#undef HOLDER

#define HOLDER fereg_bin
static const result_field BIN[] = {
    {NUMBER(x)}, {NUMBER(y)}, {NUMBER(conf_low)}, {NUMBER(conf_high)}, {NUMBER(line), .is_optional = true},
    {0}};
#undef HOLDER

#define HOLDER fereg_binscatter
static const result_field BINSCATTER[] = {
    {TEXT(term)}, {NUMBER(intercept)}, {NUMBER(slope)}, {LIST(bins, bin_count, BIN)}, {0}};
#undef HOLDER

#define HOLDER fereg_seconds
static const result_field SECONDS[] = {{NUMBER(read)},
                                       {NUMBER(gpu_start)},
                                       {NUMBER(prepare)},
                                       {NUMBER(demean)},
                                       {NUMBER(estimate)},
                                       {NUMBER(total)},
                                       {0}};
#undef HOLDER

#define HOLDER fereg_comparison
static const result_field COMPARISON[] = {{NUMBER(max_relative_difference)},
                                          {NUMBER(max_difference_in_std_errors)},
                                          {NUMBER(matching_digits)},
                                          {NUMBER(speedup)},
                                          {0}};
#undef HOLDER

#define HOLDER fereg_result
static const result_field BY[] = {
    {"name", TEXT_FIELD, AT(by_name)}, {"level", TEXT_FIELD, AT(by_level)}, {0}};

static const result_field DROPPED[] = {
    {"missing", INTEGER_FIELD, AT(dropped.missing)},
    {"filtered", INTEGER_FIELD, AT(dropped.filtered)},
    {"zero_weight", INTEGER_FIELD, AT(dropped.zero_weight)},
    {"singletons", INTEGER_FIELD, AT(dropped.singletons)},
    {"no_comparison", INTEGER_FIELD, AT(dropped.no_comparison), .is_optional = true},
    {INTEGER(separated)},
    {INTEGER(disconnected)},
    {0}};

static const result_field SOLVER[] = {
    {"device", CHOICE_FIELD, AT(solver.device), .names = DEVICE_NAMES},
    {"precision", CHOICE_FIELD, AT(solver.precision), .names = PRECISION_NAMES},
    {"iterations", INTEGER_FIELD, AT(solver.iterations)},
    {MORE_FROM(likelihood, OUTER_ITERATIONS)},
    {"converged", TRUTH_FIELD, AT(solver.converged)},
    {"error_estimate", NUMBER_FIELD, AT(solver.error_estimate)},
    {"multigrid", TRUTH_FIELD, AT(solver.multigrid)},
    {"peak_bytes", INTEGER_FIELD, AT(solver.peak_bytes)},
    {"iteration_seconds", NUMBER_FIELD, AT(solver.iteration_seconds)},
    {0}};

static const result_field ESTIMATES[] = {
    {LIST(coefficients, coefficient_count, COEFFICIENT)},
    {NUMBER(level), .is_optional = true},
    {TEXTS(omitted, omitted_count)},
    {"omitted_parts", LIST_FIELD, COUNTED(omitted_parts, omitted_count), AS_THEY_ARE(PARTS),
     .rule = WRITTEN_UNLESS_EMPTY, .shares_count = true},

    {CHOICE(vcov_type, VCOV_NAMES)},
    {INTEGER(lag), .applies = has_lag},
    {NUMBER(conley_km), .applies = has_cutoff},
    {"conley_kernel", CHOICE_FIELD, AT(conley_tapers), .names = WORDS("uniform", "bartlett"),
     .applies = has_cutoff},
    {"vcov", MATRIX_FIELD, COUNTED(vcov, coefficient_count), AS_THEY_ARE(ONE_NUMBER)},
    {LIST(clusters, cluster_count, CLUSTER)},

    {LIST(fixed_effects, fixed_effect_count, FIXED_EFFECT)},
    {TEXTS(absorbed_terms, absorbed_term_count), .is_optional = true},
    {INTEGER(components), .applies = has_two_effects},

    {INTEGER(df_absorbed)},
    {INTEGER(df_residual), .rule = WRITTEN_OR_NULL, .applies = has_t_statistics},
    {NUMBER(rss)},
    {NUMBER(rmse)},
    {NUMBER(r2)},
    {NUMBER(r2_adjusted)},
    {NUMBER(r2_within)},
    {NUMBER(f_statistic)},
    {NUMBER(f_p_value)},
    {MORE_FROM(likelihood, LIKELIHOOD)},
    {MORE_FROM(likelihood, BIAS_CORRECTION), .applies = is_binary},

    {LIST(first_stage, first_stage_count, FIRST_STAGE), .rule = WRITTEN_UNLESS_EMPTY},
    {NUMBER(kleibergen_paap_f), .applies = has_instruments},
    {LIST(tests, test_count, TEST), .rule = WRITTEN_UNLESS_EMPTY},
    {LIST(combinations, combination_count, COEFFICIENT), .rule = WRITTEN_UNLESS_EMPTY},
    {LIST(margins, margin_count, MARGIN), .rule = WRITTEN_UNLESS_EMPTY},
    {LIST(bands, band_count, BAND), .rule = WRITTEN_UNLESS_EMPTY},
    {MORE_FROM(iv_tests, IV_TESTS)},
    {LIST(bootstrap, bootstrap_count, BOOTSTRAP), .rule = WRITTEN_UNLESS_EMPTY},
    {LIST(permutation, permutation_count, PERMUTATION), .rule = WRITTEN_UNLESS_EMPTY},
    {POINTER(decomposition, DECOMPOSITION)},
    {POINTER(binscatter, BINSCATTER)},

    {OBJECT("solver", SOLVER)},
    {0}};

static const result_field FITTED[] = {
    {CHOICE(family, FAMILY_NAMES)},
    {TEXT(outcome)},
    {"outcome_parts", GROUP_FIELD, AT(outcome_parts), AS_THEY_ARE(PARTS), .is_optional = true},
    {TEXT_OR_NULL(weights)},
    {LIST(columns, column_count, COLUMN), .is_optional = true},

    {INTEGER(input_rows), .is_optional = true},
    {INTEGER(n_obs)},
    {OBJECT("dropped", DROPPED)},
    {INTEGER(infinite)},
    {NUMBER(outcome_mean)},
    {"control_mean", POINTER_FIELD, BEHIND(control_mean), AS_THEY_ARE(ONE_NUMBER)},

    {POINTER(summary, SUMMARY)},
    {MORE(ESTIMATES), .applies = has_estimates},

    {STRUCT(seconds, SECONDS)},
    {LIST(notes, note_count, NOTE), .is_optional = true},
    {0}};

/* What each of the two precisions has for itself. */
static const result_field FIT[] = {
    {TEXT(formula)},
    {OBJECT("by", BY), .applies = is_level},
    {CHOICE(role, WORDS("main", "first_stage", "reduced_form")), .applies = is_derived},
    {TEXT_OR_NULL(filter), .is_optional = true},
    {MORE_FROM(error, ERROR)},
    {MORE(FITTED), .applies = is_fitted},
    {0}};

const result_field RESULT_FIELDS[] = {{INTEGER(model), .is_optional = true},
                                      {TEXT_OR_NULL(title), .is_optional = true},
                                      {MORE(FIT)},
                                      {POINTER(single, FIT)},
                                      {STRUCT(comparison, COMPARISON), .applies = has_both_precisions},
                                      {OPTIONS(options, option_count), .is_optional = true},
                                      {OPTIONS(style, style_count), .rule = WRITTEN_UNLESS_EMPTY},
                                      {POINTER(shard, SHARD)},
                                      {0}};
#undef HOLDER

size_t element_count(const result_field *field, const void *holder) {
    if (!*(const void *const *)((const char *)holder + field->offset))
        return 0;
    if (field->kind == POINTER_FIELD || field->kind == TEXT_FIELD)
        return 1;
    const size_t count = *(const size_t *)((const char *)holder + field->count_offset);
    return field->kind == MATRIX_FIELD ? count * count : count;
}

/* ---- Copies ---- */

static bool own_fields(const result_field *fields, char *holder, region **memory);

/* A pointer to no elements stays apart from NULL, as an empty confidence set does from an unknown one. */
static bool own_elements(const result_field *field, char *holder, region **memory) {
    void **elements = (void **)(holder + field->offset);
    if (!*elements)
        return true;
    const size_t count = element_count(field, holder);
    char *copy = region_alloc(memory, count, field->size);
    if (!copy)
        return false;
    *elements = memcpy(copy, *elements, count * field->size);
    for (size_t i = 0; i < count; i++)
        if (!own_fields(field->fields, copy + i * field->size, memory))
            return false;
    return true;
}

static bool own_text(const char **text, region **memory) {
    return !*text || (*text = region_printf(memory, "%s", *text)) != NULL;
}

/* Replaces all that the holder points to by copies in `memory`. False when that runs out. */
static bool own_fields(const result_field *fields, char *holder, region **memory) {
    bool fits = true;
    for (const result_field *field = fields; fits && field->kind != NO_FIELD; field++) {
        if (field->kind == TEXT_FIELD)
            fits = own_text((const char **)(holder + field->offset), memory);
        else if (field->kind == GROUP_FIELD)
            fits = own_fields(field->fields, holder + field->offset, memory);
        else if (field->fields)
            fits = own_elements(field, holder, memory);
    }
    return fits;
}

fereg_result *fereg_result_copy(const fereg_result *result) {
    kept_result *kept = malloc(sizeof *kept);
    if (!kept)
        return NULL;
    *kept = (kept_result){.result = *result};
    kept->result.fit = NULL;
    if (own_fields(RESULT_FIELDS, (char *)&kept->result, &kept->memory))
        return &kept->result;
    fereg_result_free(&kept->result);
    return NULL;
}

void fereg_result_free(fereg_result *copy) {
    if (copy)
        region_free(((kept_result *)copy)->memory);
    free(copy);
}

/* ---- Terms and options by name ---- */

const fereg_given_option *find_given_option(const fereg_given_option *options, size_t count,
                                            const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(options[i].name, name) == 0)
            return &options[i];
    return NULL;
}

fereg_coefficient without_estimate(const char *term) {
    return (fereg_coefficient){.term = term, NAN, NAN, NAN, NAN, NAN, NAN};
}

const char *fereg_column_label(const fereg_result *result, const char *name) {
    for (size_t i = 0; i < result->column_count; i++)
        if (strcmp(result->columns[i].name, name) == 0)
            return result->columns[i].label;
    return NULL;
}
