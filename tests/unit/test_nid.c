/* SPDX-License-Identifier: BSD-3-Clause */
/* NIDs and lists of them. */
#include "unit.h"

static o2_nid_t
nid_of(const char *text)
{
	o2_nid_t nid = 0;

	assert_int_equal(o2_nid_parse(text, &nid, NULL), 0);
	return nid;
}

static struct o2_nid_list *
list_of(const char *text)
{
	struct o2_nid_list *list = NULL;

	assert_int_equal(o2_nid_list_parse(text, &list, NULL), 0);
	return list;
}

UNIT_TEST(test_nids_match_the_kernels_numbers)
{
	static const struct {
		const char *text;
		o2_nid_t nid;
	} cases[] = {
		{"10.0.0.1@o2ib2", 0x000500020a000001},
		{"192.0.2.1@o2ib", NID_A},
		{"255.255.255.255@o2ib65535", 0x0005ffffffffffff},
		{"192.0.2.1@tcp10", 0x0002000ac0000201},
		{"0@lo", O2_NID_LO},
		{"4294967295@gni1", 0x000d0001ffffffff},
	};
	char text[O2_NID_TEXT_SIZE];

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		assert_int_equal(nid_of(cases[i].text), cases[i].nid);
		assert_string_equal(o2_nid_format(cases[i].nid, text), cases[i].text);
	}
	assert_int_equal(nid_of("192.0.2.1@o2ib0"), NID_A);
	assert_int_equal(nid_of("192.000.002.010@o2ib"), NID_A + 9); /* decimal, as in Lustre */
	assert_string_equal(o2_nid_format(O2_NID_ANY, text), "<?>");
	assert_string_equal(o2_nid_format(O2_NID_ANY - 1, text), "fffffffe@<65535:65535>");
}

UNIT_TEST(test_a_bad_nid_is_explained)
{
	static const char *const cases[][2] = {
		{"", "lacks"},
		{"192.0.2.1", "lacks"},
		{"192.0.2.1@", "unknown"},
		{"192.0.2.1@ib", "unknown"},
		{"192.0.2.1@o2ib65536", "unknown"},
		{"192.0.2.1@o2ib-1", "unknown"},
		{"192.0.2.1@o2ib@o2ib", "unknown"},
		{"192.0.2.1@o2ib ", "unknown"},
		{"@o2ib", "IPv4"},
		{"192.0.2@o2ib", "IPv4"},
		{"192.0.2.1.1@o2ib", "IPv4"},
		{"192.0.2.256@o2ib", "IPv4"},
		{"192.0.2.18446744073709551617@o2ib", "IPv4"},
		{"192.0.2.-1@o2ib", "IPv4"},
		{"2001:db8::1@o2ib", "IPv4"},
		{"192.0.2.*@o2ib", "IPv4"},
		{"4294967296@gni", "one number"},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		struct o2_error error;
		o2_nid_t nid = 7;

		assert_int_equal(o2_nid_parse(cases[i][0], &nid, &error), -EINVAL);
		assert_int_equal(nid, 7);
		assert_contains(error.text, cases[i][0]);
		assert_contains(error.text, cases[i][1]);
	}
}

UNIT_TEST(test_networks)
{
	uint32_t net = 0;

	assert_int_equal(o2_net_parse("o2ib7", &net, NULL), 0);
	assert_int_equal(net, 0x50007);
	assert_int_equal(o2_net_parse("o2ib7x", &net, NULL), -EINVAL);
	assert_int_equal(o2_net_parse("", &net, NULL), -EINVAL);
}

