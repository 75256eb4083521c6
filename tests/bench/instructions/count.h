/* SPDX-License-Identifier: BSD-3-Clause */
/* What an instruction-count program measures: two ends in one thread, with one-way traffic. */
#ifndef BENCH_COUNT_H
#define BENCH_COUNT_H

#include <stdint.h>
#include <string.h>

#define BURST_MAX 32
/* What a bare driver carries: the headers of a PUT and 8 bytes of payload. */
#define DRIVER_MESSAGE_SIZE 128

/* Messages are numbered in their first word, which the sender writes and the receiver reads. */
struct tally {
	uint64_t sent;
	uint64_t received;
};

/* Each program defines these. They exit on failure. */

/* Connects the ends. The arguments are the program's own. */
void subject_open(int argc, char **argv);
/* The sender's turn: reap completions, and send up to `burst` messages. */
void subject_send(struct tally *tally, unsigned int burst);
/* The receiver's turn: take what has arrived, up to `burst` messages, and give the buffers back. */
void subject_receive(struct tally *tally, unsigned int burst);
void subject_close(void);

/* Lets the device do its work, if the program runs on the model. */
void step_device(void);

_Noreturn void wrong_message(uint64_t expected, uint64_t number, uint32_t length);

static inline void
tally_write(struct tally *tally, void *message)
{
	memcpy(message, &tally->sent, sizeof(tally->sent));
	tally->sent++;
}

static inline void
tally_read(struct tally *tally, const void *message, uint32_t length, uint32_t expected_length)
{
	uint64_t number;

	memcpy(&number, message, sizeof(number));
	if (number != tally->received || length != expected_length)
		wrong_message(tally->received, number, length);
	tally->received++;
}

#endif
