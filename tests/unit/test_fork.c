/* A session that has used its threads, and perhaps a GPU, serves a child of fork() and then its parent. */
#include "check.h"
#include "fereg.h"

#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

/* The slope of sales on ndi with effects of state and year, from fixest. */
static const double SLOPE = -0.00684384541298;

static bool keep_slope(const fereg_result *result, void *slope) {
    *(double *)slope = result->error ? NAN : result->coefficients[0].estimate;
    return true;
}

static fereg_status fit_on(fereg_session *session, const char *device) {
    fereg_error error;
    fereg_plan *plan = fereg_plan_new();
    fereg_settings *settings = fereg_settings_new();
    CHECK(fereg_settings_set(settings, "device", device, &error) == FEREG_OK);
    CHECK(fereg_plan_add_with(plan, "sales ~ ndi | state + year", settings, NULL, &error) == FEREG_OK);
    const fereg_status status = fereg_session_run(session, plan, &error);
    fereg_settings_free(settings);
    fereg_plan_free(plan);
    return status;
}

/* Cigar a hundred times over has the same slope, and enough rows to start the threads. */
static FILE *repeat_cigar(void) {
    static char text[1 << 17];
    FILE *source = fopen("data/cigar.csv", "r"), *copy = tmpfile();
    fputs(fgets(text, sizeof text, source), copy);
    const size_t size = fread(text, 1, sizeof text, source);
    for (int i = 0; i < 100; i++)
        fwrite(text, 1, size, copy);
    fclose(source);
    fflush(copy);
    return copy;
}

static void check_child(fereg_session *session, double *slope, bool fits) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        *slope = fits ? NAN : SLOPE;
        const bool has_run =
            !fits || (fit_on(session, "gpu") == FEREG_GPU_FAILURE && fit_on(session, "auto") == FEREG_OK);
        fereg_session_close(session);
        _exit(!(has_run && fabs(*slope - SLOPE) < 1e-10));
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int main(void) {
    FILE *data = repeat_cigar();
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(data));
    double slope = NAN;
    fereg_error error;
    fereg_session *session;
    fereg_settings *settings = fereg_settings_new();
    CHECK(fereg_settings_set(settings, "threads", "4", &error) == FEREG_OK);
    const fereg_callbacks callbacks = {.on_result = keep_slope, .user = &slope};
    if (!CHECK(fereg_session_open(path, settings, &callbacks, &session, &error) == FEREG_OK))
        return finish_checks();
    fit_on(session, "gpu"); /* There may be none. */
    CHECK(fit_on(session, "cpu") == FEREG_OK);
    check_child(session, &slope, false);
    check_child(session, &slope, true);
    slope = NAN;
    CHECK(fit_on(session, "cpu") == FEREG_OK && fabs(slope - SLOPE) < 1e-10);
    fereg_session_close(session);
    fereg_settings_free(settings);
    fclose(data);
    return finish_checks();
}
