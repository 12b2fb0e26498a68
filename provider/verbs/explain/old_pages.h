/* An MR was used after the program had given up its pages. */
#pragma once

#include "provider/verbs/device.h"

/* With the lock, for EVENT_GIVEN_UP_PAGES. Under --strict it is a finding. */
void explain_old_pages(struct device *device, const struct event *event);
