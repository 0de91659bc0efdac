/* What a model needs of its panel, beside the nodes' own work in nodes.h. */
#ifndef FEREG_FRAME_PANEL_H
#define FEREG_FRAME_PANEL_H

#include "frame/bound.h"
#include "frame/time/periods.h"

/* The NODE_PERIODS for those levels, still to be interned, and the rule that it was made with. */
node periods_node(node *times, period_rule rule);
node periods_node_for(period_use use, node *times, period_rule rule);
period_rule rule_of_periods(const node *periods);

/* Why the model's lags or errors lose neighbours through the length of a period, and the cure; or NULL. Only
 * panels that have been resolved are looked at. The text lives as long as the frame. */
const char *lost_neighbours(const bound_model *bound);

#endif
