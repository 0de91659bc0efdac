#include "io/levels/dictionary.h"

#include "base/atomics.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "io/bounds.h"
#include "io/cells/vectors.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    INLINE_BYTES = 24,
    CLAIMED_AT_ONCE = 64, /* entries, so that threads seldom meet at the counter */
    PAGE_BYTES = 64 << 10
};

typedef struct {
    _Atomic int32_t first_row;
    uint32_t length;
    union {
        char here[INLINE_BYTES];
        char *elsewhere;
    } text;
} entry;

/* Holds the labels that do not fit in their entries. */
typedef struct page {
    struct page *previous;
    size_t used, capacity;
    char bytes[];
} page;

typedef struct {
    int32_t next, end; /* the entries that this thread has claimed and not yet filled */
    page *page;
    char rest_of_cache_line[48];
} thread_share;

/* A slot is 0, or a hash above an entry's number plus one. The hash's top bits choose the slot, so a larger
 * table is filled in order. At most half the slots are in use. */
struct dictionary {
    _Atomic uint64_t *slots;
    entry *entries;
    size_t slot_count, entry_capacity;
    int threads;
    thread_share *shares;
    _Atomic int32_t claimed;
};

dictionary *dictionary_new(int threads) {
    dictionary *labels = calloc(1, sizeof *labels);
    thread_share *shares = calloc((size_t)threads, sizeof *shares);
    if (!labels || !shares) {
        free(labels);
        free(shares);
        return NULL;
    }
    labels->threads = threads;
    labels->shares = shares;
    return labels;
}

void dictionary_seal(dictionary *labels) {
    rows_free((void *)labels->slots, labels->slot_count * sizeof *labels->slots);
    labels->slots = NULL;
    labels->slot_count = 0;
}

void dictionary_free(dictionary *labels) {
    if (!labels)
        return;
    for (int i = 0; i < labels->threads; i++)
        for (page *last = labels->shares[i].page, *previous = NULL; last; last = previous) {
            previous = last->previous;
            free(last);
        }
    dictionary_seal(labels);
    rows_free(labels->entries, labels->entry_capacity * sizeof(entry));
    free(labels->shares);
    free(labels);
}

/* ---- Growing ---- */

static size_t entries_needed(const dictionary *labels, int64_t more) {
    return (size_t)(labels->claimed + more + (int64_t)labels->threads * CLAIMED_AT_ONCE);
}

bool dictionary_has_room(const dictionary *labels, int64_t more) {
    return 2 * entries_needed(labels, more) <= labels->slot_count;
}

static size_t home_slot(uint64_t hash, size_t slot_count) {
    return (size_t)((hash * slot_count) >> 32);
}

static void copy_slots(const dictionary *labels, uint64_t *slots, size_t slot_count) {
    memset(slots, 0, slot_count * sizeof *slots);
    for (size_t i = 0; i < labels->slot_count; i++) {
        uint64_t slot = labels->slots[i];
        if (slot == 0)
            continue;
        size_t at = home_slot(slot >> 32, slot_count);
        while (slots[at] != 0)
            at = (at + 1) & (slot_count - 1);
        slots[at] = slot;
    }
}

bool dictionary_make_room(dictionary *labels, int64_t more) {
    if (dictionary_has_room(labels, more))
        return true;
    size_t capacity = CLAIMED_AT_ONCE;
    while (capacity < entries_needed(labels, more))
        capacity *= 2;
    if (capacity > MAX_TEXT_LEVELS)
        return false;
    entry *entries =
        rows_resize(labels->entries, labels->entry_capacity * sizeof(entry), capacity * sizeof(entry));
    if (!entries)
        return false;
    labels->entries = entries;
    labels->entry_capacity = capacity;
    uint64_t *slots = rows_alloc(2 * capacity * sizeof *slots);
    if (!slots)
        return false;
    copy_slots(labels, slots, 2 * capacity);
    dictionary_seal(labels);
    labels->slots = (_Atomic uint64_t *)slots;
    labels->slot_count = 2 * capacity;
    return true;
}

/* ---- Adding ---- */

static uint32_t hash_text(span text) {
    uint64_t hash = text.length;
    for (; text.length > 8; text = span_after(text, 8))
        hash = mix_bits(hash + load_word(text.at));
    uint64_t tail = text.length > 0 ? load_word(text.at) << (64 - 8 * text.length) : 0;
    return (uint32_t)(mix_bits(mix_bits(hash) ^ tail) >> 32);
}

