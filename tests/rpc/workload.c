/* SPDX-License-Identifier: BSD-3-Clause */
/* The client and the server of workload.h, with the checks. */
#include "workload.h"

#include <errno.h>
#include <stdlib.h>

#include "common/random.h"
#include "pattern.h"

#define UNKNOWN_SERVICE 4
#define PATIENT_MS 3600000
#define MAX_FRAGMENTS 700
#define POISON UINT64_MAX /* the seed of what a buffer holds between calls */

#define CHECK(condition, ...)                   \
	do {                                    \
		if (!(condition))               \
			work_fail(__VA_ARGS__); \
	} while (0)

enum mark {
	MARK_RAN = 1,
	MARK_NOT_RUN = 2, /* its client was told that it never will */
};

/* A call's data has these seeds, plus four times its number. */
enum part {
	PART_REQUEST,
	PART_REPLY,
	PART_BULK,
};

/* The start of every call request. */
struct order {
	uint32_t number;
	uint32_t reply_length;
	uint32_t delay_us; /* before the handler does anything */
	int32_t status;
};

struct work_call {
	struct o2_call call;
	struct work_queue *queue;
	struct lnet_timer timer; /* starts the next call, or cancels this one */
	struct order order;
	uint8_t *request, *reply, *bulk;
	struct o2_mem *mem;
	uint64_t deadline;
	bool in_flight, cancelled;
	struct iovec iov[MAX_FRAGMENTS];
};

/* A call at the server. */
struct work_task {
	struct o2_rpc_request *request;
	struct work_queue *queue;
	struct order order;
	struct lnet_timer timer;
	struct o2_buf *buf;
	unsigned int transfers;
	int status;
	LIST_ENTRY(work_task) entry;
};

static uint64_t
seed_of(const struct order *order, enum part part)
{
	return (uint64_t)4 * order->number + part;
}

static bool
one_in(struct work_queue *queue, uint32_t count)
{
	return random_next(&queue->random) % count == 0;
}

/* From 0 to most, with small values about as likely as large ones. */
static uint32_t
up_to(struct work_queue *queue, uint32_t most)
{
	uint64_t value = random_next(&queue->random);

	return (value >> 8) % (((uint64_t)most >> (value & 255) % 8) + 1);
}

static uint64_t
now_of(const struct work_queue *queue)
{
	return lnet_now(queue->lq->lnet);
}

static void
check_unreachable(const struct work *work, const void *start, size_t length, uint32_t number)
{
	CHECK(work->conf.is_reachable == NULL || length == 0 ||
	              !work->conf.is_reachable(work->conf.arg, start, length),
	      "promise 5: a device can still reach a buffer of call %u", number);
}

static void
poison(struct work_call *own)
{
	pattern_fill(own->request, own->call.request_length, POISON);
	pattern_fill(own->reply, own->call.reply_size, POISON);
	pattern_fill(own->bulk, own->call.bulk.length, POISON);
}

static void
check_failure(const struct work_call *own)
{
	const struct work *work = own->queue->work;
	const struct o2_call *call = &own->call;
	bool gave_up = call->status == -EHOSTUNREACH || call->status == -ECONNREFUSED ||
	               call->status == -EUSERS;

	CHECK((call->status == -ETIMEDOUT && now_of(own->queue) >= own->deadline) ||
	              (call->status == -ECANCELED && own->cancelled) ||
	              (call->status == -ESHUTDOWN && lnet_stopping(own->queue->lq->lnet)) ||
	              (call->status == -ESTALE && work->conf.history->may_forget) ||
	              (call->status == -ENOSYS && call->service == UNKNOWN_SERVICE) ||
	              (gave_up && (call->flags & O2_CALL_WAIT) == 0 &&
	               call->outcome == O2_CALL_NOT_RUN),
	      "promise 2 or 4: call %u has no reason to fail with %s", own->order.number,
	      strerror(-call->status));
}

static void
check_reply(const struct work_call *own)
{
	const struct o2_call *call = &own->call;
	const struct order *order = &own->order;

	CHECK(own->queue->work->conf.history->marks[order->number] == MARK_RAN,
	      "promise 3: call %u has a reply, but has not run", order->number);
	CHECK(call->status == order->status && call->reply_length == order->reply_length &&
	              pattern_holds(own->reply, order->reply_length, seed_of(order, PART_REPLY)),
	      "promise 3: call %u has a wrong reply, with status %d", order->number, call->status);
	CHECK(pattern_holds(own->bulk, call->bulk.length, seed_of(order, PART_BULK)),
	      "call %u has wrong bulk data", order->number);
}

