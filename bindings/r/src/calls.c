/* The library's calls, for R.
 *
 * An error in R is a longjmp, which must not pass through the library. So its callbacks write to streams of
 * C, or call R within R_ToplevelExec, and what it allocates belongs to an external pointer. For the same
 * reason Ctrl-C is not asked for during a call: the library watches the flag that R sets, and R acts on that
 * flag afterwards. A call that fails gives a list of class "failure", which checked() raises. */
#define _POSIX_C_SOURCE 200809L
#include "frame.h"

#include <R_ext/GraphicsEngine.h> /* declares R_interrupts_pending */
#include <R_ext/Rdynload.h>
#include <fereg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Texts and failures ---- */

static void *or_error(void *allocated) {
    if (!allocated)
        Rf_error("out of memory");
    return allocated;
}

static SEXP printable(const char *text) {
    char *valid = or_error(fereg_printable(text));
    SEXP element = Rf_mkCharCE(valid, CE_UTF8);
    free(valid);
    return element;
}

static SEXP named_list(const char **names) {
    return Rf_mkNamed(VECSXP, names);
}

static SEXP failure_of(const fereg_error *error) {
    SEXP failure = PROTECT(named_list((const char *[]){"message", "excerpt", "caret", "is_usage", ""}));
    const int caret = *error->excerpt ? fereg_text_width(error->excerpt, (size_t)error->caret) : 0;
    SET_VECTOR_ELT(failure, 0, Rf_ScalarString(printable(error->message)));
    SET_VECTOR_ELT(failure, 1, Rf_ScalarString(printable(error->excerpt)));
    SET_VECTOR_ELT(failure, 2, Rf_ScalarInteger(caret));
    SET_VECTOR_ELT(failure, 3, Rf_ScalarLogical(error->status == FEREG_BAD_USAGE));
    Rf_classgets(failure, PROTECT(Rf_mkString("failure")));
    UNPROTECT(2);
    return failure;
}

/* ---- Output and notes, gathered in memory ---- */

typedef struct {
    FILE *stream;
    char *bytes;
    size_t size;
    bool lacks_memory;
} gathered;

static bool gather(gathered *text, const char *bytes, size_t size) {
    if (!text->stream)
        text->stream = open_memstream(&text->bytes, &text->size);
    text->lacks_memory |= !text->stream || fwrite(bytes, 1, size, text->stream) != size;
    return !text->lacks_memory;
}

/* A raw vector of all that was gathered. It leaves `text` empty. */
static SEXP take_bytes(gathered *text) {
    const bool has_failed = (text->stream && fclose(text->stream) != 0) || text->lacks_memory;
    const gathered taken = *text;
    *text = (gathered){0};
    SEXP bytes = Rf_allocVector(RAWSXP, (R_xlen_t)taken.size);
    if (taken.size > 0)
        memcpy(RAW(bytes), taken.bytes, taken.size);
    free(taken.bytes);
    return has_failed ? or_error(NULL) : bytes;
}

/* What the callbacks of a session or a report receive. Each note is a line, after its severity's digit. */
typedef struct {
    gathered output, notes;
    fereg_report *report;
    SEXP last_rows;    /* the end of a pairlist that gets an element for each result */
    double rows_left;  /* that may still be kept of fitted values, and as many of residuals */
    fereg_error error; /* why a callback stopped the run */
} receiver;

static bool receive_bytes(const char *bytes, size_t size, void *user) {
    return gather(&((receiver *)user)->output, bytes, size);
}

static void receive_note(const fereg_note *note, void *user) {
    gathered *notes = &((receiver *)user)->notes;
    char *text = fereg_printable(note->text);
    notes->lacks_memory |= !text;
    if (text && gather(notes, &"0123"[note->severity], 1) && gather(notes, text, strlen(text)))
        gather(notes, "\n", 1);
    free(text);
}

static fereg_status open_report(receiver *to, const fereg_settings *settings, fereg_error *error) {
    return fereg_report_open(settings, &(fereg_destination){receive_bytes, receive_note, to}, &to->report,
                             error);
}

/* What a call gives to R: the output, the notes, and either `value` or the failure. */
static SEXP outcome_of(receiver *to, fereg_status status, const fereg_error *error, SEXP value) {
    fereg_report_close(to->report);
    to->report = NULL;
    SEXP outcome = PROTECT(named_list((const char *[]){"output", "notes", "value", ""}));
    SET_VECTOR_ELT(outcome, 0, take_bytes(&to->output));
    SET_VECTOR_ELT(outcome, 1, take_bytes(&to->notes));
    SET_VECTOR_ELT(outcome, 2, status == FEREG_OK ? value : failure_of(error));
    R_CheckUserInterrupt();
    UNPROTECT(1);
    return outcome;
}

/* ---- Options ---- */

