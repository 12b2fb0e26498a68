#include "tools/uroce/pcap_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "provider/os/private_file.h"
#include "transport/link/capture.h"

static int write_pcap_header(int fd)
{
	const struct capture_header header = CAPTURE_HEADER;
	struct stat status;
	ssize_t written;

	/* Each process opens it again by its name, to append. */
	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return -ESPIPE;
	written = write(fd, &header, sizeof(header));
	if (written < 0)
		return -errno;
	return written == sizeof(header) ? 0 : -ENOSPC;
}

int pcap_file_start(const char *name, struct settings *settings, struct complaint *complaint)
{
	int fd = private_file_open(name, O_TRUNC | O_NONBLOCK);
	int error = fd < 0 ? -errno : write_pcap_header(fd);

	if (!error && !realpath(name, settings->pcap))
		error = -errno;
	if (fd >= 0)
		close(fd);
	if (!error)
		return 0;
	return complain(
		complaint, error, "cannot write '%.300s': %s; give --pcap a file to create", name,
		error == -ESPIPE || error == -ENXIO ? "not a regular file" : strerror(-error));
}
