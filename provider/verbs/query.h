/* What the device says of itself. GIDs and P_Keys are read from sysfs by libibverbs. */
#pragma once

#include <infiniband/verbs.h>

int verb_query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
			 struct ibv_device_attr_ex *attr, size_t size);
int verb_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr);
