/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The MAD engine on a scripted fabric: matching, retries, windows, cancelling and closing. */

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_string_fns.h>

#include "wire.h"

#define MAX_ENDS 1024
#define LONG_MS 60000 /* an attempt that cannot time out during a test */
#define PATIENCE_S 60

/* What the callbacks saw, in their order. */
static struct end {
	struct rte_ibmgmt_mad_reply reply;
	char message[sizeof(error.message)];
	uint8_t first_byte;
} ends[MAX_ENDS];
static atomic_uint end_count;
static unsigned int ends_seen;
static sem_t ended;
static int owner, other_owner;

static int
set_up(void **state)
{
	end_count = 0;
	ends_seen = 0;
	sem_init(&ended, 0, 0);
	return wire_set_up(state);
}

static void
record(const struct rte_ibmgmt_mad_reply *reply, void *arg __rte_unused)
{
	struct end *end = &ends[end_count++];

	end->reply = *reply;
	end->first_byte = reply->size > 0 ? reply->data[0] : 0;
	strlcpy(end->message, reply->message, sizeof(end->message));
	sem_post(&ended);
}

static void
await(sem_t *semaphore)
{
	const struct timespec deadline = {.tv_sec = time(NULL) + PATIENCE_S};

	assert_int_equal(sem_timedwait(semaphore, &deadline), 0);
}

static const struct end *
next_end(void)
{
	await(&ended);
	return &ends[ends_seen++];
}

static struct rte_ibmgmt_mad_request
request_of(uint8_t mgmt_class, uint64_t tag)
{
	return (struct rte_ibmgmt_mad_request){
		.dest.lid = mgmt_class == UMAD_CLASS_SUBN_ADM ? 0 : 9,
		.mgmt_class = mgmt_class,
		.attribute = UMAD_ATTR_CLASS_PORT_INFO,
		.modifier = tag,
		.timeout_ms = LONG_MS,
		.tag = tag,
	};
}

static void
submit(struct rte_ibmgmt_mad_request request)
{
	assert_int_equal(rte_ibmgmt_mad_submit(port, &request, record, &owner, &error), 0);
}

/*
 * Replies are handled in order, so once this transaction ends, all earlier ones have been handled.
 */
static void
assert_no_other_end(void)
{
	struct wire_mad mad;

	submit(request_of(UMAD_CLASS_BM, UINT32_MAX));
	mad = wire_take();
	assert_int_equal(mad.header.mgmt_class, UMAD_CLASS_BM);
	wire_reply(&mad, 0);
	assert_int_equal(next_end()->reply.tag, UINT32_MAX);
}

static void
replies_in_any_order_find_their_requests(void **state __rte_unused)
{
	struct wire_mad mads[100];

	for (unsigned int i = 0; i < RTE_DIM(mads); i++) {
		submit(request_of(UMAD_CLASS_PERF_MGMT, i));
		mads[i] = wire_take();
		mads[i].bytes[WIRE_DATA] = i;
	}
	for (unsigned int i = 0; i < RTE_DIM(mads); i++) {
		const unsigned int chosen = i * 37 % RTE_DIM(mads);
		const struct end *end;

		wire_reply(&mads[chosen], 0);
		end = next_end();
		assert_int_equal(end->reply.result, 0);
		assert_int_equal(end->reply.tag, chosen);
		assert_int_equal(end->reply.modifier, chosen);
		assert_int_equal(end->first_byte, chosen);
	}
	assert_int_equal(wire_opens(), 1);
}

