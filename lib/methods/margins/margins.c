/* --margins and --at: the weighted average, over the rows used, of a column's effect on the outcome's mean.
 * That is a derivative through every term that reads the column or, for a column of 0 and 1 and for a
 * factor's levels, a difference.
 *
 * In a linear model it is g'b, where g is the average derivative or difference of the regressors, and so its
 * variance is g'Vg. families.c has the other models. The correction of a logit or probit for its bias is left
 * out here, since in the average the biases of the coefficients and of the effects nearly cancel
 * (Fernández-Val, 2009, Fixed effects estimation of structural parameters and marginal effects in panel
 * probit models, Journal of Econometrics 150). */
#include "base/text/number.h"
#include "frame/row_list.h"
#include "methods/glm/glm.h"
#include "methods/margins/families.h"

#include <math.h>

enum { MAX_VALUES = 1000, MAX_MARGINS = 10000 }; /* the manual states them */

/* ---- The values of --at ---- */

typedef struct {
    span column, list; /* before and after the sign */
    bool is_range;
    double from, step;
    int count; /* 0 if the text is wrong */
} at_values;

/* Takes the next of some items, without the spaces around it. */
static span take_item(span *rest, char separator) {
    const char *end = memchr(rest->at, separator, rest->length);
    span item = {rest->at, end ? (size_t)(end - rest->at) : rest->length};
    *rest = (span){rest->at + item.length + !!end, rest->length - item.length - !!end};
    while (take_prefix(&item, " ") || take_suffix(&item, " "))
        continue;
    return item;
}

static double number_in(span item) {
    double number;
    return parse_number(item, '.', &number) ? number : NAN;
}

static int count_items(span list) {
    int count = list.length > 0 && list.at[list.length - 1] != ',';
    for (bool is_first = true; count > 0 && list.length > 0; is_first = false) {
        const span item = take_item(&list, ',');
        count = item.length == 0 || is_long(number_in(item)) ? 0 : count + !is_first;
    }
    return count;
}

static at_values parse_at(const char *text) {
    const char *quote = *text == '`' ? strchr(text + 1, '`') : NULL,
               *sign = strchr(quote ? quote : text, '=');
    if (!sign || sign == text)
        return (at_values){0};
    at_values values = {{text, (size_t)(sign - text)}, .list = span_of(sign + 1)};
    span rest = values.list;
    values.from = number_in(take_item(&rest, ':'));
    values.is_range = !isnan(values.from) && strchr(sign, ':');
    const double to = number_in(take_item(&rest, ':'));
    values.step = number_in(take_item(&rest, ','));
    const double steps = (to - values.from) / values.step + 1e-9;
    const bool is_good_range = steps >= 0 && steps < MAX_VALUES && rest.length == 0 &&
                               !is_long(values.from) && !is_long(to) && isfinite(values.step);
    values.count = !values.is_range ? count_items(values.list) : is_good_range ? 1 + (int)steps : 0;
    return values;
}

/* Rounded, so that 0:1:0.1 has 0.3. */
static double value_in_range(const at_values *values, int index) {
    const double value = values->from + index * values->step;
    const double scale = pow(10, 14 - ceil(log10(fabs(values->from) + fabs(values->step) * values->count)));
    return scale >= 1 && scale <= 1e22 ? round(value * scale) / scale + 0.0 : value;
}

static fereg_status set_at(const option_value *value, void *field) {
    const int count = parse_at(value->text).count;
    if (*value->text && (count == 0 || count > MAX_VALUES))
        return refuse_value(value,
                            "COLUMN=1,2,5 or COLUMN=FROM:TO:STEP, with up to 1000 values, each under 2^53");
    return set_text(value, field);
}

/* ---- Which margins there are ---- */

/* A value of --at, or the lack of one. */
typedef struct {
    setting_list settings;
    fereg_margin reported;
} at_point;

