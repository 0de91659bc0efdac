/* Users' text in LaTeX. Widths are in ems of Computer Modern, and err on the wide side. */
#ifndef FEREG_CMD_FORMATS_LATEX_TEXT_H
#define FEREG_CMD_FORMATS_LATEX_TEXT_H

#include "base/text/buffer.h"

#include <stdio.h>

double latex_width(span text);
double longest_latex_word(const char *text);

/* A word that is wider than `room` gets places at which it may break. */
void put_latex_text(FILE *out, const char *text, double room);

#endif
