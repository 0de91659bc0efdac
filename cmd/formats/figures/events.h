/* Event studies: dummies whose levels are numbers or dates, drawn along time. */
#ifndef FEREG_CMD_FORMATS_EVENTS_H
#define FEREG_CMD_FORMATS_EVENTS_H

#include "panel.h"

/* Draws a panel for each family of such dummies, and sets is_drawn[series][term] for them. */
void draw_event_studies(figure *whole, bool *const *is_drawn);

#endif