static span text_of(const entry *known) {
    return (span){known->length < INLINE_BYTES ? known->text.here : known->text.elsewhere, known->length};
}

static char *take_page_room(thread_share *share, size_t size) {
    if (!share->page || share->page->capacity - share->page->used < size) {
        size_t capacity = size > PAGE_BYTES ? size : PAGE_BYTES;
        page *fresh = malloc(sizeof *fresh + capacity);
        if (!fresh)
            return NULL;
        *fresh = (page){.previous = share->page, .capacity = capacity};
        share->page = fresh;
    }
    share->page->used += size;
    return share->page->bytes + share->page->used - size;
}

/* Writes the label into the thread's next entry, which no slot names yet. */
static bool draft_entry(dictionary *labels, thread_share *share, const label_query *query) {
    if (share->next == share->end) {
        share->next = atomic_fetch_add(&labels->claimed, CLAIMED_AT_ONCE);
        share->end = share->next + CLAIMED_AT_ONCE;
        for (int32_t i = share->next; i < share->end; i++)
            atomic_init(&labels->entries[i].first_row, -1);
    }
    entry *draft = &labels->entries[share->next];
    size_t length = query->text.length;
    char *text = draft->text.here;
    if (length >= INLINE_BYTES)
        text = draft->text.elsewhere = take_page_room(share, length + 1);
    if (!text)
        return false;
    memcpy(text, query->text.at, length);
    text[length] = '\0';
    draft->length = (uint32_t)length;
    atomic_init(&draft->first_row, query->row);
    return true;
}

static int32_t entry_in(uint64_t slot) {
    return (int32_t)(slot & UINT32_MAX) - 1;
}

static bool intern(dictionary *labels, thread_share *share, uint64_t hash, label_query *query) {
    for (size_t at = home_slot(hash, labels->slot_count);; at = (at + 1) & (labels->slot_count - 1)) {
        uint64_t slot = labels->slots[at];
        if (slot == 0) {
            if (!draft_entry(labels, share, query))
                return false;
            if (atomic_compare_exchange_strong(&labels->slots[at], &slot,
                                               hash << 32 | (uint32_t)(share->next + 1))) {
                query->entry = share->next++;
                return true;
            }
            dictionary_vacate(labels, share->next);
        }
        if (slot >> 32 == hash && spans_equal(text_of(&labels->entries[entry_in(slot)]), query->text)) {
            query->entry = entry_in(slot);
            keep_least(&labels->entries[query->entry].first_row, query->row);
            return true;
        }
    }
}

static void prefetch_entry(const dictionary *labels, uint64_t hash) {
    size_t at = home_slot(hash, labels->slot_count);
    uint64_t home = labels->slots[at];
    uint64_t next = labels->slots[(at + 1) & (labels->slot_count - 1)];
    uint64_t likely = home >> 32 == hash ? home : next;
    if (likely != 0)
        __builtin_prefetch(&labels->entries[entry_in(likely)]);
}

bool dictionary_intern(dictionary *labels, int thread, label_query *queries, int count) {
    uint32_t hashes[MAX_QUERIES];
    assert(count <= MAX_QUERIES && thread < labels->threads);
    for (int i = 0; i < count; i++) {
        hashes[i] = hash_text(queries[i].text);
        __builtin_prefetch((const void *)&labels->slots[home_slot(hashes[i], labels->slot_count)]);
    }
    for (int i = 0; i < count; i++)
        prefetch_entry(labels, hashes[i]);
    for (int i = 0; i < count; i++)
        if (!intern(labels, &labels->shares[thread], hashes[i], &queries[i]))
            return false;
    return true;
}

/* ---- Reading back ---- */

int32_t dictionary_extent(const dictionary *labels) {
    return labels->claimed;
}

int32_t dictionary_first_row(const dictionary *labels, int32_t index) {
    return labels->entries[index].first_row;
}

void dictionary_vacate(dictionary *labels, int32_t index) {
    labels->entries[index].first_row = -1;
}

void dictionary_merge(dictionary *labels, int32_t index, int32_t into) {
    assert(index != into && dictionary_first_row(labels, index) >= 0);
    keep_least(&labels->entries[into].first_row, dictionary_first_row(labels, index));
    dictionary_vacate(labels, index);
}

span dictionary_text(const dictionary *labels, int32_t index) {
    return text_of(&labels->entries[index]);
}
