/*
 * A process notes on the board why it dropped or refused packets, so that a sender on this machine
 * can give the reason, even after the process has ended.
 */
#pragma once

#include "provider/instruments/explain/wording.h"

/* For `dest_qp` below. */
#define ANY_QP UINT32_MAX

void notes_write(struct explainer *explainer, const struct scene *scene, const struct event *event);

/* Copies the newest note with one of the `causes` on what `source` sent to the route's QP since. */
bool notes_find(const struct board_slot *slot, const struct in6_addr *source, uint32_t dest_qp,
		uint64_t causes, uint64_t since, struct board_note *found);

/* It has answered, and then closed its QP. Of a remote peer, silence is all that can be seen. */
bool peer_has_closed(struct explainer *explainer, const struct qp_view *qp);
