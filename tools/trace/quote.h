/* Writes users' text so that it stays text. Bytes that are not UTF-8 become U+FFFD. */
#pragma once

#include <stdio.h>

/* With the quotation marks. It is also safe inside an HTML script element. */
void put_json_string(FILE *file, const char *text);

/* For XML and HTML, in content or in a quoted attribute. */
void put_markup(FILE *file, const char *text);
