#include "provider/neighbours/address_set.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(struct in6_addr));
}

bool address_set_has(const struct address_set *set, const struct in6_addr *address, uint64_t now)
{
	return now < set->until && tfind(address, &set->tree, compare);
}

void address_set_add(struct address_set *set, const struct in6_addr *address, uint64_t now,
		     uint64_t lifetime)
{
	struct in6_addr *copy = malloc(sizeof(*copy));
	struct in6_addr **kept;

	if (!copy)
		return;
	if (now >= set->until) {
		address_set_clear(set);
		set->until = now + lifetime;
	}
	*copy = *address;
	kept = tsearch(copy, &set->tree, compare);
	if (!kept || *kept != copy)
		free(copy);
}

void address_set_clear(struct address_set *set)
{
	tdestroy(set->tree, free);
	*set = (struct address_set){ 0 };
}
