#include "base/settings.h"

const char *const DEVICE_NAMES[] = {"auto", "gpu", "cpu", NULL};
const char *const PRECISION_NAMES[] = {"double", "single", "mixed", "both", NULL};
const char *const FAMILY_NAMES[] = {"gaussian", "poisson", "logit", "probit", NULL};
const char *const VCOV_NAMES[] = {"default",    "iid",       "robust", "cluster", "driscoll-kraay",
                                  "newey-west", "jackknife", "conley", "hc2",     "hc3",
                                  NULL};
