#include "io/stata/long_strings.h"

#include <stdlib.h>

typedef struct {
    uint64_t row, variable; /* both count from 1 */
    size_t start, length;
} entry;

static int compare_entries(const void *a, const void *b) {
    const entry *first = a, *second = b;
    if (first->row != second->row)
        return first->row < second->row ? -1 : 1;
    return (first->variable > second->variable) - (first->variable < second->variable);
}

static entry named_by(const char *cell, int variable_bytes, bool is_big_endian) {
    return (entry){.row = unsigned_at(cell + variable_bytes, 8 - variable_bytes, is_big_endian),
                   .variable = unsigned_at(cell, variable_bytes, is_big_endian)};
}

/* Stata's formats 119 and 121 give the variable three bytes, but haven and ReadStat write two. A text's own
 * cell tells which. */
static int find_variable_bytes(const stata_file *file, const entry *own, stata_cursor *cursor) {
    if (file->version == 117 || file->version % 2 == 0)
        return file->version == 117 ? 4 : 2;
    if (own->row - 1 >= (uint64_t)file->row_count ||
        own->variable - 1 >= (uint64_t)file->columns.outline->column_count)
        return 3;
    cursor->position = file->rows_start + (int64_t)((own->row - 1) * file->row_bytes +
                                                    file->variables[own->variable - 1].offset);
    const span cell = take_bytes(cursor, 8);
    const entry short_reading = is_sound(cursor) ? named_by(cell.at, 2, file->is_big_endian) : (entry){0};
    return compare_entries(&short_reading, own) == 0 ? 2 : 3;
}

static void read_entry(const stata_file *file, stata_cursor *cursor, long_strings *strings) {
    enum { TERMINATED = 130 };
    entry found = {.variable = take_unsigned(cursor, 4), .start = strings->texts.size};
    found.row = take_unsigned(cursor, file->version == 117 ? 4 : 8);
    const bool is_terminated = take_unsigned(cursor, 1) == TERMINATED;
    const span text = take_bytes(cursor, take_unsigned(cursor, 4));
    found.length = is_terminated ? text_in(text.at, text.length).length : text.length;
    require_memory(cursor, buffer_append(&strings->texts, text.at, found.length) &&
                               buffer_append(&strings->entries, &found, sizeof found));
}

fereg_status read_long_strings(const stata_file *file, long_strings *strings, fereg_error *error) {
    stata_cursor cursor = cursor_at(file, file->long_strings_start);
    while (take_tag(&cursor, "GSO"))
        read_entry(file, &cursor, strings);
    expect_tag(&cursor, "</strls>");
    entry *entries = (entry *)strings->entries.bytes;
    const size_t count = strings->entries.size / sizeof *entries;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++)
        is_sorted &= compare_entries(&entries[i - 1], &entries[i]) < 0;
    if (!is_sorted)
        qsort(entries, count, sizeof *entries, compare_entries);
    strings->is_big_endian = file->is_big_endian;
    strings->variable_bytes = find_variable_bytes(file, count > 0 ? entries : &(entry){0}, &cursor);
    return finish_cursor(&cursor, error);
}

void long_strings_free(long_strings *strings) {
    buffer_free(&strings->texts);
    buffer_free(&strings->entries);
}

bool find_long_string(const long_strings *strings, const char *cell, span *text) {
    const entry name = named_by(cell, strings->variable_bytes, strings->is_big_endian);
    const size_t count = strings->entries.size / sizeof name;
    const entry *found =
        count > 0 ? bsearch(&name, strings->entries.bytes, count, sizeof name, compare_entries) : NULL;
    *text = found ? (span){strings->texts.bytes + found->start, found->length} : span_of("");
    return found || (name.row == 0 && name.variable == 0);
}
