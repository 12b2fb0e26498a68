#include "tests/steady/steady.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

uint64_t resident_bytes(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char text[128];

	CHECK(file && fgets(text, sizeof(text), file));
	fclose(file);
	return strtoull(strchr(text, ' '), NULL, 10) * (uint64_t)getpagesize();
}

unsigned int open_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	unsigned int count = 0;

	CHECK(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}
