/* SPDX-License-Identifier: BSD-3-Clause */
/* The capture's buffer and file, read back with libpcap. */
#include "unit.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/recording.h"
#include "o2_tx.h"

#define THREADS 3
#define RECORDS_EACH 2000

struct fixture {
	char path[32];
	struct capture *capture;
};

static struct fixture
fixture_open(void)
{
	struct fixture fixture = {.path = "/tmp/o2-capture-XXXXXX"};

	close(mkstemp(fixture.path));
	assert_int_equal(capture_open(fixture.path, NID_A, 1, 987, &fixture.capture, NULL), 0);
	return fixture;
}

static struct recording *
fixture_finish(struct fixture *fixture)
{
	struct recording *recording;

	capture_close(fixture->capture);
	recording = recording_open(fixture->path);
	remove(fixture->path);
	return recording;
}

static void
add_message(struct capture *capture, const void *data, uint32_t length)
{
	capture_add(capture,
	            &(struct capture_record){.peer = NID_B, .data = data, .length = length});
}

UNIT_TEST(test_a_kernel_session_comes_back_the_same)
{
	struct recording *original = recording_open(RECORDING_OF_KERNELS), *copy;
	struct fixture fixture = fixture_open();
	struct recorded want, got;

	while (recording_next(original, &want))
		capture_add(fixture.capture,
		            &(struct capture_record){want.kind, want.dst_addr == o2_nid_addr(NID_B),
		                                     7, NID_B, 2, want.data, want.length});
	recording_close(original);
	copy = fixture_finish(&fixture);
	original = recording_open(RECORDING_OF_KERNELS);
	while (recording_next(original, &want)) {
		assert_true(recording_next(copy, &got));
		assert_int_equal(got.kind, want.kind);
		assert_int_equal(got.src_addr, want.src_addr);
		assert_int_equal(got.dst_addr, want.dst_addr);
		assert_int_equal(got.length, want.length);
		assert_memory_equal(got.data, want.data, want.length);
	}
	assert_false(recording_next(copy, &got));
	recording_close(original);
	recording_close(copy);
}

UNIT_TEST(test_the_longest_record_of_a_pack_is_kept_whole)
{
	_Alignas(8) static uint8_t pack[PACK_LONG_MAX];
	struct lnet_fields put = {LNET_PUT, O2_INLINE_LONG, .handle = {1, 2}};
	uint8_t *payload = pack_encode((void *)(pack + sizeof(struct pack_header)), &put);
	uint32_t length = payload + put.length - pack;
	struct fixture fixture = fixture_open();
	struct recorded got;

	memset(payload, 0x5a, put.length);
	pack_encode_header((void *)pack, PACK_REQUESTS, length);
	add_message(fixture.capture, pack, length);

	struct recording *recording = fixture_finish(&fixture);

	assert_true(recording_next(recording, &got));
	assert_int_equal(got.length, sizeof(struct o2ib_immediate) + put.length);
	assert_memory_equal(got.data + sizeof(struct o2ib_immediate), payload, put.length);
	recording_close(recording);
}

UNIT_TEST(test_what_does_not_fit_is_counted)
{
	static const uint8_t page[O2IB_MESSAGE_MAX];
	struct fixture fixture = fixture_open();
	struct recording *recording;
	struct recorded recorded;
	uint64_t dropped, written = 0;

	for (int i = 0; i < 5000; i++)
		add_message(fixture.capture, page, sizeof(page));
	capture_flush(fixture.capture);
	add_message(fixture.capture, page, sizeof(page));
	dropped = capture_dropped(fixture.capture);
	assert_in_range(dropped, 900, 1000);
	recording = fixture_finish(&fixture);
	while (recording_next(recording, &recorded))
		written++;
	recording_close(recording);
	assert_int_equal(written + dropped, 5001);
}

static void *
add_pattern(void *capture)
{
	uint8_t data[256];

	for (unsigned int i = 0; i < RECORDS_EACH; i++)
		add_message(capture, memset(data, i % 256, i % 256), i % 256);
	return NULL;
}

UNIT_TEST(test_threads_do_not_mix_their_records)
{
	struct fixture fixture = fixture_open();
	struct recording *recording;
	pthread_t threads[THREADS];
	struct recorded recorded;
	unsigned int count = 0;

	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, add_pattern, fixture.capture),
		                 0);
	for (int i = 0; i < THREADS; i++) {
		capture_flush(fixture.capture);
		pthread_join(threads[i], NULL);
	}
	recording = fixture_finish(&fixture);
	for (; recording_next(recording, &recorded); count++)
		for (uint32_t i = 0; i < recorded.length; i++)
			assert_int_equal(recorded.data[i], recorded.length);
	recording_close(recording);
	assert_int_equal(count, THREADS * RECORDS_EACH);
}

UNIT_TEST(test_a_file_that_cannot_be_written)
{
	struct fixture fixture = fixture_open();
	struct rlimit usual, tiny;
	struct capture *capture;
	struct o2_error error;

	assert_int_equal(capture_open("/dev/full", NID_A, 1, 987, &capture, &error), -ENOSPC);
	assert_contains(error.text, "/dev/full");

	/* The disk fills later. */
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	tiny = (struct rlimit){24, usual.rlim_max};
	setrlimit(RLIMIT_FSIZE, &tiny);
	for (int i = 0; i < 2; i++) {
		add_message(fixture.capture, "lost", 4);
		capture_flush(fixture.capture);
	}
	setrlimit(RLIMIT_FSIZE, &usual);
	assert_int_equal(capture_dropped(fixture.capture), 2);
	recording_close(fixture_finish(&fixture));
}

UNIT_TEST(test_a_pipe_is_refused)
{
	struct capture *capture;
	struct o2_error error;
	char path[32];
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", ends[1]);
	assert_int_equal(capture_open(path, NID_A, 1, 987, &capture, &error), -EINVAL);
	assert_contains(error.text, "pipe");
	close(ends[0]);
	close(ends[1]);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_kernel_session_comes_back_the_same),
		cmocka_unit_test(test_the_longest_record_of_a_pack_is_kept_whole),
		cmocka_unit_test(test_what_does_not_fit_is_counted),
		cmocka_unit_test(test_threads_do_not_mix_their_records),
		cmocka_unit_test(test_a_file_that_cannot_be_written),
		cmocka_unit_test(test_a_pipe_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
