/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* UD queue pairs, shared receive queues and multicast, on ports that OpenSM has brought up. */

#include <errno.h>

#include "host.h"

enum {
	PAYLOAD_BYTES = 101,
	MULTICAST_LID = 0xc123,
	MULTICAST_QPN = 0xffffff,
};

static const union ibv_gid group = {.raw = {0xff, 0x12, 0x40, 0x1b, [15] = 1}};

static void
send_to(uint32_t qpn)
{
	sender.peer_qpn = qpn;
	assert_int_equal(complete_send(&sender, prepare_send(&sender, PAYLOAD_BYTES)), 0);
}

static void
set_destination(struct ibv_ah_attr attr)
{
	attr.port_num = 1;
	assert_int_equal(ibv_destroy_ah(sender.ah), 0);
	sender.ah = ibv_create_ah(sender.pd, &attr);
	assert_non_null(sender.ah);
}

static struct ibv_wc
expect_payload(const struct host *host)
{
	struct ibv_wc wc = expect_completion(host->recv_cq, IBV_WC_SUCCESS);

	assert_int_equal(wc.byte_len, GRH_BYTES + PAYLOAD_BYTES);
	assert_memory_equal(host->slots[wc.wr_id] + GRH_BYTES, sender.slots[SEND_SLOT],
			    PAYLOAD_BYTES);
	assert_int_equal(wc.src_qp, sender.qp->qp_num);
	assert_int_equal(wc.slid, sender.lid);
	return wc;
}

static struct ibv_port_attr
port_of(const struct host *host)
{
	struct ibv_port_attr port;

	assert_int_equal(ibv_query_port(host->context, 1, &port), 0);
	return port;
}

/* A UD WQE's body, with inline data and then a pointer. */
struct wqe_body {
	struct mlx5_wqe_av av;
	uint32_t inline_bytes;
	uint8_t header[12];
	struct mlx5_wqe_data_seg rest;
};

static struct wqe_body
body_with_inline_header(uint32_t header_bytes)
{
	struct wqe_body body = {.inline_bytes = htobe32(MLX5_INLINE_SEG | header_bytes)};
	const uint8_t *payload = sender.slots[SEND_SLOT];
	struct mlx5dv_ah ah = {.av = &body.av};

	prepare_send(&sender, PAYLOAD_BYTES);
	mlx5dv_init_obj(&(struct mlx5dv_obj){.ah = {sender.ah, &ah}}, MLX5DV_OBJ_AH);
	body.av = *ah.av;
	body.av.key.qkey.qkey = htobe32(QKEY);
	body.av.dqp_dct = htobe32(sender.peer_qpn | MLX5_EXTENDED_UD_AV);
	memcpy(body.header, payload, header_bytes);
	mlx5dv_set_data_seg(&body.rest, PAYLOAD_BYTES - header_bytes, sender.mr->lkey,
			    (uintptr_t)payload + header_bytes);
	return body;
}

struct srq_fixture {
	struct ibv_srq *srq;
	struct ibv_qp *qps[2];
};

static struct srq_fixture
create_srq_fixture(void)
{
	struct srq_fixture shared = {
		.srq = ibv_create_srq(receiver.pd, &(struct ibv_srq_init_attr){.attr = {7, 1, 0}})};

	assert_non_null(shared.srq);
	for (unsigned int i = 0; i < 2; i++)
		shared.qps[i] =
			create_qp(&receiver, (struct ibv_qp_init_attr_ex){.srq = shared.srq});
	return shared;
}

static void
destroy_srq_fixture(struct srq_fixture shared)
{
	assert_int_equal(ibv_destroy_srq(shared.srq), EBUSY);
	assert_false(ibv_destroy_qp(shared.qps[0]) || ibv_destroy_qp(shared.qps[1]) ||
		     ibv_destroy_srq(shared.srq));
}

static void
datagram_names_its_sender_and_leaves_room_for_a_grh(void **state)
{
	uint64_t before = counter(&receiver, "rx_vport_rdma_unicast_packets");
	struct ibv_send_wr *request;
	struct ibv_wc wc;

	(void)state;
	set_destination((struct ibv_ah_attr){.dlid = receiver.lid, .sl = 5});
	request = prepare_send(&sender, PAYLOAD_BYTES);
	request->opcode = IBV_WR_SEND_WITH_IMM;
	request->imm_data = htobe32(0x01020304);
	post_receive(&receiver, receiver.qp, 0, GRH_BYTES + PAYLOAD_BYTES);
	assert_int_equal(complete_send(&sender, request), IBV_WC_SUCCESS);
	wc = expect_payload(&receiver);
	assert_int_equal(wc.wc_flags, IBV_WC_WITH_IMM);
	assert_int_equal(be32toh(wc.imm_data), 0x01020304);
	assert_int_equal(wc.sl, 5);
	assert_int_equal(counter(&receiver, "rx_vport_rdma_unicast_packets") - before, 1);
}

