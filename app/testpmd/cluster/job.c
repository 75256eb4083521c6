/* SPDX-License-Identifier: BSD-3-Clause */
/* One node's part in one round: a flow to each of its targets. */
#include "job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/process.h"
#include "engines/engines.h"

#define BUFFER_ALIGN 4096

static const struct engine *
engine_of(enum op op)
{
	static const struct engine *const engines[OPS] = {
		[OP_PUT] = &transfer_engine,      [OP_GET] = &transfer_engine,
		[OP_PING] = &ping_engine,         [OP_LST_PING] = &selftest_engine,
		[OP_LST_READ] = &selftest_engine, [OP_LST_WRITE] = &selftest_engine,
		[OP_CHURN] = &dial_engine,        [OP_DIAL_RACE] = &dial_engine,
		[OP_PUT_ACK] = &transfer_engine,  [OP_CALL] = &call_engine,
		[OP_CALL_READ] = &call_engine,    [OP_CALL_WRITE] = &call_engine,
	};

	return engines[op];
}

static uint32_t
window_of(const struct job *job, const struct engine *engine, uint32_t peers)
{
	if (job->spec.latency)
		return 1;
	if (job->spec.window != 0)
		return job->spec.window;

	uint32_t window = engine->window(job->node, &job->spec, peers);

	/* Leave half the descriptors for serving. */
	return RTE_MAX(RTE_MIN(window, (uint32_t)job->node->ntx / 2 / peers), 1U);
}

static struct flow *
flow_create(struct job *job, const struct nids *targets, uint32_t index)
{
	const struct spec *spec = &job->spec;
	const struct engine *engine = engine_of(spec->op);
	struct flow *flow = allocate(1, engine->size);
	uint32_t peers = targets->count;

	flow->spec = spec;
	flow->engine = engine;
	flow->nid = targets->at[index];
	flow->worker = worker_for(job->node, flow->nid);
	flow->window = window_of(job, engine, peers);
	flow->limit = spec->count;
	if (spec->count != UNLIMITED)
		flow->limit = spec->count / peers + (index < spec->count % peers);
	flow->working_set = spec->working_set / peers;
	if (spec->rate != 0) {
		flow->interval = (double)ticks_from(1) * peers / spec->rate;
		flow->phase = flow->interval * index / peers;
	}
	return flow;
}

static size_t
memory_of(const struct flow *flow)
{
	if (flow->engine->memory == NULL)
		return 0;
	return RTE_ALIGN_CEIL(flow->engine->memory(flow), (size_t)BUFFER_ALIGN);
}

static int
share_memory(struct job *job, struct o2_error *error)
{
	size_t each = job->count > 0 ? memory_of(job->flows[0]) : 0, total = each * job->count;

	if (total == 0)
		return 0;
	if (job->mem == NULL || o2_mem_length(job->mem) < total) {
		o2_mem_free(job->mem);
		job->mem = NULL;

		int ret = o2_mem_alloc(job->node->port, total, 0, &job->mem, error);

		if (ret < 0)
			return ret;
	}
	/* This faults the pages in, and stops a GET from passing its check on old data. */
	memset(o2_mem_addr(job->mem), 0, total);
	for (uint32_t i = 0; i < job->count; i++) {
		job->flows[i]->mem = job->mem;
		job->flows[i]->buffers = RTE_PTR_ADD(o2_mem_addr(job->mem), i * each);
	}
	return 0;
}

static void
run_for_each(struct job *job, void (*run)(void *flow))
{
	for (uint32_t i = 0; i < job->count; i++)
		worker_run(job->flows[i]->worker, run, job->flows[i]);
}

static void
empty(struct job *job)
{
	for (uint32_t i = 0; i < job->count; i++)
		free(job->flows[i]);
	free(job->flows);
	job->flows = NULL;
	job->count = 0;
}

int
job_prepare(struct job *job, const struct spec *spec, const struct nids *targets,
            struct o2_error *error)
{
	double throttle = job->node->throttle;

	job->spec = *spec;
	if (throttle != 0 && (spec->rate == 0 || spec->rate > throttle))
		job->spec.rate = throttle;
	/* Only the messages that are due before the end are sent, however late the end is noticed.
	 */
	double due = ceil(job->spec.rate * spec->duration * (1 - 1e-12));

