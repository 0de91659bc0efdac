/* Random draws, and steps that treat each cluster's rows apart. */
#ifndef FEREG_DEVICE_STEPS_RESAMPLING_H
#define FEREG_DEVICE_STEPS_RESAMPLING_H

#include "device/steps/step.h"

/* The nth number of a stream of SplitMix64. */
PORTABLE uint64_t random_bits(uint64_t key, uint64_t n) {
    return mix_bits(key + n * 0x9e3779b97f4a7c15ULL);
}

/* Each row's value, which is 1 if `values` is absent, times its cluster's factor. */
typedef struct {
    doubles values, factors;
    ints cluster;
    doubles out;
} scale_by_cluster_step;

STEP(scale_by_cluster) {
    s->out.at[i] = at_or_one(s->values, i) * s->factors.at[s->cluster.at[i]];
}

#define FOR_EACH_RESAMPLING_STEP(X) X(scale_by_cluster, 1)

#endif
