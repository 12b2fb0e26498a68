#include "pcap/read/copies.h"

#include <stdlib.h>

#include "pcap/read/digest.h"
#include "transport/wire/bytes.h"

enum {
	REMEMBERED = 1 << 18, /* the latest packets */
	MAX_CHAIN = 16,
	MAX_POINTS = 6,
	PAIRS = 1 << 12,
	/* A sender without a counter writes 0 as the IPv4 ID, or a place in a GSO run. */
	FIRST_COUNTED_ID = 128,
	/* Nanoseconds. No sender retries so soon. */
	AT_ONCE = 5000,
	/* Shorter than any round trip, so other packets in between make no retry of it. */
	NO_ROUND_TRIP = 500,
	/* An answer that comes again so soon is hardly the work of a timeout. */
	QUICKLY = 1000000,
	/* So many packets must speak for doubling: in a look ahead, and on the way. */
	ENOUGH_AHEAD = 4,
	ENOUGH_SO_FAR = 32,
};

struct known_packet {
	uint64_t key, first_time;
	uint32_t older; /* the serial number of the one before it in its bucket */
	uint32_t icrc;
	uint32_t points[MAX_POINTS];
	uint16_t counts[MAX_POINTS];
	uint16_t sendings;
	bool has_icrc, is_corrupt, is_answer;
};

/*
 * Two points can leave the same marks: mergecap joins like interfaces, and a mirror adds none.
 * Then nearly all that two hosts exchange comes twice, even what no timer sends again.
 */
struct pair {
	uint64_t key, first_source, last_packet;
	uint64_t packets, answers; /* different ones */
	/* Of those, the ones that their first point has seen an even number of times. */
	uint64_t even_packets, even_answers;
	uint64_t paired_answers; /* seen exactly twice */
	uint64_t repeated_at_once;
	uint16_t last_id;
	bool has_quick_pair, reuses_ids, is_settled, is_doubled;
};

struct copies {
	uint32_t serial;
	uint32_t buckets[REMEMBERED];
	struct pair pairs[PAIRS];
	struct known_packet packets[REMEMBERED];
};

struct copies *copies_new(void)
{
	return calloc(1, sizeof(struct copies));
}

void copies_free(struct copies *copies)
{
	free(copies);
}

/* What no hop changes, and a short snap length still shows. */
static uint64_t packet_key(const struct rdma_frame *frame, uint64_t source, uint64_t destination)
{
	uint8_t facts[BTH_LENGTH + 20] = { 0 };

	memcpy(facts, frame->bytes, BTH_LENGTH);
	facts[4] = 0; /* FECN and BECN */
	store16(facts + BTH_LENGTH, frame->envelope.ip_id);
	store16(facts + BTH_LENGTH + 2, (uint16_t)frame->length);
	store64(facts + BTH_LENGTH + 4, source);
	store64(facts + BTH_LENGTH + 12, destination);
	return digest(0, facts, sizeof(facts));
}

static struct known_packet *find_or_add(struct copies *copies, const struct rdma_frame *frame,
					uint64_t key)
{
	struct known_packet new = { .key = key,
				    .first_time = frame->time,
				    .has_icrc = frame->icrc != ICRC_NOT_CAPTURED,
				    .is_corrupt = frame->icrc == ICRC_BAD };
	uint32_t *bucket = &copies->buckets[key % REMEMBERED], serial = *bucket;
	struct known_packet *known;

	if (new.is_corrupt)
		new.icrc = rdma_frame_icrc(frame);
	else if (new.has_icrc)
		new.icrc = icrc_load(frame->bytes, frame->length - ICRC_LENGTH);
	for (int i = 0; i < MAX_CHAIN && serial && copies->serial - serial < REMEMBERED; i++) {
		known = &copies->packets[serial % REMEMBERED];
		if (known->key == key && known->is_corrupt == new.is_corrupt &&
		    (!known->has_icrc || !new.has_icrc || known->icrc == new.icrc))
			return known;
		serial = known->older;
	}
	new.older = *bucket;
	*bucket = ++copies->serial;
	known = &copies->packets[*bucket % REMEMBERED];
	*known = new;
	return known;
}

/* Returns how often the point has seen it, or 0 if too many other points have. */
static unsigned int count_at(struct known_packet *known, uint32_t point)
{
	for (int i = 0; i < MAX_POINTS; i++) {
		if (known->counts[i] && known->points[i] != point)
			continue;
		if (known->counts[i] == UINT16_MAX) {
			memset(known->counts, 0, sizeof(known->counts));
			known->sendings = 0;
		}
		known->points[i] = point;
		return ++known->counts[i];
	}
	return 0;
}

