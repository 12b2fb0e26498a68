#include "tools/uroce/sysfs.h"

#include <stdio.h>

#include "provider/host/nodes.h"
#include "provider/ipc/port_counters.h"
#include "transport/base/util.h"

#define DEVICE "class/infiniband/" DEVICE_NAME
#define PORT PORT_FOLDER
#define VERBS_CLASS "class/infiniband_verbs"
#define UVERBS VERBS_CLASS "/" UVERBS_NAME
#define RDMA_CM "class/misc/" RDMA_CM_NAME

_Static_assert(DEVICE_PORT == 1, "PORT names it");

/* The preload gives a reader the live value instead. */
#define COUNTER_FILE(folder, name, value) { PORT "/" folder, #name, "0" },

static const struct fixed_file {
	const char *directory;
	const char *name;
	const char *line;
} fixed_files[] = { { VERBS_CLASS, "abi_version", "6" },
		    { UVERBS, "abi_version", "1" },
		    { UVERBS, "ibdev", DEVICE_NAME },
		    { RDMA_CM, "abi_version", "4" },
		    { DEVICE, "node_type", "1: CA" },
		    { DEVICE, "node_desc", "uroce" },
		    { DEVICE, "fw_ver", UROCE_VERSION },
		    { DEVICE, "hw_rev", "0" },
		    { DEVICE, "hca_type", "uroce" },
		    { DEVICE, "board_id", "uroce" },
		    { DEVICE, "device/numa_node", "-1" },
		    { PORT, "state", "4: ACTIVE" },
		    { PORT, "phys_state", "5: LinkUp" },
		    { PORT, "link_layer", "Ethernet" },
		    { PORT, "rate", "100 Gb/sec (4X EDR)" },
		    /* The connection manager, and GIDs that are IP addresses. */
		    { PORT, "cap_mask", "0x04010000" },
		    { PORT, "lid", "0x0" },
		    { PORT, "lid_mask_count", "0" },
		    { PORT, "sm_lid", "0x0" },
		    { PORT, "sm_sl", "0" },
		    { PORT, "pkeys/0", "0xffff" },
		    PORT_COUNTERS(COUNTER_FILE) };

struct hex_text {
	char text[sizeof("0000:") * 8];
};

/* Groups of two bytes, with colons between them. */
static struct hex_text hex_groups(const void *start, size_t length)
{
	const uint8_t *bytes = start;
	struct hex_text hex = { "" };
	size_t used = 0;

	for (size_t i = 0; i < length; i += 2)
		used += (size_t)snprintf(hex.text + used, sizeof(hex.text) - used, "%s%02x%02x",
					 i ? ":" : "", bytes[i], bytes[i + 1]);
	return hex;
}

static void describe_gid(struct tree *tree, const struct settings *settings, unsigned int index)
{
	int address = settings_address_of_gid(settings, index);
	const struct in6_addr *gid = address < 0 ? &in6addr_any : &settings->addresses[address];
	char name[16];

	snprintf(name, sizeof(name), "%u", index);
	tree_add_file(tree, PORT "/gids", name, "%s", hex_groups(gid, sizeof(*gid)).text);
	/* The kernel fails a read of these for an empty entry, which a plain file cannot do. */
	tree_add_file(tree, PORT "/gid_attrs/types", name, "RoCE v2");
	tree_add_file(tree, PORT "/gid_attrs/ndevs", name, "%s", settings->netdev);
}

static void describe_netdev(struct tree *tree, const char *netdev)
{
	char path[sizeof(DEVICE "/device/net/") + IF_NAMESIZE];
	char target[sizeof("/sys/class/net/") + IF_NAMESIZE];

	snprintf(path, sizeof(path), DEVICE "/device/net/%s", netdev);
	snprintf(target, sizeof(target), "/sys/class/net/%s", netdev);
	tree_add_link(tree, path, target);
	tree_add_file(tree, DEVICE, "parent", "%s", netdev);
}

static void describe_node(struct tree *tree, const char *directory, const char *node)
{
	tree_add_file(tree, directory, "dev", "%d:%d", STAND_IN_MAJOR, STAND_IN_MINOR);
	tree_add_link(tree, node, STAND_IN);
}

void sysfs_describe(struct tree *tree, const struct settings *settings)
{
	uint64_t guid = htobe64(settings_node_guid(settings));

	for (size_t i = 0; i < ARRAY_SIZE(fixed_files); i++)
		tree_add_file(tree, fixed_files[i].directory, fixed_files[i].name, "%s",
			      fixed_files[i].line);
	tree_add_file(tree, DEVICE, "node_guid", "%s", hex_groups(&guid, sizeof(guid)).text);
	tree_add_file(tree, DEVICE, "sys_image_guid", "%s", hex_groups(&guid, sizeof(guid)).text);
	tree_add_file(tree, DEVICE, "device/vendor", "%#x", DEVICE_VENDOR_ID);
	tree_add_file(tree, DEVICE, "device/device", "%#x", DEVICE_PART_ID);
	for (unsigned int index = 0; index < settings_gid_table_length(settings); index++)
		describe_gid(tree, settings, index);
	describe_netdev(tree, settings->netdev);
	tree_add_directory(tree, DEVICE "/device/infiniband_verbs/" UVERBS_NAME);
	tree_add_link(tree, UVERBS "/device", "../../infiniband/" DEVICE_NAME "/device");
	describe_node(tree, UVERBS, "dev/infiniband/" UVERBS_NAME);
	describe_node(tree, RDMA_CM, "dev/infiniband/" RDMA_CM_NAME);
	tree_add_directory(tree, TREE_EMPTY_DIRECTORY);
}
