#include "provider/faults/tries.h"

#include <string.h>

uint32_t tries_count(struct tries *tries, uint64_t place, uint32_t packet)
{
	struct tried_packet *set = tries->sets[place % TRIES_SETS];
	unsigned int way = 0;
	uint32_t before;

	while (way < TRIES_WAYS - 1 && set[way].packet != packet)
		way++;
	before = set[way].packet == packet ? set[way].count : 0;
	memmove(set + 1, set, way * sizeof(*set));
	set[0] = (struct tried_packet){ packet, before + 1 };
	return before;
}
