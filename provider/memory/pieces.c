#include "provider/memory/pieces.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "provider/memory/pin.h"

enum {
	PIECES_PER_SLAB = 512
};

static struct pieces {
	pthread_mutex_t lock;
	struct range *tree;
	struct piece *spares;
	size_t set_aside;
	pid_t pid;
} pieces = { PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP };

/* A child may get here before its fork handlers, with the lock held by a thread that it lacks. */
bool pieces_lock(void)
{
	return pieces.pid == getpid() && !pthread_mutex_lock(&pieces.lock);
}

void pieces_unlock(void)
{
	pthread_mutex_unlock(&pieces.lock);
}

void pieces_start(void)
{
	pieces = (struct pieces){ PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP, .pid = getpid() };
}

void piece_free(struct piece *piece)
{
	piece->next = pieces.spares;
	pieces.spares = piece;
}

struct piece *piece_allocate(void)
{
	struct piece *piece;

	if (!pieces.spares) {
		long slab = syscall(SYS_mmap, NULL, PIECES_PER_SLAB * sizeof(*piece),
				    PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (slab == -1)
			return NULL;
		for (int i = PIECES_PER_SLAB; i--;)
			piece_free((struct piece *)slab + i);
	}
	piece = pieces.spares;
	pieces.spares = piece->next;
	*piece = (struct piece){ 0 };
	return piece;
}

struct range *pieces_tree(void)
{
	return pieces.tree;
}

size_t pieces_set_aside(void)
{
	return pieces.set_aside;
}

void piece_add(struct piece *piece)
{
	pieces.set_aside += piece->is_set_aside;
	ranges_add(&piece->pin->pieces, &piece->registered);
	if (!piece->is_lost)
		ranges_add(&pieces.tree, &piece->actual);
}

void piece_remove(struct piece *piece)
{
	pieces.set_aside -= piece->is_set_aside;
	ranges_remove(&piece->pin->pieces, &piece->registered);
	if (!piece->is_lost)
		ranges_remove(&pieces.tree, &piece->actual);
}

static void narrow(struct piece *piece, uint64_t start, uint64_t end)
{
	piece->registered.start += start - piece->actual.start;
	piece->registered.end -= piece->actual.end - end;
	piece->actual.start = start;
	piece->actual.end = end;
}

/* Makes that part of a piece, which is in no tree, a piece of its own. */
static bool leave_behind(const struct piece *piece, uint64_t start, uint64_t end)
{
	struct piece *part = piece_allocate();

	if (!part)
		return false;
	*part = *piece;
	narrow(part, start, end);
	piece_add(part);
	return true;
}

/* For want of memory to cut it, all of the piece is lost. */
static void cut_to(struct piece *piece, uint64_t start, uint64_t end)
{
	if (piece->actual.start < start && leave_behind(piece, piece->actual.start, start))
		narrow(piece, start, piece->actual.end);
	if (piece->actual.end > end && leave_behind(piece, end, piece->actual.end))
		narrow(piece, piece->actual.start, end);
	piece->is_lost = piece->actual.start < start || piece->actual.end > end;
}

/* Takes what lies in the range out of the trees, and returns it as a list. */
static struct piece *take_out(uint64_t start, uint64_t end, uint64_t pins_made)
{
	struct piece *taken = NULL;

	if (start >= end)
		return NULL;
	ranges_for_each(range, pieces.tree, start, end)
	{
		if (piece_at(range)->pin->number > pins_made)
			continue;
		piece_at(range)->next = taken;
		taken = piece_at(range);
	}
	for (struct piece *piece = taken; piece; piece = piece->next) {
		piece_remove(piece);
		cut_to(piece, start, end);
	}
	return taken;
}

void pieces_move(uint64_t start, uint64_t end, uint64_t to, const char *call, uint64_t pins_made,
		 bool is_set_aside)
{
	for (struct piece *piece = take_out(start, end, pins_made); piece; piece = piece->next) {
		piece->actual.start += to - start;
		piece->actual.end += to - start;
		piece->call = call;
		piece->is_set_aside = is_set_aside;
		piece_add(piece);
	}
}

void pieces_lose(uint64_t start, uint64_t end, const char *call, uint64_t pins_made)
{
	for (struct piece *piece = take_out(start, end, pins_made); piece; piece = piece->next) {
		/* A transfer that has not seen this yet finds no page, and fails too. */
		atomic_store_explicit(&piece->pin->is_disturbed, true, memory_order_relaxed);
		piece->call = call;
		piece->is_lost = true;
		piece_add(piece);
	}
}

bool pieces_find_run(uint64_t *start, uint64_t *end)
{
	struct range *first = ranges_next(pieces.tree, NULL, *start, *end);
	uint64_t reach;

	if (!first)
		return false;
	*start = reach = max_u64(*start, first->start);
	for (struct range *range = first; range && range->start <= reach;
	     range = ranges_next(pieces.tree, range, *start, *end))
		reach = max_u64(reach, range->end);
	*end = min_u64(*end, reach);
	return true;
}
