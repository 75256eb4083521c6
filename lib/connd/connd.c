/* SPDX-License-Identifier: BSD-3-Clause */
/* One control step, and the control state that it works on. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <rte_malloc.h>

#include "common/eal_objects.h"
#include "common/errors.h"
#include "internal.h"

#define BATCH 64
#define EVENTS_PER_PASS 256
#define COMMANDS 4095
#define EVENTS 1023
#define CAPTURE_INTERVAL (10 * MILLISECOND)

static int
init(struct connd *connd, struct o2_error *error)
{
	int status = wakeup_init(&connd->wakeup, ni_can_sleep(connd->ni), connd->dev->fd);

	if (status != 0)
		return error_set(error, status,
		                 "cannot open the control step's file descriptors: %s",
		                 strerror(-status));
	connd->commands =
		eal_ring_create(COMMANDS, sizeof(struct command), RING_F_SC_DEQ, SOCKET_ID_ANY);
	connd->events =
		eal_ring_create(EVENTS, sizeof(struct o2_event), RING_F_SP_ENQ, SOCKET_ID_ANY);
	connd->free_tags = calloc(connd->conf->max_conns, sizeof(*connd->free_tags));
	if (peers_init(connd) != 0 || connd->commands == NULL || connd->events == NULL ||
	    connd->free_tags == NULL)
		return error_no_eal_memory(error, "the table of peers");
	if (connd->conf->allow[0] == '\0')
		return 0;
	return o2_nid_list_parse(connd->conf->allow, &connd->allow, error);
}

int
connd_create(const struct ni *ni, size_t (*conn_size)(uint16_t receives), struct connd **created,
             struct o2_error *error)
{
	struct connd *connd =
		calloc(1, sizeof(*connd) + ni->conf->queues * sizeof(connd->queues[0]));

	if (connd == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	connd->ni = ni;
	connd->conf = ni->conf;
	connd->dev = ni->dev;
	connd->conn_size = conn_size;
	connd->random = ni->incarnation ^ ni->nid;
	connd->link_up = ni->dev->link_up;
	TAILQ_INIT(&connd->handshakes);
	TAILQ_INIT(&connd->teardowns);

	int status = init(connd, error);

	if (status != 0) {
		connd_destroy(connd);
		return status;
	}
	*created = connd;
	return 0;
}

void
connd_add_queue(struct connd *connd, struct connd_queue queue)
{
	connd->queues[connd->queue_count++].queue = queue;
}

void
connd_destroy(struct connd *connd)
{
	if (connd == NULL)
		return;
	peers_fini(connd);
	o2_nid_list_free(connd->allow);
	free(connd->free_tags);
	rte_free(connd->events);
	rte_free(connd->commands);
	wakeup_fini(&connd->wakeup);
	free(connd);
}

/* Take the driver's events, a bounded number at a time so that deadlines are not starved. */
static unsigned int
handle_events(struct connd *connd)
{
	struct fab_event event;
	unsigned int count = 0;

	for (; count < EVENTS_PER_PASS && connd->dev->ops->next_event(connd->dev, &event);
	     count++) {
		connd->cause = event.type >= FAB_EV_EP_TYPES ? "device" : "request";
		if (event.type >= FAB_EV_EP_TYPES)
			device_on_event(connd, event.type);
		else if (event.ep->context != NULL)
			machine_run(connd, event.ep->context, event.type,
			            (struct input){.event = &event});
		else if (event.type == FAB_EV_REQUEST)
			accept_on_request(connd, &event);
		else
			COUNT(connd, cm_surprises);
	}
	return count;
}

/*
 * The NID's record. If the table is full, this fails its sends, tells the application and returns
 * NULL.
 */