static void
smp_carries_its_route_and_mkey(void **state __rte_unused)
{
	struct rte_ibmgmt_mad_request request = request_of(UMAD_CLASS_SUBN_LID_ROUTED, 7);
	struct wire_mad mad;

	rte_ibmgmt_mkey_set(port, 0x1122334455667788);
	submit(request);
	mad = wire_take();
	assert_memory_equal(mad.bytes, "\x01\x01\x01\x01\0\0\0\0", 8);
	assert_memory_equal(mad.bytes + 16, "\0\x01\0\0\0\0\0\x07\x11\x22\x33\x44\x55\x66\x77\x88",
			    16);
	assert_int_equal(mad.address.lid, RTE_BE16(9));
	assert_int_equal(mad.address.qpn, 0);
	wire_reply(&mad, 0);
	assert_int_equal(next_end()->reply.size, 64);

	assert_int_equal(rte_ibmgmt_dest_parse(port, "0.1.17.254", &request.dest, &error), 0);
	submit(request);
	mad = wire_take();
	assert_memory_equal(mad.bytes, "\x01\x81\x01\x01\0\0\0\x03", 8);
	assert_memory_equal(mad.bytes + 32, "\xff\xff\xff\xff", 4);
	assert_memory_equal(mad.bytes + 128, "\0\x01\x11\xfe\0", 5);
	assert_int_equal(mad.address.lid, 0xffff);
	wire_reply(&mad, 0);
	assert_int_equal(next_end()->reply.status, 0);
}

static void
sa_request_goes_to_the_sm_as_a_full_member(void **state __rte_unused)
{
	struct wire_mad mad;

	submit(request_of(UMAD_CLASS_SUBN_ADM, 0));
	mad = wire_take();
	assert_int_equal(mad.header.class_version, 2);
	assert_int_equal(mad.address.lid, RTE_BE16(WIRE_SM_LID));
	assert_int_equal(mad.address.sl, 3);
	assert_int_equal(mad.address.qpn, RTE_BE32(1));
	assert_int_equal(mad.address.qkey, RTE_BE32(0x80010000));
	assert_int_equal(mad.address.pkey_index, 1);
	wire_reply(&mad, 0);
	assert_int_equal(next_end()->reply.result, 0);
}

/* Either the old subnet manager's host is gone, or its kernel answers in the manager's place. */
static void
sa_retry_finds_a_new_sm(void **state __rte_unused)
{
	struct rte_ibmgmt_mad_request request = request_of(UMAD_CLASS_SUBN_ADM, 0);

	request.attempts = 15;
	for (int host_is_up = 0; host_is_up < 2; host_is_up++) {
		struct wire_mad mad;

		submit(request);
		mad = wire_take();
		wire_file("sm_lid", host_is_up ? "41" : "40");
		while (mad.address.lid != rte_cpu_to_be_16(40 + host_is_up)) {
			if (host_is_up)
				wire_reply(&mad, UMAD_STATUS_ATTR_NOT_SUPPORTED);
			else
				wire_give_up(&mad);
			mad = wire_take();
		}
		wire_reply(&mad, 0);
		assert_int_equal(next_end()->reply.result, 0);
	}
}

static void
unanswered_request_ends_by_the_engines_own_deadline(void **state __rte_unused)
{
	struct rte_ibmgmt_mad_request request = request_of(UMAD_CLASS_SUBN_LID_ROUTED, 0);
	const struct end *end;

	request.attribute = UMAD_SM_ATTR_PORT_INFO;
	request.timeout_ms = 5;
	request.attempts = 4;
	submit(request);
	end = next_end();
	assert_int_equal(end->reply.result, -ETIMEDOUT);
	assert_message(end->message, "PortInfo at LID 9: no answer to 4 attempts");
	assert_int_equal(wire_sent(), 4);
}

static void
late_reply_counts_and_its_duplicates_do_not(void **state __rte_unused)
{
	struct wire_mad first, second, successor;

	submit(request_of(UMAD_CLASS_PERF_MGMT, 1));
	first = wire_take();
	wire_give_up(&first);
	second = wire_take();
	assert_int_not_equal(first.header.tid, second.header.tid);
	/* The kernel's timeout of an earlier attempt must not end the latest one. */
	wire_give_up(&first);
	wire_reply(&first, 0);
	assert_int_equal(next_end()->reply.result, 0);
	assert_int_equal(wire_sent(), 2);

	submit(request_of(UMAD_CLASS_PERF_MGMT, 2));
	successor = wire_take();
	wire_reply(&first, 0);
	wire_reply(&second, 0);
	assert_no_other_end();
	wire_reply(&successor, 0);
	assert_int_equal(next_end()->reply.tag, 2);
}

