#include "provider/agent/last_ack.h"

#include "transport/wire/icrc.h"

void send_last_ack(const struct slots *slots, unsigned int slot)
{
	struct held_ack *shared = &slots->board->slots[slot].held_ack;
	uint16_t port = slots->settings->port;
	struct envelope envelope = { shared->source, shared->destination, port, port };
	int fd = slots_socket(slots, slot, &envelope.source);
	uint8_t packet[sizeof(shared->bytes) + ICRC_LENGTH];
	union socket_address name;
	socklen_t name_length;

	if (!atomic_exchange(&shared->is_held, false) || fd < 0)
		return;
	memcpy(packet, shared->bytes, sizeof(shared->bytes));
	icrc_seal(&envelope, packet, sizeof(shared->bytes));
	name_length =
		address_to_socket(&envelope.destination, port, slots->settings->ifindex, &name);
	sendto(fd, packet, sizeof(packet), MSG_DONTWAIT, &name.any, name_length);
}
