/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Loading a node without a console:
 *
 *   DEBUG ─▶ MAKE_SESSION ─▶ TEST ─▶ the stream, with a DEBUG now and then ─▶ REMOVE_SESSION
 *
 * A kernel has no buffers for test requests until a TEST has made it a server.
 */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "common/errors.h"
#include "load.h"

/* Loads give their sessions this name. A load that finds such a session joins it. */
#define SESSION_NAME "o2pmd load (shared)"
#define MAX_JOINS 8

/* A load queries its session far more often than it must, to notice a target's restart soon. */
#define KEEPALIVE (2 * SECOND)

/*
 * A kernel finishes an RPC some time after we have its reply, and logs an error if the session is
 * removed before that. So the removal waits twice the slowest round trip, within these bounds.
 */
#define MIN_LINGER (50 * MILLISECOND)
#define MAX_LINGER SECOND

/* Only the first failure is reported, since later ones follow from it. */
#define FAIL(load, failure, ...)                                                  \
	do {                                                                      \
		if ((load)->status.error.code == 0)                               \
			error_write(&(load)->status.error, failure, __VA_ARGS__); \
	} while (0)

static void
set_timer(struct o2_load *load, struct lnet_timer *timer, uint64_t delay)
{
	struct o2_lnet_queue *lq = load->stream.sq->lq;

	lnet_timer_set(lq, timer, lnet_now(lq->lnet) + delay);
}

static void
ignore_reply(struct st_call *call __rte_unused, int status __rte_unused)
{
}

/* Stop the timers, and whatever control RPC is in flight. */
static void
go_quiet(struct o2_load *load)
{
	struct o2_lnet_queue *lq = load->stream.sq->lq;

	lnet_timer_cancel(lq, &load->keepalive);
	lnet_timer_cancel(lq, &load->end);
	lnet_timer_cancel(lq, &load->drain);
	if (load->control != NULL) {
		load->control->ended = ignore_reply;
		st_call_end(load->control, -ECANCELED);
		load->control = NULL;
	}
}

static void
fill_request(const struct o2_load *load, enum st_service service, struct st_request *request)
{
	if (service == ST_TEST) {
		request->test = (struct st_test_request){
			.sid = load->sid,
			.batch = 1,
			.service = load->stream.work.service,
			.loop = load->stream.concurrency, /* for a server: the buffers to post */
			.concurrency = 1,
		};
		return;
	}
	request->sid = load->sid;
	if (service == ST_MAKE_SESSION)
		memcpy(request->make.name, SESSION_NAME, sizeof(SESSION_NAME));
}

static bool
ask(struct o2_load *load, enum st_service service, uint32_t timeout_ms,
    void (*ended)(struct st_call *call, int status))
{
	struct st_work work = {.service = service, .features = ST_BULK_LEN};
	struct st_call *call = st_call_create(load->stream.sq, load->conf.target, &work);

	if (call == NULL)
		return false;
	fill_request(load, service, &call->out.request);
	call->ended = ended;
	call->arg = load;
	load->control = call;
	st_call_start(call, timeout_ms);
	return true;
}

/* Send a control RPC. If there is no room for one, end the load. */
static void
take_step(struct o2_load *load, enum st_service service,
          void (*ended)(struct st_call *call, int status))
{
	if (ask(load, service, load->conf.patience_ms, ended))
		return;
	FAIL(load, -ENOBUFS, "too many selftest RPCs are in flight on this queue");
	load->status.state = O2_LOAD_DONE;
}

static struct o2_load *
load_of(struct st_call *call)
{
	struct o2_load *load = call->arg;

	load->control = NULL;
	return load;
}

/* Whether a control RPC failed, in which case the load says why. */
static bool
failed(struct o2_load *load, const struct st_call *call, int status, const char *aim)
{
	if (status != 0)
		FAIL(load, status, "cannot %s %s: %s", aim, load->target, o2_strerror(status));
	else if (call->in.reply.status != 0)
		FAIL(load, -EREMOTEIO, "cannot %s %s: it answers with error %u", aim, load->target,
		     call->in.reply.status);
	return status != 0 || call->in.reply.status != 0;
}

static void
session_removed(struct st_call *call, int status)
{
	struct o2_load *load = load_of(call);

	/* A refusal means that the session has gone already. */
	if (status != 0)
		failed(load, call, status, "remove the selftest session on");
	load->status.state = O2_LOAD_DONE;
}

static void
close_session(struct o2_load *load)
{
	go_quiet(load);
	load->status.state = load->in_session ? O2_LOAD_CLOSING : O2_LOAD_DONE;
	if (load->in_session)
		take_step(load, ST_REMOVE_SESSION, session_removed);
	load->in_session = false;
}

static void
lingered(struct lnet_timer *timer)
{
	close_session(container_of(timer, struct o2_load, end));
}

static void
stream_drained(struct st_stream *stream)
{
	struct o2_load *load = stream->arg;

	go_quiet(load);
	load->status.state = O2_LOAD_CLOSING;
	load->end.expired = lingered;
	set_timer(load, &load->end, RTE_MIN(RTE_MAX(load->linger, MIN_LINGER), MAX_LINGER));
}

static void
drain_expired(struct lnet_timer *timer)
{
	struct o2_load *load = container_of(timer, struct o2_load, drain);

	FAIL(load, -ETIMEDOUT, "%s left %u selftest RPCs unanswered", load->target,
	     load->stream.in_flight);
	st_stream_abort(&load->stream);
}

static void
run_ended(struct lnet_timer *timer)
{
	st_stream_stop(&container_of(timer, struct o2_load, end)->stream);
}

