/* A result's names as labels: the user's, the data file's, or the name made readable. */
#ifndef FEREG_REPORT_LABELS_H
#define FEREG_REPORT_LABELS_H

#include "report/scratch.h"
#include "report/style.h"

/* The products that a table or a figure shows so far. The first model to have one settles the order of its
 * factors, so that a:b and b:a get one label, and with it one row. Start from {0}. */
typedef struct {
    struct spelling *first;
} spelling_list;

/* A result on its way into a table or a figure. The texts made for it go into `memory`, and so outlive it. */
typedef struct {
    const fereg_result *result;
    const output_style *style; /* of its own line */
    size_t number;             /* from 1 */
    scratch *memory;
    spelling_list *spellings; /* NULL for a model that stands alone */
    bool marks_latex;         /* the user's own words are LaTeX, and stand between the marks below */
} styled_result;

/* Unicode sets these two characters aside for a program's own use. With them, a label can join the user's
 * LaTeX to names from the data, which stay text. */
#define LATEX_BEGINS "\xef\xb7\x90"
#define LATEX_ENDS "\xef\xb7\x91"

/* A copy of a label, a title or a note that the user gave, which may be NULL. */
const char *own_words(const styled_result *model, const char *text);
const char *without_marks(scratch *memory, const char *text);

bool has_labels(const output_style *style);

/* Whether the text is the name of this term, with its factors in any order. */
bool names_term(const char *text, const fereg_coefficient *term);

/* "year::1981:capital" reads "year = 1981 × capital", and its family "year × capital". */
const char *term_label(const styled_result *model, const fereg_coefficient *term);
const char *family_label(const styled_result *model, const fereg_coefficient *term);

/* The name of the model's one factor that counts periods from an event, or NULL if it has none or several. */
const char *find_event_factor(const fereg_result *result);

/* "−3" for a dummy of that factor. NULL for any other term, and for one that the user has labelled. */
const char *event_time_label(const styled_result *model, const fereg_coefficient *term, const char *factor);

const char *outcome_label(const styled_result *model);

/* For what a result gives only by its name: one of its coefficients, or else an expression. */
const char *name_label(const styled_result *model, const char *name);

/* For an effect or a cluster: "state^year" reads "state × year". */
const char *group_label(const styled_result *model, const char *name);

/* "state = 3", or NULL without --by. */
const char *by_label(const styled_result *model);

/* "OLS", "2SLS", "First stage", "Poisson" and so on. */
const char *estimator_label(const fereg_result *result);

/* The name of a staggered design that is no regression, or NULL. */
const char *design_label(const fereg_result *result);

/* Whether it is a logit or a probit with effects, of which a table must say if its bias was corrected. */
bool has_incidental_parameters(const fereg_result *result);

/* "clustered by state", with or without "(46)". */
const char *errors_label(const styled_result *model, bool with_counts);

/* Of the decomposition's first and second variance, its covariance and its correlation. */
enum { VARIANCE_PARTS = 4 };
const char *variance_label(const styled_result *model, int part);
double variance_part(fereg_variances variances, int part);

#endif
