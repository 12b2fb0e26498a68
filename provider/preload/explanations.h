/* Prints what the agent has worded. Repeats are counted, and summed up when the program exits. */
#pragma once

#include "provider/ipc/cm_channel.h"

/* Does nothing if `what` is empty. */
void explanation_print(const struct cm_explanation *explanation);
