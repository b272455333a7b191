/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The RSS hash: which fields of a frame go into it. */

#include <netinet/in.h>

#include "device/datapath.h"

/* Linux says only that both directions of a flow hash alike, so the method is the model's own. */
static union flow_key
order_ends(const union flow_key key)
{
	union flow_key swapped = key;

	if ((memcmp(key.src_ip, key.dst_ip, sizeof(key.src_ip)) ?: key.src_port - key.dst_port) <=
	    0)
		return key;
	memcpy(swapped.src_ip, key.dst_ip, sizeof(key.dst_ip));
	memcpy(swapped.dst_ip, key.src_ip, sizeof(key.src_ip));
	swapped.src_port = key.dst_port;
	swapped.dst_port = key.src_port;
	return swapped;
}

/* Fields that the frame lacks are left out of the hash. */
static uint32_t
hash_frame(const struct qp *qp, const struct frame *frame, uint8_t *hash_type)
{
	const union flow_key ordered = qp->symmetric_hash ? order_ends(frame->key) : frame->key;
	const union flow_key *key = &ordered;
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

struct queue *
rss_choose_queue(const struct qp *qp, const struct frame *frame, struct cqe *cqe)
{
	struct frame inner;
	uint32_t hash = 0;

	if (!(qp->hash_fields & IBV_RX_HASH_INNER))
		hash = hash_frame(qp, frame, &cqe->rss_hash_type);
	else if (frame_parse_inner(frame, &inner))
		hash = hash_frame(qp, &inner, &cqe->rss_hash_type);
	cqe->rss_hash = htobe32(hash);
	return qp->table->rqs[hash & (qp->table->size - 1)];
}
