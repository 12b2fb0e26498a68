/* Where the provider meets --fault. `device->faults` is NULL unless a rule is for this process. */
#pragma once

#include "provider/text/line.h"
#include "transport/engine/qp.h"

struct device;
struct faults;

/* Whether any rule fails verbs. */
extern bool faults_fail_verbs;

/* Reads the rules, when the provider is loaded. */
void faults_load(void);

/* Returns the errno that the call is to fail with, having set it; or 0. */
int faults_ask_verb(const char *verb);

static inline int faults_of_verb(const char *verb)
{
	return __builtin_expect(faults_fail_verbs, 0) ? faults_ask_verb(verb) : 0;
}

/* Puts the rules between the device's engine and its link. Returns 0 or -ENOMEM. */
int faults_attach(struct device *device);
struct network *faults_network(const struct device *device);
void faults_detach(struct device *device);

/* The rest need the device's lock, and `device->faults`. */

/* A context has been opened, and can hear of the port. */
void faults_opened(struct device *device);

/* Does what is due. Not from within the engine. */
void faults_tick(struct device *device, uint64_t now);
uint64_t faults_deadline(const struct device *device);

/* Sends what is still held back, because the program is going. */
void faults_leave(struct device *device);

void faults_note_qp(struct device *device, const struct qp *qp);
void faults_forget_qp(struct device *device, uint32_t qpn);

/* These stand in for engine_receive and qp_post_send. */
void faults_receive(struct device *device, const struct datagram *datagram);
int faults_post_send(struct device *device, struct qp *qp, const struct ibv_send_wr *wr);

bool faults_port_is_down(const struct device *device);

/* Names the rules that may be behind a request's failure. */
void faults_word(struct line *line, const struct device *device, const struct fault *fault);
