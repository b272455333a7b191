/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The counters of QUERY_VNIC_ENV and of the registers PPCNT and MPCNT. A layout lists its fields
 * in order, as mlx5_ifc.h does, so no offset is shared with those who read them.
 */

#include "preload/command.h"

#define IN_REGISTER_ID FIELD(0x50, 16)
#define REG_LOCAL_PORT PAYLOAD(0x08, 8)
#define REG_PNAT PAYLOAD(0x10, 2)
#define REG_GROUP PAYLOAD(0x1a, 6)
#define REG_CLEAR PAYLOAD(0x20, 1)
#define REG_PRIORITY PAYLOAD(0x3b, 5)
#define REG_HEADER_BITS 0x40
#define COUNTER_REGISTER_BYTES 256

#define CAP_ETH_WQE_TOO_SMALL PAYLOAD(0x132, 1)
#define CAP_VNIC_ENV_INT_RQ_OOB PAYLOAD(0x16c, 1)
#define CAP_SBCAM_REG PAYLOAD(0x16d, 1)
#define CAP_MCAM_REG PAYLOAD(0x1a9, 1)
#define CAP_PCAM_REG PAYLOAD(0x1aa, 1)
#define CAP_STEERING_DISCARD PAYLOAD(0x340, 1)
#define CAP_RECEIVE_VPORT_DOWN PAYLOAD(0x341, 1)
#define CAP_TRANSMIT_VPORT_DOWN PAYLOAD(0x342, 1)

/* The masks of PCAM and MCAM have 128 bits, and count from the last. */
#define CAM_REGISTER(id) PAYLOAD(0xbf - ((id)&0x7f), 1)
#define CAM_FEATURE(bit) PAYLOAD(0x23f - (bit), 1)
#define PCAM_STATISTICAL_GROUP CAM_FEATURE(0)
#define PCAM_BUFFER_FULLNESS CAM_FEATURE(4)
#define PCAM_PER_LANE_ERRORS CAM_FEATURE(5)
#define MCAM_PCIE_PERFORMANCE CAM_FEATURE(0)
#define MCAM_TX_OVERFLOW CAM_FEATURE(3)
#define MCAM_OUTBOUND_STALLED CAM_FEATURE(4)

#define ACCESS_READ 1
#define PNAT_HOST 2
#define PRIORITIES 8

enum register_id {
	PPCNT = 0x5008,
	PCAM = 0x507f,
	MPCNT = 0x9051,
	MCAM = 0x907f,
};

struct cell {
	uint16_t bits; /* 0 ends a layout */
	enum counter counter; /* COUNTERS for fields that stay 0 */
};

/* clang-format off */
#define WIDE(name) {64, COUNTER_##name},
#define NARROW(name) {32, COUNTER_##name},
#define SKIP(bits) {bits, COUNTERS},
#define LAYOUT(cells) (const struct cell[]){cells {0}} /* NOLINT(bugprone-macro-parentheses) */

static const struct cell *const vnic_env = LAYOUT(
	SKIP(4 * 32) WIDE(rx_steer_missed_packets) WIDE(rx_vport_down_discards)
	WIDE(tx_vport_down_discards) SKIP(5 * 32) NARROW(dev_internal_queue_oob) SKIP(32)
	NARROW(rx_oversize_pkts_buffer));

