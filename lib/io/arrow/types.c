#include "io/arrow/types.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text/number.h"

#include <stdio.h>
#include <stdlib.h>

/* By the start of their format strings. */
static const struct {
    const char *format;
    value_type type;
} TYPES[] = {
    {"n", {.name = "null", .storage = STORED_NOT}},
    {"b", {.name = "bool", .storage = STORED_AS_BITS}},
    {"c", {"int8", STORED_SIGNED, .width = 1}},
    {"s", {"int16", STORED_SIGNED, .width = 2}},
    {"i", {"int32", STORED_SIGNED, .width = 4}},
    {"l", {"int64", STORED_SIGNED, .width = 8}},
    {"C", {"uint8", STORED_UNSIGNED, .width = 1}},
    {"S", {"uint16", STORED_UNSIGNED, .width = 2}},
    {"I", {"uint32", STORED_UNSIGNED, .width = 4}},
    {"L", {"uint64", STORED_UNSIGNED, .width = 8}},
    {"e", {"halffloat", STORED_AS_FLOATS, .width = 2}},
    {"f", {"float", STORED_AS_FLOATS, .width = 4}},
    {"g", {"double", STORED_AS_FLOATS, .width = 8}},
    {"u", {"string", STORED_AT_OFFSETS, .width = 4}},
    {"U", {"string", STORED_AT_OFFSETS, .width = 8}},
    {"vu", {"string", STORED_IN_VIEWS, .width = 16}},
    {"z", {"binary", STORED_AT_OFFSETS, 4, .is_binary = true}},
    {"Z", {"binary", STORED_AT_OFFSETS, 8, .is_binary = true}},
    {"vz", {"binary", STORED_IN_VIEWS, 16, .is_binary = true}},
    {"tdD", {"date", STORED_SIGNED, 4, .time.unit = IN_DAYS}},
    {"tdm", {"date", STORED_SIGNED, 8, 3, .time.unit = IN_SECONDS}},
    {"tss", {"timestamp", STORED_SIGNED, 8, 0, .time.unit = IN_SECONDS}},
    {"tsm", {"timestamp", STORED_SIGNED, 8, 3, .time.unit = IN_SECONDS}},
    {"tsu", {"timestamp", STORED_SIGNED, 8, 6, .time.unit = IN_SECONDS}},
    {"tsn", {"timestamp", STORED_SIGNED, 8, 9, .time.unit = IN_SECONDS}},
    {"tts", {"time", STORED_SIGNED, 4, .decimals = 0}},
    {"ttm", {"time", STORED_SIGNED, 4, .decimals = 3}},
    {"ttu", {"time", STORED_SIGNED, 8, .decimals = 6}},
    {"ttn", {"time", STORED_SIGNED, 8, .decimals = 9}},
    {"tDs", {"duration", STORED_SIGNED, 8, .decimals = 0}},
    {"tDm", {"duration", STORED_SIGNED, 8, .decimals = 3}},
    {"tDu", {"duration", STORED_SIGNED, 8, .decimals = 6}},
    {"tDn", {"duration", STORED_SIGNED, 8, .decimals = 9}},
    {"ti", {.name = "interval"}},
    {"+s", {.name = "struct"}},
    {"+m", {.name = "map"}},
    {"+u", {.name = "union"}},
    {"+r", {.name = "run-end encoded"}},
    {"+", {.name = "list"}},
};

/* "d:PRECISION,SCALE", then ",BITS" unless they are 128. */
static value_type decimal_type(const char *format) {
    const char *comma = strchr(format, ',');
    char *end = NULL;
    const long decimals = comma ? strtol(comma + 1, &end, 10) : 0;
    const long bits = end && *end == ',' ? strtol(end + 1, NULL, 10) : 128;
    if ((bits != 32 && bits != 64 && bits != 128) || decimals < -99 || decimals > 99)
        return (value_type){.name = "wide decimal"};
    return (value_type){"decimal", STORED_SIGNED, (int)bits / 8, .decimals = (int)decimals};
}

static value_type type_of_format(const char *format) {
    span rest = span_of(format);
    if (take_prefix(&rest, "d:"))
        return decimal_type(rest.at);
    if (take_prefix(&rest, "w:"))
        return (value_type){"binary", STORED_IN_FIELDS, (int)strtol(rest.at, NULL, 10), .is_binary = true};
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (take_prefix(&rest, TYPES[i].format))
            return TYPES[i].type;
    return (value_type){.name = "unknown"};
}