static void
grh_lets_libibverbs_address_a_reply(void **state)
{
	struct ibv_ah_attr attr = {.dlid = receiver.lid, .is_global = 1, .grh.flow_label = 0xabcde};
	union ibv_gid own;
	struct ibv_wc wc;

	(void)state;
	assert_int_equal(ibv_query_gid(receiver.context, 1, 0, &attr.grh.dgid), 0);
	assert_int_equal(ibv_query_gid(sender.context, 1, 0, &own), 0);
	set_destination(attr);
	post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
	send_to(receiver.qp->qp_num);
	wc = expect_payload(&receiver);
	assert_int_equal(
		ibv_init_ah_from_wc(receiver.context, 1, &wc, (void *)receiver.slots[0], &attr), 0);
	assert_true(attr.is_global);
	assert_memory_equal(&attr.grh.dgid, &own, sizeof(own));
	assert_int_equal(attr.grh.flow_label, 0xabcde);
}

static void
scatter_list_may_split_anywhere(void **state)
{
	struct ibv_sge sges[] = {slot_sge(&receiver, 0, GRH_BYTES + 4), slot_sge(&receiver, 1, 50),
				 slot_sge(&receiver, 2, 50)};
	struct ibv_recv_wr request = {.sg_list = sges, .num_sge = 3}, *bad;
	const uint8_t *payload = sender.slots[SEND_SLOT];

	(void)state;
	assert_int_equal(ibv_post_recv(receiver.qp, &request, &bad), 0);
	send_to(receiver.qp->qp_num);
	expect_completion(receiver.recv_cq, IBV_WC_SUCCESS);
	assert_memory_equal(receiver.slots[0] + GRH_BYTES, payload, 4);
	assert_memory_equal(receiver.slots[1], payload + 4, 50);
	assert_memory_equal(receiver.slots[2], payload + 54, PAYLOAD_BYTES - 54);
}

static void
inline_and_pointer_segments_join_across_the_rings_end(void **state)
{
	int wqes = 8 * QUEUE_SIZE;

	(void)state;
	ring_doorbell(&sender, write_wqe(&sender, MLX5_OPCODE_NOP, NULL, 0));
	step();
	expect_completion(sender.send_cq, IBV_WC_SUCCESS);
	while (wqes-- > 0) {
		struct wqe_body body = body_with_inline_header(1 + wqes % 12);

		post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
		ring_doorbell(&sender, write_wqe(&sender, MLX5_OPCODE_SEND, &body, sizeof(body)));
		step();
		expect_completion(sender.send_cq, IBV_WC_SUCCESS);
		expect_payload(&receiver);
	}
}

static void
address_vector_must_be_marked_extended(void **state)
{
	struct wqe_body body = body_with_inline_header(4);

	(void)state;
	body.av.dqp_dct = htobe32(sender.peer_qpn);
	ring_doorbell(&sender, write_wqe(&sender, MLX5_OPCODE_SEND, &body, sizeof(body)));
	step();
	expect_completion(sender.send_cq, IBV_WC_LOC_QP_OP_ERR);
}

static void
wrong_qkey_is_dropped_and_counted(void **state)
{
	struct ibv_send_wr *request = prepare_send(&sender, PAYLOAD_BYTES);

	(void)state;
	post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
	request->wr.ud.remote_qkey = QKEY + 1;
	assert_int_equal(complete_send(&sender, request), IBV_WC_SUCCESS);
	expect_no_completion(receiver.recv_cq);
	assert_int_equal(port_of(&receiver).qkey_viol_cntr, 1);
	/* A Q_Key with the top bit set makes the adapter send the QP's own. */
	request->wr.ud.remote_qkey = 0x80000000;
	complete_send(&sender, request);
	expect_payload(&receiver);
}

static void
wrong_pkey_is_dropped_and_counted(void **state)
{
	(void)state;
	start_qp(receiver.qp, 1);
	post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
	send_to(receiver.qp->qp_num);
	expect_no_completion(receiver.recv_cq);
	assert_int_equal(port_of(&receiver).bad_pkey_cntr, 1);
}

static void
unknown_queue_pair_is_counted(void **state)
{
	(void)state;
	send_to(receiver.qp->qp_num + 1);
	assert_int_equal(counter(&receiver, "rx_no_queue_pair"), 1);
}

