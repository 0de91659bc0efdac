/* A result from its JSON. Jansson parses the text, and a walk over the table of fields fills the structs.
 *
 * A file may have been edited, so nothing is taken on trust that a table or a figure relies on. Keys that the
 * table lacks are passed over: they are the user's own, or a later release has added them to this schema. */
#include "report/json_reader.h"

#include "base/error.h"
#include "base/numbers.h"
#include "report/json_unversioned.h"
#include "report/stored_style.h"

#include <jansson.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    region **memory;
    fereg_error *error;
    const char *key; /* the latest that was read, for messages */
} reader;

static fereg_status expected(const reader *in, const char *wanted) {
    return FAIL(in->error, FEREG_BAD_DATA, "this is not a result of fereg's: \"%.60s\" needs %s", in->key,
                wanted);
}

/* ---- Single values ---- */

static fereg_status read_double(const reader *in, const json_t *value, int open_end, double *number) {
    if (!json_is_number(value) && !json_is_null(value))
        return expected(in, "a number or null");
    *number = json_is_number(value) ? json_number_value(value) : open_end ? open_end * (double)INFINITY : NAN;
    return FEREG_OK;
}

static void store_integer(void *at, size_t size, int64_t value) {
    if (size == sizeof(bool))
        *(bool *)at = value;
    else if (size == sizeof(int))
        *(int *)at = (int)value;
    else
        *(int64_t *)at = value;
}

static fereg_status read_integer(const reader *in, const json_t *value, size_t size, void *at) {
    const json_int_t number = json_integer_value(value);
    if (!json_is_integer(value) || number < 0 || (size == sizeof(int) && number > INT_MAX))
        return expected(in, "a count");
    store_integer(at, size, number);
    return FEREG_OK;
}

static fereg_status read_word(const reader *in, const json_t *value, const result_field *field, void *at) {
    for (int i = 0; json_is_string(value) && field->names[i]; i++) {
        if (strcmp(field->names[i], json_string_value(value)) == 0) {
            store_integer(at, field->size, i);
            return FEREG_OK;
        }
    }
    return expected(in, "a word that this release knows");
}

static fereg_status keep_text(const reader *in, const char *text, const char **kept) {
    if (!text)
        return expected(in, "a text");
    const size_t size = strlen(text) + 1;
    char *copy = region_alloc(in->memory, size, 1);
    *kept = copy ? memcpy(copy, text, size) : NULL;
    return copy ? FEREG_OK : FAIL_NO_MEMORY(in->error);
}

/* ---- The walk ---- */

static fereg_status read_value(reader *in, json_t *value, const result_field *field, char *holder);
static fereg_status read_members(reader *in, json_t *object, const result_field *fields, char *holder);

static fereg_status read_struct(reader *in, json_t *value, const result_field *field, char *holder) {
    if (*field->brackets == '{')
        return json_is_object(value) ? read_members(in, value, field->fields, holder)
                                     : expected(in, "objects");
    if (*field->brackets != '[')
        return read_value(in, value, field->fields, holder);
    for (size_t i = 0; field->fields[i].kind != NO_FIELD; i++)
        TRY(read_value(in, json_array_get(value, i), &field->fields[i], holder));
    return FEREG_OK;
}

static fereg_status make_elements(const reader *in, size_t count, size_t size, void *pointer) {
    *(void **)pointer = region_alloc(in->memory, count, size);
    return *(void **)pointer ? FEREG_OK : FAIL_NO_MEMORY(in->error);
}

static fereg_status read_elements(reader *in, const json_t *list, const result_field *field, char *elements) {
    for (size_t i = 0; i < json_array_size(list); i++)
        TRY(read_struct(in, json_array_get(list, i), field, elements + i * field->size));
    return FEREG_OK;
}

static fereg_status read_list(reader *in, const json_t *list, const result_field *field, char *holder) {
    size_t *count = (size_t *)(holder + field->count_offset);
    if (!json_is_array(list) || (field->shares_count && json_array_size(list) != *count))
        return expected(in, field->shares_count ? "a list as long as the one that it goes with" : "a list");
    *count = json_array_size(list);
    TRY(make_elements(in, *count, field->size, holder + field->offset));
    return read_elements(in, list, field, *(char **)(holder + field->offset));
}

static fereg_status read_matrix(reader *in, const json_t *rows, const result_field *field, char *holder) {
    const size_t count = *(size_t *)(holder + field->count_offset);
    bool is_square = json_is_array(rows) && json_array_size(rows) == count;
    for (size_t row = 0; is_square && row < count; row++)
        is_square = json_array_size(json_array_get(rows, row)) == count;
    if (!is_square)
        return expected(in, "a row and a column for each coefficient");
    TRY(make_elements(in, count * count, field->size, holder + field->offset));
    char *elements = *(char **)(holder + field->offset);
    for (size_t row = 0; row < count; row++)
        TRY(read_elements(in, json_array_get(rows, row), field, elements + row * count * field->size));
    return FEREG_OK;
}

