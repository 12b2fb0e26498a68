/* Pages that glibc has dropped without warning. A transfer that needs one fails. */
#pragma once

#include <stdint.h>

/* See `struct mapping_hooks`. */
void losses_note(uint64_t start, uint64_t end, const char *call, uint64_t pins_made);
void losses_prepare_sweep(void);
void losses_sweep(const char *call, uint64_t pins_made);
