/* What reaches a GPU during the reading is the table's own bytes, and codes that the table rewrote are not
 * used. */
#include "device/ahead.h"
#include "device/calls.h"
#include "engines.h"
#include "io/table.h"

#include <string.h>
#include <unistd.h>

enum { PIECE = 1 << 21, ROWS = PIECE + PIECE / 8 };
enum { NUMBERS, PLAIN_IDS, SHIFTED_IDS, COLUMNS };

static char path[] = "/tmp/fereg-ahead-XXXXXX";

static bool write_file(void) {
    enum { PERIOD = 4099 };
    static char lines[PERIOD][32];
    for (int i = 0; i < PERIOD; i++)
        snprintf(lines[i], sizeof lines[i], "%d,%d,%d\n", 1000 + i, i * i % 7, 9000 + i % 10);
    FILE *file = fdopen(mkstemp(path), "w");
    if (!file)
        return false;
    fputs("x,plain,shifted\n", file);
    for (int row = 0; row < ROWS; row++)
        fputs(lines[row % PERIOD], file);
    return fclose(file) == 0;
}

static void check_taken(engine *on, const void *array, size_t size, int64_t expected) {
    scope memory = {on};
    const records target = new_records(&memory, ROWS, size);
    void *fetched = host_array(on, PIECE, size);
    CHECK(ahead_take(on, array, target.at, ROWS) == expected);
    engine_download(on, fetched, target.at, (size_t)expected * size);
    CHECK(fetched && memcmp(fetched, array, (size_t)expected * size) == 0);
    CHECK(ahead_take(on, array, target.at, ROWS) == 0);
    free(fetched);
    release_scope(&memory);
}

/* The copies may take an eighth of the engine's `limit`. */
static void read_ahead(engine *on, size_t limit, int64_t sent_numbers) {
    run_options options = {.watcher = ahead_new(COLUMNS, ROWS)};
    const run_context context = {on->context->pool, &options};
    const column_uses uses[COLUMNS] = {USE_NUMBERS, USE_CODES, USE_CODES};
    table_reader *reader = NULL;
    const table *data = NULL;
    fereg_error error;
    on->limit = limit;
    ahead_attach(options.watcher, on);
    if (CHECK(table_open(path, &context, &reader, &error) == FEREG_OK) &&
        CHECK(table_read(reader, uses, &data, &error) == FEREG_OK)) {
        CHECK(limit == 0 || on->used <= limit / 8);
        CHECK(data->columns[SHIFTED_IDS].codes[0] == 0);
        check_taken(on, data->columns[NUMBERS].numbers, sizeof(double), sent_numbers);
        check_taken(on, data->columns[SHIFTED_IDS].codes, sizeof(int32_t), 0);
        if (limit == 0)
            check_taken(on, data->columns[PLAIN_IDS].codes, sizeof(int32_t), PIECE);
    }
    ahead_free(options.watcher);
    CHECK(on->used == 0 && engine_check(on, &error) == FEREG_OK);
    table_close(reader);
}

static void check_engine(engine *on) {
    if (on->calls.device != FEREG_DEVICE_GPU || is_scripted(on))
        return;
    read_ahead(on, 0, PIECE);
    read_ahead(on, (size_t)100 << 20, 0);
}

int main(void) {
    if (CHECK(write_file()))
        on_each_engine(check_engine);
    unlink(path);
    return finish_checks();
}
