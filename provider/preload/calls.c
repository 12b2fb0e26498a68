/* The functions that we stand in front of, other than those that take a path. */
#include <errno.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <unistd.h>

#include "provider/preload/next.h"
#include "provider/preload/paths.h"
#include "provider/preload/uverbs.h"

DECLARE_NEXT(write);
EXPORT ssize_t write(int fd, const void *bytes, size_t length)
{
	int saved = errno;
	ssize_t result = NEXT(write)(fd, bytes, length);

	/* Every write to the uverbs node fails this way, so other writes pay nothing for it. */
	if (result >= 0 || errno != ENOSPC || !uverbs_owns(fd))
		return result;
	result = uverbs_write(bytes, length);
	errno = result < 0 ? (int)-result : saved;
	return result < 0 ? -1 : result;
}

/* rdma-core reads sysfs only if it cannot ask the kernel, which knows nothing of our device. */
DECLARE_NEXT(socket);
EXPORT int socket(int family, int type, int protocol)
{
	if (family == AF_NETLINK && protocol == NETLINK_RDMA && paths_active()) {
		errno = EPROTONOSUPPORT;
		return -1;
	}
	return NEXT(socket)(family, type, protocol);
}

/* gcc's AddressSanitizer otherwise refuses to start behind any preload. */
EXPORT const char *asan_default_options(void) __asm__("__asan_default_options");
const char *asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
