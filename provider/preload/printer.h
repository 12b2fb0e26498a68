/*
 * Prints for the provider and the preload, and never waits for a reader. A line is written at once
 * if there is room. Otherwise it joins its file's backlog, which a thread writes out.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* What output_print and output_flush do inside a program. */
bool printer_print(int fd, const char *text, size_t length);
void printer_flush(void);

/* The program is about to close descriptor 2, or has put a stderr there on purpose. */
void printer_set_stderr(bool is_there);

/* False if descriptor 2 is closed, or is a file that merely got the number. */
bool printer_has_stderr(void);
