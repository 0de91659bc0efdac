/* The back end's calls as the solver makes them: skipped once the engine has failed. */
#ifndef FEREG_DEVICE_CALLS_H
#define FEREG_DEVICE_CALLS_H

#include "device/arena.h"
#include "device/steps/all.h"
#include "frame/problem.h"

void engine_download(engine *self, void *host, const void *source, size_t bytes);
int32_t download_int(engine *self, ints values, int64_t index);
double download_double(engine *self, doubles values, int64_t index);

void engine_upload(engine *self, void *target, int64_t count, upload_source source);
upload_source array_upload(const void *elements, size_t size);
doubles upload_array(scope *owner, const double *values, int64_t count);

void engine_run(engine *self, int step, const void *arguments, int64_t count, int width);

/* Runs a step; what follows the counts initialises its arguments. */
#define RUN_2D(on, name, count, width, ...)                                                                  \
    engine_run((on), STEP_##name, &(name##_step){__VA_ARGS__}, (count), (width))
#define RUN(on, name, count, ...) RUN_2D(on, name, count, 1, __VA_ARGS__)

/* All zero. */
accumulator new_accumulator(scope *owner, int64_t size, int64_t additions);
doubles fold_accumulator(engine *self, accumulator parts, int64_t size);

/* Runs a step that walks the rows and whose last argument is an accumulator, and fetches its sums into an
 * array. */
#define SUM_OVER_ROWS(on, name, rows, totals, ...)                                                           \
    do {                                                                                                     \
        scope for_accumulator = {on};                                                                        \
        const accumulator parts = new_accumulator(&for_accumulator, COUNT_OF(totals), walks_over(rows));     \
        RUN(on, name, walks_over(rows), __VA_ARGS__, parts);                                                 \
        engine_download(on, totals, fold_accumulator(on, parts, COUNT_OF(totals)).at, sizeof(totals));       \
        release_scope(&for_accumulator);                                                                     \
    } while (0)

/* Replaces `count` values by the sums of those before them, and writes and gives the total after them. */
int32_t running_total(engine *self, ints values, int64_t count);

/* Sorts two arrays of the scope by keys below `range`. They may be replaced by others. */
void sort_by_key(scope *owner, ints *keys, ints *values, int64_t count, int32_t range);

/* Sets the matrix's heavy hitters from a sample of its rows. Call it once its minor terms' levels are set. */
void find_heavy_hitters(engine *self, sweep_matrix *matrix);

/* For a back end, once it has chosen the tiles of a pass. */
void clear_straddling(engine *self, const sweep_matrix *matrix, const sweep_pass *pass);
void engine_sweep(engine *self, const sweep_matrix *matrix, const sweep_pass *pass);
void engine_gram(engine *self, const gram_pass *pass);

#endif