static fereg_status read_option(const reader *in, const json_t *value, fereg_given_option *option) {
    option->is_repeatable = json_array_size(value) > 0;
    option->value_count = option->is_repeatable ? json_array_size(value) : !json_is_true(value);
    const char **values;
    TRY(make_elements(in, option->value_count, sizeof *values, (void *)&values));
    option->values = values;
    for (size_t i = 0; i < option->value_count; i++)
        TRY(keep_text(in, json_string_value(option->is_repeatable ? json_array_get(value, i) : value),
                      &values[i]));
    return FEREG_OK;
}

static fereg_status read_options_object(reader *in, json_t *object, const result_field *field, char *holder) {
    if (!json_is_object(object))
        return expected(in, "an object");
    *(size_t *)(holder + field->count_offset) = json_object_size(object);
    TRY(make_elements(in, json_object_size(object), field->size, holder + field->offset));
    fereg_given_option *option = *(fereg_given_option **)(holder + field->offset);
    for (void *pair = json_object_iter(object); pair; pair = json_object_iter_next(object, pair), option++) {
        TRY(keep_text(in, json_object_iter_key(pair), &option->name));
        in->key = option->name;
        TRY(read_option(in, json_object_iter_value(pair), option));
    }
    return FEREG_OK;
}

static fereg_status read_value(reader *in, json_t *value, const result_field *field, char *holder) {
    void *at = holder + field->offset;
    switch (field->kind) {
    case NUMBER_FIELD:
        return read_double(in, value, field->open_end, at);
    case INTEGER_FIELD:
        return read_integer(in, value, field->size, at);
    case TRUTH_FIELD:
        *(bool *)at = json_is_true(value);
        return json_is_boolean(value) ? FEREG_OK : expected(in, "true or false");
    case PRESENCE_FIELD:
        *(bool *)at = true;
        break;
    case CHOICE_FIELD:
        return read_word(in, value, field, at);
    case TEXT_FIELD:
        return keep_text(in, json_string_value(value), at);
    case CHARACTERS_FIELD:
        if (!json_is_string(value))
            return expected(in, "a text");
        snprintf(at, field->size, "%s", json_string_value(value));
        break;
    case GROUP_FIELD:
        return read_struct(in, value, field, at);
    case POINTER_FIELD:
        TRY(make_elements(in, 1, field->size, at));
        return read_struct(in, value, field, *(char **)at);
    case LIST_FIELD:
        return read_list(in, value, field, holder);
    case MATRIX_FIELD:
        return read_matrix(in, value, field, holder);
    case OPTIONS_FIELD:
        return read_options_object(in, value, field, holder);
    case NO_FIELD:
        break;
    }
    return FEREG_OK;
}

static bool applies(const result_field *field, const char *holder) {
    return !field->applies || field->applies(holder);
}

/* Fields that stand among the holder's own. Those behind a pointer are there if the first of them is. */
static fereg_status read_joined(reader *in, json_t *object, const result_field *field, char *holder) {
    if (field->kind == GROUP_FIELD)
        return applies(field, holder) ? read_members(in, object, field->fields, holder) : FEREG_OK;
    char **pointer = (char **)(holder + field->offset);
    if (!json_object_get(object, field->fields->key))
        return FEREG_OK;
    if (!*pointer)
        TRY(make_elements(in, 1, field->size, (void *)pointer));
    return read_members(in, object, field->fields, *pointer);
}

static bool is_required(const result_field *field, const char *holder) {
    return !field->is_optional && field->rule != WRITTEN_UNLESS_EMPTY && field->kind != POINTER_FIELD &&
           field->kind != PRESENCE_FIELD && (field->rule == WRITTEN_OR_NULL || applies(field, holder));
}

/* What a number's null stands for. */
static double not_finite(const json_t *object, const char *key) {
    char beside[128];
    const size_t length = strnlen(key, sizeof beside - sizeof INFINITE_ENDING);
    memcpy(mempcpy(beside, key, length), INFINITE_ENDING, sizeof INFINITE_ENDING);
    const double sign = json_number_value(json_object_get(object, beside));
    return sign == 0 ? NAN : copysign(INFINITY, sign);
}

static fereg_status read_member(reader *in, const json_t *object, const result_field *field, char *holder) {
    json_t *value = json_object_get(object, in->key = field->key);
    if (!value && is_required(field, holder))
        return FAIL(in->error, FEREG_BAD_DATA, "this is not a result of fereg's: \"%s\" is missing", in->key);
    if (field->kind == NUMBER_FIELD && (!value || json_is_null(value)))
        *(double *)(holder + field->offset) = not_finite(object, field->key);
    else if (value && !(json_is_null(value) && field->rule == WRITTEN_OR_NULL))
        return read_value(in, value, field, holder);
    return FEREG_OK;
}

static fereg_status read_members(reader *in, json_t *object, const result_field *fields, char *holder) {
    for (const result_field *field = fields; field->kind != NO_FIELD; field++)
        TRY((field->key ? read_member(in, object, field, holder) : read_joined(in, object, field, holder)));
    return FEREG_OK;
}

/* ---- What must hold between fields ---- */

