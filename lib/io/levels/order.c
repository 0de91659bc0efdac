/* The dictionaries are only kept as the file is read. They are matched with the labels when those are sorted,
 * which the levels of an absorbed effect, however many, seldom are. */
#include "io/levels/order.h"

#include "base/numbers.h"
#include "base/text/unicode.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct {
    uint64_t fingerprint;
    int32_t first_row;
    buffer texts, ends;
} label_list;

struct level_order {
    pthread_mutex_t lock;
    buffer lists; /* label_list, rising by their first rows */
};

static label_list *list_at(const level_order *order, size_t index) {
    return (label_list *)order->lists.bytes + index;
}

static size_t list_count(const level_order *order) {
    return order->lists.size / sizeof(label_list);
}

level_order *level_order_new(void) {
    level_order *order = malloc(sizeof *order);
    if (order)
        *order = (level_order){.lock = PTHREAD_MUTEX_INITIALIZER};
    return order;
}

void level_order_free(level_order *order) {
    if (!order)
        return;
    for (size_t i = 0; i < list_count(order); i++) {
        buffer_free(&list_at(order, i)->texts);
        buffer_free(&list_at(order, i)->ends);
    }
    buffer_free(&order->lists);
    free(order);
}

/* Threads come in any order, so a list may belong before some that are there already. */
static void move_up(level_order *order, size_t index, int32_t first_row) {
    label_list moved = *list_at(order, index);
    moved.first_row = (int32_t)smaller(moved.first_row, first_row);
    for (; index > 0 && list_at(order, index - 1)->first_row > moved.first_row; index--)
        *list_at(order, index) = *list_at(order, index - 1);
    *list_at(order, index) = moved;
}

bool level_order_has(level_order *order, uint64_t fingerprint, int32_t first_row) {
    pthread_mutex_lock(&order->lock);
    size_t index = 0;
    while (index < list_count(order) && list_at(order, index)->fingerprint != fingerprint)
        index++;
    const bool is_known = index < list_count(order);
    if (is_known)
        move_up(order, index, first_row);
    pthread_mutex_unlock(&order->lock);
    return is_known;
}

bool level_order_add(level_order *order, uint64_t fingerprint, int32_t first_row, buffer *texts,
                     buffer *ends) {
    const label_list list = {fingerprint, first_row, *texts, *ends};
    pthread_mutex_lock(&order->lock);
    const bool fits = buffer_append(&order->lists, &list, sizeof list);
    if (fits) {
        move_up(order, list_count(order) - 1, first_row);
        *texts = *ends = (buffer){0};
    }
    pthread_mutex_unlock(&order->lock);
    return fits;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(((const listed_label *)a)->text, ((const listed_label *)b)->text);
}

static int compare_places(const void *first, const void *second) {
    const listed_label *a = first, *b = second;
    return a->place != b->place ? (a->place > b->place) - (a->place < b->place) : compare_texts(a, b);
}

/* The labels are sorted by their texts. */
static void place_label(listed_label *labels, size_t count, const char *text, int64_t place) {
    listed_label *found =
        bsearch(&(listed_label){.text = text}, labels, count, sizeof *labels, compare_texts);
    if (found)
        found->place = smaller(found->place, place);
}

bool level_order_sort(const level_order *order, const char *encoding, listed_label *labels, size_t count) {
    for (size_t i = 0; i < count; i++)
        labels[i].place = NOT_LISTED;
    qsort(labels, count, sizeof *labels, compare_texts);
    text_decoder decoder = {.encoding = encoding, .keeps_spelling = true};
    buffer text = {0};
    int64_t place = 0;
    bool fits = true;
    for (size_t i = 0; i < list_count(order); i++) {
        const label_list *list = list_at(order, i);
        const size_t *ends = (const size_t *)list->ends.bytes;
        for (size_t entry = 0, begin = 0; fits && entry < list->ends.size / sizeof *ends;
             begin = ends[entry++]) {
            const span stored = {list->texts.bytes + begin, ends[entry] - begin};
            fits = decode_text(&decoder, stored, &text) != TEXT_NO_MEMORY;
            if (fits)
                place_label(labels, count, text.bytes, place++);
        }
    }
    text_decoder_close(&decoder);
    buffer_free(&text);
    qsort(labels, count, sizeof *labels, compare_places);
    return fits;
}
