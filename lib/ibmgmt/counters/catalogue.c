/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include "counters/catalogue.h"
#include "device/devx.h"

#define VPORT_COUNTER(xstat, unit_name, text, field, position) \
	{ \
		.info = {xstat, "vport", unit_name, text, 64}, \
		.keys[SOURCE_DEVX] = {field, position}, \
	}

/* Two counters, PREFIX_packets and PREFIX_bytes, from one of QUERY_VPORT_COUNTER's pairs. */
#define VPORT_PAIR(prefix, traffic, field, text) \
	VPORT_COUNTER(prefix "_packets", "packets", text ".", field ".packets", \
		      VPORT_PACKETS(traffic)), \
		VPORT_COUNTER(prefix "_bytes", "bytes", text ", in bytes.", field ".octets", \
			      VPORT_OCTETS(traffic))

const struct ibmgmt_counter ibmgmt_catalogue[] = {
	{
		.info = {"rx_out_of_buffer", "drops", "packets",
			 "Dropped because a receive queue of this function had no free buffer.",
			 32},
		.wraps = true,
		.keys[SOURCE_HW_COUNTERS] = {"out_of_buffer"},
	},
	VPORT_PAIR("rx_vport_error", VPORT_RX_ERRORS, "received_errors",
		   "Packets for this function that had an error"),
	VPORT_PAIR("tx_vport_error", VPORT_TX_ERRORS, "transmit_errors",
		   "Packets from this function that had an error"),
	VPORT_PAIR("rx_unicast", VPORT_RX_ETH_UNICAST, "received_eth_unicast",
		   "Ethernet unicast received by this function"),
	VPORT_PAIR("rx_multicast", VPORT_RX_ETH_MULTICAST, "received_eth_multicast",
		   "Ethernet multicast received by this function"),
	VPORT_PAIR("rx_broadcast", VPORT_RX_ETH_BROADCAST, "received_eth_broadcast",
		   "Ethernet broadcast received by this function"),
	VPORT_PAIR("tx_unicast", VPORT_TX_ETH_UNICAST, "transmitted_eth_unicast",
		   "Ethernet unicast sent by this function"),
	VPORT_PAIR("tx_multicast", VPORT_TX_ETH_MULTICAST, "transmitted_eth_multicast",
		   "Ethernet multicast sent by this function"),
	VPORT_PAIR("tx_broadcast", VPORT_TX_ETH_BROADCAST, "transmitted_eth_broadcast",
		   "Ethernet broadcast sent by this function"),
	VPORT_PAIR("rx_ib_unicast", VPORT_RX_IB_UNICAST, "received_ib_unicast",
		   "InfiniBand or RoCE unicast received by this function"),
	VPORT_PAIR("rx_ib_multicast", VPORT_RX_IB_MULTICAST, "received_ib_multicast",
		   "InfiniBand or RoCE multicast received by this function"),
	VPORT_PAIR("tx_ib_unicast", VPORT_TX_IB_UNICAST, "transmitted_ib_unicast",
		   "InfiniBand or RoCE unicast sent by this function"),
	VPORT_PAIR("tx_ib_multicast", VPORT_TX_IB_MULTICAST, "transmitted_ib_multicast",
		   "InfiniBand or RoCE multicast sent by this function"),
};

const unsigned int ibmgmt_catalogue_size = RTE_DIM(ibmgmt_catalogue);

bool
ibmgmt_counter_offered(const struct ibmgmt_counter *counter, enum ibmgmt_source_id source,
		       const struct rte_ibmgmt_port *port)
{
	return counter->keys[source].name != NULL &&
	       (!counter->infiniband_only || port->info.link_layer == RTE_IBMGMT_LINK_INFINIBAND);
}
