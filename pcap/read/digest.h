/* Folds facts into 64 bits, to be compared in their place. */
#pragma once

#include <isa-l/crc64.h>
#include <stddef.h>

static inline uint64_t digest(uint64_t so_far, const void *bytes, size_t length)
{
	return crc64_ecma_refl(so_far, bytes, length);
}
