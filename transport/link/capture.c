#include "transport/link/capture.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
	BUFFER_SIZE = 256 << 10,
	SNAP_LENGTH = 65535
};

struct record_header {
	uint32_t seconds, nanoseconds;
	uint32_t captured_length, length;
};

struct capture {
	int fd;
	bool has_failed;
	uint64_t identity;
	size_t used;
	uint8_t buffer[BUFFER_SIZE];
};

int capture_open(int fd, struct capture **opened)
{
	struct capture *capture;
	struct stat file;

	capture = fstat(fd, &file) ? NULL : calloc(1, sizeof(*capture));
	if (!capture) {
		close(fd);
		return -ENOMEM;
	}
	capture->fd = fd;
	capture->identity = ((uint64_t)file.st_dev << 40 ^ file.st_ino) | UINT64_C(1) << 63;
	*opened = capture;
	return 0;
}

void capture_close(struct capture *capture)
{
	close(capture->fd);
	free(capture);
}

uint64_t capture_identity(const struct capture *capture)
{
	return capture->identity;
}

void capture_add(struct capture *capture, const struct envelope *envelope, const uint8_t *bytes,
		 size_t length)
{
	struct record_header header;
	struct timespec time;
	size_t headers_length;
	uint8_t *frame;

	if (capture->used + sizeof(header) + MAX_FRAME_HEADERS_LENGTH + length > BUFFER_SIZE)
		capture_flush(capture);
	frame = capture->buffer + capture->used + sizeof(header);
	headers_length = frame_ethernet(envelope, length - ICRC_LENGTH, frame);
	memcpy(frame + headers_length, bytes, length);
	clock_gettime(CLOCK_REALTIME, &time);
	header = (struct record_header){ (uint32_t)time.tv_sec, (uint32_t)time.tv_nsec,
					 (uint32_t)min_u64(headers_length + length, SNAP_LENGTH),
					 (uint32_t)(headers_length + length) };
	memcpy(frame - sizeof(header), &header, sizeof(header));
	capture->used += sizeof(header) + header.captured_length;
}

void capture_flush(struct capture *capture)
{
	size_t length = capture->used;
	ssize_t written;

	capture->used = 0;
	if (!length || capture->has_failed)
		return;
	/* One append of whole records, so that other processes' records cannot come between. */
	written = write(capture->fd, capture->buffer, length);
	if (written == (ssize_t)length)
		return;
	capture->has_failed = true;
	dprintf(STDERR_FILENO, "uroce: the capture ends here: %s\n",
		strerror(written < 0 ? errno : ENOSPC));
}
