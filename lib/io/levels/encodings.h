/* Turns a column's labels into UTF-8 in one spelling. Cells go into the dictionary as the file has them, so
 * that the cost of decoding is paid for each distinct label and not for each row. */
#ifndef FEREG_IO_LEVELS_ENCODINGS_H
#define FEREG_IO_LEVELS_ENCODINGS_H

#include "io/collector.h"

/* For a dictionary that is not sealed yet. Labels that become equal are joined, and those that become a mark
 * of a missing value set *has_missing. Undecodable text sets the column's code_fault. False when memory runs
 * out. */
bool decode_labels(const collector *rows, column_builder *column, bool *has_missing);

#endif
