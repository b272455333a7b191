/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Tx offloads. The expected checksums come from DPDK's own functions. */

#include <rte_errno.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "harness.h"

#define TCI 0x2007
#define MSS 500
#define RUN 40
#define TSO_OFFLOADS (RTE_ETH_TX_OFFLOAD_TCP_TSO | RTE_ETH_TX_OFFLOAD_VXLAN_TNL_TSO)

struct job {
	struct headers inner;
	enum tunnel_type tunnel;
	struct headers outer;
	bool tag;
	bool segment;
};

static uint64_t offered;

/* Start with every Tx offload except fast free, which forbids shared mbufs. */
static void
start_with(const char *devargs)
{
	struct settings settings = {.descriptors = 128};
	struct rte_eth_dev_info info;
	char all[64];

	pair_start(&(struct settings){0});
	assert_int_equal(rte_eth_dev_info_get(sender, &info), 0);
	offered = info.tx_offload_capa;
	if (!on_mlx4()) {
		port_detach(sender);
		snprintf(all, sizeof(all), "dev=mlx5_0%s", devargs);
		sender = port_open(all);
	}
	assert_int_equal(rte_eth_dev_stop(sender), 0);
	settings.conf.txmode.offloads = offered & ~RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
	port_configure(sender, &settings);
	assert_int_equal(rte_eth_dev_start(sender), 0);
}

static uint32_t
ip_length(const struct headers *headers)
{
	return headers->version == 4 ? sizeof(struct rte_ipv4_hdr) : sizeof(struct rte_ipv6_hdr);
}

static bool
has_outer_udp(const struct job *job)
{
	return job->tunnel == VXLAN || job->tunnel == GENEVE || job->tunnel == OTHER_UDP;
}

static uint64_t
tunnel_flags(const struct job *job)
{
	static const uint64_t flags_of_type[] = {
		[VXLAN] = RTE_MBUF_F_TX_TUNNEL_VXLAN, [GENEVE] = RTE_MBUF_F_TX_TUNNEL_GENEVE,
		[NVGRE] = RTE_MBUF_F_TX_TUNNEL_GRE,   [GRE] = RTE_MBUF_F_TX_TUNNEL_GRE,
		[IP_IN_IP] = RTE_MBUF_F_TX_TUNNEL_IP, [OTHER_UDP] = RTE_MBUF_F_TX_TUNNEL_UDP,
	};
	uint64_t flags = flags_of_type[job->tunnel];

	if (has_outer_udp(job) && !job->outer.no_l4_checksum)
		flags |= RTE_MBUF_F_TX_OUTER_UDP_CKSUM;
	if (job->outer.version == 6)
		return flags | RTE_MBUF_F_TX_OUTER_IPV6;
	return flags | RTE_MBUF_F_TX_OUTER_IPV4 | RTE_MBUF_F_TX_OUTER_IP_CKSUM;
}

/* Every checksum that is asked for is wrong in the packet. `first` is its first mbuf's length. */
static struct rte_mbuf *
packet_for(struct job job, uint16_t first)
{
	const bool tcp = job.inner.protocol == IPPROTO_TCP;
	struct rte_mbuf *packet;
	struct frame frame;
	uint32_t growth;

	job.inner.bad_ip_checksum = job.inner.bad_l4_checksum = true;
	job.outer.bad_ip_checksum = job.outer.bad_l4_checksum = true;
	frame_ip(&frame, &job.inner);
	growth = frame_wrap(&frame, job.tunnel, job.outer);
	packet = packet_segmented(pool, &frame, &first, first > 0);
	packet->l2_len = RTE_ETHER_HDR_LEN + growth;
	packet->l3_len = ip_length(&job.inner);
	packet->l4_len = tcp ? sizeof(struct rte_tcp_hdr) : sizeof(struct rte_udp_hdr);
	packet->ol_flags = tcp ? RTE_MBUF_F_TX_TCP_CKSUM : RTE_MBUF_F_TX_UDP_CKSUM;
	packet->ol_flags |= job.inner.version == 4 ? RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM :
						     RTE_MBUF_F_TX_IPV6;
	if (job.tunnel != NO_TUNNEL) {
		packet->outer_l2_len = RTE_ETHER_HDR_LEN;
		packet->outer_l3_len = ip_length(&job.outer);
		packet->l2_len -= packet->outer_l2_len + packet->outer_l3_len;
		packet->ol_flags |= tunnel_flags(&job);
	}
	packet->vlan_tci = TCI;
	packet->tso_segsz = MSS;
	packet->ol_flags |=
		(job.tag ? RTE_MBUF_F_TX_VLAN : 0) | (job.segment ? RTE_MBUF_F_TX_TCP_SEG : 0);
	return packet;
}

