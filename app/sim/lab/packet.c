/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <endian.h>
#include <string.h>

#include "lab/packet.h"

enum {
	LRH_BYTES = 8,
	BTH_BYTES = 12,
	DETH_BYTES = 8,
	ICRC_BYTES = 4,
	VCRC_BYTES = 2,

	LRH_NEXT_BTH = 2,
	LRH_NEXT_GRH = 3,
	GRH_NEXT_BTH = 0x1b,
	BTH_UD_SEND = 0x64,
	BTH_UD_SEND_WITH_IMMEDIATE = 0x65,
};

static uint32_t
pad_bytes(const struct packet *packet)
{
	return -packet->length % sizeof(uint32_t);
}

static uint32_t
transport_bytes(const struct packet *packet)
{
	return BTH_BYTES + DETH_BYTES + (packet->has_immediate ? sizeof(packet->immediate) : 0) +
	       packet->length + pad_bytes(packet) + ICRC_BYTES;
}

uint32_t
packet_bytes(const struct packet *packet)
{
	return LRH_BYTES + (packet->has_grh ? sizeof(packet->grh) : 0) + transport_bytes(packet);
}

struct ibv_grh
packet_grh(const struct packet *packet)
{
	struct ibv_grh grh = packet->grh;

	grh.paylen = htobe16(transport_bytes(packet));
	grh.next_hdr = GRH_NEXT_BTH;
	return grh;
}

static uint8_t *
put_word(uint8_t *next, uint32_t value)
{
	value = htobe32(value);
	return mempcpy(next, &value, sizeof(value));
}

uint32_t
packet_encode(const struct packet *packet, uint8_t wire[PACKET_MAX_BYTES])
{
	uint32_t opcode = packet->has_immediate ? BTH_UD_SEND_WITH_IMMEDIATE : BTH_UD_SEND;
	uint32_t next_header = packet->has_grh ? LRH_NEXT_GRH : LRH_NEXT_BTH;
	struct ibv_grh grh = packet_grh(packet);
	uint8_t *next = wire;

	next = put_word(next, (uint32_t)packet->vl << 28 | packet->sl << 20 | next_header << 16 |
				      packet->dlid);
	next = put_word(next, packet_bytes(packet) / sizeof(uint32_t) << 16 | packet->slid);
	if (packet->has_grh)
		next = mempcpy(next, &grh, sizeof(grh));
	next = put_word(next, opcode << 24 | packet->solicited << 23 | pad_bytes(packet) << 20 |
				      packet->pkey);
	next = put_word(next, packet->dest_qpn);
	next = put_word(next, packet->psn);
	next = put_word(next, packet->qkey);
	next = put_word(next, packet->source_qpn);
	if (packet->has_immediate)
		next = mempcpy(next, &packet->immediate, sizeof(packet->immediate));
	next = mempcpy(next, packet->payload, packet->length);
	memset(next, 0, pad_bytes(packet) + ICRC_BYTES + VCRC_BYTES);
	return packet_bytes(packet) + VCRC_BYTES;
}
