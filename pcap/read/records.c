#include "pcap/read/records.h"

#include <stdlib.h>

#include "transport/base/util.h"
#include "transport/wire/bytes.h"

#define PCAP_MICROSECONDS 0xa1b2c3d4
#define PCAP_NANOSECONDS 0xa1b23c4d
#define PCAP_MODIFIED 0xa1b2cd34
#define BYTE_ORDER_MAGIC 0x1a2b3c4d

enum {
	BLOCK_SECTION = 0x0a0d0d0a,
	BLOCK_INTERFACE = 1,
	BLOCK_OLD_PACKET = 2,
	BLOCK_SIMPLE_PACKET = 3,
	BLOCK_PACKET = 6,
	OPTION_FLAGS = 2,
	OPTION_TIME_RESOLUTION = 9,
	OPTION_TIME_OFFSET = 14,
	FLAGS_DIRECTION = 3,
	RESOLUTION_IS_BINARY = 0x80,
	PACKET_FIELDS_LENGTH = 20,
	MAX_BLOCK_LENGTH = 16 << 20,
	MAX_INTERFACES = 1 << 16,
};

struct interface {
	int link_type;
	uint32_t snap_length;
	uint64_t ticks_per_second, offset_seconds;
};

static bool fail(struct records *records, const char *problem)
{
	records->problem = problem;
	return false;
}

static uint16_t get16(const struct records *records, const uint8_t *at)
{
	return records->is_big_endian ? load16(at) : __builtin_bswap16(load16(at));
}

static uint32_t get32(const struct records *records, const uint8_t *at)
{
	return records->is_big_endian ? load32(at) : __builtin_bswap32(load32(at));
}

static uint64_t get64(const struct records *records, const uint8_t *at)
{
	return records->is_big_endian ? load64(at) : __builtin_bswap64(load64(at));
}

static bool read_bytes(struct records *records, uint8_t *to, size_t length, bool may_end)
{
	size_t done = capture_file_read(records->file, to, length);

	if (done == length)
		return true;
	records->problem = capture_file_problem(records->file);
	if (!records->problem && (done || !may_end))
		records->problem = "it ends within a header or a frame";
	return false;
}

static bool read_body(struct records *records, size_t length)
{
	if (length > MAX_BLOCK_LENGTH)
		return fail(records, "a frame claims to be longer than 16 MiB");
	if (length >= records->block_size) {
		free(records->block);
		records->block_size = 2 * length + 1;
		records->block = calloc(1, records->block_size);
	}
	return records->block ? read_bytes(records, records->block, length, false)
			      : fail(records, "out of memory");
}

static bool add_interface(struct records *records, struct interface interface)
{
	size_t count = records->interface_count;

	if (count == MAX_INTERFACES)
		return fail(records, "a section has more than 65536 interfaces");
	if (!(count & (count - 1))) {
		void *grown = reallocarray(records->interfaces, 2 * count + 1, sizeof(interface));

		if (!grown)
			return fail(records, "out of memory");
		records->interfaces = grown;
	}
	records->interfaces[records->interface_count++] = interface;
	return true;
}

/* Returns the value of the option that has this code and size, or NULL. */
static const uint8_t *find_option(const struct records *records, size_t at, size_t end,
				  uint16_t code, size_t size)
{
	while (at + 4 + size <= end) {
		const uint8_t *option = records->block + at;
		size_t length = get16(records, option + 2);

		if (get16(records, option) == code && length == size)
			return option + 4;
		at += 4 + (length + 3) / 4 * 4;
	}
	return NULL;
}

static bool take_interface(struct records *records, size_t length)
{
	const uint8_t *resolution = find_option(records, 8, length, OPTION_TIME_RESOLUTION, 1);
	const uint8_t *offset = find_option(records, 8, length, OPTION_TIME_OFFSET, 8);
	unsigned int digits = resolution ? *resolution : 6;
	uint64_t ticks = 1, base = digits & RESOLUTION_IS_BINARY ? 2 : 10;

	if (length < 8)
		return fail(records, "an interface's block is too short");
	for (digits %= RESOLUTION_IS_BINARY; digits; digits--)
		if (__builtin_mul_overflow(ticks, base, &ticks))
			return fail(records, "an interface has an impossible time resolution");
	return add_interface(records, (struct interface){ get16(records, records->block),
							  get32(records, records->block + 4), ticks,
							  offset ? get64(records, offset) : 0 });
}

static uint64_t nanoseconds(const struct interface *interface, uint64_t ticks)
{
	uint64_t rate = interface->ticks_per_second, part = ticks % rate;

	return (ticks / rate + interface->offset_seconds) * SECOND +
	       (rate <= SECOND ? part * SECOND / rate
			       : (uint64_t)((double)part * SECOND / (double)rate));
}

static bool take_packet(struct records *records, uint32_t type, size_t length,
			struct saved_frame *record)
{
	const uint8_t *body = records->block, *flags;
	uint32_t index;

