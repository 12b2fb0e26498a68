/* The instruments that the provider is built with. They hear of an event in this order. */
#include "provider/nic/instrument.h"

extern const struct instrument_type faults_instrument, trace_instrument, stat_instrument,
	explain_instrument, waits_instrument, strict_instrument;

const struct instrument_type *const instrument_types[] = {
	&faults_instrument,
	&trace_instrument,
	&stat_instrument,
	&explain_instrument,
	&waits_instrument,
	&strict_instrument,
	NULL,
};
