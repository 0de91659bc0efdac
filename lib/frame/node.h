/* A column of a frame. The code calls it a node, as a computed column points to those that it is computed
 * from, and to tell it from a column of the file or of a regression.
 *
 * A node gives numbers, or else it is a factor, which gives codes and can say what level each stands for.
 * Its users need not know where these come from: each kind of node is a file in kinds/ with one table of
 * functions, a node_kind.
 *
 * A node is *made* from the file's header alone. Equal nodes are made only once, so a node's address stands
 * for its values, and what has been learnt about it serves every model. It is *resolved* when a model first
 * needs it, once the rows have been read; that is where a kind makes any pass over all rows. From then on it
 * may be *read* from many threads at once. Computed numbers are never stored. They are worked out a batch of
 * rows at a time, so that each operation is a plain loop over values that are in the cache. */
#ifndef FEREG_FRAME_NODE_H
#define FEREG_FRAME_NODE_H

#include "base/region.h"
#include "io/table.h"
#include "io/typed/times.h"

typedef struct frame frame;
typedef struct node node;

/* Some of the table's rows: those that `list` has from `first` on or, without a list, those rows themselves.
 * A listed row of -1 has only missing values. */
typedef struct {
    const int32_t *list;
    int64_t first, count;
} row_range;

static inline int64_t row_at(row_range rows, int64_t i) {
    return rows.list ? rows.list[rows.first + i] : rows.first + i;
}

enum { BATCH_ROWS = 256, ROW_GRAIN = 1 << 15 }; /* the rows that are read at once, and that a thread takes */

/* For a loop that picks the cells of listed rows from an array, and has come to the ith. Such rows mostly lie
 * in runs that are too short for the processor to foresee. */
static inline void prefetch_listed(const void *cells, size_t size, row_range rows, int64_t i) {
    enum { EVERY = 8, AHEAD = 128 };
    if (i % EVERY == 0 && i + AHEAD < rows.count)
        __builtin_prefetch((const char *)cells + row_at(rows, i + AHEAD) * (int64_t)size);
}

/* What a column's values are, beyond doubles or codes. All zero means plain numbers, or levels of them. */
typedef struct {
    time_scale time;                 /* if the numbers count dates or times */
    const fereg_error *number_fault; /* why the file's cells cannot be taken as numbers */
    bool is_float;                   /* the numbers were stored in single precision */
    bool is_text, is_logical;        /* as in table_column */
    bool is_ordered;                 /* the file says in which order the levels rise */
    bool codes_round_numbers;        /* so rows of one level may differ in their numbers */
    bool counts_written_dates;       /* which were text, so that no user knows those counts */
} value_type;

/* Where a node's value in a row comes from: its inputs' values in that row, their values in other rows, or
 * the file. */
typedef enum { FROM_SAME_ROW, FROM_OTHER_ROWS, FROM_FILE } value_origin;

/* What a derivative is taken in: a node's numbers, or with `is_relative` their logarithm. */
typedef struct {
    const node *variable;
    bool is_relative;
} direction_of_change;

/* A kind with more to remember than `node` holds has a struct of its own that begins with one. Any function
 * that a kind has no use for is NULL. */
typedef struct {
    size_t size; /* of that struct */
    value_origin origin;
    bool resolves_inputs; /* `resolve` does so for those that it needs; otherwise both are resolved first */

    /* Tells two nodes apart where their inputs and keys are equal. */
    bool (*same)(const node *a, const node *b);
    value_type (*type)(const node *self);
    /* A factor's sets `range`, and `codes` unless it has read_codes. */
    fereg_status (*resolve)(frame *data, node *self, fereg_error *error);
    /* Frees what is neither in the frame's memory nor from allocate_codes. */
    void (*release)(node *self);

    /* For at most BATCH_ROWS rows. A kind without this function is a factor. */
    void (*read_numbers)(const node *self, row_range rows, double *out);
    /* As read_roughly, for a kind that can save time so. */
    void (*read_roughly)(const node *self, row_range rows, double *out);
    /* As read_slopes. A kind without this function is flat but for jumps. */
    bool (*read_slopes)(const node *self, direction_of_change along, row_range rows, double *out);

    void (*read_codes)(const node *self, row_range rows, int32_t *out);
    /* Without these three, a level's number is its code, it is called as that number is written, and the
     * levels rise with their codes. */
    double (*level_number)(const node *self, int32_t code);
    const char *(*level_label)(const node *self, int32_t code, label_buffer *room);
    fereg_status (*sort_levels)(const node *self, int32_t *codes, int32_t count, fereg_error *error);
    /* For a factor that is computed from its left input's numbers, if it is not by `level_number`. */
    int32_t (*code_of_number)(const node *self, double number);
} node_kind;

