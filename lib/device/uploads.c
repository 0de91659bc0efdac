/* Brings a source's values to the back end: from the host, or from a column that is there already. */
#include "device/uploads.h"

#include "frame/row_bits.h"
#include "frame/row_list.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RESIDENT_COLUMNS = 64, SHARES_OF_MEMORY = 4 }; /* of which they take at most one */

typedef struct column_use {
    const node *value;
    int64_t rows_asked, latest_fit; /* each fit counts once */
    void *whole;                    /* NULL unless it is resident */
} column_use;

/* ---- From the host ---- */

static void fill_codes(const upload_source *self, int64_t first, int64_t count, void *out) {
    const code_source *source = self->state;
    source->fill(source->state, first, count, out);
}

static void fill_numbers(const upload_source *self, int64_t first, int64_t count, void *out) {
    const number_source *source = self->state;
    source->fill(source->state, first, count, out);
}

static void send_codes(engine *on, void *target, code_source source, int64_t count) {
    engine_upload(on, target, count, (upload_source){fill_codes, &source, sizeof(int32_t)});
}

static void send_numbers(engine *on, void *target, number_source source, int64_t count) {
    engine_upload(on, target, count, (upload_source){fill_numbers, &source, sizeof(double)});
}

/* ---- Resident columns ---- */

void resident_begin_fit(resident_columns *kept, engine *gpu, const row_list *sample, bool may_grow) {
    kept->memory.on = gpu;
    gpu->resident = kept;
    release_array(&kept->memory, kept->rows.at);
    kept->rows = (ints){0};
    kept->fit++;
    kept->sample = sample;
    kept->may_grow = may_grow;
}

void resident_clear(resident_columns *kept) {
    if (!kept->memory.on)
        return;
    kept->memory.on->resident = NULL;
    release_scope(&kept->memory);
    free(kept->uses);
    *kept = (resident_columns){0};
}

/* NULL when memory runs out. */
static column_use *find_use(resident_columns *kept, const node *value, bool as_codes) {
    const int64_t place = 2 * (int64_t)value->id + as_codes, count = 2 * (place + 1);
    if (place >= kept->use_count) {
        column_use *uses = realloc(kept->uses, (size_t)count * sizeof *uses);
        if (!uses)
            return NULL;
        memset(uses + kept->use_count, 0, (size_t)(count - kept->use_count) * sizeof *uses);
        kept->uses = uses;
        kept->use_count = count;
    }
    column_use *use = &kept->uses[place];
    assert((!use->value || use->value == value) && "a copy of a node has no id of its own");
    use->value = value;
    return use;
}

static bool has_room(const resident_columns *kept, size_t bytes) {
    return kept->count < MOST_RESIDENT_COLUMNS &&
           SHARES_OF_MEMORY * (kept->bytes + bytes) <= kept->bytes + arena_room(kept->memory.on);
}

/* NULL if there is no room, or the engine fails. */
static void *send_whole(resident_columns *kept, const node *value, bool as_codes) {
    engine *on = kept->memory.on;
    const int64_t rows = kept->sample->table_rows;
    const size_t size = as_codes ? sizeof(int32_t) : sizeof(double);
    if (!has_room(kept, (size_t)rows * size))
        return NULL;
    void *whole = new_records(&kept->memory, rows, size).at;
    const row_view all = {.value = value};
    if (as_codes)
        send_codes(on, whole, codes_of_view(&all), rows);
    else
        send_numbers(on, whole, numbers_of_view(&all), rows);
    if (engine_failed(on))
        return NULL;
    kept->bytes += (size_t)rows * size;
    kept->count++;
    return whole;
}

typedef enum { FOR_CODES, FOR_NUMBERS, FOR_ITS_LAG } column_purpose;

/* All of the table's rows of the view's column, if they are on the back end or are now worth sending. A fit's
 * first request also counts the rows of each lag that is a shift of the column. */
