/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Tx checksums and TSO on IPoIB. The expected datagrams are written byte by byte, with a checksum
 * that shares no code with the driver or with DPDK.
 */

#include <rte_errno.h>
#include <rte_ip.h>

#include "ipoib_peer.h"

#define MTU 2044
#define MAX_PAYLOAD 400000
#define MAX_SEGMENTS 192
#define FIRST_SEQUENCE 0xfffff000U
#define FIRST_ID 0xfffeU
#define FIN_PSH 0x09
#define ACK 0x10
#define CWR 0x80
#define ALL_OFFLOADS \
	(RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | \
	 RTE_ETH_TX_OFFLOAD_TCP_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM | \
	 RTE_ETH_TX_OFFLOAD_OUTER_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_OUTER_UDP_CKSUM | \
	 RTE_ETH_TX_OFFLOAD_TCP_TSO)

struct job {
	bool ipv6;
	bool udp;
	uint8_t ip_options; /* in units of 8 bytes */
	uint8_t tcp_options; /* in units of 4 bytes */
	uint32_t payload;
	uint16_t mss; /* 0 without TSO */
	uint16_t first_mbuf; /* The lengths of the mbufs, or 0 for full ones. */
	uint16_t other_mbufs;
};

static uint8_t payload[MAX_PAYLOAD];
static const struct rte_ether_addr peer_mac = {{2, 0, 0, 0, 0, 9}};
static uint16_t port;

static uint32_t
l3_length(const struct job *job)
{
	return (job->ipv6 ? 40 : 20) + 8 * job->ip_options;
}

static uint32_t
l4_length(const struct job *job)
{
	return job->udp ? 8 : 20 + 4 * job->tcp_options;
}

static uint32_t
segments_of(const struct job *job)
{
	return job->mss != 0 && job->payload != 0 ? (job->payload + job->mss - 1) / job->mss : 1;
}

static uint32_t
add_bytes(uint32_t sum, const uint8_t *bytes, uint32_t length)
{
	for (uint32_t i = 0; i < length; i++)
		sum += i % 2 == 0 ? bytes[i] << 8 : bytes[i];
	return sum;
}

static void
set_checksum(uint8_t *field, uint32_t sum)
{
	while (sum > UINT16_MAX)
		sum = (sum >> 16) + (sum & UINT16_MAX);
	field[0] = ~sum >> 8;
	field[1] = ~sum;
}

/* Append the headers of the nth segment, with `size` bytes of payload and wrong checksums. */
static void
put_headers(struct frame *frame, const struct job *job, uint32_t n, uint32_t size, uint8_t flags)
{
	const uint16_t length = l3_length(job) + l4_length(job) + size - (job->ipv6 ? 40 : 0);
	const uint8_t protocol = job->udp ? IPPROTO_UDP : IPPROTO_TCP;
	const uint32_t sequence = FIRST_SEQUENCE + n * job->mss;
	const uint16_t id = FIRST_ID + n;

	if (job->ipv6) {
		PUT(frame, 0x60, 0, 0, 0, length >> 8, length,
		    job->ip_options > 0 ? IPPROTO_DSTOPTS : protocol, 63);
		PUT(frame, 0xfd, [15] = 1, 0xfd, [31] = 9);
		for (unsigned int left = job->ip_options; left > 0; left--)
			PUT(frame, left > 1 ? IPPROTO_DSTOPTS : protocol, 0, 1, 4, 0, 0, 0, 0);
	} else {
		PUT(frame, 0x45 + 2 * job->ip_options, 0, length >> 8, length, id >> 8, id, 0x40,
		    0);
		PUT(frame, 64, protocol, 0xba, 0xd0, 192, 0, 2, 1, 192, 0, 2, 9);
		for (unsigned int i = 0; i < job->ip_options; i++)
			PUT(frame, 1, 1, 1, 1, 1, 1, 1, 1);
	}
	PUT(frame, 0x12, 0x34, 0, 9);
	if (job->udp) {
		PUT(frame, (8 + size) >> 8, 8 + size, 0xba, 0xd1);
		return;
	}
	PUT(frame, sequence >> 24, sequence >> 16, sequence >> 8, sequence, 0, 0, 0, 7);
	PUT(frame, (5 + job->tcp_options) << 4, flags, 0x10, 0, 0xba, 0xd2, 0, 0);
	for (unsigned int i = 0; i < job->tcp_options; i++)
		PUT(frame, 1, 1, 1, 1);
}

