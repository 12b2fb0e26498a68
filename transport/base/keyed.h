/* Numbers that a peer must not be able to predict: keys, first PSNs, communication IDs. */
#pragma once

#include <stdint.h>

static inline uint64_t keyed_rotate(uint64_t word, unsigned int bits)
{
	return word << bits | word >> (64 - bits);
}

static inline void keyed_mix(uint64_t v[4], unsigned int rounds)
{
	while (rounds--) {
		v[0] += v[1];
		v[2] += v[3];
		v[1] = keyed_rotate(v[1], 13) ^ v[0];
		v[3] = keyed_rotate(v[3], 16) ^ v[2];
		v[0] = keyed_rotate(v[0], 32) + v[3];
		v[2] += v[1];
		v[1] = keyed_rotate(v[1], 17) ^ v[2];
		v[3] = keyed_rotate(v[3], 21) ^ v[0];
		v[2] = keyed_rotate(v[2], 32);
	}
}

/*
 * SipHash-2-4 of the counter: no result tells the secret, or another counter's result. The secret
 * is the key's first half. The second is fixed, to that of the published test vectors.
 */
static inline uint64_t keyed_draw(uint64_t secret, uint64_t counter)
{
	const uint64_t fixed = 0x0f0e0d0c0b0a0908;
	const uint64_t blocks[] = { counter, (uint64_t)sizeof(counter) << 56 };
	uint64_t v[4] = { secret ^ 0x736f6d6570736575, fixed ^ 0x646f72616e646f6d,
			  secret ^ 0x6c7967656e657261, fixed ^ 0x7465646279746573 };

	for (int i = 0; i < 2; i++) {
		v[3] ^= blocks[i];
		keyed_mix(v, 2);
		v[0] ^= blocks[i];
	}
	v[2] ^= 0xff;
	keyed_mix(v, 4);
	return v[0] ^ v[1] ^ v[2] ^ v[3];
}
