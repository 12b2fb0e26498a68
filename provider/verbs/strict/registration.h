/* An MR's charge against --memlock, and where --strict saw it registered. */
#pragma once

#include "provider/verbs/strict/site.h"
#include "transport/engine/region.h"

struct device;

struct registration {
	struct list link;      /* in the device's list, under --strict */
	struct region *region; /* NULL unless it is in that list */
	uint64_t locked_bytes;
	struct site site;
	bool was_explained;	 /* that its pages were given up */
	bool is_kept_from_child; /* by ibv_fork_init */
};

/* Without the lock. Returns 0, or -ENOMEM with an explanation. `replaced` may be NULL. */
int registration_charge(struct device *device, const struct region_attr *attr,
			const struct registration *replaced, struct registration *registration);

/* Without the lock, once the region has its range. */
void registration_watch(struct device *device, struct registration *registration,
			struct region *region);

/* With the lock. Undoes both. The region may be gone already. */
void registration_end(struct device *device, struct registration *registration);
