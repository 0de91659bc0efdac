/* A model's tests, the user's and those of its instruments, as one list. */
#ifndef FEREG_CMD_FORMATS_TESTS_H
#define FEREG_CMD_FORMATS_TESTS_H

#include "../labels.h"

typedef struct {
    const char *name, *symbol; /* "Hansen" and "J" */
    const char *hypothesis;    /* the user's, or NULL */
    int df;                    /* 0 if it is not reported */
    double statistic, p_value;
    const char *set; /* the values that it accepts, or NULL */
} shown_test;

typedef struct {
    shown_test *tests;
    size_t count;
} shown_tests;

shown_tests list_tests(const styled_result *model, int digits);

#endif
