/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The mlx5 ring formats that rdma-core's mlx5dv.h leaves unnamed. Each layout cites its source:
 *
 *   qp.h, device.h, cq.h  Linux, include/linux/mlx5/
 *   en_rx.c               Linux, drivers/net/ethernet/mellanox/mlx5/core/
 *   mlx5dv.h, mlx5.h      rdma-core, providers/mlx5/
 *   mlx5_prm.h            DPDK, drivers/common/mlx5/
 *
 * test/system/test_firmware_layouts.py checks this file against Linux's headers.
 */

#ifndef IBEX_MLX5_PRM_H
#define IBEX_MLX5_PRM_H

#include <assert.h>
#include <stddef.h>

#include <infiniband/mlx5dv.h>

#include <rte_byteorder.h>
#include <rte_common.h>

/*
 * A send WQE is made of 16-byte segments, and starts on a 64-byte basic block (WQEBB). Its control
 * segment gives their number, `ds`, in six bits (qp.h: MLX5_SEND_WQE_DS, struct mlx5_wqe_ctrl_seg
 * and the MLX5_WQE_CTRL_* masks).
 */
#define WQE_SEG_SIZE 16U
#define WQE_SEGS(bytes) (((bytes) + WQE_SEG_SIZE - 1) / WQE_SEG_SIZE)
#define WQEBB_SEGS 4U
#define WQE_MAX_SEGS 63U
#define WQE_INDEX_SHIFT 8
#define WQE_INDEX_OFFSET 1 /* the same field, in bytes */
#define WQE_QPN_SHIFT 8

/*
 * An enhanced multi-packet WQE sends one packet for each data segment, and all share its Ethernet
 * segment (device.h: MLX5_OPCODE_ENHANCED_MPSW).
 */
#define WQE_OPCODE_ENHANCED_MPW 0x29U

/*
 * The completion mode of a WQE (mlx5_prm.h: MLX5_COMP_ONLY_FIRST_ERR and MLX5_COMP_ALWAYS). In the
 * default mode, every WQE of a flushed queue would get a CQE.
 */
#define WQE_COMPLETE_ON_FIRST_ERROR (1U << 2)
#define WQE_COMPLETE_ALWAYS MLX5_WQE_CTRL_CQ_UPDATE

/*
 * The first eight bytes of an Ethernet segment, which select a packet's offloads (qp.h: struct
 * mlx5_wqe_eth_seg and MLX5_ETH_WQE_*). As one word, they are compared and stored at once.
 */
union wqe_offloads {
	struct {
		/* Header offsets for the software parser, in units of 2 bytes, or 0. */
		uint8_t outer_l4_offset;
		uint8_t outer_l3_offset;
		uint8_t inner_l4_offset;
		uint8_t inner_l3_offset;
		uint8_t checksums; /* MLX5_ETH_WQE_*_CSUM, WQE_INNER_*_CHECKSUM */
		uint8_t parser_flags; /* WQE_PARSER_* */
		rte_be16_t mss;
	};
	uint64_t word;
};

#define WQE_INNER_L3_CHECKSUM (1U << 4)
#define WQE_INNER_L4_CHECKSUM (1U << 5)

#define WQE_PARSER_INNER_IPV6 (1U << 0)
#define WQE_PARSER_INNER_UDP (1U << 1)
#define WQE_PARSER_OUTER_IPV6 (1U << 4)
#define WQE_PARSER_OUTER_UDP (1U << 5)

/* An Ethernet segment. Its inline header runs on into as many further segments as it needs. */
struct wqe_eth_seg {
	uint64_t offloads; /* the word of a union wqe_offloads */
	rte_be32_t metadata;
	rte_be16_t inline_size;
	uint8_t inline_start[2];
};

/* An Ethernet header with one VLAN tag, which exactly fills a second segment. */
#define WQE_INLINE_L2_SIZE 18U

union wqe_seg {
	struct mlx5_wqe_ctrl_seg ctrl;
	struct wqe_eth_seg eth;
	struct mlx5_wqe_data_seg data;
	uint64_t doorbell; /* the first eight bytes of a control segment, as written to the UAR */
};

static_assert(sizeof(union wqe_seg) == WQE_SEG_SIZE, "a WQE segment has 16 bytes");

/* A 64-byte CQE (device.h and mlx5dv.h: struct mlx5_cqe64, and struct mlx5_err_cqe). */
struct cqe {
	uint8_t tunnel; /* CQE_TUNNEL_* */
	uint8_t unused0[11];
	rte_be32_t rss_hash;
	uint8_t rss_hash_type; /* 0 if the adapter computed no hash */
	uint8_t unused1[5];
	rte_be16_t source_lid;
	rte_be32_t flags_source_qpn;
	uint8_t checks; /* MLX5_CQE_L3_OK, MLX5_CQE_L4_OK */
	uint8_t headers; /* CQE_HEADERS_* */
	rte_be16_t vlan_tci;
	uint8_t unused2[12];
	rte_be32_t byte_count; /* in a title, the number of packets in its session */
	union {
		rte_be64_t timestamp;
		struct {
			uint8_t unused3[6];
			uint8_t vendor_syndrome;
			uint8_t syndrome;
		};
	};
	rte_be32_t opcode_qpn; /* For a WQ, this holds the flow tag in place of a QPN. */
	rte_be16_t wqe_counter;
	uint8_t signature;
	uint8_t op_own;
};