static void
frame_for(const struct job *job, struct frame *frame)
{
	frame_ip(frame, &job->inner);
	frame_wrap(frame, job->tunnel, job->outer);
	if (job->tag)
		frame_tag(frame, TCI);
}

static struct job
random_job(uint64_t *random)
{
	return (struct job){
		.inner = {random_below(random, 2) ? 4 : 6,
			  random_below(random, 2) ? IPPROTO_TCP : IPPROTO_UDP,
			  .flow = random_below(random, UINT32_MAX),
			  .payload_length = random_below(random, 2) ? random_below(random, 60) :
								      random_below(random, 1300)},
		.tunnel = random_below(random, 2) ? random_below(random, TUNNEL_TYPES) : NO_TUNNEL,
		.outer = {random_below(random, 2) ? 4 : 6,
			  .no_l4_checksum = random_below(random, 2)},
		.tag = random_below(random, 2),
	};
}

static uint16_t
random_cut(uint64_t *random)
{
	return random_below(random, 3) == 0 ? 1 + random_below(random, 200) : 0;
}

/* Consecutive packets with the same offloads are batched, and each change ends a batch. */
static void
send_random_jobs(void)
{
	const struct rte_eth_stats before = stats_of(sender);
	uint64_t random = 1, bytes = 0;
	const unsigned int rounds = 100;

	for (unsigned int round = 0; round < rounds; round++) {
		struct rte_mbuf *packets[RUN];
		struct job jobs[RUN];
		struct frame frame;

		for (unsigned int i = 0; i < RUN; i++) {
			jobs[i] = i == 0 || random_below(&random, 4) == 0 ? random_job(&random) :
									    jobs[i - 1];
			jobs[i].inner.flow++;
			packets[i] = packet_for(jobs[i], round % 2 ? random_cut(&random) : 0);
		}
		assert_int_equal(rte_eth_tx_prepare(sender, 0, packets, RUN), RUN);
		send_all(packets, RUN);
		for (unsigned int i = 0; i < RUN; i++) {
			frame_for(&jobs[i], &frame);
			expect_frame(&frame);
			bytes += frame.length;
		}
	}
	assert_int_equal(stats_of(sender).opackets - before.opackets, rounds * RUN);
	assert_int_equal(stats_of(sender).obytes - before.obytes, bytes);
}

static void
checksums_and_tags_are_right_in_any_mix(void **state __rte_unused)
{
	start_with("");
	send_random_jobs();
}

/* An inlined frame is copied into its WQE, so a change of the mbuf after the burst is not sent. */
static bool
is_inlined(uint32_t length)
{
	struct rte_mbuf *packet = packet_plain(length, 0), *received;
	uint8_t *last = rte_pktmbuf_mtod_offset(packet, uint8_t *, length - 1);
	const uint8_t original = *last;
	bool is_unchanged;

	rte_mbuf_refcnt_update(packet, 1);
	assert_int_equal(rte_eth_tx_burst(sender, 0, &packet, 1), 1);
	*last = ~original;
	step();
	received = receive_one();
	is_unchanged = *rte_pktmbuf_mtod_offset(received, uint8_t *, length - 1) == original;
	rte_pktmbuf_free(received);
	rte_pktmbuf_free(packet);
	return is_unchanged;
}

static void
checksums_and_tags_are_right_when_small_packets_are_inlined(void **state __rte_unused)
{
	start_with(",tx_inline=128");
	assert_int_equal(is_inlined(128), !on_mlx4());
	assert_false(is_inlined(129));
	send_random_jobs();
	for (uint32_t length = RTE_ETHER_HDR_LEN; length < 200; length++) {
		send_plain(3, length);
		for (unsigned int i = 0; i < 3; i++)
			expect_plain(length, i);
	}
}

