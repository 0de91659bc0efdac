/* The input is a batch file, with macros and loops. It is read as one, and as lines typed at the prompt. */
#include "../../cmd/requests.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_MODELS = 200 }; /* far below the command's limit, so that the fuzzer often reaches it */

/* A file whose header `of varlist` can read. */
static const char *data_path(void) {
    static char path[32];
    if (*path)
        return path;
    FILE *file = tmpfile();
    if (!file || fputs("y,x,x1,x2,rent,g,firm,year\n1,2,3,4,5,6,7,8\n", file) < 0 || fflush(file) != 0)
        abort();
    snprintf(path, sizeof path, "/dev/fd/%d", fileno(file));
    return path;
}

static void read_batch(const char *text, bool is_typed) {
    fereg_error error;
    command_line defaults;
    parse_arguments(3, (char *[]){"fereg", "--cluster=g", "--threads=1", NULL}, NULL, &defaults, &error);
    script state = {.data_path = data_path(), .settings = defaults.settings, .most_models = MOST_MODELS};
    request_list requests = new_request_list(&state);
    requests.batch_name = "input";
    command_list commands = read_commands(text, is_typed);
    add_commands(&requests, &commands, &defaults, &error);
    command_list_free(&commands);
    request_list_free(&requests);
    script_free(&state);
    command_line_free(&defaults);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    read_batch(text, false);
    read_batch(text, true);
    free(text);
    return 0;
}
