/* Arrow's arrays, put into the columns a run of rows at a time. The rows first become places in the array
 * that holds their values, which takes care of offsets, nulls and a dictionary in one way for all types. One
 * plain loop for each type then gathers the values. Doubles and 64-bit integers without nulls, which most
 * frames consist of, need no places. The layouts are those of Arrow's columnar format. */
#include "io/arrow/arrays.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text/number.h"

#include <float.h>
#include <math.h>

enum { NO_PLACE = -1 }; /* of a null */

typedef struct {
    const struct ArrowArray *array;
    int count;
    int64_t at[RUN_VALUES];
} places;

static bool bit_at(const void *bits, int64_t place) {
    return ((const uint8_t *)bits)[place / 8] >> (place % 8) & 1;
}

/* Arrow only recommends that buffers be aligned. */
#define LOAD(type, bytes, place)                                                                             \
    (((const struct __attribute__((packed, may_alias)) { type value; } *)(bytes))[place].value)

static __int128 integer_at(const value_type *type, const void *bytes, int64_t place) {
    const bool is_signed = type->storage != STORED_UNSIGNED;
    switch (type->width) {
    case 1:
        return is_signed ? LOAD(int8_t, bytes, place) : LOAD(uint8_t, bytes, place);
    case 2:
        return is_signed ? LOAD(int16_t, bytes, place) : LOAD(uint16_t, bytes, place);
    case 4:
        return is_signed ? (__int128)LOAD(int32_t, bytes, place) : LOAD(uint32_t, bytes, place);
    case 8:
        return is_signed ? (__int128)LOAD(int64_t, bytes, place) : LOAD(uint64_t, bytes, place);
    default:
        return LOAD(__int128, bytes, place);
    }
}

/* ---- Places ---- */

/* NULL if the array has no nulls. */
static const void *validity_of(const struct ArrowArray *array) {
    return array->null_count != 0 && array->n_buffers > 0 ? array->buffers[0] : NULL;
}

/* Turns numbers of the array's elements into places in its buffers. */
static void enter(places *run, const struct ArrowArray *array) {
    const void *validity = validity_of(array);
    const int64_t offset = array->offset;
    run->array = array;
    for (int i = 0; offset != 0 && i < run->count; i++)
        run->at[i] += run->at[i] == NO_PLACE ? 0 : offset;
    for (int i = 0; validity && i < run->count; i++)
        if (run->at[i] != NO_PLACE && !bit_at(validity, run->at[i]))
            run->at[i] = NO_PLACE;
}

/* False if an index is not in the dictionary. */
static bool enter_dictionary(places *run, const value_type *indices) {
    for (int i = 0; i < run->count; i++) {
        if (run->at[i] == NO_PLACE)
            continue;
        const __int128 index = integer_at(indices, run->array->buffers[1], run->at[i]);
        if (index < 0 || index >= run->array->dictionary->length)
            return false;
        run->at[i] = (int64_t)index;
    }
    enter(run, run->array->dictionary);
    return true;
}

/* ---- Numbers ---- */

static double half_float(uint16_t bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                        : exponent == 0 ? ldexp(fraction, -24)
                                        : ldexp(1024 + fraction, exponent - 25);
    return bits >> 15 ? -size : size;
}

/* The double nearest to integer * 10^-decimals, as the same number gives in a text file. */
static double scaled(__int128 integer, int decimals) {
    if (integer < 0 && integer > -((__int128)1 << 126))
        return -scaled(-integer, decimals);
    if (integer == (uint64_t)integer)
        return scale_decimal((uint64_t)integer, -decimals);
    /* An identifier must round as it does in a column of integers, so that the two compare. */
    const __int128 whole = whole_of_decimal(integer, decimals);
    return whole != 0 ? (double)whole : (double)((long double)integer / powl(10, decimals));
}