static void
call_done(struct o2_rpc_queue *rq, struct o2_call *call)
{
	struct work_call *own = call->user;
	struct work_queue *queue = own->queue;
	struct work *work = queue->work;
	struct work_history *history = work->conf.history;
	uint64_t slack = work->conf.slack + (call->bulk.length != 0 ? work->conf.bulk_slack : 0);
	uint32_t number = own->order.number;

	CHECK(own->in_flight && rq == queue->rq, "promise 1: call %u completes again", number);
	CHECK(now_of(queue) <= own->deadline + slack, "promise 4: call %u is %lu us late", number,
	      (now_of(queue) - own->deadline) / MICROSECOND);
	check_unreachable(work, own->bulk, call->bulk.length, number);
	if (call->outcome == O2_CALL_REPLIED) {
		check_reply(own);
		history->replied++;
		work->replied++;
	} else if (call->outcome == O2_CALL_NOT_RUN) {
		CHECK(atomic_fetch_or(&history->marks[number], MARK_NOT_RUN) == 0,
		      "promise 1: call %u has run, but its client is told that it has not", number);
		history->not_run++;
	} else {
		CHECK(call->outcome == O2_CALL_MAY_HAVE_RUN, "call %u has no outcome", number);
		history->may_have_run++;
	}
	if (call->outcome != O2_CALL_REPLIED)
		check_failure(own);
	poison(own);
	own->in_flight = false;
	work->in_flight--;
	lnet_timer_set(queue->lq, &own->timer, now_of(queue) + 1 + up_to(queue, 100 * MICROSECOND));
}

/* The fragments lie in order, so the buffer's pattern is the same. Some are empty. */
static void
scatter(struct work_call *own)
{
	struct o2_bulk *bulk = &own->call.bulk;
	uint64_t at = 0;

	bulk->iovcnt = 1 + up_to(own->queue, MAX_FRAGMENTS - 1);
	bulk->buf = own->iov;
	for (uint32_t i = 0; i < bulk->iovcnt; i++) {
		uint64_t left = bulk->length - at, fair = left / (bulk->iovcnt - i);
		uint64_t length = random_next(&own->queue->random) % (2 * fair + 1);

		own->iov[i] = (struct iovec){own->bulk + at, i + 1 < bulk->iovcnt ? length : left};
		at += own->iov[i].iov_len;
	}
}

static void
add_bulk(struct work_call *own)
{
	struct work_queue *queue = own->queue;
	struct o2_call *call = &own->call;

	call->bulk = (struct o2_bulk){.buf = own->bulk,
	                              .length = up_to(queue, queue->work->conf.bulk_max),
	                              .mem = own->mem};
	call->flags |= one_in(queue, 2) ? O2_CALL_SOURCE : O2_CALL_SINK;
	if ((call->flags & O2_CALL_SOURCE) != 0)
		pattern_fill(own->bulk, call->bulk.length, seed_of(&own->order, PART_BULK));
	if (queue->work->conf.scatters && one_in(queue, 2))
		scatter(own);
}

static void
start_call(struct work_call *own, uint32_t number)
{
	struct work_queue *queue = own->queue;
	const struct work_conf *conf = &queue->work->conf;
	struct o2_call *call = &own->call;
	uint32_t room = conf->message_max - sizeof(struct order) - O2_RPC_BULK_HEADER;
	uint32_t length = up_to(queue, room);

	own->order = (struct order){.number = number, .reply_length = up_to(queue, room)};
	own->order.status = one_in(queue, 4) ? (int32_t)random_next(&queue->random) : 0;
	own->order.delay_us = one_in(queue, 4) ? up_to(queue, one_in(queue, 8) ? 200000 : 500) : 0;
	*call = (struct o2_call){
		.nid = conf->server,
		.service = one_in(queue, 50) ? UNKNOWN_SERVICE : WORK_SERVICE,
		.op = number,
		.request = own->request,
		.request_length = sizeof(struct order) + length,
		.reply = own->reply,
		.reply_size = own->order.reply_length,
		.done = call_done,
		.user = own,
	};
	call->flags = one_in(queue, 4) ? 0 : O2_CALL_WAIT;
	call->timeout_ms = one_in(queue, 5) ? 1 + up_to(queue, 200) : PATIENT_MS;
	memcpy(own->request, &own->order, sizeof(own->order));
	pattern_fill(own->request + sizeof(struct order), length,
	             seed_of(&own->order, PART_REQUEST));
	if (one_in(queue, 3))
		add_bulk(own);
	own->in_flight = true;
	own->cancelled = false;
	/* Inside a step, a deadline counts from the step's beginning. */
	own->deadline = queue->lq->now + call->timeout_ms * MILLISECOND;
	if (one_in(queue, 8))
		lnet_timer_set(queue->lq, &own->timer,
		               now_of(queue) + 1 +
		                       up_to(queue, one_in(queue, 4) ? 50000000 : 200000));
	CHECK(o2_rpc_call_burst(queue->rq, &call, 1) == 1, "call %u is refused", number);
}

