/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The kernel's checks on verbs objects, DEVX commands, and injected failures. */

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "host.h"

enum {
	QUERY_HCA_VPORT_GID = 0x764,
	QUERY_VPORT_COUNTER = 0x770,
	ACCESS_REG = 0x805,
	/* In 64-bit words of query_vport_counter_out, in Linux's mlx5_ifc.h. */
	TRANSMITTED_ETH_UNICAST = 2 + 18,
	VPORT_COUNTER_WORDS = 66,
};

static int
command(uint16_t opcode, uint64_t out[VPORT_COUNTER_WORDS])
{
	uint16_t in[16] = {htobe16(opcode)};

	return mlx5dv_devx_general_cmd(sender.context, in, sizeof(in), out,
				       VPORT_COUNTER_WORDS * sizeof(*out));
}

static void
objects_in_use_are_not_destroyed(void **state)
{
	(void)state;
	assert_int_equal(ibv_dealloc_pd(sender.pd), EBUSY);
	assert_int_equal(ibv_destroy_cq(sender.send_cq), EBUSY);
	assert_int_equal(ibv_destroy_qp(receiver.qp), EBUSY);
}

static void
states_cannot_be_skipped(void **state)
{
	(void)state;
	assert_int_equal(move_qp(sender.qp, IBV_QPS_RESET), 0);
	assert_int_equal(move_qp(sender.qp, IBV_QPS_RTS), EINVAL);
	assert_int_equal(move_qp(sender.qp, IBV_QPS_INIT), EINVAL);
	assert_int_equal(qp_state(sender.qp), IBV_QPS_RESET);
}

static void
an_imported_context_outlives_the_first(void **state)
{
	struct ibv_context *first = ibv_open_device(sender.context->device);
	struct ibv_context *imported = ibv_import_device(dup(first->cmd_fd));
	struct ibv_cq *cq;

	(void)state;
	assert_non_null(imported);
	assert_int_equal(ibv_close_device(first), 0);
	cq = ibv_create_cq(imported, 1, NULL, NULL, 0);
	assert_non_null(cq);
	assert_int_equal(ibv_destroy_cq(cq), 0);
	assert_int_equal(ibv_close_device(imported), 0);
}

/* net_mlx4 frees its context before it stops polling this file, so a wake-up would crash it. */
static void
closing_a_context_does_not_wake_its_event_file(void **state)
{
	static const char query[] = "objects mlx5_0 | sed -n 's/^context //p'";
	const uint64_t contexts = ctl("%s", query);
	struct ibv_context *context = ibv_open_device(sender.context->device);
	struct pollfd events = {.fd = dup(context->async_fd), .events = POLLIN};

	(void)state;
	assert_int_equal(ibv_close_device(context), 0);
	assert_int_equal(ctl("%s", query), contexts);
	assert_int_equal(poll(&events, 1, 0), 0);
	close(events.fd);
}

static void
unmapped_memory_is_not_registered(void **state)
{
	(void)state;
	assert_null(ibv_reg_mr(sender.pd, NULL, SLOT_BYTES, 0));
	assert_int_equal(errno, EFAULT);
}

static void
registered_bytes_are_counted(void **state)
{
	static const char query[] = "objects mlx5_0 | sed -n 's/^mr_bytes //p'";
	struct ibv_mr *mr = ibv_reg_mr(sender.pd, sender.slots[1], 100, 0);

	(void)state;
	assert_int_equal(ctl("%s", query), sizeof(sender.slots) + 100);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	assert_int_equal(ctl("%s", query), sizeof(sender.slots));
}

static void
connected_queue_pairs_are_refused(void **state)
{
	struct ibv_qp_init_attr attr = {.send_cq = sender.send_cq,
					.recv_cq = sender.recv_cq,
					.cap = {1, 1, 1, 1, 0},
					.qp_type = IBV_QPT_RC};

	(void)state;
	assert_null(ibv_create_qp(sender.pd, &attr));
	assert_int_equal(errno, EOPNOTSUPP);
}

