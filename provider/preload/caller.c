#include "provider/preload/caller.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <string.h>

#include "provider/ipc/cm_channel.h"

#define MOST_FRAMES 24

static const char *outermost_call(void)
{
	void *frames[MOST_FRAMES];
	int count = backtrace(frames, MOST_FRAMES);
	const char *name = NULL;
	Dl_info info;

	for (int i = 0; i < count; i++)
		if (dladdr(frames[i], &info) && info.dli_sname &&
		    strstr(info.dli_fname, "librdmacm.so"))
			name = info.dli_sname;
	return name;
}

void caller_name_in(struct complaint *what)
{
	const size_t length = strlen(CM_QP_STEP);
	const char *name = strncmp(what->text, CM_QP_STEP, length) ? NULL : outermost_call();
	struct complaint named;

	if (!name)
		return;
	complain(&named, 0, "%s%s", name, what->text + length);
	*what = named;
}
