/* Large products from several threads at once, as the lanes and the tiles make them, are all exact. */
#include "check.h"
#include "stats/matrix.h"

#include <stdatomic.h>

/* Too large for the kernels that OpenBLAS has for small matrices, which take no buffer. */
enum { THREADS = 4, SIZE = 104, PRODUCTS = 2000 };

static void multiply_again_and_again(void *wrong, int64_t begin, int64_t end, int thread) {
    algebra memory = {.busy_threads = THREADS};
    const double factor = (double)end;
    const matrix left = scaled_identity(&memory, SIZE, factor), right = scaled_identity(&memory, SIZE, 1),
                 sum = zero_matrix(&memory, SIZE, SIZE);
    (void)begin, (void)thread;
    for (int i = 0; i < PRODUCTS; i++)
        add_product(&memory, left, right, sum);
    *(atomic_int *)wrong += sum_of_squares(sum) != SIZE * (factor * PRODUCTS) * (factor * PRODUCTS);
    algebra_release(&memory, NULL);
}

int main(void) {
    thread_pool *pool = pool_new(THREADS);
    atomic_int wrong = 0;
    parallel_for(pool, THREADS, 1, multiply_again_and_again, &wrong);
    CHECK(wrong == 0);
    pool_free(pool);
    return finish_checks();
}
