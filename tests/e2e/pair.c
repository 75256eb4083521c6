/* SPDX-License-Identifier: BSD-3-Clause */
/* The two ports that every end-to-end test uses. */
#include "pair.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "common/settings.h"

struct pair pair;

void
side_open(struct side *side, const char *options)
{
	struct o2_conf *conf = o2_conf_create();
	/* Runs the whole suite on shared receive queues. */
	const char *srq = getenv("O2_E2E_SRQ");
	struct o2_error error;
	char words[512];

	snprintf(words, sizeof(words), "driver=%s nid=%s max_peers=16 ntx=2048 srq=%s %s",
	         side->driver, side->nid_text, srq != NULL ? srq : "0", options);
	if (conf_set_words(conf, words, &error) != 0 ||
	    o2_port_open(conf, &side->port, &error) != 0)
		fail_msg("%s", error.text);
	o2_conf_free(conf);
	side->nid = o2_port_info(side->port)->nid;
	side->queue = o2_port_queue(side->port, 0);
}

void
side_close(struct side *side)
{
	o2_port_close(side->port);
	side->port = NULL;
}

void
pair_open(const char *options)
{
	side_open(&pair.a, options);
	side_open(&pair.b, options);
}

int
pair_teardown(void **state)
{
	(void)state;
	pair.serve = NULL;
	side_close(&pair.a);
	side_close(&pair.b);
	return 0;
}

static unsigned int
side_step(struct side *side)
{
	unsigned int work = side->port != NULL ? o2_port_poll(side->port) : 0;
	struct o2_queue *queue;

	for (unsigned int i = 0; side->port != NULL && pair.serve != NULL &&
	                         (queue = o2_port_queue(side->port, i)) != NULL;
	     i++)
		pair.serve(side, queue);
	return work;
}

void
pair_step(uint64_t deadline_ms)
{
	static unsigned int idle_steps;

	if (side_step(&pair.a) + side_step(&pair.b) != 0)
		idle_steps = 0;
	else if (++idle_steps > 100)
		nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
	if (now_ms() > deadline_ms)
		fail_msg("no progress");
}

struct o2_tx *
tx_to(struct side *from, const struct side *to, enum o2_op op, void *buf, uint32_t length)
{
	struct o2_tx *tx;

	assert_int_equal(o2_tx_alloc(from->port, &tx, 1), 0);
	tx->nid = to->nid;
	tx->op = op;
	tx->portal = 7;
	tx->buf = buf;
	tx->length = length;
	return tx;
}

void
submit(struct side *side, struct o2_tx *tx)
{
	assert_int_equal(o2_tx_burst(side->queue, &tx, 1), 1);
}

struct o2_rx
wait_rx(struct side *side)
{
	struct o2_rx rx;

	RUN_UNTIL(o2_rx_burst(side->queue, &rx, 1) == 1);
	return rx;
}

int
wait_tx(struct side *side, struct o2_tx *tx)
{
	struct o2_tx *done;

	RUN_UNTIL(o2_tx_done(side->queue, &done, 1) == 1);
	assert_ptr_equal(done, tx);
	return tx->status;
}

uint64_t
counter(const struct side *side, const char *name)
{
	uint64_t value = 0;

	assert_int_equal(o2_xstat_get(side->port, name, &value), 0);
	return value;
}

static uint8_t
pattern_byte(uint64_t seed, size_t at)
{
	return ((uint32_t)(at + seed * 7919) * 2654435761U) >> 24;
}

void
pattern_fill(uint8_t *bytes, size_t length, uint64_t seed, size_t from)
{
	for (size_t i = 0; i < length; i++)
		bytes[i] = pattern_byte(seed, from + i);
}

bool
pattern_holds(const uint8_t *bytes, size_t length, uint64_t seed, size_t from)
{
	uint8_t difference = 0;

	for (size_t i = 0; i < length; i++)
		difference |= bytes[i] ^ pattern_byte(seed, from + i);
	return difference == 0;
}
