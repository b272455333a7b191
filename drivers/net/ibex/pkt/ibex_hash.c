/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The Toeplitz hash of RSS in software. It takes one load from a table for each byte of input. */

#include <rte_ether.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "ibex_hash.h"
#include "ibex_pkt.h"

#define IPV4_ADDRESS 4U
#define IPV6_ADDRESS 16U
#define PORT 2U
#define PORTS (IBEX_HASH_SOURCE_PORT | IBEX_HASH_DESTINATION_PORT)
#define ALL_FIELDS (IBEX_HASH_SOURCE | IBEX_HASH_DESTINATION | PORTS)

/* Each bit of the input selects the 32 bits of the key that start at its own position. */
void
ibex_hash_set_key(struct ibex_hash *hash, const uint8_t *key)
{
	for (size_t place = 0; place < IBEX_HASH_MAX_INPUT; place++) {
		uint32_t *terms = hash->terms[place];
		uint64_t window = 0;

		for (size_t i = 0; i <= sizeof(uint32_t); i++)
			window = window << CHAR_BIT | key[place + i];
		terms[0] = 0;
		for (unsigned int value = 1; value <= UINT8_MAX; value++)
			terms[value] = terms[value & (value - 1)] ^
				       (uint32_t)(window >> (__builtin_ctz(value) + 1));
	}
}

/* Hash a field at *place in the input, and advance that. */
static __rte_always_inline uint32_t
hash_field(const struct ibex_hash *hash, size_t *place, const uint8_t *field, size_t size)
{
	const uint32_t(*terms)[UINT8_MAX + 1] = &hash->terms[*place];
	uint32_t value = 0;

#pragma GCC unroll 16
	for (size_t i = 0; i < size; i++)
		value ^= terms[i][field[i]];
	*place += size;
	return value;
}

/* `size` is that of one address. */
static __rte_always_inline uint32_t
hash_fields(const struct ibex_hash *hash, unsigned int fields, const uint8_t *addresses,
	    size_t size, const uint8_t *ports)
{
	uint32_t value = 0;
	size_t place = 0;

	if ((fields & IBEX_HASH_SOURCE) != 0)
		value ^= hash_field(hash, &place, addresses, size);
	if ((fields & IBEX_HASH_DESTINATION) != 0)
		value ^= hash_field(hash, &place, addresses + size, size);
	if ((fields & IBEX_HASH_SOURCE_PORT) != 0)
		value ^= hash_field(hash, &place, ports, PORT);
	if ((fields & IBEX_HASH_DESTINATION_PORT) != 0)
		value ^= hash_field(hash, &place, ports + PORT, PORT);
	return value;
}

static __rte_always_inline void
set_hash(const struct ibex_hash *hash, struct rte_mbuf *packet, unsigned int fields,
	 const uint8_t *addresses, size_t size, const uint8_t *ports)
{
	/* With constant fields, the places are constant too. */
	if (likely(fields == ALL_FIELDS))
		packet->hash.rss = hash_fields(hash, ALL_FIELDS, addresses, size, ports);
	else if (fields != 0)
		packet->hash.rss = hash_fields(hash, fields, addresses, size, ports);
	else
		return;
	packet->ol_flags |= RTE_MBUF_F_RX_RSS_HASH;
}

/* Take any packet, whose headers may have options or span segments. */
static __rte_noinline void
hash_parsed(const struct ibex_hash *hash, struct rte_mbuf *packet)
{
	const struct ibex_pkt_headers headers = ibex_pkt_parse_outer(packet);
	const uint32_t l4 = headers.type & RTE_PTYPE_L4_MASK;
	const bool is_ipv4 = RTE_ETH_IS_IPV4_HDR(headers.type);
	const struct ibex_hash_fields *choice = is_ipv4 ? &hash->ipv4 : &hash->ipv6;
	const size_t size = is_ipv4 ? IPV4_ADDRESS : IPV6_ADDRESS;
	const size_t offset = is_ipv4 ? offsetof(struct rte_ipv4_hdr, src_addr) :
					offsetof(struct rte_ipv6_hdr, src_addr);
	uint8_t addresses[2 * IPV6_ADDRESS], ports[2 * PORT] = {0};
	unsigned int fields = choice->other;

	if ((headers.type & RTE_PTYPE_L3_MASK) == 0 ||
	    !ibex_pkt_read(packet, headers.l3_offset + offset, 2 * size, addresses))
		return;
	if ((l4 == RTE_PTYPE_L4_TCP || l4 == RTE_PTYPE_L4_UDP) &&
	    ibex_pkt_read(packet, headers.l3_offset + headers.l3_length, sizeof(ports), ports))
		fields = l4 == RTE_PTYPE_L4_TCP ? choice->tcp : choice->udp;
	set_hash(hash, packet, fields, addresses, size, ports);
}

/* Take TCP or UDP whose header follows the addresses, and has `rest` bytes of the mbuf. */
static __rte_always_inline bool
hash_plain(const struct ibex_hash *hash, const struct ibex_hash_fields *choice,
	   struct rte_mbuf *packet, uint8_t protocol, const uint8_t *l4, ssize_t rest, size_t size)
{
	unsigned int fields;

	if (protocol == IPPROTO_UDP && rest >= (ssize_t)sizeof(struct rte_udp_hdr))
		fields = choice->udp;
	else if (protocol == IPPROTO_TCP && rest >= (ssize_t)sizeof(struct rte_tcp_hdr))
		fields = choice->tcp;
	else
		return false;
	set_hash(hash, packet, fields, l4 - 2 * size, size, l4);
	return true;
}

static __rte_always_inline bool
hash_if_plain(const struct ibex_hash *hash, struct rte_mbuf *packet)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(packet, const struct rte_ether_hdr *);
	const ssize_t size = (ssize_t)packet->data_len - (ssize_t)sizeof(*ether);
	const struct rte_ipv4_hdr *v4 = (const void *)(ether + 1);
	const struct rte_ipv6_hdr *v6 = (const void *)(ether + 1);

	if (unlikely(size < (ssize_t)sizeof(*v4)))
		return false;
	if (likely(ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4)))
		return v4->version_ihl == RTE_IPV4_VHL_DEF && !ibex_ipv4_is_fragment(v4) &&
		       hash_plain(hash, &hash->ipv4, packet, v4->next_proto_id,
				  (const uint8_t *)(v4 + 1), size - (ssize_t)sizeof(*v4),
				  IPV4_ADDRESS);
	return ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6) &&
	       hash_plain(hash, &hash->ipv6, packet, v6->proto, (const uint8_t *)(v6 + 1),
			  size - (ssize_t)sizeof(*v6), IPV6_ADDRESS);
}

void
ibex_hash_burst(const struct ibex_hash *hash, struct rte_mbuf **packets, unsigned int count)
{
	for (struct rte_mbuf **end = packets + count; packets != end; packets++)
		if (unlikely(!hash_if_plain(hash, *packets)))
			hash_parsed(hash, *packets);
}
