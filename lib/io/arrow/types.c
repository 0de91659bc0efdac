#include "io/arrow/types.h"

#include "base/error.h"
#include "base/numbers.h"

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
    {"tdD", {"date", STORED_SIGNED, 4, .unit = IN_DAYS}},
    {"tdm", {"date", STORED_SIGNED, 8, 3, .unit = IN_SECONDS}},
    {"tss", {"timestamp", STORED_SIGNED, 8, 0, .unit = IN_SECONDS}},
    {"tsm", {"timestamp", STORED_SIGNED, 8, 3, .unit = IN_SECONDS}},
    {"tsu", {"timestamp", STORED_SIGNED, 8, 6, .unit = IN_SECONDS}},
    {"tsn", {"timestamp", STORED_SIGNED, 8, 9, .unit = IN_SECONDS}},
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

arrow_type type_of_field(const struct ArrowSchema *field) {
    if (!field->dictionary)
        return (arrow_type){.values = type_of_format(field->format)};
    const char *values = field->dictionary->dictionary ? "?" : field->dictionary->format;
    return (arrow_type){type_of_format(values), type_of_format(field->format)};
}

/* A field of nulls may be anything in a folder's other parts. */
static column_look look_of(const value_type *type) {
    if (type->storage == STORED_NOT)
        return LOOKS_EMPTY;
    return type->storage == STORED_AS_BITS || type->storage >= STORED_AT_OFFSETS ? LOOKS_TEXTUAL
                                                                                 : LOOKS_NUMERIC;
}

static bool is_float(const value_type *type) {
    return type->storage == STORED_AS_FLOATS && type->width == sizeof(float);
}

/* A timestamp's format is "tsu:" or the like, and then its zone, if it has one. */
static const char *zone_of(const struct ArrowSchema *field) {
    const char *colon = strncmp(field->format, "ts", 2) == 0 ? strchr(field->format, ':') : NULL;
    return colon && colon[1] && !strstr(colon, "UTC") && strcmp(colon, ":+00:00") != 0 ? colon + 1 : NULL;
}

bool describe_fields(catalog *columns, const struct ArrowSchema *schema) {
    for (int i = 0; i < schema->n_children; i++) {
        const value_type type = type_of_field(schema->children[i]).values;
        const column_facts facts = {.name = name_of_field(schema->children[i]),
                                    .type = span_of(type.name),
                                    .is_float = is_float(&type),
                                    .time = {type.unit, SINCE_1970}};
        if (!catalog_describe(columns, i, facts))
            return false;
        columns->outline->columns[i].look = look_of(&type);
        columns->outline->columns[i].zone = zone_of(schema->children[i]);
    }
    return true;
}

fereg_status check_type(const column_builder *column, const arrow_type *type, const char *file,
                        fereg_error *error) {
    const column_outline *first = column->outline;
    const column_look look = look_of(&type->values);
    if (type->values.storage == STORED_OTHERWISE)
        return FAIL(error, FEREG_BAD_DATA, "%s, column %s: its type is %s, which no model can use", file,
                    first->name, type->values.name);
    if (look != LOOKS_EMPTY &&
        (type->values.unit != first->time.unit || (first->look != LOOKS_EMPTY && look != first->look)))
        return FAIL(error, FEREG_BAD_DATA, "%s, column %s: its type is %s, but %s in the first part", file,
                    first->name, type->values.name, first->type);
    return FEREG_OK;
}
