/* The lines of --interactive. A terminal gets a prompt, line editing, history and the completion of column
 * names. There is one prompt in a process. */
#ifndef FEREG_CMD_PROMPT_H
#define FEREG_CMD_PROMPT_H

#include "base/text/buffer.h"
#include "fereg.h"

/* On a terminal, Ctrl-C from now on raises `*interrupted` instead of ending the command. */
void prompt_open(const fereg_session *session, volatile sig_atomic_t *interrupted);

/* Replaces `text` by the next line and those that continue it. A line that Ctrl-C abandons is empty. False at
 * the end of the input. */
bool prompt_read(buffer *text);

#endif
