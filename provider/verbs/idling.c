#include "provider/verbs/idling.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "provider/os/clock.h"
#include "provider/verbs/device.h"

#define SLOW_YIELD (500 * MICROSECOND)
#define CROWDED_FOR (200 * MILLISECOND)
#define LONGEST_NAP (200 * MICROSECOND)
#define SHORTEST_SLICE (100 * MICROSECOND)

/* A sleeper is let in ahead of busy loops when its packet comes; one who yields is not. */
static void nap(struct device *device)
{
	struct pollfd sockets[MAX_ADDRESSES];
	unsigned int count = device->settings.address_count;
	int saved_errno;

	for (unsigned int i = 0; i < count; i++)
		sockets[i] = (struct pollfd){ device->grant.sockets[i], POLLIN };
	device_unlock(device);
	saved_errno = errno;
	syscall(SYS_ppoll, sockets, count, &(struct timespec){ .tv_nsec = LONGEST_NAP }, NULL, 0);
	errno = saved_errno;
}

void idle_briefly(struct device *device)
{
	struct idling *idling = &device->progress.idling;
	uint64_t began = device->neighbours.now;

	if (began < idling->crowded_until) {
		nap(device);
	} else {
		device_unlock(device);
		sched_yield();
		if (clock_now() - began > SLOW_YIELD)
			idling->crowded_until = began + CROWDED_FOR;
	}
	device_lock_politely(device);
}

void prefer_quick_wakeups(void)
{
	/* struct sched_attr, which libc does not declare. Linux heeds the slice from 6.12. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t slice, deadline, period;
	} attr = { sizeof(attr), SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
		   .slice = SHORTEST_SLICE };

	if (sched_getscheduler(0) == SCHED_OTHER)
		syscall(SYS_sched_setattr, 0, &attr, 0);
}