static void
call_timer_expired(struct lnet_timer *timer)
{
	struct work_call *own = container_of(timer, struct work_call, timer);
	struct work *work = own->queue->work;
	struct work_history *history = work->conf.history;

	if (own->in_flight) {
		own->cancelled = o2_rpc_cancel(own->queue->rq, &own->call) == 0;
		return;
	}
	CHECK(pattern_holds(own->reply, own->call.reply_size, POISON) &&
	              pattern_holds(own->bulk, own->call.bulk.length, POISON),
	      "promise 5: a buffer of call %u changed after it completed", own->order.number);
	work->in_flight++;

	uint32_t number = work->winding_down || lnet_stopping(own->queue->lq->lnet)
	                          ? history->end
	                          : history->next++;

	if (number < history->end)
		start_call(own, number);
	else
		work->in_flight--;
}

static void
reply(struct work_task *task)
{
	const struct order *order = &task->order;
	void *data = malloc(order->reply_length + 1);

	CHECK(data != NULL, "out of memory");
	pattern_fill(data, order->reply_length, seed_of(order, PART_REPLY));
	CHECK(o2_rpc_reply(task->queue->rq, task->request, task->status ?: order->status, data,
	                   order->reply_length) == 0,
	      "the reply to call %u is refused", order->number);
	free(data);
	LIST_REMOVE(task, entry);
	free(task);
}

static void
transfer_done(struct o2_rpc_queue *rq, struct o2_rpc_request *request, int status, void *arg)
{
	struct work_task *task = arg;
	struct o2_buf *buf = task->buf;
	uint32_t number = task->order.number;

	CHECK(rq == task->queue->rq && request == task->request, "a transfer ends elsewhere");
	CHECK(status == 0 || (status == -ECANCELED && o2_rpc_caller_gone(request)),
	      "promise 2: a transfer of call %u fails with %s", number, strerror(-status));
	task->status = task->status ?: status;
	if (--task->transfers != 0)
		return;
	check_unreachable(task->queue->work, buf->addr, request->bulk_length, number);
	CHECK(task->status != 0 || pattern_holds(buf->addr, request->bulk_length,
	                                         seed_of(&task->order, PART_BULK)),
	      "promise 5: the server read wrong bulk data for call %u", number);
	pattern_fill(buf->addr, request->bulk_length, POISON);
	reply(task);
	o2_buf_put(buf);
}

/* Move the bulk in up to three transfers at once, last part first. */
static void
start_transfers(void *arg, struct o2_buf *buf)
{
	struct work_task *task = arg;
	struct o2_rpc_request *request = task->request;
	bool reads = (request->flags & O2_CALL_SOURCE) != 0;
	uint64_t end = request->bulk_length;

	task->buf = buf;
	task->transfers = 1 + random_next(&task->queue->random) % 3;
	if (!reads)
		pattern_fill(buf->addr, end, seed_of(&task->order, PART_BULK));
	for (unsigned int left = task->transfers; left > 0; left--) {
		uint64_t start = left > 1 ? random_next(&task->queue->random) % (end + 1) : 0;
		const struct o2_bulk local = {.buf = RTE_PTR_ADD(buf->addr, start),
		                              .length = end - start,
		                              .mem = buf->mem};

		CHECK((reads ? o2_rpc_bulk_read : o2_rpc_bulk_write)(
			      task->queue->rq, request, start, &local, transfer_done, task) == 0,
		      "out of memory");
		end = start;
	}
}

static void
serve(struct lnet_timer *timer)
{
	struct work_task *task = container_of(timer, struct work_task, timer);
	struct o2_rpc_request *request = task->request;

	CHECK(pattern_holds(RTE_PTR_ADD(request->data, sizeof(struct order)),
	                    request->length - sizeof(struct order),
	                    seed_of(&task->order, PART_REQUEST)),
	      "promise 5: the request of call %u is wrong", task->order.number);
	if (request->flags != 0)
		o2_buf_wait(task->queue->pool, &request->waiter, start_transfers, task);
	else
		reply(task);
}

