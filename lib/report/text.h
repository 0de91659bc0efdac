/* Users' text on its way out. */
#ifndef FEREG_REPORT_TEXT_H
#define FEREG_REPORT_TEXT_H

#include "base/text/buffer.h"

#include <stdint.h>
#include <stdio.h>

enum { MINUS_SIGN = 0x2212 };

/* Writes a character in a format's own way, or gives false to have it written as it is. */
typedef bool (*escaper)(FILE *out, uint32_t character);

/* Always valid UTF-8. A control character that `escape`, which may be NULL, leaves alone becomes a space. */
void put_escaped(FILE *out, const char *text, escaper escape);
void put_character(FILE *out, uint32_t character, escaper escape);

/* For HTML and SVG. What is not ASCII becomes a reference, so that no reader has to guess the encoding. */
bool escape_markup(FILE *out, uint32_t character);

/* In a terminal's columns. */
int display_width(span text);

#endif
