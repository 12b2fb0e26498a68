#include "tools/uroce/parts.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PARTS_FOLDER "lib/uroce"

static int find_part(const struct parts *parts, const char *name, int use, char path[PATH_MAX],
		     struct complaint *complaint)
{
	snprintf(path, PATH_MAX, "%s/%s", parts->folder, name);
	if (!access(path, use))
		return 0;
	return complain(complaint, -errno,
			"cannot use %s: %s; keep bin/uroce and " PARTS_FOLDER " under one prefix",
			path, strerror(errno));
}

static int find_parts_folder(struct parts *parts, struct complaint *complaint)
{
	char *prefix = parts->folder;
	size_t room = sizeof(parts->folder) - sizeof("/" PARTS_FOLDER);
	ssize_t length = readlink("/proc/self/exe", prefix, room);

	if (length < 0 || (size_t)length == room)
		return complain(complaint, -ENOENT, "cannot read /proc/self/exe; mount /proc");
	prefix[length] = '\0';
	for (int level = 0; level < 2; level++) {
		char *slash = strrchr(prefix, '/');

		if (slash)
			*slash = '\0';
	}
	memcpy(prefix + strlen(prefix), "/" PARTS_FOLDER, sizeof("/" PARTS_FOLDER));
	return 0;
}

int find_own_part(const char *name, char path[PATH_MAX], struct complaint *complaint)
{
	struct parts parts;
	int error = find_parts_folder(&parts, complaint);

	return error ? error : find_part(&parts, name, R_OK, path, complaint);
}

int parts_find(struct parts *parts, char agent[PATH_MAX], struct complaint *complaint)
{
	char preload[PATH_MAX];
	int error = find_parts_folder(parts, complaint);

	if (!error)
		error = find_part(parts, PRELOAD_FILE, R_OK, preload, complaint);
	return error ? error : find_part(parts, AGENT_FILE, X_OK, agent, complaint);
}
