#include "pcap/read/file.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "transport/base/util.h"

enum {
	BUFFER_SIZE = 64 << 10,
	GZIP_FIRST_BYTE = 0x1f,
	GZIP_WINDOW_BITS = 16 + MAX_WBITS,
};

struct capture_file {
	int fd;
	bool is_regular, is_gzip, is_within_gzip;
	struct archive *archive;
	z_stream gzip;
	const char *problem;
	int64_t fed;	   /* bytes given to libarchive */
	size_t unread;	   /* of `packed`, which was read to see how the file begins */
	const uint8_t *at; /* unpacked, and not yet taken */
	size_t left;
	uint8_t packed[BUFFER_SIZE], unpacked[BUFFER_SIZE];
};

static size_t read_packed(struct capture_file *file)
{
	ssize_t length = (ssize_t)file->unread;

	file->unread = 0;
	if (length)
		return (size_t)length;
	/* A pipe may keep us waiting, so what its packets have led to is shown first. */
	if (!file->is_regular)
		fflush(stdout);
	do
		length = read(file->fd, file->packed, BUFFER_SIZE);
	while (length < 0 && errno == EINTR);
	if (length < 0)
		file->problem = strerror(errno);
	return length < 0 ? 0 : (size_t)length;
}

/* libarchive checks no gzip CRC, and discards the last 64 KiB of a gzip file that is cut off. */
static bool unpack_gzip(struct capture_file *file)
{
	z_stream *gzip = &file->gzip;
	int result;

	if (!gzip->avail_in && gzip->avail_out) {
		gzip->avail_in = (unsigned int)read_packed(file);
		gzip->next_in = file->packed;
		if (!gzip->avail_in && file->is_within_gzip && !file->problem)
			file->problem = "the gzip stream ends early";
		if (!gzip->avail_in)
			return false;
	}
	gzip->next_out = file->unpacked;
	gzip->avail_out = BUFFER_SIZE;
	result = inflate(gzip, Z_SYNC_FLUSH);
	file->at = file->unpacked;
	file->left = BUFFER_SIZE - gzip->avail_out;
	if (result == Z_OK)
		file->is_within_gzip = true;
	else if (result == Z_STREAM_END)
		file->is_within_gzip = inflateReset(gzip) != Z_OK;
	else if (result != Z_BUF_ERROR)
		file->problem = "the gzip stream is corrupt";
	return true;
}

static la_ssize_t feed_archive(struct archive *archive, void *context, const void **bytes)
{
	struct capture_file *file = context;
	la_ssize_t length = (la_ssize_t)read_packed(file);

	*bytes = file->packed;
	file->fed += length;
	return length;
}

static void note_archive_problem(struct capture_file *file)
{
	const char *text = archive_error_string(file->archive);

	if (!file->problem)
		file->problem = text ? text : "the compressed stream is corrupt";
}

static bool unpack_archive(struct capture_file *file)
{
	const void *bytes = NULL;
	la_int64_t offset;
	int result = archive_read_data_block(file->archive, &bytes, &file->left, &offset);

	file->at = bytes;
	if (result == ARCHIVE_OK)
		return true;
	file->left = 0;
	/* libarchive takes whatever follows an lz4 frame, and is not one, for the end. */
	if (result != ARCHIVE_EOF || archive_filter_bytes(file->archive, -1) < file->fed)
		note_archive_problem(file);
	return false;
}

/* The raw format passes what is not compressed through as it is. */
static bool start_archive(struct capture_file *file)
{
	struct archive_entry *entry;

	file->archive = archive_read_new();
	if (!file->archive)
		return false;
	archive_read_support_filter_zstd(file->archive);
	archive_read_support_filter_lz4(file->archive);
	archive_read_support_format_raw(file->archive);
	if (archive_read_open(file->archive, file, NULL, feed_archive, NULL) != ARCHIVE_OK ||
	    archive_read_next_header(file->archive, &entry) != ARCHIVE_OK)
		note_archive_problem(file);
	return true;
}

static bool start(struct capture_file *file)
{
	struct stat status;

	if (file->fd < 0 || fstat(file->fd, &status))
		return false;
	file->is_regular = S_ISREG(status.st_mode);
	file->unread = read_packed(file);
	if (file->problem)
		return false;
	if (!file->unread) {
		file->problem = "it is empty";
		return true;
	}
	file->is_gzip = file->packed[0] == GZIP_FIRST_BYTE;
	file->gzip.avail_out = BUFFER_SIZE;
	errno = ENOMEM;
	return file->is_gzip ? inflateInit2(&file->gzip, GZIP_WINDOW_BITS) == Z_OK
			     : start_archive(file);
}

struct capture_file *capture_file_open(const char *path)
{
	struct capture_file *file = calloc(1, sizeof(*file));
	int error;

	if (!file)
		return NULL;
	file->fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
	if (start(file))
		return file;
	error = errno;
	capture_file_close(file);
	errno = error;
	return NULL;
}

void capture_file_close(struct capture_file *file)
{
	if (file->is_gzip)
		inflateEnd(&file->gzip);
	if (file->archive)
		archive_read_free(file->archive);
	if (file->fd >= 0)
		close(file->fd);
	free(file);
}

size_t capture_file_read(struct capture_file *file, uint8_t *to, size_t length)
{
	size_t done = 0;

	while (done < length) {
		size_t part = min_u64(length - done, file->left);

		if (!part) {
			if (file->problem || !(file->is_gzip ? unpack_gzip : unpack_archive)(file))
				break;
			continue;
		}
		memcpy(to + done, file->at, part);
		file->at += part;
		file->left -= part;
		done += part;
	}
	return done;
}

const char *capture_file_problem(const struct capture_file *file)
{
	return file->problem;
}
