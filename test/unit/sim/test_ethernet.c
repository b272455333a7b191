/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Raw packet queue pairs through plain verbs: frames, steering, RSS and completions. */

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>

#include "host.h"

/* The first six bytes of prepare_send()'s pattern, which are the frame's destination MAC. */
#define DESTINATION \
	{ \
		2, 9, 16, 23, 30, 37 \
	}

struct tcp_frame {
	struct ether_header ethernet;
	struct iphdr ip;
	struct tcphdr tcp;
} __attribute__((packed));

uint8_t known_key[] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
	0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
	0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

struct ibv_send_wr *
prepare_known_frame(void)
{
	struct ibv_send_wr *request = prepare_send(&sender, sizeof(struct tcp_frame));
	struct tcp_frame frame = {
		.ethernet = {.ether_dhost = DESTINATION, .ether_type = htons(ETHERTYPE_IP)},
		.ip = {.version = 4,
		       .ihl = 5,
		       .tot_len = htons(40),
		       .protocol = IPPROTO_TCP,
		       .saddr = inet_addr("66.9.149.187"),
		       .daddr = inet_addr("161.142.100.80")},
		.tcp = {.source = htons(2794), .dest = htons(1766), .doff = 5},
	};

	memcpy(sender.slots[SEND_SLOT], &frame, sizeof(frame));
	return request;
}

static void
send_frame(uint32_t length)
{
	assert_int_equal(complete_send(&sender, prepare_send(&sender, length)), IBV_WC_SUCCESS);
}

struct ibv_flow *
create_mac_flow(struct ibv_qp *qp, uint16_t priority, uint32_t flags)
{
	struct {
		struct ibv_flow_attr attr;
		struct ibv_flow_spec_eth eth;
	} rule = {
		{.priority = priority, .num_of_specs = 1, .port = receiver.port, .flags = flags},
		{IBV_FLOW_SPEC_ETH,
		 sizeof(rule.eth),
		 {.dst_mac = DESTINATION},
		 {.dst_mac = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff}}},
	};
	struct ibv_flow *flow = ibv_create_flow(qp, &rule.attr);

	assert_non_null(flow);
	return flow;
}

static void
frames_arrive_whole_across_index_wrap(void **state)
{
	(void)state;
	for (uint32_t i = 0; i < UINT16_MAX + 2 * QUEUE_SIZE; i++) {
		uint32_t length = ETH_ZLEN + (i < 2000 ? i % (ETH_FRAME_LEN - ETH_ZLEN + 1) : 0);
		struct ibv_wc wc;

		post_receive(&receiver, receiver.qp, i % QUEUE_SIZE, SLOT_BYTES);
		send_frame(length);
		wc = expect_completion(receiver.recv_cq, IBV_WC_SUCCESS);
		assert_int_equal(wc.wr_id, i % QUEUE_SIZE);
		assert_int_equal(wc.byte_len, length);
		assert_memory_equal(receiver.slots[wc.wr_id], sender.slots[SEND_SLOT], length);
	}
}

static void
short_frame_is_padded_with_zeros(void **state)
{
	static const uint8_t zeros[ETH_ZLEN];
	uint64_t before = counter(&receiver, "rx_vport_unicast_bytes");

	(void)state;
	memset(receiver.slots[0], 0xff, ETH_ZLEN);
	post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
	send_frame(20);
	assert_int_equal(expect_completion(receiver.recv_cq, IBV_WC_SUCCESS).byte_len, ETH_ZLEN);
	assert_memory_equal(receiver.slots[0] + 20, zeros, ETH_ZLEN - 20);
	assert_int_equal(counter(&receiver, "rx_vport_unicast_bytes") - before, ETH_ZLEN);
}

static void
frame_above_the_mtu_is_counted_as_an_error(void **state)
{
	(void)state;
	post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
	send_frame(1519);
	expect_no_completion(receiver.recv_cq);
	assert_int_equal(counter(&sender, "tx_vport_error_packets"), 1);
	send_frame(1518);
	expect_completion(receiver.recv_cq, IBV_WC_SUCCESS);
}

static void
frame_without_a_buffer_is_counted(void **state)
{
	(void)state;
	send_frame(FRAME_BYTES);
	assert_int_equal(counter(&receiver, "out_of_buffer"), 1);
}

static void
raw_queue_survives_a_short_buffer(void **state)
{
	(void)state;
	post_receive(&receiver, receiver.qp, 0, FRAME_BYTES);
	post_receive(&receiver, receiver.qp, 1, FRAME_BYTES);
	send_frame(FRAME_BYTES + 1);
	send_frame(FRAME_BYTES);
	expect_completion(receiver.recv_cq, IBV_WC_LOC_LEN_ERR);
	expect_completion(receiver.recv_cq, IBV_WC_SUCCESS);
}

static void
pulled_cable_raises_events_and_carries_nothing(void **state)
{
	(void)state;
	post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
	ctl("cable %s down", sender.name);
	expect_event(&receiver, IBV_EVENT_PORT_ERR);
	send_frame(FRAME_BYTES);
	expect_no_completion(receiver.recv_cq);
	ctl("cable %s up", receiver.name);
	expect_event(&receiver, IBV_EVENT_PORT_ACTIVE);
	send_frame(FRAME_BYTES);
	expect_completion(receiver.recv_cq, IBV_WC_SUCCESS);
}

