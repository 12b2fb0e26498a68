/* The tester's hold on the driver, which is a child process or behind one. */
#pragma once

#include <netinet/in.h>
#include <stdio.h>
#include <sys/types.h>

#include "provider/text/complaint.h"
#include "tools/conform/script/step.h"

struct remote {
	pid_t pid; /* 0 while there is none */
	int channel;
	int errors; /* a file that takes its standard error */
	off_t errors_seen;
	struct in6_addr address; /* the device's */
};

/* Runs the command and awaits the greeting. Returns 0, or a negative errno with the complaint. */
int remote_start(struct remote *remote, const char *const *command, struct complaint *complaint);
void remote_stop(struct remote *remote);

/* Returns 0, or a negative errno with the complaint if the driver is of no more use. */
int remote_ask(struct remote *remote, const struct step *question, struct step *reply,
	       struct complaint *complaint);

/* Copies what is new on its standard error, unless `file` is NULL. */
void remote_take_errors(struct remote *remote, FILE *file);
