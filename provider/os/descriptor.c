#include "provider/os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "provider/os/guest.h"

__attribute__((weak)) struct guest guest;

int descriptor_above_stderr(int fd)
{
	int moved;

	if (fd < 0)
		return -errno;
	if (fd > STDERR_FILENO)
		return fd;
	moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	return moved < 0 ? -EMFILE : moved;
}

int descriptor_adopt(int fd)
{
	if (fd >= 0 && guest.services)
		return guest.services->adopt(fd, guest.evict);
	return descriptor_above_stderr(fd);
}

void descriptor_close(int fd)
{
	if (guest.services)
		guest.services->close(fd);
	else
		close(fd);
}

bool descriptor_is_ours(int fd)
{
	return !guest.services || guest.services->is_ours(fd);
}
