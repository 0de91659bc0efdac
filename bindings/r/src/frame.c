/* R's vectors as an Arrow stream, in the layouts of Arrow's columnar format. All memory is R's own, so the
 * callbacks that release it have nothing to free, and an error in R leaks nothing. */
#include "frame.h"

#include "arrow.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

enum { NAME, FORMAT, METADATA, VALUES, DICTIONARY, IS_ORDERED }; /* the elements of a column */
enum { ORDERED_FLAG = 1, NULLABLE_FLAG = 2 };

static const int64_t MISSING_INT64 = INT64_MIN; /* as in the package bit64 */

/* ---- Memory that lives as long as an external pointer ---- */

static SEXP keep(SEXP owner, SEXP object) {
    R_SetExternalPtrProtected(owner, Rf_cons(object, R_ExternalPtrProtected(owner)));
    return object;
}

static void *zeros(SEXP owner, int64_t count, size_t size) {
    const size_t bytes = (size_t)count * size;
    return memset(RAW(keep(owner, Rf_allocVector(RAWSXP, (R_xlen_t)bytes + 1))), 0, bytes);
}

static void release_schema(struct ArrowSchema *schema) {
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array) {
    array->release = NULL;
}

static void release_stream(struct ArrowArrayStream *stream) {
    stream->release = NULL;
}

static struct ArrowSchema *new_schema(SEXP owner, const char *name, const char *format) {
    struct ArrowSchema *schema = zeros(owner, 1, sizeof *schema);
    *schema = (struct ArrowSchema){format, name, .flags = NULLABLE_FLAG, .release = release_schema};
    return schema;
}

/* It has the buffer of validity alone, and room for two more. */
static struct ArrowArray *new_array(SEXP owner, int64_t length) {
    struct ArrowArray *array = zeros(owner, 1, sizeof *array);
    *array = (struct ArrowArray){length, .n_buffers = 1, .buffers = zeros(owner, 3, sizeof(void *)),
                                 .release = release_array};
    return array;
}

/* ---- Arrays ---- */

static void add_buffer(struct ArrowArray *array, const void *buffer) {
    array->buffers[array->n_buffers++] = buffer;
}

static void mark_missing(SEXP owner, struct ArrowArray *array, int64_t row) {
    const int64_t bytes = array->length / 8 + 1;
    if (array->null_count++ == 0)
        array->buffers[0] = memset(zeros(owner, bytes, 1), 0xff, (size_t)bytes);
    ((uint8_t *)array->buffers[0])[row / 8] &= (uint8_t) ~(1 << row % 8);
}

static void add_integers(SEXP owner, struct ArrowArray *array, const int *values) {
    for (int64_t row = 0; row < array->length; row++)
        if (values[row] == NA_INTEGER)
            mark_missing(owner, array, row);
    add_buffer(array, values);
}

static void add_long_integers(SEXP owner, struct ArrowArray *array, const int64_t *values) {
    for (int64_t row = 0; row < array->length; row++)
        if (values[row] == MISSING_INT64)
            mark_missing(owner, array, row);
    add_buffer(array, values);
}

static void add_truths(SEXP owner, struct ArrowArray *array, const int *values) {
    uint8_t *bits = zeros(owner, array->length / 8 + 1, 1);
    for (int64_t row = 0; row < array->length; row++)
        if (values[row] == NA_LOGICAL)
            mark_missing(owner, array, row);
        else if (values[row])
            bits[row / 8] |= (uint8_t)(1 << row % 8);
    add_buffer(array, bits);
}

static void add_microseconds(SEXP owner, struct ArrowArray *array, const double *seconds) {
    int64_t *counts = zeros(owner, array->length, sizeof *counts);
    for (int64_t row = 0; row < array->length; row++) {
        const double whole = floor(seconds[row]);
        counts[row] = fabs(whole) < 9e12 ? (int64_t)whole * 1000000 + llround((seconds[row] - whole) * 1e6)
                                         : MISSING_INT64;
    }
    add_long_integers(owner, array, counts);
}

