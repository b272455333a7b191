/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The IPoIB Rx bursts: checksum flags, the RSS hash, and runs of packets from several senders. What
 * a packet should get is worked out here from its bytes alone, one byte at a time.
 */

#include <stdalign.h>

#include <rte_thash.h>
#include <rte_vect.h>

#include "ipoib_peer.h"

#define BURST 32
#define LINK_MTU 2044
#define IPOIB_HEADER 4
#define KEY_SIZE 40

#define IP_GOOD RTE_MBUF_F_RX_IP_CKSUM_GOOD
#define IP_BAD RTE_MBUF_F_RX_IP_CKSUM_BAD
#define L4_GOOD RTE_MBUF_F_RX_L4_CKSUM_GOOD
#define L4_BAD RTE_MBUF_F_RX_L4_CKSUM_BAD

/* The IP packet of a datagram, as its own headers describe it. */
struct view {
	const uint8_t *ip;
	uint32_t size; /* the bytes that were sent */
	uint8_t version; /* 0 if there is no whole IP header */
	uint32_t header; /* with options or extension headers */
	bool has_extension;
	uint8_t protocol; /* IPPROTO_NONE for a fragment, or if the mbuf lacks the L4 header */
	int l4_length;
	const uint8_t *addresses;
	uint32_t address_size;
};

static uint32_t
get16(const uint8_t *bytes)
{
	return bytes[0] << 8 | bytes[1];
}

static void
set16(uint8_t *bytes, uint32_t value)
{
	bytes[0] = value >> 8;
	bytes[1] = value;
}

