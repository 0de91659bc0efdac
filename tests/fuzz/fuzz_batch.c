/* The input is a batch file. */
#include "../../cmd/requests.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    request_list requests = {.plan = fereg_plan_new(), .batch_name = "input"};
    fereg_error error;
    add_batch_text(&requests, (span){(const char *)data, size},
                   &(command_line){.settings.model.cluster = "g"}, &error);
    request_list_free(&requests);
    return 0;
}