	if (due > 0 && due < (double)spec->count)
		job->spec.count = (uint64_t)due;
	job->flows = allocate(targets->count, sizeof(*job->flows));
	for (job->count = 0; job->count < targets->count; job->count++)
		job->flows[job->count] = flow_create(job, targets, job->count);

	int ret = share_memory(job, error);

	if (ret < 0)
		empty(job);
	else
		run_for_each(job, flow_attach);
	return ret;
}

void
job_go(struct job *job)
{
	run_for_each(job, flow_go);
}

void
job_stop(struct job *job)
{
	run_for_each(job, flow_stop);
}

struct survey {
	const struct job *job;
	const struct worker *worker;
	struct tally *tally;
	struct histogram *latency; /* May be NULL. */
	enum flow_state state;
};

static void
survey_worker(void *arg)
{
	struct survey *survey = arg;

	for (uint32_t i = 0; i < survey->job->count; i++) {
		const struct flow *flow = survey->job->flows[i];

		if (flow->worker == survey->worker) {
			tally_add(survey->tally, &flow->tally);
			if (survey->latency != NULL)
				histogram_add(survey->latency, &flow->latency);
			survey->state = RTE_MIN(survey->state, flow->state);
		}
	}
}

static enum flow_state
survey_workers(struct job *job, struct tally *tally, struct histogram *latency)
{
	struct survey survey = {.job = job, .tally = tally, .latency = latency, .state = FLOW_DONE};

	*tally = (struct tally){0};
	for (uint32_t i = 0; i < job->node->worker_count && job->count > 0; i++) {
		survey.worker = job->node->workers[i];
		worker_run(job->node->workers[i], survey_worker, &survey);
	}
	return survey.state;
}

enum flow_state
job_status(struct job *job, struct tally *tally)
{
	return survey_workers(job, tally, NULL);
}

void
job_add_latency(struct job *job, json_t *status)
{
	struct histogram *latency = allocate(1, sizeof(*latency));
	struct tally tally;

	survey_workers(job, &tally, latency);
	tally_to_json(&tally, status);
	json_object_set_new(status, "latency", histogram_to_json(latency));
	free(latency);
}

static json_t *
describe_flow(const struct flow *flow)
{
	double seconds = flow->started != 0 ? ticks_to_seconds(flow->ended - flow->started) : 0;
	json_t *object = json_pack("{sf sf sf}", "seconds", seconds, "p50_us",
	                           histogram_quantile(&flow->latency, 0.5), "p99_us",
	                           histogram_quantile(&flow->latency, 0.99));

	tally_to_json(&flow->tally, object);
	if (flow->error[0] != '\0')
		json_object_set_new(object, "error", text_to_json(flow->error));
	return object;
}

json_t *
job_collect(struct job *job)
{
	struct histogram *latency = allocate(1, sizeof(*latency));
	uint64_t first = NEVER, last = 0;
	json_t *flows = json_array();
	uint32_t depth = 0;

	run_for_each(job, flow_detach);
	for (uint32_t i = 0; i < job->count; i++) {
		const struct flow *flow = job->flows[i];

		json_array_append_new(flows, describe_flow(flow));
		histogram_add(latency, &flow->latency);
		depth = least_depth(depth, flow->queue_depth);
		if (flow->started != 0) {
			/* At an offered rate, each flow keeps time from its own start. */
			uint64_t origin = job->spec.rate != 0 ? flow->started : 0;

			first = RTE_MIN(first, flow->started - origin);
			last = RTE_MAX(last, flow->ended - origin);
		}
	}
	empty(job);

	json_t *object = json_pack(
		"{sf si so so}", "seconds", last > first ? ticks_to_seconds(last - first) : 0.0,
		"queue_depth", depth, "latency", histogram_to_json(latency), "flows", flows);

	free(latency);
	return object;
}

void
job_abandon(struct job *job)
{
	struct tally tally;

	job_stop(job);
	while (job_status(job, &tally) != FLOW_DONE)
		nap(0.005);
	run_for_each(job, flow_detach);
	empty(job);
}
