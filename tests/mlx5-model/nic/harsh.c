/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The random choices of the harsh mode, in which the model uses the freedom that a card has.
 *
 * Each QP and CQ draws from a stream of its own, so a seed gives it the same series of delays and
 * losses on every run. How those fall against the program's threads still depends on the host.
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sysexits.h>

#include "nic.h"

#define SHORT_DELAY_US 100
#define LONG_DELAY_US 2000
#define NO_DELAY_ONE_IN 4
#define LONG_DELAY_ONE_IN 64

bool harsh_mode;
static uint64_t seed_stream;

/* SplitMix64. */
static uint64_t
draw(uint64_t *stream)
{
	uint64_t bits = *stream += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

void
harsh_init(void)
{
	const char *text = getenv(MODEL_HARSH_ENV);
	char *end;

	if (text == NULL)
		return;
	errno = 0;
	seed_stream = strtoull(text, &end, 10);
	if (errno != 0 || end == text || *end != '\0')
		errx(EX_USAGE, "%s is \"%s\", but must be a seed: a whole number", MODEL_HARSH_ENV,
		     text);
	harsh_mode = true;
	warnx("harsh mode, seed %" PRIu64, seed_stream);
}

uint64_t
harsh_new_stream(void)
{
	return draw(&seed_stream);
}

bool
harsh_chance(uint64_t *stream, unsigned int one_in)
{
	return harsh_mode && draw(stream) % one_in == 0;
}

uint64_t
harsh_delay_us(uint64_t *stream)
{
	if (!harsh_mode || harsh_chance(stream, NO_DELAY_ONE_IN))
		return 0;
	if (harsh_chance(stream, LONG_DELAY_ONE_IN))
		return draw(stream) % LONG_DELAY_US;
	return draw(stream) % SHORT_DELAY_US;
}
