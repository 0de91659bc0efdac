/* What --help, --version and --devices print. */
#ifndef FEREG_CMD_ABOUT_H
#define FEREG_CMD_ABOUT_H

void print_help(void);
void print_version(void);
void print_devices(void);

#endif
