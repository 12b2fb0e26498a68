#pragma once

#include <stdio.h>

/* Writes text for XML or HTML, as content or a quoted attribute. Bad UTF-8 becomes U+FFFD. */
void put_markup(FILE *file, const char *text);
