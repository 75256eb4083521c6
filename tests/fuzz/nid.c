/* SPDX-License-Identifier: BSD-3-Clause */
/* Fuzzes NIDs, networks and ranges: text survives a round trip, and a list holds its members. */
#include "fuzz.h"
#include "o2_nid.h"

static void
check_round_trip(o2_nid_t nid)
{
	char text[O2_NID_TEXT_SIZE];
	o2_nid_t again;

	REQUIRE(o2_nid_parse(o2_nid_format(nid, text), &again, NULL) == 0 && again == nid);
}

static void
check_list(const char *text)
{
	struct o2_error error = {0};
	struct o2_nid_list *list;

	if (o2_nid_list_parse(text, &list, &error) != 0) {
		REQUIRE(error.code < 0 && error.text[0] != '\0');
		return;
	}

	uint64_t count = o2_nid_list_count(list);
	uint64_t samples[] = {0, count / 3, count / 2, count - 1};

	for (size_t i = 0; count > 0 && i < sizeof(samples) / sizeof(samples[0]); i++) {
		o2_nid_t nid = o2_nid_list_at(list, samples[i]);

		REQUIRE(nid != O2_NID_ANY && o2_nid_list_contains(list, nid));
		check_round_trip(nid);
	}
	REQUIRE(o2_nid_list_at(list, count) == O2_NID_ANY);
	o2_nid_list_free(list);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size);
	char formatted[O2_NID_TEXT_SIZE];
	struct o2_error error;
	o2_nid_t nid = 0;
	uint32_t net;

	/* A peer can claim any 64 bits, and they get logged. */
	memcpy(&nid, data, size < sizeof(nid) ? size : sizeof(nid));
	REQUIRE(strlen(o2_nid_format(nid, formatted)) > 0);

	if (o2_nid_parse(text, &nid, &error) == 0)
		check_round_trip(nid);
	if (o2_net_parse(text, &net, &error) == 0)
		check_round_trip(o2_nid_make(net, 1));
	check_list(text);
	free(text);
	return 0;
}
