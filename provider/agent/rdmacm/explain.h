/*
 * Says why a call was refused, an event reports failure, or a connection makes no progress. The
 * words go to the program with a call's result, and its preload prints them.
 */
#pragma once

#include "provider/agent/rdmacm/id.h"

struct cm_event;

struct endpoint_text {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

struct endpoint_text endpoint_text(const struct endpoint *endpoint);

/* The pid of the id's program, or 0. */
int id_pid(const struct cm_id *id);

/*
 * Gives the reason why the current command fails, and returns `error`. A failure without a reason
 * is one that correct programs meet, and is not printed.
 */
__attribute__((format(printf, 3, 4))) int refuse(struct rdmacm *rdmacm, int error,
						 const char *format, ...);

/* `needed` completes "It must be ...". Returns -EINVAL. */
int refuse_state(const struct cm_id *id, const char *needed);
int refuse_family(const struct cm_id *id);
int refuse_port(const struct cm_id *id, int error);
int refuse_without_device(const struct cm_id *id);

/* For a call on an id whose peer has rejected it or withdrawn. Returns -EINVAL. */
int refuse_abandoned(struct command *command);

/* `message` is the one that caused the event, or NULL. */
void explain_event(struct cm_event *event, const struct cm_message *message);

/* Words one thing that the channel's program has waited long for, once. */
void explain_stall(struct channel *channel, struct cm_explanation *explanation);
