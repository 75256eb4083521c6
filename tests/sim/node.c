/* SPDX-License-Identifier: BSD-3-Clause */
/* Nodes, and when each of their threads takes a step. */
#include <string.h>
#include <time.h>

#include "bell.h"
#include "common/settings.h"
#include "kernel.h"
#include "port/port_internal.h"

#define SMALL_PORT                                                                               \
	"peer_credits=8 ntx=256 responses=64 windows=16 bounce_mb=2 max_peers=16 max_conns=128 " \
	"timeout=20 telemetry=off "

/* Per mille of steps: the thread is preempted, or wakes for no reason. */
#define PREEMPTED 10
#define RESTLESS 50
#define PREEMPTION_FACTOR 100

/* A thread that will not sleep, and gets nowhere, takes ever longer steps, up to 8 ms. */
#define IDLE_DOUBLINGS 13U
#define IDLE_STEPS_MAX 1000

#define STOP_TIME_MAX (4 * SECOND)

bool
node_frozen(const struct node *node)
{
	return node->frozen_until > world_now(node->world);
}

void
actor_wake(struct actor *actor)
{
	struct sim_clock *clock = node_clock(actor->node);
	uint64_t lag = actor->node->lag * (sim_chance(clock, PREEMPTED) ? PREEMPTION_FACTOR : 1);
	uint64_t pause = sim_between(clock, 1, lag);

	if (actor->idle_steps > 8)
		pause += MICROSECOND << RTE_MIN(actor->idle_steps - 8, IDLE_DOUBLINGS);
	if (actor->asleep || actor->timer.place == 0)
		sim_timer_hasten(clock, &actor->timer, clock->now + pause);
	actor->asleep = false;
}

static void
driver_wakes(struct sim_client *client, struct fab_cq *cq)
{
	struct node *node = container_of(client, struct node, client);

	if (cq == NULL || node->kernel != NULL)
		actor_wake(&node->control);
	else
		actor_wake(&node->actors[container_of(cq, struct sim_cq, fab)->index]);
}

static bool
bell_rang(const struct actor *actor)
{
	return actor->queue != NULL ? bell_woke_queue(actor->queue)
	                            : bell_woke_control(actor->node->port);
}

static uint64_t
cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

/* Poll or arm the actor's step. Arming takes a step too, so both count as the port's time. */
static int
call_port(struct actor *actor, bool arming)
{
	struct world *world = actor->node->world;
	struct o2_port *port = actor->node->port;
	uint64_t start = world->timed ? cpu_time() : 0;
	int result;

	if (actor->queue != NULL)
		result = arming ? o2_queue_arm(actor->queue) : (int)o2_queue_poll(actor->queue);
	else
		result = arming ? o2_control_arm(port) : (int)o2_control_poll(port);
	if (world->timed)
		world->port_time += cpu_time() - start;
	return result;
}

static bool
poll_port(struct actor *actor)
{
	return call_port(actor, false) != 0;
}

static int
arm(struct actor *actor)
{
	return call_port(actor, true);
}

static void
try_to_sleep(struct actor *actor)
{
	struct sim_clock *clock = node_clock(actor->node);
	int milliseconds = arm(actor);

	/* Unless arming took a step that has woken it already. */
	if (actor->timer.place != 0)
		return;
	if (milliseconds != 0 && !bell_rang(actor) && sim_chance(clock, RESTLESS)) {
		uint64_t digest = clock->digest;

		poll_port(actor);
		if (actor->queue != NULL)
			app_step(actor);
		SIM_REQUIRE(clock, clock->digest == digest,
		            "%08x: a step that said it could sleep had work",
		            o2_nid_addr(actor->node->nid));
		milliseconds = arm(actor);
	}
	if (milliseconds == 0 || actor->timer.place != 0) {
		actor_wake(actor);
		return;
	}
	actor->asleep = true;
	actor->idle_steps = 0;
	if (milliseconds > 0)
		sim_timer_set(clock, &actor->timer, clock->now + milliseconds * MILLISECOND);
}

/* Nothing else wakes a thread before its time, so a lost wake-up shows as a missed deadline. */
void
node_rouse(struct node *node)
{
	if (node->port == NULL)
		return;
	if (node->control.asleep && bell_rang(&node->control))
		actor_wake(&node->control);
	for (unsigned int i = 0; i < node->queues; i++)
		if (node->actors[i].asleep && bell_rang(&node->actors[i]))
			actor_wake(&node->actors[i]);
}

static void
close_node(struct node *node)
{
	if (node->kernel != NULL) {
		kernel_close(node->kernel);
	} else {
		app_close(node);
		o2_port_close(node->port);
	}
	REQUIRE(node->world, node->client.dev == NULL, "a closed node leaves its device open");
	NOTE(node, "closed", 0, 0, 0);
	node->state = NODE_CLOSED;
	node->port = NULL;
	node->kernel = NULL;
	sim_timer_cancel(node_clock(node), &node->control.timer);
	for (unsigned int i = 0; i < node->queues; i++)
		sim_timer_cancel(node_clock(node), &node->actors[i].timer);
}