/* ---- Metadata ---- */

static span take_counted(const char **metadata) {
    int32_t length = 0;
    memcpy(&length, *metadata, sizeof length);
    *metadata += sizeof length + (size_t)length;
    return (span){*metadata - length, (size_t)length};
}

/* Metadata is a count of pairs, and then each key and each value after its length. */
static int32_t take_pair_count(const char **metadata) {
    int32_t count = 0;
    if (*metadata) {
        memcpy(&count, *metadata, sizeof count);
        *metadata += sizeof count;
    }
    return count;
}

/* The span is empty if the key is absent. */
static span metadata_value(const struct ArrowSchema *schema, const char *key) {
    const char *next = schema->metadata;
    for (int32_t left = take_pair_count(&next); left > 0; left--) {
        const span name = take_counted(&next), value = take_counted(&next);
        if (spans_equal(name, span_of(key)))
            return value;
    }
    return span_of("");
}

/* The place of a name among names of three letters, or the last place if it is absent. */
static int place_among(const char *names, const char *name) {
    const char *found = *name ? strstr(names, name) : NULL;
    return (found ? (int)(found - names) : (int)strlen(names) - 3) / 3;
}

/* A period of pandas is a count of its frequency's unit since 1970. The frequency is given as {"freq": "M"},
 * "2W-FRI" or "Q-MAR", where a multiple changes no count, and the ending is the last day of a week or the
 * last month of a fiscal year. */
static value_type period_type(span metadata) {
    static const struct {
        const char *name, *older_name;
        time_unit unit;
        int decimals;
    } FREQUENCIES[] = {{"Y", "A", IN_YEARS, 0},      {"Q", "Q", IN_QUARTERS, 0},  {"M", "M", IN_MONTHS, 0},
                       {"W", "W", IN_SEVEN_DAYS, 0}, {"B", "B", IN_WEEKDAYS, 0},  {"D", "D", IN_DAYS, 0},
                       {"h", "H", IN_HOURS, 0},      {"min", "T", IN_MINUTES, 0}, {"s", "S", IN_SECONDS, 0},
                       {"ms", "L", IN_SECONDS, 3},   {"us", "U", IN_SECONDS, 6},  {"ns", "N", IN_SECONDS, 9}};
    char json[64], name[4] = "", ending[4] = "";
    snprintf(json, sizeof json, "%.*s", (int)metadata.length, metadata.at);
    sscanf(json, "{ \"freq\" :%*[ \"0-9]%3[A-Za-z]-%3[A-Z]", name, ending);
    for (size_t i = 0; i < COUNT_OF(FREQUENCIES); i++) {
        if (strcmp(name, FREQUENCIES[i].name) != 0 && strcmp(name, FREQUENCIES[i].older_name) != 0)
            continue;
        time_scale time = {.unit = FREQUENCIES[i].unit};
        if (time.unit == IN_SEVEN_DAYS) /* week 1 of those that end on Sundays began on 29 December 1969 */
            time.epoch = -10 + (place_among("MONTUEWEDTHUFRISATSUN", ending) + 1) % 7;
        else
            time.months_early = 11 - place_among("JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC", ending);
        return (value_type){"period", STORED_SIGNED, 8, FREQUENCIES[i].decimals, .time = time};
    }
    return (value_type){.name = "period of an unknown frequency"};
}

/* ---- Fields ---- */

static const struct ArrowSchema *values_of(const struct ArrowSchema *field) {
    return field->dictionary ? field->dictionary : field;
}

static arrow_type type_of_field(const struct ArrowSchema *field) {
    const struct ArrowSchema *values = values_of(field);
    arrow_type type = {.values = type_of_format(values->dictionary ? "?" : values->format)};
    if (strcmp(values->format, "l") == 0 &&
        spans_equal(metadata_value(values, "ARROW:extension:name"), span_of("pandas.period")))
        type.values = period_type(metadata_value(values, "ARROW:extension:metadata"));
    if (field->dictionary)
        type.indices = type_of_format(field->format);
    return type;
}

