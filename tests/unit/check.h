/* Assertions for the unit tests. Each test file is a program that ends with `return finish_checks();`. */
#ifndef FEREG_TESTS_CHECK_H
#define FEREG_TESTS_CHECK_H

#include <math.h>
#include <stdbool.h>
#include <stdio.h>

static int checks_made, checks_failed;

static inline bool record_check(bool holds, const char *file, int line, const char *claim) {
    checks_made++;
    if (!holds) {
        checks_failed++;
        fprintf(stderr, "%s:%d: failed: %s\n", file, line, claim);
    }
    return holds;
}

static inline bool record_near(double got, double want, double bound, const char *file, int line,
                               const char *claim) {
    bool holds = record_check(fabs(got - want) <= bound, file, line, claim);
    if (!holds)
        fprintf(stderr, "  got %.17g, want %.17g within %.3g\n", got, want, bound);
    return holds;
}

/* Both give whether the check held. */
#define CHECK(claim) record_check((claim), __FILE__, __LINE__, #claim)
#define CHECK_NEAR(got, want, bound) record_near((got), (want), (bound), __FILE__, __LINE__, #got)

static inline int finish_checks(void) {
    printf("%d of %d checks hold\n", checks_made - checks_failed, checks_made);
    return checks_failed > 0 || checks_made == 0;
}

#endif