typedef struct {
    model_fit *fit;
    at_point *points;
    int point_count;
    margin_request *asked;
    int count;
} margin_list;

static const char *kept_text(model_fit *fit, const char *text) {
    const char *copy = text ? region_printf(&fit->memory, "%s", text) : NULL;
    fit->lasting.failed |= text && !copy;
    return copy;
}

static const char *kept_label(model_fit *fit, const node *levels, int32_t code) {
    label_buffer room;
    return kept_text(fit, code_label(levels, code, &room));
}

static bool is_omitted(const model_fit *fit, const regressor *column) {
    for (size_t i = 0; i < fit->result.omitted_count; i++)
        if (fit->result.omitted[i] == column->name)
            return true;
    return false;
}

static fereg_status check_terms(model_fit *fit, varied_column varied, bool needs_all) {
    const regressors *listed = fit->request.listed;
    const node *room[2];
    const regressor offset = offset_as_regressor(fit->request.rows, room);
    bool is_read = regressor_reads(&offset, varied);
    for (const regressor *column = listed->columns + 1;
         column <= listed->columns + listed->exogenous + listed->endogenous; column++) {
        if (!regressor_reads(column, varied))
            continue;
        if (needs_all && is_omitted(fit, column))
            return FAIL(
                &fit->error, FEREG_BAD_DATA,
                "%s %.100s is not identified: %.200s reads it, and is omitted as collinear; change the "
                "model so that it is not",
                varied.option, varied.name, column->name);
        is_read = true;
    }
    return is_read ? FEREG_OK
                   : FAIL(&fit->error, FEREG_BAD_DATA, "%s %.100s: no term of the model reads that column",
                          varied.option, varied.name);
}

/* A level's label comes before a number. */
static fereg_status set_to_item(model_fit *fit, varied_column varied, span item, double number,
                                at_point *point) {
    const node *levels = varied_levels(fit->request.listed, varied);
    const bool is_logical = type_of(varied.nodes.levels).is_logical;
    if (is_logical && (spans_equal(item, span_of("TRUE")) || spans_equal(item, span_of("FALSE"))))
        number = *item.at == 'T';
    column_setting setting = setting_to_number(varied, number);
    for (int32_t code = 0; levels && item.length > 0 && code < levels->range; code++) {
        label_buffer room;
        if (spans_equal(item, span_of(code_label(levels, code, &room))))
            setting = setting_to_level(varied, levels, code);
    }
    if (levels ? setting.code < 0 : isnan(number))
        return item.length == 0
                   ? FAIL(&fit->error, FEREG_BAD_DATA, "--at: %.100s has no level %g", varied.name, number)
                   : FAIL(&fit->error, FEREG_BAD_DATA, "--at: %.100s has %s '%.*s'", varied.name,
                          levels ? "no level" : "numbers, and cannot be",
                          (int)smaller((int64_t)item.length, 100), item.at);
    *point = (at_point){{1, {setting}}, {.at_column = varied.name, .at = number}};
    if (isnan(number))
        point->reported.at_level = kept_label(fit, levels, setting.code);
    return FEREG_OK;
}

/* In a linear model, a term that does not read the margin's column has no part in it, and may be omitted. */
static fereg_status list_points(margin_list *list, int place) {
    model_fit *fit = list->fit;
    const char *text = option_text(fit->request.options, "at");
    at_values values = text ? parse_at(text) : (at_values){.count = 1};
    list->points = algebra_alloc(&fit->scratch, list->point_count = values.count, sizeof *list->points);
    TRY(check_memory(&fit->work));
    list->points->reported.at = NAN;
    if (!text)
        return FEREG_OK;
    const varied_column varied = sample_varied(fit->request.rows, place);
    TRY(check_terms(fit, varied, !is_linear(&fit->work)));
    for (int i = 0; i < values.count; i++) {
        const span item = values.is_range ? (span){"", 0} : take_item(&values.list, ',');
        TRY(set_to_item(fit, varied, item, values.is_range ? value_in_range(&values, i) : number_in(item),
                        &list->points[i]));
    }
    return FEREG_OK;
}

