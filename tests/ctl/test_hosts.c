/* SPDX-License-Identifier: BSD-3-Clause */
/* Host names, host lists, masks, and the typed getters, with resolver.c in place of DNS. */
#include <unistd.h>

#include "o2_hosts.h"
#include "unit/unit.h"

static void
assert_hosts(struct o2_hosts *hosts, const char *expected)
{
	char text[1024] = "", nid[O2_NID_TEXT_SIZE];
	const struct o2_host *host;
	uint32_t count = 0;

	for (; (host = o2_hosts_at(hosts, count)) != NULL; count++)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%s=%s",
		         count > 0 ? " " : "", host->name, o2_nid_format(host->nid, nid));
	assert_string_equal(text, expected);
	assert_int_equal(o2_hosts_count(hosts), count);
	o2_hosts_free(hosts);
}

static int
load(const char *content, struct o2_hosts **hosts, struct o2_error *error)
{
	char path[] = "/tmp/o2-hosts-XXXXXX";
	int fd = mkstemp(path), rc;

	assert_int_equal(write(fd, content, strlen(content)), strlen(content));
	close(fd);
	rc = o2_hosts_load(path, 0, hosts, error);
	remove(path);
	return rc;
}

UNIT_TEST(test_the_sample_of_open_mpi)
{
	struct o2_hosts *hosts;

	assert_int_equal(o2_hosts_load(SITE_FILES "/openmpi.hosts", 0, &hosts, NULL), 0);
	assert_hosts(hosts, "203.0.113.1=203.0.113.1@o2ib 203.0.113.2=203.0.113.2@o2ib");
}

UNIT_TEST(test_every_launchers_file_gives_the_same_hosts)
{
	static const char *const files[] = {
		"cn01\ncn02\n",
		"cn01 slots=16 max_slots=32\ncn02 slots = 16",
		"cn01:16\ncn02:16 binding=rr\n",
		"cn01:2:mlx5_0\ncn02:2:mlx5_1\n",
		"cn01\ncn01\ncn02\ncn02\ncn01\n",
		"cn[01-02]\n",
		"cn01,cn02",
		"cn01@o2ib cn02@o2ib0",
		"\xef\xbb\xbf# rack 1\r\n\r\n  cn01\tslots=4 # new\r\ncn02\xc2\xa0slots=4\r\n",
		"cn01\rcn02\r",
	};

	for (size_t i = 0; i < RTE_DIM(files); i++) {
		struct o2_hosts *hosts;
		struct o2_error error;

		if (load(files[i], &hosts, &error) != 0)
			fail_msg("%s", error.text);
		assert_hosts(hosts, "cn01=192.0.2.1@o2ib cn02=192.0.2.2@o2ib");
	}
}

UNIT_TEST(test_lists)
{
	static const char *const cases[][2] = {
		{"cn[01-04]", "cn01=192.0.2.1@o2ib5 cn02=192.0.2.2@o2ib5 cn03=192.0.2.3@o2ib5 "
	                      "cn04=192.0.2.4@o2ib5"},
		{"cn[09-10,007]-ib", "cn09-ib=198.51.100.9@o2ib5 cn10-ib=198.51.100.10@o2ib5 "
	                             "cn007-ib=198.51.100.7@o2ib5"},
		{"cn[1-2][3,5]",
	         "cn13=192.0.2.13@o2ib5 cn15=192.0.2.15@o2ib5 cn23=192.0.2.23@o2ib5 "
	         "cn25=192.0.2.25@o2ib5"},
		{"root@192.0.2.7 slots=4", "192.0.2.7=192.0.2.7@o2ib5"},
		{"cn01:4 ifhn=cn01-ib cn02", "cn01=198.51.100.1@o2ib5 cn02=192.0.2.2@o2ib5"},
		{"192.0.2.[1-2],192.0.2.9@o2ib",
	         "192.0.2.1=192.0.2.1@o2ib5 192.0.2.2=192.0.2.2@o2ib5 192.0.2.9=192.0.2.9@o2ib"},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		struct o2_hosts *hosts;

		assert_int_equal(
			o2_hosts_parse(cases[i][0], O2_NET_TYPE_O2IB << 16 | 5, &hosts, NULL), 0);
		assert_hosts(hosts, cases[i][1]);
	}
}

