#pragma once

#include "provider/agent/slots.h"

/* Sends the ACK that a slot's holder was holding back when it ended, if there is one. */
void send_last_ack(const struct slots *slots, unsigned int slot);
