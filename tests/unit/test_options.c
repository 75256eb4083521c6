/* SPDX-License-Identifier: BSD-3-Clause */
/* The options table: set, get, copy and check. */
#include "unit.h"

#include "config/options.h"
#include "o2_lnet.h"

static void
set(struct o2_conf *conf, const char *name, const char *value)
{
	struct o2_error error;

	if (o2_conf_set(conf, name, value, &error) != 0)
		fail_msg("%s", error.text);
}

static void
refuse(struct o2_conf *conf, const char *name, const char *value, int code, const char *words)
{
	char before[256], after[256];
	struct o2_error error;

	o2_conf_get(conf, name, before, sizeof(before));
	assert_int_equal(o2_conf_set(conf, name, value, &error), code);
	assert_int_equal(error.code, code);
	assert_contains(error.text, name);
	assert_contains(error.text, words);
	if (o2_conf_get(conf, name, after, sizeof(after)) >= 0)
		assert_string_equal(after, before);
}

UNIT_TEST(test_defaults)
{
	struct o2_conf *conf = o2_conf_create();

	assert_int_equal(conf->nid, 0);
	assert_int_equal(conf->service, 987);
	assert_int_equal(conf->peer_credits, 128);
	assert_int_equal(conf->tos, -1);
	assert_int_equal(conf->max_queued_bytes, 1 << 30);
	assert_true(conf->packing);
	assert_false(conf->cksum);
	assert_string_equal(conf->driver, "auto");
	assert_string_equal(conf->allow, "");
	o2_conf_free(conf);
}

UNIT_TEST(test_every_number_holds_its_range_and_never_wraps)
{
	static const char *const huge[] = {"18446744073709551617", "-18446744073709551615",
	                                   "0x10000000000000001"};
	struct o2_conf *conf = o2_conf_create();
	const struct option_row *row;

	for (unsigned int i = 0; (row = option_row_at(i)) != NULL; i++) {
		const char *name = row->about.name;
		const long long good[] = {row->min, row->max};
		const long long bad[] = {row->min - 1, row->max + 1, row->max + (1LL << 32)};
		char text[32];

		if (row->type > OPTION_BYTES)
			continue;
		for (size_t j = 0; j < RTE_DIM(good); j++) {
			snprintf(text, sizeof(text), "%lld", good[j]);
			set(conf, name, text);
			assert_option(conf, name, text);
		}
		for (size_t j = 0; j < RTE_DIM(bad); j++) {
			snprintf(text, sizeof(text), "%lld", bad[j]);
			refuse(conf, name, text, -ERANGE, row->about.values);
			refuse(conf, name, huge[j], -ERANGE, row->about.values);
		}
	}
	o2_conf_free(conf);
}

UNIT_TEST(test_spellings)
{
	static const char *const cases[][3] = {
		{"peer_credits", "010", "10"},
		{"peer_credits", "+8", "8"},
		{"tos", "0x68", "104"},
		{"srq", "0", "0"},
		{"max_queued_bytes", "4k", "4096"},
		{"max_queued_bytes", "2MiB", "2097152"},
		{"packing", "No", "off"},
		{"packing", "TRUE", "on"},
		{"packing", "0", "off"},
		{"packing", "y", "on"},
		{"hugepages", "false", "off"},
		{"driver", "MLX5", "mlx5"},
		{"lcores", "0, 2-5 7,", "0,2-5,7"},
		{"allow", "192.0.2.[1, 5]@o2ib 192.0.2.9@o2ib",
	         "192.0.2.[1,5]@o2ib,192.0.2.9@o2ib"},
		{"nid", "192.0.2.1@o2ib0", "192.0.2.1@o2ib"},
		{"nid", "", ""},
	};
	struct o2_conf *conf = o2_conf_create();

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		set(conf, cases[i][0], cases[i][1]);
		assert_option(conf, cases[i][0], cases[i][2]);
	}
	o2_conf_free(conf);
}

UNIT_TEST(test_bad_values_change_nothing)
{
	static const char *const cases[][3] = {
		{"timeout", "", "whole number"},
		{"timeout", "1.5", "whole number"},
		{"timeout", "5s", "whole number"},
		{"timeout", "0x", "whole number"},
		{"peer_credits", "1k", "whole number"},
		{"max_queued_bytes", "1gg", "whole number"},
		{"packing", "2", "on|off"},
		{"packing", "on|off", "on|off"},
		{"driver", "ml", "auto|shm|verbs|mlx5"},
		{"nid", "192.0.2.1", "lacks"},
		{"allow", "192.0.2.300@o2ib", "192.0.2.300"},
		{"allow", " ", "names no NID"}, /* which would admit everyone */
		{"lcores", "3-1", "0..1023"},
		{"data_lcores", "1024", "0..1023"},
		{"routes", "o2ib1", "NET:GATEWAY"},
		{"routes", "o2ib1:192.0.2.9@o2ib:256", "0..255"},
		{"routes", "tcp:192.0.2.9@o2ib:1,tcp0:192.0.2.9@o2ib:2", "twice"},
		{"interface", "ib0@ib", "not a network"},
		{"interface", "a-name-that-is-too-long", "not an interface"},
	};
	struct o2_conf *conf = o2_conf_create();

	for (size_t i = 0; i < RTE_DIM(cases); i++)
		refuse(conf, cases[i][0], cases[i][1], -EINVAL, cases[i][2]);
	refuse(conf, "max_queued_bytes", "16777217t", -ERANGE, "out of range");
	o2_conf_free(conf);
}

