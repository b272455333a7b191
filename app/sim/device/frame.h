/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* An Ethernet frame, as the adapter's parser sees it. */

#ifndef IBEX_SIM_FRAME_H
#define IBEX_SIM_FRAME_H

#include <string.h>

#include "lab/lab.h"

/* A frame may exceed the MTU by the Ethernet header and one VLAN tag. */
#define FRAME_OVERHEAD_BYTES 18
#define VLAN_ID_MASK 0xfff
#define VLAN_TAG_BYTES 4
#define IPOIB_HEADER_BYTES 4 /* an EtherType and two reserved bytes (RFC 4391, section 6) */
#define VXLAN_PORT 4789
#define FRAME_MAX_BYTES (PORT_MAX_MTU + FRAME_OVERHEAD_BYTES)

enum tunnel {
	TUNNEL_NONE,
	TUNNEL_VXLAN,
	TUNNEL_GENEVE,
	TUNNEL_GRE,
};

struct frame {
	const uint8_t *data;
	uint32_t length;
	union flow_key key;
	uint32_t link_header_bytes; /* without VLAN tags */
	uint32_t l3_offset;
	uint32_t l3_header_bytes;
	uint32_t l4_offset; /* 0 unless there is a whole TCP or UDP header */
	uint32_t l4_bytes;
	enum tunnel tunnel;
	uint32_t tunnel_offset; /* where the VXLAN, GENEVE or GRE header starts */
	bool fragment;
	bool ip_options;
	bool complete; /* the frame holds the whole length that the IP header gives */
};

static inline bool
frame_is_broadcast(const struct frame *frame)
{
	static const uint8_t broadcast[ETH_ALEN] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};

	return memcmp(frame->data, broadcast, ETH_ALEN) == 0;
}

/* `length` must cover at least an Ethernet header. */
void frame_parse(struct frame *frame, const uint8_t *data, uint32_t length);
/* `length` must cover at least the IPoIB header. */
void frame_parse_ipoib(struct frame *frame, const uint8_t *data, uint32_t length);
/*
 * Parse the packet inside a tunnel, or return false if there is none. The inner frame has the same
 * `data` and `length` as the outer, so its offsets count from the start of the outer frame.
 */
bool frame_parse_inner(const struct frame *outer, struct frame *inner);
/* Parse from the IP header at `offset` on. */
void frame_parse_ip(struct frame *frame, const uint8_t *data, uint32_t length, uint32_t offset,
		    bool ipv6);
/* The ones' complement sum, in network byte order. */
uint16_t frame_sum(const void *bytes, uint32_t length, uint32_t start);
bool frame_l3_ok(const struct frame *frame);
bool frame_l4_ok(const struct frame *frame);
/* Write the checksums. `data` is a writable pointer to the frame's own bytes. */
void frame_set_checksums(const struct frame *frame, uint8_t *data, bool l3, bool l4);
/* `key` must be at least 4 bytes longer than the input. */
uint32_t toeplitz_hash(const uint8_t *key, const uint8_t *input, unsigned int length);

#endif
