/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The formats of WQEs, CQEs and doorbells, where mlx5dv.h does not name them.
 * test_firmware_layouts.py checks them against Linux's include/linux/mlx5.
 */

#ifndef IBEX_SIM_MLX5_RINGS_H
#define IBEX_SIM_MLX5_RINGS_H

#include <stddef.h>
#include <stdint.h>

#include <infiniband/mlx5dv.h>

#define WQE_SEGMENT_BYTES 16
#define WQE_MAX_SEGMENTS 63
#define WQE_INDEX_SHIFT 8
#define WQE_QPN_SHIFT 8
#define OPCODE_ENHANCED_MPSW 0x29

/* This bit of a receive segment's length allows padding before the packet. The model adds none. */
#define START_PADDING 0x80000000u

#define COMPLETION_MODE_MASK 0x0c
#define COMPLETE_ON_FIRST_ERROR 0x04

/* The adapter's clock, in the initialization segment. */
#define INTERNAL_TIMER_OFFSET 0x1000

/* The doorbells of a UAR page. Those of EQs are in mlx5_core's lib/eq.h. */
#define UAR_CQ_ARM 0x20
#define UAR_EQ_ARM 0x40
#define UAR_EQ_UPDATE 0x48
#define UAR_EQ_NUMBER_SHIFT 24
#define UAR_FIRST_REGISTER 0x800
/* A UAR has two BlueFlame registers. Software writes the two halves of each in turn. */
#define UAR_REGISTERS 2

/* The first 16 bytes of struct mlx5_wqe_eth_seg in Linux's mlx5/qp.h. Big-endian. */
struct wqe_eth_seg {
	uint8_t outer_l4; /* this and the next three: software parser offsets, or 0 */
	uint8_t outer_l3;
	uint8_t inner_l4;
	uint8_t inner_l3;
	uint8_t checksums;
	uint8_t parser_flags;
	uint16_t mss;
	uint32_t metadata;
	uint16_t inline_size;
	uint16_t vlan_tci; /* with INSERT_VLAN; otherwise the inline header starts here */
};

#define INSERT_VLAN 0x8000 /* set in `inline_size` instead of a size */

/* An Ethernet segment's flags, as in Linux's mlx5/qp.h. */
enum {
	INNER_L3_CHECKSUM = 1 << 4,
	INNER_L4_CHECKSUM = 1 << 5,

	PARSER_INNER_IPV6 = 1 << 0,
	PARSER_INNER_UDP = 1 << 1,
	PARSER_OUTER_IPV6 = 1 << 4,
	PARSER_OUTER_UDP = 1 << 5,
};

/* Linux's struct mlx5_wqe_umr_ctrl_seg (mlx5/qp.h). Big-endian. An octword holds two pages. */
struct umr_ctrl_seg {
	uint8_t flags;
	uint8_t reserved_1[3];
	uint16_t octowords;
	uint16_t offset_15_0;
	uint64_t mask;
	uint32_t offset_47_16;
	uint8_t reserved_20[28];
};

/* Fields of the address vector, as libmlx5's mlx5_create_ah() fills them, and of the CQE. */
enum {
	MLX5_AV_SL_MASK = 0xf,
	MLX5_AV_HAS_GRH = 1 << 30,
	MLX5_AV_GID_INDEX_SHIFT = 20,
	MLX5_AV_FLOW_LABEL_MASK = 0xfffff,
	MLX5_CQE_SL_SHIFT = 24,
	MLX5_CQE_GRH_IN_BUFFER = 2 << 28,
};

/* Linux's struct mlx5_cqe64 (mlx5/device.h), which names more fields than mlx5dv.h. Big-endian. */
struct cqe {
	uint8_t tunnel_flags;
	uint8_t reserved_1[11];
	uint32_t rss_hash;
	uint8_t rss_hash_type;
	uint8_t path_bits;
	uint8_t reserved_18[2];
	uint16_t checksum;
	uint16_t slid;
	uint32_t flags_rqpn;
	uint8_t layers_ok;
	uint8_t header_types;
	uint16_t vlan_info;
	uint32_t user_index;
	uint32_t immediate;
	uint8_t reserved_40[4];
	uint32_t byte_count;
	uint8_t timestamp[7];
	uint8_t syndrome; /* in an error CQE; otherwise the timestamp's last byte */
	uint32_t opcode_qpn;
	uint16_t wqe_counter;
	uint8_t signature;
	uint8_t op_own;
};

_Static_assert(sizeof(struct cqe) == sizeof(struct mlx5_cqe64), "CQE size");
_Static_assert(offsetof(struct cqe, syndrome) == offsetof(struct mlx5_err_cqe, syndrome),
	       "syndrome");

/* The start of Linux's struct mlx5_eqe_vport_change (mlx5/device.h). Big-endian. */
struct vport_change_event {
	uint16_t reserved_0;
	uint16_t vport;
};

#define CQE_OPCODE_SHIFT 4
#define CQE_SOLICITED 0x2

/* The CQE's tunnel_flags. */
enum {
	TUNNELLED = 1 << 0,
	TUNNEL_OUTER_IPV6 = 1 << 1,
};

/* The CQE's header_types, as in Linux's mlx5/device.h. */
enum {
	HEADER_VLAN_STRIPPED = 1 << 0,
	HEADER_IP_OPTIONS = 1 << 1,
	HEADER_IPV6 = 1 << 2,
	HEADER_IPV4 = 2 << 2,
	HEADER_TCP_NO_ACK = 1 << 4,
	HEADER_UDP = 2 << 4,
	HEADER_TCP_ACK_NO_DATA = 3 << 4,
	HEADER_TCP_ACK_AND_DATA = 4 << 4,
	HEADER_L4_MASK = 7 << 4,
	HEADER_FRAGMENT = 1 << 7,
};

/* The CQE's rss_hash_type, as in Linux's mlx5/device.h. */
enum {
	HASHED_IPV4 = 1 << 2,
	HASHED_IPV6 = 2 << 2,
	HASHED_TCP = 1 << 6,
	HASHED_UDP = 2 << 6,
};

#define CQE_FORMAT_COMPRESSED 0x0c
#define MINI_CQES_PER_ARRAY 8
#define INDEX_MASK 0xffffff
#define SET_CI_RECORD 0
#define ARM_RECORD 1
#define ARM_SEQUENCE_MASK (3u << 28)

/* Linux's struct mlx5_mini_cqe8 (mlx5/device.h). Big-endian. */
struct mini_cqe {
	union {
		uint32_t rss_hash;
		uint16_t checksum;
	};
	uint32_t byte_count;
};

#endif
