/* SPDX-License-Identifier: BSD-3-Clause */
/* The control services: the one session that a console may hold on this node. */
#include <errno.h>
#include <string.h>

#include "node.h"

static void
end_session(struct o2_selftest *node)
{
	struct st_session *session = node->session;

	if (session == NULL)
		return;
	lnet_timer_cancel(session->sq->lq, &session->expiry);
	st_abort_tests(session);
	st_session_free(session);
	node->session = NULL;
}

static void
session_expired(struct lnet_timer *timer)
{
	end_session(container_of(timer, struct st_session, expiry)->sq->node);
}

/* The console judges a node by the session that each reply names. */
static void
reply(struct st_job *job, uint32_t status)
{
	struct o2_selftest *node = job->sq->node;
	struct st_session *session = node->session;

	job->out.reply.sid = session != NULL ? session->sid : ST_NO_SID;
	if (session != NULL) {
		job->out.features = session->features;
		lnet_timer_set(job->sq->lq, &session->expiry,
		               lnet_now(node->lnet) + node->conf.session_timeout_ms * MILLISECOND);
	}
	st_job_reply(job, status);
}

static bool
is_current(const struct o2_selftest *node, struct st_sid sid)
{
	return node->session != NULL && st_sid_equal(node->session->sid, sid);
}

static uint32_t
timeout_seconds(const struct o2_selftest *node)
{
	return RTE_MAX(node->conf.session_timeout_ms / 1000, 1U);
}

static uint32_t
make_session(struct o2_selftest *node, struct st_job *job)
{
	const struct st_request *request = &job->in.request;
	struct st_session *session = node->session;

	job->out.reply.make.timeout = timeout_seconds(node);
	if (request->sid.console == O2_NID_ANY)
		return EINVAL;
	if (is_current(node, request->sid)) {
		session->references++;
		return 0;
	}
	if (session != NULL && !request->make.force) {
		memcpy(job->out.reply.make.name, session->name, ST_NAME_SIZE);
		return EBUSY;
	}
	if (job->in.features & ~ST_BULK_LEN)
		return EPROTO;
	session = calloc(1, sizeof(*session));
	if (session == NULL)
		return ENOMEM;
	end_session(node);
	session->sq = job->sq;
	session->sid = request->sid;
	memcpy(session->name, request->make.name, ST_NAME_SIZE - 1);
	session->features = job->in.features;
	session->references = 1;
	session->started = lnet_now(node->lnet);
	session->expiry.expired = session_expired;
	STAILQ_INIT(&session->tests);
	node->session = session;
	return 0;
}

static uint32_t
remove_session(struct o2_selftest *node, const struct st_job *job)
{
	if (!is_current(node, job->in.request.sid))
		return node->session == NULL ? ESRCH : EBUSY;
	if (--node->session->references == 0)
		end_session(node);
	return 0;
}

static uint32_t
describe_session(const struct o2_selftest *node, struct st_job *job)
{
	if (node->session == NULL)
		return ESRCH;
	job->out.reply.debug.timeout = timeout_seconds(node);
	memcpy(job->out.reply.debug.name, node->session->name, ST_NAME_SIZE);
	return 0;
}

/* The counters wrap at 32 bits, as a kernel's do; the console takes differences. */
static uint32_t
query_stat(const struct o2_selftest *node, struct st_job *job)
{
	const struct st_session *session = node->session;
	struct o2_selftest_stats rpc;
	struct o2_lnet_stats lnet;

	if (!is_current(node, job->in.request.sid))
		return ESRCH;
	o2_selftest_stats(node, &rpc);
	o2_lnet_stats(node->lnet, &lnet);
	job->out.reply.stat = (struct st_stat_reply){
		.session_ms = (lnet_now(node->lnet) - session->started) / MILLISECOND,
		.active_batches = st_active_batches(session),
		.brw_errors = session->brw_errors,
		.ping_errors = session->ping_errors,
		.rpc_errors = rpc.errors,
		.rpcs_sent = rpc.calls,
		.rpcs_received = rpc.requests,
		.rpcs_dropped = rpc.dropped,
		.rpcs_expired = rpc.expired,
		.bulk_in = rpc.bulk_in,
		.bulk_out = rpc.bulk_out,
		.errors = lnet.errors,
		.sent = lnet.sent,
		.received = lnet.received,
		.dropped = lnet.dropped,
		.sent_bytes = lnet.sent_bytes,
		.received_bytes = lnet.received_bytes,
	};
	return 0;
}

static void
destinations_fetched(struct st_job *job, const void *data)
{
	struct o2_selftest *node = job->sq->node;

	/* The session may have gone meanwhile. */
	if (!is_current(node, job->in.request.test.sid))
		reply(job, ENOENT);
	else
		reply(job, data != NULL ? st_add_test(node->session, job, data) : EIO);
}

static void
add_test(struct o2_selftest *node, struct st_job *job)
{
	const struct st_test_request *test = &job->in.request.test;
	struct st_work work;

	if (!st_read_test(&job->in, &work))
		reply(job, EINVAL);
	else if (!is_current(node, test->sid))
		reply(job, ENOENT);
	else if (!test->is_client)
		reply(job, st_add_test(node->session, job, NULL));
	else
		st_job_fetch(job, test->destinations * sizeof(struct st_destination),
		             destinations_fetched);
}

static bool
speaks_our_dialect(const struct o2_selftest *node, const struct st_job *job)
{
	if (job->in.version != ST_VERSION)
		return false;
	if (job->service == ST_MAKE_SESSION || job->service == ST_DEBUG)
		return true;
	return node->session != NULL ? job->in.features == node->session->features
	                             : !(job->in.features & ~ST_BULK_LEN);
}

void
st_serve_control(struct st_job *job)
{
	struct o2_selftest *node = job->sq->node;

	if (!speaks_our_dialect(node, job)) {
		reply(job, EPROTO);
		return;
	}
	switch (job->service) {
	case ST_MAKE_SESSION:
		reply(job, make_session(node, job));
		break;
	case ST_REMOVE_SESSION:
		reply(job, remove_session(node, job));
		break;
	case ST_BATCH:
		reply(job, is_current(node, job->in.request.sid)
		                   ? st_serve_batch(node->session, job)
		                   : ESRCH);
		break;
	case ST_TEST:
		add_test(node, job);
		break;
	case ST_QUERY_STAT:
		reply(job, query_stat(node, job));
		break;
	default:
		reply(job, describe_session(node, job));
		break;
	}
}
