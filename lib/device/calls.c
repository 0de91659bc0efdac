#include "device/calls.h"

#include <assert.h>
#include <string.h>

void engine_download(engine *self, void *host, const void *source, size_t bytes) {
    if (bytes > 0 && can_go_on(self))
        self->calls.download(self, host, source, bytes);
    if (host && engine_failed(self))
        memset(host, 0, bytes);
}

int32_t download_int(engine *self, ints values, int64_t index) {
    int32_t value = 0;
    if (values.at)
        engine_download(self, &value, values.at + index, sizeof value);
    return value;
}

double download_double(engine *self, doubles values, int64_t index) {
    double value = 0;
    engine_download(self, &value, doubles_from(values, index).at, sizeof value);
    return value;
}

static void fill_from_array(const upload_source *self, int64_t first, int64_t count, void *out) {
    const size_t size = self->element_size;
    memcpy(out, (const char *)self->state + (size_t)first * size, (size_t)count * size);
}

upload_source array_upload(const void *elements, size_t size) {
    return (upload_source){fill_from_array, elements, size};
}

void engine_upload(engine *self, void *target, int64_t count, upload_source source) {
    if (count > 0 && can_go_on(self))
        self->calls.upload(self, target, count, &source);
}

doubles upload_array(scope *owner, const double *values, int64_t count) {
    const doubles copy = new_doubles(owner, count);
    engine_upload(owner->on, copy.at, count, array_upload(values, sizeof *values));
    return copy;
}

void engine_run(engine *self, int step, const void *arguments, int64_t count, int width) {
    assert(step >= 0 && step < STEP_COUNT);
    if (count > 0 && width > 0 && can_go_on(self))
        self->calls.run(self, step, arguments, count, width);
}

accumulator new_accumulator(scope *owner, int64_t size, int64_t additions) {
    accumulator made = {0};
    owner->on->calls.shape_accumulator(owner->on, size, additions, &made);
    made.sums = zero_doubles(owner, made.stride * made.copies);
    return made;
}

doubles fold_accumulator(engine *self, accumulator parts, int64_t size) {
    if (parts.copies > 1)
        RUN(self, fold_copies, size, parts);
    return parts.sums;
}

int32_t running_total(engine *self, ints values, int64_t count) {
    if (!can_go_on(self))
        return 0;
    engine_zero(self, values.at + count, sizeof *values.at);
    self->calls.exclusive_sum(self, values, count + 1);
    return download_int(self, values, count);
}

void sort_by_key(scope *owner, ints *keys, ints *values, int64_t count, int32_t range) {
    assert(count <= INT32_MAX);
    if (range < 2 || count < 2)
        return;
    sort_buffers buffers = {*keys, *values, new_ints(owner, count), new_ints(owner, count)};
    if (can_go_on(owner->on))
        owner->on->calls.sort_pairs(owner->on, &buffers, count, 32 - __builtin_clz((unsigned)range - 1));
    release_array(owner, buffers.spare_keys.at);
    release_array(owner, buffers.spare_values.at);
    *keys = buffers.keys;
    *values = buffers.values;
}

void clear_straddling(engine *self, const sweep_matrix *matrix, const sweep_pass *pass) {
    const int64_t tiles = divide_up(matrix->rows, pass->shape.tile_rows);
    engine_zero(self, pass->straddle.at, (size_t)straddle_index(matrix, pass, tiles, 0) * sizeof(double));
}

void engine_sweep(engine *self, const sweep_matrix *matrix, const sweep_pass *pass) {
    if (!can_go_on(self))
        return;
    assert(matrix->rows > 0 && matrix->groups > 0);
    assert(pass->block.count > 0 && pass->block.count <= smaller(pass->shape.stride, BLOCK_COLUMNS));
    assert(pass->is_restart ? !pass->gathered.is_float : pass->gathered.at != NULL);
    assert(pass->scattered.is_float == pass->gathered.is_float);
    self->calls.sweep(self, matrix, pass);
}

void engine_gram(engine *self, const gram_pass *pass) {
    assert(pass->left.count <= BLOCK_COLUMNS && pass->right.count <= BLOCK_COLUMNS);
    if (can_go_on(self))
        self->calls.gram(self, pass);
}
