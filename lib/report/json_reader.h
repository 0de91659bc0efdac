/* Results from their JSON. */
#ifndef FEREG_REPORT_JSON_READER_H
#define FEREG_REPORT_JSON_READER_H

#include "report/result.h"

/* Takes one object off the start of the text. A failure leaves the text at the fault, or at the start of the
 * object if that is well-formed JSON, and `*result` NULL. */
fereg_status take_json_result(span *text, fereg_result **result, fereg_error *error);

/* Takes the white space off its start. False if nothing else is left. */
bool find_more_json(span *text);

#endif
