/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include "counters/catalogue.h"
#include "device/devx.h"
#include "mad/perf.h"

#define VPORT_COUNTER(xstat, unit_name, text, field, position, ethtool) \
	{ \
		.info = {xstat, "vport", unit_name, text, 64}, \
		.keys[SOURCE_DEVX] = {field, position}, .keys[SOURCE_ETHTOOL].name = (ethtool), \
	}

/* Two counters, PREFIX_packets and PREFIX_bytes, from one of QUERY_VPORT_COUNTER's pairs. */
#define VPORT_PAIR(prefix, traffic, field, ethtool, text) \
	VPORT_COUNTER(prefix "_packets", "packets", text ".", field ".packets", \
		      VPORT_PACKETS(traffic), ethtool "_packets"), \
		VPORT_COUNTER(prefix "_bytes", "bytes", text ", in bytes.", field ".octets", \
			      VPORT_OCTETS(traffic), ethtool "_bytes")

/* The kernel does not pass these on to ethtool. */
#define VPORT_ERROR_PAIR(prefix, traffic, field, text) \
	VPORT_COUNTER(prefix "_packets", "packets", text ".", field ".packets", \
		      VPORT_PACKETS(traffic), NULL), \
		VPORT_COUNTER(prefix "_bytes", "bytes", text ", in bytes.", field ".octets", \
			      VPORT_OCTETS(traffic), NULL)

#define ETHTOOL_COUNTER(xstat, group_name, unit_name, ethtool, text) \
	{ \
		.info = {xstat, group_name, unit_name, text, 64}, \
		.keys[SOURCE_ETHTOOL].name = (ethtool), \
	}

