/* What the subcommands of `uroce` have in common. */
#pragma once

#include <stddef.h>

#include "tools/uroce/flags.h"

/* As env(1) and timeout(1) have them. */
enum {
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

struct subcommand {
	const char *name;
	const char *operands; /* as the usage shows them, or NULL if it takes none */
	const char *summary;
	const char *description;
	unsigned int flag_groups;
	/* Returns the exit status, or a negative errno to have the complaint printed. */
	int (*run)(struct options *options, char **operands, struct complaint *complaint);
};

extern const struct subcommand run_subcommand;
extern const struct subcommand env_subcommand;

void print_complaint(const struct complaint *complaint);

/* The list ends with NULL. */
void print_overview(const struct subcommand *const *subcommands);
void print_manual(const struct subcommand *const *subcommands);
void print_completion(const struct subcommand *const *subcommands);
void print_help(const struct subcommand *subcommand);