/* One margin for each point. `ends` is NULL for a derivative, and `level` for what is no factor. */
static fereg_status add_margins(margin_list *list, varied_column varied, const column_setting *ends,
                                const char *level) {
    model_fit *fit = list->fit;
    if (list->count + list->point_count > MAX_MARGINS)
        return FAIL(&fit->error, FEREG_BAD_DATA,
                    "--margins %.100s takes the model past %d margins, which is the limit", varied.name,
                    MAX_MARGINS);
    const char *name = level ? region_printf(&fit->memory, "%s::%s", varied.name, level) : varied.name;
    fereg_term_part *part = region_alloc(&fit->memory, 1, sizeof *part);
    fereg_margin *reported = algebra_alloc(&fit->scratch, list->point_count, sizeof *reported);
    if (!name || !part || !reported)
        return FAIL_NO_MEMORY(&fit->error);
    *part = (fereg_term_part){varied.name, level};
    for (const at_point *point = list->points; point < list->points + list->point_count; point++) {
        *reported = point->reported;
        reported->effect = (fereg_coefficient){.term = name, .part_count = 1, .parts = part};
        margin_request *asked = region_append(&fit->memory, list->asked, (size_t)list->count, sizeof *asked);
        if (!asked)
            return FAIL_NO_MEMORY(&fit->error);
        list->asked = asked;
        asked += list->count++;
        *asked = (margin_request){varied, ends ? 2 : 1, {point->settings}, reported++};
        for (int end = 0; ends && end < 2; end++)
            asked->points[end] = (setting_list){1 + point->settings.count, {ends[end], *point->settings.at}};
    }
    return FEREG_OK;
}

/* A factor's codes in the sample's rows, each raised by 1 so that a missing one is 0. */
static void fill_raised_codes(const void *state, int64_t first, int64_t count, int32_t *out) {
    codes_of_view(state).fill(state, first, count, out);
    for (int64_t i = 0; i < count; i++)
        out[i]++;
}

/* Those of the rows used, sorted. */
static fereg_status find_used_levels(model_fit *fit, const node *levels, int32_t **codes, int32_t *count) {
    const row_view view = {levels, .list = fit->request.rows->list};
    double *rows_of_code = algebra_alloc(&fit->scratch, levels->range + 1, sizeof *rows_of_code);
    *codes = algebra_alloc(&fit->scratch, levels->range + 1, sizeof **codes);
    TRY(check_memory(&fit->work));
    scope scratch = {prepared_engine(fit->used)};
    const device_factor raised = prepared_upload_codes(
        &scratch, fit->used, &(code_source){fill_raised_codes, &view, levels->range + 1});
    engine_download(
        scratch.on, rows_of_code,
        sum_by_level(&scratch, raised, (doubles){0}, (doubles){0}, prepared_facts(fit->used)->rows).at,
        (size_t)raised.range * sizeof *rows_of_code);
    release_scope(&scratch);
    TRY(engine_check(scratch.on, &fit->error));
    for (int32_t code = *count = 0; code < levels->range; code++)
        if (rows_of_code[code + 1] > 0)
            (*codes)[(*count)++] = code;
    return sort_codes(levels, *codes, *count, &fit->error);
}

static fereg_status add_levels(margin_list *list, varied_column varied, const node *levels) {
    model_fit *fit = list->fit;
    int32_t *codes, count;
    TRY(find_used_levels(fit, levels, &codes, &count));
    if (count < 2)
        return FAIL(&fit->error, FEREG_BAD_DATA, "--margins %.100s: the rows used have only one level of it",
                    varied.name);
    for (int32_t i = 1; i < count; i++) {
        const column_setting ends[] = {setting_to_level(varied, levels, codes[i]),
                                       setting_to_level(varied, levels, codes[0])};
        TRY(add_margins(list, varied, ends, kept_label(fit, levels, codes[i])));
    }
    return FEREG_OK;
}