static void
checksums_are_written_on_request_and_checked(void **state)
{
	struct ibv_send_wr *request = prepare_known_frame();
	struct tcp_frame frame;

	(void)state;
	post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
	post_receive(&receiver, receiver.qp, 1, SLOT_BYTES);
	complete_send(&sender, request);
	assert_false(expect_completion(receiver.recv_cq, 0).wc_flags & IBV_WC_IP_CSUM_OK);
	request->send_flags |= IBV_SEND_IP_CSUM;
	complete_send(&sender, request);
	assert_true(expect_completion(receiver.recv_cq, 0).wc_flags & IBV_WC_IP_CSUM_OK);
	memcpy(&frame, receiver.slots[1], sizeof(frame));
	assert_int_equal(ntohs(frame.ip.check), 0xdd2d);
	assert_int_equal(ntohs(frame.tcp.check), 0xc071);
}

static void
highest_priority_flow_traps_unless_dont_trap_is_set(void **state)
{
	struct ibv_qp *other = create_qp(&receiver, (struct ibv_qp_init_attr_ex){0});
	struct ibv_flow *low = create_mac_flow(receiver.qp, 1, 0),
			*high = create_mac_flow(other, 0, 0);

	(void)state;
	post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
	post_receive(&receiver, other, 1, SLOT_BYTES);
	post_receive(&receiver, other, 2, SLOT_BYTES);
	send_frame(FRAME_BYTES);
	assert_int_equal(expect_completion(receiver.recv_cq, 0).wr_id, 1);
	expect_no_completion(receiver.recv_cq);
	assert_int_equal(ibv_destroy_flow(high), 0);
	high = create_mac_flow(other, 0, IBV_FLOW_ATTR_FLAGS_DONT_TRAP);
	send_frame(FRAME_BYTES);
	assert_int_equal(expect_completion(receiver.recv_cq, 0).wr_id, 2);
	assert_int_equal(expect_completion(receiver.recv_cq, 0).wr_id, 0);
	assert_false(ibv_destroy_flow(high) || ibv_destroy_flow(low) || ibv_destroy_qp(other));
}

static void
flow_matches_ipv4_addresses_and_ports(void **state)
{
	struct ibv_qp *other = create_qp(&receiver, (struct ibv_qp_init_attr_ex){0});
	struct {
		struct ibv_flow_attr attr;
		struct ibv_flow_spec_ipv4 ip;
		struct ibv_flow_spec_tcp_udp tcp;
	} rule = {
		{.num_of_specs = 2, .port = receiver.port},
		{IBV_FLOW_SPEC_IPV4, sizeof(rule.ip), .mask.dst_ip = INADDR_BROADCAST},
		{IBV_FLOW_SPEC_TCP, sizeof(rule.tcp), .mask.dst_port = UINT16_MAX},
	};
	static const struct {
		const char *address;
		uint16_t port;
		bool matches;
	} cases[] = {{"161.142.100.80", 1766, true},
		     {"161.142.101.80", 1766, false},
		     {"161.142.100.80", 2794, false}};

	(void)state;
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		struct ibv_flow *flow;

		rule.ip.val.dst_ip = inet_addr(cases[i].address);
		rule.tcp.val.dst_port = htons(cases[i].port);
		flow = ibv_create_flow(other, &rule.attr);
		assert_non_null(flow);
		post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
		post_receive(&receiver, other, 1, SLOT_BYTES);
		complete_send(&sender, prepare_known_frame());
		assert_int_equal(expect_completion(receiver.recv_cq, 0).wr_id, cases[i].matches);
		assert_int_equal(ibv_destroy_flow(flow), 0);
	}
	assert_int_equal(ibv_destroy_qp(other), 0);
}

static void
no_rule_means_no_frames(void **state)
{
	(void)state;
	assert_int_equal(ibv_destroy_flow(receiver.flow), 0);
	receiver.flow = NULL;
	post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
	send_frame(FRAME_BYTES);
	expect_no_completion(receiver.recv_cq);
	assert_int_equal(counter(&receiver, "rx_steer_missed_packets"), 1);
}

struct ibv_wq *
create_ready_wq(unsigned int slot)
{
	struct ibv_wq_init_attr init = {.wq_type = IBV_WQT_RQ,
					.max_wr = 4,
					.max_sge = 1,
					.pd = receiver.pd,
					.cq = receiver.recv_cq};
	struct ibv_wq_attr ready = {.attr_mask = IBV_WQ_ATTR_STATE, .wq_state = IBV_WQS_RDY};
	struct ibv_sge sge = slot_sge(&receiver, slot, SLOT_BYTES);
	struct ibv_recv_wr request = {.wr_id = slot, .sg_list = &sge, .num_sge = 1}, *bad;
	struct ibv_wq *wq = ibv_create_wq(receiver.context, &init);

	assert_true(wq != NULL && ibv_modify_wq(wq, &ready) == 0 &&
		    ibv_post_wq_recv(wq, &request, &bad) == 0);
	return wq;
}