UNIT_TEST(test_no_more_routes_than_the_layer_takes)
{
	struct o2_conf *conf = o2_conf_create();
	char text[32 * (O2_MAX_ROUTES + 1)], *end = text;

	for (unsigned int net = 0; net < O2_MAX_ROUTES; net++)
		end += sprintf(end, "tcp%u:192.0.2.9@o2ib,", net);
	set(conf, "routes", text);
	sprintf(end, "o2ib1:192.0.2.9@o2ib");
	refuse(conf, "routes", text, -ERANGE, "more than 4096");
	o2_conf_free(conf);
}

UNIT_TEST(test_a_slip_gets_a_suggestion)
{
	struct o2_conf *conf = o2_conf_create();
	struct o2_error error;

	refuse(conf, "peer_credit", "8", -ENOENT, "did you mean \"peer_credits\"?");
	refuse(conf, "Peer-Credits", "8", -ENOENT, "did you mean \"peer_credits\"?");
	refuse(conf, "tiemout", "8", -ENOENT, "did you mean \"timeout\"?");
	assert_int_equal(o2_conf_set(conf, "colour", "8", &error), -ENOENT);
	assert_string_equal(error.text, "unknown option \"colour\"");
	o2_conf_free(conf);
}

UNIT_TEST(test_a_copy_stands_alone)
{
	struct o2_conf *conf = o2_conf_create(), *copy;
	char cut[4];

	set(conf, "pcap", "first.pcap");
	copy = o2_conf_copy(conf);
	set(conf, "pcap", "second.pcap");
	o2_conf_free(conf);
	assert_option(copy, "pcap", "first.pcap");
	assert_int_equal(o2_conf_get(copy, "pcap", cut, sizeof(cut)), 10);
	assert_string_equal(cut, "fir");
	o2_conf_free(copy);
}

UNIT_TEST(test_a_nid_beats_the_interface_in_either_order)
{
	struct o2_conf *conf = o2_conf_create();

	set(conf, "interface", "lo@o2ib3");
	assert_option(conf, "nid", "127.0.0.1@o2ib3");
	set(conf, "interface", "absent0");
	assert_option(conf, "nid", "");
	set(conf, "nid", "192.0.2.1@o2ib");
	set(conf, "interface", "lo");
	assert_option(conf, "nid", "192.0.2.1@o2ib");
	o2_conf_free(conf);
}

UNIT_TEST(test_options_are_checked_against_each_other)
{
	static const char *const cases[][3] = {
		{"nid", "", "absent0 does not exist"},
		{"nid", "0@lo", "0@lo is not"},
		{"nid", "192.0.2.1@tcp", "o2ib network"},
		{"nid", "0.0.0.0@o2ib", "one host"},
		{"nid", "255.255.255.255@o2ib", "one host"},
		{"conns_per_peer", "3", "twice"},
		{"routes", "tcp:192.0.2.9@o2ib,tcp:192.0.2.9@o2ib1", "gateway 192.0.2.9@o2ib1"},
		{"routes", "o2ib:192.0.2.9@o2ib", "already"},
		{"routes", "tcp:192.0.2.1@o2ib", "another host"},
		{"routes", "lo:192.0.2.9@o2ib", "no remote network"},
		{"control_lcore", "4", "CPU 4"},
		{"data_lcores", "3-4", "CPU 4"},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		struct o2_conf *conf = o2_conf_create();
		struct o2_error error;

		assert_int_equal(o2_conf_check(conf, NULL), -EINVAL);
		set(conf, "nid", "192.0.2.1@o2ib");
		set(conf, "interface", "absent0");
		set(conf, "max_conns_per_peer", "5");
		set(conf, "lcores", "0-3");
		assert_int_equal(o2_conf_check(conf, NULL), 0);
		set(conf, cases[i][0], cases[i][1]);
		assert_int_equal(o2_conf_check(conf, &error), -EINVAL);
		assert_contains(error.text, cases[i][2]);
		o2_conf_free(conf);
	}
}

UNIT_TEST(test_a_failed_load_changes_nothing)
{
	char path[] = "/tmp/o2-options-XXXXXX";
	FILE *file = fdopen(mkstemp(path), "w");
	struct o2_conf *conf = o2_conf_create();

	fputs("timeout: 7\npcap: new.pcap\npeer_credits: 256\n", file);
	fclose(file);
	set(conf, "pcap", "old.pcap");
	assert_int_equal(o2_conf_load(conf, path, NULL), -ERANGE);
	remove(path);
	assert_int_equal(o2_conf_load(conf, path, NULL), -ENOENT);
	assert_int_equal(o2_conf_load(conf, "/dev/zero", NULL), -EFBIG);
	assert_option(conf, "timeout", "50");
	assert_option(conf, "pcap", "old.pcap");
	o2_conf_free(conf);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_defaults),
		cmocka_unit_test(test_every_number_holds_its_range_and_never_wraps),
		cmocka_unit_test(test_spellings),
		cmocka_unit_test(test_bad_values_change_nothing),
		cmocka_unit_test(test_no_more_routes_than_the_layer_takes),
		cmocka_unit_test(test_a_slip_gets_a_suggestion),
		cmocka_unit_test(test_a_copy_stands_alone),
		cmocka_unit_test(test_a_nid_beats_the_interface_in_either_order),
		cmocka_unit_test(test_options_are_checked_against_each_other),
		cmocka_unit_test(test_a_failed_load_changes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
