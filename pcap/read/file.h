#pragma once

#include <stdio.h>

#define FILE_BUFFER_SIZE (64 << 10)

/*
 * Opens a file, or standard input for "-", and unpacks it if it is gzip. NULL sets errno.
 * `buffer` must last until the file is closed.
 */
FILE *open_maybe_gzip(const char *path, char buffer[FILE_BUFFER_SIZE]);