static uint32_t
slow_sum(uint32_t sum, const uint8_t *bytes, uint32_t length)
{
	for (uint32_t i = 0; i < length; i++)
		sum += i % 2 == 0 ? bytes[i] << 8 : bytes[i];
	while (sum > 0xffff)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

static struct view
view_of(const struct frame *datagram)
{
	const uint8_t *ip = datagram->bytes + IPOIB_HEADER;
	const uint32_t type = get16(datagram->bytes);
	struct view view = {.ip = ip, .size = datagram->length - IPOIB_HEADER};

	if (type == TYPE_IPV4 && view.size >= 20 && ip[0] >= 0x45 && ip[0] <= 0x4f) {
		view.version = 4;
		view.header = (ip[0] & 15) * 4;
		view.protocol = (get16(ip + 6) & 0x3fff) != 0 ? IPPROTO_NONE : ip[9];
		view.l4_length = (int)get16(ip + 2) - (int)view.header;
		view.addresses = ip + 12;
		view.address_size = 4;
	} else if (type == TYPE_IPV6 && view.size >= 40) {
		view.version = 6;
		view.has_extension = ip[6] == IPPROTO_DSTOPTS || ip[6] == IPPROTO_FRAGMENT;
		view.header = 40 + (ip[6] == IPPROTO_DSTOPTS ? 8 : 0);
		view.protocol = ip[6] == IPPROTO_DSTOPTS ? ip[40] : ip[6];
		view.l4_length = (int)get16(ip + 4) + 40 - (int)view.header;
		view.addresses = ip + 8;
		view.address_size = 16;
	}
	if (view.protocol == IPPROTO_TCP && view.size < view.header + 20)
		view.protocol = IPPROTO_NONE;
	return view;
}

static uint32_t
l4_sum(const struct view *view)
{
	return slow_sum(
		slow_sum(view->protocol + view->l4_length, view->addresses, 2 * view->address_size),
		view->ip + view->header, view->l4_length);
}

static uint64_t
l4_flag(const struct view *view)
{
	const bool is_udp = view->protocol == IPPROTO_UDP;

	if (view->l4_length < (is_udp ? 8 : 20) || view->header + view->l4_length > view->size)
		return L4_BAD;
	if (is_udp && get16(view->ip + view->header + 6) == 0)
		return view->version == 4 ? L4_GOOD : 0;
	return l4_sum(view) == 0xffff ? L4_GOOD : L4_BAD;
}

static uint64_t
checksum_flags(const struct frame *datagram, uint64_t offloads)
{
	const struct view view = view_of(datagram);
	const bool wants_ip = (offloads & RTE_ETH_RX_OFFLOAD_IPV4_CKSUM) != 0;
	const bool wants_l4 =
		(view.protocol == IPPROTO_UDP && (offloads & RTE_ETH_RX_OFFLOAD_UDP_CKSUM) != 0) ||
		(view.protocol == IPPROTO_TCP && (offloads & RTE_ETH_RX_OFFLOAD_TCP_CKSUM) != 0);

	if (view.version == 0 || view.has_extension)
		return 0;
	if (view.version == 4 &&
	    (view.header > view.size || slow_sum(0, view.ip, view.header) != 0xffff))
		return wants_ip ? IP_BAD : 0;
	return (wants_ip ? IP_GOOD : 0) | (wants_l4 ? l4_flag(&view) : 0);
}

static bool
one_in(uint64_t *random, uint32_t count)
{
	return random_below(random, count) == 0;
}

/* Write an IP header over random bytes. `length` is what it says, whatever the datagram has. */
static void
write_ip_header(uint64_t *random, uint8_t *ip, bool is_ipv4, uint32_t length)
{
	static const uint8_t protocols[] = {IPPROTO_UDP, IPPROTO_UDP, IPPROTO_UDP, IPPROTO_TCP,
					    IPPROTO_TCP, IPPROTO_TCP, IPPROTO_SCTP};
	const uint8_t protocol = protocols[random_below(random, RTE_DIM(protocols))];

	if (is_ipv4) {
		ip[0] = 0x45 + (one_in(random, 6) ? random_below(random, 11) : 0);
		set16(ip + 2, length);
		set16(ip + 6, one_in(random, 10) ? 1 << random_below(random, 16) : 0);
		ip[9] = protocol;
		set16(ip + 10, 0);
		set16(ip + 10, ~slow_sum(0, ip, (ip[0] & 15) * 4));
		return;
	}
	ip[0] = 0x60;
	set16(ip + 4, length - 40);
	ip[6] = protocol;
	if (length >= 80 && one_in(random, 8)) {
		ip[6] = one_in(random, 2) ? IPPROTO_DSTOPTS : IPPROTO_FRAGMENT;
		set16(ip + 40, protocol << 8);
	}
}

/* A packet of `size` bytes with right checksums, unless its lengths or its form allow none. */
static void
random_datagram(uint64_t *random, struct frame *datagram, uint32_t size)
{
	const bool is_ipv4 = !one_in(random, 3);
	/* Bytes that are all ones make the most carries. */
	const bool all_ones = one_in(random, 8);
	uint8_t *ip = datagram->bytes + IPOIB_HEADER;
	uint32_t length = size;
	struct view view;
	uint8_t *field;

	start_datagram(datagram, is_ipv4 ? TYPE_IPV4 : TYPE_IPV6);
	for (uint32_t i = 0; i < RTE_MAX(size, 80U); i++)
		ip[i] = all_ones ? 0xff : random_below(random, 256);
	datagram->length += size;
	if (one_in(random, 5))
		length = one_in(random, 4) ? size + 1 :
					     size - random_below(random, RTE_MIN(size, 70U));
	write_ip_header(random, ip, is_ipv4, length);

	view = view_of(datagram);
	if ((view.protocol != IPPROTO_UDP && view.protocol != IPPROTO_TCP) || view.l4_length < 8 ||
	    view.l4_length > LINK_MTU)
		return;
	field = ip + view.header + (view.protocol == IPPROTO_UDP ? 6 : 16);
	set16(field, 0);
	if (view.protocol == IPPROTO_TCP || !one_in(random, 8))
		set16(field, (uint16_t)~l4_sum(&view) ?: 0xffff);
}

/* Flip a bit: anywhere, in the headers, or in the last bytes, which a sum takes apart. */
static void
damage(uint64_t *random, struct frame *datagram)
{
	const uint32_t size = datagram->length - IPOIB_HEADER;
	const uint32_t near = random_below(random, RTE_MIN(size, 34U));
	const uint32_t places[] = {random_below(random, size), near, size - 1 - near, size - 1};
	const uint32_t place = places[random_below(random, RTE_DIM(places))];

	/* view_of() knows only the next headers that write_ip_header() makes. */
	if (place != 6 || get16(datagram->bytes) != TYPE_IPV6)
		datagram->bytes[IPOIB_HEADER + place] ^= 1 << random_below(random, 8);
}

static void
await_burst(uint16_t port, struct rte_mbuf **packets, unsigned int count)
{
	unsigned int received = 0;

	WAIT_UNTIL((received += rte_eth_rx_burst(port, 0, &packets[received], count - received)) ==
		   count);
}

static void
assert_carries(const struct rte_mbuf *packet, const struct frame *datagram)
{
	const uint32_t size = datagram->length - IPOIB_HEADER;
	uint8_t copy[MAX_FRAME];

	assert_int_equal(packet->pkt_len, RTE_ETHER_HDR_LEN + size);
	assert_memory_equal(rte_pktmbuf_mtod_offset(packet, void *, 2 * RTE_ETHER_ADDR_LEN),
			    datagram->bytes, 2);
	assert_memory_equal(rte_pktmbuf_read(packet, RTE_ETHER_HDR_LEN, size, copy),
			    datagram->bytes + IPOIB_HEADER, size);
}

/* Send `rounds` packets of each size, and compare their flags. Returns all flags that occurred. */
static uint64_t
compare_checksum_flags(uint64_t offloads, unsigned int rounds)
{
	static struct frame datagrams[BURST];
	uint64_t random = offloads + rounds, seen = 0;

	for (uint32_t serial = 0; serial < rounds * LINK_MTU; serial += BURST) {
		struct rte_mbuf *packets[BURST];

		for (unsigned int i = 0; i < BURST; i++) {
			const uint32_t size = (serial + i) / rounds % LINK_MTU + 1;

			random_datagram(&random, &datagrams[i], size);
			if (one_in(&random, 3))
				damage(&random, &datagrams[i]);
			peer_send(&datagrams[i]);
		}
		await_burst(receiver, packets, BURST);
		for (unsigned int i = 0; i < BURST; i++) {
			assert_carries(packets[i], &datagrams[i]);
			assert_int_equal(packets[i]->ol_flags,
					 checksum_flags(&datagrams[i], offloads));
			seen |= packets[i]->ol_flags;
		}
		rte_pktmbuf_free_bulk(packets, BURST);
	}
	return seen;
}

static void
start_with(uint64_t offloads)
{
	ipoib_start("", &(struct settings){.conf.rxmode.offloads = offloads});
	peer_introduce();
}

static void
checksum_flags_are_true_at_every_length(void **state __rte_unused)
{
	static const uint16_t widths[] = {RTE_VECT_SIMD_256, RTE_VECT_SIMD_DISABLED};

	start_with(RTE_ETH_RX_OFFLOAD_CHECKSUM);
	for (size_t i = 0; i < RTE_DIM(widths); i++) {
		assert_int_equal(rte_vect_set_max_simd_bitwidth(widths[i]), 0);
		assert_int_equal(compare_checksum_flags(RTE_ETH_RX_OFFLOAD_CHECKSUM, 8),
				 IP_GOOD | IP_BAD | L4_GOOD | L4_BAD);
	}
}

static void
checksum_flags_of_chains_are_true(void **state __rte_unused)
{
	/* With this odd size, a chain's second mbuf starts in the middle of a word. */
	const struct settings settings = {
		.conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_SCATTER,
		.pool = pool_create(POOL_SIZE, RTE_PKTMBUF_HEADROOM + 1025),
	};

	ipoib_start("", &settings);
	peer_introduce();
	assert_int_equal(compare_checksum_flags(RTE_ETH_RX_OFFLOAD_CHECKSUM, 2),
			 IP_GOOD | IP_BAD | L4_GOOD | L4_BAD);
}

/* The TCP checksum would be right, if the length that wraps were taken as all that follows. */
static void
a_total_length_below_the_header_is_never_good(void **state __rte_unused)
{
	const uint32_t size = 60, total_length = 10;
	struct frame datagram = {0};
	uint8_t *ip = datagram.bytes + IPOIB_HEADER;
	struct rte_mbuf *packet;

	start_with(RTE_ETH_RX_OFFLOAD_CHECKSUM);
	start_datagram(&datagram, TYPE_IPV4);
	datagram.length += size;
	ip[0] = 0x45;
	ip[9] = IPPROTO_TCP;
	set16(ip + 2, total_length);
	set16(ip + 10, ~slow_sum(0, ip, 20));
	ip[20 + 12] = 0x50;
	set16(ip + 20 + 16, ~slow_sum(IPPROTO_TCP + (uint16_t)(total_length - 20), ip + 20, 40));
	peer_send(&datagram);
	await_burst(receiver, &packet, 1);
	assert_int_equal(packet->ol_flags, IP_GOOD | L4_BAD);
	rte_pktmbuf_free(packet);
}

static void
restart(const struct rte_eth_conf *conf)
{
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	port_configure(receiver, &(struct settings){.conf = *conf, .filtered = true});
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	await_link(receiver, true);
	own_address = address_of_port(receiver);
	peer_introduce();
}

static void
only_the_checksums_that_are_asked_for_get_flags(void **state __rte_unused)
{
	static const struct {
		uint64_t offloads;
		uint64_t flags;
	} cases[] = {
		{0, 0},
		{RTE_ETH_RX_OFFLOAD_IPV4_CKSUM, IP_GOOD | IP_BAD},
		{RTE_ETH_RX_OFFLOAD_UDP_CKSUM, L4_GOOD | L4_BAD},
		{RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_TCP_CKSUM,
		 IP_GOOD | IP_BAD | L4_GOOD | L4_BAD},
	};

	start_with(0);
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		restart(&(struct rte_eth_conf){.rxmode.offloads = cases[i].offloads});
		assert_int_equal(compare_checksum_flags(cases[i].offloads, 1), cases[i].flags);
	}
}

