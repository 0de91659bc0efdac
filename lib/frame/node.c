/* What all kinds of node share: each is made once, resolved once, and read through its kind's functions. */
#include "frame/node.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/text/number_text.h"

#include <assert.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* ---- Making ---- */

static uint64_t hash_of(const node *value) {
    const uint64_t fields[] = {(uintptr_t)value->kind, (uintptr_t)value->left, (uintptr_t)value->right,
                               value->key};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        hash = mix_bits(hash + fields[i]);
    return hash;
}

static bool same_node(const node *a, const node *b) {
    return a->kind == b->kind && a->left == b->left && a->right == b->right && a->key == b->key &&
           (!a->kind->same || a->kind->same(a, b));
}

node *intern_node(frame *data, const node *wanted) {
    node **bucket = &data->buckets[hash_of(wanted) % NODE_BUCKETS];
    for (node *known = *bucket; known; known = known->next_in_bucket)
        if (same_node(known, wanted))
            return known;
    node *made = region_alloc(&data->memory, 1, wanted->kind->size);
    if (!made)
        return NULL;
    memcpy(made, wanted, wanted->kind->size);
    made->id = data->node_count++;
    made->next_in_bucket = *bucket;
    return *bucket = made;
}

void free_nodes(frame *data) {
    for (int i = 0; i < NODE_BUCKETS; i++) {
        for (node *known = data->buckets[i]; known; known = known->next_in_bucket) {
            if (known->kind->release)
                known->kind->release(known);
            if (known->codes && !is_stored(known))
                rows_free((void *)known->codes, (size_t)data->rows->rows * sizeof *known->codes);
            free(known->ranks);
        }
    }
}

/* ---- Resolving ---- */

value_type type_of(const node *value) {
    return value->kind->type ? value->kind->type(value) : (value_type){0};
}

int32_t *allocate_codes(const frame *data, node *factor) {
    if (!factor->codes)
        factor->codes = rows_alloc((size_t)data->rows->rows * sizeof *factor->codes);
    return (int32_t *)factor->codes;
}

fereg_status resolve_node(frame *data, node *value, fereg_error *error) {
    if (!value || value->is_resolved)
        return FEREG_OK;
    assert(data->rows);
    if (value->fault) {
        *error = *value->fault;
        return error->status;
    }
    if (!value->kind->resolves_inputs) {
        TRY(resolve_node(data, value->left, error));
        TRY(resolve_node(data, value->right, error));
    }
    const fereg_status status = value->kind->resolve ? value->kind->resolve(data, value, error) : FEREG_OK;
    value->is_resolved = status == FEREG_OK;
    if (status == FEREG_BAD_DATA && (value->fault = region_alloc(&data->memory, 1, sizeof *error)))
        *value->fault = *error;
    return status;
}

/* ---- Reading ---- */

void read_codes(const node *factor, row_range rows, int32_t *out) {
    const int32_t *codes = factor->codes;
    if (factor->kind->read_codes)
        factor->kind->read_codes(factor, rows, out);
    else if (!rows.list)
        memcpy(out, codes + rows.first, (size_t)rows.count * sizeof *out);
    else
        for (int64_t i = 0; i < rows.count; i++) {
            prefetch_listed(codes, sizeof *codes, rows, i);
            out[i] = row_at(rows, i) < 0 ? -1 : codes[row_at(rows, i)];
        }
}

static void read_codes_as_numbers(const node *factor, row_range rows, double *out) {
    int32_t codes[BATCH_ROWS];
    read_codes(factor, rows, codes);
    for (int64_t i = 0; i < rows.count; i++)
        out[i] = codes[i] < 0 ? NAN : (double)codes[i];
}

/* A column of the file needs no room for values on the way, and is copied faster in one piece. */
void read_numbers(const node *resolved, row_range rows, double *out) {
    assert(resolved->is_resolved);
    const int64_t batch = is_stored(resolved) && !is_factor(resolved) ? rows.count : BATCH_ROWS;
    for (int64_t done = 0; done < rows.count; done += batch)
        (is_factor(resolved) ? read_codes_as_numbers : resolved->kind->read_numbers)(
            resolved, (row_range){rows.list, rows.first + done, smaller(batch, rows.count - done)},
            out + done);
}

void read_roughly(const node *resolved, row_range rows, double *out) {
    (resolved->kind->read_roughly ? resolved->kind->read_roughly : read_numbers)(resolved, rows, out);
}

void read_input(const node *self, row_range rows, double *out) {
    read_numbers(self->left, rows, out);
}

/* A copy of the variable has its id, and counts as it. */
bool read_slopes(const node *resolved, direction_of_change along, row_range rows, double *out) {
    if (resolved->id != along.variable->id)
        return resolved->kind->read_slopes && resolved->kind->read_slopes(resolved, along, rows, out);
    if (along.is_relative)
        read_numbers(resolved, rows, out);
    for (int64_t i = 0; !along.is_relative && i < rows.count; i++)
        out[i] = 1;
    return true;
}

void read_by_code(const node *factor, const double *of_code, row_range rows, double *out) {
    int32_t codes[BATCH_ROWS];
    read_codes(factor, rows, codes);
    for (int64_t i = 0; i < rows.count; i++)
        out[i] = codes[i] < 0 ? NAN : of_code[codes[i]];
}

