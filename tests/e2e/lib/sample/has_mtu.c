/* Succeeds if the first device's active MTU is the argument. */
#include <infiniband/verbs.h>
#include <stdlib.h>

int main(int count, char **words)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices && *devices ? ibv_open_device(*devices) : NULL;
	struct ibv_port_attr port;

	if (count != 2 || !context || ibv_query_port(context, 1, &port))
		return 2;
	return 128 << port.active_mtu != strtol(words[1], NULL, 10);
}