static uint16_t
lid_of(const char *device)
{
	struct rte_ibmgmt_port_attr attr;
	struct rte_ibmgmt_port *port;

	assert_int_equal(rte_ibmgmt_port_open(device, 1, &port, NULL), 0);
	assert_int_equal(rte_ibmgmt_port_query(port, &attr, NULL), 0);
	rte_ibmgmt_port_close(port);
	return attr.lid;
}

/* Software sums no payload for this offload, so only the adapter can have found one good. */
static void
mlx4_gives_its_verdict_on_whole_ipv4_datagrams(void **state __rte_unused)
{
	const uint64_t offloads = RTE_ETH_RX_OFFLOAD_IPV4_CKSUM;
	unsigned int verdicts = 0, without_checksum = 0;
	struct rte_pmd_ibex_link_address address;
	struct frame datagram;
	uint64_t random = 0;
	uint16_t port, lid;

	SKIP_ON_REAL_KERNEL();
	start_with(0);
	port = port_attach("dev=mlx4_0");
	port_configure(port, &(struct settings){.conf.rxmode.offloads = offloads});
	assert_int_equal(rte_eth_dev_start(port), 0);
	await_link(port, true);
	address = address_of_port(port);
	lid = lid_of("mlx4_0");
	for (uint32_t size = 100; size <= LINK_MTU; size++) {
		uint64_t flags = 0;
		struct rte_mbuf *packet;
		struct view view;

		random_datagram(&random, &datagram, size);
		if (one_in(&random, 3))
			damage(&random, &datagram);
		view = view_of(&datagram);
		if (view.version == 4 &&
		    checksum_flags(&datagram, RTE_ETH_RX_OFFLOAD_CHECKSUM) == (IP_GOOD | L4_GOOD)) {
			flags = L4_GOOD;
			verdicts++;
			without_checksum += view.protocol == IPPROTO_UDP &&
					    get16(view.ip + view.header + 6) == 0;
		}
		peer_send_to(&datagram, lid, &address, false);
		packet = await_packet(port);
		assert_int_equal(packet->ol_flags, flags | checksum_flags(&datagram, offloads));
		rte_pktmbuf_free(packet);
	}
	assert_true(verdicts > 500 && without_checksum > 10);
}