typedef struct {
    const node *value;
    atomic_bool is_found;
} gap_search;

CLONED_FOR("avx2") static void search_for_gap(void *state, int64_t begin, int64_t end, int thread) {
    gap_search *search = state;
    double values[BATCH_ROWS];
    (void)thread;
    for (int64_t first = begin; first < end && !search->is_found; first += BATCH_ROWS) {
        const int64_t count = smaller(BATCH_ROWS, end - first);
        int64_t gaps = 0;
        read_roughly(search->value, (row_range){NULL, first, count}, values);
        for (int64_t i = 0; i < count; i++)
            gaps += !isfinite(values[i]);
        if (gaps > 0)
            search->is_found = true;
    }
}

bool has_gaps(frame *data, node *resolved) {
    if (resolved->gaps == GAPS_UNKNOWN) {
        gap_search search = {.value = resolved};
        parallel_for(data->context->pool, data->rows->rows, ROW_GRAIN, search_for_gap, &search);
        resolved->gaps = search.is_found ? HAS_GAPS : HAS_NO_GAPS;
    }
    return resolved->gaps == HAS_GAPS;
}

/* ---- Levels ---- */

const char *number_label(double number, label_buffer *room) {
    if (isinf(number))
        return number > 0 ? "Inf" : "-Inf";
    write_double(room->text, number);
    return room->text;
}

double code_number(const node *factor, int32_t code) {
    return factor->kind->level_number ? factor->kind->level_number(factor, code) : code;
}

const char *code_label(const node *factor, int32_t code, label_buffer *room) {
    return factor->kind->level_label ? factor->kind->level_label(factor, code, room)
                                     : number_label(code_number(factor, code), room);
}

fereg_status sort_codes(const node *factor, int32_t *rising, int32_t count, fereg_error *error) {
    return factor->kind->sort_levels ? factor->kind->sort_levels(factor, rising, count, error) : FEREG_OK;
}

typedef struct {
    const int32_t *codes;
    row_range rows;
    const uint8_t *kept;
    _Atomic int32_t *is_used;
} use_search;

static void mark_used_codes(void *state, int64_t begin, int64_t end, int thread) {
    const use_search search = *(const use_search *)state;
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        const int32_t code = search.codes[row_at(search.rows, i)];
        if (code >= 0 && (!search.kept || search.kept[i]) && !search.is_used[code])
            search.is_used[code] = 1;
    }
}

fereg_status sorted_used_codes(frame *data, const node *factor, row_range rows, const uint8_t *kept,
                               int32_t **codes, int32_t *count, fereg_error *error) {
    int32_t *list = *codes = calloc((size_t)larger(factor->range, 1), sizeof *list);
    if (!list)
        return FAIL_NO_MEMORY(error);
    parallel_for(data->context->pool, rows.count, ROW_GRAIN, mark_used_codes,
                 &(use_search){factor->codes, rows, kept, (_Atomic int32_t *)list});
    *count = 0;
    for (int32_t code = 0; code < factor->range; code++)
        if (list[code])
            list[(*count)++] = code;
    return sort_codes(factor, list, *count, error);
}

fereg_status rank_codes(node *factor, fereg_error *error) {
    if (factor->ranks)
        return FEREG_OK;
    int32_t *sorted = malloc((size_t)factor->range * sizeof *sorted),
            *ranks = malloc((size_t)factor->range * sizeof *ranks);
    for (int32_t code = 0; sorted && code < factor->range; code++)
        sorted[code] = code;
    const fereg_status status =
        sorted && ranks ? sort_codes(factor, sorted, factor->range, error) : FAIL_NO_MEMORY(error);
    for (int32_t rank = 0; status == FEREG_OK && rank < factor->range; rank++)
        ranks[sorted[rank]] = rank;
    if (status == FEREG_OK)
        factor->ranks = ranks;
    else
        free(ranks);
    free(sorted);
    return status;
}

/* ---- Variables ---- */

static bool is_variable(const node *value) {
    return value->kind->origin != FROM_SAME_ROW;
}

static variable_use use_in_node(const node *value, const node *variable) {
    if (!value)
        return READS_NOTHING;
    if (value == variable || (is_stored(value) && is_stored(variable) && value->key == variable->key))
        return READS_VARIABLE;
    return is_variable(value)
               ? READS_OTHERS
               : (variable_use)(use_in_node(value->left, variable) | use_in_node(value->right, variable));
}

variable_use use_of_variable(const node *const *inputs, const node *variable) {
    unsigned use = READS_NOTHING;
    for (; *inputs; inputs++)
        use |= use_in_node(*inputs, variable);
    return (variable_use)use;
}

/* Of a column that may be numbers or text, only the node that it turned out to be is resolved. */
static const node *first_variable(const node *value) {
    if (!value || !value->is_resolved)
        return NULL;
    const node *found = is_variable(value) ? value : first_variable(value->left);
    return found ? found : first_variable(value->right);
}

const node *only_variable(const node *const *inputs) {
    const node *first = NULL;
    for (const node *const *input = inputs; *input && !first; input++)
        first = first_variable(*input);
    return first && use_of_variable(inputs, first) == READS_VARIABLE ? first : NULL;
}
