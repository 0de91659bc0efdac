/* --labels: a file with a name and its text on each line. */
#ifndef FEREG_CMD_FORMATS_LABEL_FILE_H
#define FEREG_CMD_FORMATS_LABEL_FILE_H

#include "base/option.h"

/* For a label_file. It adds to the labels of earlier files. */
option_setter read_label_file;

#endif
