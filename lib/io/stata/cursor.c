#include "io/stata/cursor.h"

#include "base/error.h"
#include "base/numbers.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "unsigned_at needs a little-endian machine");

enum { WINDOW_BYTES = 64 << 10 };

bool require(stata_cursor *cursor, bool holds, const char *fault) {
    if (!holds && is_sound(cursor))
        describe_error(&cursor->failure, FEREG_BAD_DATA, "%s: the Stata file is damaged or cut short (%s)",
                       source_name(cursor->input), fault);
    return holds && is_sound(cursor);
}

bool require_memory(stata_cursor *cursor, bool fits) {
    if (!fits && is_sound(cursor))
        (void)FAIL_NO_MEMORY(&cursor->failure);
    return fits && is_sound(cursor);
}

fereg_status finish_cursor(stata_cursor *cursor, fereg_error *error) {
    buffer_free(&cursor->window);
    if (!is_sound(cursor))
        *error = cursor->failure;
    return cursor->failure.status;
}

static uint64_t bytes_left(const stata_cursor *cursor) {
    return (uint64_t)(source_size(cursor->input) - cursor->position);
}

bool is_at_end(const stata_cursor *cursor) {
    return !is_sound(cursor) || bytes_left(cursor) == 0;
}

void skip_items(stata_cursor *cursor, uint64_t count, uint64_t size) {
    if (require(cursor, size == 0 || count <= bytes_left(cursor) / size, "it ends too soon"))
        cursor->position += (int64_t)(count * size);
}

span take_bytes(stata_cursor *cursor, uint64_t size) {
    const int64_t start = cursor->position;
    skip_items(cursor, 1, size);
    if (is_sound(cursor) && (start < cursor->window_start ||
                             cursor->position >= cursor->window_start + (int64_t)cursor->window.size)) {
        cursor->window.size = 0;
        cursor->window_start = start;
        source_read(cursor->input, start, size + WINDOW_BYTES, &cursor->window, &cursor->failure);
    }
    return is_sound(cursor) ? (span){cursor->window.bytes + (start - cursor->window_start), size}
                            : span_of("");
}

uint64_t take_unsigned(stata_cursor *cursor, int size) {
    const span bytes = take_bytes(cursor, (uint64_t)size);
    return is_sound(cursor) ? unsigned_at(bytes.at, size, cursor->is_big_endian) : 0;
}

bool take_tag(stata_cursor *cursor, const char *tag) {
    const int64_t start = cursor->position;
    if (strlen(tag) <= bytes_left(cursor) && spans_equal(take_bytes(cursor, strlen(tag)), span_of(tag)))
        return true;
    cursor->position = start;
    return false;
}

void expect_tag(stata_cursor *cursor, const char *tag) {
    if (!take_tag(cursor, tag))
        require(cursor, false,
                strlen(tag) > bytes_left(cursor) ? "it ends too soon" : "a section is misplaced");
}
