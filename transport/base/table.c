#include "transport/base/table.h"

#include <errno.h>
#include <stdlib.h>

enum {
	FIRST_SIZE = 64
};

void table_init(struct table *table, uint32_t first_id, uint32_t id_count, uint32_t cursor)
{
	*table = (struct table){ .first_id = first_id,
				 .id_count = id_count,
				 .cursor = cursor % id_count };
}

void table_release(struct table *table)
{
	free(table->cells);
}

/* Ids that differ in their low bits still differ with one more, so nothing collides. */
static int grow(struct table *table)
{
	uint32_t size = table->size ? 2 * table->size : FIRST_SIZE;
	struct table_entry **cells = calloc(size, sizeof(struct table_entry *));

	if (!cells)
		return -ENOMEM;
	for (uint32_t i = 0; i < table->size; i++)
		if (table->cells[i])
			cells[table->cells[i]->id & (size - 1)] = table->cells[i];
	free(table->cells);
	table->cells = cells;
	table->size = size;
	return 0;
}

int table_add(struct table *table, struct table_entry *entry)
{
	if (table->count >= table->size / 2 && grow(table))
		return -ENOMEM;
	do {
		entry->id = table->first_id + table->cursor;
		table->cursor = (table->cursor + 1) % table->id_count;
	} while (table->cells[entry->id & (table->size - 1)]);
	table->cells[entry->id & (table->size - 1)] = entry;
	table->count++;
	return 0;
}

void table_remove(struct table *table, const struct table_entry *entry)
{
	table->cells[entry->id & (table->size - 1)] = NULL;
	table->count--;
}
