/* The kinds of panel, in the order in which a figure has them. Each draws none if no series calls for it. */
#ifndef FEREG_REPORT_FIGURES_KINDS_H
#define FEREG_REPORT_FIGURES_KINDS_H

#include "report/figures/panel.h"

/* Binned scatter plots: a panel for each pair of an outcome and a binned term. */
void draw_scatters(figure *whole);

/* The parts of the outcome's variance: a pale bar for plug-in, and a full one for leave-out. */
void draw_variances(figure *whole);

/* A panel for each margin that --at gives at several numbers. Sets is_drawn[series][term] for them. */
void draw_margin_curves(figure *whole, bool *const *is_drawn);

/* A panel along time for each family of dummies whose levels are numbers or dates. Sets
 * is_drawn[series][term] for them. */
void draw_event_studies(figure *whole, bool *const *is_drawn);

/* A row for each of the terms that no other panel has drawn. */
void draw_other_terms(figure *whole, bool *const *is_drawn);

#endif