static void
vport_counters_count_the_traffic(void **state)
{
	uint64_t out[VPORT_COUNTER_WORDS];

	(void)state;
	complete_send(&sender, prepare_send(&sender, 100));
	complete_send(&sender, prepare_send(&sender, 200));
	assert_int_equal(command(QUERY_VPORT_COUNTER, out), 0);
	assert_int_equal(be64toh(out[TRANSMITTED_ETH_UNICAST]), 2);
	assert_int_equal(be64toh(out[TRANSMITTED_ETH_UNICAST + 1]), 300);
}

static void
devx_enforces_the_allow_list(void **state)
{
	uint64_t out[VPORT_COUNTER_WORDS];

	(void)state;
	assert_int_equal(command(ACCESS_REG, out), EINVAL);
	assert_int_equal(command(QUERY_HCA_VPORT_GID, out), EINVAL);
}

static void
injected_call_failure_happens_once(void **state)
{
	uint64_t out[VPORT_COUNTER_WORDS];

	(void)state;
	ctl("fail mlx5_0 devx EBUSY 1");
	assert_int_equal(command(QUERY_VPORT_COUNTER, out), 0);
	assert_int_equal(command(QUERY_VPORT_COUNTER, out), EBUSY);
	assert_int_equal(command(QUERY_VPORT_COUNTER, out), 0);
}

static void
removed_device_is_fatal_and_completes_nothing(void **state)
{
	struct ibv_send_wr *bad;

	(void)state;
	ctl("remove mlx5_0");
	expect_event(&sender, IBV_EVENT_DEVICE_FATAL);
	expect_event(&receiver, IBV_EVENT_PORT_ERR);
	ctl("restore mlx5_0");
	assert_int_equal(ibv_post_send(sender.qp, prepare_send(&sender, FRAME_BYTES), &bad), 0);
	assert_int_equal(step(), 0);
	expect_no_completion(sender.send_cq);
	assert_int_equal(move_qp(sender.qp, IBV_QPS_RESET), EIO);
}

int
test_objects(void)
{
	const struct CMUnitTest tests[] = {
		HOSTS_TEST(objects_in_use_are_not_destroyed),
		HOSTS_TEST(states_cannot_be_skipped),
		HOSTS_TEST(an_imported_context_outlives_the_first),
		HOSTS_TEST(closing_a_context_does_not_wake_its_event_file),
		HOSTS_TEST(unmapped_memory_is_not_registered),
		HOSTS_TEST(registered_bytes_are_counted),
		HOSTS_TEST(connected_queue_pairs_are_refused),
		HOSTS_TEST(vport_counters_count_the_traffic),
		HOSTS_TEST(devx_enforces_the_allow_list),
		HOSTS_TEST(injected_call_failure_happens_once),
		HOSTS_TEST(removed_device_is_fatal_and_completes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

static void
controlled_qkey_needs_privilege(void **state)
{
	struct ibv_qp_attr attr = {.qkey = 0x80010000};

	(void)state;
	assert_int_equal(ibv_modify_qp(sender.qp, &attr, IBV_QP_QKEY), EPERM);
	attr.qkey = 0x7fffffff;
	assert_int_equal(ibv_modify_qp(sender.qp, &attr, IBV_QP_QKEY), 0);
}

static void
raw_queue_pair_needs_privilege(void **state)
{
	struct ibv_qp_init_attr attr = {.send_cq = sender.send_cq,
					.recv_cq = sender.recv_cq,
					.cap = {1, 1, 1, 1, 0},
					.qp_type = IBV_QPT_RAW_PACKET};

	(void)state;
	assert_null(ibv_create_qp(sender.pd, &attr));
	assert_int_equal(errno, EPERM);
}

static void
memlock_limit_counts_every_registration(void **state)
{
	(void)state;
	assert_null(ibv_reg_mr(sender.pd, sender.slots, sizeof(sender.slots), 0));
	assert_int_equal(errno, ENOMEM);
}

int
test_unprivileged(void)
{
	const struct CMUnitTest tests[] = {
		HOSTS_TEST(controlled_qkey_needs_privilege),
		HOSTS_TEST(raw_queue_pair_needs_privilege),
		HOSTS_TEST(memlock_limit_counts_every_registration),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
