/* The options for tables and figures that a result brings with it. A run's own report and a later one both
 * take a model's style from there, which is why they write the same. */
#ifndef FEREG_REPORT_STORED_STYLE_H
#define FEREG_REPORT_STORED_STYLE_H

#include "report/style.h"

/* Turns a report's style into that of one result, by the rule that fereg_report_add states. A value that its
 * option does not take is FEREG_BAD_USAGE. */
fereg_status add_own_style(const fereg_result *result, output_style *style, region **memory,
                           fereg_error *error);

/* The way back: gives a result the title and the options of its style. False when memory runs out. */
bool store_style(const output_style *style, fereg_result *result, region **memory);

/* Whether that is the name of such an option. */
bool is_style_option(const char *name);

#endif
