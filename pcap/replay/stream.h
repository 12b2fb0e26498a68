/* What the parts of the replay share. */
#pragma once

#include "pcap/replay/replay.h"
#include "pcap/replay/side.h"

/* How many packets a search through the window may look at. */
#define LONGEST_SEARCH 4096

/* A captured packet in the window. */
struct held {
	struct list in_window;
	struct list in_stream;	 /* if it is a request */
	struct list undelivered; /* until the engine that plays its receiver has been given it */
	struct flow *flow;
	uint64_t frame;
	struct packet packet;
	uint32_t mtu;	      /* of its flow, if that was known when it came */
	uint32_t captured;    /* of the payload; the rest is zeros */
	uint32_t offset;      /* of a played request's payload, in the buffer that was posted */
	bool is_stale;	      /* an earlier packet in its direction had this PSN, or a later one */
	bool is_resumed_read; /* at a PSN that no request had */
	bool has_bad_icrc, has_odd_pad;
	uint32_t icrc, right_icrc;
	uint8_t payload[];
};

/* The engine in one role. It starts afresh where the capture has a gap. */
struct player {
	struct side *side;
	bool has_begun;
	bool is_guessing; /* at how the message under way goes on from `guess_psn` */
	uint32_t guess_psn;
};

/* A flow's requests, with the two players who send and take them. */
struct stream {
	struct tally tally;
	struct replay *replay;
	struct flow *flow;
	size_t held_count; /* of the flow's packets in the window */
	struct list requests;
	struct list undelivered_requests, undelivered_responses;
	uint32_t mtu; /* the model's, as of the packet being played: the model itself is a window
			 ahead */

	struct player requester, responder;
	uint32_t message_psn; /* where the requester's newest message begins */
	struct read {
		uint64_t address;
		uint32_t psn;
		bool is_repeat;
	} read;			    /* that the responder got last */
	uint64_t joined_psn;	    /* the first that the requester has from the capture */
	uint32_t last_response_psn; /* that was played */
	bool has_judged_pairing, is_pairing_doubtful;
	bool knows_msn;
	uint32_t msn_lead, other_msn_lead; /* of the device over the engine */
};

/* What the window shows of a message, from one of its packets on. */
struct message {
	uint32_t length;
	const struct packet *last; /* NULL if it is out of sight */
	bool is_open;		   /* it goes on at `end_psn`, and `length` is a guess */
	uint32_t end_psn;
};

static inline struct stream *stream_of(struct flow *flow)
{
	return (struct stream *)flow->extra;
}

/* stream.c */
uint32_t stream_mtu(const struct stream *stream);
struct message stream_message(const struct held *from);
void note_gap(const struct held *held, enum gap gap);
/* Whether the responses may be another connection's. For use once they do not fit: it is slow. */
bool stream_doubts_pairing(struct stream *stream);
bool player_start(struct player *player, const struct held *request, struct side_config config);
void player_stop(struct stream *stream, struct player *player);

/* Whether a player with a side has to start afresh for this request, whatever its PSN. */
bool player_is_stale(const struct player *player, const struct held *request);

/* compare.c */
void compare(const struct packet *ours, const struct held *theirs);
void differ(const struct held *held, const char *field, uint64_t ours, uint64_t theirs);

/* requester.c and responder.c: `play` sends our own version, and `take` receives the device's. */
void play_request(struct held *request);
void take_response(struct held *response);
void play_response(struct held *response);
void take_request(struct held *request);