static void gather_numbers(const places *run, const value_type *type, double *restrict out) {
    const void *bytes = type->storage == STORED_NOT ? NULL : run->array->buffers[1];
    const bool is_float = type->storage == STORED_AS_FLOATS;
    const bool is_plain = type->storage == STORED_SIGNED && type->decimals == 0;
#define GATHER(value)                                                                                        \
    for (int64_t i = 0, place; i < run->count; i++)                                                          \
    out[i] = (place = run->at[i]) == NO_PLACE ? NAN : (double)(value)
    if (type->storage == STORED_NOT)
        GATHER(NAN);
    else if (type->storage == STORED_AS_BITS)
        GATHER(bit_at(bytes, place));
    else if (is_float && type->width == 8)
        GATHER(LOAD(double, bytes, place));
    else if (is_float && type->width == 4)
        GATHER(LOAD(float, bytes, place));
    else if (is_float)
        GATHER(half_float(LOAD(uint16_t, bytes, place)));
    else if (type->time.unit == IN_YEARS)
        GATHER(1970 + (double)LOAD(int64_t, bytes, place));
    else if (is_plain && type->width == 8)
        GATHER(LOAD(int64_t, bytes, place));
    else if (is_plain && type->width == 4)
        GATHER(LOAD(int32_t, bytes, place));
    else
        GATHER(scaled(integer_at(type, bytes, place), type->decimals));
#undef GATHER
}

/* Whether any of the integers has more digits than a double is sure to keep. */
static bool may_be_rounded(const value_type *type, const double *numbers, int count) {
    if (type->storage == STORED_AS_FLOATS || type->width < 8 || type->decimals < 0 ||
        type->decimals > MOST_DECIMALS || type->time.unit == IN_YEARS)
        return false;
    const double limit = scale_decimal(1, DBL_DIG - type->decimals);
    int64_t rounded = 0;
    for (int i = 0; i < count; i++)
        rounded += fabs(numbers[i]) >= limit;
    return rounded > 0;
}

static fereg_status put_gathered_numbers(value_run target, const places *run, const value_type *type,
                                         fereg_error *error) {
    double numbers[RUN_VALUES];
    gather_numbers(run, type, numbers);
    if (type->storage == STORED_AS_BITS)
        return put_truths(target, numbers, error);
    const bool needs_digits = target.column->has_codes || target.column->long_wholes;
    if (!needs_digits || !may_be_rounded(type, numbers, run->count))
        return put_numbers(target, numbers, NULL, error);
    exact_decimals exact;
    exact.decimals = type->decimals;
    for (int i = 0; i < run->count; i++)
        exact.integers[i] = run->at[i] == NO_PLACE ? 0 : integer_at(type, run->array->buffers[1], run->at[i]);
    return put_numbers(target, numbers, &exact, error);
}

/* ---- Numbers that need no gathering ---- */

/* A field's values from the batch's first row on, if they are plain 64-bit numbers of that `storage` and
 * have neither nulls nor a dictionary; otherwise NULL. */
static const void *bare_values(const arrow_type *type, arrow_storage storage, const struct ArrowArray *batch,
                               int field) {
    const struct ArrowArray *array = batch->children[field];
    const value_type *values = &type->values;
    if (values->storage != storage || values->width != 8 || values->decimals != 0 ||
        values->time.unit == IN_YEARS || type->indices.width > 0 || validity_of(batch) ||
        validity_of(array) || batch->length == 0 || (uintptr_t)array->buffers[1] % 8 != 0)
        return NULL;
    return (const int64_t *)array->buffers[1] + batch->offset + array->offset;
}

const double *doubles_of_field(const arrow_type *type, const struct ArrowArray *batch, int field) {
    return bare_values(type, STORED_AS_FLOATS, batch, field);
}

/* AVX2 converts only 32-bit integers to doubles. False if any is longer. */
CLONED_FOR("avx2")
static bool convert_short_integers(const int64_t *integers, int count, double *restrict out) {
    uint64_t high_bits = 0;
    for (int i = 0; i < count; i++) {
        out[i] = (int32_t)integers[i];
        high_bits |= ((uint64_t)integers[i] + 0x80000000) >> 32;
    }
    return high_bits == 0;
}

/* ---- Texts ---- */

/* A view is a length and up to 12 bytes; or a length, the first four bytes, a buffer and an offset in it. */
static span bytes_at(const struct ArrowArray *array, const value_type *type, int64_t place) {
    const char *element = (const char *)array->buffers[1] + place * type->width;
    if (type->storage == STORED_IN_FIELDS)
        return (span){element, (size_t)type->width};
    if (type->storage == STORED_AT_OFFSETS) {
        const int64_t begin = (int64_t)integer_at(type, element, 0),
                      end = (int64_t)integer_at(type, element, 1);
        return end > begin ? (span){(const char *)array->buffers[2] + begin, (size_t)(end - begin)}
                           : span_of("");
    }
    const size_t length = LOAD(uint32_t, element, 0);
    if (length <= 12)
        return (span){element + 4, length};
    return (span){(const char *)array->buffers[2 + LOAD(int32_t, element, 2)] + LOAD(int32_t, element, 3),
                  length};
}