static void
step_port(struct actor *actor)
{
	struct node *node = actor->node;
	struct world *world = node->world;
	uint64_t digest = world->net.clock.digest;
	bool busy = poll_port(actor);

	busy |= app_step(actor);
	actor->idle_steps = world->net.clock.digest == digest ? actor->idle_steps + 1 : 0;
	REQUIRE(world, actor->idle_steps < IDLE_STEPS_MAX, "%08x: a %s step spins",
	        o2_nid_addr(node->nid), actor->queue != NULL ? "queue" : "control");
	if (world->audit_every != 0 && world->steps % world->audit_every == 0)
		audit_node(node);
	if (busy && sim_chance(&world->net.clock, 500))
		actor_wake(actor);
	else
		try_to_sleep(actor);
	node_rouse(node);
	if (node->state != NODE_STOPPING)
		return;
	REQUIRE(world, world_now(world) <= node->stop_time + node->frozen + STOP_TIME_MAX,
	        "%08x takes too long to stop", o2_nid_addr(node->nid));
	if (o2_port_stopped(node->port))
		close_node(node);
}

static void
take_step(struct sim_timer *timer)
{
	struct actor *actor = container_of(timer, struct actor, timer);
	struct node *node = actor->node;
	uint64_t thaw = RTE_MAX(node->frozen_until, actor->frozen_until);

	actor->asleep = false;
	if (thaw > world_now(node->world)) {
		sim_timer_set(node_clock(node), timer, thaw);
		return;
	}
	node->world->steps++;
	if (node->port != NULL) {
		step_port(actor);
		return;
	}

	uint64_t due = kernel_step(node->kernel);

	if (timer->place == 0) {
		actor->asleep = true;
		if (due != NEVER)
			sim_timer_set(node_clock(node), timer, due);
	}
}

struct node *
node_create(struct world *world, o2_nid_t nid)
{
	struct node *node = sim_alloc_lasting(&world->net, sizeof(*node));

	node->client.host = sim_host(&world->net, o2_nid_addr(nid));
	node->client.wake = driver_wakes;
	node->world = world;
	node->nid = nid;
	node->incarnation = sim_random(&world->net.clock) >> 8 | 1;
	node->lag = 5 * MICROSECOND;
	node->control = (struct actor){{.fire = take_step}, .node = node};
	TAILQ_INIT(&node->jobs);
	TAILQ_INIT(&node->held);
	TAILQ_INIT(&node->quarantine);
	TAILQ_INSERT_TAIL(&world->nodes, node, entry);
	actor_wake(&node->control);
	return node;
}

static struct o2_conf *
configure(struct world *world, o2_nid_t nid, const char *options)
{
	struct o2_conf *conf = o2_conf_create();
	char nid_text[O2_NID_TEXT_SIZE], text[1024];
	struct o2_error error;

	REQUIRE(world, conf != NULL, "no memory for a configuration");
	snprintf(text, sizeof(text), SMALL_PORT "nid=%s %s", o2_nid_format(nid, nid_text), options);
	if (world->net.clock.trace != NULL)
		fprintf(world->net.clock.trace, "port %s\n", text + strlen(SMALL_PORT));
	REQUIRE(world, conf_set_words(conf, text, &error) == 0, "%s", error.text);
	return conf;
}

struct node *
node_open(struct world *world, o2_nid_t nid, const char *options)
{
	struct node *node = node_create(world, nid);
	struct o2_conf *conf = configure(world, nid, options);
	struct port_origin origin = {&fab_sim_driver, &node->client, node->incarnation};
	struct o2_error error;
	int status = port_open_from(conf, &origin, &node->port, &error);

	o2_conf_free(conf);
	REQUIRE(world, status == 0, "cannot open a port: %s", error.text);

	const struct o2_port_info *info = o2_port_info(node->port);

	node->queues = info->queues + info->clients;
	REQUIRE(world, node->queues <= NODE_MAX_QUEUES, "too many queues for a simulated node");
	for (unsigned int i = 0; i < node->queues; i++) {
		node->actors[i] = (struct actor){{.fire = take_step}, .node = node};
		node->actors[i].queue = i < info->queues
		                                ? o2_port_queue(node->port, i)
		                                : o2_port_client(node->port, i - info->queues);
		actor_wake(&node->actors[i]);
	}
	return node;
}

void
node_stop(struct node *node)
{
	if (node->state != NODE_RUNNING)
		return;
	NOTE(node, "stop", 0, 0, 0);
	node->state = NODE_STOPPING;
	node->stop_time = world_now(node->world);
	if (node->kernel != NULL) {
		close_node(node);
		return;
	}
	o2_port_stop(node->port);
	node_rouse(node);
}

void
node_crash(struct node *node, bool power_lost)
{
	sim_host_crash(node->client.host, power_lost);
	node_stop(node);
}

void
node_freeze(struct node *node, uint64_t duration)
{
	if (node_frozen(node))
		return;
	NOTE(node, "FAULT frozen for %ld us", duration / MICROSECOND, 0, 0);
	node->frozen_until = world_now(node->world) + duration;
	node->frozen += duration;
}

void
actor_freeze(struct actor *actor, uint64_t duration)
{
	struct node *node = actor->node;

	NOTE(node, "FAULT a thread is frozen for %ld us", duration / MICROSECOND, 0, 0);
	actor->frozen_until = world_now(node->world) + duration;
	node->frozen += duration;
}

uint64_t
node_counter(const struct node *node, const char *name)
{
	uint64_t value;

	REQUIRE(node->world, o2_xstat_get(node->port, name, &value) == 0, "no counter %s", name);
	return value;
}
