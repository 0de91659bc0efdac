/* Expressions bound to a table. Equal ones are one node, so a node's address stands for its values, and what
 * has been learnt about it serves every model. */
#ifndef FEREG_FRAME_NODES_H
#define FEREG_FRAME_NODES_H

#include "base/region.h"
#include "formula/terms.h"
#include "frame/frame.h"

typedef enum {
    NODE_OPERATION, /* `op`; an OP_AS_FLOAT or OP_IN rounds if the column `right` is a float */
    NODE_EITHER,    /* `right` if the columns under it are text, and otherwise `left` */
    NODE_PAIRS,     /* the levels `left` and `right` combined */
    NODE_MATCH,     /* the labels of the levels `left` and `right`, compared by `op` */
    NODE_LEVELS,    /* the codes of `column`, or of the whole numbers that `left` gives */
    NODE_FILLED,    /* a column's levels `left`, and one more, `number`, in the rows where `right` is true */
    NODE_LOOKUP,    /* the labels of the levels `left`, compared by `op` with `values` */
    NODE_PANEL,     /* the levels `left` as units and `right` as times; the `right` of an OP_LAG */
    NODE_PERIODS    /* the levels `left` as periods, by the rule that `number` stands for */
} node_kind;

typedef struct node {
    node_kind kind;
    operation op;
    int column;
    double number;
    unsigned __int128 long_whole; /* the exact value of a `number` that a double rounds, or 0 */
    value_list values;            /* of a lookup or an OP_IN */
    struct node *left, *right;

    struct node *next_in_bucket;
    const char *name; /* for messages; NULL for a part of an expression */
    int id;

    /* Set by resolve_node. */
    bool is_resolved;
    int32_t range;
    const table_column *source; /* NULL for the levels of an expression */
    const int32_t *codes;
    double first_value;                  /* of the levels of an expression, if they rise by 1 */
    const double *level_values;          /* or else of each of them */
    int32_t *by_code;                    /* a lookup's answer, or a period */
    const double *places;                /* of a match's levels on one line, the left ones first */
    const struct exact_value *members;   /* of an OP_IN: sorted, with any NaN last */
    struct node *chosen;                 /* of a NODE_EITHER */
    const struct polynomial *polynomial; /* of an OP_SCALE, whose `right` counts the rows */
    struct period_numbers *periods;
    struct panel_index *index;
    fereg_error *fault; /* remembered where it took a pass to find */

    enum { GAPS_UNKNOWN, HAS_GAPS, HAS_NO_GAPS } gaps;
    int32_t *ranks; /* of each code in sorted order, once asked for */
} node;

enum { NODE_BUCKETS = 1024, REMEMBERED_SELECTIONS = 8 };

struct frame {
    const table_header *header;
    const run_context *context;
    const table *rows;
    column_uses *uses;
    region *memory;
    node *buckets[NODE_BUCKETS];
    int node_count;
    struct selection *selections[REMEMBERED_SELECTIONS]; /* the latest first */
    int64_t splits_made;
};

/* Some of the table's rows: those that `list` has from `first` on or, without a list, those rows themselves.
 * A listed row of -1 has only missing values. */
typedef struct {
    const int32_t *list;
    int64_t first, count;
} row_range;

static inline int64_t row_at(row_range rows, int64_t i) {
    return rows.list ? rows.list[rows.first + i] : rows.first + i;
}

enum { BATCH_ROWS = 256, ROW_GRAIN = 1 << 15 };

/* ---- nodes.c ---- */

/* The node equal to `wanted` in the fields above `next_in_bucket`. NULL when memory runs out. */
node *intern_node(frame *data, node wanted);
void free_nodes(frame *data);

/* ---- resolve.c ---- */

/* Makes a node ready to evaluate. FEREG_BAD_DATA if the table cannot give it. */
fereg_status resolve_node(frame *data, node *value, fereg_error *error);

/* Whether any row's value is missing or infinite. */
bool has_gaps(frame *data, node *resolved);

/* ---- variables.c: `inputs` are resolved nodes, and end with NULL ---- */

/* The first or the second node whose value in a row this one reads; NULL if it has no more. */
const node *node_operand(const node *resolved, int index);

typedef enum { READS_NOTHING, READS_VARIABLE, READS_OTHERS, READS_BOTH } variable_use;

/* `variable` may be any node, such as a ratio; the columns within it then do not count as others. */
variable_use use_of_variable(const node *const *inputs, const node *variable);

/* The column or lag that they all are functions of; NULL if they read none, or several. */
const node *only_variable(const node *const *inputs);

/* ---- lookups.c ---- */

fereg_status answer_lookup(frame *data, node *lookup, fereg_error *error);
fereg_status match_labels(frame *data, node *match, fereg_error *error);

/* ---- comparisons.c ---- */

unsigned __int128 long_whole_of(const expression *value);

/* Has the reader keep all digits of the columns in a comparison or an OP_IN, if they may matter. */
void ask_for_digits(frame *data, const node *comparison);

/* Changes the values of a comparison's two sides where, as they are, they would compare wrongly. */
void make_comparable(const node *comparison, row_range rows, double *left, double *right);

fereg_status sort_members(frame *data, node *membership, fereg_error *error);
bool is_member(const node *membership, int64_t row, double number);

/* ---- scaled.c ---- */

fereg_status find_polynomial(frame *data, node *scaled, fereg_error *error);

/* ---- whole_numbers.c ---- */

fereg_status code_expression(frame *data, node *levels, fereg_error *error);
fereg_status fill_levels(frame *data, node *filled, fereg_error *error);

/* ---- pairs.c ---- */

fereg_status code_pairs(frame *data, node *pairs, fereg_error *error);

/* The start of the label that a row has in some levels, or in pairs of them: "DEU^FRA". */
typedef struct {
    char text[160];
} short_label;
short_label row_label(const node *levels, int64_t row);

/* ---- evaluate.c: a missing value is NaN, and levels give their codes ---- */

void evaluate(const node *resolved, row_range rows, double *out);

/* ---- levels.c ---- */

/* The codes that some rows have, sorted, in an array from malloc. `kept`, if given, says which rows count. */
fereg_status sorted_used_codes(frame *data, const node *levels, row_range rows, const uint8_t *kept,
                               int32_t **codes, int32_t *count, fereg_error *error);
const char *code_label(const node *levels, int32_t code, label_buffer *room);
double code_number(const node *levels, int32_t code);
fereg_status rank_codes(node *levels, fereg_error *error);

/* ---- panel.c ---- */

fereg_status number_periods(frame *data, node *periods, fereg_error *error);
fereg_status index_panel(frame *data, node *panel, fereg_error *error);
void panel_index_free(struct panel_index *index);

/* The row of the same unit `periods` earlier, or -1. */
int32_t lagged_row(const struct panel_index *index, int64_t row, int32_t periods);

#endif