/* Returns whether these types hash the packet. */
static bool
soft_hash(const struct frame *datagram, const struct rte_eth_rss_conf *rss, uint32_t *hash)
{
	const struct view view = view_of(datagram);
	const bool is_ipv4 = view.version == 4;
	const uint64_t types = rss->rss_hf;
	const uint64_t tcp = is_ipv4 ? RTE_ETH_RSS_NONFRAG_IPV4_TCP : RTE_ETH_RSS_NONFRAG_IPV6_TCP;
	const uint64_t udp = is_ipv4 ? RTE_ETH_RSS_NONFRAG_IPV4_UDP : RTE_ETH_RSS_NONFRAG_IPV6_UDP;
	const bool has_ports = (view.protocol == IPPROTO_TCP && (types & tcp) != 0) ||
			       (view.protocol == IPPROTO_UDP && (types & udp) != 0);
	uint32_t words[9] = {0};
	uint8_t *end = (uint8_t *)words;

	if (view.version == 0 ||
	    (!has_ports && (types & (is_ipv4 ? RTE_ETH_RSS_IPV4 : RTE_ETH_RSS_IPV6)) == 0))
		return false;
	if ((types & RTE_ETH_RSS_L3_DST_ONLY) == 0)
		end = mempcpy(end, view.addresses, view.address_size);
	if ((types & RTE_ETH_RSS_L3_SRC_ONLY) == 0)
		end = mempcpy(end, view.addresses + view.address_size, view.address_size);
	if (has_ports && (types & RTE_ETH_RSS_L4_DST_ONLY) == 0)
		end = mempcpy(end, view.ip + view.header, 2);
	if (has_ports && (types & RTE_ETH_RSS_L4_SRC_ONLY) == 0)
		memcpy(end, view.ip + view.header + 2, 2);
	/* The zeros that follow a shorter input leave its hash as it is. */
	for (size_t i = 0; i < RTE_DIM(words); i++)
		words[i] = rte_be_to_cpu_32(words[i]);
	*hash = rte_softrss(words, RTE_DIM(words), rss->rss_key);
	return true;
}

