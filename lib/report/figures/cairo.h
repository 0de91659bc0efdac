/* A picture as PDF or PNG, through the library Cairo, which is loaded only for these. */
#ifndef FEREG_REPORT_FIGURES_CAIRO_H
#define FEREG_REPORT_FIGURES_CAIRO_H

#include "fereg.h"
#include "report/figures/canvas.h"

/* FEREG_IO_FAILURE, with the way out, if Cairo does not load. */
fereg_status check_cairo(fereg_error *error);

/* `unwritten` gets a text with a letter that no font here has, and is left alone if there is none. */
fereg_status write_with_cairo(FILE *out, picture drawn, bool is_pdf, const char **unwritten,
                              fereg_error *error);

#endif
