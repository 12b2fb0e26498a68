/*
 * How the preload, which sees the program's calls to libc, tells the provider that mappings
 * change. The provider then keeps each MR on the pages that were registered, as pinning would.
 */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "provider/os/pages.h"

/* A call that is about to take whole pages away from [start, end). It lives on the stack. */
struct mapping_change {
	const char *call;
	uint64_t start, end;
	/* The provider's. */
	struct mapping_change *next;
	struct piece *set_aside;
	pthread_t thread;
	uint64_t pins_made; /* a later pin belongs to the range's next owner */
};

/* None of these allocates or changes errno, and no lock is held from one to the next. */
struct mapping_hooks {
	bool (*is_pinned)(uint64_t start, uint64_t end);

	/* Keeps the device out of the range until `finish`. If it returns false, no MR is there. */
	bool (*begin)(struct mapping_change *change);
	/* Saves the pages from `start` on. Those before `readable_until` also stay as they are. */
	void (*set_aside)(struct mapping_change *change, uint64_t start, uint64_t readable_until);
	/* The first `length` bytes have moved. The rest are gone, unless they were set aside. */
	void (*moved)(struct mapping_change *change, uint64_t to, uint64_t length);
	/* If the call has failed, what was set aside is put back. */
	void (*finish)(struct mapping_change *change, bool has_failed);

	/* Pages that went without warning. Only the first `pins_made` pins can have had them. */
	void (*lost)(uint64_t start, uint64_t end, const char *call, uint64_t pins_made);
	/* Around a call that may drop pages anywhere. */
	void (*before_sweep)(void);
	void (*sweep)(const char *call, uint64_t pins_made);
};

/* The preload exports one, under this name. */
#define MAPPING_WATCH_SYMBOL "uroce_mapping_watch"
struct mapping_watch {
	/* Set by the provider, before its first pin. */
	const struct mapping_hooks *_Atomic hooks;
	_Atomic uint64_t pins_made;

	/* Starts watching glibc's heaps, if `libc_free` is what free() leads to. */
	void (*watch_heaps)(void (*libc_free)(void *));

	/* Has `catch` see each SIGSEGV and SIGBUS first. If it returns, the program gets it. */
	void (*guard_faults)(void (*catch)(const siginfo_t *info, const sigset_t *blocked));
	/* Counts the calls that may have changed a thread's signal mask, from 1. */
	_Atomic uint64_t mask_changes;
	/*
	 * An MR's pages have been protected, so copies will fault. The count is then not enough:
	 * it misses the masks that handlers, siglongjmp() and setcontext() bring.
	 */
	atomic_bool expects_faults;
};