struct ibv_qp *
create_rss_qp(struct ibv_rwq_ind_table *table)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
		.pd = receiver.pd,
		.rwq_ind_tbl = table,
		.rx_hash_conf = {IBV_RX_HASH_FUNC_TOEPLITZ, sizeof(known_key), known_key,
				 IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4 |
					 IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_DST_PORT_TCP},
	};

	return ibv_create_qp_ex(receiver.context, &attr);
}

static void
toeplitz_hash_picks_the_work_queue(void **state)
{
	enum {
		LOG_QUEUES = 4,
		QUEUES = 1 << LOG_QUEUES
	};
	struct ibv_rwq_ind_table *table;
	struct ibv_wq *wqs[QUEUES];
	struct ibv_flow *flow;
	struct mlx5dv_cq ring = {0};
	struct ibv_qp *qp;
	uint32_t words[4];

	(void)state;
	for (unsigned int i = 0; i < QUEUES; i++)
		wqs[i] = create_ready_wq(i);
	table = ibv_create_rwq_ind_table(receiver.context,
					 &(struct ibv_rwq_ind_table_init_attr){LOG_QUEUES, wqs, 0});
	qp = create_rss_qp(table);
	assert_non_null(qp);
	flow = create_mac_flow(qp, 0, 0);
	complete_send(&sender, prepare_known_frame());
	assert_int_equal(expect_completion(receiver.recv_cq, 0).wr_id, KNOWN_HASH % QUEUES);
	mlx5dv_init_obj(&(struct mlx5dv_obj){.cq = {receiver.recv_cq, &ring}}, MLX5DV_OBJ_CQ);
	memcpy(words, ring.buf, sizeof(words));
	assert_int_equal(be32toh(words[3]), KNOWN_HASH);
	assert_false(ibv_destroy_flow(flow) || ibv_destroy_qp(qp) ||
		     ibv_destroy_rwq_ind_table(table));
	for (unsigned int i = 0; i < QUEUES; i++)
		assert_int_equal(ibv_destroy_wq(wqs[i]), 0);
}

static void
armed_cq_notifies_once(void **state)
{
	struct ibv_comp_channel *channel = ibv_create_comp_channel(receiver.context);
	struct ibv_cq *cq = ibv_create_cq(receiver.context, 4, NULL, channel, 0), *notified;
	struct ibv_qp *qp = create_qp(&receiver, (struct ibv_qp_init_attr_ex){.recv_cq = cq});
	struct ibv_flow *flow = create_mac_flow(qp, 0, 0);
	void *context;

	(void)state;
	fcntl(channel->fd, F_SETFL, O_NONBLOCK);
	post_receive(&receiver, qp, 0, SLOT_BYTES);
	post_receive(&receiver, qp, 1, SLOT_BYTES);
	assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
	step();
	assert_int_equal(ibv_get_cq_event(channel, &notified, &context), -1);
	send_frame(FRAME_BYTES);
	send_frame(FRAME_BYTES);
	await_interrupt(channel->fd);
	assert_int_equal(ibv_get_cq_event(channel, &notified, &context), 0);
	assert_int_equal(ibv_get_cq_event(channel, &notified, &context), -1);
	ibv_ack_cq_events(cq, 1);
	assert_false(ibv_destroy_flow(flow) || ibv_destroy_qp(qp) || ibv_destroy_cq(cq) ||
		     ibv_destroy_comp_channel(channel));
}

static void
unpolled_cq_overruns(void **state)
{
	(void)state;
	for (int i = 0; i <= receiver.send_cq->cqe + 1; i++) {
		struct mlx5_wqe_ctrl_seg *control = write_wqe(&receiver, MLX5_OPCODE_NOP, NULL, 0);

		ring_doorbell(&receiver, control);
		step();
	}
	expect_event(&receiver, IBV_EVENT_CQ_ERR);
}

int
test_ethernet(void)
{
	const struct CMUnitTest tests[] = {
		HOSTS_TEST(frames_arrive_whole_across_index_wrap),
		HOSTS_TEST(short_frame_is_padded_with_zeros),
		HOSTS_TEST(frame_above_the_mtu_is_counted_as_an_error),
		HOSTS_TEST(frame_without_a_buffer_is_counted),
		HOSTS_TEST(raw_queue_survives_a_short_buffer),
		HOSTS_TEST(pulled_cable_raises_events_and_carries_nothing),
		HOSTS_TEST(checksums_are_written_on_request_and_checked),
		HOSTS_TEST(flow_matches_ipv4_addresses_and_ports),
		HOSTS_TEST(no_rule_means_no_frames),
		HOSTS_TEST(armed_cq_notifies_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

int
test_mlx5_ethernet(void)
{
	const struct CMUnitTest tests[] = {
		HOSTS_TEST(highest_priority_flow_traps_unless_dont_trap_is_set),
		HOSTS_TEST(toeplitz_hash_picks_the_work_queue),
		HOSTS_TEST(unpolled_cq_overruns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