UNIT_TEST(test_a_bad_list_names_its_fault)
{
	static const char *const cases[][2] = {
		{"", "names no host"},
		{"# nothing\n", "names no host"},
		{"cn01\nabsent\n", ":2: cannot find an IPv4 address for the host absent"},
		{"twice", "several IPv4 addresses"},
		{"cn[04-01]", "not a host name"},
		{"cn[01-04", "not a host name"},
		{"cn01 16", "\"16@o2ib\" is not a NID"},
		{"slots=4", "must follow a host"},
		{"root@cn01", "not a network"},
		{"2001:db8::1", "not a host name"},
		{"cn[0-999][0-999]", "more than 262144 hosts"},
		{"*.*.*.*", "more than 262144 hosts"},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		struct o2_hosts *hosts;
		struct o2_error error;

		assert_true(load(cases[i][0], &hosts, &error) < 0);
		assert_contains(error.text, cases[i][1]);
	}
}

UNIT_TEST(test_options_take_names)
{
	static const char *const cases[][3] = {
		{"nid", "cn01@o2ib, cn01-ib@o2ib1", "192.0.2.1@o2ib,198.51.100.1@o2ib1"},
		{"allow", "cn[01-02]@o2ib 10.*.*.*@o2ib",
	         "192.0.2.1@o2ib,192.0.2.2@o2ib,10.*.*.*@o2ib"},
		{"routes", "tcp:cn[08-09]@o2ib:2", "tcp:192.0.2.8@o2ib:2:0,tcp:192.0.2.9@o2ib:2:0"},
		{"peers", "cn05@o2ib+cn05-ib@o2ib1", "192.0.2.5@o2ib+198.51.100.5@o2ib1"},
	};
	struct o2_conf *conf = o2_conf_create();

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		assert_int_equal(o2_conf_set(conf, cases[i][0], cases[i][1], NULL), 0);
		assert_option(conf, cases[i][0], cases[i][2]);
	}
	o2_conf_free(conf);
}

UNIT_TEST(test_masks_and_ranges_of_networks)
{
	static const struct {
		const char *text, *first, *last;
		uint64_t count;
	} cases[] = {
		{"192.0.2.77/26@o2ib", "192.0.2.64@o2ib", "192.0.2.127@o2ib", 64},
		{"10.1.0.0/255.255.254.0@o2ib3", "10.1.0.0@o2ib3", "10.1.1.255@o2ib3", 512},
		{"192.0.2.1/32@tcp", "192.0.2.1@tcp", "192.0.2.1@tcp", 1},
		{"192.0.2.[1-2]@o2ib[0,4-5]", "192.0.2.1@o2ib", "192.0.2.2@o2ib5", 6},
		{"192.0.2.1@o2ib*", "192.0.2.1@o2ib", "192.0.2.1@o2ib65535", 65536},
	};
	static const char *const bad[] = {
		"192.0.2.0/33@o2ib", "192.0.2.0/255.0.255.0@o2ib", "192.0.2.*/24@o2ib",
		"1/8@gni",           "192.0.2.1@o2ib1[2]",
	};
	char text[O2_NID_TEXT_SIZE];
	struct o2_nid_list *list;

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		assert_int_equal(o2_nid_list_parse(cases[i].text, &list, NULL), 0);

		o2_nid_t last = o2_nid_list_at(list, cases[i].count - 1);

		assert_int_equal(o2_nid_list_count(list), cases[i].count);
		assert_string_equal(o2_nid_format(o2_nid_list_at(list, 0), text), cases[i].first);
		assert_string_equal(o2_nid_format(last, text), cases[i].last);
		assert_true(o2_nid_list_contains(list, last));
		assert_false(o2_nid_list_contains(list, last + 1));
		assert_false(o2_nid_list_contains(list, last + (UINT64_C(1) << 32)));
		o2_nid_list_free(list);
	}
	for (size_t i = 0; i < RTE_DIM(bad); i++)
		assert_int_equal(o2_nid_list_parse(bad[i], &list, NULL), -EINVAL);
}

