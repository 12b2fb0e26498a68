/* Takes the responses to a reliable QP's requests, or notices that none came. */
#pragma once

#include "transport/engine/qp.h"

void completer_receive(struct qp *qp, const struct packet *packet);

/* The QP's timer is due. */
void completer_expire(struct qp *qp);
