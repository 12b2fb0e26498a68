/* One line of named values, as text or as a JSON object. Traces and `uroce stat` are made of them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Shorter than PIPE_BUF, so a line is never torn. A value that does not fit is left out. */
struct record {
	bool json, is_empty;
	size_t length;
	char text[2048];
};

/* Begins a line of a report: `kind`, a space, and the values. */
void record_begin(struct record *record, bool json, const char *kind);

/* Begins a line of a trace, with the time of day. */
void record_begin_event(struct record *record, bool json, int pid, const char *event);

void record_number(struct record *record, const char *key, uint64_t value);
void record_signed(struct record *record, const char *key, int64_t value);
void record_flag(struct record *record, const char *key, bool value);

/* JSON has no hexadecimal, so there these are plain numbers. */
void record_hex(struct record *record, const char *key, uint64_t value);
void record_qpn(struct record *record, const char *key, uint32_t qpn);

/* Anything but printable ASCII becomes a question mark. */
void record_text(struct record *record, const char *key, const char *text);

/* In capitals, with underscores for spaces. */
void record_symbol(struct record *record, const char *key, const char *words);

/* Ends the line with a newline, and prints it as output_print does. */
bool record_write(struct record *record, int fd);
