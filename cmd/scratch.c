#include "scratch.h"

#include "output.h"

#include <stdlib.h>

void *or_exit(void *allocated) {
    if (allocated)
        return allocated;
    remove_unfinished_outputs();
    fputs("fereg: out of memory\n", stderr);
    _Exit(1);
}
