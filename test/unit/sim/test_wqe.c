/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* WQEs written without libmlx5: those that the adapter executes, and those that fail the queue. */

#include <stdlib.h>

#include "host.h"

#define OPCODE_ENHANCED_MPSW 0x29

/* What follows the control segment: an Ethernet segment with nothing inline, and pointers. */
struct wqe_body {
	uint8_t ethernet[16];
	struct mlx5_wqe_data_seg data[8];
};

static struct wqe_body
body_of_frames(void)
{
	struct wqe_body body = {0};

	prepare_send(&sender, FRAME_BYTES + 8);
	for (unsigned int i = 0; i < 8; i++)
		mlx5dv_set_data_seg(&body.data[i], FRAME_BYTES + i, sender.mr->lkey,
				    (uintptr_t)sender.slots[SEND_SLOT]);
	return body;
}

static struct mlx5_wqe_ctrl_seg *
write_body(uint8_t opcode, struct wqe_body body, unsigned int pointers)
{
	return write_wqe(&sender, opcode, &body,
			 sizeof(body.ethernet) + pointers * sizeof(body.data[0]));
}

static void
expect_status(const struct mlx5_wqe_ctrl_seg *control, enum ibv_wc_status status)
{
	ring_doorbell(&sender, control);
	step();
	expect_completion(sender.send_cq, status);
}

static void
multi_packet_wqe_sends_each_segment_as_a_frame(void **state)
{
	unsigned int frames = 8;

	(void)state;
	for (unsigned int i = 0; i < frames; i++)
		post_receive(&receiver, receiver.qp, i, SLOT_BYTES);
	expect_status(write_body(OPCODE_ENHANCED_MPSW, body_of_frames(), frames), IBV_WC_SUCCESS);
	for (unsigned int i = 0; i < frames; i++)
		assert_int_equal(expect_completion(receiver.recv_cq, 0).byte_len, FRAME_BYTES + i);
}

/* Two bursts of six frames into a CQ of eight entries. */
static void
expect_compression(bool across_wrap)
{
	enum {
		COMPRESSED = 0x0c,
		FRAMES = 6,
		ENTRIES = 8
	};
	struct mlx5dv_cq_init_attr hashes = {.comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_COMPRESSED_CQE,
					     .cqe_comp_res_format = MLX5DV_CQE_RES_FORMAT_HASH};
	struct ibv_cq *cq = ibv_cq_ex_to_cq(mlx5dv_create_cq(
		receiver.context, &(struct ibv_cq_init_attr_ex){.cqe = ENTRIES - 1}, &hashes));
	struct ibv_qp *qp = create_qp(&receiver, (struct ibv_qp_init_attr_ex){.recv_cq = cq});
	struct ibv_flow *flow = ibv_create_flow(qp, &(struct ibv_flow_attr){.port = 1});
	struct mlx5dv_cq ring = {0};
	const struct mlx5_cqe64 *cqes;
	const uint32_t *hash_and_length;

	mlx5dv_init_obj(&(struct mlx5dv_obj){.cq = {cq, &ring}}, MLX5DV_OBJ_CQ);
	cqes = ring.buf;
	for (unsigned int i = 0; i < 2 * FRAMES; i++)
		post_receive(&receiver, qp, i, SLOT_BYTES);
	expect_status(write_body(OPCODE_ENHANCED_MPSW, body_of_frames(), FRAMES), IBV_WC_SUCCESS);
	assert_int_equal(cqes[0].op_own, MLX5_CQE_RESP_SEND << 4 | COMPRESSED);
	assert_int_equal(be32toh(cqes[0].byte_cnt), FRAMES);
	hash_and_length = (const void *)&cqes[1];
	for (unsigned int i = 0; i < FRAMES; i++)
		assert_int_equal(be32toh(hash_and_length[2 * i + 1]), FRAME_BYTES + i);
	*ring.dbrec = htobe32(FRAMES);
	expect_status(write_body(OPCODE_ENHANCED_MPSW, body_of_frames(), FRAMES), IBV_WC_SUCCESS);
	assert_int_equal(be32toh(cqes[FRAMES].byte_cnt), across_wrap ? FRAMES : ENTRIES - FRAMES);
	/*
	 * A session leaves most of its entries untouched. A new title has the next lap's owner bit.
	 */
	assert_int_equal(be32toh(cqes[0].byte_cnt), across_wrap ? FRAMES : 2 * FRAMES - ENTRIES);
	assert_int_equal(cqes[0].op_own & MLX5_CQE_OWNER_MASK, !across_wrap);
	assert_false(ibv_destroy_flow(flow) || ibv_destroy_qp(qp) || ibv_destroy_cq(cq));
}

