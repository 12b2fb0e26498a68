/* Descriptors of uroce's own, which may live in somebody else's process. */
#pragma once

#include <stdbool.h>

/*
 * Takes what a call such as socket() returned, and gives a descriptor above 2 or a negative errno.
 * A program that has closed its stdout must not print into one of ours.
 */
int descriptor_above_stderr(int fd);

/*
 * The same for a descriptor that only uroce uses. Inside a program it gets a high number, the
 * program cannot close it, and a forked child does not get it. Only descriptor_close closes it.
 */
int descriptor_adopt(int fd);

/* Leaves the number alone if it is no longer ours. */
void descriptor_close(int fd);

/* False in a forked child, and once the program has put a file there. Makes no system call. */
bool descriptor_is_ours(int fd);
