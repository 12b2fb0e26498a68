#include "pcap/read/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
	BUFFER_SIZE = 128 << 10,
	GZIP_FIRST_BYTE = 0x1f,
};

static ssize_t read_unpacked(void *file, char *to, size_t size)
{
	int length = gzread(file, to, size < BUFFER_SIZE ? (unsigned int)size : BUFFER_SIZE);
	int error = Z_OK;

	/* A stream that is cut off ends in Z_BUF_ERROR, which must not pass for its end. */
	if (length <= 0)
		gzerror(file, &error);
	if (error != Z_OK && error != Z_ERRNO)
		errno = EBADMSG;
	return error == Z_OK ? length : -1;
}

static int close_unpacked(void *file)
{
	return gzclose(file) == Z_OK ? 0 : EOF;
}

/* Only a file that can be sought in can be looked at without taking from it. */
static bool is_plain(int fd)
{
	off_t offset = lseek(fd, 0, SEEK_CUR);
	unsigned char first;

	return offset >= 0 && pread(fd, &first, 1, offset) == 1 && first != GZIP_FIRST_BYTE;
}

static FILE *open_plain(int fd, char *buffer)
{
	FILE *file = fdopen(fd, "r");

	if (!file) {
		close(fd);
		return NULL;
	}
	setvbuf(file, buffer, _IOFBF, FILE_BUFFER_SIZE);
	__fsetlocking(file, FSETLOCKING_BYCALLER);
	return file;
}

FILE *open_maybe_gzip(const char *path, char buffer[FILE_BUFFER_SIZE])
{
	int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
	struct stat status;
	gzFile unpacked;
	FILE *file;

	if (fd < 0)
		return NULL;
	if (!fstat(fd, &status) && S_ISDIR(status.st_mode)) {
		close(fd);
		errno = EISDIR;
		return NULL;
	}
	if (is_plain(fd))
		return open_plain(fd, buffer);
	/* zlib passes what is not gzip through as it is. */
	unpacked = gzdopen(fd, "rb");
	if (!unpacked) {
		close(fd);
		return NULL;
	}
	gzbuffer(unpacked, BUFFER_SIZE);
	file = fopencookie(
		unpacked, "r",
		(cookie_io_functions_t){ .read = read_unpacked, .close = close_unpacked });
	if (!file)
		gzclose(unpacked);
	return file;
}