/* Whether the frame says that an exchange went well, or belongs to one without retries. */
static bool is_answer(const struct rdma_frame *frame, bool is_from_second_host)
{
	enum {
		FIRST_RESPONSE = 0x0d,
		ACKNOWLEDGE = 0x11,
		LAST_RESPONSE = 0x12,
		NAK_BITS = 0x60
	};
	unsigned int service = opcode_service(frame->bytes[0]), operation = frame->bytes[0] & 0x1f;

	if (service == SERVICE_UD)
		return frame->packet.dest_qp != GSI_QPN || is_from_second_host;
	if (service == SERVICE_UC)
		return true;
	if (operation == ACKNOWLEDGE)
		return frame->captured > BTH_LENGTH && !(frame->bytes[BTH_LENGTH] & NAK_BITS);
	return operation >= FIRST_RESPONSE && operation <= LAST_RESPONSE;
}

static bool is_nearly_all(uint64_t part, uint64_t whole)
{
	return part && part * 5 >= whole * 4;
}

/* If one direction is lost, retries repeat everything: but many times, or with one late ACK. */
static bool has_paired_answers(const struct pair *pair)
{
	return pair->paired_answers * 2 >= pair->answers &&
	       (pair->paired_answers > 1 || pair->has_quick_pair);
}

/* Go-back-N too may repeat most requests, but neither evenly nor with most of the answers. */
static bool looks_doubled(const struct pair *pair, uint64_t enough)
{
	return is_nearly_all(pair->repeated_at_once, pair->packets) ||
	       (pair->packets >= enough && is_nearly_all(pair->even_packets, pair->packets) &&
		is_nearly_all(pair->even_answers, pair->answers) && has_paired_answers(pair));
}

static void note_first(struct pair *pair, const struct known_packet *known, uint16_t id)
{
	pair->packets++;
	pair->answers += known->is_answer;
	pair->reuses_ids |= id >= FIRST_COUNTED_ID && id == pair->last_id;
	pair->last_id = id;
}

static void note_repeat(struct pair *pair, const struct known_packet *known, uint64_t time)
{
	uint64_t lag = time - known->first_time;

	if (known->counts[0] % 2) {
		pair->paired_answers -=
			known->is_answer && known->counts[0] == 3 && pair->paired_answers;
		pair->even_packets -= pair->even_packets > 0;
		pair->even_answers -= known->is_answer && pair->even_answers;
		return;
	}
	pair->even_packets++;
	pair->even_answers += known->is_answer;
	if (known->counts[0] != 2)
		return;
	pair->paired_answers += known->is_answer;
	pair->has_quick_pair |= known->is_answer && lag < QUICKLY;
	if (known->key == pair->last_packet)
		pair->repeated_at_once += time && lag < AT_ONCE;
	else /* Equal times may only mean a coarse clock. */
		pair->repeated_at_once += lag && lag < NO_ROUND_TRIP;
}

bool copies_add(struct copies *copies, const struct rdma_frame *frame, uint64_t point)
{
	uint64_t source = digest(0, &frame->envelope.source, sizeof(struct in6_addr));
	uint64_t destination = digest(0, &frame->envelope.destination, sizeof(struct in6_addr));
	uint64_t pair_key = source + destination;
	struct pair *pair = &copies->pairs[pair_key % PAIRS];
	struct known_packet *known =
		find_or_add(copies, frame, packet_key(frame, source, destination));
	uint32_t mark = (uint32_t)(point ^ point >> 32);
	unsigned int count = count_at(known, mark);
	uint16_t id = frame->envelope.ip_id;

	if (pair->key != pair_key)
		*pair = (struct pair){ .key = pair_key, .first_source = source };
	if (!known->sendings) {
		known->is_answer = is_answer(frame, source != pair->first_source);
		note_first(pair, known, id);
	} else if (mark == known->points[0]) {
		note_repeat(pair, known, frame->time);
	}
	pair->last_packet = known->key;
	/* A sender that counts its IDs gives a retransmission a new one. */
	if (id >= FIRST_COUNTED_ID && !pair->reuses_ids && known->sendings)
		return true;
	if (pair->is_settled ? pair->is_doubled : looks_doubled(pair, ENOUGH_SO_FAR))
		count = (count + 1) / 2;
	if (count <= known->sendings)
		return true;
	known->sendings++;
	return false;
}

void copies_rewind(struct copies *copies)
{
	for (struct pair *pair = copies->pairs; pair < copies->pairs + PAIRS; pair++) {
		pair->is_settled = pair->packets;
		pair->is_doubled = looks_doubled(pair, ENOUGH_AHEAD);
		pair->last_id = 0;
	}
	copies->serial += REMEMBERED;
}