	if (length < PACKET_FIELDS_LENGTH ||
	    get32(records, body + 12) > length - PACKET_FIELDS_LENGTH)
		return fail(records, "a frame is longer than its block");
	index = type == BLOCK_PACKET ? get32(records, body) : get16(records, body);
	if (index >= records->interface_count)
		return fail(records, "a frame names an interface that is not described");
	record->bytes = body + PACKET_FIELDS_LENGTH;
	record->captured = get32(records, body + 12);
	record->link_type = records->interfaces[index].link_type;
	record->time =
		nanoseconds(&records->interfaces[index],
			    (uint64_t)get32(records, body + 4) << 32 | get32(records, body + 8));
	flags = find_option(records, PACKET_FIELDS_LENGTH + (record->captured + 3) / 4 * 4, length,
			    OPTION_FLAGS, 4);
	record->place = index << 2 | (flags ? get32(records, flags) & FLAGS_DIRECTION : 0);
	return true;
}

static bool take_simple_packet(struct records *records, size_t length, struct saved_frame *record)
{
	const struct interface *interface = records->interfaces;

	if (length < 4 || !records->interface_count)
		return fail(records, "a frame has no length or no interface");
	*record = (struct saved_frame){ .bytes = records->block + 4,
					.captured =
						min_u64(get32(records, records->block), length - 4),
					.link_type = interface->link_type };
	if (interface->snap_length)
		record->captured = min_u64(record->captured, interface->snap_length);
	return true;
}

/* Reads what follows a block's type. A section's header also sets the byte order. */
static bool read_block(struct records *records, uint32_t type, size_t *body_length)
{
	size_t known = type == BLOCK_SECTION ? 8 : 4;
	uint8_t header[8] = { 0 };
	uint32_t length;

	if (!read_bytes(records, header, known, false))
		return false;
	if (type == BLOCK_SECTION) {
		records->is_big_endian = load32(header + 4) == BYTE_ORDER_MAGIC;
		records->interface_count = 0;
		if (get32(records, header + 4) != BYTE_ORDER_MAGIC)
			return fail(records, "a section has no byte order");
	}
	length = get32(records, header);
	if (length < known + 8 || length % 4)
		return fail(records, "a block has an impossible length");
	*body_length = length - known - 8;
	if (!read_body(records, *body_length + 4))
		return false;
	return get32(records, records->block + *body_length) == length ||
	       fail(records, "a block's two lengths differ");
}

static bool next_of_pcapng(struct records *records, struct saved_frame *record)
{
	uint8_t first[4];
	size_t length;

	while (read_bytes(records, first, sizeof(first), true)) {
		uint32_t type = get32(records, first);

		if (!read_block(records, type, &length))
			return false;
		if (type == BLOCK_PACKET || type == BLOCK_OLD_PACKET)
			return take_packet(records, type, length, record);
		if (type == BLOCK_SIMPLE_PACKET)
			return take_simple_packet(records, length, record);
		if (type == BLOCK_INTERFACE && !take_interface(records, length))
			return false;
	}
	return false;
}

static bool next_of_pcap(struct records *records, struct saved_frame *record)
{
	const struct interface *interface = records->interfaces;
	uint8_t header[24];

	if (!read_bytes(records, header, records->header_length, true) ||
	    !read_body(records, get32(records, header + 8)))
		return false;
	*record = (struct saved_frame){ .bytes = records->block,
					.captured = get32(records, header + 8),
					.time = (uint64_t)get32(records, header) * SECOND +
						nanoseconds(interface, get32(records, header + 4)),
					.link_type = interface->link_type };
	return true;
}

bool records_next(struct records *records, struct saved_frame *record)
{
	return (records->is_pcapng ? next_of_pcapng : next_of_pcap)(records, record);
}

bool records_start(struct records *records, struct capture_file *file)
{
	struct interface interface = { 0 };
	uint8_t header[24];
	uint32_t magic;
	size_t length;

	*records = (struct records){ .file = file };
	if (!read_bytes(records, header, 4, false))
		return false;
	records->is_pcapng = load32(header) == BLOCK_SECTION;
	if (records->is_pcapng)
		return read_block(records, BLOCK_SECTION, &length);
	records->is_big_endian = header[0] == PCAP_MICROSECONDS >> 24;
	magic = get32(records, header);
	if (magic != PCAP_MICROSECONDS && magic != PCAP_NANOSECONDS && magic != PCAP_MODIFIED)
		return fail(records, "it begins like neither, nor like gzip, zstd or lz4");
	if (!read_bytes(records, header + 4, sizeof(header) - 4, false))
		return false;
	records->header_length = magic == PCAP_MODIFIED ? 24 : 16;
	/* The upper half tells of an FCS. */
	interface.link_type = (uint16_t)get32(records, header + 20);
	interface.ticks_per_second = magic == PCAP_NANOSECONDS ? SECOND : SECOND / 1000;
	return add_interface(records, interface);
}

void records_close(struct records *records)
{
	free(records->interfaces);
	free(records->block);
	*records = (struct records){ 0 };
}
