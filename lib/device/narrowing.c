#include "device/narrowing.h"

#include "frame/selection.h"

#include <float.h>
#include <stdatomic.h>

enum { SAMPLED_ROWS = 63, CACHED_ROWS = 2048, PREFETCHED_ROWS = 128 };

double typical_value(const number_source *source, int64_t count) {
    double sample[SAMPLED_ROWS];
    for (uint64_t i = 0; i < SAMPLED_ROWS; i++)
        source->fill(source->state, (int64_t)(mix_bits(i + 1) % (uint64_t)count), 1, &sample[i]);
    sort_numbers(sample, SAMPLED_ROWS);
    return sample[SAMPLED_ROWS / 2];
}

typedef struct {
    const number_source *source;
    double origin;
    atomic_bool is_out_of_range;
} float_upload;

CLONED_FOR("avx2")
static bool round_distances(const double *values, int64_t count, double origin, float *restrict out) {
    int64_t lost = 0;
    for (int64_t i = 0; i < count; i++) {
        const double distance = values[i] - origin;
        out[i] = (float)distance;
        lost += !(fabs(distance - out[i]) <= FLT_EPSILON * fabs(distance));
    }
    return lost == 0;
}

/* For a loop along a column, which is about to read so many bytes. The processor's own prefetching stops at
 * the end of each page. */
static inline void read_further_on(const void *at, int64_t bytes) {
    enum { LINE_BYTES = 64, DISTANCE = 8192 };
    for (int64_t offset = 0; offset < bytes; offset += LINE_BYTES)
        READ_SOON((const char *)at + DISTANCE + offset);
}

static void fill_floats(const upload_source *self, int64_t first, int64_t count, void *out) {
    float_upload *job = (float_upload *)self->state;
    const double *array = array_behind_numbers(job->source);
    double values[CACHED_ROWS];
    const int64_t at_once = array ? PREFETCHED_ROWS : CACHED_ROWS;
    for (int64_t done = 0; done < count; done += at_once) {
        const int64_t rows = smaller(at_once, count - done);
        if (array)
            read_further_on(array + first + done, rows * (int64_t)sizeof *array);
        else
            job->source->fill(job->source->state, first + done, rows, values);
        if (!round_distances(array ? array + first + done : values, rows, job->origin, (float *)out + done))
            job->is_out_of_range = true;
    }
}

bool upload_as_floats(engine *self, doubles target, const number_source *source, int64_t count,
                      double origin) {
    scope scratch = {self};
    const reals sent = {new_records(&scratch, count, sizeof(float)).at, .is_float = true};
    float_upload job = {.source = source, .origin = origin};
    engine_upload(self, sent.at, count, (upload_source){fill_floats, &job, sizeof(float)});
    RUN(self, widen_floats, count, sent, target, origin);
    release_scope(&scratch);
    return !job.is_out_of_range;
}