struct node {
    /* These four say which node it is. */
    const node_kind *kind;
    node *left, *right; /* its inputs; either may be NULL */
    uint64_t key;       /* whatever else it depends on: an operation, a constant, a place in the file */

    const char *name; /* for messages; NULL for a part of an expression */
    int id;           /* from 0, in the order of making */

    /* Of a factor. The codes are in [0, range), or -1 where it is missing; some may be unused. */
    int32_t range;
    const int32_t *codes; /* for each row of the table */
    int32_t *ranks;       /* of each code in sorted order, after rank_codes */

    bool is_resolved;
    enum { GAPS_UNKNOWN, HAS_GAPS, HAS_NO_GAPS } gaps;
    fereg_error *fault; /* remembered, as it may have taken a pass to find */
    node *next_in_bucket;
};

enum { NODE_BUCKETS = 1024, REMEMBERED_SELECTIONS = 8 };

struct frame {
    const table_header *header;
    const run_context *context;
    const table *rows; /* NULL until frame_attach */
    column_uses *uses;
    region *memory;
    node *buckets[NODE_BUCKETS];
    int node_count;
    struct selection *selections[REMEMBERED_SELECTIONS]; /* the latest first */
    int64_t splits_made;
};

/* ---- For a kind's own use ---- */

/* The node that equals `wanted`, which is copied if there is none yet. NULL when memory runs out. */
node *intern_node(frame *data, const node *wanted);
void free_nodes(frame *data);

/* For a key that holds another node, which may be NULL, beside a number. */
static inline uint64_t key_with(const node *other, int32_t number) {
    return (uint64_t)(other ? other->id + 1 : 0) << 32 | (uint32_t)number;
}

/* Gives a factor its array of codes, for the caller to fill. NULL when memory runs out. */
int32_t *allocate_codes(const frame *data, node *factor);

/* The `read_numbers` of a node that has those of its left input. */
void read_input(const node *self, row_range rows, double *out);

/* A number as the label of a level. */
const char *number_label(double number, label_buffer *room);

/* ---- Any node ---- */

static inline bool is_factor(const node *value) {
    return !value->kind->read_numbers;
}

static inline bool is_stored(const node *value) {
    return value->kind->origin == FROM_FILE;
}

/* It is known once the rows are attached, even for a node that cannot be resolved. Only the scale of dates
 * that were read from text has to wait for that. */
value_type type_of(const node *value);

/* Fails with FEREG_BAD_DATA if the table cannot give the node. NULL is allowed. */
fereg_status resolve_node(frame *data, node *value, fereg_error *error);

/* A missing value is NaN, and a factor gives its codes. */
void read_numbers(const node *resolved, row_range rows, double *out);

/* For at most BATCH_ROWS rows, numbers that are missing or infinite just where the node's are, but may else
 * be off by some thousands. That is all that the choice of rows needs, and spares it the logarithms. */
void read_roughly(const node *resolved, row_range rows, double *out);

typedef void (*number_reader)(const node *resolved, row_range rows, double *out); /* either of those */

/* The exact derivative, for at most BATCH_ROWS rows. False, with nothing written, if it is 0 whatever the
 * row. */
bool read_slopes(const node *resolved, direction_of_change along, row_range rows, double *out);

/* Whether any row's value is missing or infinite. */
bool has_gaps(frame *data, node *resolved);

/* ---- Factors that are resolved ---- */

void read_codes(const node *factor, row_range rows, int32_t *out);

/* For at most BATCH_ROWS rows, the number that a table has for each one's code, or NaN where it has none. */
void read_by_code(const node *factor, const double *of_code, row_range rows, double *out);

/* The label lives as long as both the frame and `room`. The number is NaN if the level is none. */
const char *code_label(const node *factor, int32_t code, label_buffer *room);
double code_number(const node *factor, int32_t code);

/* The codes that some rows have, sorted, in an array from malloc. `kept`, if given, says which rows count. */
fereg_status sorted_used_codes(frame *data, const node *factor, row_range rows, const uint8_t *kept,
                               int32_t **codes, int32_t *count, fereg_error *error);
fereg_status sort_codes(const node *factor, int32_t *rising, int32_t count, fereg_error *error);
fereg_status rank_codes(node *factor, fereg_error *error);

/* ---- Variables ----
 *
 * A variable is a column of the file, whether it is read as numbers or as levels, or else a node that comes
 * from other rows, as a lag does: that may be held fixed while the row's own value moves. Lists of `inputs`
 * end with NULL. */

typedef enum { READS_NOTHING, READS_VARIABLE, READS_OTHERS, READS_BOTH } variable_use;

/* `variable` may be any node, such as a ratio; the columns within it then do not count as others. */
variable_use use_of_variable(const node *const *inputs, const node *variable);

/* The variable that they all are functions of; NULL if they read none, or several. */
const node *only_variable(const node *const *inputs);

#endif
