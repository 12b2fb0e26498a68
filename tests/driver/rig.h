/*
 * Two devices with one RC connection, on a lossless link with no delay. The test is the clock, the
 * program and the progress thread of `ours`. Every message is empty.
 */
#pragma once

#include "tests/support/suite.h"
#include "transport/driver/driver.h"
#include "transport/link/simulated.h"

#define ACK_TIMEOUT (UINT64_C(4096) << 14)

enum {
	QUEUE_DEPTH = 1024,
};

struct device {
	struct simulated_node port;
	struct observer observer;
	struct engine *engine;
	struct driver driver;
	struct pd *pd;
	struct cq *cq;
	struct qp *qp;
	uint32_t qpn;
};

extern struct simulated_network net;
extern struct device ours, peer;

/* `queue` is the link's, in bytes. No retry is allowed, so a needless timeout fails the QP. */
void rig_start(uint32_t queue);
/* The same, but our QP is connected to itself. */
void rig_start_looped(void);
void pass(uint64_t time);

/* Without telling the driver. */
void enqueue(struct device *device, enum ibv_wr_opcode opcode);
void post(void);
void peer_sends(enum ibv_wr_opcode opcode, int count);

/* Empties the CQ without the driver, and returns how many completions it had. All must be good. */
int reap(struct device *device);
/* The peer takes in and answers all that has come. Returns its completions. */
int peer_completions(void);

enum idling poll_once(void);
void poll_until_standby(void);

/* The thread wakes and works until it may sleep, at 1 us a round. Returns how long that took. */
uint64_t wake_thread(void);
/* How soon the driver has asked for the thread since the last call, or NEVER. */
uint64_t wake_up_in(void);
