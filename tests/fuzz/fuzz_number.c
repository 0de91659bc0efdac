/* What strtod reads whole must come out the same, by the slow path and by the fast one. */
#include "base/text/dates.h"
#include "base/text/number.h"
#include "io/cells/plain.h"
#include "io/cells/vectors.h"
#include "io/csv/records.h"

#include <stdlib.h>

enum { ROWS = 9 }; /* eight at once, and one alone */

static void require(bool holds) {
    if (!holds)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const span text = {(const char *)data, size};
    double value = 0;
    date day;
    if (parse_date(text, size % 2, &day))
        require(day_number(day) > 0);
    if (parse_number(text, UNKNOWN_MARK, &value))
        require(implied_mark(text) != UNKNOWN_MARK || parse_number(text, ',', &value));
    resembles_number(text);

    const bool is_number = parse_number(text, '.', &value);
    char *copy = strndup(text.at, size), *end = NULL;
    const double expected = strtod(copy, &end);
    if (size > 0 && end == copy + size && strspn(copy, "0123456789+-.eE") == size)
        require(is_number && value == expected);
    free(copy);

    cell_list cells = {0};
    double fast[ROWS];
    int32_t left[ROWS];
    for (int row = 0; row < ROWS; row++)
        require(append_cell(&cells, text, false));
    const cell_grid grid = {cells.text.bytes, (const uint32_t *)cells.starts.bytes, .width = 1, .rows = ROWS};
    if (convert_plain_numbers((cell_run){&grid, 0, 0, ROWS}, '.', machine_vectors(), fast, left) < ROWS)
        require(parse_number(content_of(cell_at(&grid, 0, 0)).text, '.', &value) && fast[0] == value &&
                fast[ROWS - 1] == value);
    cell_list_free(&cells);
    return 0;
}