static void
segment_of(const struct job *job, uint32_t n, struct frame *datagram)
{
	const bool last = n + 1 == segments_of(job);
	const uint32_t size = last ? job->payload - n * job->mss : job->mss;
	const uint32_t length = l4_length(job) + size;
	uint8_t *ip = &datagram->bytes[4];
	uint8_t *l4 = ip + l3_length(job);
	uint8_t *field = l4 + (job->udp ? 6 : 16);
	uint32_t sum = length + (job->udp ? IPPROTO_UDP : IPPROTO_TCP);

	start_datagram(datagram, job->ipv6 ? TYPE_IPV6 : TYPE_IPV4);
	put_headers(datagram, job, n, size, ACK | (n == 0 ? CWR : 0) | (last ? FIN_PSH : 0));
	put(datagram, &payload[n * job->mss], size);
	memset(field, 0, 2);
	sum = job->ipv6 ? add_bytes(sum, ip + 8, 32) : add_bytes(sum, ip + 12, 8);
	set_checksum(field, add_bytes(sum, l4, length));
	if (job->udp && field[0] == 0 && field[1] == 0)
		memset(field, 0xff, 2);
	if (!job->ipv6) {
		memset(ip + 10, 0, 2);
		set_checksum(ip + 10, add_bytes(0, ip, l3_length(job)));
	}
}

/* Returns the job's frame, which is valid until the next call. */
static const uint8_t *
bytes_of(const struct job *job, uint32_t *length)
{
	static uint8_t bytes[MAX_PAYLOAD + 256];
	struct frame headers;

	start_frame(&headers, &peer_mac, &own_mac, job->ipv6 ? TYPE_IPV6 : TYPE_IPV4);
	put_headers(&headers, job, 0, job->payload, ACK | CWR | FIN_PSH);
	memcpy(mempcpy(bytes, headers.bytes, headers.length), payload, job->payload);
	*length = headers.length + job->payload;
	return bytes;
}

static struct rte_mbuf *
packet_for(const struct job *job)
{
	struct rte_mbuf *packet = NULL;
	uint32_t length;
	const uint8_t *bytes = bytes_of(job, &length);

	for (uint32_t done = 0, part; packet == NULL || done < length; done += part) {
		struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);

		assert_non_null(mbuf);
		part = (done == 0 ? job->first_mbuf : job->other_mbufs) ?: 2048;
		part = RTE_MIN(part, length - done);
		memcpy(rte_pktmbuf_append(mbuf, part), bytes + done, part);
		if (packet == NULL)
			packet = mbuf;
		else
			assert_int_equal(rte_pktmbuf_chain(packet, mbuf), 0);
	}
	packet->l2_len = RTE_ETHER_HDR_LEN;
	packet->l3_len = l3_length(job);
	packet->l4_len = l4_length(job);
	packet->tso_segsz = job->mss;
	packet->ol_flags =
		job->ipv6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;
	packet->ol_flags |= job->mss != 0 ? RTE_MBUF_F_TX_TCP_SEG :
			    job->udp	  ? RTE_MBUF_F_TX_UDP_CKSUM :
					    RTE_MBUF_F_TX_TCP_CKSUM;
	return packet;
}

static void
expect_job(const struct job *job)
{
	struct frame datagram;

	for (uint32_t n = 0; n < segments_of(job); n++) {
		segment_of(job, n, &datagram);
		peer_expect(&datagram);
	}
}

