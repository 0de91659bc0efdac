#include "tests.h"

#include "numbers.h"

#include <math.h>

enum { MOST_IV_TESTS = 4 };

shown_tests list_tests(const styled_result *model, int digits) {
    const fereg_result *result = model->result;
    shown_test *first = NEW_ARRAY(model->memory, result->test_count + MOST_IV_TESTS, shown_test),
               *next = first;
    for (size_t i = 0; i < result->test_count; i++) {
        const fereg_test *test = &result->tests[i];
        *next++ =
            (shown_test){"Test", "F", test->hypothesis, test->df, test->f_statistic, test->p_value, NULL};
    }
    const fereg_iv_tests *iv = result->iv_tests;
    const bool is_iid = result->vcov_type == FEREG_VCOV_IID;
    if (iv && iv->overidentification_df > 0)
        *next++ =
            (shown_test){is_iid ? "Sargan" : "Hansen", is_iid ? "NR²" : "J", .df = iv->overidentification_df,
                         iv->overidentification, iv->overidentification_p_value};
    if (iv)
        *next++ = (shown_test){"Endogeneity", "F", .statistic = iv->endogeneity_f, iv->endogeneity_p_value};
    if (iv && iv->has_one_endogenous) {
        *next++ = (shown_test){
            "Anderson-Rubin", "F", .statistic = iv->anderson_rubin_f, iv->anderson_rubin_p_value,
            intervals_text(model->memory, iv->anderson_rubin_set, iv->anderson_rubin_count, digits)};
        *next++ = (shown_test){"Effective", "F", .statistic = iv->effective_f, NAN};
    }
    return (shown_tests){first, (size_t)(next - first)};
}
