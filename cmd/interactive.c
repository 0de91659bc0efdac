#include "interactive.h"

#include "base/error.h"
#include "destinations.h"
#include "prompt.h"
#include "scratch.h"

static fereg_status fit_requests(fereg_session *session, const request_list *requests, report *made,
                                 fereg_error *error) {
    made->has_several = asks_for_several(requests);
    return requests->first ? fereg_session_run(session, requests->plan, error) : FEREG_OK;
}

static fereg_status fit_line(fereg_session *session, request_list *requests, span text, report *made,
                             fereg_error *error) {
    restart_requests(requests);
    TRY(add_typed_line(requests, text, made->line, error));
    TRY(check_destinations(made->line, requests, error));
    return fit_requests(session, requests, made, error);
}

/* False if the output has failed. */
static bool answer(fereg_status status, span text, report *made, const fereg_error *error, region **memory) {
    if (made->error.status != FEREG_OK || !report_flush(made))
        return false;
    take_suffix(&text, "\n");
    return status == FEREG_OK ||
           report_failed_line(made, NEW_TEXT(memory, "%.*s", (int)text.length, text.at), error);
}

fereg_status interact(const command_line *line, request_list *requests, report *made,
                      fereg_callbacks callbacks, fereg_error *error) {
    static volatile sig_atomic_t interrupted;
    fereg_session *session;
    callbacks.stop = &interrupted;
    TRY(fereg_session_open(line->operands[0], &line->settings, &callbacks, &session, error));
    prompt_open(session, &interrupted);

    fereg_error fault;
    fereg_status status = fit_requests(session, requests, made, &fault);
    if (status != FEREG_OK)
        locate_error(requests, &fault);
    buffer text = {0};
    bool goes_on = answer(status, span_of(""), made, &fault, &requests->memory);
    while (goes_on && prompt_read(&text)) {
        if (text.size == 0)
            continue;
        status = fit_line(session, requests, buffer_span(&text), made, &fault);
        goes_on = answer(status, buffer_span(&text), made, &fault, &requests->memory);
    }
    buffer_free(&text);
    fereg_session_close(session);
    return made->error.status;
}