/* Returns whether the packet has a hash. */
static bool
assert_hash(struct rte_mbuf *packet, const struct frame *datagram,
	    const struct rte_eth_rss_conf *rss)
{
	uint32_t hash;
	const bool is_hashed = soft_hash(datagram, rss, &hash);

	assert_int_equal(packet->ol_flags, is_hashed ? RTE_MBUF_F_RX_RSS_HASH : 0);
	if (is_hashed)
		assert_int_equal(packet->hash.rss, hash);
	rte_pktmbuf_free(packet);
	return is_hashed;
}

static void
start_hashing(struct rte_eth_rss_conf *rss)
{
	assert_int_equal(rte_eth_dev_rss_hash_conf_get(receiver, rss), 0);
	rss->rss_hf = RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_IPV6 | RTE_ETH_RSS_NONFRAG_IPV4_UDP;
	restart(&(struct rte_eth_conf){
		.rxmode = {.mq_mode = RTE_ETH_MQ_RX_RSS, .offloads = RTE_ETH_RX_OFFLOAD_RSS_HASH},
		.rx_adv_conf.rss_conf.rss_hf = rss->rss_hf});
}

static void
the_hash_follows_the_key_and_types_of_a_running_port(void **state __rte_unused)
{
	const uint64_t ip = RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_IPV6;
	const uint64_t udp = RTE_ETH_RSS_NONFRAG_IPV4_UDP | RTE_ETH_RSS_NONFRAG_IPV6_UDP;
	const uint64_t all = ip | udp | RTE_ETH_RSS_NONFRAG_IPV4_TCP | RTE_ETH_RSS_NONFRAG_IPV6_TCP;
	const uint64_t types[] = {
		all,
		ip,
		udp,
		RTE_ETH_RSS_IPV6 | RTE_ETH_RSS_NONFRAG_IPV4_TCP,
		all | RTE_ETH_RSS_L3_SRC_ONLY,
		all | RTE_ETH_RSS_L3_DST_ONLY | RTE_ETH_RSS_L4_DST_ONLY,
		all | RTE_ETH_RSS_L4_SRC_ONLY,
	};
	alignas(uint32_t) uint8_t key[KEY_SIZE];
	struct rte_eth_rss_conf rss = {.rss_key = key, .rss_key_len = KEY_SIZE};
	struct frame datagram;
	uint64_t random = 0;

	start_with(0);
	start_hashing(&rss);
	for (size_t i = 0; i <= RTE_DIM(types); i++) {
		unsigned int hashed = 0;

		for (unsigned int serial = 0; serial < 300; serial++) {
			random_datagram(&random, &datagram, 100);
			/* Multicast takes the general path. */
			(serial % 4 == 0 ? peer_broadcast : peer_send)(&datagram);
			hashed += assert_hash(await_packet(receiver), &datagram, &rss);
		}
		assert_true(hashed > 50);
		for (size_t k = 0; k < KEY_SIZE; k++)
			key[k] = random_below(&random, 256);
		rss.rss_hf = types[i % RTE_DIM(types)];
		assert_int_equal(rte_eth_dev_rss_hash_update(receiver, &rss), 0);
	}
}