/* Send a packet that stays shared, and check its datagrams, its counts and that it is unchanged. */
static void
run_job(const struct job *job)
{
	static uint8_t copy[MAX_PAYLOAD + 256];
	const uint32_t headers = RTE_ETHER_HDR_LEN + l3_length(job) + l4_length(job);
	const struct rte_eth_stats before = stats_of(port);
	struct rte_mbuf *packet = packet_for(job);
	const uint8_t *bytes;
	uint32_t length;

	assert_int_equal(rte_eth_tx_prepare(port, 0, &packet, 1), 1);
	rte_pktmbuf_refcnt_update(packet, 1);
	transmit(port, 0, packet);
	expect_job(job);
	assert_int_equal(stats_of(port).opackets - before.opackets, segments_of(job));
	assert_int_equal(stats_of(port).obytes - before.obytes,
			 segments_of(job) * headers + job->payload);
	assert_in_range(rte_eth_tx_done_cleanup(port, 0, 0), 0, 1);
	assert_int_equal(rte_mbuf_refcnt_read(packet), 1);
	bytes = bytes_of(job, &length);
	assert_int_equal(packet->pkt_len, length);
	assert_memory_equal(rte_pktmbuf_read(packet, 0, length, copy), bytes, length);
	rte_pktmbuf_free(packet);
}

static void
add_peer(void)
{
	assert_int_equal(rte_pmd_ibex_neighbor_add(port, &peer_mac, &peer_address, NULL), 0);
}

/* Afterwards, the path to the peer is ready. */
static void
start_on(const char *other_device, uint16_t descriptors, uint64_t offloads)
{
	const struct settings settings = {.conf.txmode.offloads = offloads,
					  .descriptors = descriptors,
					  .pool = descriptors > 512 ? pool_create(32767, 2048) :
								      pool};
	uint64_t random = 1;

	for (size_t i = 0; i < sizeof(payload); i++)
		payload[i] = random_below(&random, 256);
	ipoib_start("", &settings);
	port = other_device != NULL ? ipoib_port_start(other_device, &settings) : receiver;
	add_peer();
	transmit_udp(port, &peer_mac, 60, 0);
	peer_expect_udp(60, 0);
	/* This takes the port's lock, and so outlasts the control thread's pass. */
	command_output("neighbors", port);
	rte_eth_tx_done_cleanup(port, 0, 0);
}

static struct job
random_job(uint64_t *random, bool tso)
{
	struct job job = {
		.ipv6 = random_below(random, 2),
		.udp = !tso && random_below(random, 2),
		.ip_options = random_below(random, 2) * random_below(random, 6),
		.tcp_options = random_below(random, 2) * random_below(random, 11),
		.first_mbuf = random_below(random, 2) * random_below(random, 150),
		.other_mbufs = random_below(random, 2) * (500 + random_below(random, 1500)),
	};
	const uint32_t most = MTU - l3_length(&job) - l4_length(&job);

	job.payload = random_below(random, 1 + (random_below(random, 2) ? most : 20));
	if (!tso)
		return job;
	job.mss = random_below(random, 4) == 0 ? most : 1 + random_below(random, most);
	if (random_below(random, 4) != 0)
		job.payload = random_below(random, RTE_MIN(65536, MAX_SEGMENTS * job.mss));
	job.payload = RTE_MIN(job.payload, (uint32_t)MAX_SEGMENTS * job.mss);
	return job;
}

static void
run_random_jobs(unsigned int count, bool tso)
{
	uint64_t random = count;

	while (count-- > 0) {
		const struct job job = random_job(&random, tso);

		run_job(&job);
	}
}

static void
checksums_are_written_into_a_copy(void **state __rte_unused)
{
	start_on(NULL, 64, ALL_OFFLOADS);
	run_random_jobs(5000, false);
}

