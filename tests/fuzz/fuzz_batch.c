/* The input is a batch file. */
#include "../../cmd/requests.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fereg_error error;
    command_line defaults;
    parse_arguments(2, (char *[]){"fereg", "--cluster=g", NULL}, NULL, &defaults, &error);
    request_list requests = new_request_list();
    requests.batch_name = "input";
    char *text = strndup((const char *)data, size);
    add_batch_text(&requests, text, &defaults, &error);
    free(text);
    request_list_free(&requests);
    command_line_free(&defaults);
    return 0;
}
