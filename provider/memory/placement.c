#include "provider/memory/placement.h"

#include <string.h>

/* As with a NIC, the program orders its accesses by means that ThreadSanitizer cannot see. */
#define UNSEEN __attribute__((no_sanitize("thread")))
#define INLINE static inline __attribute__((always_inline))

/* A release store: whoever sees it also sees all that was placed before, in any packet. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type. */
#define STORE(type, to, from) \
	do { \
		type value; \
\
		memcpy(&value, from, sizeof(value)); \
		__atomic_store_n((type *)(void *)(to), value, __ATOMIC_RELEASE); \
	} while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

UNSEEN INLINE void place_words(uint8_t *to, const uint8_t *from, size_t length)
{
	while (length) {
		size_t step = sizeof(uint64_t);

		while (step > length || (uintptr_t)to & (step - 1))
			step /= 2;
		if (step == sizeof(uint64_t))
			STORE(uint64_t, to, from);
		else if (step == sizeof(uint32_t))
			STORE(uint32_t, to, from);
		else if (step == sizeof(uint16_t))
			STORE(uint16_t, to, from);
		else
			STORE(uint8_t, to, from);
		to += step;
		from += step;
		length -= step;
	}
}

#ifdef __x86_64__
typedef uint8_t vector __attribute__((vector_size(32), may_alias));

/* x86 keeps ordinary stores of any width in order. Only string and streaming ones may pass. */
UNSEEN __attribute__((target("avx2"))) static void place_vectors(uint8_t *to, const uint8_t *from,
								 size_t length)
{
	size_t at = -(uintptr_t)to % sizeof(vector);

	place_words(to, from, at);
#pragma GCC unroll 4
	for (; at + sizeof(vector) <= length; at += sizeof(vector)) {
		vector value;

		memcpy(&value, from + at, sizeof(value));
		*(volatile vector *)(void *)(to + at) = value;
	}
	place_words(to + at, from + at, length - at);
}
#endif

UNSEEN void place_in_order(uint8_t *to, const uint8_t *from, size_t length)
{
#ifdef __x86_64__
	if (length >= 2 * sizeof(vector) && __builtin_cpu_supports("avx2")) {
		place_vectors(to, from, length);
		return;
	}
#endif
	place_words(to, from, length);
}
