/* Debian's serial OpenBLAS hands out its buffers without a lock, so two threads can get the same one, and
 * both get a wrong product. Where that archive is linked, the linker sends its requests through here. */
#include <pthread.h>

#ifdef LOCK_OPENBLAS

void *__real_blas_memory_alloc(int position);
void __real_blas_memory_free(void *buffer);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void *__wrap_blas_memory_alloc(int position) {
    pthread_mutex_lock(&lock);
    void *buffer = __real_blas_memory_alloc(position);
    pthread_mutex_unlock(&lock);
    return buffer;
}

void __wrap_blas_memory_free(void *buffer) {
    pthread_mutex_lock(&lock);
    __real_blas_memory_free(buffer);
    pthread_mutex_unlock(&lock);
}

#endif