static struct cm_peer *
peer_to_dial(struct connd *connd, o2_nid_t nid)
{
	struct cm_peer *peer = cm_peer_get(connd, nid);

	if (peer != NULL)
		return peer;
	COUNT(connd, limit_refusals);
	PEER_LOG(connd, WARNING, nid, "cannot dial: max_peers is reached");
	peer_fail_sends(connd, nid, -ENOBUFS);
	event_emit(connd,
	           (struct o2_event){.type = O2_EVENT_DIAL_FAILED, .status = -ENOBUFS, .nid = nid});
	return NULL;
}

/* A notice is about one connection, one NID or the whole queue, and may be of several kinds. */
static void
handle_notice(struct connd *connd, const struct notice *notice)
{
	if (notice->shared != NULL) {
		struct attempt *attempt = container_of(notice->shared, struct attempt, shared);

		/* These inputs are in the order of their notices' bits. */
		for (unsigned int input = INPUT_ATTACHED; input <= INPUT_RELEASED; input++)
			if (notice->kinds & NOTICE_ATTACHED << (input - INPUT_ATTACHED))
				machine_run(connd, attempt, input,
				            (struct input){.notice = notice});
	} else if (notice->kinds & (NOTICE_WANTED | NOTICE_UNWANTED)) {
		bool wanted = notice->kinds & NOTICE_WANTED;
		struct cm_peer *peer = wanted ? peer_to_dial(connd, notice->nid)
		                              : cm_peer_find(connd, notice->nid);

		if (peer != NULL)
			peer_set_wanted(connd, peer, wanted);
	}
	connd->queues_finished += (notice->kinds & NOTICE_FINISHED) != 0;
	connd->queues_suspended += (notice->kinds & NOTICE_SUSPENDED) != 0;
}

static unsigned int
handle_notices(struct connd *connd)
{
	struct notice notices[BATCH];
	unsigned int total = 0;

	for (uint32_t queue = 0; queue < connd->queue_count; queue++) {
		unsigned int count = mailbox_receive(
			&connd->queues[queue].queue.channel->to_control, notices, BATCH);

		for (unsigned int i = 0; i < count; i++)
			handle_notice(connd, &notices[i]);
		total += count;
	}
	return total;
}

/* Carry out o2_peer_connect(), o2_peer_disconnect() or o2_peer_delete(). */
static void
run_command(struct connd *connd, enum connd_command command, o2_nid_t nid)
{
	struct cm_peer *peer =
		command == CONND_CONNECT ? peer_to_dial(connd, nid) : cm_peer_find(connd, nid);

	connd->cause = "application";
	if (peer != NULL && command == CONND_CONNECT) {
		peer->asked_until = connd->now + connd->conf->timeout * SECOND;
		peer->forget = false;
	} else if (peer != NULL) {
		peer->asked_until = 0;
		peer_set_error(peer, -ECONNABORTED, "closed by the application");
		peer_close_all(connd, peer, command == CONND_DELETE ? NOTICE_CLOSE : NOTICE_LINGER,
		               -ECONNABORTED);
	}
	if (command == CONND_DELETE)
		peer_fail_sends(connd, nid, -ECONNABORTED);
	if (peer == NULL)
		return;
	if (command == CONND_DELETE) {
		peer->wanted = peer->retry = false;
		peer->failure = 0;
		peer->forget = true;
	}
	peer_reconsider(connd, peer);
}

static unsigned int
handle_commands(struct connd *connd)
{
	struct command commands[BATCH];
	unsigned int count = rte_ring_sc_dequeue_burst_elem(connd->commands, commands,
	                                                    sizeof(*commands), BATCH, NULL);

	for (unsigned int i = 0; i < count; i++)
		run_command(connd, commands[i].command, commands[i].nid);
	return count;
}

int
connd_request(struct connd *connd, enum connd_command command, o2_nid_t nid)
{
	struct command entry = {nid, command};

	if (!ni_is_neighbour(connd->ni, nid))
		return -ENETUNREACH;
	if (rte_ring_mp_enqueue_elem(connd->commands, &entry, sizeof(entry)) != 0)
		return -EAGAIN;
	wakeup_notify(&connd->wakeup);
	return 0;
}

