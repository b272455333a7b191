/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What a CQE means for its mbuf: the table of kinds, and all that the table does not hold. */

#include "ibex_mlx5.h"
#include "pkt/ibex_checksum.h"
#include "port/ibex_port.h"
#include "port/ibex_rx_offload.h"

#define GOOD (RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD)
#define DOUBTED (RTE_MBUF_F_RX_IP_CKSUM_BAD | RTE_MBUF_F_RX_L4_CKSUM_BAD)

static uint32_t
packet_type_of(unsigned int headers)
{
	uint32_t type = RTE_PTYPE_L2_ETHER;

	switch (headers >> CQE_HEADERS_L3_SHIFT & CQE_HEADERS_L3_MASK) {
	case MLX5_CQE_L3_HDR_TYPE_IPV4:
		type |= RTE_PTYPE_L3_IPV4_EXT_UNKNOWN;
		break;
	case MLX5_CQE_L3_HDR_TYPE_IPV6:
		type |= RTE_PTYPE_L3_IPV6_EXT_UNKNOWN;
		break;
	default:
		return type;
	}
	if ((headers & CQE_HEADERS_FRAGMENT) != 0)
		return type | RTE_PTYPE_L4_FRAG;
	switch (headers >> CQE_HEADERS_L4_SHIFT & CQE_HEADERS_L4_MASK) {
	case CQE_L4_TCP:
	case CQE_L4_TCP_ACK:
	case CQE_L4_TCP_ACK_AND_DATA:
		return type | RTE_PTYPE_L4_TCP;
	case CQE_L4_UDP:
		return type | RTE_PTYPE_L4_UDP;
	default:
		return type | RTE_PTYPE_L4_NONFRAG;
	}
}

/*
 * The adapter vouches for a checksum or does not, and gives no reason. So BAD here is only a
 * doubt, which ibex_mlx5_rx_settle_checksums() settles.
 */
static uint64_t
checksum_flags_of(uint32_t packet_type, unsigned int checks)
{
	uint32_t l4_type = packet_type & RTE_PTYPE_L4_MASK;
	uint64_t flags = 0;

	if ((packet_type & RTE_PTYPE_L3_MASK) != 0 && (checks & MLX5_CQE_L3_OK) != 0)
		flags |= RTE_MBUF_F_RX_IP_CKSUM_GOOD;
	else if (RTE_ETH_IS_IPV4_HDR(packet_type))
		flags |= RTE_MBUF_F_RX_IP_CKSUM_BAD;
	if (l4_type == RTE_PTYPE_L4_TCP || l4_type == RTE_PTYPE_L4_UDP)
		flags |= (checks & MLX5_CQE_L4_OK) != 0 ? RTE_MBUF_F_RX_L4_CKSUM_GOOD :
							  RTE_MBUF_F_RX_L4_CKSUM_BAD;
	return flags;
}

void
ibex_mlx5_rx_kinds_init(struct ibex_mlx5_rxq *q)
{
	const struct ibex_queue *queue = &q->rxq.queue;

	for (unsigned int i = 0; i < RX_KINDS; i++) {
		struct rx_fields *kind = &q->kinds[i];

		*kind = (struct rx_fields){
			.data_off = RTE_PKTMBUF_HEADROOM,
			.refcnt = 1,
			.nb_segs = 1,
			.port = queue->port->data->port_id,
			.packet_type = packet_type_of(i & RX_KIND_HEADERS_MASK),
		};
		if ((queue->offloads & IBEX_RX_CHECKSUM_OFFLOADS) != 0)
			kind->ol_flags = checksum_flags_of(kind->packet_type,
							   (i & ~RX_KIND_HEADERS_MASK)
								   << RX_KIND_CHECKS_SHIFT);
		if ((i & RX_KIND_HASHED) != 0)
			kind->ol_flags |= RTE_MBUF_F_RX_RSS_HASH;
		if (ibex_pool_is_pinned(q->rxq.pool))
			kind->ol_flags |= RTE_MBUF_F_EXTERNAL;
	}
}