static void
busy_is_retried_and_then_reported(void **state __rte_unused)
{
	struct rte_ibmgmt_mad_request request = request_of(UMAD_CLASS_SUBN_ADM, 0);
	static const uint16_t last_statuses[] = {0, UMAD_STATUS_BUSY};

	request.attempts = 2;
	request.timeout_ms = 2000;
	for (size_t i = 0; i < RTE_DIM(last_statuses); i++) {
		struct wire_mad mad;

		submit(request);
		mad = wire_take();
		wire_reply(&mad, UMAD_STATUS_BUSY);
		mad = wire_take();
		wire_reply(&mad, last_statuses[i]);
		assert_int_equal(next_end()->reply.result, last_statuses[i] != 0 ? -EBUSY : 0);
	}
	assert_int_equal(wire_sent(), 4);
}

static void
every_status_is_decoded(void **state __rte_unused)
{
	static const struct {
		uint8_t mgmt_class;
		uint16_t status;
		int result;
		const char *text;
	} cases[] = {
		{UMAD_CLASS_SUBN_LID_ROUTED, 0x0002, -EREMOTEIO, "Redirection"},
		{UMAD_CLASS_SUBN_LID_ROUTED, 0x0004, -EOPNOTSUPP, "Bad Version"},
		{UMAD_CLASS_SUBN_LID_ROUTED, 0x0008, -EOPNOTSUPP, "Method not supported"},
		{UMAD_CLASS_PERF_MGMT, 0x000c, -EOPNOTSUPP, "Method/Attribute"},
		{UMAD_CLASS_PERF_MGMT, 0x0010, -EREMOTEIO, "Reserved status (status 0x0010)"},
		{UMAD_CLASS_PERF_MGMT, 0x001c, -EREMOTEIO, "Invalid attribute"},
		{UMAD_CLASS_PERF_MGMT, 0x0300, -EREMOTEIO, "Class-specific error (status 0x0300)"},
		{UMAD_CLASS_SUBN_ADM, 0x0100, -EREMOTEIO, "No Resources"},
		{UMAD_CLASS_SUBN_ADM, 0x0300, -ENOENT, "No Records"},
		{UMAD_CLASS_SUBN_ADM, 0x0600, -EREMOTEIO, "Insufficient Components"},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		const struct end *end;
		struct wire_mad mad;

		submit(request_of(cases[i].mgmt_class, i));
		mad = wire_take();
		wire_reply(&mad, cases[i].status);
		end = next_end();
		assert_int_equal(end->reply.result, cases[i].result);
		assert_int_equal(end->reply.status, cases[i].status);
		assert_message(end->message, cases[i].text);
	}
}

static void
one_redirection_is_followed(void **state __rte_unused)
{
	/* ClassPortInfo from byte 24: SL 2, LID 0x21, P_Key, QP 0x77, Q_Key. */
	static const uint8_t target[] = {0, 0x20, 0, 0,	   0, 0x21, 0xff, 0xff,
					 0, 0,	  0, 0x77, 1, 2,    3,	  4};
	struct rte_ibmgmt_mad_request request = request_of(UMAD_CLASS_PERF_MGMT, 0);
	struct wire_mad mad;

	request.attempts = 1;
	submit(request);
	for (int round = 0; round < 2; round++) {
		mad = wire_take();
		memcpy(mad.bytes + WIRE_DATA + 24, target, sizeof(target));
		wire_reply(&mad, UMAD_STATUS_REDIRECT);
	}
	assert_int_equal(mad.address.lid, RTE_BE16(0x21));
	assert_int_equal(mad.address.sl, 2);
	assert_int_equal(mad.address.qpn, RTE_BE32(0x77));
	assert_int_equal(mad.address.qkey, RTE_BE32(0x01020304));
	assert_int_equal(next_end()->reply.result, -EREMOTEIO);
}

