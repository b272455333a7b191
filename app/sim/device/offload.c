/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Stateless offloads: VLAN insertion and stripping, checksums, TCP segmentation and the FCS. */

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <string.h>

#include "device/datapath.h"

#define TAG_OFFSET (2 * ETH_ALEN)
#define TCP_CWR 0x80
#define TCP_OFFSET_BYTE 12
#define CRC32_POLYNOMIAL 0xedb88320u

struct parsed_headers {
	struct frame outer;
	struct frame inner; /* all zero without a tunnel */
};

/*
 * Whether the software parser's offsets match the frame's headers. They count 2-byte words: see
 * Linux's mlx5e_set_eseg_swp().
 */
static bool
offsets_match(const struct frame *frame, uint8_t l3, uint8_t l4, bool udp)
{
	if (l3 != 0 && (frame->key.ip_version == 0 || frame->l3_offset != 2u * l3))
		return false;
	return l4 == 0 || frame->fragment ||
	       (frame->l4_offset == 2u * l4 && udp == (frame->key.protocol == IPPROTO_UDP));
}

/*
 * Find the outer and inner headers. The software parser's offsets let the adapter handle tunnels
 * that it cannot parse itself. Wrong offsets yield a reason but no syndrome.
 */
static struct wqe_status
parse_headers(struct parsed_headers *headers, const struct gather *gather, const uint8_t *data,
	      uint32_t length, const struct wqe_eth_seg *eth)
{
	bool outer_ipv6 = eth->parser_flags & PARSER_OUTER_IPV6;

	(gather->av != NULL ? frame_parse_ipoib : frame_parse)(&headers->outer, data, length);
	if (eth->inner_l3 != 0)
		frame_parse_ip(&headers->inner, data, length, 2 * eth->inner_l3,
			       eth->parser_flags & PARSER_INNER_IPV6);
	else if (!frame_parse_inner(&headers->outer, &headers->inner))
		headers->inner = (struct frame){0};
	if ((eth->outer_l3 != 0 && outer_ipv6 != (headers->outer.key.ip_version == 6)) ||
	    !offsets_match(&headers->outer, eth->outer_l3, eth->outer_l4,
			   eth->parser_flags & PARSER_OUTER_UDP) ||
	    !offsets_match(&headers->inner, eth->inner_l3, eth->inner_l4,
			   eth->parser_flags & PARSER_INNER_UDP))
		return (struct wqe_status){
			.reason = "the software parser's offsets or flags miss the "
				  "frame's headers"};
	/* Linux never asks for both: see mlx5e_txwqe_build_eseg_csum(). */
	if ((eth->checksums & MLX5_ETH_WQE_L4_CSUM) && (eth->checksums & INNER_L4_CHECKSUM))
		return WQE_ERROR(LOCAL_QP_OP_ERR, "not modelled: two transport checksums at once");
	return WQE_OK;
}

static struct wqe_status
checksum_and_transmit(struct gather *gather, uint8_t *data, uint32_t length,
		      const struct wqe_eth_seg *eth)
{
	uint8_t wanted =
		has_underlay_fault(gather->qp, UNDERLAY_NO_TX_CHECKSUM) ? 0 : eth->checksums;

	if (wanted != 0 && length >= ETH_HLEN && length <= FRAME_MAX_BYTES) {
		struct parsed_headers headers;
		struct wqe_status status = parse_headers(&headers, gather, data, length, eth);

		if (status.syndrome != 0)
			return status;
		if (status.reason != NULL)
			send_warn_once(&gather->qp->sq, status.reason);
		frame_set_checksums(&headers.inner, data, wanted & INNER_L3_CHECKSUM,
				    wanted & INNER_L4_CHECKSUM);
		frame_set_checksums(&headers.outer, data, wanted & MLX5_ETH_WQE_L3_CSUM,
				    wanted & MLX5_ETH_WQE_L4_CSUM);
	}
	if (gather->av != NULL)
		return datagram_transmit(gather, data, length);
	ethernet_transmit(gather->qp, data, length);
	return WQE_OK;
}

struct wqe_status
offload_send(struct gather *gather, const struct wqe_eth_seg *eth)
{
	if (be16toh(eth->inline_size) & INSERT_VLAN) {
		uint16_t tag[] = {htobe16(ETH_P_8021Q), eth->vlan_tci};
		uint8_t *place = gather->data + TAG_OFFSET;

		if (gather->length >= TAG_OFFSET && gather->length <= FRAME_MAX_BYTES) {
			memmove(place + sizeof(tag), place, gather->length - TAG_OFFSET);
			memcpy(place, tag, sizeof(tag));
			gather->length += sizeof(tag);
		}
	}
	return checksum_and_transmit(gather, gather->data, gather->length, eth);
}

static void
store16(uint8_t *field, uint16_t value)
{
	value = htobe16(value);
	memcpy(field, &value, sizeof(value));
}

/* Update one layer's IP and UDP headers for segment number `index`, which has `length` bytes. */
static void
fix_segment_ip(uint8_t *data, const struct frame *layer, uint32_t length, unsigned int index)
{
	uint8_t *ip = data + layer->l3_offset;
	uint16_t id;

	if (layer->key.ip_version == 4) {
		memcpy(&id, ip + offsetof(struct iphdr, id), sizeof(id));
		store16(ip + offsetof(struct iphdr, id), be16toh(id) + index);
		store16(ip + offsetof(struct iphdr, tot_len), length - layer->l3_offset);
	} else if (layer->key.ip_version == 6) {
		store16(ip + offsetof(struct ip6_hdr, ip6_plen),
			length - layer->l3_offset - sizeof(struct ip6_hdr));
	}
	if (layer->l4_offset != 0 && layer->key.protocol == IPPROTO_UDP)
		store16(data + layer->l4_offset + offsetof(struct udphdr, len),
			length - layer->l4_offset);
}

