/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The kernel's MAD layer. These tests run on the model and on Linux, which must agree. */

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* libibumad has a structure of the same name. */
#define ib_user_mad kernel_user_mad
#include <rdma/ib_user_mad.h>
#undef ib_user_mad

#include "mad_port.h"

#define DATA_OFFSET offsetof(struct umad_vendor_packet, data)
#define SEGMENT_BYTES (MAD_BYTES - DATA_OFFSET)
#define RMPP_FIRST_DATA (UMAD_RMPP_FLAG_ACTIVE | 2)

static struct umad_buffer sent, received;

static void
send_request(uint32_t agent, uint32_t tid, uint32_t timeout_ms, uint32_t retries)
{
	sent = make_request(agent, tid, timeout_ms);
	sent.retries = retries;
	assert_int_equal(write_mad(&client, &sent, MAD_BYTES), MAD_BYTES);
	assert_int_equal(read_mad(&server, &received, MAD_BYTES), MAD_BYTES);
}

static void
mark_segmented(struct umad_buffer *mad)
{
	mad->vendor.rmpp_hdr = (struct umad_rmpp_hdr){
		.rmpp_version = 1, .rmpp_type = 1, .rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE};
}

static void
upper_half_of_a_tid_names_the_agent(void **state)
{
	uint32_t agents[] = {add_agent(&client, 0, 0), add_agent(&client, 0, 0)};
	static struct umad_buffer first;

	(void)state;
	add_agent(&server, UMAD_METHOD_GET, 0);
	send_request(agents[0], 7, LONG_TIMEOUT_MS, 0);
	first = received;
	send_request(agents[1], 7, LONG_TIMEOUT_MS, 0);
	assert_int_equal((uint32_t)be64toh(received.header.tid), 7);
	assert_int_not_equal(received.header.tid, first.header.tid);
	respond(&received, MAD_BYTES);
	respond(&first, MAD_BYTES);
	for (int i = 1; i >= 0; i--) {
		assert_int_equal(read_mad(&client, &received, MAD_BYTES), MAD_BYTES);
		assert_int_equal(received.agent, agents[i]);
		assert_int_equal(received.length, UMAD_HEADER_BYTES + MAD_BYTES);
		assert_memory_equal(received.vendor.data, sent.vendor.data, SEGMENT_BYTES);
	}
}

static void
unanswered_request_is_retried_and_then_times_out(void **state)
{
	static struct umad_buffer report;

	(void)state;
	add_agent(&server, UMAD_METHOD_GET, 0);
	send_request(add_agent(&client, 0, 0), 7, 20, 2);
	assert_int_equal(read_mad(&client, &report, MAD_BYTES), sizeof(struct umad_hdr));
	assert_int_equal(report.status, ETIMEDOUT);
	assert_memory_equal(&report.header, &received.header, sizeof(received.header));
	expect_no_mad();
	for (int retry = 0; retry < 2; retry++)
		assert_int_equal(read_mad(&server, &received, MAD_BYTES), MAD_BYTES);
	assert_int_equal(umad_poll(server.fd, 0), -ETIMEDOUT);
	respond(&received, MAD_BYTES);
	expect_no_mad();
}

static void
only_an_awaited_response_is_delivered(void **state)
{
	uint32_t agent = add_agent(&client, 0, 0);
	static struct umad_buffer response;

	(void)state;
	add_agent(&server, UMAD_METHOD_GET, 0);
	send_request(agent, 1, LONG_TIMEOUT_MS, 0);
	respond(&received, MAD_BYTES);
	assert_int_equal(read_mad(&client, &response, MAD_BYTES), MAD_BYTES);
	expect_no_mad();
	respond(&received, MAD_BYTES);
	expect_no_mad();

	send_request(agent, 2, 0, 0);
	respond(&received, MAD_BYTES);
	expect_no_mad();

	send_request(agent, 3, LONG_TIMEOUT_MS, 0);
	assert_int_equal(umad_unregister(client.fd, agent), 0);
	respond(&received, MAD_BYTES);
	expect_no_mad();
}

