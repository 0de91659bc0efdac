/* Joins the shares of a run that --shard has split.
 *
 * Every result of a share says which share of which run it is in, its position there, whether it is the last,
 * and how many shares have any results. So the results alone show whether a set is whole, however they are
 * spread over files, and an empty share needs no file. */
#ifndef FEREG_REPORT_SHARES_H
#define FEREG_REPORT_SHARES_H

#include "fereg.h"

/* Puts the results in the run's order. There is at least one, and each has its `shard`. If they are not one
 * whole run, that is FEREG_BAD_DATA, and the message says which shares to run again. */
fereg_status join_shares(fereg_result_list list, fereg_error *error);

#endif
