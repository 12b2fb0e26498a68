/* The main program of a seeded simulation. A failure or a crash prints how to repeat its seed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The simulation provides these two. */
void simulate(uint64_t seed, bool is_verbose);
void print_totals(uint64_t seeds);

__attribute__((format(printf, 1, 2))) _Noreturn void fail(const char *format, ...);
