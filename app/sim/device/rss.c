/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The RSS hash: which fields of a frame go into it. */

#include <netinet/in.h>

#include "device/datapath.h"

/* Fields that the frame lacks are left out of the hash. */
static uint32_t
hash_frame(const struct qp *qp, const struct frame *frame, uint8_t *hash_type)
{
	const union flow_key *key = &frame->key;
	bool v4 = key->ip_version == 4, tcp = key->protocol == IPPROTO_TCP;
	unsigned int address_bytes = v4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
	uint8_t l3 = key->ip_version == 0 ? 0 : v4 ? HASHED_IPV4 : HASHED_IPV6;
	uint8_t l4 = frame->l4_offset == 0 ? 0 : tcp ? HASHED_TCP : HASHED_UDP;
	const struct {
		uint8_t type;
		uint32_t selector;
		const void *bytes;
		unsigned int length;
	} fields[] = {
		{l3, v4 ? IBV_RX_HASH_SRC_IPV4 : IBV_RX_HASH_SRC_IPV6, key->src_ip, address_bytes},
		{l3, v4 ? IBV_RX_HASH_DST_IPV4 : IBV_RX_HASH_DST_IPV6, key->dst_ip, address_bytes},
		{l4, tcp ? IBV_RX_HASH_SRC_PORT_TCP : IBV_RX_HASH_SRC_PORT_UDP, &key->src_port, 2},
		{l4, tcp ? IBV_RX_HASH_DST_PORT_TCP : IBV_RX_HASH_DST_PORT_UDP, &key->dst_port, 2},
	};
	/*
	 * mlx4 enables the L4 hash for each IP version separately. It hashes the ports only if the
	 * addresses of the frame's IP version are hashed too.
	 */
	bool skipped = qp->rq.device->model.mlx4 && !(qp->hash_fields & fields[0].selector);
	unsigned int position = 0;
	uint32_t hash = 0;

	for (size_t i = 0; i < ARRAY_SIZE(fields) && !skipped; i++) {
		if (fields[i].type == 0 || !(qp->hash_fields & fields[i].selector))
			continue;
		hash ^= toeplitz_hash(qp->hash_key + position, fields[i].bytes, fields[i].length);
		position += fields[i].length;
		*hash_type |= fields[i].type;
	}
	return hash;
}

uint32_t
rss_hash(const struct qp *qp, const struct frame *frame, uint8_t *hash_type)
{
	struct frame inner;

	if (!(qp->hash_fields & IBV_RX_HASH_INNER))
		return hash_frame(qp, frame, hash_type);
	return frame_parse_inner(frame, &inner) ? hash_frame(qp, &inner, hash_type) : 0;
}