/* Give INPUT_DEADLINE to each attempt on the list whose time has come. */
static unsigned int
expire(struct connd *connd, struct attempt_list *list)
{
	struct attempt *attempt;
	unsigned int count = 0;

	for (; (attempt = TAILQ_FIRST(list)) != NULL && attempt->deadline <= connd->now; count++) {
		attempt_set_timer(attempt, NULL, NEVER);
		machine_run(connd, attempt, INPUT_DEADLINE, (struct input){0});
	}
	return count;
}

/* Begin the stop that o2_port_stop() asked for, and notice when it has finished. */
static void
step_stop(struct connd *connd)
{
	if (!connd->stopping && ni_stopping(connd->ni)) {
		connd->stopping = true;
		connd->cause = "stop";
		queues_tell(connd, NOTICE_STOP);
		peers_close_all(connd, NOTICE_LINGER, -ESHUTDOWN, "the port is stopping");
	}
	if (connd->stopping && connd->device_users == 0 &&
	    connd->queues_finished == connd->queue_count)
		connd->stopped = true;
}

static unsigned int
step(struct connd *connd, uint64_t now)
{
	OWNED_BY_CALLER(connd);
	unsigned int work;

	connd->now = now;
	work = handle_events(connd);
	work += handle_notices(connd);
	work += handle_commands(connd);
	work += expire(connd, &connd->handshakes);
	work += expire(connd, &connd->teardowns);
	step_stop(connd);
	work += redials_run(connd);
	device_step(connd);
	for (uint32_t i = 0; i < connd->queue_count; i++)
		mailbox_flush(&connd->queues[i].queue.channel->to_queue);
	work += peers_reclaim_idle(connd);
	if (connd->ni->capture != NULL)
		capture_flush(connd->ni->capture);
	return work;
}

unsigned int
connd_step(struct connd *connd, uint64_t now)
{
	wakeup_disarm(&connd->wakeup);
	return step(connd, now);
}

/* The earliest time at which a step will have work, if no event or notice comes first. */
static uint64_t
next_deadline(const struct connd *connd)
{
	const struct cm_peer *idle = TAILQ_FIRST(&connd->idle);
	uint64_t deadline = NEVER;

	if (!TAILQ_EMPTY(&connd->handshakes))
		deadline = TAILQ_FIRST(&connd->handshakes)->deadline;
	if (!TAILQ_EMPTY(&connd->teardowns))
		deadline = RTE_MIN(deadline, TAILQ_FIRST(&connd->teardowns)->deadline);
	if (!TAILQ_EMPTY(&connd->deferred))
		deadline = RTE_MIN(deadline, TAILQ_FIRST(&connd->deferred)->not_before);
	if (idle != NULL && !notice_is_pending(&idle->notice_slot))
		deadline = RTE_MIN(deadline, idle->idle_until);
	if (connd->device_state == DEVICE_ABSENT)
		deadline = RTE_MIN(deadline, connd->next_resume);
	if (connd->ni->capture != NULL)
		deadline = RTE_MIN(deadline, connd->now + CAPTURE_INTERVAL);
	return deadline;
}

uint64_t
connd_arm(struct connd *connd, uint64_t now)
{
	bool woken = wakeup_arm(&connd->wakeup);

	return step(connd, now) != 0 || woken ? now : next_deadline(connd);
}

bool
connd_has_mail(const struct connd *connd)
{
	for (uint32_t i = 0; i < connd->queue_count; i++)
		if (mailbox_has_mail(&connd->queues[i].queue.channel->to_control))
			return true;
	return !rte_ring_empty(connd->commands);
}

bool
connd_has_conns(const struct connd *connd)
{
	return connd->attempts != 0;
}

struct wakeup *
connd_wakeup(struct connd *connd)
{
	return &connd->wakeup;
}

const struct counters *
connd_counters(const struct connd *connd)
{
	return &connd->counters;
}

bool
connd_stopped(const struct connd *connd)
{
	return connd->stopped;
}
