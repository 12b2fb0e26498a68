#pragma once

#include <stdio.h>

/* Opens a file, or standard input for "-", and unpacks it if it is gzip. NULL sets errno. */
FILE *open_maybe_gzip(const char *path);