static void
a_shared_mbuf_keeps_its_bytes(void **state __rte_unused)
{
	const struct job job = {
		{4, IPPROTO_TCP, .payload_length = 99}, VXLAN, {.version = 4}, .tag = true};
	struct rte_mbuf *packet, *twin = packet_for(job, 0);
	struct frame frame;

	start_with("");
	packet = packet_for(job, 0);
	rte_mbuf_refcnt_update(packet, 1);
	send_one(packet);
	frame_for(&job, &frame);
	expect_frame(&frame);
	assert_int_equal(packet->data_len, twin->data_len);
	assert_memory_equal(rte_pktmbuf_mtod(packet, void *), rte_pktmbuf_mtod(twin, void *),
			    twin->data_len);
	rte_pktmbuf_free(packet);
	rte_pktmbuf_free(twin);
}

/* Assert that the length and checksums of the IP packet at `offset` fit this frame. */
static void
assert_ip_fits(const uint8_t *bytes, uint32_t length, uint32_t offset, uint8_t version, bool tcp)
{
	union {
		struct rte_ipv4_hdr v4;
		struct rte_ipv6_hdr v6;
		uint8_t bytes[MAX_FRAME];
	} ip;

	memcpy(ip.bytes, bytes + offset, length - offset);
	if (version == 4) {
		assert_int_equal(rte_be_to_cpu_16(ip.v4.total_length), length - offset);
		assert_int_equal(rte_raw_cksum(&ip.v4, sizeof(ip.v4)), UINT16_MAX);
		assert_true(!tcp || rte_ipv4_udptcp_cksum_verify(&ip.v4, &ip.v4 + 1) == 0);
	} else {
		assert_int_equal(rte_be_to_cpu_16(ip.v6.payload_len),
				 length - offset - sizeof(ip.v6));
		assert_true(!tcp || rte_ipv6_udptcp_cksum_verify(&ip.v6, &ip.v6 + 1) == 0);
	}
}

static uint32_t
sequence_number(const uint8_t *header)
{
	struct rte_tcp_hdr tcp;

	memcpy(&tcp, header, sizeof(tcp));
	return rte_be_to_cpu_32(tcp.sent_seq);
}

static void
expect_segments(const struct job *job)
{
	const uint32_t payload = job->inner.payload_length;
	struct frame whole;
	uint32_t header, l4;

	frame_for(job, &whole);
	header = whole.length - payload;
	l4 = header - sizeof(struct rte_tcp_hdr);
	for (uint32_t done = 0; done < payload; done += MSS) {
		const uint32_t length = header + RTE_MIN(payload - done, (uint32_t)MSS);
		struct rte_mbuf *packet = receive_one();
		const uint8_t *bytes = rte_pktmbuf_mtod(packet, const uint8_t *);
		const uint32_t l2 = RTE_ETHER_HDR_LEN + (job->tag ? RTE_VLAN_HLEN : 0);

		assert_int_equal(packet->pkt_len, RTE_MAX(length, (uint32_t)PADDED_LENGTH));
		assert_memory_equal(bytes, whole.bytes, l2);
		assert_memory_equal(bytes + header, whole.bytes + header + done, length - header);
		assert_int_equal(sequence_number(bytes + l4) - sequence_number(whole.bytes + l4),
				 done);
		assert_ip_fits(bytes, length, l4 - ip_length(&job->inner), job->inner.version,
			       true);
		if (job->tunnel != NO_TUNNEL)
			assert_ip_fits(bytes, length, l2, job->outer.version, false);
		rte_pktmbuf_free(packet);
	}
}

static void
assert_refused(struct rte_mbuf *packet, int error)
{
	assert_int_equal(rte_eth_tx_prepare(sender, 0, &packet, 1), 0);
	assert_int_equal(rte_errno, error);
}

