/* Writing a packet's payload into the program's memory. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Other threads see the bytes in rising order, and each aligned word whole, since programs spin on
 * a flag behind their data. memcpy() promises neither.
 */
void place_in_order(uint8_t *to, const uint8_t *from, size_t length);