static void
handle(struct o2_rpc_queue *rq, struct o2_rpc_request *request, void *arg)
{
	struct work *work = arg;
	struct work_queue *queue = &work->queues[o2_rpc_queue_index(rq)];
	struct work_task *task = malloc(sizeof(*task));
	const struct order *order = request->data;

	CHECK(task != NULL && request->length >= sizeof(*order) &&
	              order->number < work->conf.history->end &&
	              request->op == (uint16_t)order->number,
	      "promise 5: a request is garbled");

	uint8_t before = atomic_fetch_or(&work->conf.history->marks[order->number], MARK_RAN);

	CHECK((before & MARK_RAN) == 0, "promise 2: call %u runs twice", order->number);
	CHECK(before == 0, "promise 1: call %u runs after its client was told that it never would",
	      order->number);
	*task = (struct work_task){
		.request = request, .queue = queue, .order = *order, .timer.expired = serve};
	LIST_INSERT_HEAD(&queue->tasks, task, entry);
	if (order->delay_us != 0)
		lnet_timer_set(queue->lq, &task->timer,
		               now_of(queue) + order->delay_us * MICROSECOND);
	else
		serve(&task->timer);
}

static void
start(struct work *work, struct o2_lnet *lnet, const struct work_conf *conf,
      const struct o2_rpc_conf *rpc_conf)
{
	struct o2_error error;
	uint64_t seeds = conf->seed;

	*work = (struct work){.conf = *conf, .queue_count = lnet->queue_count};
	CHECK(work->queue_count <= WORK_MAX_QUEUES, "too many queues for the workload");
	CHECK(o2_rpc_create(lnet, rpc_conf, &work->rpc, &error) == 0, "%s", error.text);
	for (unsigned int i = 0; i < work->queue_count; i++)
		work->queues[i] = (struct work_queue){.work = work,
		                                      .rq = o2_rpc_queue(work->rpc, i),
		                                      .lq = o2_lnet_queue_at(lnet, i),
		                                      .random = random_next(&seeds)};
}

void
work_start_client(struct work *work, struct o2_lnet *lnet, const struct work_conf *conf,
                  const struct o2_rpc_conf *rpc_conf)
{
	size_t stride = (size_t)2 * conf->message_max + conf->bulk_max;
	struct o2_error error;
	struct o2_mem *mem;

	start(work, lnet, conf, rpc_conf);
	CHECK(o2_mem_alloc(o2_lnet_port(lnet), stride * conf->window * work->queue_count, 0, &mem,
	                   &error) == 0,
	      "%s", error.text);

	uint8_t *next = o2_mem_addr(mem);

	for (struct work_queue *queue = work->queues; queue < work->queues + work->queue_count;
	     queue++) {
		queue->calls = calloc(conf->window, sizeof(*queue->calls));
		CHECK(queue->calls != NULL, "out of memory");
		for (struct work_call *own = queue->calls; own < queue->calls + conf->window;
		     own++) {
			own->queue = queue;
			own->timer.expired = call_timer_expired;
			own->request = next;
			own->reply = next + conf->message_max;
			own->bulk = own->reply + conf->message_max;
			own->mem = mem;
			next += stride;
			lnet_timer_set(queue->lq, &own->timer, now_of(queue));
		}
	}
}

void
work_start_server(struct work *work, struct o2_lnet *lnet, const struct work_conf *conf,
                  const struct o2_rpc_conf *rpc_conf)
{
	const struct o2_rpc_service service = {.handler = handle,
	                                       .arg = work,
	                                       .name = "workload",
	                                       .flags = conf->spreads ? O2_RPC_SPREAD : 0};
	struct o2_error error;

	start(work, lnet, conf, rpc_conf);
	for (unsigned int i = 0; i < work->queue_count; i++)
		CHECK(o2_buf_pool_create(o2_lnet_port(lnet), conf->bulk_max, conf->window, 0,
		                         &work->queues[i].pool, &error) == 0,
		      "%s", error.text);
	CHECK(o2_rpc_serve(work->rpc, WORK_SERVICE, &service, &error) == 0, "%s", error.text);
}

void
work_free(struct work *work)
{
	for (unsigned int i = 0; i < work->queue_count; i++) {
		struct work_task *task, *next;

		for (task = LIST_FIRST(&work->queues[i].tasks); task != NULL; task = next) {
			next = LIST_NEXT(task, entry);
			free(task);
		}
		free(work->queues[i].calls);
	}
}
