/* Both directions of an unreliable datagram QP. */
#pragma once

#include "transport/engine/scheduler.h"

/* Takes one from `budget` for each packet. */
enum turn datagram_transmit(struct qp *qp, unsigned int *budget);

void datagram_receive(struct qp *qp, const struct packet *packet, const struct datagram *datagram);
