#include "io/levels/encodings.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { GRAIN = 1 << 12 };

typedef struct {
    const collector *rows;
    column_builder *column;
    bool has_bare_marks; /* so NA is missing, and not a text */
    bool *changes;       /* for each entry */
    int32_t *new_codes;  /* of the entries that change */
    _Atomic int32_t change_count;
    atomic_bool has_missing, has_failed;
} label_decoding;

static bool is_printable_ascii(span text) {
    for (size_t i = 0; i < text.length; i++)
        if ((signed char)text.at[i] < ' ')
            return false;
    return true;
}

static text_outcome decode_entry(const column_builder *column, text_decoder *decoder, int32_t entry,
                                 buffer *out) {
    const span text = dictionary_text(column->labels, entry);
    decoder->encoding = column->schema->encoding;
    decoder->keeps_spelling = has_stored_strings(column);
    return decoder->keeps_spelling ? decode_text(decoder, text, out)
                                   : decode_cell(decoder, (cell_content){text, false}, out);
}

static void find_changes(void *state, int64_t begin, int64_t end, int thread) {
    label_decoding *work = state;
    const column_builder *column = work->column;
    text_decoder decoder = {0};
    buffer decoded = {0};
    int32_t count = 0;
    for (int32_t entry = (int32_t)begin; entry < end; entry++) {
        const int32_t row = dictionary_first_row(column->labels, entry);
        if (row < 0 || is_printable_ascii(dictionary_text(column->labels, entry)))
            continue;
        const text_outcome outcome = decode_entry(column, &decoder, entry, &decoded);
        if (outcome == TEXT_NO_MEMORY) {
            work->has_failed = true;
            break;
        }
        if (outcome != TEXT_WAS_UTF8)
            note_cell(column, thread, outcome == TEXT_CONVERTED ? CONVERTED_CELL : UNDECODABLE_CELL, row);
        work->changes[entry] = !spans_equal(buffer_span(&decoded), dictionary_text(column->labels, entry));
        count += work->changes[entry];
    }
    work->change_count += count;
    text_decoder_close(&decoder);
    buffer_free(&decoded);
}

static bool is_missing_label(const label_decoding *work, span text) {
    return text.length == 0 || is_chosen_missing_mark(text, &work->rows->context->options->read) ||
           (work->has_bare_marks && is_usual_missing_mark(text));
}

/* Decoding a text twice changes nothing more, so no entry that is vacated here is the new one of another. */
static void replace_entries(void *state, int64_t begin, int64_t end, int thread) {
    label_decoding *work = state;
    dictionary *labels = work->column->labels;
    text_decoder decoder = {0};
    buffer decoded = {0};
    for (int32_t entry = (int32_t)begin; entry < end && !work->has_failed; entry++) {
        if (!work->changes[entry])
            continue;
        bool fits = decode_entry(work->column, &decoder, entry, &decoded) != TEXT_NO_MEMORY;
        label_query query = {buffer_span(&decoded), dictionary_first_row(labels, entry), .entry = -1};
        if (fits && is_missing_label(work, query.text))
            work->has_missing = true;
        else if (!fits || !dictionary_intern(labels, thread, &query, 1))
            work->has_failed = true;
        work->new_codes[entry] = query.entry < 0 ? MISSING_CODE : code_of_entry(query.entry);
        dictionary_vacate(labels, entry);
    }
    text_decoder_close(&decoder);
    buffer_free(&decoded);
}

static void recode_rows(void *state, int64_t begin, int64_t end, int thread) {
    const label_decoding *work = state;
    (void)thread;
    for (int32_t *code = work->column->codes + begin; code < work->column->codes + end; code++)
        if (*code < MISSING_CODE && work->changes[code_of_entry(*code)])
            *code = work->new_codes[code_of_entry(*code)];
}

static bool apply_changes(label_decoding *work, int32_t entries) {
    thread_pool *pool = work->rows->context->pool;
    work->new_codes = malloc((size_t)entries * sizeof *work->new_codes);
    if (!work->new_codes || !dictionary_make_room(work->column->labels, work->change_count))
        return false;
    parallel_for(pool, entries, GRAIN, replace_entries, work);
    if (!work->has_failed)
        parallel_for(pool, work->rows->rows, 16 * GRAIN, recode_rows, work);
    return !work->has_failed;
}

/* A file's own encoding is not doubted, since SAS cuts long strings in the middle of a character. */
static bool check_encoding(const collector *rows, column_builder *column) {
    const column_statistics seen = merged_statistics(rows, column);
    const char *chosen = rows->context->options->read.encoding;
    const int32_t converted = seen.first_row_of[CONVERTED_CELL],
                  undecodable = seen.first_row_of[UNDECODABLE_CELL];
    if (undecodable != NO_ROW && (chosen || !column->schema->encoding))
        return set_column_fault(rows, column, &column->code_fault, undecodable,
                                "the text is neither UTF-8 nor %s; give the file's encoding with --encoding",
                                chosen ? chosen : ASSUMED_ENCODING);
    if (converted != NO_ROW && !column->schema->encoding)
        report_note(rows->context, FEREG_NOTE,
                    "%s, column %s: text that is not UTF-8 is read as " ASSUMED_ENCODING
                    "; --encoding names another",
                    collector_place(rows, converted).text, column->schema->name);
    return true;
}

bool decode_labels(const collector *rows, column_builder *column, bool *has_missing) {
    const int32_t entries = dictionary_extent(column->labels);
    label_decoding work = {rows, column,
                           merged_statistics(rows, column).has_unquoted_label && !column->schema->is_verbatim,
                           .changes = calloc((size_t)entries + 1, sizeof(bool))};
    if (!work.changes)
        return false;
    parallel_for(rows->context->pool, entries, GRAIN, find_changes, &work);
    const bool fits = !work.has_failed && (work.change_count == 0 || apply_changes(&work, entries));
    *has_missing |= work.has_missing;
    free(work.changes);
    free(work.new_codes);
    return fits && check_encoding(rows, column);
}
