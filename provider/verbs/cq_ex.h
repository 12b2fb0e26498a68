/* The extended CQ: ibv_start_poll and its readers, and the clock of its timestamps. */
#pragma once

#include <infiniband/verbs.h>

/* The device's clock is CLOCK_MONOTONIC, in nanoseconds. */
#define DEVICE_CLOCK_KHZ 1000000

struct ibv_cq_ex *verb_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
int verb_query_rt_values(struct ibv_context *context, struct ibv_values_ex *values);
