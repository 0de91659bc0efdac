/* A data frame as an Arrow stream. */
#ifndef FEREGRESS_FRAME_H
#define FEREGRESS_FRAME_H

#define R_NO_REMAP
#include <Rinternals.h>

/* An external pointer to an ArrowArrayStream of one batch, which lasts as long as the pointer is protected.
 * Each column is a list as arrow_column() in R/data.R makes it. Without `copies`, the stream points into the
 * columns' vectors. */
SEXP frame_stream(SEXP columns, SEXP rows, SEXP metadata, SEXP copies);

#endif