/* NA becomes the empty text, which is missing. */
static void add_texts(SEXP owner, struct ArrowArray *array, const SEXP *texts) {
    int64_t *offsets = zeros(owner, array->length + 1, sizeof *offsets);
    for (int64_t row = 0; row < array->length; row++)
        offsets[row + 1] = offsets[row] + (texts[row] == NA_STRING ? 0 : LENGTH(texts[row]));
    char *bytes = zeros(owner, offsets[array->length], 1);
    for (int64_t row = 0; row < array->length; row++)
        memcpy(bytes + offsets[row], CHAR(texts[row]), (size_t)(offsets[row + 1] - offsets[row]));
    add_buffer(array, offsets);
    add_buffer(array, bytes);
}

static struct ArrowArray *array_of(SEXP owner, const char *format, SEXP values, int64_t length, bool copies) {
    struct ArrowArray *array = new_array(owner, length);
    if (Rf_isNull(values))
        return array;
    if (Rf_isString(values))
        add_texts(owner, array, STRING_PTR_RO(values));
    else if (Rf_isLogical(values))
        add_truths(owner, array, LOGICAL_RO(values));
    else if (strncmp(format, "tsu", 3) == 0)
        add_microseconds(owner, array, REAL_RO(values));
    else if (copies)
        return array_of(owner, format, keep(owner, Rf_duplicate(values)), length, false);
    else if (TYPEOF(values) == INTSXP)
        add_integers(owner, array, INTEGER_RO(values));
    else if (strcmp(format, "l") == 0)
        add_long_integers(owner, array, DATAPTR_RO(values));
    else
        add_buffer(array, REAL_RO(values));
    return array;
}

/* ---- The stream ---- */

typedef struct {
    struct ArrowSchema *schema;
    struct ArrowArray *batch;
} contents;

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    *schema = *((const contents *)stream->private_data)->schema;
    return 0;
}

/* The batch is moved out, and what is left of it marks the end. */
static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *next) {
    struct ArrowArray *batch = ((contents *)stream->private_data)->batch;
    *next = *batch;
    batch->release = NULL;
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    (void)stream;
    return NULL;
}

/* The text is kept on its own, as data.table can change even the vector of names in place. */
static const char *text_in(SEXP owner, SEXP column, int element) {
    return CHAR(keep(owner, STRING_ELT(VECTOR_ELT(column, element), 0)));
}

static void add_column(SEXP owner, contents *frame, SEXP column, bool copies) {
    struct ArrowSchema *field =
        new_schema(owner, text_in(owner, column, NAME), text_in(owner, column, FORMAT));
    struct ArrowArray *array =
        array_of(owner, field->format, VECTOR_ELT(column, VALUES), frame->batch->length, copies);
    SEXP levels = VECTOR_ELT(column, DICTIONARY);
    field->metadata = (const char *)RAW(VECTOR_ELT(column, METADATA));
    if (!Rf_isNull(levels)) {
        field->dictionary = new_schema(owner, "", "U");
        field->flags |= Rf_asLogical(VECTOR_ELT(column, IS_ORDERED)) ? ORDERED_FLAG : 0;
        array->dictionary = array_of(owner, "U", levels, XLENGTH(levels), false);
    }
    frame->schema->children[frame->schema->n_children++] = field;
    frame->batch->children[frame->batch->n_children++] = array;
}

SEXP frame_stream(SEXP columns, SEXP rows, SEXP metadata, SEXP copies) {
    SEXP owner = PROTECT(R_MakeExternalPtr(NULL, R_NilValue, R_NilValue));
    keep(owner, columns);
    contents *frame = zeros(owner, 1, sizeof *frame);
    frame->schema = new_schema(owner, "", "+s");
    frame->schema->metadata = (const char *)RAW(keep(owner, metadata));
    frame->schema->children = zeros(owner, XLENGTH(columns), sizeof(void *));
    frame->batch = new_array(owner, Rf_asInteger(rows));
    frame->batch->children = zeros(owner, XLENGTH(columns), sizeof(void *));
    for (R_xlen_t i = 0; i < XLENGTH(columns); i++)
        add_column(owner, frame, VECTOR_ELT(columns, i), Rf_asLogical(copies));
    struct ArrowArrayStream *stream = zeros(owner, 1, sizeof *stream);
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, frame};
    R_SetExternalPtrAddr(owner, stream);
    UNPROTECT(1);
    return owner;
}