static fereg_status put_gathered_texts(value_run target, const places *run, const value_type *type,
                                       text_run *texts, fereg_error *error) {
    for (int i = 0; i < run->count; i++) {
        const span bytes = run->at[i] == NO_PLACE ? span_of("") : bytes_at(run->array, type, run->at[i]);
        (type->is_binary ? add_binary : add_text)(texts, bytes);
    }
    return put_texts(target, texts, error);
}

/* ---- The order of a factor's levels ---- */

static span entry_at(const struct ArrowArray *entries, const value_type *type, int64_t index) {
    const int64_t place = entries->offset + index;
    const bool is_null = validity_of(entries) && !bit_at(validity_of(entries), place);
    return is_null ? span_of("") : bytes_at(entries, type, place);
}

/* Tells one dictionary from another. Each batch brings its own, nearly always a copy of the last, and one of
 * firms may be longer than the batch; so of a long one only evenly spaced entries are read. */
static uint64_t fingerprint_of(const struct ArrowArray *entries, const value_type *type) {
    enum { SAMPLED_ENTRIES = 1024 };
    uint64_t hash = (uint64_t)entries->length;
    for (int64_t i = 0; i < entries->length; i += divide_up(entries->length, SAMPLED_ENTRIES)) {
        const span text = entry_at(entries, type, i);
        for (size_t at = 0; at < text.length; at++)
            hash = 257 * hash + (unsigned char)text.at[at];
        hash = mix_bits(hash);
    }
    return hash;
}

/* False when memory runs out. */
static bool note_dictionary(value_run target, const struct ArrowArray *entries, const value_type *type) {
    level_order *order = target.column->schema->order;
    const uint64_t fingerprint = fingerprint_of(entries, type);
    if (level_order_has(order, fingerprint, target.first_row))
        return true;
    text_run texts = {0};
    for (int64_t i = 0; i < entries->length; i++)
        (type->is_binary ? add_binary : add_text)(&texts, entry_at(entries, type, i));
    const bool fits = !texts.lacks_memory &&
                      level_order_add(order, fingerprint, target.first_row, &texts.bytes, &texts.ends);
    text_run_free(&texts);
    return fits;
}

/* ---- Any field ---- */

static fereg_status put_run(value_run target, const arrow_type *type, const struct ArrowArray *batch,
                            int field, int64_t begin, text_run *texts, fereg_error *error) {
    const double *doubles = doubles_of_field(type, batch, field);
    if (doubles)
        return put_numbers(target, doubles + begin, NULL, error);
    const int64_t *integers = bare_values(type, STORED_SIGNED, batch, field);
    double numbers[RUN_VALUES];
    if (integers && convert_short_integers(integers + begin, target.count, numbers))
        return put_numbers(target, numbers, NULL, error);
    places run;
    run.count = target.count;
    for (int i = 0; i < run.count; i++)
        run.at[i] = begin + i;
    enter(&run, batch);
    enter(&run, batch->children[field]);
    if (type->indices.width > 0 && !enter_dictionary(&run, &type->indices))
        return FAIL(error, FEREG_BAD_DATA,
                    "%s, column %s: the data is damaged; an index is not in its dictionary",
                    target.rows->file, target.column->schema->name);
    return type->values.storage >= STORED_AT_OFFSETS
               ? put_gathered_texts(target, &run, &type->values, texts, error)
               : put_gathered_numbers(target, &run, &type->values, error);
}

fereg_status put_field(value_run target, const arrow_type *type, const struct ArrowArray *batch, int field,
                       int64_t begin, fereg_error *error) {
    const struct ArrowArray *entries = batch->children[field]->dictionary;
    if (target.column->schema->order && entries && type->values.storage >= STORED_AT_OFFSETS &&
        !note_dictionary(target, entries, &type->values))
        return FAIL_NO_MEMORY(error);
    text_run texts = {0};
    fereg_status status = FEREG_OK;
    for (int64_t done = 0; status == FEREG_OK && done < target.count; done += RUN_VALUES)
        status = put_run(run_within(target, done), type, batch, field, begin + done, &texts, error);
    text_run_free(&texts);
    return status;
}