UNIT_TEST(test_typed_getters)
{
	struct o2_conf *conf = o2_conf_create();
	int64_t number = 7;
	bool on = false;

	assert_int_equal(o2_conf_get_number(conf, "packing", &number), -EINVAL);
	assert_int_equal(o2_conf_get_number(conf, "colour", &number), -ENOENT);
	assert_int_equal(o2_conf_get_switch(conf, "tos", &on), -EINVAL);
	assert_true(number == 7 && !on);
	assert_true(o2_conf_get_number(conf, "tos", &number) == 0 && number == -1);
	assert_true(o2_conf_get_switch(conf, "packing", &on) == 0 && on);
	assert_string_equal(o2_conf_get_text(conf, "driver"), "auto");
	assert_null(o2_conf_get_text(conf, "tos"));
	assert_int_equal(
		o2_conf_set(conf, "routes",
	                    "tcp:192.0.2.9@o2ib:1:1,tcp:192.0.2.8@o2ib:3,tcp:192.0.2.2@o2ib:2",
	                    NULL),
		0);
	assert_int_equal(o2_conf_gateway(conf, 2 << 16), NID_B);
	assert_int_equal(o2_conf_gateway(conf, 2 << 16 | 1), 0);
	o2_conf_free(conf);
}

UNIT_TEST(test_each_ni_has_its_networks_tunables_and_its_own_capture)
{
	struct o2_conf *conf = o2_conf_create(), *second, *first;

	assert_int_equal(o2_conf_ni_count(conf), 0);
	assert_int_equal(o2_conf_load(conf, SITE_FILES "/two-networks.yaml", NULL), 0);
	assert_int_equal(o2_conf_ni_count(conf), 1);
	assert_null(o2_conf_for_ni(conf, 1));
	assert_int_equal(o2_conf_set(conf, "multi_rail", "on", NULL), 0);
	assert_int_equal(o2_conf_set(conf, "pcap", "node.pcap", NULL), 0);
	assert_int_equal(o2_conf_set(conf, "conns_per_peer", "3", NULL), 0);
	second = o2_conf_for_ni(conf, 1);
	first = o2_conf_for_ni(second, 0);
	assert_option(second, "peer_credits", "42");
	assert_option(second, "conns_per_peer", "3");
	assert_option(second, "pcap", "node.pcap.1");
	assert_option(first, "peer_credits", "16");
	assert_option(first, "pcap", "node.pcap");
	assert_int_equal(o2_conf_nid(second, 2), 0);
	o2_conf_free(first);
	o2_conf_free(second);
	o2_conf_free(conf);
}

UNIT_TEST(test_a_file_overrides_what_was_set_before_it)
{
	struct o2_conf *conf = o2_conf_create();

	assert_int_equal(o2_conf_set(conf, "nid", "203.0.113.77@o2ib", NULL), 0);
	assert_int_equal(o2_conf_set(conf, "peer_credits", "5", NULL), 0);
	assert_int_equal(o2_conf_set(conf, "conns_per_peer", "7", NULL), 0);
	assert_int_equal(o2_conf_load(conf, SITE_FILES "/two-networks.yaml", NULL), 0);
	assert_option(conf, "nid", "203.0.113.20@o2ib");
	assert_option(conf, "peer_credits", "42");
	/* The other network does not set this one, so the earlier value returns. */
	assert_int_equal(o2_conf_set(conf, "nid", "198.51.100.7@o2ib3", NULL), 0);
	assert_option(conf, "conns_per_peer", "7");
	o2_conf_free(conf);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_sample_of_open_mpi),
		cmocka_unit_test(test_every_launchers_file_gives_the_same_hosts),
		cmocka_unit_test(test_lists),
		cmocka_unit_test(test_a_bad_list_names_its_fault),
		cmocka_unit_test(test_options_take_names),
		cmocka_unit_test(test_masks_and_ranges_of_networks),
		cmocka_unit_test(test_typed_getters),
		cmocka_unit_test(test_each_ni_has_its_networks_tunables_and_its_own_capture),
		cmocka_unit_test(test_a_file_overrides_what_was_set_before_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