static void
bad_writes_are_refused(void **state)
{
	uint32_t agent = add_agent(&client, 0, 0);

	(void)state;
	add_agent(&server, UMAD_METHOD_GET, 0);
	send_request(agent, 1, LONG_TIMEOUT_MS, 0);
	assert_int_equal(write_mad(&client, &sent, MAD_BYTES), -EINVAL);
	sent = make_request(agent, 2, 0);
	assert_int_equal(write_mad(&client, &sent, sizeof(struct umad_hdr)), -EINVAL);
	assert_int_equal(write_mad(&client, &sent, MAD_BYTES + 1), -EINVAL);
	sent.agent = 32;
	assert_int_equal(write_mad(&client, &sent, MAD_BYTES), -EINVAL);
	sent.agent = add_agent(&client, 0, 1);
	sent.header.mgmt_class = UMAD_CLASS_PERF_MGMT;
	assert_int_equal(write_mad(&client, &sent, MAD_BYTES), -EINVAL);
}

static int
try_register(int fd, struct ib_user_mad_reg_req2 request)
{
	return ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &request) < 0 ? errno : 0;
}

static void
bad_registrations_are_refused(void **state)
{
	static const struct ib_user_mad_reg_req2 bad[] = {
		{.qpn = 2, .mgmt_class = UMAD_CLASS_SUBN_ADM},
		{.qpn = 1, .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED},
		{.qpn = 1, .mgmt_class = 0x50},
		{.qpn = 1, .mgmt_class = TEST_CLASS},
		{.qpn = 1, .mgmt_class = TEST_CLASS, .oui = 1 << 24},
		{.qpn = 1, .mgmt_class = UMAD_CLASS_PERF_MGMT, .rmpp_version = 1},
		{.qpn = 1, .mgmt_class = UMAD_CLASS_SUBN_ADM, .rmpp_version = 2},
		{.qpn = 1, .mgmt_class = UMAD_CLASS_SUBN_ADM, .mgmt_class_version = 0x83},
		{.qpn = 1, .mgmt_class = UMAD_CLASS_SUBN_ADM, .flags = 2},
	};

	(void)state;
	for (size_t i = 0; i < sizeof(bad) / sizeof(bad[0]); i++)
		assert_int_equal(try_register(client.fd, bad[i]), EINVAL);
	for (uint32_t id = 0; id < 32; id++)
		assert_int_equal(add_agent(&client, 0, 0), id);
	assert_int_equal(try_register(client.fd, (struct ib_user_mad_reg_req2){.qpn = 1}), ENOMEM);
}

static void
method_has_one_owner_until_its_file_is_closed(void **state)
{
	struct ib_user_mad_reg_req2 same = {.qpn = 1,
					    .mgmt_class = TEST_CLASS,
					    .mgmt_class_version = 1,
					    .method_mask = {1 << UMAD_METHOD_GET},
					    .oui = TEST_OUI};
	int other = umad_open_port(server.name, 1);

	(void)state;
	assert_int_equal(try_register(other, same), 0);
	assert_int_equal(try_register(server.fd, same), EINVAL);
	add_agent(&server, UMAD_METHOD_SET, 0);
	close(other);
	assert_int_equal(try_register(server.fd, same), 0);
}

static void
response_of_any_length_arrives_whole(void **state)
{
	/* The largest size needs three RMPP windows. */
	static const size_t sizes[] = {0,    1, SEGMENT_BYTES, SEGMENT_BYTES + 1, 3 * SEGMENT_BYTES,
				       30000};
	uint32_t agent = add_agent(&client, 0, 1);

	(void)state;
	add_agent(&server, UMAD_METHOD_GET, 1);
	for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
		size_t length = DATA_OFFSET + sizes[i];

		send_request(agent, i, LONG_TIMEOUT_MS, 0);
		memcpy(received.bytes + DATA_OFFSET, sent.bytes + DATA_OFFSET, sizes[i]);
		mark_segmented(&received);
		respond(&received, length);
		memset(&received, 0, sizeof(received));
		if (length > MAD_BYTES) {
			assert_int_equal(read_mad(&client, &received, MAD_BYTES - 1), -EINVAL);
			assert_int_equal(read_mad(&client, &received, length - 1), -ENOSPC);
			assert_int_equal(received.length, UMAD_HEADER_BYTES + length);
			assert_memory_equal(received.vendor.data, sent.vendor.data, SEGMENT_BYTES);
		}
		assert_int_equal(read_mad(&client, &received, MAX_MAD_BYTES), length);
		assert_memory_equal(received.bytes + DATA_OFFSET, sent.bytes + DATA_OFFSET,
				    sizes[i]);
	}
	expect_no_mad();
}