/* A payload that equals the checksum without it makes the checksum 0, which UDP must not send. */
static void
padding_is_not_summed_and_udp_sends_no_zero(void **state __rte_unused)
{
	struct job job = {.udp = true, .payload = 2};
	struct frame datagram;

	start_on(NULL, 64, ALL_OFFLOADS);
	memset(payload, 0, 2);
	segment_of(&job, 0, &datagram);
	memcpy(payload, &datagram.bytes[4 + 20 + 6], 2);
	segment_of(&job, 0, &datagram);
	assert_int_equal(datagram.bytes[4 + 20 + 6] & datagram.bytes[4 + 20 + 7], 0xff);
	PUT(&datagram, 1, 2, 3);
	for (; job.first_mbuf <= 30; job.first_mbuf += 30) {
		struct rte_mbuf *packet = packet_for(&job);

		memcpy(rte_pktmbuf_append(packet, 3), (const uint8_t[]){1, 2, 3}, 3);
		transmit(port, 0, packet);
		peer_expect(&datagram);
	}
}

static void
tso_works_on_the_smallest_ring(void **state __rte_unused)
{
	start_on(NULL, 64, ALL_OFFLOADS);
	run_random_jobs(300, true);
	/* These have the most segments, with the longest headers, and with the most mbufs. */
	run_job(&(struct job){true, false, 9, 10, MAX_SEGMENTS * 1700, 1700, 0, 2047});
	run_job(&(struct job){.payload = MAX_SEGMENTS, .mss = 1});
}

static void
tso_works_on_the_largest_ring(void **state __rte_unused)
{
	struct rte_eth_dev_info info;

	start_on(NULL, 8192, RTE_ETH_TX_OFFLOAD_TCP_TSO | RTE_ETH_TX_OFFLOAD_MULTI_SEGS);
	assert_int_equal(rte_eth_dev_info_get(port, &info), 0);
	assert_int_equal(rte_eth_dev_stop(port), 0);
	assert_int_equal(rte_eth_tx_queue_setup(port, 0, info.tx_desc_lim.nb_max, 0, NULL), 0);
	assert_int_equal(rte_eth_dev_start(port), 0);
	await_link(port, true);
	run_random_jobs(400, true);
}

static void
the_longest_chains_that_the_port_reports_are_sent(void **state __rte_unused)
{
	struct rte_eth_dev_info info;
	struct job job = {.tcp_options = 10, .first_mbuf = 14 + 20 + 60 + 1};

	start_on(NULL, 64, ALL_OFFLOADS);
	assert_int_equal(rte_eth_dev_info_get(port, &info), 0);
	for (job.other_mbufs = 1; job.other_mbufs < 70; job.other_mbufs += 17) {
		job.mss = 0;
		job.payload = 1 + (info.tx_desc_lim.nb_mtu_seg_max - 1) * job.other_mbufs;
		run_job(&job);
		job.payload = 1 + (info.tx_desc_lim.nb_seg_max - 1) * job.other_mbufs;
		for (job.mss = 100; job.mss < 1900; job.mss += 99)
			run_job(&job);
	}
}

/* The adapter sends nothing between the bursts, so they fill the ring. */
static void
a_full_ring_takes_a_packet_whole_or_not_at_all(void **state __rte_unused)
{
	struct rte_mbuf *packets[100];
	struct job jobs[RTE_DIM(packets)];
	unsigned int bursts = 0;
	uint64_t random = 5;

	start_on(NULL, 64, ALL_OFFLOADS);
	for (size_t i = 0; i < RTE_DIM(packets); i++) {
		jobs[i] = random_job(&random, random_below(&random, 2));
		jobs[i].other_mbufs = 0;
		packets[i] = packet_for(&jobs[i]);
	}
	for (size_t done = 0; done < RTE_DIM(packets); bursts++) {
		uint16_t taken = rte_eth_tx_burst(port, 0, &packets[done], RTE_DIM(packets) - done);

		assert_int_not_equal(taken, 0);
		for (; taken > 0; taken--)
			expect_job(&jobs[done++]);
		peer_expect_nothing();
	}
	assert_true(bursts > 2);
	assert_int_equal(stats_of(port).oerrors, 0);
}