static void
compressed_session_stops_at_the_end_of_the_ring(void **state)
{
	(void)state;
	expect_compression(false);
}

static void
wrong_key_fails_and_flushes_until_reset(void **state)
{
	/* A real kernel answers the two wrong transitions with a warning, which ends its guest. */
	const bool would_warn = getenv("IBEX_TEST_REAL_KERNEL") != NULL;
	struct wqe_body body = body_of_frames();

	(void)state;
	body.data[0].lkey = htobe32(receiver.mr->lkey);
	expect_status(write_body(MLX5_OPCODE_SEND, body, 1), IBV_WC_LOC_PROT_ERR);
	expect_status(write_body(MLX5_OPCODE_SEND, body_of_frames(), 1), IBV_WC_WR_FLUSH_ERR);
	/* The kernel passes the firmware a stale state until a query shows it the failure. */
	assert_true(would_warn || move_qp(sender.qp, IBV_QPS_RESET) == EINVAL);
	assert_int_equal(qp_state(sender.qp), IBV_QPS_SQE);
	assert_true(would_warn || move_qp(sender.qp, IBV_QPS_RTS) != 0);
	start_qp(sender.qp, 0);
	sender.wqebbs_posted = 0;
	expect_status(write_body(MLX5_OPCODE_SEND, body_of_frames(), 1), IBV_WC_SUCCESS);
}

static void
segment_one_byte_past_its_region_fails(void **state)
{
	uintptr_t last = (uintptr_t)sender.slots + sizeof(sender.slots) - FRAME_BYTES;
	struct wqe_body body = body_of_frames();

	(void)state;
	body.data[0].addr = htobe64(last);
	expect_status(write_body(MLX5_OPCODE_SEND, body, 1), IBV_WC_SUCCESS);
	body.data[0].addr = htobe64(last + 1);
	expect_status(write_body(MLX5_OPCODE_SEND, body, 1), IBV_WC_LOC_PROT_ERR);
}

static void
empty_segment_fails(void **state)
{
	struct wqe_body body = body_of_frames();

	(void)state;
	body.data[1].byte_count = 0;
	expect_status(write_body(MLX5_OPCODE_SEND, body, 2), IBV_WC_LOC_LEN_ERR);
}

static void
inline_data_past_the_wqe_fails(void **state)
{
	struct wqe_body body = body_of_frames();

	(void)state;
	body.data[0].byte_count = htobe32(MLX5_INLINE_SEG | 13);
	expect_status(write_body(MLX5_OPCODE_SEND, body, 1), IBV_WC_LOC_QP_OP_ERR);
}

static void
wqe_with_another_index_fails(void **state)
{
	struct mlx5_wqe_ctrl_seg *control = write_body(MLX5_OPCODE_SEND, body_of_frames(), 1);

	(void)state;
	control->opmod_idx_opcode = htobe32(1 << 8 | MLX5_OPCODE_SEND);
	expect_status(control, IBV_WC_LOC_QP_OP_ERR);
}

