/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Rx offloads, Rx interrupts, and the status of Rx descriptors. */

#include <netinet/in.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <zlib.h>

#include <rte_flow.h>
#include <rte_interrupts.h>
#include <rte_thash.h>

#include "harness.h"

#define STRIPPED (RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED)
#define TUNNEL_CHECKSUMS (RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_OUTER_IPV4_CKSUM)
#define ITEM(name) \
	{ \
		.type = RTE_FLOW_ITEM_TYPE_##name \
	}

/* A single packet gets a full CQE, and this many alike get a compressed CQE session. */
#define RUN 19

static void
start_with(uint64_t offloads)
{
	pair_start(&(struct settings){.conf.rxmode.offloads = offloads});
}

static bool
is_offered(uint64_t offload)
{
	struct rte_eth_dev_info info;

	assert_int_equal(rte_eth_dev_info_get(receiver, &info), 0);
	return (info.rx_offload_capa & offload) != 0;
}

static void
send_copies(const struct frame *frame, unsigned int count)
{
	struct rte_mbuf *packets[RUN];

	for (unsigned int i = 0; i < count; i++)
		packets[i] = packet_of(frame);
	send_all(packets, count);
}

/* Returns the fields of the next packet, which must hold this frame. */
static struct rte_mbuf
fields_of(const struct frame *frame)
{
	struct rte_mbuf *packet = receive_one();
	struct rte_mbuf fields = *packet;

	assert_packet_is(packet, frame);
	rte_pktmbuf_free(packet);
	return fields;
}

static void
assert_stripping(bool on)
{
	static const uint16_t tcis[] = {0, 5, 0xefff};
	struct frame bare, tagged;

	frame_ip(&bare, &(struct headers){4, IPPROTO_UDP, .payload_length = 50});
	for (size_t i = 0; i < RTE_DIM(tcis); i++) {
		tagged = bare;
		frame_tag(&tagged, tcis[i]);
		for (unsigned int run = 1; run <= RUN; run += RUN - 1) {
			send_copies(&tagged, run);
			send_copies(&bare, run);
			for (unsigned int j = 0; j < run; j++) {
				struct rte_mbuf fields = fields_of(on ? &bare : &tagged);

				assert_int_equal(fields.ol_flags, on ? STRIPPED : 0);
				assert_true(!on || fields.vlan_tci == tcis[i]);
			}
			for (unsigned int j = 0; j < run; j++)
				assert_int_equal(fields_of(&bare).ol_flags, 0);
		}
	}
}

static void
vlan_tags_are_stripped_while_the_port_is_asked_to(void **state __rte_unused)
{
	start_with(RTE_ETH_RX_OFFLOAD_VLAN_STRIP);
	assert_stripping(true);
	assert_int_equal(rte_eth_dev_set_vlan_offload(receiver, 0), 0);
	assert_stripping(false);
	assert_int_equal(rte_eth_dev_set_vlan_strip_on_queue(receiver, 0, true), 0);
	assert_stripping(true);
	assert_int_equal(rte_eth_dev_rx_queue_stop(receiver, 0), 0);
	assert_int_equal(rte_eth_dev_rx_queue_start(receiver, 0), 0);
	assert_stripping(true);

	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	assert_int_equal(rte_eth_dev_set_vlan_strip_on_queue(receiver, 0, false), 0);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	assert_stripping(false);
	assert_int_equal(rte_eth_dev_set_vlan_offload(receiver, RTE_ETH_VLAN_STRIP_OFFLOAD), 0);
	assert_stripping(true);
}

static void
only_the_outer_of_two_tags_is_stripped(void **state __rte_unused)
{
	struct frame once, twice;

	start_with(RTE_ETH_RX_OFFLOAD_VLAN_STRIP);
	frame_ip(&once, &(struct headers){6, IPPROTO_TCP, .vlan = true});
	twice = once;
	frame_tag(&twice, 99);
	send_copies(&twice, 1);
	assert_int_equal(fields_of(&once).vlan_tci, 99);
	assert_int_equal(stats_of(receiver).ibytes, once.length);
}

