/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Every counter of a port, under the name that ethtool or sysfs gives it. */

#ifndef IBEX_SIM_COUNTERS_H
#define IBEX_SIM_COUNTERS_H

/* clang-format off */

/* In the order of QUERY_VPORT_COUNTER's reply. Bytes include padding, but not the FCS. */
#define VPORT_COUNTERS(X) \
	X(rx_vport_error_packets) X(rx_vport_error_bytes) \
	X(tx_vport_error_packets) X(tx_vport_error_bytes) \
	X(rx_vport_rdma_unicast_packets) X(rx_vport_rdma_unicast_bytes) \
	X(tx_vport_rdma_unicast_packets) X(tx_vport_rdma_unicast_bytes) \
	X(rx_vport_rdma_multicast_packets) X(rx_vport_rdma_multicast_bytes) \
	X(tx_vport_rdma_multicast_packets) X(tx_vport_rdma_multicast_bytes) \
	X(rx_vport_broadcast_packets) X(rx_vport_broadcast_bytes) \
	X(tx_vport_broadcast_packets) X(tx_vport_broadcast_bytes) \
	X(rx_vport_unicast_packets) X(rx_vport_unicast_bytes) \
	X(tx_vport_unicast_packets) X(tx_vport_unicast_bytes) \
	X(rx_vport_multicast_packets) X(rx_vport_multicast_bytes) \
	X(tx_vport_multicast_packets) X(tx_vport_multicast_bytes)

/* The rest of `ethtool -S`. The physical port's bytes include the FCS. */
#define ETHTOOL_COUNTERS(X) \
	X(rx_packets) X(rx_bytes) \
	X(rx_packets_phy) X(rx_bytes_phy) X(tx_packets_phy) X(tx_bytes_phy) \
	X(rx_multicast_phy) X(tx_multicast_phy) X(rx_broadcast_phy) X(tx_broadcast_phy) \
	X(rx_crc_errors_phy) X(rx_oversize_pkts_phy) X(rx_discards_phy) X(tx_errors_phy) \
	X(link_down_events_phy) X(rx_steer_missed_packets) X(rx_oversize_pkts_buffer)

/* InfiniBand's PortCounters, but for traffic, which is derived from the vport counters. */
#define PMA_COUNTERS(X) \
	X(symbol_error) X(link_error_recovery) X(link_downed) X(port_rcv_errors) \
	X(port_rcv_remote_physical_errors) X(port_rcv_switch_relay_errors) \
	X(port_xmit_discards) X(port_xmit_constraint_errors) X(port_rcv_constraint_errors) \
	X(local_link_integrity_errors) X(excessive_buffer_overrun_errors) X(VL15_dropped) \
	X(port_xmit_wait)

/* Hardware drops the last two kinds without a trace; the model counts them all the same. */
#define OTHER_COUNTERS(X) \
	X(out_of_buffer) X(pkey_violations) X(qkey_violations) X(tx_link_down_discards) \
	X(rx_flow_drops) \
	X(rx_queue_not_ready) X(rx_no_queue_pair) X(rx_eswitch_discards) X(tx_eswitch_discards)

#define ALL_COUNTERS(X) \
	VPORT_COUNTERS(X) ETHTOOL_COUNTERS(X) PMA_COUNTERS(X) OTHER_COUNTERS(X)

#define COUNTER_ID(name) COUNTER_##name,
enum counter {
	ALL_COUNTERS(COUNTER_ID)
	COUNTERS,
	VPORT_COUNTERS_END = COUNTER_rx_packets,
	ETHTOOL_COUNTERS_END = COUNTER_symbol_error,
	PMA_COUNTERS_END = COUNTER_out_of_buffer,
};

/* clang-format on */

extern const char *const counter_names[COUNTERS];

#endif