UNIT_TEST(test_a_list_keeps_its_order)
{
	static const char *const expected[] = {
		"192.0.2.9@o2ib",  "192.0.2.1@o2ib", "192.0.2.4@o2ib", "192.0.2.7@o2ib",
		"10.1.0.5@o2ib1",  "10.1.0.6@o2ib1", "10.2.0.5@o2ib1", "10.2.0.6@o2ib1",
		"192.0.2.77@o2ib", "3@gni",          "4@gni",
	};
	struct o2_nid_list *list = list_of(
		" 192.0.2.[9,1-8/3]@o2ib,10.[1-2].0.[5,6]@o2ib1\r\n192.0.2.77@o2ib, [3-4]@gni\n");

	assert_int_equal(o2_nid_list_count(list), RTE_DIM(expected));
	for (size_t i = 0; i < RTE_DIM(expected); i++) {
		assert_int_equal(o2_nid_list_at(list, i), nid_of(expected[i]));
		assert_true(o2_nid_list_contains(list, nid_of(expected[i])));
	}
	assert_int_equal(o2_nid_list_at(list, RTE_DIM(expected)), O2_NID_ANY);
	assert_false(o2_nid_list_contains(list, nid_of("192.0.2.2@o2ib")));
	assert_false(o2_nid_list_contains(list, nid_of("192.0.2.10@o2ib")));
	assert_false(o2_nid_list_contains(list, nid_of("192.0.2.1@o2ib1")));
	assert_false(o2_nid_list_contains(list, nid_of("11.1.0.5@o2ib1")));
	o2_nid_list_free(list);
}

UNIT_TEST(test_wildcards_are_not_expanded)
{
	struct o2_nid_list *list = list_of("*.*.*.*@tcp *@o2ib");

	assert_int_equal(o2_nid_list_count(list), UINT64_C(1) << 33);
	assert_int_equal(o2_nid_list_at(list, (UINT64_C(1) << 32) + o2_nid_addr(NID_A)), NID_A);
	assert_int_equal(o2_nid_list_at(list, 0xc0000201), nid_of("192.0.2.1@tcp"));
	assert_true(o2_nid_list_contains(list, NID_B));
	assert_false(o2_nid_list_contains(list, O2_NID_LO));
	o2_nid_list_free(list);

	list = list_of(" \n");
	assert_int_equal(o2_nid_list_count(list), 0);
	o2_nid_list_free(list);
}

UNIT_TEST(test_a_bad_list_names_its_bad_item)
{
	static const char *const cases[] = {
		"192.0.2.[8-1]@o2ib",       "192.0.2.[1-8/0]@o2ib",
		"192.0.2.[1-256]@o2ib",     "192.0.2.[1-8@o2ib",
		"192.0.2.[]@o2ib",          "192.0.2.[1,]@o2ib",
		"192.0.2.1-8@o2ib",         "192.0.2.[1-8]",
		"192.0.2.1@o2ibx",          "192.0.*@o2ib",
		"192.0.2.1,192.0.2.2@o2ib",
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		struct o2_nid_list *list = NULL;
		struct o2_error error;
		char text[128];

		snprintf(text, sizeof(text), "198.51.100.1@o2ib %s 198.51.100.2@o2ib", cases[i]);
		assert_int_equal(o2_nid_list_parse(text, &list, &error), -EINVAL);
		assert_null(list);
		assert_contains(error.text, cases[i]);
		assert_null(strstr(error.text, "198.51"));
	}
}

UNIT_TEST(test_a_count_never_wraps)
{
	struct o2_nid_list *list = NULL;
	struct o2_error error;
	char text[8192], *end = text;

	/* Four fields of 65536 values each. */
	for (int field = 0; field < 4; field++)
		for (int range = 0; range < 256; range++)
			end += sprintf(end, "%s0-255%s", range == 0 ? "[" : ",",
			               range < 255 ? ""
			               : field < 3 ? "]."
			                           : "]@o2ib");
	assert_int_equal(o2_nid_list_parse(text, &list, &error), -EINVAL);
	assert_contains(error.text, "too many");
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_nids_match_the_kernels_numbers),
		cmocka_unit_test(test_a_bad_nid_is_explained),
		cmocka_unit_test(test_networks),
		cmocka_unit_test(test_a_list_keeps_its_order),
		cmocka_unit_test(test_wildcards_are_not_expanded),
		cmocka_unit_test(test_a_bad_list_names_its_bad_item),
		cmocka_unit_test(test_a_count_never_wraps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
