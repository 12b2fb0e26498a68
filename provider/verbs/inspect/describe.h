/* A process' objects, for `uroce stat`. */
#pragma once

#include <stdbool.h>

struct device;

/* With the lock. Writes a record for each QP, SRQ, CQ and region. */
void describe_objects(struct device *device, bool json, int fd);
