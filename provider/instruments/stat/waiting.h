/* Works out what a QP waits for. */
#pragma once

#include "provider/nic/instrument.h"
#include "provider/text/record.h"

/* Adds `waits_for`, which is one word, and `why`, which is a sentence. */
void waiting_describe(struct record *record, const struct nic *nic, const struct qp_view *qp);
