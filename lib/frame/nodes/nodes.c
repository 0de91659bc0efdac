#include "frame/nodes.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static uint64_t hash_of(const node *value) {
    uint64_t hash = 0;
    memcpy(&hash, &value->number, sizeof hash);
    const uint64_t fields[] = {value->kind, value->op, (uint64_t)value->column, (uintptr_t)value->left,
                               (uintptr_t)value->right};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        hash = mix_bits(hash + fields[i]);
    return hash;
}

static bool same_values(value_list a, value_list b) {
    bool same = a.count == b.count;
    for (int i = 0; same && i < a.count; i++)
        same = strcmp(a.values[i]->text, b.values[i]->text) == 0;
    return same;
}

static bool same_node(const node *a, const node *b) {
    return a->kind == b->kind && a->op == b->op && a->column == b->column && a->long_whole == b->long_whole &&
           (a->number == b->number || (isnan(a->number) && isnan(b->number))) && a->left == b->left &&
           a->right == b->right && same_values(a->values, b->values);
}

node *intern_node(frame *data, node wanted) {
    node **bucket = &data->buckets[hash_of(&wanted) % NODE_BUCKETS];
    for (node *known = *bucket; known; known = known->next_in_bucket)
        if (same_node(known, &wanted))
            return known;
    node *made = region_alloc(&data->memory, 1, sizeof *made);
    if (!made)
        return NULL;
    *made = wanted;
    made->id = data->node_count++;
    made->next_in_bucket = *bucket;
    return *bucket = made;
}

void free_nodes(frame *data) {
    for (int i = 0; i < NODE_BUCKETS; i++) {
        for (node *known = data->buckets[i]; known; known = known->next_in_bucket) {
            if (known->codes && !known->source)
                rows_free((void *)known->codes, (size_t)data->rows->rows * sizeof *known->codes);
            free(known->by_code);
            free(known->ranks);
            panel_index_free(known->index);
        }
    }
}
