/* Gives the counters in the tree their live values. */
#pragma once

/* If `fd`, just opened as `path`, is such a counter, makes it a file that holds the value. */
void counter_opened(const char *tree, const char *path, int fd);
