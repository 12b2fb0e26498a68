/*
 * A correct program that makes work for a registration cache. Two processes get a large buffer,
 * send it there and back twice, check every word, and give it back, in each way that is named.
 */
#include <err.h>
#include <malloc.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/e2e/lib/churn/carrier.h"
#include "tests/e2e/lib/churn/regions.h"

enum {
	ROUNDS = 6,
	LARGE = 512 * 1024,
	MAP_FROM = 128 * 1024,
	NEVER_MAP = 16 * 1024 * 1024,
};

static bool is_parent;
static uint64_t message_number;
/* Buffers; those whose second trip needed no new MR; and those that had an old address anew. */
static unsigned int buffers, cached, renewed;

static uint64_t word_at(size_t index)
{
	return message_number << 32 | index;
}

static void pass(uint64_t *words, size_t size, bool sends)
{
	size_t count = size / sizeof(*words);

	message_number++;
	if (sends) {
		for (size_t i = 0; i < count; i++)
			words[i] = word_at(i);
		carrier_send(words, size);
	} else {
		carrier_receive(words, size);
	}
	for (size_t i = 0; i < count; i++)
		if (words[i] != word_at(i))
			errx(EXIT_FAILURE, "message %ju has %#jx in word %zu",
			     (uintmax_t)message_number, (uintmax_t)words[i], i);
}

static void *use(void *buffer, size_t size)
{
	unsigned int before, after;
	const char *middle;

	if (!buffer || buffer == MAP_FAILED)
		err(EXIT_FAILURE, "no buffer");
	middle = (char *)buffer + size / 2;
	before = regions_made_over(middle);
	pass(buffer, size, is_parent);
	pass(buffer, size, !is_parent);
	after = regions_made_over(middle);
	pass(buffer, size, is_parent);
	pass(buffer, size, !is_parent);
	buffers++;
	cached += regions_made_over(middle) == after && regions_hold(middle);
	renewed += before && after > before;
	return buffer;
}

static void *map(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void with_malloc(size_t size)
{
	free(use(malloc(size), size));
}

static void with_realloc(size_t size)
{
	void *buffer = use(malloc(size), size);

	buffer = use(realloc(buffer, 2 * size), 2 * size);
	free(use(realloc(buffer, size), size));
}

static void with_mmap(size_t size)
{
	void *buffer = use(map(size), size);

	if (munmap(buffer, size))
		err(EXIT_FAILURE, "munmap");
}

static void with_madvise(size_t size)
{
	void *buffer = use(map(size), size);

	if (madvise(buffer, size, MADV_DONTNEED) || munmap(use(buffer, size), size))
		err(EXIT_FAILURE, "madvise or munmap");
}

static const struct way {
	const char *name;
	void (*churn)(size_t size);
	int mmap_threshold;
} ways[] = {
	{ "malloc", with_malloc, MAP_FROM }, { "realloc", with_realloc, MAP_FROM },
	{ "mmap", with_mmap, MAP_FROM },     { "madvise", with_madvise, MAP_FROM },
	{ "heap", with_malloc, NEVER_MAP },  { "heap_realloc", with_realloc, NEVER_MAP },
};

static const struct way *way_named(const char *name)
{
	for (size_t i = 0; i < sizeof(ways) / sizeof(ways[0]); i++)
		if (!strcmp(ways[i].name, name))
			return &ways[i];
	errx(EXIT_FAILURE, "there is no way %s", name);
}

static void try_way(const struct way *way)
{
	buffers = cached = renewed = 0;
	mallopt(M_MMAP_THRESHOLD, way->mmap_threshold);
	mallopt(M_TRIM_THRESHOLD, MAP_FROM);
	for (size_t round = 0; round < ROUNDS; round++)
		way->churn(LARGE + round % 2 * 4096);
	printf("%s %s: %u buffers, %u cached, %u renewed\n", is_parent ? "parent" : "child",
	       way->name, buffers, cached, renewed);
	fflush(stdout);
}

static void meet_peer(int line)
{
	struct carrier_address address = { 0 };

	carrier_open(&address);
	if (write(line, &address, sizeof(address)) != sizeof(address) ||
	    recv(line, &address, sizeof(address), MSG_WAITALL) != sizeof(address))
		errx(EXIT_FAILURE, "the peer has failed");
	carrier_connect(&address);
}

/* It may need our progress to finish. */
static void await_peer(int line)
{
	shutdown(line, SHUT_WR);
	while (!poll(&(struct pollfd){ line, POLLIN }, 1, 1))
		carrier_progress();
}

int main(int argc, char **argv)
{
	int lines[2], status = 0;
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, lines) || (child = fork()) < 0)
		err(EXIT_FAILURE, "no peer");
	is_parent = child;
	close(lines[!is_parent]);
	meet_peer(lines[is_parent]);
	for (int i = 1; i < argc; i++)
		try_way(way_named(argv[i]));
	await_peer(lines[is_parent]);
	if (is_parent && waitpid(child, &status, 0) != child)
		err(EXIT_FAILURE, "waitpid");
	return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