/* In the rows used. One of them shows that of most columns, without an upload. */
static bool is_binary(const model_fit *fit, const node *numbers) {
    const row_view view = {numbers, .list = fit->request.rows->list};
    const number_source source = numbers_of_view(&view);
    const int64_t rows = prepared_facts(fit->used)->rows;
    scope scratch = {prepared_engine(fit->used)};
    double first, others[1];
    source.fill(source.state, download_int(scratch.on, prepared_order(fit->used), 0), 1, &first);
    if (first != 0 && first != 1 && !isnan(first))
        return false;
    const doubles values = prepared_upload(&scratch, fit->used, &source);
    SUM_OVER_ROWS(scratch.on, count_non_binary, rows, others, values, rows);
    release_scope(&scratch);
    return others[0] == 0;
}

static fereg_status add_column(margin_list *list, varied_column varied) {
    TRY(check_terms(list->fit, varied, true));
    const node *levels = varied_levels(list->fit->request.listed, varied);
    if (levels)
        return add_levels(list, varied, levels);
    if (!is_binary(list->fit, varied.nodes.numbers))
        return add_margins(list, varied, NULL, NULL);
    return add_margins(list, varied,
                       (column_setting[]){setting_to_number(varied, 1), setting_to_number(varied, 0)}, NULL);
}

/* ---- Linear models ---- */

static fereg_status find_linear_margin(model_fit *fit, const margin_request *asked, doubles weights) {
    double *gradient = algebra_alloc(&fit->scratch, fit->request.column_count, sizeof *gradient);
    TRY(check_memory(&fit->work));
    const double share = 1 / prepared_facts(fit->used)->weight_sum;
    scope scratch = {prepared_engine(fit->used)};
    for (int point = 0; point < asked->point_count; point++) {
        term_cursor cursor = {fit, &asked->points[point], .read = {1, {{.column = asked->column}}},
                              .along = is_derivative(asked) ? &asked->column : NULL};
        for (loaded_term loaded; load_next_term(&cursor, &scratch, &loaded); release_scope(&scratch))
            sum_columns(fit, &loaded, weights, point == 0 ? share : -share, gradient);
    }
    fereg_coefficient *effect = &asked->reported->effect;
    effect->estimate = gradient[OFFSET_COLUMN];
    for (int j = 1; j < fit->request.column_count; j++)
        effect->estimate += gradient[j] * fit->column_coefficients[j];
    TRY(check_margin(fit, asked, gradient));
    infer_function(&fit->model, on_coefficients(fit, gradient), effect);
    return FEREG_OK;
}

static fereg_status find_linear_margins(model_fit *fit, const margin_request *asked, int count) {
    const struct algebra_block *mark = fit->scratch.newest;
    scope arrays = {prepared_engine(fit->used)};
    const doubles weights = prepared_given_weights(&arrays, fit->used);
    fereg_status status = FEREG_OK;
    for (int i = 0; status == FEREG_OK && i < count; i++) {
        status = find_linear_margin(fit, &asked[i], weights);
        algebra_release(&fit->scratch, mark);
    }
    release_scope(&arrays);
    return status;
}

/* ---- The method ---- */

static fereg_status find_margins(model_fit *fit) {
    const int columns = (int)option_texts(fit->request.options, "margins").count;
    margin_list list = {.fit = fit};
    TRY(list_points(&list, columns));
    for (int i = 0; i < columns; i++)
        TRY(add_column(&list, sample_varied(fit->request.rows, i)));
    TRY((is_linear(&fit->work) ? find_linear_margins : find_family_margins)(fit, list.asked, list.count));
    fereg_margin *margins = algebra_alloc(&fit->lasting, list.count, sizeof *margins);
    TRY(check_memory(&fit->work));
    for (int i = 0; i < list.count; i++)
        margins[i] = *list.asked[i].reported;
    fit->result.margins = margins;
    fit->result.margin_count = (size_t)list.count;
    return FEREG_OK;
}

