/* The device's limits, for each process. They are advertised and enforced from here. */
#pragma once

#include <stdint.h>

#define MAX_QP 32000
#define MAX_QP_WR 32768
#define MAX_SRQ 16384
#define MAX_SGE 32
#define MAX_INLINE 1024
#define MAX_CQ 262144
#define MAX_CQE 4194303
#define MAX_PD 262144
#define MAX_MR 1048576 /* and windows, together */
#define MAX_AH 1048576
#define MAX_MULTICAST_GROUPS 256
#define MAX_MULTICAST_MEMBERS 240
#define MAX_RD_ATOMIC 16
#define MAX_GIDS 16
#define MAX_MESSAGE_LENGTH (UINT32_C(1) << 31)
#define MAX_MR_LENGTH (UINT64_C(1) << 47)

/* As on a ConnectX, a shorter ACK timeout is raised. This one is 17 ms. */
#define MIN_TIMEOUT_CODE 12
