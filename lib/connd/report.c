/* SPDX-License-Identifier: BSD-3-Clause */
/* What the application can read from any thread, without a lock: peers and events. */
#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <rte_pause.h>

#include "internal.h"

static_assert(sizeof(struct o2_peer_info) % sizeof(uint64_t) == 0, "peer info is whole words");

void
peer_set_error(struct cm_peer *peer, int status, const char *format, ...)
{
	va_list args;

	peer->info.last_error = status;
	va_start(args, format);
	vsnprintf(peer->info.last_error_text, sizeof(peer->info.last_error_text), format, args);
	va_end(args);
}

/*
 * Readers retry while the sequence count is odd, or if it changes under them. DPDK's rte_seqcount
 * does the same, but is still experimental.
 */
void
peer_publish(struct connd *connd, const struct cm_peer *peer)
{
	struct published_peer *copy = &connd->published[peer - connd->peers];
	uint64_t words[PEER_INFO_WORDS];

	memcpy(words, &peer->info, sizeof(words));
	copy->sequence++;
	for (size_t i = 0; i < PEER_INFO_WORDS; i++)
		atomic_store_explicit(&copy->words[i], words[i], memory_order_release);
	copy->sequence++;
}

static void
read_peer(const struct published_peer *copy, struct o2_peer_info *info)
{
	uint64_t words[PEER_INFO_WORDS];

	for (;; rte_pause()) {
		uint64_t sequence = copy->sequence;

		for (size_t i = 0; i < PEER_INFO_WORDS; i++)
			words[i] = atomic_load_explicit(&copy->words[i], memory_order_acquire);
		if (sequence % 2 == 0 && sequence == copy->sequence)
			break;
	}
	memcpy(info, words, sizeof(words));
}

unsigned int
connd_read_peers(const struct connd *connd, uint32_t *cursor, struct o2_peer_info *infos,
                 unsigned int count)
{
	unsigned int stored = 0;

	for (; stored < count && *cursor < connd->peers_end; ++*cursor) {
		read_peer(&connd->published[*cursor], &infos[stored]);
		stored += infos[stored].nid != 0;
	}
	return stored;
}

void
event_emit(struct connd *connd, struct o2_event event)
{
	struct o2_event oldest;

	while (rte_ring_enqueue_elem(connd->events, &event, sizeof(event)) != 0)
		if (rte_ring_dequeue_elem(connd->events, &oldest, sizeof(oldest)) == 0)
			COUNT(connd, events_overwritten);
}

unsigned int
connd_read_events(struct connd *connd, struct o2_event *events, unsigned int count)
{
	return rte_ring_dequeue_burst_elem(connd->events, events, sizeof(*events), count, NULL);
}
