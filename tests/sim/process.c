/*
 * A process around the real driver, as provider/nic makes one: the driver's part in each verb, and
 * a progress thread that runs only when a real one would be woken. It can stall and die.
 */
#include "tests/sim/sim.h"

/* Now and then a caller has read the clock some time before it got the lock. */
static uint64_t clock_reading(void)
{
	uint64_t age = chance(3) ? between(0, STALEST_CLOCK) : 0;

	return world.net.now - min_u64(age, world.net.now);
}

static bool is_dead(const struct node *node)
{
	return node->port.is_dead;
}

/* After each call of the driver. */
static void follow_driver(struct node *node)
{
	node->thread.timer = min_u64(node->thread.timer, driver_take_wake_up(&node->driver));
	liveness_note_call(node);
}

void process_transmit(struct node *node)
{
	if (is_dead(node))
		return;
	driver_transmit(&node->driver, clock_reading());
	follow_driver(node);
}

void process_drain(struct node *node)
{
	if (is_dead(node))
		return;
	driver_drain(&node->driver, clock_reading());
	follow_driver(node);
}

void process_posted(struct node *node, const struct qp *qp)
{
	if (is_dead(node))
		return;
	if (chance(node->habits.postponing))
		driver_postpone(&node->driver, between(1, LONGEST_POSTPONEMENT), clock_reading());
	else if (driver_posted(&node->driver, qp, clock_reading()))
		driver_note_sent(&node->driver, clock_reading());
	totals.held_posts += node->driver.batching.deferred_posts > 0;
	follow_driver(node);
}

static void hand_back(struct node *node)
{
	driver_hand_back(&node->driver, clock_reading());
	follow_driver(node);
}

int process_poll(struct node *node, struct cq *cq, int most, struct ibv_wc *completions)
{
	struct driver *driver = &node->driver;
	int count;

	if (is_dead(node))
		return cq_poll(cq, most, completions);
	if (!driver_has_completions(driver, cq)) {
		node->program.idling = driver_poll(driver, cq, clock_reading());
		follow_driver(node);
	}
	count = cq_poll(cq, most, completions);
	if (count > 0 && driver_expects_spinning(driver, completions[count - 1].qp_num))
		hand_back(node);
	return count;
}

void process_arm(struct node *node)
{
	if (is_dead(node))
		return;
	driver_note_arming(&node->driver);
	hand_back(node);
}

static void go_on_as(struct thread *thread, enum thread_state state, uint32_t longest_delay)
{
	thread->state = state;
	thread->runs_at = world.net.now + between(1, longest_delay);
}

static void fall_asleep(struct node *node)
{
	node->thread.state = THREAD_ASLEEP;
	node->thread.runs_at = node->driver.stands_by ? world.net.now + STANDBY_TICK : NEVER;
}

static void serve(struct node *node)
{
	if (driver_serve(&node->driver, clock_reading()))
		go_on_as(&node->thread, THREAD_SERVING, LONGEST_THREAD_DELAY / 2);
	else
		fall_asleep(node);
	follow_driver(node);
}

/* The program can make calls between any two of these steps. */
static void step_thread(struct node *node)
{
	struct thread *thread = &node->thread;

	switch (thread->state) {
	case THREAD_ASLEEP:
		go_on_as(thread, THREAD_WAKING, LONGEST_THREAD_DELAY);
		break;
	case THREAD_WAKING:
		if (thread->timer <= world.net.now)
			thread->timer = NEVER;
		thread->saw_polling = driver_program_polls(&node->driver);
		if (node->driver.stands_by && thread->saw_polling)
			fall_asleep(node);
		else
			go_on_as(thread, THREAD_LOCKING, LONGEST_THREAD_DELAY);
		break;
	case THREAD_LOCKING:
		driver_wake(&node->driver, thread->saw_polling, clock_reading());
		serve(node);
		break;
	case THREAD_SERVING:
		serve(node);
		break;
	}
}

static uint64_t thread_due(const struct node *node)
{
	const struct thread *thread = &node->thread;

	if (is_dead(node))
		return NEVER;
	if (thread->state != THREAD_ASLEEP)
		return thread->runs_at;
	if (node->driver.watches_link && node->port.bytes_unread)
		return world.net.now;
	return min_u64(thread->runs_at, thread->timer);
}

/* What the program has received must succeed at its sender, though the ACK was still held. */
static void note_promise(struct end *end)
{
	const struct simulated_node *port = &end->node->port;

	if (port->has_deposit && port->deposit_route.source_qp == qp_number(end->responder))
		end->promised = end->received;
}

/* The program goes on with no driver, so that the model sees all its requests flushed. */
static void die(struct node *node)
{
	trace("node %td: dies", node - world.nodes);
	totals.deaths++;
	totals.last_acks += node->port.has_deposit;
	for (struct end *end = world.ends; end < world.ends + world.end_count; end++)
		if (end->node == node)
			note_promise(end);
	simulated_kill(&node->port);
	for (struct end *end = world.ends; end < world.ends + world.end_count; end++)
		if (end->node == node)
			halt(end);
}

static void stall(struct node *node)
{
	uint64_t longest = world.longest_stall >> between(0, 8);

	node->stalls_left--;
	node->stalled_until = world.net.now + between(1, (uint32_t)longest);
	trace("node %td: stalls for %u us", node - world.nodes,
	      (unsigned int)((node->stalled_until - world.net.now) / MICROSECOND));
	totals.stalls++;
}

/* Each comes most often while something is held. */
static void stall_or_die(struct node *node)
{
	const struct batching *batching = &node->driver.batching;

	if (is_dead(node))
		return;
	if (node->is_mortal && between(0, 9999) < (batching->holds_ack ? 2000U : 10U))
		die(node);
	else if (node->stalls_left &&
		 between(0, 9999) < (batching_holds_any(batching) ? 1500U : 40U))
		stall(node);
}

void process_step(struct node *node)
{
	bool has_run = false;

	liveness_check(node, world.net.now);
	if (world.net.now < node->stalled_until)
		return;
	if (thread_due(node) <= world.net.now) {
		step_thread(node);
		has_run = true;
	}
	if (program_due(node) <= world.net.now) {
		program_step(node);
		has_run = true;
	}
	if (has_run)
		stall_or_die(node);
}

uint64_t process_due(const struct node *node)
{
	return max_u64(min_u64(thread_due(node), program_due(node)), node->stalled_until);
}

void process_start(struct node *node)
{
	driver_init(&node->driver, &node->engine, &node->port.link);
	node->port.batch = chance(50) ? 64 : between(2, 8);
	node->port.link.takes_deposits = chance(90);
	node->thread = (struct thread){ THREAD_ASLEEP, .runs_at = NEVER, .timer = NEVER };
	liveness_start(node);
}