/* A list with a list for each option. */
static SEXP list_options(void) {
    R_xlen_t count = 0;
    while (fereg_option_at((size_t)count).name)
        count++;
    SEXP options = PROTECT(Rf_allocVector(VECSXP, count));
    for (R_xlen_t i = 0; i < count; i++) {
        const fereg_option option = fereg_option_at((size_t)i);
        SEXP row = SET_VECTOR_ELT(
            options, i,
            named_list((const char *[]){"name", "value_name", "group", "is_per_model", "is_repeatable", ""}));
        SET_VECTOR_ELT(row, 0, Rf_mkString(option.name));
        SET_VECTOR_ELT(row, 1, Rf_mkString(option.value_name ? option.value_name : ""));
        SET_VECTOR_ELT(row, 2, Rf_mkString(option.group));
        SET_VECTOR_ELT(row, 3, Rf_ScalarLogical(option.is_per_model));
        SET_VECTOR_ELT(row, 4, Rf_ScalarLogical(option.is_repeatable));
    }
    UNPROTECT(1);
    return options;
}

/* The pointer is made first, so that no error in R can lose what it is then given. */
static SEXP new_handle(R_CFinalizer_t finalizer, SEXP kept) {
    SEXP handle = PROTECT(R_MakeExternalPtr(NULL, R_NilValue, kept));
    R_RegisterCFinalizer(handle, finalizer);
    UNPROTECT(1);
    return handle;
}

static void free_settings(SEXP handle) {
    fereg_settings_free(R_ExternalPtrAddr(handle));
}

/* A flag's value is NA. */
static SEXP new_settings(SEXP names, SEXP values) {
    SEXP handle = PROTECT(new_handle(free_settings, R_NilValue));
    fereg_settings *settings = or_error(fereg_settings_new());
    R_SetExternalPtrAddr(handle, settings);
    fereg_error error;
    fereg_status status = FEREG_OK;
    for (R_xlen_t i = 0; status == FEREG_OK && i < XLENGTH(names); i++) {
        SEXP value = STRING_ELT(values, i);
        status = fereg_settings_set(settings, CHAR(STRING_ELT(names, i)),
                                    value == NA_STRING ? NULL : CHAR(value), &error);
    }
    UNPROTECT(1);
    return status == FEREG_OK ? handle : failure_of(&error);
}

/* ---- Each result of a run ---- */

typedef struct {
    receiver *to;
    const fereg_result *result;
} delivery;

static void get_rows(SEXP rows, const fereg_result *result) {
    fereg_error error;
    double *fitted = REAL(SET_VECTOR_ELT(rows, 0, Rf_allocVector(REALSXP, result->input_rows)));
    double *residuals = REAL(SET_VECTOR_ELT(rows, 1, Rf_allocVector(REALSXP, result->input_rows)));
    if (fereg_get_fitted(result, fitted, &error) != FEREG_OK ||
        fereg_get_residuals(result, residuals, &error) != FEREG_OK) {
        SET_VECTOR_ELT(rows, 0, failure_of(&error));
        SET_VECTOR_ELT(rows, 1, VECTOR_ELT(rows, 0));
    }
}

/* Adds NULL, or a list of the fitted values and the residuals, each of which may be a failure. */
static void keep_rows(void *state) {
    receiver *to = ((delivery *)state)->to;
    const fereg_result *result = ((delivery *)state)->result;
    to->last_rows = SETCDR(to->last_rows, Rf_cons(R_NilValue, R_NilValue));
    if (result->error || to->rows_left <= 0)
        return;
    to->rows_left -= (double)result->input_rows;
    get_rows(SETCAR(to->last_rows, named_list((const char *[]){"fitted", "residuals", ""})), result);
}

static bool receive_result(const fereg_result *result, void *user) {
    receiver *to = user;
    if (R_ToplevelExec(keep_rows, &(delivery){to, result}))
        return fereg_report_add(to->report, result, NULL, FEREG_ALONE, &to->error) == FEREG_OK;
    to->error =
        (fereg_error){.status = FEREG_NO_MEMORY,
                      .message = "out of memory for the residuals; keep_rows = FALSE leaves them out"};
    return false;
}

/* ---- Sessions ---- */

typedef struct {
    fereg_session *session;
    receiver to;
} open_data;

static void free_session(SEXP handle) {
    open_data *data = R_ExternalPtrAddr(handle);
    if (data)
        fereg_session_close(data->session);
    free(data);
    R_ClearExternalPtr(handle);
    R_SetExternalPtrProtected(handle, R_NilValue);
}

static SEXP close_session(SEXP handle) {
    free_session(handle);
    return R_NilValue;
}

/* The source is a path, or an external pointer to an Arrow stream. */
static SEXP open_session(SEXP source, SEXP settings) {
    void *origin =
        Rf_isString(source) ? (void *)Rf_translateChar(STRING_ELT(source, 0)) : R_ExternalPtrAddr(source);
    if (!origin)
        Rf_error("the stream has been released");
    SEXP handle = PROTECT(new_handle(free_session, source));
    open_data *data = or_error(calloc(1, sizeof *data));
    R_SetExternalPtrAddr(handle, data);
    const fereg_callbacks callbacks = {receive_result, NULL, receive_note, &data->to, &R_interrupts_pending};
    const fereg_settings *given = R_ExternalPtrAddr(settings);
    fereg_error error;
    const fereg_status status =
        Rf_isString(source) ? fereg_session_open(origin, given, &callbacks, &data->session, &error)
                            : fereg_session_open_arrow(origin, given, &callbacks, &data->session, &error);
    SEXP outcome = outcome_of(&data->to, status, &error, handle);
    UNPROTECT(1);
    return outcome;
}

