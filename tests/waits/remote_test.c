/* That an address has no agent here is found out now and then, and not for each packet. */
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/verbs/fixture/work.h"

#define REMEMBERED_FOR (100 * MILLISECOND)

enum {
	PEERS = 100,
	ROUNDS = 30,
};

static atomic_uint connects;

__attribute__((visibility("default"))) int connect(int fd, __CONST_SOCKADDR_ARG name,
						   socklen_t length)
{
	connects++;
	return (int)syscall(SYS_connect, fd, name.__sockaddr__, length);
}

CASE(peers_whose_addresses_end_alike_are_each_remembered)
{
	struct endpoint *endpoint = endpoint_open(&ud_shape);
	struct ibv_ah *handles[PEERS];
	uint64_t began;

	bring_to(endpoint, IBV_QPS_RTS);
	for (int i = 0; i < PEERS; i++) {
		struct ibv_ah_attr path = path_to_self();

		path.grh.dgid = (union ibv_gid){ .raw = { [10] = 0xff, 0xff, 127, 1, i, 9 } };
		handles[i] = make_ah(endpoint->pd, path);
	}
	connects = 0;
	began = now();
	for (int i = 0; i < PEERS * ROUNDS; i++) {
		endpoint->ah = handles[i % PEERS];
		PERFORM(endpoint, request_for(endpoint, IBV_WR_SEND, SMALL), IBV_WC_SUCCESS);
	}
	CHECK(connects >= PEERS);
	CHECK(connects <= PEERS * ((now() - began) / REMEMBERED_FOR + 2));
}
