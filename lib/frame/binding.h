/* Turns a model's expressions into nodes, and notes which columns they need. */
#ifndef FEREG_FRAME_BINDING_H
#define FEREG_FRAME_BINDING_H

#include "frame/bound.h"

/* After the first failure, every function here gives NULL. */
typedef struct {
    frame *data;
    const model_terms *terms;
    bound_model *bound;
    fereg_error *error;
    bool has_failed, is_in_counts;
} binding;

void *binding_memory(binding *work, int count, size_t size);
node *make_node(binding *work, node wanted);

/* These four also give NULL for a NULL expression. The first adds `use` to what must be read. */
node *bind_column(binding *work, const expression *name, node_kind kind, column_uses use);
node *bind_codes(binding *work, const expression *name);
bound_part bind_numbers_or_text(binding *work, const expression *name);
node *bind_value(binding *work, const expression *value);

/* Lags and standard errors count periods by different rules, so each has a panel of its own. */
node *bind_panel(binding *work, bool for_lags);

#endif