static void
fix_segment_tcp(uint8_t *header, uint32_t sent, bool last)
{
	struct tcphdr tcp;

	memcpy(&tcp, header, sizeof(tcp));
	tcp.th_seq = htobe32(be32toh(tcp.th_seq) + sent);
	if (sent > 0)
		tcp.th_flags &= ~TCP_CWR;
	if (!last)
		tcp.th_flags &= ~(TH_FIN | TH_PUSH);
	memcpy(header, &tcp, sizeof(tcp));
}

/* Where a TCP or UDP header ends. Linux has the adapter segment both: see mlx5e_tx_get_gso_ihs().
 */
static uint32_t
transport_header_end(const struct frame *frame)
{
	if (frame->key.protocol == IPPROTO_UDP)
		return frame->l4_offset + sizeof(struct udphdr);
	return frame->l4_offset + (frame->data[frame->l4_offset + TCP_OFFSET_BYTE] >> 4) * 4;
}

static struct wqe_status
send_segments(struct gather *gather, const struct wqe_eth_seg *eth)
{
	static uint8_t segment[MAX_LSO_HEADER_BYTES + UINT16_MAX];
	uint32_t header = be16toh(eth->inline_size), mss = be16toh(eth->mss);
	uint32_t payload = gather->length - header;
	const struct frame *last;
	struct wqe_status status;
	struct parsed_headers headers;

	if (header < ETH_HLEN || header > MAX_LSO_HEADER_BYTES || mss == 0)
		return WQE_ERROR(LOCAL_QP_OP_ERR, "an LSO WQE has its headers inline, and an MSS");
	if (payload == 0 || payload > MAX_LSO_BYTES)
		return WQE_ERROR(LOCAL_LENGTH_ERR, "an LSO WQE has a payload of up to 256 KiB");
	/*
	 * Parse only the headers, so that the result does not depend on their unset length fields.
	 */
	status = parse_headers(&headers, gather, gather->data, header, eth);
	if (status.reason != NULL)
		return WQE_ERROR(LOCAL_QP_OP_ERR, status.reason);
	last = headers.inner.key.ip_version != 0 ? &headers.inner : &headers.outer;
	if (last->l4_offset == 0 || transport_header_end(last) != header)
		return WQE_ERROR(LOCAL_QP_OP_ERR,
				 "an LSO WQE's inline headers end with TCP's or UDP's");

	for (uint32_t sent = 0; sent < payload && status.syndrome == 0; sent += mss) {
		uint32_t part = payload - sent < mss ? payload - sent : mss;

		memcpy(segment, gather->data, header);
		memcpy(segment + header, gather->data + header + sent, part);
		fix_segment_ip(segment, &headers.outer, header + part, sent / mss);
		fix_segment_ip(segment, &headers.inner, header + part, sent / mss);
		if (last->key.protocol == IPPROTO_TCP)
			fix_segment_tcp(segment + last->l4_offset, sent, sent + part == payload);
		status = checksum_and_transmit(gather, segment, header + part, eth);
	}
	return status;
}

struct wqe_status
offload_execute(struct gather *gather)
{
	const struct wqe_eth_seg *eth = (const void *)gather->next;
	bool inserts = be16toh(eth->inline_size) & INSERT_VLAN;
	uint32_t inlined = inserts ? 0 : be16toh(eth->inline_size);
	uint32_t start = offsetof(struct mlx5_wqe_eth_seg, inline_hdr_start);
	uint32_t bytes = (start + inlined + WQE_SEGMENT_BYTES - 1) & -WQE_SEGMENT_BYTES;
	struct wqe_status status;

	if (bytes > gather->end - gather->next)
		return WQE_ERROR(LOCAL_QP_OP_ERR, "inline data runs past the WQE's size");
	gather_bytes(gather, gather->next + start, inlined);
	gather->next += bytes;
	status = gather_remaining(gather);
	if (status.syndrome != 0)
		return status;
	if (inlined < gather->qp->sq.device->model.min_inline && inlined < gather->length)
		return WQE_ERROR(LOCAL_QP_OP_ERR,
				 "this adapter needs a frame's first 18 bytes inline");
	return wqe_read_id(gather->control).opcode == MLX5_OPCODE_TSO ? send_segments(gather, eth) :
									offload_send(gather, eth);
}

static uint32_t
frame_check_sequence(const uint8_t *data, uint32_t length)
{
	uint32_t crc = UINT32_MAX;

	for (uint32_t i = 0; i < length; i++) {
		crc ^= data[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? CRC32_POLYNOMIAL : 0);
	}
	return htole32(~crc);
}

struct packet
offload_receive(const struct queue *rq, const struct frame *frame, struct cqe *cqe)
{
	static uint8_t with_fcs[FRAME_MAX_BYTES + ETH_FCS_LEN];
	struct packet packet = {.data = frame->data, .length = frame->length};

	if (rq->scatters_fcs) {
		uint32_t fcs = frame_check_sequence(frame->data, frame->length);

		memcpy(mempcpy(with_fcs, frame->data, frame->length), &fcs, sizeof(fcs));
		packet.data = with_fcs;
		packet.length += sizeof(fcs);
	}
	if (rq->strips_vlan && frame->key.has_vlan) {
		packet.header = frame->data;
		packet.header_bytes = TAG_OFFSET;
		packet.data += TAG_OFFSET + VLAN_TAG_BYTES;
		packet.length -= TAG_OFFSET + VLAN_TAG_BYTES;
		cqe->header_types |= HEADER_VLAN_STRIPPED;
		cqe->vlan_info = frame->key.vlan_tci;
	}
	return packet;
}
