/* Lays a sweep out over blocks and shared memory, and launches its kernels. */
#include "sweep.cuh"

#include <numeric>

namespace {

/* Copies of the scattered sums spread the additions to a large level, as long as they stay in the L2 cache.
 */
enum { MAX_COPIES = 32, COPIES_BYTES = 12 << 20, ROWS_PER_COPIED_SUM = 32 };

enum { PREFETCHING_SUMS = 1 << 19 };
enum { BANK_BYTES = 128 }; /* of one row of shared memory's banks */

int lanes_for(int columns) {
    return static_cast<int>(smaller(BLOCK_THREADS / columns, MAX_LANES));
}

int threads_for(int columns) {
    return static_cast<int>(divide_up(int64_t{lanes_for(columns)} * columns, WARP)) * WARP;
}

/* An atomic addition in shared memory starts again when it meets another in its bank. If a level's sums fill
 * whole rows of banks, a thread's bank does not depend on its level, and a warp's additions never meet. */
int local_copies(int affordable, int lanes, int columns, int banks) {
    const int aligned = banks / std::gcd(banks, columns);
    return affordable >= lanes ? lanes : affordable >= aligned ? affordable / aligned * aligned : affordable;
}

/* Terms take shared memory in order of size. Each gets an even share of what is left, in copies. */
sweep_layout lay_out(const sweep_matrix *matrix, const sweep_pass *pass, int room) {
    const int columns = pass->block.count;
    sweep_layout layout = {};
    layout.tiles = divide_up(matrix->rows, pass->shape.tile_rows);
    layout.lanes = lanes_for(columns);
    layout.prefetches_u =
        int64_t{matrix->entries} * pass->shape.stride * pass->shape.copies <= PREFETCHING_SUMS;
    int64_t wanted = 0;
    for (;;) {
        int smallest = -1;
        for (int i = 0; i < matrix->minor_count; i++)
            if (!layout.local[i].width &&
                (smallest < 0 || matrix->minor[i].count < matrix->minor[smallest].count))
                smallest = i;
        if (smallest < 0 || wanted + int64_t{matrix->minor[smallest].count} * columns > room)
            break;
        layout.local[smallest].width = columns;
        wanted += int64_t{matrix->minor[smallest].count} * columns;
    }
    const int copies = local_copies(static_cast<int>(room / larger(wanted, 1)), layout.lanes, columns,
                                    BANK_BYTES * room / LOCAL_BYTES);
    for (int i = 0; i < matrix->minor_count; i++) {
        layout.local[i].first = layout.local_length;
        layout.local[i].width *= copies;
        layout.local_length += layout.local[i].width * matrix->minor[i].count;
    }
    return layout;
}

bool has_multipliers(const sweep_matrix *matrix) {
    bool any = false;
    for (int i = 0; i < matrix->major_count; i++)
        any |= matrix->major[i].multiplier.at != nullptr;
    for (int i = 0; i < matrix->minor_count; i++)
        any |= matrix->minor[i].multiplier.at != nullptr;
    return any;
}

/* A thread of the straddle kernel should get about eight rows of a group. */
int team_bits_for(const sweep_matrix *matrix) {
    int bits = 0;
    while (1 << bits < WARP && int64_t{16} << bits <= matrix->rows / matrix->groups)
        bits++;
    return bits;
}

template <typename Real, typename Stored, bool restarts>
void sweep_in(engine *self, const sweep_matrix *matrix, const sweep_pass *pass) {
    const sweep_layout layout = lay_out(matrix, pass, LOCAL_BYTES / sizeof(Real));
    const int team_bits = team_bits_for(matrix), threads = threads_for(pass->block.count);
    launch(self, straddle_kernel<Real>,
           divide_up((2 * layout.tiles * pass->block.count) << team_bits, BLOCK_THREADS), BLOCK_THREADS,
           *matrix, *pass, layout.tiles, team_bits);
    const auto kernel = has_multipliers(matrix) ? sweep_kernel<Real, Stored, restarts, true>
                                                : sweep_kernel<Real, Stored, restarts, false>;
    launch(self, kernel, smaller(layout.tiles, resident_blocks(self, kernel, threads)), threads, *matrix,
           *pass, layout);
}

} // namespace

sweep_shape gpu_shape_sweep(const engine *, const sweep_matrix *matrix, int columns) {
    sweep_shape shape = {};
    shape.stride = columns <= 2 ? columns : static_cast<int>(divide_up(columns, 4)) * 4;
    shape.tile_rows = lanes_for(columns) * STRIP;
    const int64_t entries = larger(matrix->entries, 1);
    const int64_t affordable = smaller(COPIES_BYTES / (entries * shape.stride * int64_t{sizeof(double)}),
                                       matrix->rows / (entries * ROWS_PER_COPIED_SUM));
    shape.copies = static_cast<int>(smaller(larger(affordable, 1), MAX_COPIES));
    shape.u_length = divide_up(matrix->rows, shape.tile_rows) * threads_for(columns) * STRIP;
    return shape;
}

void gpu_sweep(engine *self, const sweep_matrix *matrix, const sweep_pass *pass) {
    if (pass->is_restart)
        sweep_in<double, double, true>(self, matrix, pass);
    else if (pass->gathered.is_float)
        sweep_in<float, float, false>(self, matrix, pass);
    else if (pass->u.is_float)
        sweep_in<double, float, false>(self, matrix, pass);
    else
        sweep_in<double, double, false>(self, matrix, pass);
}
