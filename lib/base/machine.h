/* What this process may use of the machine, within the limits of its control groups: a container's, or a
 * cluster job's. `root` is the folder that holds proc and sys: "" but in tests. */
#ifndef FEREG_BASE_MACHINE_H
#define FEREG_BASE_MACHINE_H

#include <stdint.h>

/* Bytes that can still be used without swapping or being killed; INT64_MAX if nothing tells. */
int64_t machine_memory_left(const char *root);

/* The cores that the process may run on, or fewer if its quota of CPU time, rounded up, is less. */
int machine_cores(const char *root);

#endif