#define CQE_MATCHES(field, theirs, their_field) \
	static_assert(offsetof(struct cqe, field) == offsetof(struct theirs, their_field), #field)
CQE_MATCHES(source_lid, mlx5_cqe64, slid);
CQE_MATCHES(checks, mlx5_cqe64, hds_ip_ext);
CQE_MATCHES(vlan_tci, mlx5_cqe64, vlan_info);
CQE_MATCHES(timestamp, mlx5_cqe64, timestamp);
CQE_MATCHES(byte_count, mlx5_cqe64, byte_cnt);
CQE_MATCHES(syndrome, mlx5_err_cqe, syndrome);
CQE_MATCHES(op_own, mlx5_cqe64, op_own);

/* The flow tag in opcode_qpn (mlx5_prm.h: MLX5_FLOW_MARK_MASK). */
#define CQE_FLOW_TAG_MASK 0xffffffU

/*
 * The bits of `tunnel` (mlx5_prm.h: MLX5_CQE_RX_TUNNEL_PACKET and MLX5_CQE_RX_OUTER_PACKET). In a
 * tunnel, `headers` describes the inner packet, and `checks` covers both packets.
 */
#define CQE_TUNNEL_FOUND 0x1U
#define CQE_TUNNEL_OUTER_IPV6 0x2U

/*
 * The bits of `headers` (device.h: cqe_has_vlan(), get_cqe_l4_hdr_type() and CQE_L4_HDR_TYPE_*;
 * mlx5_prm.h: MLX5_CQE_RX_IPV4_PACKET, MLX5_CQE_RX_IPV6_PACKET and MLX5_CQE_RX_IP_FRAG_PACKET).
 */
#define CQE_HEADERS_VLAN_STRIPPED 0x1U
#define CQE_HEADERS_L3_SHIFT 2
#define CQE_HEADERS_L3_MASK 0x3U /* MLX5_CQE_L3_HDR_TYPE_* */
#define CQE_HEADERS_L4_SHIFT 4
#define CQE_HEADERS_L4_MASK 0x7U
#define CQE_HEADERS_FRAGMENT 0x80U

enum cqe_l4_type {
	CQE_L4_NONE,
	CQE_L4_TCP,
	CQE_L4_UDP,
	CQE_L4_TCP_ACK,
	CQE_L4_TCP_ACK_AND_DATA,
};

/* op_own holds the opcode, format and owner (device.h: get_cqe_opcode(), mlx5_get_cqe_format()). */
#define CQE_OPCODE_SHIFT 4
#define CQE_OPCODE_ABNORMAL 0x80U /* set in both error opcodes and in MLX5_CQE_INVALID */
#define CQE_FORMAT_MASK 0x0cU
#define CQE_FORMAT_COMPRESSED 0x0cU
#define CQE_INVALIDATED (MLX5_CQE_INVALID << CQE_OPCODE_SHIFT)

/*
 * A CQ's doorbell record has two words: the consumer index, and the last arm command (mlx5.h:
 * MLX5_CQ_SET_CI and MLX5_CQ_ARM_DB; cq.h: mlx5_cq_set_ci() and mlx5_cq_arm()).
 */
#define CQ_INDEX_MASK 0xffffffU
#define CQ_DBREC_SET_CI 0
#define CQ_DBREC_ARM 1
#define CQ_ARM_SEQUENCE_SHIFT 28
#define CQ_ARM_SEQUENCE_MASK 0x3U

/*
 * A compressed session of N packets takes N entries of the CQ. The first is the title, a CQE with
 * the fields that the packets share. The mini-CQEs of packets 0 to 7 fill the next entry, and those
 * of packets 8k to 8k + 7 fill entry 8k. The adapter does not write the other entries (device.h:
 * struct mlx5_mini_cqe8; en_rx.c: mlx5e_decompress_cqes_start()).
 */
#define MINI_CQES_PER_ARRAY 8U

struct mini_cqe {
	rte_be32_t rss_hash;
	rte_be32_t byte_count;
};

union cq_entry {
	struct cqe cqe;
	struct mini_cqe minis[MINI_CQES_PER_ARRAY];
};

static_assert(sizeof(union cq_entry) == 64, "a CQE has 64 bytes");

#endif /* IBEX_MLX5_PRM_H */