static void
a_kept_crc_is_right_and_is_not_counted(void **state __rte_unused)
{
	/* With these mbufs, a CRC may lie in the first, span two, or begin the second. */
	const uint16_t room = 512;
	uint64_t bytes = 0;
	struct frame frame;

	pair_start(&(struct settings){.conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_KEEP_CRC |
							      RTE_ETH_RX_OFFLOAD_SCATTER |
							      RTE_ETH_RX_OFFLOAD_CHECKSUM,
				      .descriptors = 64,
				      .pool = pool_create(1024, room)});
	for (uint16_t length = room - 6; length <= room + 1; length++) {
		rte_le32_t crc;

		frame_ip(&frame, &(struct headers){4, IPPROTO_UDP, .payload_length = length - 42});
		crc = rte_cpu_to_le_32(crc32(0, frame.bytes, length));
		memcpy(frame.bytes + length, &crc, sizeof(crc));
		for (unsigned int run = 1; run <= RUN; run += RUN - 1) {
			frame.length = length;
			send_copies(&frame, run);
			frame.length += sizeof(crc);
			for (unsigned int i = 0; i < run; i++, bytes += length) {
				assert_int_equal(stats_of(receiver).ibytes, bytes);
				assert_int_equal(fields_of(&frame).ol_flags,
						 RTE_MBUF_F_RX_IP_CKSUM_GOOD |
							 RTE_MBUF_F_RX_L4_CKSUM_GOOD);
			}
		}
	}
}

static void
a_kept_crc_needs_room_in_the_mbuf(void **state __rte_unused)
{
	struct rte_mempool *tight =
		pool_create(1024, RTE_ETHER_MTU + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN);
	const struct rte_eth_rxconf conf = {.offloads = RTE_ETH_RX_OFFLOAD_KEEP_CRC};

	pair_start(&(struct settings){.descriptors = 64, .pool = tight});
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	assert_int_equal(rte_eth_rx_queue_setup(receiver, 0, 64, SOCKET_ID_ANY, &conf, tight),
			 -EINVAL);
	assert_int_equal(logged("needs 1522 bytes"), 1);
}

static uint64_t
clock_now(void)
{
	uint64_t clock;

	assert_int_equal(rte_eth_read_clock(receiver, &clock), 0);
	return clock;
}

static void
each_packet_has_its_own_time_on_the_ports_clock(void **state __rte_unused)
{
	uint64_t flag, earlier, end;
	int offset;

	start_with(0);
	assert_int_equal(is_offered(RTE_ETH_RX_OFFLOAD_TIMESTAMP), !on_mlx4());
	if (on_mlx4()) {
		assert_int_equal(rte_eth_read_clock(receiver, &end), -ENOTSUP);
		return;
	}
	ports_detach_all();
	start_with(RTE_ETH_RX_OFFLOAD_TIMESTAMP);
	assert_int_equal(rte_mbuf_dyn_rx_timestamp_register(&offset, &flag), 0);
	earlier = clock_now();
	send_plain(100, 64);
	end = clock_now();
	for (int i = 0; i < 100; i++) {
		struct rte_mbuf *packet = receive_one();
		uint64_t time = *RTE_MBUF_DYNFIELD(packet, offset, rte_mbuf_timestamp_t *);

		assert_int_equal(packet->ol_flags, flag);
		assert_in_range(time, earlier + 1, end);
		earlier = time;
		rte_pktmbuf_free(packet);
	}
}

static void
assert_type_and_flags(const struct frame *frame, uint32_t type, uint64_t flags)
{
	for (unsigned int run = 1; run <= RUN; run += RUN - 1) {
		send_copies(frame, run);
		for (unsigned int i = 0; i < run; i++) {
			struct rte_mbuf fields = fields_of(frame);

			assert_int_equal(fields.packet_type, type);
			assert_int_equal(fields.ol_flags, flags);
		}
	}
}

