#include "provider/text/names.h"

#include <inttypes.h>
#include <stdio.h>

#include "transport/engine/api/newer_verbs.h"
#include "transport/observe/event.h"

#define NAME_IN(names, value) \
	((value) < ARRAY_SIZE(names) && (names)[value] ? (names)[value] : "unknown")

/* In the words of ibv_wc_status_str, so that they can be matched with a program's own output. */
const char *status_name(uint64_t status)
{
	static const char *const names[] = {
		[IBV_WC_SUCCESS] = "success",
		[IBV_WC_LOC_LEN_ERR] = "local length error",
		[IBV_WC_LOC_QP_OP_ERR] = "local QP operation error",
		[IBV_WC_LOC_PROT_ERR] = "local protection error",
		[IBV_WC_WR_FLUSH_ERR] = "flushed",
		[IBV_WC_MW_BIND_ERR] = "memory management operation error",
		[IBV_WC_BAD_RESP_ERR] = "bad response error",
		[IBV_WC_LOC_ACCESS_ERR] = "local access error",
		[IBV_WC_REM_INV_REQ_ERR] = "remote invalid request error",
		[IBV_WC_REM_ACCESS_ERR] = "remote access error",
		[IBV_WC_REM_OP_ERR] = "remote operation error",
		[IBV_WC_RETRY_EXC_ERR] = "transport retry counter exceeded",
		[IBV_WC_RNR_RETRY_EXC_ERR] = "RNR retry counter exceeded",
		[IBV_WC_REM_ABORT_ERR] = "aborted error",
		[IBV_WC_FATAL_ERR] = "fatal error",
		[IBV_WC_RESP_TIMEOUT_ERR] = "response timeout error",
		[IBV_WC_GENERAL_ERR] = "general error",
	};

	return NAME_IN(names, status);
}

const char *state_name(uint64_t state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return NAME_IN(names, state);
}

const char *qp_type_name(uint64_t type)
{
	static const char *const names[] = { [IBV_QPT_RC] = "RC",
					     [IBV_QPT_UC] = "UC",
					     [IBV_QPT_UD] = "UD",
					     [IBV_QPT_RAW_PACKET] = "RAW_PACKET",
					     [IBV_QPT_XRC_SEND] = "XRC_SEND",
					     [IBV_QPT_XRC_RECV] = "XRC_RECV" };

	return NAME_IN(names, type);
}

const char *wr_opcode_name(uint64_t opcode)
{
	static const char *const names[] = { [IBV_WR_RDMA_WRITE] = "RDMA WRITE",
					     [IBV_WR_RDMA_WRITE_WITH_IMM] =
						     "RDMA WRITE with immediate",
					     [IBV_WR_SEND] = "SEND",
					     [IBV_WR_SEND_WITH_IMM] = "SEND with immediate",
					     [IBV_WR_RDMA_READ] = "RDMA READ",
					     [IBV_WR_ATOMIC_CMP_AND_SWP] = "COMPARE AND SWAP",
					     [IBV_WR_ATOMIC_FETCH_AND_ADD] = "FETCH AND ADD",
					     [IBV_WR_LOCAL_INV] = "LOCAL INVALIDATE",
					     [IBV_WR_BIND_MW] = "BIND",
					     [IBV_WR_SEND_WITH_INV] = "SEND with invalidate",
					     [WR_FLUSH] = "FLUSH",
					     [WR_ATOMIC_WRITE] = "ATOMIC WRITE" };

	return opcode == (uint64_t)OPCODE_RECEIVE ? "RECEIVE" : NAME_IN(names, opcode);
}

static void add_flags(struct line *line, const char *prefix, const char *const *names, size_t count,
		      uint64_t flags)
{
	const char *separator = "";

	if (!flags)
		line_add(line, "none");
	for (size_t bit = 0; bit < count; bit++) {
		if (!(flags >> bit & 1))
			continue;
		line_add(line, "%s%s%s", separator, prefix, names[bit]);
		separator = "|";
	}
	if (flags >> count)
		line_add(line, "%s0x%" PRIx64, separator, flags >> count << count);
}

void line_add_attr_mask(struct line *line, uint64_t mask)
{
	static const char *const names[] = { "STATE",
					     "CUR_STATE",
					     "EN_SQD_ASYNC_NOTIFY",
					     "ACCESS_FLAGS",
					     "PKEY_INDEX",
					     "PORT",
					     "QKEY",
					     "AV",
					     "PATH_MTU",
					     "TIMEOUT",
					     "RETRY_CNT",
					     "RNR_RETRY",
					     "RQ_PSN",
					     "MAX_QP_RD_ATOMIC",
					     "ALT_PATH",
					     "MIN_RNR_TIMER",
					     "SQ_PSN",
					     "MAX_DEST_RD_ATOMIC",
					     "PATH_MIG_STATE",
					     "CAP",
					     "DEST_QPN" };

	add_flags(line, "IBV_QP_", names, ARRAY_SIZE(names), mask);
}

void line_add_access(struct line *line, uint64_t access)
{
	static const char *const names[] = { "LOCAL_WRITE",	"REMOTE_WRITE", "REMOTE_READ",
					     "REMOTE_ATOMIC",	"MW_BIND",	"ZERO_BASED",
					     "ON_DEMAND",	"HUGETLB",	"FLUSH_GLOBAL",
					     "FLUSH_PERSISTENT" };

	add_flags(line, "IBV_ACCESS_", names, ARRAY_SIZE(names), access);
}

struct words wr_id_words(uint64_t wr_id)
{
	struct words words;

	snprintf(words.text, sizeof(words.text), wr_id >> 22 ? "0x%" PRIx64 : "%" PRIu64, wr_id);
	return words;
}

void line_add_duration(struct line *line, uint64_t nanoseconds)
{
	if (nanoseconds >= SECOND)
		line_add(line, "%.1f s", (double)nanoseconds / SECOND);
	else
		line_add(line, "%.3g ms", (double)nanoseconds / MILLISECOND);
}

void line_add_size(struct line *line, uint64_t bytes)
{
	static const char *const units[] = { "bytes", "KiB", "MiB", "GiB" };
	size_t unit = 0;

	for (; bytes && !(bytes % 1024) && unit + 1 < ARRAY_SIZE(units); unit++)
		bytes /= 1024;
	line_add(line, "%" PRIu64 " %s", bytes, units[unit]);
}
