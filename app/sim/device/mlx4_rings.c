/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The send WQEs and the CQEs of a ConnectX-3, in the layouts of rdma-core's mlx4dv.h.
 *
 * Its data segments, receive WQEs and syndromes are the same as mlx5's. So this file translates
 * only the headers of a send WQE to mlx5's format, and a CQE from that format.
 */

#include <infiniband/mlx4dv.h>
#include <string.h>

#include "device/mlx4.h"

#define WQE_OWNER (1u << 31)
#define WQE_OPCODE_MASK 0x1f
#define WQE_SIZE_MASK 0x3f
#define SEGMENT_BYTES 16
#define MAX_WQE_BYTES 1024
#define CHECKSUM_FLAGS (MLX4_WQE_CTRL_IP_HDR_CSUM | MLX4_WQE_CTRL_TCP_UDP_CSUM)

/*
 * Linux lowers a static rate until the firmware's stat_rate_support lists it (create_ib_ah() in
 * mlx4/ah.c), but libmlx4 passes any rate on. That mask has 16 bits, so it cannot list the FDR
 * rates.
 */
#define STAT_RATE_OFFSET 5
#define STAT_RATE(gbps) (1u << (IBV_RATE_##gbps##_GBPS + STAT_RATE_OFFSET))
#define STAT_RATE_SUPPORT \
	(1u | STAT_RATE(2_5) | STAT_RATE(5) | STAT_RATE(10) | STAT_RATE(20) | STAT_RATE(30) | \
	 STAT_RATE(40))
#define STAT_RATE_CODES 16

/* Fields of struct mlx4_av and struct mlx4_cqe: see Linux's mlx4/device.h and mlx4/cq.h. */
enum {
	AV_HAS_GRH = 0x80,
	AV_SL_SHIFT = 28,
	AV_TRAFFIC_CLASS_SHIFT = 20,
	CQE_PATH_BITS_SHIFT = 24,
	CQE_HAS_GRH_SHIFT = 31,
	CQE_SL_SHIFT = 12,
	STATUS_IPV6_FRAGMENT = 1 << 12,
	STATUS_IPV4_FRAGMENT = 1 << 23,
	STATUS_IPV6 = 1 << 24,
	STATUS_IPV4_OPTIONS = 1 << 25,
	STATUS_TCP = 1 << 26,
	STATUS_UDP = 1 << 27,
};

/* A translated WQE: mlx5's headers, followed by the unchanged data segments. */
union wqe {
	struct {
		struct mlx5_wqe_ctrl_seg control;
		union {
			struct mlx5_wqe_av av;
			struct mlx5_wqe_eth_seg ethernet;
		};
	};
	uint8_t bytes[MAX_WQE_BYTES + SEGMENT_BYTES];
} __attribute__((aligned(SEGMENT_BYTES)));

static void
fetch(const struct queue *sq, uint32_t offset, void *target, uint32_t bytes)
{
	uint32_t ring_bytes = sq->entries * sq->entry_bytes;

	for (uint32_t done = 0; done < bytes; done += SEGMENT_BYTES) {
		const uint8_t *segment = buffer_at(
			&sq->ring, (sq->consumed * sq->entry_bytes + offset + done) % ring_bytes);

		memcpy((uint8_t *)target + done, segment, SEGMENT_BYTES);
		device_host->dma_done(segment, SEGMENT_BYTES);
	}
}

static struct mlx5_wqe_av
translate_av(const struct mlx4_wqe_datagram_seg *mlx4_av)
{
	uint32_t word = be32toh(mlx4_av->av.sl_tclass_flowlabel);
	struct mlx5_wqe_av av = {
		.key.qkey.qkey = mlx4_av->qkey,
		.dqp_dct = mlx4_av->dqpn | htobe32(MLX5_EXTENDED_UD_AV),
		.stat_rate_sl = word >> AV_SL_SHIFT,
		.fl_mlid = mlx4_av->av.g_slid & ~AV_HAS_GRH,
		.rlid = mlx4_av->av.dlid,
		.tclass = word >> AV_TRAFFIC_CLASS_SHIFT,
		.hop_limit = mlx4_av->av.hop_limit,
		.grh_gid_fl = htobe32((mlx4_av->av.g_slid & AV_HAS_GRH ? MLX5_AV_HAS_GRH : 0) |
				      mlx4_av->av.gid_index << MLX5_AV_GID_INDEX_SHIFT |
				      (word & MLX5_AV_FLOW_LABEL_MASK)),
	};

	memcpy(av.rgid, mlx4_av->av.dgid, sizeof(av.rgid));
	return av;
}