/* The adapter has one verdict for a layer of both packets, so anything but GOOD is a doubt. */
static void
annotate_tunnel(const struct ibex_mlx5_rxq *q, const struct cqe *cqe, struct rx_fields *fields)
{
	fields->packet_type = ibex_tunnel_type((cqe->tunnel & CQE_TUNNEL_OUTER_IPV6) != 0 ?
						       RTE_PTYPE_L3_IPV6_EXT_UNKNOWN :
						       RTE_PTYPE_L3_IPV4_EXT_UNKNOWN,
					       fields->packet_type);
	if ((fields->ol_flags & GOOD) == GOOD)
		fields->ol_flags |= RTE_MBUF_F_RX_OUTER_L4_CKSUM_GOOD;
	else if ((q->rxq.queue.offloads & IBEX_RX_CHECKSUM_OFFLOADS) != 0)
		fields->ol_flags |= DOUBTED;
}

/* Returns the steering rule's tag. */
static __rte_always_inline uint32_t
annotate(const struct ibex_mlx5_rxq *q, const struct cqe *cqe, struct rx_fields *fields)
{
	uint32_t tag = rte_be_to_cpu_32(cqe->opcode_qpn) & CQE_TAG_MASK;

	if ((cqe->headers & CQE_HEADERS_VLAN_STRIPPED) != 0) {
		fields->ol_flags |= RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED;
		fields->vlan_tci = rte_be_to_cpu_16(cqe->vlan_tci);
	}
	if (unlikely((cqe->tunnel & CQE_TUNNEL_FOUND) != 0))
		annotate_tunnel(q, cqe, fields);
	if (unlikely(tag != IBEX_TAG_NONE))
		fields->ol_flags |= ibex_rx_tag_flags(tag);
	return tag;
}

void
ibex_mlx5_rx_annotate(struct ibex_mlx5_rxq *q, const union cq_slot *slots,
		      struct rte_mbuf *const *packets, uint32_t count)
{
	uint64_t flags = 0;

	for (uint32_t i = 0; i < count; i++) {
		struct rte_mbuf *packet = packets[i];
		uint32_t tag = annotate(q, &slots[i].cqe, rx_fields_of(packet));

		if (unlikely(tag != IBEX_TAG_NONE))
			ibex_rx_set_mark(packet, tag);
		if (q->rxq.timestamp_flag != 0)
			ibex_rx_set_timestamp(&q->rxq, packet,
					      rte_be_to_cpu_64(slots[i].cqe.timestamp));
		flags |= packet->ol_flags;
	}
	q->undelivered_flags |= flags;
}

void
ibex_mlx5_rx_annotate_run(struct ibex_mlx5_rxq *q, const struct cqe *title)
{
	q->annotated_kind = *q->run_kind;
	q->run_kind = &q->annotated_kind;
	q->run_tag = annotate(q, title, &q->annotated_kind);
}

static void
settle_tunnel(struct rte_mbuf *packet)
{
	struct ibex_layers outer = ibex_layers_outer(packet);
	struct ibex_layers inner;

	/* Of a tunnel that only the adapter knows, the checksums stay unknown. */
	packet->ol_flags &= ~(GOOD | DOUBTED);
	if (ibex_layers_inner(packet, &outer, &inner))
		packet->ol_flags |= ibex_checksum_verify_tunnel(packet, &outer, &inner);
}

void
ibex_mlx5_rx_settle_checksums(struct rte_mbuf *packet)
{
	uint64_t doubted = 0;

	if ((packet->ol_flags & RTE_MBUF_F_RX_IP_CKSUM_BAD) != 0)
		doubted |= RTE_MBUF_F_RX_IP_CKSUM_MASK;
	if ((packet->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_BAD) != 0)
		doubted |= RTE_MBUF_F_RX_L4_CKSUM_MASK;
	if (doubted == 0)
		return;
	if ((packet->packet_type & RTE_PTYPE_TUNNEL_MASK) != 0)
		settle_tunnel(packet);
	else
		packet->ol_flags =
			(packet->ol_flags & ~doubted) | (ibex_checksum_verify(packet) & doubted);
}