static const struct group {
	enum register_id id;
	uint8_t number;
	enum { OF_PORT, OF_PRIORITY, OF_HOST_PRIORITY } kind; /* the last two name priority 0's */
	const struct cell *layout;
} groups[] = {
	{PPCNT, 0x00, OF_PORT, LAYOUT(
		WIDE(tx_packets_phy) WIDE(rx_packets_phy) WIDE(rx_crc_errors_phy) SKIP(64)
		WIDE(tx_bytes_phy) WIDE(rx_bytes_phy) WIDE(tx_multicast_phy) WIDE(tx_broadcast_phy)
		WIDE(rx_multicast_phy) WIDE(rx_broadcast_phy) WIDE(rx_in_range_len_errors_phy)
		WIDE(rx_out_of_range_len_phy) WIDE(rx_oversize_pkts_phy) WIDE(rx_symbol_err_phy)
		WIDE(tx_mac_control_phy) WIDE(rx_mac_control_phy) WIDE(rx_unsupported_op_phy)
		WIDE(rx_pause_ctrl_phy) WIDE(tx_pause_ctrl_phy))},
	{PPCNT, 0x01, OF_PORT, LAYOUT(
		SKIP(2 * 64) WIDE(rx_discards_phy) SKIP(4 * 64) WIDE(tx_discards_phy)
		WIDE(tx_errors_phy))},
	{PPCNT, 0x02, OF_PORT, LAYOUT(
		SKIP(6 * 64) WIDE(rx_undersize_pkts_phy) SKIP(64) WIDE(rx_fragments_phy)
		WIDE(rx_jabbers_phy) SKIP(64) SIZE_COUNTERS(WIDE))},
	{PPCNT, 0x05, OF_PORT, LAYOUT(SKIP(5 * 64) WIDE(rx_buffer_passed_thres_phy))},
	{PPCNT, 0x10, OF_PRIORITY, LAYOUT(
		WIDE(rx_prio0_bytes) SKIP(3 * 64) WIDE(rx_prio0_packets) WIDE(tx_prio0_bytes)
		SKIP(3 * 64) WIDE(tx_prio0_packets) WIDE(rx_prio0_pause) WIDE(rx_prio0_pause_duration)
		WIDE(tx_prio0_pause) WIDE(tx_prio0_pause_duration) WIDE(rx_prio0_pause_transition)
		WIDE(rx_prio0_discards))},
	{PPCNT, 0x11, OF_HOST_PRIORITY, LAYOUT(SKIP(64) WIDE(rx_prio0_buf_discard))},
	{PPCNT, 0x12, OF_PORT, LAYOUT(
		SKIP(7 * 64) EACH_LANE(WIDE, fc_fec_corrected_blocks_lane, )
		EACH_LANE(WIDE, fc_fec_uncorrectable_blocks_lane, ) WIDE(rs_fec_corrected_blocks)
		WIDE(rs_fec_uncorrectable_blocks) SKIP(7 * 64) NARROW(link_down_events_phy))},
	{PPCNT, 0x13, OF_HOST_PRIORITY, LAYOUT(WIDE(rx_prio0_cong_discard) WIDE(rx_prio0_marked))},
	{PPCNT, 0x16, OF_PORT, LAYOUT(
		SKIP(64) WIDE(phy_received_bits) WIDE(rx_pcs_symbol_err_phy)
		WIDE(rx_corrected_bits_phy) EACH_LANE(WIDE, rx_err_lane_, _phy))},
	{MPCNT, 0x00, OF_PORT, LAYOUT(
		SKIP(64) NARROW(rx_pci_signal_integrity) NARROW(tx_pci_signal_integrity) SKIP(4 * 32)
		NARROW(crc_error_dllp) NARROW(crc_error_tlp) WIDE(outbound_pci_buffer_overflow)
		NARROW(outbound_pci_stalled_rd) NARROW(outbound_pci_stalled_wr)
		NARROW(outbound_pci_stalled_rd_events) NARROW(outbound_pci_stalled_wr_events))},
	{MPCNT, 0x02, OF_PORT, LAYOUT(
		SKIP(64) SKIP(18 * 32) NARROW(correctable_err_msg_sent) NARROW(non_fatal_err_msg_sent)
		NARROW(fatal_err_msg_sent))},
};
/* clang-format on */

static void
put_layout(struct command *command, const struct cell *cell, unsigned int offset,
	   unsigned int priority)
{
	for (; cell->bits != 0; offset += cell++->bits)
		if (cell->counter != COUNTERS)
			set(command, PAYLOAD(offset, cell->bits),
			    command->device->port.counters[cell->counter + priority]);
}

void
set_counter_capabilities(struct command *command)
{
	const struct field fields[] = {
		CAP_ETH_WQE_TOO_SMALL,	CAP_VNIC_ENV_INT_RQ_OOB,
		CAP_SBCAM_REG,		CAP_MCAM_REG,
		CAP_PCAM_REG,		CAP_STEERING_DISCARD,
		CAP_RECEIVE_VPORT_DOWN, CAP_TRANSMIT_VPORT_DOWN,
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		set(command, fields[i], 1);
}

enum status
query_vnic_env(struct command *command)
{
	put_layout(command, vnic_env, 0, 0);
	return STATUS_OK;
}

static enum status
read_counters(struct command *command, enum register_id id)
{
	const unsigned int priority = get(command, REG_PRIORITY);
	const struct group *group = groups;

	if (command->in_bytes < HEADER_BYTES + COUNTER_REGISTER_BYTES)
		return STATUS_BAD_INPUT_LENGTH;
	if (get(command, REG_CLEAR))
		return STATUS_BAD_OPCODE;
	while (group->id != id || group->number != get(command, REG_GROUP))
		if (++group == groups + ARRAY_SIZE(groups))
			return STATUS_BAD_PARAMETER;
	if (priority >= (group->kind == OF_PORT ? 1 : PRIORITIES) ||
	    (id == MPCNT && (command->device->hidden & HIDE_MPCNT)))
		return STATUS_BAD_PARAMETER;
	if (group->kind == OF_HOST_PRIORITY ? get(command, REG_PNAT) != PNAT_HOST :
					      get(command, REG_LOCAL_PORT) != (id == PPCNT))
		return STATUS_BAD_PARAMETER;
	put_layout(command, group->layout, REG_HEADER_BITS, priority);
	return STATUS_OK;
}

enum status
access_register(struct command *command)
{
	const enum register_id id = get(command, IN_REGISTER_ID);
	/* A ConnectX-4 Lx stands for firmware without the later counters. */
	const bool recent = command->device->model.min_inline == 0;

	if (get(command, IN_OP_MOD) != ACCESS_READ)
		return STATUS_BAD_OPCODE;
	if (id == PCAM) {
		set(command, CAM_REGISTER(PPCNT), 1);
		set(command, PCAM_STATISTICAL_GROUP, 1);
		set(command, PCAM_BUFFER_FULLNESS, 1);
		set(command, PCAM_PER_LANE_ERRORS, recent);
	} else if (id == MCAM) {
		set(command, MCAM_PCIE_PERFORMANCE, 1);
		set(command, MCAM_TX_OVERFLOW, recent);
		set(command, MCAM_OUTBOUND_STALLED, 1);
	} else {
		return read_counters(command, id);
	}
	return STATUS_OK;
}