static uint8_t table[112 * 700];

static void
check_table(const struct rte_ibmgmt_mad_reply *reply, void *arg)
{
	*(bool *)arg = memcmp(reply->data, table, reply->size) == 0;
	record(reply, NULL);
}

static void
long_and_empty_tables_arrive_whole(void **state __rte_unused)
{
	static const size_t sizes[] = {sizeof(table), 0};
	struct rte_ibmgmt_mad_request request = request_of(UMAD_CLASS_SUBN_ADM, 0);

	for (size_t i = 0; i < sizeof(table); i++)
		table[i] = i % 251;
	request.method = UMAD_SA_METHOD_GET_TABLE;
	for (size_t i = 0; i < RTE_DIM(sizes); i++) {
		const struct end *end;
		struct wire_mad mad;
		bool same = false;

		assert_int_equal(rte_ibmgmt_mad_submit(port, &request, check_table, &same, NULL),
				 0);
		mad = wire_take();
		mad.sa.attr_offset = RTE_BE16(112 / 8);
		wire_reply_table(&mad, table, sizes[i]);
		end = next_end();
		assert_int_equal(end->reply.size, sizes[i]);
		assert_int_equal(end->reply.record_size, 112);
		assert_true(same);
	}
}

static void
full_window_queues_in_order_and_blocks_no_other(void **state __rte_unused)
{
	struct wire_mad mads[32];

	for (unsigned int i = 0; i < 500; i++)
		submit(request_of(UMAD_CLASS_SUBN_ADM, i));
	assert_int_equal(wire_sent(), RTE_DIM(mads));
	for (unsigned int i = 0; i < RTE_DIM(mads); i++)
		mads[i] = wire_take();
	assert_no_other_end();
	for (unsigned int i = 0; i < 500; i++) {
		wire_reply(&mads[i % RTE_DIM(mads)], 0);
		assert_int_equal(next_end()->reply.tag, i);
		if (i + RTE_DIM(mads) < 500)
			mads[i % RTE_DIM(mads)] = wire_take();
	}
}

static void
cancel_affects_only_its_own_callbacks(void **state __rte_unused)
{
	const struct rte_ibmgmt_mad_request kept = request_of(UMAD_CLASS_SUBN_ADM, 1000);
	struct wire_mad mad;

	for (unsigned int i = 0; i < 40; i++)
		submit(request_of(UMAD_CLASS_SUBN_ADM, i));
	assert_int_equal(rte_ibmgmt_mad_submit(port, &kept, record, &other_owner, NULL), 0);
	assert_int_equal(rte_ibmgmt_mad_cancel(port, &owner), 40);
	assert_int_equal(rte_ibmgmt_mad_cancel(port, &owner), 0);
	for (unsigned int i = 0; i < 33; i++) {
		mad = wire_take();
		if (i % 2 == 0)
			wire_reply(&mad, 0);
		else
			wire_give_up(&mad);
	}
	assert_int_equal(next_end()->reply.tag, 1000);
	assert_no_other_end();
}

static void
answer_at_once(struct wire_mad *mad __rte_unused)
{
}

static void
submit_again(const struct rte_ibmgmt_mad_reply *reply __rte_unused, void *arg)
{
	const struct rte_ibmgmt_mad_request request = request_of(UMAD_CLASS_PERF_MGMT, 0);
	unsigned int *rounds = arg;

	sem_post(&ended);
	usleep(100);
	rte_ibmgmt_mad_submit(port, &request, submit_again, arg, NULL);
	++*rounds;
}

