/* Checks, before any long work, that every output can be written and would harm no input or other output.
 */
#ifndef FEREG_CMD_DESTINATIONS_H
#define FEREG_CMD_DESTINATIONS_H

#include "requests.h"

fereg_status check_destinations(const command_line *line, const request_list *requests, fereg_error *error);

#endif