static void
offloads_are_done_for_a_packet_that_waits_for_its_path(void **state __rte_unused)
{
	static const struct job jobs[] = {
		{.udp = true, .payload = 101},
		{.ipv6 = true, .payload = 1984, .first_mbuf = 31},
		{.payload = 65000, .mss = 1993, .tcp_options = 2},
		{.ipv6 = true, .payload = MAX_SEGMENTS * 333, .mss = 333},
	};

	start_on(NULL, 64, ALL_OFFLOADS);
	for (size_t i = 0; i < RTE_DIM(jobs); i++) {
		struct rte_mbuf *packet = packet_for(&jobs[i]);
		const uint64_t before = stats_of(port).opackets;

		ctl("drop-mads mlx5_4 all sa");
		assert_int_equal(rte_pmd_ibex_neighbor_delete(port, &peer_mac, NULL), 0);
		add_peer();
		transmit(port, 0, packet);
		peer_expect_nothing();
		ctl("drop-mads mlx5_4 0");
		expect_job(&jobs[i]);
		assert_int_equal(stats_of(port).opackets - before, segments_of(&jobs[i]));
	}
	assert_int_equal(stats_of(port).oerrors, 0);
}

/* The translation appends a client identifier, and adjusts the checksums that it finds. */
static void
dhcp_is_translated_after_its_checksums_are_written(void **state __rte_unused)
{
	struct frame udp = {0}, frame, datagram;
	struct rte_mbuf *packet;

	start_on(NULL, 64, ALL_OFFLOADS);
	PUT(&udp, 0, 68, 0, 67, 0, 8 + 244, 0, 0, 1, 1, 6, 0, 1, 2, 3, 4, [36] = 2, [41] = 1);
	PUT(&udp, [10 + 192] = 99, 130, 83, 99, 53, 1, 1, 255);
	start_frame(&frame, &broadcast_mac, &own_mac, TYPE_IPV4);
	put_ipv4(&frame, broadcast_mac.addr_bytes, IPPROTO_UDP, &udp);
	frame.bytes[RTE_ETHER_HDR_LEN + 10] ^= 1;
	frame.bytes[RTE_ETHER_HDR_LEN + 26] ^= 1;
	packet = packet_of(&frame);
	packet->l2_len = RTE_ETHER_HDR_LEN;
	packet->l3_len = 20;
	packet->ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_UDP_CKSUM;
	transmit(port, 0, packet);

	udp.length = 0;
	PUT(&udp, 0, 68, 0, 67, 1, 8 + 244 + 19 - 256, 0, 0, 1, 32, 0, 0, 1, 2, 3, 4, 0, 0, 0x80);
	PUT(&udp, [25 + 192 + 8] = 99, 130, 83, 99, 53, 1, 1, 61, 17, 255, 0, 0, 0, 1, 0, 3, 0, 32);
	put(&udp, &own_address.gid.raw[8], 8);
	PUT(&udp, 255);
	start_datagram(&datagram, TYPE_IPV4);
	put_ipv4(&datagram, broadcast_mac.addr_bytes, IPPROTO_UDP, &udp);
	peer_expect(&datagram);
}