/* Under ASan, a callback that outlives the cancel writes to freed memory. */
static void
cancel_stops_a_callback_that_keeps_submitting(void **state __rte_unused)
{
	const struct rte_ibmgmt_mad_request request = request_of(UMAD_CLASS_PERF_MGMT, 0);

	wire_agent = answer_at_once;
	for (int i = 0; i < 50; i++) {
		unsigned int *rounds = calloc(1, sizeof(*rounds)), seen;

		assert_int_equal(rte_ibmgmt_mad_submit(port, &request, submit_again, rounds, NULL),
				 0);
		await(&ended);
		rte_ibmgmt_mad_cancel(port, rounds);
		seen = *rounds;
		assert_true(seen > 0);
		assert_int_equal(rte_ibmgmt_mad_call(port, &request, NULL, 0, NULL), 192);
		assert_int_equal(*rounds, seen);
		free(rounds);
		while (sem_trywait(&ended) == 0)
			;
	}
}

static void
try_to_wait(const struct rte_ibmgmt_mad_reply *reply, void *arg)
{
	const struct rte_ibmgmt_mad_request request = request_of(UMAD_CLASS_PERF_MGMT, 0);

	*(int *)arg = rte_ibmgmt_mad_call(port, &request, NULL, 0, NULL);
	record(reply, NULL);
}

static void
waiting_in_a_callback_fails(void **state __rte_unused)
{
	const struct rte_ibmgmt_mad_request request = request_of(UMAD_CLASS_PERF_MGMT, 0);
	int result = 0;

	wire_agent = answer_at_once;
	assert_int_equal(rte_ibmgmt_mad_submit(port, &request, try_to_wait, &result, NULL), 0);
	next_end();
	assert_int_equal(result, -EDEADLK);
}

static void *
call_many_times(void *arg)
{
	uintptr_t wrong = 0;

	for (uint64_t i = 0; i < 500; i++) {
		const uint64_t sent = (uintptr_t)arg << 32 | i;
		struct rte_ibmgmt_mad_request request = request_of(UMAD_CLASS_PERF_MGMT, 0);
		uint64_t echoed = 0;

		request.data = &sent;
		request.size = sizeof(sent);
		wrong += rte_ibmgmt_mad_call(port, &request, &echoed, sizeof(echoed), NULL) < 0 ||
			 echoed != sent;
	}
	return (void *)wrong;
}

static void
threads_share_one_engine(void **state __rte_unused)
{
	pthread_t threads[8];
	void *wrong;

	wire_agent = answer_at_once;
	for (uintptr_t i = 0; i < RTE_DIM(threads); i++)
		assert_int_equal(pthread_create(&threads[i], NULL, call_many_times, (void *)i), 0);
	for (size_t i = 0; i < RTE_DIM(threads); i++) {
		pthread_join(threads[i], &wrong);
		assert_null(wrong);
	}
	assert_int_equal(wire_opens(), 1);
}

static void
close_ends_open_transactions(void **state __rte_unused)
{
	for (unsigned int i = 0; i < 100; i++)
		submit(request_of(UMAD_CLASS_SUBN_LID_ROUTED, i));
	rte_ibmgmt_port_close(port);
	port = NULL;
	assert_int_equal(end_count, 100);
	for (unsigned int i = 0; i < 100; i++)
		assert_int_equal(ends[i].reply.result, -ECANCELED);
}

static void
close_on_event(struct rte_ibmgmt_port *changed, const struct rte_ibmgmt_event *event __rte_unused,
	       void *arg __rte_unused)
{
	rte_ibmgmt_port_close(changed);
}

static void
event_callback_may_close_the_port(void **state __rte_unused)
{
	submit(request_of(UMAD_CLASS_PERF_MGMT, 0));
	assert_int_equal(rte_ibmgmt_event_subscribe(port, close_on_event, NULL), 0);
	port = NULL;
	wire_file("lid", "6");
	assert_int_equal(next_end()->reply.result, -ECANCELED);
}

