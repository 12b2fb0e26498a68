/* Catches a verb that is given a destroyed object, for as long as its memory is in quarantine. */
#pragma once

#include "provider/verbs/cq.h"
#include "provider/verbs/mr.h"
#include "provider/verbs/qp.h"
#include "provider/verbs/srq.h"

/* Without the lock. Each accepts NULL. */
#define DEFINE_CHECK(kind) \
	static inline void check_live_##kind(const struct ibv_##kind *verbs) \
	{ \
		if (verbs) \
			object_check_live(&((const struct verbs_##kind *)verbs)->object); \
	}
DEFINE_CHECK(pd)
DEFINE_CHECK(mr)
DEFINE_CHECK(mw)
DEFINE_CHECK(cq)
DEFINE_CHECK(qp)
DEFINE_CHECK(srq)
DEFINE_CHECK(ah)
#undef DEFINE_CHECK

static inline void check_nothing(const void *other)
{
}

/* Checks the first of a verb's arguments, if that is an object. */
/* clang-format off */
#define CHECK_FIRST_IS_LIVE(first, ...) \
	_Generic((first), \
		struct ibv_pd *: check_live_pd, \
		struct ibv_mr *: check_live_mr, \
		struct ibv_mw *: check_live_mw, \
		struct ibv_cq *: check_live_cq, \
		struct ibv_qp *: check_live_qp, \
		struct ibv_srq *: check_live_srq, \
		struct ibv_ah *: check_live_ah, \
		default: check_nothing)(first)
/* clang-format on */
