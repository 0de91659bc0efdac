#include "style.h"

#define STYLE(field) .offset = offsetof(output_style, field)

static const char *const FORMAT_NAMES[] = {"table", "json", "csv", "markdown", "latex", NULL};

static const option_row ROWS[] = {
    {"format", "FORMAT", "table (default), json, csv, markdown or latex", set_choice, STYLE(format),
     .is_original = true, .choices = FORMAT_NAMES},
    {"plot", "FILE", "estimates and confidence intervals as SVG", set_text, STYLE(plot), .is_original = true},
    {0}};

const option_group STYLE_OPTIONS = {"Tables and figures", ROWS};
