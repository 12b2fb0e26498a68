/*
 * A list of named, typed values: an event in a trace, or an object that `uroce stat` shows. It is
 * formatted, as text or JSON, only where it is printed.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LONGEST_RECORD_TEXT 400

enum record_type {
	RECORD_UNSIGNED,
	RECORD_SIGNED,
	RECORD_FLAG,
	RECORD_HEX,
	RECORD_QPN,
	RECORD_TEXT,
	RECORD_SENTENCE,
};

/* A value that does not fit is left out. */
struct record {
	uint32_t length; /* of what `values` holds */
	char kind[28];
	char values[2048]; /* for each: its type, its number, its key and its text */
};

/* The strings point into the record. */
struct record_value {
	enum record_type type;
	uint64_t number;
	const char *key, *text;
};

void record_begin(struct record *record, const char *kind);

void record_number(struct record *record, const char *key, uint64_t value);
void record_signed(struct record *record, const char *key, int64_t value);
void record_flag(struct record *record, const char *key, bool value);

/* JSON has no hexadecimal, so there these are plain numbers. */
void record_hex(struct record *record, const char *key, uint64_t value);
void record_qpn(struct record *record, const char *key, uint32_t qpn);

/* Anything but printable ASCII becomes a question mark. */
void record_text(struct record *record, const char *key, const char *text);

/* Text that `uroce stat` prints on a line of its own. */
void record_sentence(struct record *record, const char *key, const char *text);

/* In capitals, with underscores for spaces. */
void record_symbol(struct record *record, const char *key, const char *words);

/* Reads the values in order. `*cursor` starts at 0. */
bool record_next(const struct record *record, size_t *cursor, struct record_value *value);

/* Appends the record to a file, from which another process can load it. */
void record_store(const struct record *record, int fd);

/* Loads the stored record at `*cursor`, and moves past it. Returns false if no whole one is left.
 */
bool record_load(struct record *record, const char *bytes, size_t length, size_t *cursor);
