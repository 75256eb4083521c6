/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking, creating and freeing loads. load_steps.c runs them. */
#include "load.h"

#include <errno.h>

#include "common/errors.h"

#define DEFAULT_MS 10000
#define MAX_DURATION_MS (UINT64_C(1) << 40)

static struct st_work
work_of(const struct o2_load_conf *conf)
{
	return (struct st_work){
		.service = conf->op == O2_LOAD_PING ? ST_PING : ST_BRW,
		.features = ST_BULK_LEN,
		.direction = conf->op == O2_LOAD_READ ? ST_READ : ST_WRITE,
		.length = conf->size,
		.check = conf->check == O2_CHECK_FULL     ? ST_CHECK_FULL
	                 : conf->check == O2_CHECK_SIMPLE ? ST_CHECK_SIMPLE
	                                                  : ST_CHECK_NONE,
	};
}

static int
check_conf(const struct o2_lnet *lnet, const struct o2_load_conf *conf, struct o2_error *error)
{
	struct st_work work = work_of(conf);
	char target[O2_NID_TEXT_SIZE];
	o2_nid_t via;
	int rc;

	if (conf->op > O2_LOAD_WRITE || conf->check > O2_CHECK_NONE ||
	    !lnet_is_zero(conf->reserved, sizeof(conf->reserved)))
		return error_set(error, -EINVAL,
		                 "o2_load_conf: unknown op, check or reserved member");
	if (conf->duration_ms > MAX_DURATION_MS ||
	    conf->interval_ns > MAX_DURATION_MS * MILLISECOND)
		return error_set(error, -EINVAL, "a load's duration or interval is too long");
	if (conf->concurrency > ST_MAX_CONCURRENCY)
		return error_set(error, -EINVAL, "selftest's concurrency is at most %d, not %u",
		                 ST_MAX_CONCURRENCY, conf->concurrency);
	if (!st_work_is_valid(&work))
		return error_set(error, -EINVAL,
		                 "selftest moves a multiple of 8 bytes, from 8 to %u, not %u",
		                 O2_MTU, conf->size);
	rc = o2_route_lookup(lnet, conf->target, &via);
	if (rc != 0)
		return error_set(error, rc, "no %sroute to %s; see the option \"routes\"",
		                 rc == -ENETUNREACH ? "" : "working ",
		                 o2_nid_format(conf->target, target));
	return 0;
}

static void
init_load(struct o2_load *load, struct st_queue *sq, const struct o2_load_conf *conf)
{
	const struct o2_lnet *lnet = sq->lq->lnet;

	load->conf = *conf;
	load->conf.patience_ms = conf->patience_ms ?: DEFAULT_MS;
	if (conf->count == 0 && conf->duration_ms == 0)
		load->conf.duration_ms = DEFAULT_MS;
	load->stream = (struct st_stream){
		.sq = sq,
		.target = conf->target,
		.work = work_of(conf),
		.concurrency = conf->concurrency ?: 8,
		.left = conf->count ?: UINT64_MAX,
		.interval = conf->interval_ns,
	};
	o2_nid_format(conf->target, load->target);
	load->sid =
		(struct st_sid){lnet->nid, o2_port_info(lnet->port)->incarnation + lnet_now(lnet)};
}

int
o2_load_start(struct o2_selftest *selftest, struct o2_lnet_queue *lq,
              const struct o2_load_conf *conf, struct o2_load **load, struct o2_error *error)
{
	struct st_queue *sq = &selftest->queues[lq->index];
	int rc = check_conf(selftest->lnet, conf, error);
	struct o2_load *made;

	if (rc != 0)
		return rc;
	made = calloc(1, sizeof(*made));
	if (made == NULL)
		return error_set(error, -ENOMEM, "no memory for a load");
	init_load(made, sq, conf);
	if (!st_load_begin(made)) {
		free(made);
		return error_set(error, -ENOBUFS,
		                 "too many selftest RPCs are in flight on this queue");
	}
	LIST_INSERT_HEAD(&sq->loads, made, link);
	*load = made;
	return 0;
}

const struct o2_load_status *
o2_load_status(const struct o2_load *load)
{
	return &load->status;
}

void
o2_load_free(struct o2_load *load)
{
	if (load == NULL)
		return;
	st_load_abandon(load);
	LIST_REMOVE(load, link);
	free(load);
}

void
st_loads_free(struct st_queue *sq)
{
	struct o2_load *load, *next;

	for (load = LIST_FIRST(&sq->loads); load != NULL; load = next) {
		next = LIST_NEXT(load, link);
		free(load);
	}
}