static bool have_levels(const fereg_coefficient *terms, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (terms[i].family && (!terms[i].level || terms[i].part_count == 0))
            return false;
    return true;
}

static bool is_possible(const fereg_shard *shard) {
    return shard->index >= 1 && shard->index <= shard->filled && shard->filled <= shard->count &&
           shard->count <= MAX_SHARES;
}

static fereg_status check_agreement(reader *in, const fereg_result *fit) {
    const struct {
        const char *key;
        bool holds;
    } rules[] = {{"family", fit->family == FEREG_GAUSSIAN || fit->likelihood},
                 {"omitted_parts", fit->omitted_count == 0 || fit->omitted_parts},
                 {"coefficients", have_levels(fit->coefficients, fit->coefficient_count)},
                 {"combinations", have_levels(fit->combinations, fit->combination_count)},
                 {"decomposition", !fit->decomposition || fit->fixed_effect_count >= 2},
                 {"single", !fit->single || !(fit->error || fit->summary || fit->single->summary)},
                 {"shard", !fit->shard || is_possible(fit->shard)}};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        in->key = rules[i].key;
        if (!rules[i].holds)
            return expected(in, "to agree with the rest");
    }
    return FEREG_OK;
}

static fereg_status complete_fit(reader *in, fereg_result *fit, bool has_schema) {
    if (!has_schema && !complete_unversioned(fit, in->memory))
        return FAIL_NO_MEMORY(in->error);
    if (fit->error)
        ((fereg_error *)fit->error)->status = FEREG_BAD_DATA;
    return check_agreement(in, fit);
}

static fereg_status check_style(const fereg_result *result, fereg_error *error) {
    region *memory = NULL;
    const fereg_status status = add_own_style(result, &(output_style){0}, &memory, error);
    region_free(memory);
    return status == FEREG_BAD_USAGE ? error->status = FEREG_BAD_DATA : status;
}

static fereg_status read_result(json_t *object, kept_result *kept, fereg_error *error) {
    reader in = {&kept->memory, error, "schema"};
    fereg_result *result = &kept->result;
    const json_t *given = json_object_get(object, "schema");
    int64_t schema = 0;
    if (given)
        TRY(read_integer(&in, given, sizeof schema, &schema));
    if (schema > SCHEMA)
        return FAIL(error, FEREG_BAD_DATA,
                    "this result is in schema %lld, and fereg %s reads up to schema %d; use a later release",
                    (long long)schema, FEREG_VERSION, SCHEMA);
    TRY(read_members(&in, object, RESULT_FIELDS, (char *)result));
    TRY(complete_fit(&in, result, given));
    if (result->single)
        TRY(complete_fit(&in, (fereg_result *)result->single, given));
    return check_style(result, error);
}

/* ---- The text ---- */

bool find_more_json(span *text) {
    while (text->length > 0 && *text->at && strchr(" \t\r\n", *text->at))
        *text = span_after(*text, 1);
    return text->length > 0;
}

/* A fault in the last token of the text is taken for a cut through that token. */
static fereg_status fail_to_parse(const json_error_t *fault, span *text, fereg_error *error) {
    if (json_error_code(fault) == json_error_out_of_memory)
        return FAIL_NO_MEMORY(error);
    span rest = span_after(*text, (size_t)fault->position);
    const bool is_cut = !find_more_json(&rest) || json_error_code(fault) == json_error_premature_end_of_input;
    if (is_cut)
        return FAIL(error, FEREG_BAD_DATA, "this result is cut short");
    *text = span_after(*text, fault->position > 0 ? (size_t)fault->position - 1 : 0);
    return FAIL(error, FEREG_BAD_DATA, "this is not valid JSON: %s", fault->text);
}

fereg_status take_json_result(span *text, fereg_result **result, fereg_error *error) {
    *result = NULL;
    if (!find_more_json(text) || *text->at != '{')
        return FAIL(error, FEREG_BAD_DATA, "this is not a result of fereg's, as --format json writes them");
    json_error_t parsed;
    json_t *object = json_loadb(text->at, text->length < INT_MAX ? text->length : INT_MAX,
                                JSON_DISABLE_EOF_CHECK, &parsed);
    if (!object)
        return fail_to_parse(&parsed, text, error);
    kept_result *kept = calloc(1, sizeof *kept);
    const fereg_status status = kept ? read_result(object, kept, error) : FAIL_NO_MEMORY(error);
    json_decref(object);
    if (status != FEREG_OK) {
        fereg_result_free((fereg_result *)kept);
        return status;
    }
    *text = span_after(*text, (size_t)parsed.position);
    *result = &kept->result;
    return FEREG_OK;
}

fereg_status fereg_result_from_json(const char *text, size_t size, fereg_result **result,
                                    fereg_error *error) {
    span rest = {text, size};
    TRY(take_json_result(&rest, result, error));
    if (!find_more_json(&rest))
        return FEREG_OK;
    fereg_result_free(*result);
    *result = NULL;
    return FAIL(error, FEREG_BAD_DATA, "the text goes on after its first result");
}