/* The notes so far repeat those of the user's model. */
static fereg_status find_margins_alone(model_fit *fit) {
    fit->work.notes = (note_list){0};
    return find_margins(fit);
}

static fereg_status take_margins(model_fit *fit, const fereg_result *from) {
    fereg_margin *margins = algebra_alloc(&fit->lasting, (int)from->margin_count, sizeof *margins);
    fereg_term_part *parts = algebra_alloc(&fit->lasting, (int)from->margin_count, sizeof *parts);
    TRY(check_memory(&fit->work));
    for (size_t i = 0; i < from->margin_count; i++) {
        const fereg_coefficient *effect = &from->margins[i].effect;
        parts[i] = (fereg_term_part){effect->parts->name, kept_text(fit, effect->parts->level)};
        margins[i] = from->margins[i];
        margins[i].effect.term = kept_text(fit, effect->term);
        margins[i].effect.parts = &parts[i];
        margins[i].at_level = kept_text(fit, margins[i].at_level);
    }
    for (size_t i = 0; i < from->note_count; i++)
        ADD_NOTE(&fit->work, from->notes[i].severity, "%s", from->notes[i].text);
    fit->result.margins = margins;
    fit->result.margin_count = from->margin_count;
    return check_memory(&fit->work);
}

static fereg_status run(model_fit *fit) {
    if (!fit->result.likelihood || !fit->result.likelihood->is_bias_corrected)
        return find_margins(fit);
    model_fit plain;
    TRY(derive_uncorrected(fit, &plain));
    plain.follow = find_margins_alone;
    fereg_status status = fit_model(&plain);
    if (status == FEREG_OK)
        status = take_margins(fit, &plain.result);
    else
        fit->error = plain.error;
    clear_fit(&plain);
    return status;
}

static bool want_varied(model_options *options, const char *option, const char *name, region **memory) {
    return name &&
           want_columns(options, (wanted_columns){option, name, "one column", 1, .is_varied = true}, memory);
}

/* The column of --at comes after the others. */
static bool want_all_varied(model_options *options, region **memory) {
    const text_list names = option_texts(options, "margins");
    const char *at = option_text(options, "at");
    for (size_t i = 0; i < names.count; i++)
        if (!want_varied(options, "--margins", names.texts[i], memory))
            return false;
    const span column = at ? parse_at(at).column : (span){0};
    return !at ||
           want_varied(options, "--at", region_printf(memory, "%.*s", (int)column.length, column.at), memory);
}

static bool is_asked(const model *parsed) {
    return has_option(&parsed->options, "margins") || has_option(&parsed->options, "at");
}

static fereg_status check_options(const model *parsed, fereg_error *error) {
    if (!has_option(&parsed->options, "margins"))
        return FAIL(error, FEREG_BAD_USAGE, "--at needs --margins");
    if (option_texts(&parsed->options, "at").count > 1)
        return FAIL(error, FEREG_BAD_USAGE,
                    "--at sets one column, and cannot be repeated; list its values, as in x=1,2,5");
    return FEREG_OK;
}

static const option_row OPTIONS[] = {
    {"margins", "COLUMN", "its average marginal effect on the outcome", set_list, BY_NAME},
    {"at", "COLUMN=VALUES", "margins with it set to 1,2,5 or FROM:TO:STEP", set_at, BY_NAME,
     .is_repeatable = true},
    {0}};

const method MARGINS = {AFTER_STAGE,
                        "--margins",
                        OPTIONS,
                        .is_asked = is_asked,
                        .cost = 2,
                        .imply = want_all_varied,
                        .check = check_options,
                        .run = run};
