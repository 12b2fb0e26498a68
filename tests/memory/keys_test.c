/* Prints the keys of some MRs, for keys_test.sh. */
#include <stdio.h>

#include "tests/verbs/fixture/case.h"

CASE(print_keys)
{
	struct ibv_pd *pd = make_pd(nic()->context);
	void *memory = make_memory(1);

	for (int i = 0; i < 16; i++)
		printf("\nkey %u\n", make_mr(pd, memory, 1, 0)->rkey);
}