static void
large_packets_leave_in_segments_or_are_refused(void **state __rte_unused)
{
	uint64_t random = 2;

	start_with("");
	for (unsigned int round = 0; round < 200; round++) {
		struct job job = random_job(&random);
		struct rte_mbuf *packets[3];
		struct rte_eth_stats sent, received;

		job.segment = job.outer.no_l4_checksum = true;
		job.inner.protocol = IPPROTO_TCP;
		job.inner.payload_length = round % 4 ? 1 + random_below(&random, 9000) : 2 * MSS;
		for (size_t i = 0; i < RTE_DIM(packets); i++)
			packets[i] = packet_for(job, random_cut(&random));
		if ((offered & (job.tunnel ? RTE_ETH_TX_OFFLOAD_VXLAN_TNL_TSO : TSO_OFFLOADS)) ==
		    0) {
			assert_refused(packets[0], on_mlx4() ? ENOTSUP : EINVAL);
			rte_pktmbuf_free_bulk(packets, RTE_DIM(packets));
			continue;
		}
		assert_int_equal(rte_eth_tx_prepare(sender, 0, packets, RTE_DIM(packets)),
				 RTE_DIM(packets));
		send_all(packets, RTE_DIM(packets));
		for (size_t i = 0; i < RTE_DIM(packets); i++)
			expect_segments(&job);
		sent = stats_of(sender);
		received = stats_of(receiver);
		assert_int_equal(sent.opackets, received.ipackets);
		/* The wire pads a short last segment. */
		assert_in_range(received.ibytes - sent.obytes, 0, 20 * (round + 1));
	}
	assert_int_equal(stats_of(sender).opackets > 0, !on_mlx4());
}

static void
invalid_offload_flags_are_refused_or_counted(void **state __rte_unused)
{
	const struct job job = {{4, IPPROTO_TCP, .payload_length = 1200}, .segment = true};
	struct rte_mbuf *packets[3];
	size_t count = 0;

	start_with("");
	packets[count] = packet_for((struct job){.inner = job.inner}, 0);
	packets[count]->ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_SCTP_CKSUM;
	assert_refused(packets[count++], ENOTSUP);
	if ((offered & TSO_OFFLOADS) != 0) {
		packets[count] = packet_for(job, 0);
		packets[count]->tso_segsz = 0;
		assert_refused(packets[count++], EINVAL);
		packets[count] = packet_for(job, 0);
		packets[count]->l3_len = 7;
		assert_refused(packets[count++], EINVAL);
	}
	send_all(packets, count);
	assert_int_equal(xstat(sender, "tx_bad_offload_errors"), count);
	assert_int_equal(stats_of(sender).oerrors, count);
	assert_traffic_flows();
}

static void
cleanup_frees_sent_mbufs_and_the_descriptors_show_it(void **state __rte_unused)
{
	const unsigned int count = 5;
	unsigned int before, freed = 0;

	start_with("");
	before = rte_mempool_avail_count(pool);
	send_plain(count, 100);
	assert_int_equal(rte_mempool_avail_count(pool), before - count);
	WAIT_UNTIL((freed += rte_eth_tx_done_cleanup(sender, 0, 0), step(), freed >= count));
	assert_int_equal(freed, count);
	assert_int_equal(rte_mempool_avail_count(pool), before);
	assert_int_equal(rte_eth_tx_descriptor_status(sender, 0, 127), RTE_ETH_TX_DESC_DONE);

	assert_int_equal(rte_eth_tx_burst(sender, 0, &(struct rte_mbuf *){packet_plain(99, 0)}, 1),
			 1);
	assert_int_equal(rte_eth_tx_descriptor_status(sender, 0, 127), RTE_ETH_TX_DESC_FULL);
	assert_int_equal(rte_eth_tx_descriptor_status(sender, 0, 0), RTE_ETH_TX_DESC_DONE);
	step();
}

SUITE(tx_offloads, TEST(checksums_and_tags_are_right_in_any_mix),
      TEST(checksums_and_tags_are_right_when_small_packets_are_inlined),
      TEST(a_shared_mbuf_keeps_its_bytes), TEST(large_packets_leave_in_segments_or_are_refused),
      TEST(invalid_offload_flags_are_refused_or_counted),
      TEST(cleanup_frees_sent_mbufs_and_the_descriptors_show_it));
