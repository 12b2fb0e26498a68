/*
 * Only in a build with AddressSanitizer. Its provider can be loaded only by a program that has the
 * sanitizer's runtime as its first library, so the command preloads that for whatever it starts.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((constructor)) static void preload_the_runtime(void)
{
	const char *others = getenv("LD_PRELOAD");
	char *list;

	if (others && strstr(others, SANITIZER_RUNTIME))
		return;
	if (asprintf(&list, "%s:%s", SANITIZER_RUNTIME, others ? others : "") < 0)
		abort();
	setenv("LD_PRELOAD", list, 1);
	free(list);
}