static struct wqe_status
execute(struct qp *qp, const struct mlx4_wqe_ctrl_seg *control, uint32_t bytes)
{
	static union wqe wqe;
	bool datagram = qp->type == IBV_QPT_UD;
	uint32_t mlx4_header =
		sizeof(*control) + (datagram ? sizeof(struct mlx4_wqe_datagram_seg) : 0);
	uint32_t header = sizeof(wqe.control) + (datagram ? sizeof(wqe.av) : SEGMENT_BYTES);
	uint8_t opcode = be32toh(control->owner_opcode) & WQE_OPCODE_MASK;
	uint8_t flags = be32toh(control->srcrb_flags);
	struct mlx4_wqe_datagram_seg address;

	if (opcode != MLX4_OPCODE_SEND && (!datagram || opcode != MLX4_OPCODE_SEND_IMM))
		return WQE_ERROR(LOCAL_QP_OP_ERR,
				 "not modelled: opcodes but SEND, and SEND_IMM on UD");
	if (bytes < mlx4_header)
		return WQE_ERROR(LOCAL_QP_OP_ERR, "a WQE is shorter than its headers");
	if (!datagram && !(flags & MLX4_WQE_CTRL_SOLICIT))
		return WQE_ERROR(LOCAL_QP_OP_ERR,
				 "a raw WQE needs the solicit bit, or it gets an ICRC");
	memset(&wqe, 0, header);
	wqe.control.opmod_idx_opcode = htobe32(opcode);
	/*
	 * The solicited bit has the same position on mlx5. The two checksum bits mean nothing
	 * there, so they can travel along to mlx4_set_ipoib_checksums().
	 */
	wqe.control.fm_ce_se = flags;
	wqe.control.imm = control->imm;
	if (datagram) {
		fetch(&qp->sq, sizeof(*control), &address, sizeof(address));
		if (address.av.stat_rate >= STAT_RATE_CODES ||
		    !(STAT_RATE_SUPPORT & 1u << address.av.stat_rate))
			return WQE_ERROR(
				LOCAL_QP_OP_ERR,
				"the address vector has a static rate that the adapter lacks");
		wqe.av = translate_av(&address);
	} else {
		wqe.ethernet.cs_flags =
			(flags & MLX4_WQE_CTRL_IP_HDR_CSUM ? MLX5_ETH_WQE_L3_CSUM : 0) |
			(flags & MLX4_WQE_CTRL_TCP_UDP_CSUM ? MLX5_ETH_WQE_L4_CSUM : 0);
	}
	fetch(&qp->sq, mlx4_header, wqe.bytes + header, bytes - mlx4_header);
	return send_execute(qp, &wqe, header + bytes - mlx4_header);
}

/*
 * An mlx4 send queue has no doorbell record. A WQE is posted when its owner bit matches the current
 * lap of the ring.
 */
static bool
fetch_control(const struct queue *sq, struct mlx4_wqe_ctrl_seg *control)
{
	const uint32_t *first = (const void *)buffer_at(
		&sq->ring, (uint64_t)(sq->consumed & (sq->entries - 1)) * sq->entry_bytes);
	bool owner = be32toh(__atomic_load_n(first, __ATOMIC_ACQUIRE)) & WQE_OWNER;

	if (owner != ((sq->consumed & sq->entries) != 0))
		return false;
	fetch(sq, 0, control, sizeof(*control));
	return true;
}

bool
mlx4_send_run(struct qp *qp)
{
	struct mlx4_wqe_ctrl_seg control;
	struct queue *sq = &qp->sq;
	uint32_t wqes = 0;

	/* Stop after one lap, because a program may post as fast as the adapter sends. */
	for (; wqes < sq->entries && sq->state != QUEUE_RESET && !qp_is_congested(qp) &&
	       fetch_control(sq, &control);
	     wqes++) {
		uint32_t bytes = (control.fence_size & WQE_SIZE_MASK) * SEGMENT_BYTES;

		if (!send_lock_lab(qp))
			break;
		send_finish(sq, be32toh(control.owner_opcode) & WQE_OPCODE_MASK,
			    sq->state == QUEUE_ERROR ? WQE_ERROR(WR_FLUSH_ERR, NULL) :
						       execute(qp, &control, bytes),
			    be32toh(control.srcrb_flags) & MLX4_WQE_CTRL_CQ_UPDATE);
		sq->consumed += bytes == 0 ? 1 : (bytes + sq->entry_bytes - 1) / sq->entry_bytes;
	}
	return wqes > 0;
}

