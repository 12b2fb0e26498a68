/* Numbers objects, and finds them in constant time. A number comes back as late as it can. */
#pragma once

#include <stdint.h>

struct table_entry {
	uint32_t id;
};

struct table {
	struct table_entry **cells; /* an entry's place is its id's low bits */
	uint32_t size, count;
	uint32_t first_id, id_count;
	uint32_t cursor; /* counts from first_id */
};

void table_init(struct table *table, uint32_t first_id, uint32_t id_count, uint32_t cursor);
void table_release(struct table *table);

/* Sets entry->id. The caller keeps `count` below `id_count`. Returns 0 or -ENOMEM. */
int table_add(struct table *table, struct table_entry *entry);
void table_remove(struct table *table, const struct table_entry *entry);

static inline struct table_entry *table_find(const struct table *table, uint32_t id)
{
	struct table_entry *entry = table->size ? table->cells[id & (table->size - 1)] : 0;

	return entry && entry->id == id ? entry : 0;
}
