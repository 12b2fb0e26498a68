#pragma once

#include "provider/host/settings.h"
#include "tools/uroce/tree.h"

/* Adds the files that the kernel would show for the NICs, under /sys and /dev. */
void sysfs_describe(struct tree *tree, const struct host_nics *host);
