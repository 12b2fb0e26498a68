#include "tests/sim/sim.h"

enum {
	GUARD_LENGTH = 8,
	NOISE_LENGTH = 1 << 20
};

/* Copying from a pool of noise is much faster than making it. */
static const uint8_t *noise(uint32_t length)
{
	static uint64_t pool[NOISE_LENGTH / sizeof(uint64_t)];
	static uint64_t state;

	if (!state)
		for (size_t i = 0; i < ARRAY_SIZE(pool); i++)
			pool[i] = simulated_random(&state);
	return (const uint8_t *)pool + between(0, NOISE_LENGTH - length);
}

static void fill(struct arena *arena, size_t offset, uint32_t length)
{
	memcpy(arena->actual + offset, noise(length), length);
	memcpy(arena->expected + offset, arena->actual + offset, length);
}

static void *reach(struct memory *memory, uint64_t address, size_t length)
{
	struct arena *arena = container_of(memory, struct arena, memory);
	uint64_t offset = address - (uintptr_t)arena->actual;

	REQUIRE(offset <= arena->used && length <= arena->used - offset,
		"the engine touches memory outside the region");
	return arena->actual + offset;
}

static bool read_memory(struct memory *memory, void *to, uint64_t from, size_t length)
{
	memcpy(to, reach(memory, from, length), length);
	return true;
}

static bool write_memory(struct memory *memory, uint64_t to, const void *from, size_t length)
{
	memcpy(reach(memory, to, length), from, length);
	return true;
}

static bool change_memory(struct memory *memory, uint64_t at, const struct atomic_request *request,
			  uint64_t *original)
{
	uint64_t *word = reach(memory, at, sizeof(*word));

	*original = *word;
	if (request->operation == OPERATION_FETCH_ADD)
		*word += request->swap_add;
	else if (*word == request->compare)
		*word = request->swap_add;
	return true;
}

void arena_init(struct arena *arena, unsigned int number)
{
	static const struct memory_ops ops = { read_memory, write_memory, change_memory };
	static uint64_t storage[MOST_NODES][2][ARENA_LENGTH / sizeof(uint64_t)];

	*arena = (struct arena){ .memory.ops = &ops,
				 .actual = (uint8_t *)storage[number][0],
				 .expected = (uint8_t *)storage[number][1],
				 .iova = chance(20) ? 0 : random_bits() >> 4 << 3 };
}

/* Returns the offset of fresh, aligned noise, with a guard after it. */
uint32_t arena_take(struct arena *arena, uint32_t length)
{
	size_t offset = arena->used;

	length = (length + GUARD_LENGTH + 7) & ~7U;
	REQUIRE(offset + length <= ARENA_LENGTH, "the arena is too small for the plan");
	arena->used += length;
	fill(arena, offset, length);
	return (uint32_t)offset;
}

void buffer_init(struct buffer *buffer, struct arena *arena, uint32_t length)
{
	*buffer = (struct buffer){ .arena = arena, .length = length };
	buffer->count = chance(50) ? length > 0 : (int)between(1, MOST_SGES);
	for (int i = 0; i < buffer->count; i++) {
		uint32_t skew = between(0, 7);

		buffer->lengths[i] = i + 1 == buffer->count ? length : between(0, length);
		buffer->offsets[i] = arena_take(arena, skew + buffer->lengths[i]) + skew;
		length -= buffer->lengths[i];
	}
}

void buffer_to_sges(const struct buffer *buffer, uint64_t base, struct ibv_sge *sges)
{
	for (int i = 0; i < buffer->count; i++)
		sges[i] = (struct ibv_sge){ base + buffer->offsets[i], buffer->lengths[i],
					    buffer->arena->region->lkey };
}

void buffer_read(const struct buffer *buffer, uint8_t *to)
{
	for (int i = 0; i < buffer->count; to += buffer->lengths[i++])
		memcpy(to, buffer->arena->actual + buffer->offsets[i], buffer->lengths[i]);
}

void buffer_accept(const struct buffer *buffer, uint32_t length)
{
	for (int i = 0; i < buffer->count; i++) {
		uint32_t part = (uint32_t)min_u64(length, buffer->lengths[i]);

		memcpy(buffer->arena->expected + buffer->offsets[i],
		       buffer->arena->actual + buffer->offsets[i], part);
		length -= part;
	}
}

void buffer_reuse(const struct buffer *buffer)
{
	for (int i = 0; i < buffer->count; i++) {
		REQUIRE(!memcmp(buffer->arena->actual + buffer->offsets[i],
				buffer->arena->expected + buffer->offsets[i], buffer->lengths[i]),
			"a source buffer has changed");
		fill(buffer->arena, buffer->offsets[i], buffer->lengths[i]);
	}
}