/* A PerfMgt counter. The kernel shows each as a file, which needs no privilege to read. */
#define PERF_KEYS(file, counter) \
	.keys[SOURCE_SYSFS].name = (file), .keys[SOURCE_PMA] = {#counter, RTE_IBMGMT_PERF_##counter}

#define IB_ERRORS(xstat, unit_name, bits, file, counter, text) \
	{ \
		.info = {xstat, "ib_errors", unit_name, text, bits}, PERF_KEYS(file, counter), \
	}

#define IB_PACKETS(xstat, bits, file, counter, text) \
	{ \
		.info = {xstat, "ib_port", "packets", text, bits}, PERF_KEYS(file, counter), \
	}

#define IB_BYTES(xstat, file, counter, text) \
	{ \
		.info = {xstat, "ib_port", "bytes", text, 32}, .in_words = true, \
		PERF_KEYS(file, counter), \
	}

const struct ibmgmt_counter ibmgmt_catalogue[] = {
	{
		.info = {"rx_out_of_buffer", "drops", "packets",
			 "Dropped because a receive queue of this function had no free buffer.",
			 32},
		.wraps = true,
		.keys[SOURCE_HW_COUNTERS].name = "out_of_buffer",
	},
	ETHTOOL_COUNTER(
		"rx_phy_discard_packets", "drops", "packets", "rx_discards_phy",
		"Dropped because the port's buffer was full: the adapter or PCIe is too slow."),
	ETHTOOL_COUNTER("rx_steer_missed_packets", "drops", "packets", "rx_steer_missed_packets",
			"Dropped because no steering rule took them."),
	{
		.info = {"rx_oversize_buffer_packets", "drops", "packets",
			 "Dropped because they were longer than a receive queue's buffers.", 32},
		.wraps = true,
		.keys[SOURCE_ETHTOOL].name = "rx_oversize_pkts_buffer",
	},
	ETHTOOL_COUNTER("rx_phy_oversize_packets", "drops", "packets", "rx_oversize_pkts_phy",
			"Dropped because they were longer than the port's MTU."),
	ETHTOOL_COUNTER("rx_phy_crc_errors", "drops", "packets", "rx_crc_errors_phy",
			"Dropped for a bad frame check sequence: suspect the cable."),
	ETHTOOL_COUNTER("rx_phy_in_range_len_errors", "drops", "packets",
			"rx_in_range_len_errors_phy",
			"Dropped because the length field contradicted the frame."),
	ETHTOOL_COUNTER("rx_phy_symbol_errors", "drops", "packets", "rx_symbol_err_phy",
			"Dropped for a coding error on the wire: suspect the cable."),
	ETHTOOL_COUNTER("tx_phy_discard_packets", "drops", "packets", "tx_discards_phy",
			"Not sent although they had no error, as when the link is down or paused."),
	ETHTOOL_COUNTER("tx_phy_errors", "drops", "packets", "tx_errors_phy",
			"Not sent because they were longer than the port's MTU."),
	IB_ERRORS("rx_ib_errors", "packets", 16, "port_rcv_errors", RCV_ERRORS,
		  "Received with a bad CRC or length, malformed, or lost to a buffer overrun."),
	IB_ERRORS("tx_ib_discards", "packets", 16, "port_xmit_discards", XMIT_DISCARDS,
		  "Not sent because the port was down or congested."),
	IB_ERRORS("rx_ib_symbol_errors", "events", 16, "symbol_error", SYMBOL_ERRORS,
		  "Minor errors on a lane: suspect the cable."),
	IB_ERRORS("ib_link_downed", "events", 8, "link_downed", LINK_DOWNED,
		  "The link failed to recover from errors, and went down."),
	IB_ERRORS("ib_link_error_recoveries", "events", 8, "link_error_recovery",
		  LINK_ERROR_RECOVERIES, "The link retrained after errors, and stayed up."),
	IB_ERRORS("ib_link_integrity_errors", "events", 4, "local_link_integrity_errors",
		  LOCAL_LINK_INTEGRITY_ERRORS, "Physical errors exceeded the port's threshold."),
	IB_ERRORS("rx_ib_buffer_overruns", "events", 4, "excessive_buffer_overrun_errors",
		  EXCESSIVE_BUFFER_OVERRUNS,
		  "Receive buffer overruns exceeded the port's threshold."),
	IB_ERRORS("rx_ib_remote_physical_errors", "packets", 16, "port_rcv_remote_physical_errors",
		  RCV_REMOTE_PHYSICAL_ERRORS, "Received marked as bad by an earlier hop."),
	IB_ERRORS("rx_ib_switch_relay_errors", "packets", 16, "port_rcv_switch_relay_errors",
		  RCV_SWITCH_RELAY_ERRORS, "Received, but no route or virtual lane led on."),
	IB_ERRORS("rx_ib_constraint_errors", "packets", 8, "port_rcv_constraint_errors",
		  RCV_CONSTRAINT_ERRORS,
		  "Refused on arrival by the partition or raw-packet filter."),
	IB_ERRORS("tx_ib_constraint_errors", "packets", 8, "port_xmit_constraint_errors",
		  XMIT_CONSTRAINT_ERRORS, "Held back by the partition or raw-packet filter."),
	IB_ERRORS("rx_ib_vl15_dropped", "packets", 16, "VL15_dropped", VL15_DROPPED,
		  "SMPs dropped for lack of a buffer."),
	{
		.info = {"tx_ib_wait_ticks", "ib_port", "ticks",
			 "Time with data to send but no credit: congestion further on.", 32},
		PERF_KEYS("port_xmit_wait", XMIT_WAIT),
	},
	IB_PACKETS("rx_ib_port_packets", 32, "port_rcv_packets", RCV_PACKETS,
		   "Received by the port."),
	IB_BYTES("rx_ib_port_bytes", "port_rcv_data", RCV_DATA,
		 "Received by the port, in bytes: PortRcvData times 4."),
	IB_PACKETS("tx_ib_port_packets", 32, "port_xmit_packets", XMIT_PACKETS,
		   "Sent by the port."),
	IB_BYTES("tx_ib_port_bytes", "port_xmit_data", XMIT_DATA,
		 "Sent by the port, in bytes: PortXmitData times 4."),
	IB_PACKETS("rx_ib_port_unicast_packets", 64, "unicast_rcv_packets", UNICAST_RCV_PACKETS,
		   "Unicast received by the port."),
	IB_PACKETS("rx_ib_port_multicast_packets", 64, "multicast_rcv_packets",
		   MULTICAST_RCV_PACKETS, "Multicast received by the port."),
	IB_PACKETS("tx_ib_port_unicast_packets", 64, "unicast_xmit_packets", UNICAST_XMIT_PACKETS,
		   "Unicast sent by the port."),
	IB_PACKETS("tx_ib_port_multicast_packets", 64, "multicast_xmit_packets",
		   MULTICAST_XMIT_PACKETS, "Multicast sent by the port."),
	VPORT_ERROR_PAIR("rx_vport_error", VPORT_RX_ERRORS, "received_errors",
			 "Packets for this function that had an error"),
	VPORT_ERROR_PAIR("tx_vport_error", VPORT_TX_ERRORS, "transmit_errors",
			 "Packets from this function that had an error"),
	VPORT_PAIR("rx_unicast", VPORT_RX_ETH_UNICAST, "received_eth_unicast", "rx_vport_unicast",
		   "Ethernet unicast received by this function"),
	VPORT_PAIR("rx_multicast", VPORT_RX_ETH_MULTICAST, "received_eth_multicast",
		   "rx_vport_multicast", "Ethernet multicast received by this function"),
	VPORT_PAIR("rx_broadcast", VPORT_RX_ETH_BROADCAST, "received_eth_broadcast",
		   "rx_vport_broadcast", "Ethernet broadcast received by this function"),
	VPORT_PAIR("tx_unicast", VPORT_TX_ETH_UNICAST, "transmitted_eth_unicast",
		   "tx_vport_unicast", "Ethernet unicast sent by this function"),
	VPORT_PAIR("tx_multicast", VPORT_TX_ETH_MULTICAST, "transmitted_eth_multicast",
		   "tx_vport_multicast", "Ethernet multicast sent by this function"),
	VPORT_PAIR("tx_broadcast", VPORT_TX_ETH_BROADCAST, "transmitted_eth_broadcast",
		   "tx_vport_broadcast", "Ethernet broadcast sent by this function"),
	VPORT_PAIR("rx_ib_unicast", VPORT_RX_IB_UNICAST, "received_ib_unicast",
		   "rx_vport_rdma_unicast", "InfiniBand or RoCE unicast received by this function"),
	VPORT_PAIR("rx_ib_multicast", VPORT_RX_IB_MULTICAST, "received_ib_multicast",
		   "rx_vport_rdma_multicast",
		   "InfiniBand or RoCE multicast received by this function"),
	VPORT_PAIR("tx_ib_unicast", VPORT_TX_IB_UNICAST, "transmitted_ib_unicast",
		   "tx_vport_rdma_unicast", "InfiniBand or RoCE unicast sent by this function"),
	VPORT_PAIR("tx_ib_multicast", VPORT_TX_IB_MULTICAST, "transmitted_ib_multicast",
		   "tx_vport_rdma_multicast", "InfiniBand or RoCE multicast sent by this function"),
	ETHTOOL_COUNTER("rx_phy_packets", "phy", "packets", "rx_packets_phy",
			"Received by the port, for any function."),
	ETHTOOL_COUNTER("rx_phy_bytes", "phy", "bytes", "rx_bytes_phy",
			"Received by the port, in bytes, with the FCS."),
	ETHTOOL_COUNTER("tx_phy_packets", "phy", "packets", "tx_packets_phy",
			"Sent by the port, for any function."),
	ETHTOOL_COUNTER("tx_phy_bytes", "phy", "bytes", "tx_bytes_phy",
			"Sent by the port, in bytes, with the FCS."),
};

const unsigned int ibmgmt_catalogue_size = RTE_DIM(ibmgmt_catalogue);

bool
ibmgmt_counter_offered(const struct ibmgmt_counter *counter, enum ibmgmt_source_id source,
		       const struct rte_ibmgmt_port *port)
{
	const enum rte_ibmgmt_link_layer only_on = ibmgmt_sources[source].only_on;

	return counter->keys[source].name != NULL &&
	       (only_on == 0 || only_on == port->info.link_layer);
}

const char *
ibmgmt_counter_group(unsigned int index)
{
	for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++) {
		const char *group = ibmgmt_catalogue[i].info.group;
		unsigned int first = 0;

		while (strcmp(ibmgmt_catalogue[first].info.group, group) != 0)
			first++;
		if (first == i && index-- == 0)
			return group;
	}
	return NULL;
}
