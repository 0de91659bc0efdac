#include "session/fit/derived.h"

#include <assert.h>
#include <string.h>

model bare_model(const model *whole) {
    model bare = *whole;
    model_options *options = &bare.options;
    bare.notes = (note_list){0};
    options->tests = options->combinations = options->bootstrapped = (text_list){0};
    options->first_stage = options->iv_tests = options->decompose = false;
    options->binscatter = NULL;
    return bare;
}

void regress_on_instruments(regressors *columns, int outcome) {
    regressor *all = (regressor *)columns->columns, *endogenous = all + 1 + columns->exogenous;
    assert(outcome == 0 || (all + outcome >= endogenous && all + outcome < endogenous + columns->endogenous));
    all[0] = all[outcome];
    memmove(endogenous, endogenous + columns->endogenous, (size_t)columns->instruments * sizeof *all);
    columns->count -= columns->endogenous;
    columns->exogenous += columns->instruments;
    columns->endogenous = columns->instruments = 0;
    columns->notes = (note_list){0};
}