static void
types_and_checksum_flags_cover_the_outer_and_the_inner_packet(void **state __rte_unused)
{
	const uint32_t v4 = RTE_PTYPE_INNER_L3_IPV4_EXT_UNKNOWN;
	const uint32_t v6 = RTE_PTYPE_INNER_L3_IPV6_EXT_UNKNOWN;
	const uint64_t ip_good = RTE_MBUF_F_RX_IP_CKSUM_GOOD;
	const uint64_t good = ip_good | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
	const struct {
		struct headers headers;
		uint32_t type;
		uint64_t flags;
	} inners[] = {
		{{.version = 4, .protocol = IPPROTO_TCP}, v4 | RTE_PTYPE_INNER_L4_TCP, good},
		{{.version = 6, .protocol = IPPROTO_UDP}, v6 | RTE_PTYPE_INNER_L4_UDP, good},
		{{.version = 4, .protocol = IPPROTO_ICMP},
		 v4 | RTE_PTYPE_INNER_L4_NONFRAG,
		 ip_good},
		{{4, IPPROTO_UDP, .fragment = true}, v4 | RTE_PTYPE_INNER_L4_FRAG, ip_good},
		{{6, IPPROTO_TCP, .bad_l4_checksum = true},
		 v6 | RTE_PTYPE_INNER_L4_TCP,
		 ip_good | RTE_MBUF_F_RX_L4_CKSUM_BAD},
		{{4, IPPROTO_TCP, .bad_ip_checksum = true},
		 v4 | RTE_PTYPE_INNER_L4_TCP,
		 RTE_MBUF_F_RX_IP_CKSUM_BAD},
	};
	const struct {
		enum tunnel_type kind;
		struct headers headers;
		uint64_t flags;
	} outers[] = {
		{VXLAN, {4, .no_l4_checksum = true}, RTE_MBUF_F_RX_OUTER_L4_CKSUM_GOOD},
		{VXLAN, {6, .vlan = true}, RTE_MBUF_F_RX_OUTER_L4_CKSUM_GOOD},
		{VXLAN, {6, .no_l4_checksum = true}, RTE_MBUF_F_RX_OUTER_L4_CKSUM_UNKNOWN},
		{VXLAN, {4, .bad_ip_checksum = true}, RTE_MBUF_F_RX_OUTER_IP_CKSUM_BAD},
		{GENEVE, {4, .bad_l4_checksum = true}, RTE_MBUF_F_RX_OUTER_L4_CKSUM_BAD},
		{GENEVE, {.version = 6}, RTE_MBUF_F_RX_OUTER_L4_CKSUM_GOOD},
		{NVGRE, {.version = 4}, RTE_MBUF_F_RX_OUTER_L4_CKSUM_GOOD},
		{GRE, {.version = 6}, RTE_MBUF_F_RX_OUTER_L4_CKSUM_GOOD},
	};
	struct frame frame;

	start_with(TUNNEL_CHECKSUMS);
	for (size_t i = 0; i < RTE_DIM(outers); i++) {
		uint32_t type = RTE_PTYPE_L2_ETHER | RTE_PTYPE_TUNNEL_GRENAT |
				(outers[i].headers.version == 4 ? RTE_PTYPE_L3_IPV4_EXT_UNKNOWN :
								  RTE_PTYPE_L3_IPV6_EXT_UNKNOWN);

		for (size_t j = 0; j < RTE_DIM(inners); j++) {
			frame_ip(&frame, &inners[j].headers);
			frame_wrap(&frame, outers[i].kind, outers[i].headers);
			assert_type_and_flags(&frame, type | inners[j].type,
					      outers[i].flags | inners[j].flags);
		}
		frame_plain(&frame, 60, 0);
		frame_wrap(&frame, outers[i].kind, outers[i].headers);
		if (outers[i].kind != GRE)
			assert_type_and_flags(&frame, type, outers[i].flags);
	}
}

