/* Between the steps of a script and packets. */
#pragma once

#include "tools/conform/cable.h"
#include "tools/conform/script/step.h"

/* What an injected packet is aimed at, unless its step says otherwise. */
struct target {
	uint32_t qpn, rkey, qkey;
	uint64_t address; /* of the device's memory */
};

void build_packet(const struct step *step, const struct target *target, struct parcel *parcel);

/* The `expect` that this packet would satisfy most exactly. */
void describe_packet(const struct packet *packet, struct step *step);