static void
send_tunnel(void)
{
	struct headers inner = {6, IPPROTO_TCP, .payload_length = 501};
	struct headers outer = {.version = 4};
	struct frame frame, datagram;
	struct rte_mbuf *packet;

	frame_ip(&frame, &inner);
	frame_wrap(&frame, VXLAN, outer);
	start_datagram(&datagram, TYPE_IPV4);
	put(&datagram, &frame.bytes[RTE_ETHER_HDR_LEN], frame.length - RTE_ETHER_HDR_LEN);
	inner.bad_l4_checksum = outer.bad_ip_checksum = outer.bad_l4_checksum = true;
	frame_ip(&frame, &inner);
	frame_wrap(&frame, VXLAN, outer);
	memcpy(frame.bytes, &peer_mac, sizeof(peer_mac));
	packet = packet_of(&frame);
	packet->tx_offload = rte_mbuf_tx_offload(8 + 8 + 14, 40, 20, 0, 20, 14, 0);
	packet->ol_flags = RTE_MBUF_F_TX_TUNNEL_VXLAN | RTE_MBUF_F_TX_OUTER_IPV4 |
			   RTE_MBUF_F_TX_OUTER_IP_CKSUM | RTE_MBUF_F_TX_OUTER_UDP_CKSUM |
			   RTE_MBUF_F_TX_IPV6 | RTE_MBUF_F_TX_TCP_CKSUM;
	transmit(port, 0, packet);
	peer_expect(&datagram);
}

static void
a_tunnel_gets_its_inner_and_outer_checksums(void **state __rte_unused)
{
	start_on(NULL, 64, ALL_OFFLOADS);
	send_tunnel();
}

/* Send a burst in which one packet has only these flags. It must arrive as `expected`. */
static void
send_among_plain(uint64_t flags, const struct job *job, const struct frame *expected)
{
	struct rte_mbuf *packets[8];

	for (size_t odd = 0; odd < RTE_DIM(packets); odd++) {
		for (size_t i = 0; i < RTE_DIM(packets); i++)
			packets[i] = i == odd ? packet_for(job) : packet_udp(&peer_mac, 60, i);
		packets[odd]->ol_flags = RTE_MBUF_F_TX_IPV4 | flags;
		assert_int_equal(rte_eth_tx_burst(port, 0, packets, 8), 8);
		for (size_t i = 0; i < RTE_DIM(packets); i++)
			if (i == odd)
				peer_expect(expected);
			else
				peer_expect_udp(60, i);
	}
}

static void
only_what_both_the_port_and_the_packet_ask_for_is_written(void **state __rte_unused)
{
	const struct job job = {.payload = 33};
	struct frame datagram;

	start_on(NULL, 64, RTE_ETH_TX_OFFLOAD_IPV4_CKSUM);
	segment_of(&job, 0, &datagram);
	memcpy(&datagram.bytes[4 + 20 + 16], (const uint8_t[]){0xba, 0xd2}, 2);
	send_among_plain(RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_TCP_CKSUM, &job, &datagram);
	memcpy(&datagram.bytes[4 + 10], (const uint8_t[]){0xba, 0xd0}, 2);
	send_among_plain(RTE_MBUF_F_TX_TCP_CKSUM, &job, &datagram);
}

/* The adapter cannot write an L4 checksum alone, so a mended IP checksum shows who did the work. */
static void
a_connectx3_writes_the_checksums_of_ipv4(void **state __rte_unused)
{
	const struct job job = {.payload = 33};
	struct frame datagram;

	SKIP_ON_REAL_KERNEL();
	if (strcmp(getenv("IBEX_TEST_DATAPATH") ?: "", "direct") == 0)
		skip();
	start_on("dev=mlx4_0,port=1", 64, ALL_OFFLOADS);
	segment_of(&job, 0, &datagram);
	send_among_plain(RTE_MBUF_F_TX_TCP_CKSUM, &job, &datagram);
	run_random_jobs(300, false);
	run_random_jobs(100, true);
	send_tunnel();
}

static void
assert_refused(struct rte_mbuf *packet, int error, const char *counter)
{
	const uint64_t before = xstat(port, counter);

	assert_int_equal(rte_eth_tx_prepare(port, 0, &packet, 1), 0);
	assert_int_equal(rte_errno, error);
	assert_int_equal(rte_eth_tx_burst(port, 0, &packet, 1), 1);
	assert_int_equal(xstat(port, counter), before + 1);
	peer_expect_nothing();
}