static void
a_tunnel_is_reported_as_udp_without_the_outer_checksum_offload(void **state __rte_unused)
{
	struct frame frame;

	for (int asked = 0; asked <= 1; asked++) {
		start_with(asked ? TUNNEL_CHECKSUMS : RTE_ETH_RX_OFFLOAD_CHECKSUM);
		frame_ip(&frame, &(struct headers){6, IPPROTO_TCP, .bad_l4_checksum = true});
		frame_wrap(&frame, asked ? OTHER_UDP : VXLAN, (struct headers){.version = 4});
		assert_type_and_flags(&frame,
				      RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV4_EXT_UNKNOWN |
					      RTE_PTYPE_L4_UDP,
				      RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD);
		ports_detach_all();
	}
}

static void
a_truncated_tunnel_never_has_a_good_l4_checksum(void **state __rte_unused)
{
	struct frame frame;

	start_with(TUNNEL_CHECKSUMS);
	for (enum tunnel_type kind = VXLAN; kind <= GRE; kind++) {
		frame_ip(&frame, &(struct headers){6, IPPROTO_TCP, .payload_length = 9});
		frame_wrap(&frame, kind, (struct headers){.version = 6});
		while (--frame.length >= PADDED_LENGTH) {
			send_copies(&frame, 1);
			assert_int_not_equal(fields_of(&frame).ol_flags &
						     RTE_MBUF_F_RX_L4_CKSUM_MASK,
					     RTE_MBUF_F_RX_L4_CKSUM_GOOD);
		}
	}
}

static struct rte_flow *
rule_create(const struct rte_flow_item *pattern, const struct rte_flow_action *actions)
{
	return rte_flow_create(receiver, &(struct rte_flow_attr){.ingress = 1}, pattern, actions,
			       &(struct rte_flow_error){0});
}

static void
marks_and_flags_reach_the_packets_of_their_rules_alone(void **state __rte_unused)
{
	const struct rte_flow_action queue = {RTE_FLOW_ACTION_TYPE_QUEUE,
					      &(struct rte_flow_action_queue){0}};
	const struct rte_flow_action mark = {RTE_FLOW_ACTION_TYPE_MARK,
					     &(struct rte_flow_action_mark){0xabcdef}};
	struct frame marked, flagged, other;
	struct rte_flow *rule;

	start_with(0);
	rule = rule_create((struct rte_flow_item[]){ITEM(ETH), ITEM(IPV4), ITEM(END)},
			   (struct rte_flow_action[]){mark, queue, {0}});
	assert_int_equal(rule == NULL, on_mlx4());
	if (on_mlx4())
		return;
	assert_non_null(rule_create(
		(struct rte_flow_item[]){ITEM(ETH), ITEM(IPV6), ITEM(END)},
		(struct rte_flow_action[]){{.type = RTE_FLOW_ACTION_TYPE_FLAG}, queue, {0}}));
	frame_ip(&marked, &(struct headers){.version = 4, .protocol = IPPROTO_UDP});
	frame_ip(&flagged, &(struct headers){.version = 6, .protocol = IPPROTO_UDP});
	frame_plain(&other, 64, 0);
	for (unsigned int run = 1; run <= RUN; run += RUN - 1) {
		send_copies(&marked, run);
		send_copies(&other, run);
		send_copies(&flagged, run);
		for (unsigned int i = 0; i < run; i++) {
			struct rte_mbuf fields = fields_of(&marked);

			assert_int_equal(fields.ol_flags,
					 RTE_MBUF_F_RX_FDIR | RTE_MBUF_F_RX_FDIR_ID);
			assert_int_equal(fields.hash.fdir.hi, 0xabcdef);
		}
		for (unsigned int i = 0; i < run; i++)
			assert_int_equal(fields_of(&other).ol_flags, 0);
		for (unsigned int i = 0; i < run; i++)
			assert_int_equal(fields_of(&flagged).ol_flags, RTE_MBUF_F_RX_FDIR);
	}
}