/* The CQE is the second half of a 64-byte entry. */
static struct mlx4_cqe *
fields_of(void *entry)
{
	return (struct mlx4_cqe *)((uint8_t *)entry + MLX4_CQE_BYTES) - 1;
}

void
mlx4_init_cqes(const struct cq *cq)
{
	for (uint32_t i = 0; i < cq->entries; i++)
		fields_of(buffer_at(&cq->ring, (uint64_t)i * MLX4_CQE_BYTES))->owner_sr_opcode =
			MLX4_CQE_OWNER_MASK;
}

static uint32_t
status_of(const struct cqe *cqe)
{
	uint8_t types = cqe->header_types, l4 = types & HEADER_L4_MASK;
	bool ipv4 = types & HEADER_IPV4, fragment = types & HEADER_FRAGMENT;

	return (ipv4 ? MLX4_CQE_STATUS_IPV4_PKT : 0) | (types & HEADER_IPV6 ? STATUS_IPV6 : 0) |
	       (!fragment ? 0 :
		ipv4	  ? STATUS_IPV4_FRAGMENT :
			    STATUS_IPV6_FRAGMENT) |
	       (ipv4 && (types & HEADER_IP_OPTIONS) ? STATUS_IPV4_OPTIONS : 0) |
	       (l4 == 0		 ? 0 :
		l4 == HEADER_UDP ? STATUS_UDP :
				   STATUS_TCP) |
	       (cqe->layers_ok & MLX5_CQE_L3_OK ? MLX4_CQE_STATUS_IP_HDR_CSUM_OK : 0) |
	       (cqe->layers_ok & MLX5_CQE_L4_OK ? MLX4_CQE_STATUS_TCP_UDP_CSUM_OK : 0);
}

void
mlx4_write_cqe(void *entry, const struct cqe *cqe, bool owner)
{
	uint32_t source = be32toh(cqe->flags_rqpn), kind = cqe->op_own >> CQE_OPCODE_SHIFT;
	bool sent = kind == MLX5_CQE_REQ || kind == MLX5_CQE_REQ_ERR;
	bool immediate = kind == MLX5_CQE_RESP_SEND_IMM;
	uint8_t opcode = sent	   ? be32toh(cqe->opcode_qpn) >> 24 :
			 immediate ? MLX4_RECV_OPCODE_SEND_IMM :
				     MLX4_RECV_OPCODE_SEND;
	union {
		struct mlx4_cqe good;
		struct mlx4_err_cqe bad;
	} out = {{
		.vlan_my_qpn = cqe->opcode_qpn & htobe32(QPN_MASK),
		.immed_rss_invalid = immediate ? cqe->immediate : cqe->rss_hash,
		.g_mlpath_rqpn = htobe32(
			(uint32_t)((source & MLX5_CQE_GRH_IN_BUFFER) != 0) << CQE_HAS_GRH_SHIFT |
			cqe->path_bits << CQE_PATH_BITS_SHIFT | (source & QPN_MASK)),
		.sl_vid = htobe16((source >> MLX5_CQE_SL_SHIFT & MLX5_AV_SL_MASK) << CQE_SL_SHIFT),
		.rlid = cqe->slid,
		.status = htobe32(status_of(cqe)),
		.byte_cnt = cqe->byte_count,
		.wqe_index = cqe->wqe_counter,
		.checksum = cqe->checksum,
	}};

	if (cqe_is_error(cqe)) {
		out.bad.syndrome = cqe->syndrome;
		opcode = MLX4_CQE_OPCODE_ERROR;
	}
	memcpy(fields_of(entry), &out, offsetof(struct mlx4_cqe, owner_sr_opcode));
	__atomic_store_n(&fields_of(entry)->owner_sr_opcode,
			 opcode | (sent ? MLX4_CQE_IS_SEND_MASK : 0) |
				 (owner ? MLX4_CQE_OWNER_MASK : 0),
			 __ATOMIC_RELEASE);
}

void
mlx4_set_ipoib_checksums(struct gather *gather)
{
	const uint8_t flags = gather->control->fm_ce_se & CHECKSUM_FLAGS;
	struct frame frame;

	if (flags == 0 || gather->length < IPOIB_HEADER_BYTES || gather->length > FRAME_MAX_BYTES)
		return;
	frame_parse_ipoib(&frame, gather->data, gather->length);
	frame_set_checksums(&frame, gather->data, flags & MLX4_WQE_CTRL_IP_HDR_CSUM,
			    flags & MLX4_WQE_CTRL_TCP_UDP_CSUM);
}
