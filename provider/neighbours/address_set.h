/* A set of addresses that forgets them all a while after the first was added. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* Empty when zeroed. */
struct address_set {
	void *tree;
	uint64_t until;
};

bool address_set_has(const struct address_set *set, const struct in6_addr *address, uint64_t now);

/* Without memory, it adds nothing. */
void address_set_add(struct address_set *set, const struct in6_addr *address, uint64_t now,
		     uint64_t lifetime);

void address_set_clear(struct address_set *set);