static void
read_only_receive_buffer_fails_and_flushes(void **state)
{
	struct ibv_mr *read_only = ibv_reg_mr(receiver.pd, receiver.slots, SLOT_BYTES, 0);
	struct ibv_mr *writable = receiver.mr;

	(void)state;
	receiver.mr = read_only;
	post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
	receiver.mr = writable;
	post_receive(&receiver, receiver.qp, 1, SLOT_BYTES);
	expect_status(write_body(MLX5_OPCODE_SEND, body_of_frames(), 1), IBV_WC_SUCCESS);
	step();
	expect_completion(receiver.recv_cq, IBV_WC_LOC_PROT_ERR);
	expect_completion(receiver.recv_cq, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(ibv_dereg_mr(read_only), 0);
}

static void
error_cqes_can_be_injected(void **state)
{
	(void)state;
	post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
	ctl("error-cqe mlx5_1 rx");
	expect_status(write_body(MLX5_OPCODE_SEND, body_of_frames(), 1), IBV_WC_SUCCESS);
	expect_completion(receiver.recv_cq, IBV_WC_LOC_QP_OP_ERR);
	ctl("error-cqe mlx5_0 tx");
	expect_status(write_body(MLX5_OPCODE_SEND, body_of_frames(), 1), IBV_WC_LOC_QP_OP_ERR);
}

int
test_wqes(void)
{
	const struct CMUnitTest tests[] = {
		HOSTS_TEST(multi_packet_wqe_sends_each_segment_as_a_frame),
		HOSTS_TEST(compressed_session_stops_at_the_end_of_the_ring),
		HOSTS_TEST(wrong_key_fails_and_flushes_until_reset),
		HOSTS_TEST(segment_one_byte_past_its_region_fails),
		HOSTS_TEST(empty_segment_fails),
		HOSTS_TEST(inline_data_past_the_wqe_fails),
		HOSTS_TEST(wqe_with_another_index_fails),
		HOSTS_TEST(read_only_receive_buffer_fails_and_flushes),
		HOSTS_TEST(error_cqes_can_be_injected),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

static void
wqe_waits_for_its_doorbell(void **state)
{
	struct mlx5_wqe_ctrl_seg *control = write_body(MLX5_OPCODE_SEND, body_of_frames(), 1);

	(void)state;
	assert_int_equal(step(), 0);
	expect_no_completion(sender.send_cq);
	expect_status(control, IBV_WC_SUCCESS);
}

static void
libmlx5_passes_the_strict_doorbell_check(void **state)
{
	int sends = 4 * QUEUE_SIZE;

	(void)state;
	while (sends-- > 0)
		assert_int_equal(complete_send(&sender, prepare_send(&sender, FRAME_BYTES)), 0);
}

static void
compressed_session_crosses_the_end_of_the_ring(void **state)
{
	(void)state;
	expect_compression(true);
}

int
test_strict(void)
{
	const struct CMUnitTest tests[] = {
		HOSTS_TEST(wqe_waits_for_its_doorbell),
		HOSTS_TEST(libmlx5_passes_the_strict_doorbell_check),
		HOSTS_TEST(compressed_session_crosses_the_end_of_the_ring),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

static void
frame_needs_its_header_inline(void **state)
{
	(void)state;
	assert_int_equal(complete_send(&sender, prepare_send(&sender, FRAME_BYTES)), 0);
	start_qp(sender.qp, 0);
	expect_status(write_body(MLX5_OPCODE_SEND, body_of_frames(), 1), IBV_WC_LOC_QP_OP_ERR);
}

static void
multi_packet_wqes_are_neither_advertised_nor_executed(void **state)
{
	struct mlx5dv_context offered = {0};

	(void)state;
	assert_int_equal(mlx5dv_query_device(sender.context, &offered), 0);
	assert_false(offered.flags & MLX5DV_CONTEXT_FLAGS_ENHANCED_MPW);
	expect_status(write_body(OPCODE_ENHANCED_MPSW, body_of_frames(), 2), IBV_WC_LOC_QP_OP_ERR);
}

int
test_cx4lx(void)
{
	const struct CMUnitTest tests[] = {
		HOSTS_TEST(frame_needs_its_header_inline),
		HOSTS_TEST(multi_packet_wqes_are_neither_advertised_nor_executed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