static void
what_returns_from_the_slow_path_is_hashed_if_it_is_ip(void **state __rte_unused)
{
	static const uint8_t all_routers[16] = {0xff, 0x02, [15] = 2};
	static const struct frame solicitation = {8, {133}};
	alignas(uint32_t) uint8_t key[KEY_SIZE];
	struct rte_eth_rss_conf rss = {.rss_key = key, .rss_key_len = KEY_SIZE};
	struct frame datagram;

	start_with(0);
	start_hashing(&rss);
	start_datagram(&datagram, TYPE_IPV6);
	put_ipv6(&datagram, all_routers, IPPROTO_ICMPV6, &solicitation);
	peer_send(&datagram);
	assert_true(assert_hash(await_packet(receiver), &datagram, &rss));
	peer_send_arp(&peer_address);
	start_datagram(&datagram, TYPE_ARP);
	assert_false(assert_hash(await_packet(receiver), &datagram, &rss));
}

static void
assert_macs(const struct rte_mbuf *packet, const struct rte_ether_addr *to,
	    const struct rte_ether_addr *from)
{
	const struct rte_ether_hdr *header = rte_pktmbuf_mtod(packet, const struct rte_ether_hdr *);

	assert_memory_equal(&header->dst_addr, to, sizeof(*to));
	assert_memory_equal(&header->src_addr, from, sizeof(*from));
}

/* Two hosts with one QPN take turns at random, with and without a GRH, and with broadcasts. */
static void
mix_senders(const struct rte_ether_addr macs[2])
{
	static struct frame datagrams[BURST];
	enum peer_name name = PEER, names[BURST];
	bool with_grh = false, broadcasts[BURST];
	uint64_t random = 0;

	for (unsigned int round = 0; round < 40; round++) {
		struct rte_mbuf *packets[BURST];

		for (unsigned int i = 0; i < BURST; i++) {
			name = names[i] = one_in(&random, 3) ? !name : name;
			with_grh ^= one_in(&random, 6);
			broadcasts[i] = name == PEER && one_in(&random, 8);
			random_datagram(&random, &datagrams[i], 1 + random_below(&random, 200));
			peer_select(name);
			if (broadcasts[i])
				peer_broadcast(&datagrams[i]);
			else
				peer_send_to(&datagrams[i], OWN_LID, &own_address, with_grh);
		}
		await_burst(receiver, packets, BURST);
		for (unsigned int i = 0; i < BURST; i++) {
			assert_carries(packets[i], &datagrams[i]);
			assert_macs(packets[i], broadcasts[i] ? &broadcast_mac : &own_mac,
				    &macs[names[i]]);
			assert_int_equal(RTE_ETH_IS_IPV4_HDR(packets[i]->packet_type) != 0,
					 get16(datagrams[i].bytes) == TYPE_IPV4);
		}
		rte_pktmbuf_free_bulk(packets, BURST);
	}
}

