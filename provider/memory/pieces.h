/*
 * Where the pages of every MR are. An MR starts as one piece, at the address that was registered.
 * Pieces are cut and moved as the program changes its mappings.
 *
 * This runs inside allocators, so it never calls malloc(). All but the lock's own functions need
 * the lock.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "transport/base/ranges.h"
#include "transport/base/util.h"

struct pin;

struct piece {
	struct range registered; /* in its pin's tree */
	struct range actual;	 /* in the process' tree, unless it is lost */
	struct pin *pin;
	const char *call; /* that last moved or lost it */
	bool is_lost;
	bool is_set_aside; /* in a mapping of ours, which goes with the last piece in it */
	struct piece *next;
};

/* Returns false in a signal handler whose thread holds the lock, and after vfork(). */
bool pieces_lock(void);
void pieces_unlock(void);

/* Comes first, and again in a forked child, to which its parent's MRs mean nothing. */
void pieces_start(void);

/* A zeroed piece in no tree, or NULL. It can also carry a pair of ranges in a list. */
struct piece *piece_allocate(void);
void piece_free(struct piece *piece);

/* The process' tree, of `actual`. */
struct range *pieces_tree(void);

size_t pieces_set_aside(void);

void piece_add(struct piece *piece);
void piece_remove(struct piece *piece);

static inline struct piece *piece_at(struct range *actual)
{
	return container_of(actual, struct piece, actual);
}

/* What the first `pins_made` pins have in [start, end) is now at `to`. */
void pieces_move(uint64_t start, uint64_t end, uint64_t to, const char *call, uint64_t pins_made,
		 bool is_set_aside);

/* What the first `pins_made` pins have in [start, end) is gone. */
void pieces_lose(uint64_t start, uint64_t end, const char *call, uint64_t pins_made);

/* Narrows a range to its first stretch that pieces cover without a gap, if there is one. */
bool pieces_find_run(uint64_t *start, uint64_t *end);
