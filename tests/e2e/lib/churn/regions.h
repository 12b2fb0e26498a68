/* Watches what the middleware registers, by standing in front of libibverbs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether an MR that exists now holds that byte. */
bool regions_hold(const void *byte);

/* How many MRs have ever held that address. */
unsigned int regions_made_over(const void *byte);