/* A field of nulls may be anything in a folder's other parts. */
static likely_type likely_type_of(const value_type *type) {
    if (type->storage == STORED_NOT)
        return LIKELY_EMPTY;
    return type->storage == STORED_AS_BITS || type->storage >= STORED_AT_OFFSETS ? LIKELY_TEXT
                                                                                 : LIKELY_NUMERIC;
}

static bool is_float(const value_type *type) {
    return type->storage == STORED_AS_FLOATS && type->width == sizeof(float);
}

/* A timestamp's format is "tsu:" or the like, and then its zone, if it has one. */
static const char *zone_name(const struct ArrowSchema *field) {
    const char *format = values_of(field)->format;
    const char *colon = strncmp(format, "ts", 2) == 0 ? strchr(format, ':') : NULL;
    return colon && colon[1] ? colon + 1 : NULL;
}

/* R's factors and pandas' categoricals are written as dictionaries in the order of their levels. Other
 * programs list the texts as they first occur, which means nothing, unless they flag the order. */
static bool describe_factor(catalog *columns, const struct ArrowSchema *schema, int index) {
    enum { ORDERED_FLAG = 1 };
    column_schema *column = &columns->schema->columns[index];
    column->is_verbatim = column->is_factor = true;
    column->is_ordered = schema->children[index]->flags & ORDERED_FLAG;
    const bool has_order = column->is_ordered || metadata_value(schema, "pandas").length > 0 ||
                           metadata_value(schema, "r").length > 0;
    return !has_order || (column->order = level_order_new()) != NULL;
}

/* A key such as "label:2" holds the label of that value. Each field has a set of its own name. */
static bool add_value_labels(catalog *columns, const struct ArrowSchema *field) {
    const char *next = field->metadata;
    for (int32_t left = take_pair_count(&next); left > 0; left--) {
        span key = take_counted(&next);
        const span text = take_counted(&next);
        double value = 0;
        if (take_prefix(&key, "label:") && parse_number(key, '.', &value) &&
            !catalog_add_label(columns, name_of_field(field), value, text))
            return false;
    }
    return true;
}

bool describe_fields(catalog *columns, const struct ArrowSchema *schema) {
    for (int i = 0; i < schema->n_children; i++) {
        const struct ArrowSchema *field = schema->children[i];
        const value_type type = type_of_field(field).values;
        column_facts facts = {.name = name_of_field(field),
                              .type = span_of(type.name),
                              .label = metadata_value(field, "label"),
                              .label_set = name_of_field(field),
                              .is_float = is_float(&type),
                              .time = type.time};
        if (zone_name(field))
            facts.time.zone = load_time_zone(&columns->memory, zone_name(field));
        if (!catalog_describe(columns, i, facts))
            return false;
        columns->schema->columns[i].likely = likely_type_of(&type);
        if (likely_type_of(&type) == LIKELY_NUMERIC && !add_value_labels(columns, field))
            return false;
        if (field->dictionary && type.storage >= STORED_AT_OFFSETS && !describe_factor(columns, schema, i))
            return false;
    }
    return true;
}

fereg_status type_for_column(const column_builder *column, const struct ArrowSchema *field, const char *file,
                             arrow_type *type, fereg_error *error) {
    *type = type_of_field(field);
    const column_schema *first = column->schema;
    const likely_type likely = likely_type_of(&type->values);
    time_scale time = type->values.time;
    time.zone = first->time.zone;
    if (type->values.storage == STORED_OTHERWISE)
        return FAIL(error, FEREG_BAD_DATA, "%s, column %s: its type is %s, which no model can use", file,
                    first->name, type->values.name);
    if (likely != LIKELY_EMPTY &&
        (!same_time_scale(time, first->time) || (first->likely != LIKELY_EMPTY && likely != first->likely)))
        return FAIL(error, FEREG_BAD_DATA, "%s, column %s: its type is %s, but %s%s in the first part", file,
                    first->name, type->values.name,
                    strcmp(type->values.name, first->type) == 0 ? "another kind of " : "", first->type);
    if (zone_name(field) && !first->time.zone && strcmp(zone_name(field), "UTC") != 0)
        return FAIL(
            error, FEREG_BAD_DATA,
            "%s, column %s: its time zone, %.60s, is not in this system's tzdata, or not in the first "
            "part; install tzdata, or set TZDIR to its folder",
            file, first->name, zone_name(field));
    return FEREG_OK;
}