static open_data *data_of(SEXP handle) {
    if (!R_ExternalPtrAddr(handle))
        Rf_error("the session is closed, or was opened in another process; fereg_session() opens one");
    return R_ExternalPtrAddr(handle);
}

static SEXP list_columns(SEXP handle) {
    const fereg_session *session = data_of(handle)->session;
    SEXP names = PROTECT(Rf_allocVector(STRSXP, (R_xlen_t)fereg_session_column_count(session)));
    for (R_xlen_t i = 0; i < XLENGTH(names); i++)
        SET_STRING_ELT(names, i, printable(fereg_session_column(session, (size_t)i).name));
    UNPROTECT(1);
    return names;
}

static void free_plan(SEXP handle) {
    fereg_plan_free(R_ExternalPtrAddr(handle));
}

static fereg_status add_formulas(fereg_plan *plan, SEXP formulas, SEXP settings, fereg_error *error) {
    fereg_status status = FEREG_OK;
    for (R_xlen_t i = 0; status == FEREG_OK && i < XLENGTH(formulas); i++)
        status = fereg_plan_add_with(plan, CHAR(STRING_ELT(formulas, i)), R_ExternalPtrAddr(settings), NULL,
                                     error);
    return status;
}

/* The output is a line of JSON for each result, and the value a pairlist of their rows. */
static SEXP run_formulas(SEXP handle, SEXP formulas, SEXP settings, SEXP json_settings, SEXP most_rows) {
    open_data *data = data_of(handle);
    SEXP plan = PROTECT(new_handle(free_plan, R_NilValue)), rows = PROTECT(Rf_cons(R_NilValue, R_NilValue));
    R_SetExternalPtrAddr(plan, or_error(fereg_plan_new()));
    data->to = (receiver){.last_rows = rows, .rows_left = Rf_asReal(most_rows)};
    fereg_error error;
    fereg_status status = add_formulas(R_ExternalPtrAddr(plan), formulas, settings, &error);
    if (status == FEREG_OK)
        status = open_report(&data->to, R_ExternalPtrAddr(json_settings), &error);
    if (status == FEREG_OK)
        status = fereg_session_run(data->session, R_ExternalPtrAddr(plan), &error);
    SEXP outcome = outcome_of(&data->to, status, data->to.error.status ? &data->to.error : &error, CDR(rows));
    UNPROTECT(2);
    return outcome;
}

/* ---- Tables and figures ---- */

static fereg_status add_json(fereg_report *report, SEXP json, SEXP settings, fereg_layout layout,
                             fereg_error *error) {
    fereg_result *result;
    fereg_status status = fereg_result_from_json(CHAR(json), (size_t)LENGTH(json), &result, error);
    if (status == FEREG_OK)
        status = fereg_report_add(report, result, Rf_isNull(settings) ? NULL : R_ExternalPtrAddr(settings),
                                  layout, error);
    fereg_result_free(result);
    return status;
}

/* The figure takes the place of the tables that were written before it. */
static fereg_status draw(receiver *to, fereg_error *error) {
    if (to->output.stream)
        rewind(to->output.stream);
    return fereg_report_draw(to->report, &(fereg_destination){receive_bytes, receive_note, to}, error);
}

/* `own_settings` has NULL or settings for each result. */
static SEXP write_report(SEXP jsons, SEXP settings, SEXP own_settings, SEXP is_alone, SEXP width,
                         SEXP draws) {
    const fereg_layout layout = Rf_asLogical(is_alone) ? FEREG_ALONE : FEREG_SIDE_BY_SIDE;
    const int characters = Rf_asInteger(width);
    receiver to = {0};
    fereg_error error;
    fereg_status status = open_report(&to, R_ExternalPtrAddr(settings), &error);
    if (status == FEREG_OK)
        fereg_report_set_width(to.report, characters);
    for (R_xlen_t i = 0; status == FEREG_OK && i < XLENGTH(jsons); i++)
        status = add_json(to.report, STRING_ELT(jsons, i), VECTOR_ELT(own_settings, i), layout, &error);
    if (status == FEREG_OK)
        status = fereg_report_flush(to.report, &error);
    if (status == FEREG_OK && Rf_asLogical(draws))
        status = draw(&to, &error);
    return outcome_of(&to, status, &error, R_NilValue);
}

/* ---- Loading ---- */

#define CALL(name, arguments)                                                                                \
    { #name, (DL_FUNC)(void (*)(void))(name), arguments }

void R_init_feregress(DllInfo *library) {
    static const R_CallMethodDef CALLS[] = {
        CALL(frame_stream, 4), CALL(list_options, 0),  CALL(new_settings, 2),
        CALL(open_session, 2), CALL(close_session, 1), CALL(list_columns, 1),
        CALL(run_formulas, 5), CALL(write_report, 6),  {0}};
    R_registerRoutines(library, NULL, CALLS, NULL, NULL);
    R_useDynamicSymbols(library, FALSE);
}
