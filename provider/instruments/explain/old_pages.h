/* An MR was used after the program had given up its pages. */
#pragma once

#include "provider/instruments/explain/explainer.h"

/* With the lock, for EVENT_GIVEN_UP_PAGES. */
void explain_old_pages(struct explainer *explainer, const struct event *event);
