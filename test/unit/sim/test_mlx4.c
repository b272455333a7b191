/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The rules and offloads that only a ConnectX-3 has. */

#include <errno.h>
#include <infiniband/mlx4dv.h>
#include <net/ethernet.h>

#include "host.h"

enum {
	LOG_QUEUES = 4,
	QUEUES = 1 << LOG_QUEUES,
	IPOIB_HEADER_BYTES = 4,
};

static struct ibv_wq *wqs[QUEUES];

static struct ibv_rwq_ind_table *
create_table(uint8_t log_range_size)
{
	mlx4dv_set_context_attr(receiver.context, MLX4DV_SET_CTX_ATTR_LOG_WQS_RANGE_SZ,
				&log_range_size);
	for (unsigned int i = 0; i < QUEUES; i++)
		wqs[i] = create_ready_wq(i);
	return ibv_create_rwq_ind_table(receiver.context,
					&(struct ibv_rwq_ind_table_init_attr){LOG_QUEUES, wqs, 0});
}

static void
destroy_wqs(void)
{
	for (unsigned int i = 0; i < QUEUES; i++)
		assert_int_equal(ibv_destroy_wq(wqs[i]), 0);
}

static void
table_needs_a_reserved_range(void **state)
{
	(void)state;
	assert_null(create_table(0));
	assert_int_equal(errno, EINVAL);
	destroy_wqs();
}

static void
rss_queue_pair_receives_from_rtr_on(void **state)
{
	struct ibv_qp_attr init = {.qp_state = IBV_QPS_INIT, .port_num = receiver.port};
	struct ibv_rwq_ind_table *table = create_table(LOG_QUEUES);
	struct ibv_qp *qp = create_rss_qp(table);
	struct ibv_flow *flow;

	(void)state;
	assert_int_equal(ibv_modify_qp(qp, &init, IBV_QP_STATE | IBV_QP_PORT), 0);
	flow = create_mac_flow(qp, 0, 0);
	complete_send(&sender, prepare_known_frame());
	expect_no_completion(receiver.recv_cq);
	assert_int_equal(move_qp(qp, IBV_QPS_RTR), 0);
	complete_send(&sender, prepare_known_frame());
	assert_int_equal(expect_completion(receiver.recv_cq, 0).wr_id, KNOWN_HASH % QUEUES);
	assert_false(ibv_destroy_flow(flow) || ibv_destroy_qp(qp) ||
		     ibv_destroy_rwq_ind_table(table));
	destroy_wqs();
}

static void
raw_queue_pair_cannot_use_the_infiniband_port(void **state)
{
	struct ibv_qp_attr init = {.qp_state = IBV_QPS_INIT, .port_num = 1};

	(void)state;
	assert_int_equal(move_qp(sender.qp, IBV_QPS_RESET), 0);
	assert_int_equal(ibv_modify_qp(sender.qp, &init, IBV_QP_STATE | IBV_QP_PORT), EINVAL);
}

int
test_mlx4_rss(void)
{
	const struct CMUnitTest tests[] = {
		HOSTS_TEST(table_needs_a_reserved_range),
		HOSTS_TEST(rss_queue_pair_receives_from_rtr_on),
		HOSTS_TEST(raw_queue_pair_cannot_use_the_infiniband_port),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

static void
ipoib_checksums_are_written_on_request_and_checked(void **state)
{
	struct ibv_send_wr *request = prepare_known_frame();
	uint8_t *header = sender.slots[SEND_SLOT] + ETH_HLEN - IPOIB_HEADER_BYTES;

	(void)state;
	memcpy(header, (uint8_t[]){ETHERTYPE_IP >> 8, 0, 0, 0}, IPOIB_HEADER_BYTES);
	request->sg_list->addr = (uintptr_t)header;
	request->sg_list->length = KNOWN_FRAME_BYTES - ETH_HLEN + IPOIB_HEADER_BYTES;
	post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
	post_receive(&receiver, receiver.qp, 1, SLOT_BYTES);
	complete_send(&sender, request);
	assert_false(expect_completion(receiver.recv_cq, 0).wc_flags & IBV_WC_IP_CSUM_OK);
	request->send_flags |= IBV_SEND_IP_CSUM | IBV_SEND_INLINE;
	complete_send(&sender, request);
	assert_true(expect_completion(receiver.recv_cq, 0).wc_flags & IBV_WC_IP_CSUM_OK);
}

int
test_mlx4_checksums(void)
{
	const struct CMUnitTest tests[] = {
		HOSTS_TEST(ipoib_checksums_are_written_on_request_and_checked)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
