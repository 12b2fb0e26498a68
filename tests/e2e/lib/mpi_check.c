/*
 * An ordinary MPI program that checks every word it is given: by sends around a ring, by an
 * allreduce, and by one-sided puts, gets and atomics. Each runs on sizes from one word to more
 * than any eager limit.
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	MAX_WORDS = 32768
};

static const int sizes[] = { 1, 1000, MAX_WORDS };
static int rank, ranks, left, right;
static uint64_t out[MAX_WORDS], in[MAX_WORDS];
static uint64_t *exposed;
static MPI_Win window;

/* Depends on the size too, so that what an earlier round left behind does not pass. */
static uint64_t pattern(int owner, int words, int i)
{
	return (uint64_t)(owner + 1) << 48 | (uint64_t)words << 24 | (uint64_t)i;
}

static void fill(uint64_t *buffer, int words)
{
	for (int i = 0; i < words; i++)
		buffer[i] = pattern(rank, words, i);
}

static void expect(const char *what, int i, uint64_t found, uint64_t wanted)
{
	if (found == wanted)
		return;
	fprintf(stderr, "rank %d, %s: word %d is %#jx, not %#jx\n", rank, what, i, (uintmax_t)found,
		(uintmax_t)wanted);
	MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static void expect_pattern(const char *what, const uint64_t *buffer, int owner, int words)
{
	for (int i = 0; i < words; i++)
		expect(what, i, buffer[i], pattern(owner, words, i));
}

static void check_send(int words)
{
	fill(out, words);
	MPI_Sendrecv(out, words, MPI_UINT64_T, right, 0, in, words, MPI_UINT64_T, left, 0,
		     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	expect_pattern("send", in, left, words);
}

static void check_allreduce(int words)
{
	fill(out, words);
	MPI_Allreduce(out, in, words, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < words; i++) {
		uint64_t sum = 0;

		for (int owner = 0; owner < ranks; owner++)
			sum += pattern(owner, words, i);
		expect("allreduce", i, in[i], sum);
	}
}

static void check_put(int words)
{
	fill(out, words);
	MPI_Win_fence(0, window);
	MPI_Put(out, words, MPI_UINT64_T, right, 0, words, MPI_UINT64_T, window);
	MPI_Win_fence(0, window);
	expect_pattern("put", exposed, left, words);
}

static void check_get(int words)
{
	fill(exposed, words);
	MPI_Win_fence(0, window);
	MPI_Get(in, words, MPI_UINT64_T, right, 0, words, MPI_UINT64_T, window);
	MPI_Win_fence(0, window);
	expect_pattern("get", in, right, words);
}

/* Each rank draws a ticket from a counter at rank 0, and no two may get the same. */
static void check_fetch_and_add(void)
{
	uint64_t one = 1, ticket, mine, all;

	exposed[0] = 0;
	MPI_Win_fence(0, window);
	MPI_Fetch_and_op(&one, &ticket, MPI_UINT64_T, 0, 0, MPI_SUM, window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	mine = one << ticket % 64;
	MPI_Allreduce(&mine, &all, 1, MPI_UINT64_T, MPI_BOR, MPI_COMM_WORLD);
	expect("tickets", 0, all, (one << ranks) - 1);
	expect("counter", 0, exposed[0], rank ? 0 : (uint64_t)ranks);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	left = (rank + ranks - 1) % ranks;
	right = (rank + 1) % ranks;
	MPI_Win_allocate(sizeof(out), sizeof(*out), MPI_INFO_NULL, MPI_COMM_WORLD, &exposed,
			 &window);
	for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++) {
		check_send(sizes[i]);
		check_allreduce(sizes[i]);
		check_put(sizes[i]);
		check_get(sizes[i]);
	}
	check_fetch_and_add();
	MPI_Win_free(&window);
	printf("rank %d of %d: all data is right\n", rank, ranks);
	return MPI_Finalize();
}
