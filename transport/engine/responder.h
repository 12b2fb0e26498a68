/* Checks the requests that reach a connected QP, and carries them out. */
#pragma once

#include "transport/engine/qp.h"

void responder_receive(struct qp *qp, const struct packet *packet);