static void
short_buffer_puts_the_queue_pair_in_error(void **state)
{
	(void)state;
	post_receive(&receiver, receiver.qp, 0, GRH_BYTES + PAYLOAD_BYTES - 1);
	post_receive(&receiver, receiver.qp, 1, SLOT_BYTES);
	send_to(receiver.qp->qp_num);
	step();
	expect_completion(receiver.recv_cq, IBV_WC_LOC_LEN_ERR);
	assert_int_equal(expect_completion(receiver.recv_cq, IBV_WC_WR_FLUSH_ERR).wr_id, 1);
	assert_int_equal(complete_send(&receiver, prepare_send(&receiver, 1)), IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(qp_state(receiver.qp), IBV_QPS_ERR);
}

static void
long_datagram_stops_only_the_send_queue(void **state)
{
	(void)state;
	post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
	assert_int_equal(complete_send(&sender, prepare_send(&sender, 4097)), IBV_WC_LOC_LEN_ERR);
	post_receive(&sender, sender.qp, 0, SLOT_BYTES);
	complete_send(&receiver, prepare_send(&receiver, 1));
	expect_completion(sender.recv_cq, IBV_WC_SUCCESS);
	/* The kernel's copy of the state stays RTS until the QP is queried. */
	assert_int_equal(move_qp(sender.qp, IBV_QPS_RTS), EINVAL);
	assert_int_equal(qp_state(sender.qp), IBV_QPS_SQE);
	assert_int_equal(move_qp(sender.qp, IBV_QPS_RTS), 0);
	assert_int_equal(complete_send(&sender, prepare_send(&sender, 4096)), IBV_WC_SUCCESS);
	assert_int_equal(expect_completion(receiver.recv_cq, 0).byte_len, GRH_BYTES + 4096);
}

static void
multicast_loops_back_but_needs_a_join_to_cross_the_switch(void **state)
{
	struct ibv_wc wc;

	(void)state;
	set_destination(
		(struct ibv_ah_attr){.dlid = MULTICAST_LID, .is_global = 1, .grh.dgid = group});
	assert_int_equal(ibv_attach_mcast(sender.qp, &group, sender.lid), EINVAL);
	assert_int_equal(ibv_attach_mcast(sender.qp, &group, MULTICAST_LID), 0);
	assert_int_equal(ibv_attach_mcast(sender.qp, &group, MULTICAST_LID), 0);
	assert_int_equal(ibv_attach_mcast(receiver.qp, &group, MULTICAST_LID), 0);
	post_receive(&sender, sender.qp, 0, SLOT_BYTES);
	post_receive(&sender, sender.qp, 1, SLOT_BYTES);
	post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
	send_to(MULTICAST_QPN);
	wc = expect_payload(&sender);
	assert_true(wc.wc_flags & IBV_WC_GRH);
	assert_memory_equal(sender.slots[0] + offsetof(struct ibv_grh, dgid), &group,
			    sizeof(group));
	expect_no_completion(receiver.recv_cq);
	assert_int_equal(ibv_destroy_qp(sender.qp), EBUSY);
	assert_int_equal(ibv_detach_mcast(sender.qp, &group, MULTICAST_LID), 0);
	assert_int_equal(ibv_detach_mcast(sender.qp, &group, MULTICAST_LID), EINVAL);
	assert_int_equal(ibv_detach_mcast(receiver.qp, &group, MULTICAST_LID), 0);
	send_to(MULTICAST_QPN);
	expect_no_completion(sender.recv_cq);
}

static void
blocked_multicast_loopback_skips_only_the_sender(void **state)
{
	struct ibv_qp *other = sender.qp;

	(void)state;
	sender.qp = create_qp(&sender, (struct ibv_qp_init_attr_ex){
					       .comp_mask = IBV_QP_INIT_ATTR_CREATE_FLAGS,
					       .create_flags = IBV_QP_CREATE_BLOCK_SELF_MCAST_LB});
	set_destination(
		(struct ibv_ah_attr){.dlid = MULTICAST_LID, .is_global = 1, .grh.dgid = group});
	assert_false(ibv_attach_mcast(sender.qp, &group, MULTICAST_LID) ||
		     ibv_attach_mcast(other, &group, MULTICAST_LID));
	post_receive(&sender, sender.qp, 0, SLOT_BYTES);
	post_receive(&sender, other, 1, SLOT_BYTES);
	send_to(MULTICAST_QPN);
	assert_int_equal(expect_payload(&sender).qp_num, other->qp_num);
	expect_no_completion(sender.recv_cq);
	assert_false(ibv_detach_mcast(sender.qp, &group, MULTICAST_LID) ||
		     ibv_detach_mcast(other, &group, MULTICAST_LID) || ibv_destroy_qp(other));
}

/* Completions are polled from two CQs out of order, which shuffles libmlx5's list. */
static void
srq_follows_its_linked_list(void **state)
{
	struct srq_fixture shared = create_srq_fixture();
	struct ibv_qp *third =
		create_qp(&receiver, (struct ibv_qp_init_attr_ex){.srq = shared.srq,
								  .recv_cq = receiver.send_cq});

	(void)state;
	for (unsigned int slot = 0; slot < 90; slot += 3) {
		for (unsigned int i = 0; i < 3; i++)
			post_receive(&receiver, third, slot + i, SLOT_BYTES);
		send_to(third->qp_num);
		send_to(shared.qps[0]->qp_num);
		send_to(shared.qps[1]->qp_num);
		for (unsigned int i = 0; i < 2; i++) {
			struct ibv_wc wc = expect_payload(&receiver);

			assert_int_equal(wc.wr_id, slot + 1 + i);
			assert_int_equal(wc.qp_num, shared.qps[i]->qp_num);
		}
		assert_int_equal(expect_completion(receiver.send_cq, 0).wr_id, slot);
	}
	send_to(third->qp_num);
	assert_int_equal(counter(&receiver, "out_of_buffer"), 1);
	assert_int_equal(ibv_destroy_qp(third), 0);
	destroy_srq_fixture(shared);
}

static void
srq_outlives_a_failed_qp(void **state)
{
	struct srq_fixture shared = create_srq_fixture();

	(void)state;
	post_receive(&receiver, shared.qps[0], 0, GRH_BYTES);
	post_receive(&receiver, shared.qps[0], 1, SLOT_BYTES);
	send_to(shared.qps[0]->qp_num);
	step();
	expect_completion(receiver.recv_cq, IBV_WC_LOC_LEN_ERR);
	expect_no_completion(receiver.recv_cq);
	expect_event(&receiver, IBV_EVENT_QP_LAST_WQE_REACHED);
	send_to(shared.qps[1]->qp_num);
	assert_int_equal(expect_payload(&receiver).wr_id, 1);
	destroy_srq_fixture(shared);
}

static void
srq_reports_its_limit_once(void **state)
{
	struct srq_fixture shared = create_srq_fixture();
	struct ibv_srq_attr attr = {.srq_limit = 2};

	(void)state;
	for (unsigned int slot = 0; slot < 3; slot++)
		post_receive(&receiver, shared.qps[0], slot, SLOT_BYTES);
	assert_int_equal(ibv_modify_srq(shared.srq, &attr, IBV_SRQ_LIMIT), 0);
	send_to(shared.qps[0]->qp_num);
	assert_true(ibv_query_srq(shared.srq, &attr) == 0 && attr.srq_limit == 2);
	send_to(shared.qps[0]->qp_num);
	expect_event(&receiver, IBV_EVENT_SRQ_LIMIT_REACHED);
	assert_true(ibv_query_srq(shared.srq, &attr) == 0 && attr.srq_limit == 0);
	destroy_srq_fixture(shared);
}

static void
ten_thousand_qps_share_one_srq(void **state)
{
	static struct ibv_qp *qps[10000];
	size_t count = sizeof(qps) / sizeof(qps[0]);
	struct srq_fixture shared = create_srq_fixture();

	(void)state;
	for (size_t i = 0; i < count; i++)
		qps[i] = create_qp(&receiver, (struct ibv_qp_init_attr_ex){.srq = shared.srq});
	for (size_t i = 0; i < count; i += 99) {
		post_receive(&receiver, qps[i], 0, SLOT_BYTES);
		send_to(qps[i]->qp_num);
		assert_int_equal(expect_payload(&receiver).qp_num, qps[i]->qp_num);
	}
	for (size_t i = 0; i < count; i++)
		assert_int_equal(ibv_destroy_qp(qps[i]), 0);
	destroy_srq_fixture(shared);
}

int
test_datagrams(void)
{
	const struct CMUnitTest tests[] = {
		HOSTS_TEST(datagram_names_its_sender_and_leaves_room_for_a_grh),
		HOSTS_TEST(grh_lets_libibverbs_address_a_reply),
		HOSTS_TEST(scatter_list_may_split_anywhere),
		HOSTS_TEST(wrong_qkey_is_dropped_and_counted),
		HOSTS_TEST(wrong_pkey_is_dropped_and_counted),
		HOSTS_TEST(unknown_queue_pair_is_counted),
		HOSTS_TEST(short_buffer_puts_the_queue_pair_in_error),
		HOSTS_TEST(long_datagram_stops_only_the_send_queue),
		HOSTS_TEST(multicast_loops_back_but_needs_a_join_to_cross_the_switch),
		HOSTS_TEST(blocked_multicast_loopback_skips_only_the_sender),
		HOSTS_TEST(srq_follows_its_linked_list),
		HOSTS_TEST(srq_outlives_a_failed_qp),
		HOSTS_TEST(srq_reports_its_limit_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

int
test_mlx5_datagrams(void)
{
	const struct CMUnitTest tests[] = {
		HOSTS_TEST(inline_and_pointer_segments_join_across_the_rings_end),
		HOSTS_TEST(address_vector_must_be_marked_extended),
		HOSTS_TEST(ten_thousand_qps_share_one_srq),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