static void
what_prepare_refuses_is_dropped_and_counted(void **state __rte_unused)
{
	const struct job tso = {.payload = 5000, .mss = 1000};
	struct rte_mbuf *packet;

	start_on(NULL, 64, ALL_OFFLOADS);
	assert_refused(packet_for(&(struct job){.payload = 5000, .mss = MTU - 39}), EINVAL,
		       "tx_too_long_errors");
	assert_refused(packet_for(&(struct job){.payload = MAX_SEGMENTS * 10 + 1, .mss = 10}),
		       EINVAL, "tx_too_long_errors");
	assert_refused(packet_for(&(struct job){.payload = MTU - 39}), EINVAL,
		       "tx_too_long_errors");
	assert_refused(packet_for(&(struct job){
			       .payload = 1601, .mss = 99, .first_mbuf = 54, .other_mbufs = 10}),
		       EINVAL, "tx_bad_chain_errors");
	packet = packet_for(&tso);
	packet->tso_segsz = 0;
	assert_refused(packet, EINVAL, "tx_bad_offload_errors");
	packet = packet_for(&tso);
	packet->l4_len = 0;
	assert_refused(packet, EINVAL, "tx_bad_offload_errors");
	packet = packet_for(&tso);
	packet->ol_flags |= RTE_MBUF_F_TX_TUNNEL_VXLAN | RTE_MBUF_F_TX_OUTER_IPV4;
	assert_refused(packet, EINVAL, "tx_bad_offload_errors");
	packet = packet_for(&(struct job){.payload = 10});
	packet->l3_len = 200;
	assert_refused(packet, EINVAL, "tx_bad_offload_errors");
	packet = packet_for(&(struct job){.payload = 10});
	packet->ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_SCTP_CKSUM;
	assert_refused(packet, ENOTSUP, "tx_bad_offload_errors");
}

/* The end of the test checks that no mbuf is left. */
static void
an_error_or_a_stop_amid_segments_loses_no_mbuf(void **state __rte_unused)
{
	const struct job job = {.payload = 60000, .mss = 600};
	struct rte_mbuf *packet;

	start_on(NULL, 64, ALL_OFFLOADS);
	ctl("error-cqe mlx5_2 tx");
	transmit(port, 0, packet_for(&job));
	WAIT_UNTIL((rte_eth_tx_burst(port, 0, NULL, 0), step(),
		    xstat(port, "tx_queue_recoveries") == 1));
	assert_int_not_equal(xstat(port, "tx_completion_errors"), 0);
	peer_expect_nothing();
	run_job(&job);
	packet = packet_for(&job);
	assert_int_equal(rte_eth_tx_burst(port, 0, &packet, 1), 1);
	assert_int_equal(rte_eth_dev_stop(port), 0);
}

SUITE(ipoib_offloads, IPOIB_TEST(checksums_are_written_into_a_copy),
      IPOIB_TEST(padding_is_not_summed_and_udp_sends_no_zero),
      IPOIB_TEST(tso_works_on_the_smallest_ring), IPOIB_TEST(tso_works_on_the_largest_ring),
      IPOIB_TEST(the_longest_chains_that_the_port_reports_are_sent),
      IPOIB_TEST(a_full_ring_takes_a_packet_whole_or_not_at_all),
      IPOIB_TEST(offloads_are_done_for_a_packet_that_waits_for_its_path),
      IPOIB_TEST(dhcp_is_translated_after_its_checksums_are_written),
      IPOIB_TEST(a_tunnel_gets_its_inner_and_outer_checksums),
      IPOIB_TEST(only_what_both_the_port_and_the_packet_ask_for_is_written),
      IPOIB_TEST(a_connectx3_writes_the_checksums_of_ipv4),
      IPOIB_TEST(what_prepare_refuses_is_dropped_and_counted),
      IPOIB_TEST(an_error_or_a_stop_amid_segments_loses_no_mbuf));