static void *find_whole(resident_columns *kept, const row_view *view, column_purpose purpose) {
    const bool as_codes = purpose == FOR_CODES;
    column_use *use =
        kept && view && view->list == kept->sample ? find_use(kept, view->value, as_codes) : NULL;
    if (use && use->latest_fit != kept->fit) {
        const int shifts = as_codes ? 0 : count_shifts(view);
        use->latest_fit = kept->fit;
        use->rows_asked += kept->sample->count * (shifts + (purpose != FOR_ITS_LAG));
        if (!use->whole && (kept->may_grow || shifts > 0) && use->rows_asked > kept->sample->table_rows)
            use->whole = send_whole(kept, view->value, as_codes);
    }
    return use ? use->whole : NULL;
}

static void list_masked_rows(engine *on, const row_list *sample, ints rows) {
    scope scratch = {on};
    const int64_t words = divide_up(sample->table_rows, WORD_ROWS);
    const records mask = new_records(&scratch, words, sizeof *sample->mask);
    const ints flags = new_ints(&scratch, sample->table_rows + 1);
    engine_upload(on, mask.at, words, array_upload(sample->mask, sizeof *sample->mask));
    RUN(on, unpack_bits, sample->table_rows, mask, flags);
    running_total(on, flags, sample->table_rows);
    RUN(on, list_flagged, sample->table_rows, flags, rows);
    release_scope(&scratch);
}

/* Absent if the sample has all rows. */
static ints rows_of_sample(resident_columns *kept) {
    const row_list *sample = kept->sample;
    if (sample->rows && !kept->rows.at) {
        kept->rows = new_ints(&kept->memory, sample->count);
        if (sample->mask)
            list_masked_rows(kept->memory.on, sample, kept->rows);
        else
            engine_upload(kept->memory.on, kept->rows.at, sample->count,
                          array_upload(sample->rows, sizeof *sample->rows));
    }
    return kept->rows;
}

/* ---- From either ---- */

ints upload_codes(scope *owner, const code_source *source, int64_t count) {
    engine *on = owner->on;
    const ints codes = new_ints(owner, count),
               whole = {find_whole(on->resident, view_behind_codes(source), FOR_CODES)};
    if (whole.at)
        RUN(on, gather_ints, count, whole, rows_of_sample(on->resident), codes);
    else
        send_codes(on, codes.at, *source, count);
    return codes;
}

/* A lag that is a shift is its input's column, with the start moved. The sample has none of the rows for
 * which that would point outside the column, since their lags are missing. */
static doubles find_whole_numbers(resident_columns *kept, const row_view *view) {
    int32_t rows_back = 0;
    const node *input = kept && view ? find_shift(view, &rows_back) : NULL;
    const doubles unshifted = {input ? find_whole(kept, &(row_view){input, .list = view->list}, FOR_ITS_LAG)
                                     : NULL};
    return unshifted.at ? doubles_from(unshifted, -rows_back)
                        : (doubles){find_whole(kept, view, FOR_NUMBERS)};
}

void upload_numbers(engine *self, doubles target, const number_source *source, int64_t count) {
    const doubles whole = find_whole_numbers(self->resident, view_behind_numbers(source));
    if (whole.at)
        RUN(self, gather_doubles, count, whole, .out = target, .order = rows_of_sample(self->resident));
    else
        send_numbers(self, target.at, *source, count);
}

bool is_resident(engine *self, const number_source *source) {
    return find_whole_numbers(self->resident, view_behind_numbers(source)).at != NULL;
}

doubles borrow_numbers(scope *owner, const number_source *source, int64_t count, doubles room) {
    const double *array = owner->on->calls.device == FEREG_DEVICE_CPU ? array_behind_numbers(source) : NULL;
    if (array)
        return (doubles){(double *)array};
    const doubles copy = room.at ? room : new_doubles(owner, count);
    upload_numbers(owner->on, copy, source, count);
    return copy;
}
