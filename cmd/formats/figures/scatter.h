/* Binned scatter plots. */
#ifndef FEREG_CMD_FORMATS_SCATTER_H
#define FEREG_CMD_FORMATS_SCATTER_H

#include "panel.h"

/* A panel for each pair of an outcome and a binned term. */
void draw_scatters(figure *whole);

#endif
