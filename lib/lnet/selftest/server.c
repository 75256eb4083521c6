/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Answering requests, and the PING and BRW services. A request is copied and settled at once: its
 * sender may need that credit to move the bulk.
 */
#include <errno.h>

#include "node.h"

static void
job_ended(struct o2_lnet_queue *lq __rte_unused, struct lnet_op *op)
{
	struct st_job *job = container_of(op, struct st_job, op);

	LNET_COUNT(job->sq->stats.errors, op->args.status != 0);
	lnet_slab_put(&job->sq->jobs, job);
}

/* Address the job's next operation to the caller's buffer with that id. */
static struct o2_tx *
prepare_op(struct st_job *job, enum o2_op op, uint64_t id, uint32_t length)
{
	job->op.rx = NULL;
	job->op.source = job->pair.source;
	job->op.may_move = true;
	job->op.args = (struct o2_tx){
		.nid = job->pair.nid,
		.via = job->pair.via,
		.op = op,
		.portal = ST_REPLY_PORTAL,
		.match_bits = id,
		.length = length,
	};
	return &job->op.args;
}

void
st_job_reply(struct st_job *job, uint32_t status)
{
	job->out.reply.status = status;
	prepare_op(job, O2_PUT, job->in.request.reply_id, sizeof(job->out))->buf = &job->out;
	job->op.done = job_ended;
	lnet_submit(job->sq->lq, &job->op);
}

static void
reply_to_test(struct st_job *job, uint32_t status)
{
	struct o2_selftest_stats *stats = &job->sq->stats;

	LNET_COUNT(stats->errors, status != 0);
	LNET_COUNT(stats->served, status == 0);
	if (status == 0 && job->service == ST_BRW)
		LNET_COUNT(stats->served_bytes, job->in.request.brw.length);
	st_job_reply(job, status);
}

static bool
moved_all(const struct lnet_op *op)
{
	return op->args.status == 0 && op->args.actual == op->args.length;
}

static void
fetch_done(struct o2_lnet_queue *lq __rte_unused, struct lnet_op *op)
{
	struct st_job *job = container_of(op, struct st_job, op);

	LNET_COUNT(job->sq->stats.bulk_in, op->args.actual);
	/* The job lives until its reply has gone, which is after this returns. */
	job->fetched(job, moved_all(op) ? job->sink.buf->addr : NULL);
	st_sink_release(&job->sink);
}

static void
fetch_into_sink(struct st_sink *sink)
{
	struct st_job *job = container_of(sink, struct st_job, sink);

	if (sink->buf == NULL) {
		job->fetched(job, NULL);
		return;
	}
	if (job->service == ST_BRW)
		st_spoil(sink->buf->addr, job->op.args.length, job->in.request.brw.check);
	job->op.args.buf = sink->buf->addr;
	job->op.args.mem = sink->buf->mem;
	job->op.done = fetch_done;
	lnet_submit(job->sq->lq, &job->op);
}

void
st_job_fetch(struct st_job *job, uint32_t length,
             void (*fetched)(struct st_job *job, const void *data))
{
	prepare_op(job, O2_GET, job->in.request.bulk_id, length);
	job->fetched = fetched;
	st_sink_claim(&job->sq->job_sinks, &job->sink, length, fetch_into_sink);
}

static void
check_written(struct st_job *job, const void *data)
{
	if (data == NULL) {
		reply_to_test(job, EIO);
	} else if (!st_verify(data, job->in.request.brw.length, job->in.request.brw.check)) {
		LNET_COUNT(job->sq->stats.corrupt, 1);
		reply_to_test(job, EBADMSG);
	} else {
		reply_to_test(job, 0);
	}
}

static void
read_done(struct o2_lnet_queue *lq __rte_unused, struct lnet_op *op)
{
	struct st_job *job = container_of(op, struct st_job, op);

	LNET_COUNT(job->sq->stats.bulk_out, op->args.actual);
	reply_to_test(job, moved_all(op) ? 0 : EIO);
}

static void
serve_brw(struct st_job *job)
{
	struct st_pattern *pattern = &job->sq->pattern;
	struct st_work work = {
		.service = ST_BRW,
		.features = job->in.features,
		.direction = job->in.request.brw.direction,
		.length = job->in.request.brw.length,
		.check = job->in.request.brw.check,
	};

	if (!st_work_is_valid(&work)) {
		reply_to_test(job, EINVAL);
	} else if (work.direction == ST_WRITE) {
		st_job_fetch(job, work.length, check_written);
	} else if (!st_pattern_prepare(pattern, job->sq->node->lnet->port)) {
		reply_to_test(job, ENOMEM);
	} else {
		prepare_op(job, O2_PUT, job->in.request.bulk_id, work.length)->buf = pattern->addr;
		job->op.args.mem = pattern->mem;
		job->op.done = read_done;
		lnet_submit(job->sq->lq, &job->op);
	}
}

static void
serve(struct st_job *job)
{
	st_message_init(&job->out, job->service, ST_REPLY, job->in.features & ST_BULK_LEN);
	if (st_portal_of(job->service) == ST_CONTROL_PORTAL) {
		st_serve_control(job);
		return;
	}
	if (job->service == ST_PING) {
		job->out.reply.ping.magic = ST_PING_MAGIC;
		job->out.reply.ping.sequence = job->in.request.ping.sequence;
	}
	if (job->in.version != ST_VERSION || (job->in.features & ~ST_BULK_LEN))
		reply_to_test(job, EPROTO);
	else if (job->service == ST_PING)
		reply_to_test(job, 0);
	else
		serve_brw(job);
}

static void
request_arrived(struct o2_lnet_queue *lq __rte_unused, struct lnet_msg *msg)
{
	struct st_job *job = msg->context;
	uint32_t length = msg->accept.args.actual;

	lnet_msg_free(msg);
	if (st_decode(&job->in, length, job->service, ST_REQUEST, &job->swapped) &&
	    (job->service != ST_PING || job->in.request.ping.magic == ST_PING_MAGIC)) {
		serve(job);
		return;
	}
	LNET_COUNT(job->sq->stats.dropped, 1);
	lnet_slab_put(&job->sq->jobs, job);
}

void
st_serve_request(struct o2_lnet_queue *lq __rte_unused, struct lnet_msg *msg)
{
	const struct o2_rx *rx = &msg->rx;
	struct st_queue *sq = st_queue_of(msg);
	struct st_job *job = NULL;

	LNET_COUNT(sq->stats.requests, 1);
	if (rx->op == O2_PUT && rx->length == sizeof(job->in) &&
	    st_portal_of(rx->match_bits) == rx->portal)
		job = lnet_slab_get(&sq->jobs);
	if (job == NULL) {
		LNET_COUNT(sq->stats.dropped, 1);
		lnet_msg_drop(msg);
		return;
	}
	job->sq = sq;
	job->pair = (struct lnet_pair){msg->local, rx->nid, rx->via};
	job->service = rx->match_bits;
	msg->context = job;
	lnet_msg_accept(msg, &job->in, sizeof(job->in), NULL, request_arrived);
}