static void
inner_rss_distributes_one_tunnel_by_its_inner_flows(void **state __rte_unused)
{
	const uint16_t queues[] = {0, 1, 2, 3};
	uint8_t key[40] __rte_aligned(4);
	const struct rte_flow_action_rss rss = {
		.level = 2,
		.types = RTE_ETH_RSS_NONFRAG_IPV4_TCP,
		.key_len = sizeof(key),
		.key = key,
		.queue_num = RTE_DIM(queues),
		.queue = queues,
	};
	uint64_t random = 1;
	struct rte_flow *rule;
	struct frame frame;

	for (size_t i = 0; i < sizeof(key); i++)
		key[i] = random_below(&random, UINT8_MAX);
	pair_start(&(struct settings){.queues = RTE_DIM(queues), .descriptors = 64});
	rule = rule_create(
		(struct rte_flow_item[]){ITEM(ETH), ITEM(IPV4), ITEM(UDP), ITEM(VXLAN), ITEM(END)},
		(struct rte_flow_action[]){{RTE_FLOW_ACTION_TYPE_RSS, &rss}, {0}});
	assert_int_equal(rule == NULL, on_mlx4());
	for (uint32_t flow = 0; rule != NULL && flow < 50; flow++) {
		uint32_t tuple[RTE_THASH_V4_L4_LEN], hash;
		struct rte_mbuf *packet;

		frame_ip(&frame, &(struct headers){4, IPPROTO_TCP, .flow = flow});
		memcpy(tuple,
		       &frame.bytes[RTE_ETHER_HDR_LEN + offsetof(struct rte_ipv4_hdr, src_addr)],
		       sizeof(tuple));
		for (size_t i = 0; i < RTE_DIM(tuple); i++)
			tuple[i] = rte_be_to_cpu_32(tuple[i]);
		hash = rte_softrss(tuple, RTE_DIM(tuple), key);
		frame_wrap(&frame, VXLAN, (struct headers){.version = 4});
		send_copies(&frame, 1);
		assert_int_equal(rte_eth_rx_burst(receiver, hash % RTE_DIM(queues), &packet, 1), 1);
		if (is_offered(RTE_ETH_RX_OFFLOAD_RSS_HASH)) {
			assert_int_equal(packet->ol_flags, RTE_MBUF_F_RX_RSS_HASH);
			assert_int_equal(packet->hash.rss, hash);
			assert_int_equal(packet->packet_type & RTE_PTYPE_INNER_L4_MASK,
					 RTE_PTYPE_INNER_L4_TCP);
		}
		rte_pktmbuf_free(packet);
	}
}

static void
assert_ring_occupancy(int used, int size)
{
	assert_int_equal(rte_eth_rx_descriptor_status(receiver, 0, size), -EINVAL);
	assert_int_equal(rte_eth_rx_descriptor_status(receiver, 0, used), RTE_ETH_RX_DESC_AVAIL);
	for (int offset = 0; offset < used; offset += 1 + used / 3)
		assert_int_equal(rte_eth_rx_descriptor_status(receiver, 0, used - 1 - offset),
				 RTE_ETH_RX_DESC_DONE);
	assert_int_equal(rte_eth_rx_queue_count(receiver, 0), used);
}

