/* Reads a text file as editors save it: UTF-8, or UTF-16 with a byte order mark. */
#pragma once

#include <stddef.h>

#include "provider/text/complaint.h"

/*
 * Gives UTF-8 with "\n" for every line end, plain spaces for no-break ones, and no byte order mark.
 * The caller frees `*text`. A file of more than `most` bytes is refused.
 */
int text_file_read(const char *path, size_t most, char **text, struct complaint *complaint);
