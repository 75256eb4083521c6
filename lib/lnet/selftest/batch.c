/* SPDX-License-Identifier: BSD-3-Clause */
/* The tests that a console adds to its session, and running them in batches. */
#include <byteswap.h>
#include <errno.h>

#include "node.h"

/* These limits are for each session, so that no console can use up our memory. */
#define MAX_TESTS 4096
#define MAX_STREAMS 65536

/* A batch is the tests that carry its id. A server test has no streams: we always serve. */
struct st_test {
	STAILQ_ENTRY(st_test) link;
	struct st_session *session;
	uint64_t batch;
	uint32_t loop;
	uint32_t concurrency;
	bool stop_on_error;
	uint32_t stream_count;
	struct st_stream streams[]; /* one per destination */
};

static void
count_error(struct st_stream *stream, int status, uint64_t nanoseconds __rte_unused)
{
	struct st_test *test = stream->arg;

	if (status == 0 || status == -ECANCELED)
		return;
	if (stream->work.service == ST_BRW)
		test->session->brw_errors++;
	else
		test->session->ping_errors++;
	/* Each of a destination's concurrent units stops at an error of its own. */
	if (test->stop_on_error && --stream->concurrency == 0)
		st_stream_stop(stream);
}

static uint32_t
running_units(const struct st_test *test)
{
	uint32_t units = 0;

	for (uint32_t i = 0; i < test->stream_count; i++)
		if (test->streams[i].running)
			units += RTE_MAX(test->streams[i].in_flight, 1U);
	return units;
}

static uint32_t
running_tests(const struct st_session *session, uint64_t batch)
{
	const struct st_test *test;
	uint32_t count = 0;

	STAILQ_FOREACH(test, &session->tests, link)
		count += test->batch == batch && running_units(test) != 0;
	return count;
}

uint32_t
st_active_batches(const struct st_session *session)
{
	const struct st_test *test;
	uint64_t batches[MAX_TESTS];
	uint32_t count = 0;

	STAILQ_FOREACH(test, &session->tests, link) {
		uint32_t i = 0;

		while (i < count && batches[i] != test->batch)
			i++;
		if (i == count && running_units(test) != 0)
			batches[count++] = test->batch;
	}
	return count;
}

uint32_t
st_add_test(struct st_session *session, const struct st_job *job,
            const struct st_destination *destinations)
{
	const struct st_test_request *request = &job->in.request.test;
	uint32_t count = destinations != NULL ? request->destinations : 0;
	struct st_test *test;
	struct st_work work;

	if (!st_read_test(&job->in, &work))
		return EINVAL;
	if (running_tests(session, request->batch) != 0)
		return EBUSY;
	if (session->test_count == MAX_TESTS || session->stream_count + count > MAX_STREAMS)
		return ENOMEM;
	test = calloc(1, sizeof(*test) + count * sizeof(test->streams[0]));
	if (test == NULL)
		return ENOMEM;
	test->session = session;
	test->batch = request->batch;
	test->loop = request->loop;
	test->concurrency = request->concurrency;
	test->stop_on_error = request->stop_on_error;
	test->stream_count = count;
	for (uint32_t i = 0; i < count; i++)
		test->streams[i] = (struct st_stream){
			.sq = session->sq,
			.target =
				job->swapped ? bswap_64(destinations[i].nid) : destinations[i].nid,
			.work = work,
			.sample = count_error,
			.arg = test,
		};
	STAILQ_INSERT_TAIL(&session->tests, test, link);
	session->test_count++;
	session->stream_count += count;
	return 0;
}

static void
start_stream(struct st_stream *stream)
{
	const struct st_test *test = stream->arg;

	stream->concurrency = test->concurrency;
	stream->left = test->loop == ST_LOOP_FOREVER ? UINT64_MAX
	                                             : (uint64_t)test->loop * test->concurrency;
	st_stream_start(stream);
}

static void
for_streams(struct st_test *test, void (*action)(struct st_stream *stream))
{
	for (uint32_t i = 0; i < test->stream_count; i++)
		action(&test->streams[i]);
}

static void
for_batch(struct st_session *session, uint64_t batch, void (*action)(struct st_stream *stream))
{
	struct st_test *test;

	STAILQ_FOREACH(test, &session->tests, link)
		if (test->batch == batch)
			for_streams(test, action);
}

/* A batch's client tests are numbered from 1. */
static const struct st_test *
find_test(const struct st_session *session, uint64_t batch, uint32_t index)
{
	const struct st_test *test;

	STAILQ_FOREACH(test, &session->tests, link)
		if (test->batch == batch && --index == 0)
			break;
	return test;
}

uint32_t
st_serve_batch(struct st_session *session, struct st_job *job)
{
	uint64_t batch = job->in.request.batch.id;
	uint32_t index = job->in.request.batch.test_index;
	const struct st_test *test;

	if (find_test(session, batch, 1) == NULL)
		return ENOENT;
	switch (job->in.request.batch.op) {
	case ST_BATCH_RUN:
		if (running_tests(session, batch) == 0)
			for_batch(session, batch, start_stream);
		return 0;
	case ST_BATCH_STOP:
		for_batch(session, batch,
		          job->in.request.batch.abort ? st_stream_abort : st_stream_stop);
		return 0;
	case ST_BATCH_QUERY:
		test = index != 0 ? find_test(session, batch, index) : NULL;
		if (index != 0 && test == NULL)
			return ENOENT;
		job->out.reply.batch.active =
			test != NULL ? running_units(test) : running_tests(session, batch);
		return 0;
	default:
		return EINVAL;
	}
}

void
st_abort_tests(struct st_session *session)
{
	struct st_test *test;

	STAILQ_FOREACH(test, &session->tests, link)
		for_streams(test, st_stream_abort);
}

void
st_session_free(struct st_session *session)
{
	struct st_test *test;

	while (session != NULL && (test = STAILQ_FIRST(&session->tests)) != NULL) {
		STAILQ_REMOVE_HEAD(&session->tests, link);
		free(test);
	}
	free(session);
}