static void
descriptor_status_and_count_follow_the_ring(void **state __rte_unused)
{
	const int size = 512, frames = 70;

	/* A frame of the scattering ring has four descriptors. */
	for (int each = 1; each <= 4; each += 3) {
		pair_start(&(struct settings){.conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_SCATTER,
					      .pool = each == 1 ? pool : pool_create(2048, 400)});
		for (int lap = 0; lap < 10; lap++) {
			assert_ring_occupancy(0, size);
			send_plain(1, 64);
			assert_ring_occupancy(each, size);
			send_plain(frames, 100);
			expect_plain(64, 0);
			for (int i = 0; i < frames; i++) {
				assert_ring_occupancy((frames - i) * each, size);
				expect_plain(100, i);
			}
		}
		send_plain(size, 64);
		assert_int_not_equal(rte_eth_rx_descriptor_status(receiver, 0, size - 1),
				     RTE_ETH_RX_DESC_AVAIL);
		assert_int_equal(rte_eth_dev_rx_queue_stop(receiver, 0), 0);
		assert_int_equal(rte_eth_rx_queue_count(receiver, 0), 0);
		assert_int_equal(rte_eth_rx_descriptor_status(receiver, 0, 0),
				 RTE_ETH_RX_DESC_UNAVAIL);
		ports_detach_all();
	}
}

/* Which queue has interrupted, or -1. */
static int
interrupted(int epoll)
{
	struct rte_epoll_event events[2];
	int count;

	step();
	count = rte_epoll_wait(epoll, events, RTE_DIM(events), 0);
	assert_in_range(count, 0, 1);
	return count == 0 ? -1 : (int)(uintptr_t)events[0].epdata.data;
}

/* A real kernel passes a completion event on from a tasklet, some time after the CQE. */
static int
await_interrupt(int epoll)
{
	int queue = interrupted(epoll);

	if (queue < 0 && on_real_kernel())
		WAIT_UNTIL((queue = interrupted(epoll)) >= 0);
	return queue;
}

static int
start_with_interrupts(void)
{
	const struct settings settings = {.conf.intr_conf.rxq = 1, .queues = 2};
	int epoll = epoll_create1(EPOLL_CLOEXEC);

	pair_start(&settings);
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	assert_int_equal(rte_eth_dev_rx_intr_enable(receiver, 0), -EINVAL);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	for (uintptr_t queue = 0; queue < settings.queues; queue++)
		assert_int_equal(rte_eth_dev_rx_intr_ctl_q(receiver, queue, epoll,
							   RTE_INTR_EVENT_ADD, (void *)queue),
				 0);
	return epoll;
}

static void
an_enabled_interrupt_comes_once_for_the_queue_that_receives(void **state __rte_unused)
{
	int epoll = start_with_interrupts();

	send_plain(5, 64);
	assert_int_equal(interrupted(epoll), -1);
	assert_int_equal(drain(receiver, 0), 5);
	/* This is l3fwd-power's sequence. Every third sleep ends without a packet. */
	for (int round = 0; round < 30; round++) {
		for (uint16_t queue = 0; queue < 2; queue++)
			assert_int_equal(rte_eth_dev_rx_intr_enable(receiver, queue), 0);
		assert_int_equal(interrupted(epoll), -1);
		if (round % 3 != 0) {
			send_plain(RUN, 64);
			assert_int_equal(await_interrupt(epoll), 0);
			send_plain(RUN, 64);
			assert_int_equal(interrupted(epoll), -1);
		}
		for (uint16_t queue = 0; queue < 2; queue++)
			assert_int_equal(rte_eth_dev_rx_intr_disable(receiver, queue), 0);
		assert_int_equal(drain(receiver, 0), round % 3 != 0 ? 2 * RUN : 0);
	}
	ports_detach_all();
	close(epoll);
}

static void
enabling_the_interrupt_reports_packets_that_already_wait(void **state __rte_unused)
{
	int epoll = start_with_interrupts();

	send_plain(5, 64);
	for (int left = 5; left > 0; left--) {
		int ret;

		if (left == 2)
			assert_int_equal(rte_eth_rx_queue_count(receiver, 0), left);
		ret = rte_eth_dev_rx_intr_enable(receiver, 0);
		assert_true(ret == -EAGAIN || (ret == 0 && await_interrupt(epoll) == 0));
		rte_pktmbuf_free(receive_one());
	}
	ports_detach_all();
	close(epoll);
}

