/* A *script* is a list of a back end's calls, which one block carries out in turn. A small fit makes a
 * hundred calls that each take less time than a launch, and one launch runs the scripts of many fits. */
#ifndef FEREG_KERNELS_SCRIPT_CUH
#define FEREG_KERNELS_SCRIPT_CUH

#include "one_block.cuh"
#include "steps.cuh"

/* Scripts are counted in pieces of 16 bytes. The longest fits any chip's shared memory. */
using script_piece = int4;
enum { SCRIPT_PIECES = 2048, SCRIPTS_TO_A_LAUNCH = 128 };

/* After the steps' own numbers. */
enum { CALL_COPY = STEP_COUNT, CALL_PASTE, CALL_SUM, CALL_SPLIT, CALL_GRAM, CALL_SWEEP };

/* The call's arguments follow it. */
struct alignas(script_piece) script_line {
    int call, pieces; /* of the whole line */
    step_extent extent;
};

/* Of 4-byte words: zeros if there is no source. Those of a paste follow it in the line. */
struct alignas(script_piece) copy_call {
    ints target, source;
};

struct split_call {
    sort_buffers pairs;
    int bit;
};

struct sweep_call {
    sweep_matrix matrix;
    sweep_pass pass;
};

struct script_list {
    struct {
        records text; /* in the host's pinned memory */
        int pieces;
    } each[SCRIPTS_TO_A_LAUNCH];
};

template <typename Call>
inline __device__ const Call &arguments_of(const script_line *line) {
    return *reinterpret_cast<const Call *>(line + 1);
}

inline __device__ void copy_in_block(int32_t *target, const int32_t *source, int64_t count) {
    for (int64_t at = threadIdx.x; at < count; at += BLOCK_THREADS)
        target[at] = source ? source[at] : 0;
}

#define STEP_IN_BLOCK(name, cost)                                                                            \
    case STEP_##name:                                                                                        \
        for (int64_t item = threadIdx.x; item < count; item += BLOCK_THREADS)                                \
            run_item<name##_item>(&arguments_of<name##_step>(line), item, line->extent);                     \
        return;

inline __device__ void carry_out(const script_line *line) {
    const int64_t count = line->extent.items;
    const auto &copy = arguments_of<copy_call>(line);
    const auto &split = arguments_of<split_call>(line);
    const auto &sweep = arguments_of<sweep_call>(line);
    switch (line->call) {
        FOR_EACH_STEP(STEP_IN_BLOCK)
    case CALL_COPY:
        return copy_in_block(copy.target.at, copy.source.at, count);
    case CALL_PASTE:
        return copy_in_block(copy.target.at, reinterpret_cast<const int32_t *>(&copy + 1), count);
    case CALL_SUM:
        return exclusive_sum_in_block(arguments_of<ints>(line), count);
    case CALL_SPLIT:
        return split_in_block(split.pairs, count, split.bit);
    case CALL_GRAM:
        return gram_in_block(arguments_of<gram_pass>(line));
    default:
        return sweep.pass.gathered.is_float ? sweep_in_block<float>(sweep.matrix, sweep.pass)
                                            : sweep_in_block<double>(sweep.matrix, sweep.pass);
    }
}

/* The script crosses the bus at once, as each line's own wait would be longer than its work. */
static __global__ void __launch_bounds__(BLOCK_THREADS)
    script_kernel(const __grid_constant__ script_list scripts) {
    __shared__ script_piece text[SCRIPT_PIECES];
    const int pieces = scripts.each[blockIdx.x].pieces;
    const auto *source = static_cast<const script_piece *>(scripts.each[blockIdx.x].text.at);
    for (int at = static_cast<int>(threadIdx.x); at < pieces; at += BLOCK_THREADS)
        text[at] = source[at];
    for (int at = 0; at < pieces;) {
        __syncthreads();
        const auto *line = reinterpret_cast<const script_line *>(text + at);
        carry_out(line);
        at += line->pieces;
    }
}

#endif
