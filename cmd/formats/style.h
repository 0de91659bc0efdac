/* How results are to look, and the options that say so. */
#ifndef FEREG_CMD_STYLE_H
#define FEREG_CMD_STYLE_H

#include "options/option.h"

typedef enum { FORMAT_TABLE, FORMAT_JSON, FORMAT_CSV, FORMAT_MARKDOWN, FORMAT_LATEX } output_format;

typedef struct {
    output_format format;
    const char *plot;
} output_style;

/* Their offsets are within an output_style. */
extern const option_group STYLE_OPTIONS;

#endif
