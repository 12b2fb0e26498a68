/* Works out what a QP waits for. */
#pragma once

#include "provider/text/record.h"
#include "transport/engine/qp.h"

/* Adds `waits_for`, which is one word, and `why`, which is a sentence. */
void waiting_describe(struct record *record, const struct qp *qp);
