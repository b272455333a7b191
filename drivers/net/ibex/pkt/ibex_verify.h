/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The loop that verifies the checksums of a burst. It is compiled twice, with the portable sum and
 * with that of AVX2. It decides only plain packets whose headers and lengths are in order, and must
 * give those the flags that ibex_pkt_verify_wanted() would, which takes all others.
 */

#ifndef IBEX_VERIFY_H
#define IBEX_VERIFY_H

#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "ibex_pkt.h"
#include "ibex_sum.h"

#define VERIFY_NO_PROTOCOL SIZE_MAX
#define VERIFY_L4_OFFLOADS (RTE_ETH_RX_OFFLOAD_UDP_CKSUM | RTE_ETH_RX_OFFLOAD_TCP_CKSUM)

/* It returns an unfolded sum, and may read from 32 bytes before the end of its data. */
typedef uint64_t verify_sum_t(const uint8_t *data, size_t length);

/* The offloads, in the form in which the loop needs them. */
struct verify_wanted {
	uint64_t ip_good; /* the flag, or 0 */
	uint64_t both_good;
	size_t udp; /* the protocol, or VERIFY_NO_PROTOCOL */
	size_t tcp;
};

void ibex_pkt_verify_burst_avx2(struct rte_mbuf **packets, unsigned int count, uint64_t offloads);

/* A sum that is not 0 folds to all ones if that divides it, which takes one multiplication. */
static __rte_always_inline bool
verify_is_valid(uint64_t sum)
{
	return sum % IBEX_VALID_SUM == 0;
}

/*
 * Verify the `length` bytes that follow an IP header. That header ends with the addresses of the
 * pseudo-header, so one sum takes both. Returns false if the packet is not plain.
 */
static __rte_always_inline bool
verify_l4(const uint8_t *l4, const bool is_ipv4, size_t protocol, size_t length,
	  const struct verify_wanted *wanted, verify_sum_t *sum, uint64_t *flags)
{
	const size_t addresses = 2 * (is_ipv4 ? sizeof(struct in_addr) : sizeof(struct in6_addr));

	if (protocol == wanted->udp) {
		if (unlikely(length < sizeof(struct rte_udp_hdr)))
			return false;
		/* Only over IPv4 may UDP go without a checksum. */
		if (unlikely(ibex_load16(l4 + offsetof(struct rte_udp_hdr, dgram_cksum)) == 0)) {
			*flags = is_ipv4 ? wanted->both_good : wanted->ip_good;
			return true;
		}
	} else if (unlikely(protocol != wanted->tcp)) {
		/* In IPv6 this may be an extension header. */
		return is_ipv4;
	} else if (unlikely(length < sizeof(struct rte_tcp_hdr))) {
		return false;
	}
	/* To multiply a word by 2^8 swaps its bytes in this arithmetic. */
	if (likely(verify_is_valid(sum(l4 - addresses, addresses + length) +
				   (protocol + length) * RTE_BE16(1))))
		*flags = wanted->both_good;
	else
		*flags = wanted->ip_good | RTE_MBUF_F_RX_L4_CKSUM_BAD;
	return true;
}

/* Returns false if the packet is not plain. Without `sum`, this verifies the IP header alone. */
static __rte_always_inline bool
verify_plain(const struct rte_mbuf *packet, const struct verify_wanted *wanted, verify_sum_t *sum,
	     uint64_t *flags)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(packet, const struct rte_ether_hdr *);
	const uint8_t *ip = (const uint8_t *)(ether + 1);
	const size_t size = packet->data_len;
	size_t length;
	uint8_t protocol;

	if (unlikely(size < sizeof(*ether) + sizeof(struct rte_ipv4_hdr)))
		return false;
	if (likely(ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4))) {
		const struct rte_ipv4_hdr *v4 = (const void *)ip;

		if (unlikely(v4->version_ihl != RTE_IPV4_VHL_DEF ||
			     !verify_is_valid(ibex_sum_words(ip, sizeof(*v4)))))
			return false;
		*flags = wanted->ip_good;
		if (sum == NULL || unlikely(ibex_ipv4_is_fragment(v4)))
			return true;
		/* A total length below that of the header wraps to a huge one. */
		length = (size_t)be16toh(v4->total_length) - sizeof(*v4);
		return likely(length <= size - sizeof(*ether) - sizeof(*v4)) &&
		       verify_l4(ip + sizeof(*v4), true, v4->next_proto_id, length, wanted, sum,
				 flags);
	}
	/* Without this, GCC would prepare for IPv6 in registers, at a cost to IPv4. */
	rte_compiler_barrier();
	if (ether->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV6))
		return false;
	length = be16toh(ibex_load16(ip + offsetof(struct rte_ipv6_hdr, payload_len)));
	protocol = ip[offsetof(struct rte_ipv6_hdr, proto)];
	if (unlikely(sizeof(*ether) + sizeof(struct rte_ipv6_hdr) + length > size))
		return false;
	*flags = wanted->ip_good;
	if (sum == NULL)
		return protocol == IPPROTO_UDP || protocol == IPPROTO_TCP;
	return verify_l4(ip + sizeof(struct rte_ipv6_hdr), false, protocol, length, wanted, sum,
			 flags);
}

static __rte_always_inline void
verify_burst(struct rte_mbuf **packets, unsigned int count, uint64_t offloads, verify_sum_t *sum)
{
	const uint64_t ip_good =
		(offloads & RTE_ETH_RX_OFFLOAD_IPV4_CKSUM) != 0 ? RTE_MBUF_F_RX_IP_CKSUM_GOOD : 0;
	const struct verify_wanted wanted = {
		ip_good,
		ip_good | RTE_MBUF_F_RX_L4_CKSUM_GOOD,
		(offloads & RTE_ETH_RX_OFFLOAD_UDP_CKSUM) != 0 ? IPPROTO_UDP : VERIFY_NO_PROTOCOL,
		(offloads & RTE_ETH_RX_OFFLOAD_TCP_CKSUM) != 0 ? IPPROTO_TCP : VERIFY_NO_PROTOCOL,
	};

	for (struct rte_mbuf **end = packets + count; packets != end; packets++) {
		struct rte_mbuf *packet = *packets;
		uint64_t flags;

		if (unlikely(!verify_plain(packet, &wanted, sum, &flags)))
			flags = ibex_pkt_verify_wanted(packet, offloads);
		packet->ol_flags |= flags;
	}
}

#endif /* IBEX_VERIFY_H */