static void
lost_descriptor_fails_all_and_is_reopened(void **state __rte_unused)
{
	struct rte_ibmgmt_mad_request request = request_of(UMAD_CLASS_SUBN_ADM, 0);
	int ret;

	for (unsigned int i = 0; i < 40; i++)
		submit(request);
	wire_break();
	for (unsigned int i = 0; i < 40; i++)
		assert_int_equal(next_end()->reply.result, -ENODEV);
	wire_agent = answer_at_once;
	do
		ret = rte_ibmgmt_mad_call(port, &request, NULL, 0, NULL);
	while (ret == -ENODEV);
	assert_int_equal(ret, 200);
	assert_int_equal(wire_opens(), 2);
}

/* This port has no verbs context, so no event tells the library of a short reset. */
static void
descriptor_lost_while_idle_is_reopened(void **state __rte_unused)
{
	struct rte_ibmgmt_mad_request request = request_of(UMAD_CLASS_SUBN_ADM, 0);

	/* The first request opens the descriptor, and the pause lets the engine become idle. */
	wire_agent = answer_at_once;
	assert_int_equal(rte_ibmgmt_mad_call(port, &request, NULL, 0, NULL), 200);
	usleep(100 * 1000);
	wire_break();
	/* If the pause was too short, the engine is still finding out about the failure. */
	for (int tries = 0; rte_ibmgmt_mad_call(port, &request, NULL, 0, NULL) != 200; tries++) {
		assert_true(tries < 50);
		usleep(100 * 1000);
	}
	assert_int_equal(wire_opens(), 2);
}

static void
bad_requests_send_nothing(void **state __rte_unused)
{
	static const struct {
		struct rte_ibmgmt_mad_request request;
		const char *text;
	} cases[] = {
		{{.mgmt_class = 0}, "not a request"},
		{{.mgmt_class = 4, .method = UMAD_METHOD_GET_RESP}, "not a request"},
		{{.mgmt_class = 1, .data = table, .size = 65}, "holds 64 bytes"},
		{{.mgmt_class = 3, .data = table, .size = 201}, "holds 200 bytes"},
		{{.mgmt_class = 1, .dest.lid = 0xc000}, "not a unicast LID"},
		{{.mgmt_class = 1, .dest.hops = 64}, "at most 63 hops"},
		{{.mgmt_class = 1, .dest = {.hops = 1, .route = {2}}}, "must begin with 0.1"},
		{{.mgmt_class = 4, .dest = {.hops = 1, .route = {1}}}, "only SMPs"},
		{{.mgmt_class = 4, .attempts = 16}, "at most 15 attempts"},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		assert_true(rte_ibmgmt_mad_submit(port, &cases[i].request, record, NULL, &error) <
			    0);
		assert_message(error.message, cases[i].text);
	}
	assert_int_equal(wire_sent(), 0);
	assert_no_other_end();
}

int
run_engine_tests(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, wire_tear_down)
	const struct CMUnitTest engine[] = {
		TEST(replies_in_any_order_find_their_requests),
		TEST(smp_carries_its_route_and_mkey),
		TEST(sa_request_goes_to_the_sm_as_a_full_member),
		TEST(sa_retry_finds_a_new_sm),
		TEST(unanswered_request_ends_by_the_engines_own_deadline),
		TEST(late_reply_counts_and_its_duplicates_do_not),
		TEST(busy_is_retried_and_then_reported),
		TEST(every_status_is_decoded),
		TEST(one_redirection_is_followed),
		TEST(long_and_empty_tables_arrive_whole),
		TEST(full_window_queues_in_order_and_blocks_no_other),
		TEST(cancel_affects_only_its_own_callbacks),
		TEST(cancel_stops_a_callback_that_keeps_submitting),
		TEST(waiting_in_a_callback_fails),
		TEST(threads_share_one_engine),
		TEST(close_ends_open_transactions),
		TEST(lost_descriptor_fails_all_and_is_reopened),
		TEST(descriptor_lost_while_idle_is_reopened),
		TEST(bad_requests_send_nothing),
		TEST(event_callback_may_close_the_port),
	};

	return cmocka_run_group_tests(engine, NULL, NULL);
}