static void
each_frame_of_a_mixed_burst_has_its_senders_mac(void **state __rte_unused)
{
	struct rte_ether_addr macs[2];

	ipoib_start("", &(struct settings){0});
	twin_open();
	for (enum peer_name name = PEER; name <= TWIN; name++) {
		peer_select(name);
		macs[name] = peer_introduce();
	}
	mix_senders(macs);

	/* With this many neighbours, the direct burst prefetches. */
	for (unsigned int i = 0; i < 1000; i++) {
		struct rte_pmd_ibex_link_address address = peer_address;

		address.qpn[0] = 0x80;
		set16(&address.qpn[1], i);
		assert_int_equal(
			rte_pmd_ibex_neighbor_add(receiver,
						  &(struct rte_ether_addr){{2, 1, 0, 0, i >> 8, i}},
						  &address, NULL),
			0);
	}
	mix_senders(macs);
}

/* Only the fast loop has mbufs in reserve, so only it can deliver while the pool is empty. */
static void
unicast_with_a_grh_takes_the_fast_loop(void **state __rte_unused)
{
	static struct rte_mbuf *hoard[POOL_SIZE];
	struct rte_eth_burst_mode mode;
	struct rte_ether_addr mac;
	struct rte_mbuf *packets[9];
	struct frame datagram;
	unsigned int hoarded = 0;

	ipoib_start("", &(struct settings){0});
	assert_int_equal(rte_eth_rx_burst_mode_get(receiver, 0, &mode), 0);
	if (strstr(mode.info, "Scalar") == NULL)
		skip();
	mac = peer_introduce();
	while ((hoard[hoarded] = rte_pktmbuf_alloc(pool)) != NULL)
		hoarded++;
	start_datagram(&datagram, TYPE_IPV4);
	put_udp(&datagram, some_ip, 60, 0);
	for (size_t i = 0; i < RTE_DIM(packets) - 1; i++)
		peer_send_to(&datagram, OWN_LID, &own_address, true);
	peer_broadcast(&datagram);
	assert_int_equal(rte_eth_rx_burst(receiver, 0, packets, RTE_DIM(packets)),
			 RTE_DIM(packets) - 1);
	for (size_t i = 0; i < RTE_DIM(packets) - 1; i++) {
		assert_carries(packets[i], &datagram);
		assert_macs(packets[i], &own_mac, &mac);
	}
	rte_pktmbuf_free_bulk(packets, RTE_DIM(packets) - 1);
	rte_pktmbuf_free_bulk(hoard, hoarded);
	rte_pktmbuf_free(await_packet(receiver));
}

SUITE(ipoib_rx, IPOIB_TEST(checksum_flags_are_true_at_every_length),
      IPOIB_TEST(checksum_flags_of_chains_are_true),
      IPOIB_TEST(a_total_length_below_the_header_is_never_good),
      IPOIB_TEST(only_the_checksums_that_are_asked_for_get_flags),
      IPOIB_TEST(mlx4_gives_its_verdict_on_whole_ipv4_datagrams),
      IPOIB_TEST(the_hash_follows_the_key_and_types_of_a_running_port),
      IPOIB_TEST(what_returns_from_the_slow_path_is_hashed_if_it_is_ip),
      IPOIB_TEST(each_frame_of_a_mixed_burst_has_its_senders_mac),
      IPOIB_TEST(unicast_with_a_grh_takes_the_fast_loop));