static void
take_sample(struct st_stream *stream, int status, uint64_t nanoseconds)
{
	struct o2_load *load = stream->arg;

	load->linger = RTE_MAX(load->linger, 2 * nanoseconds);
	load->status.sent = stream->sent;
	load->status.nanoseconds = lnet_now(stream->sq->lq->lnet) - load->started;
	load->status.completed += status == 0;
	load->status.failed += status != 0;
	if (status == -EBADMSG) {
		load->status.corrupt++;
		FAIL(load, status, "selftest data %s %s arrived damaged",
		     stream->work.direction == ST_READ ? "from" : "for", load->target);
	} else if (status != 0) {
		FAIL(load, status, "a selftest RPC to %s failed: %s", load->target,
		     status == -EREMOTEIO ? "it was refused" : o2_strerror(status));
		o2_load_stop(load);
	}
	if (load->conf.sample != NULL)
		load->conf.sample(load->conf.arg, status, nanoseconds);
}

static void
kept_alive(struct st_call *call, int status)
{
	struct o2_load *load = load_of(call);

	if (status == 0 && st_sid_equal(call->in.reply.sid, load->sid)) {
		set_timer(load, &load->keepalive, load->keepalive_interval);
		return;
	}
	if (status == 0) {
		FAIL(load, -ESRCH,
		     "%s has lost our selftest session: it restarted, or a console took over",
		     load->target);
		load->in_session = false;
	} else {
		failed(load, call, status, "keep the selftest session on");
	}
	st_stream_abort(&load->stream);
}

static void
keep_alive(struct lnet_timer *timer)
{
	struct o2_load *load = container_of(timer, struct o2_load, keepalive);

	/* This RPC queues behind the load's test RPCs, so it gets their timeout. */
	if (!ask(load, ST_DEBUG, load->stream.sq->node->conf.rpc_timeout_ms, kept_alive))
		set_timer(load, timer, load->keepalive_interval);
}

static void
test_added(struct st_call *call, int status)
{
	struct o2_load *load = load_of(call);

	if (failed(load, call, status, "make a selftest server of") || load->stopping) {
		close_session(load);
		return;
	}
	load->status.state = O2_LOAD_RUNNING;
	load->started = lnet_now(load->stream.sq->lq->lnet);
	set_timer(load, &load->keepalive, load->keepalive_interval);
	if (load->conf.duration_ms != 0)
		set_timer(load, &load->end, load->conf.duration_ms * MILLISECOND);
	st_stream_start(&load->stream);
	load->status.sent = load->stream.sent;
}

static void
report_busy(struct o2_load *load, const struct st_reply *reply)
{
	char name[ST_NAME_SIZE] = "", console[O2_NID_TEXT_SIZE];

	for (size_t i = 0; i < sizeof(name) - 1 && reply->make.name[i] != '\0'; i++)
		name[i] = isprint((unsigned char)reply->make.name[i]) ? reply->make.name[i] : '?';
	FAIL(load, -EBUSY,
	     "%s is in the selftest session \"%s\" of %s; wait for it, or run \"lst end_session\" "
	     "there",
	     load->target, name, o2_nid_format(reply->sid.console, console));
}

static void
session_made(struct st_call *call, int status)
{
	struct o2_load *load = load_of(call);
	const struct st_reply *reply = &call->in.reply;

	if (status == 0 && reply->status == EBUSY && !load->stopping) {
		if (memcmp(reply->make.name, SESSION_NAME, sizeof(SESSION_NAME)) == 0 &&
		    load->joins++ < MAX_JOINS) {
			load->sid = reply->sid;
			take_step(load, ST_MAKE_SESSION, session_made);
			return;
		}
		report_busy(load, reply);
	}
	load->in_session = status == 0 && reply->status == 0;
	if (load->stopping || failed(load, call, status, "open a selftest session on")) {
		close_session(load);
		return;
	}
	if (reply->make.timeout != 0)
		load->keepalive_interval = RTE_MIN(KEEPALIVE, reply->make.timeout * SECOND / 4);
	take_step(load, ST_TEST, test_added);
}

static void
probed(struct st_call *call, int status)
{
	struct o2_load *load = load_of(call);

	if (status == 0) {
		take_step(load, ST_MAKE_SESSION, session_made);
		return;
	}
	if (status == -ETIMEDOUT && call->sent)
		FAIL(load, -ENOPROTOOPT,
		     "%s does not answer selftest requests; run \"modprobe lnet_selftest\" there%s",
		     load->target,
		     call->send.args.via != 0 ? ", and check its route back to us" : "");
	failed(load, call, status, "reach");
	close_session(load);
}

bool
st_load_begin(struct o2_load *load)
{
	load->stream.sample = take_sample;
	load->stream.drained = stream_drained;
	load->stream.arg = load;
	load->keepalive_interval = KEEPALIVE;
	load->keepalive.expired = keep_alive;
	load->end.expired = run_ended;
	load->drain.expired = drain_expired;
	return ask(load, ST_DEBUG, load->conf.patience_ms, probed);
}

void
o2_load_stop(struct o2_load *load)
{
	if (load->stopping)
		return;
	load->stopping = true;
	if (load->status.state == O2_LOAD_RUNNING) {
		set_timer(load, &load->drain, load->conf.patience_ms * MILLISECOND);
		st_stream_stop(&load->stream);
	} else if (load->control != NULL && load->control->ended == probed) {
		close_session(load);
	}
}

void
st_load_abandon(struct o2_load *load)
{
	load->conf.sample = NULL;
	st_stream_abort(&load->stream);
	go_quiet(load);
}