static void
segmented_request_gets_its_response(void **state)
{
	(void)state;
	add_agent(&server, UMAD_METHOD_GET, 1);
	sent = make_request(add_agent(&client, 0, 1), 1, LONG_TIMEOUT_MS);
	mark_segmented(&sent);
	assert_int_equal(write_mad(&client, &sent, 1000), 1000);
	assert_int_equal(read_mad(&server, &received, MAX_MAD_BYTES), 1000);
	respond(&received, 700);
	assert_int_equal(read_mad(&client, &received, MAX_MAD_BYTES), 700);
	assert_memory_equal(received.bytes + DATA_OFFSET, sent.bytes + DATA_OFFSET,
			    700 - DATA_OFFSET);
}

static void
agent_without_rmpp_gets_a_first_segment_and_the_sender_a_timeout(void **state)
{
	(void)state;
	add_agent(&server, UMAD_METHOD_GET, 1);
	send_request(add_agent(&client, 0, 0), 1, LONG_TIMEOUT_MS, 0);
	mark_segmented(&received);
	received.timeout_ms = 20;
	respond(&received, DATA_OFFSET + 2 * SEGMENT_BYTES + 10);
	assert_int_equal(read_mad(&client, &received, MAX_MAD_BYTES), MAD_BYTES);
	assert_int_equal(received.vendor.rmpp_hdr.rmpp_rtime_flags & 7, RMPP_FIRST_DATA);
	/* PayloadLength includes each segment's copy of the vendor header. */
	assert_int_equal(be32toh(received.vendor.rmpp_hdr.paylen_newwin),
			 2 * SEGMENT_BYTES + 10 + 3 * (UMAD_LEN_RMPP_DATA - SEGMENT_BYTES));
	assert_int_equal(read_mad(&server, &received, MAD_BYTES), sizeof(struct umad_hdr));
	assert_int_equal(received.status, ETIMEDOUT);
	expect_no_mad();
}

static void
unread_mads_wait_in_order(void **state)
{
	const uint32_t count = 1000;

	(void)state;
	add_agent(&server, UMAD_METHOD_GET, 0);
	sent = make_request(add_agent(&client, 0, 0), 0, 0);
	for (uint32_t tid = 1; tid <= count; tid++) {
		sent.header.tid = htobe64(tid);
		assert_int_equal(write_mad(&client, &sent, MAD_BYTES), MAD_BYTES);
		/* Let the kernel catch up, or a real receive queue would overflow. */
		if (tid % 100 == 0)
			expect_no_mad();
	}
	for (uint32_t tid = 1; tid <= count; tid++) {
		assert_int_equal(read_mad(&server, &received, MAD_BYTES), MAD_BYTES);
		assert_int_equal((uint32_t)be64toh(received.header.tid), tid);
	}
}

static void
descriptor_blocks_and_polls_like_any_other(void **state)
{
	struct epoll_event event = {.events = EPOLLIN};
	int watcher = epoll_create1(0);

	(void)state;
	add_agent(&server, UMAD_METHOD_GET, 0);
	assert_int_equal(epoll_ctl(watcher, EPOLL_CTL_ADD, client.fd, &event), 0);
	assert_int_equal(read(client.fd, &received, sizeof(received)), -1);
	assert_int_equal(errno, EAGAIN);
	send_request(add_agent(&client, 0, 0), 1, 20, 0);
	assert_int_equal(epoll_wait(watcher, &event, 1, LONG_TIMEOUT_MS), 1);
	assert_true(read_mad(&client, &received, MAD_BYTES) > 0);
	assert_int_equal(epoll_wait(watcher, &event, 1, 0), 0);
	send_request(sent.agent, 2, 20, 0);
	fcntl(client.fd, F_SETFL, 0);
	assert_int_equal(read(client.fd, &received, sizeof(received)),
			 UMAD_HEADER_BYTES + sizeof(struct umad_hdr));
	close(watcher);
}

int
test_mad_layer(void)
{
	const struct CMUnitTest tests[] = {
		MAD_TEST(upper_half_of_a_tid_names_the_agent),
		MAD_TEST(unanswered_request_is_retried_and_then_times_out),
		MAD_TEST(only_an_awaited_response_is_delivered),
		MAD_TEST(bad_writes_are_refused),
		MAD_TEST(bad_registrations_are_refused),
		MAD_TEST(method_has_one_owner_until_its_file_is_closed),
		MAD_TEST(response_of_any_length_arrives_whole),
		MAD_TEST(segmented_request_gets_its_response),
		MAD_TEST(agent_without_rmpp_gets_a_first_segment_and_the_sender_a_timeout),
		MAD_TEST(unread_mads_wait_in_order),
		MAD_TEST(descriptor_blocks_and_polls_like_any_other),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
