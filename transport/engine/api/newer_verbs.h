/* Values from newer releases of <infiniband/verbs.h> than the one that we may be built with. */
#pragma once

#include <infiniband/verbs.h>

#define WR_FLUSH ((enum ibv_wr_opcode)14)
#define WR_ATOMIC_WRITE ((enum ibv_wr_opcode)15)
#define WC_FLUSH ((enum ibv_wc_opcode)8)
#define WC_ATOMIC_WRITE ((enum ibv_wc_opcode)9)
#define ACCESS_FLUSH_GLOBAL (1U << 8)
#define QP_EX_WITH_FLUSH (1U << 11)
#define QP_EX_WITH_ATOMIC_WRITE (1U << 12)