static void
a_start_that_fails_leaves_no_interrupt_behind(void **state __rte_unused)
{
	pair_start(&(struct settings){.conf.intr_conf.rxq = 1, .queues = 2});
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	for (int skip = 0; skip < 16; skip++) {
		int ret;

		ctl("fail %s any EIO %d", receiver_name(), skip);
		ret = rte_eth_dev_start(receiver);
		ctl("fail %s none", receiver_name());
		if (ret == 0)
			assert_int_equal(rte_eth_dev_stop(receiver), 0);
		assert_int_equal(rte_eth_dev_rx_intr_ctl_q_get_fd(receiver, 0), -1);
		/*
		 * The work queues come next, and libmlx4 leaks 8 bytes for each that it is refused.
		 */
		if (on_mlx4() && logged("cannot create the interrupt of Rx queue 1") > 0)
			break;
	}
	/* A real kernel makes a completion channel without any command that could fail. */
	assert_true(logged(on_real_kernel() ? "cannot create" :
					      "cannot create the interrupt of Rx queue 1") > 0);
}

static void
a_fatal_event_interrupts_a_sleeping_lcore_so_that_it_recovers(void **state __rte_unused)
{
	const int epoll = start_with_interrupts();
	struct rte_epoll_event events[2];

	for (unsigned int round = 1; round <= 2; round++) {
		assert_int_equal(rte_eth_dev_rx_intr_enable(receiver, 0), 0);
		ctl("error-event %s rx %s", receiver_name(), round == 1 ? "queue" : "cq");
		send_plain(1, 64);
		/* The lcore polls only when it is woken. On mlx4 the other queue is rebuilt too. */
		WAIT_UNTIL(rte_epoll_wait(epoll, events, RTE_DIM(events), 0) > 0 &&
			   (drain(receiver, 0), drain(receiver, 1),
			    rte_eth_dev_rx_intr_enable(receiver, 0) == 0));
		assert_true(xstat(receiver, "rx_queue_recoveries") >= round);
		WAIT_UNTIL((drain(receiver, 1), rte_eth_dev_rx_intr_enable(receiver, 1) == 0));
		rte_epoll_wait(epoll, events, RTE_DIM(events), 0);
		send_plain(1, 64);
		assert_int_equal(await_interrupt(epoll), 0);
		assert_int_equal(drain(receiver, 0), 1);
	}
	ports_detach_all();
	close(epoll);
}

SUITE(rx_offloads, TEST(a_fatal_event_interrupts_a_sleeping_lcore_so_that_it_recovers),
      TEST(vlan_tags_are_stripped_while_the_port_is_asked_to),
      TEST(only_the_outer_of_two_tags_is_stripped), TEST(a_kept_crc_is_right_and_is_not_counted),
      TEST(a_kept_crc_needs_room_in_the_mbuf),
      TEST(each_packet_has_its_own_time_on_the_ports_clock),
      TEST(types_and_checksum_flags_cover_the_outer_and_the_inner_packet),
      TEST(a_tunnel_is_reported_as_udp_without_the_outer_checksum_offload),
      TEST(a_truncated_tunnel_never_has_a_good_l4_checksum),
      TEST(marks_and_flags_reach_the_packets_of_their_rules_alone),
      TEST(inner_rss_distributes_one_tunnel_by_its_inner_flows),
      TEST(descriptor_status_and_count_follow_the_ring),
      TEST(an_enabled_interrupt_comes_once_for_the_queue_that_receives),
      TEST(enabling_the_interrupt_reports_packets_that_already_wait),
      TEST(a_start_that_fails_leaves_no_interrupt_behind));
