/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The kernel's netdev of an Ethernet port, which owns the link state and the MTU. The host and
 * other ports, in any process, use it too. A port therefore never lowers a setting that another
 * port needs, and closing the port restores what it has changed.
 */

#ifndef ETH_NETDEV_H
#define ETH_NETDEV_H

#include "port/ibex_port.h"

/* Closing a port restores the settings in this order. */
enum ibex_eth_netdev_setting {
	IBEX_ETH_NETDEV_MAC,
	IBEX_ETH_NETDEV_PROMISCUOUS,
	IBEX_ETH_NETDEV_ALL_MULTICAST,
	IBEX_ETH_NETDEV_MTU,
	IBEX_ETH_NETDEV_PAUSE, /* IBEX_ETH_PAUSE_* */
	IBEX_ETH_NETDEV_UP,
	IBEX_ETH_NETDEV_SETTINGS
};

#define IBEX_ETH_PAUSE_RX RTE_BIT32(0)
#define IBEX_ETH_PAUSE_TX RTE_BIT32(1)

struct ibex_eth_netdev {
	unsigned int index;
	uint16_t min_mtu;
	uint16_t max_mtu;
	int claims_fd; /* Its locks publish the claims below to other ports. */
	struct ibex_eth_netdev_originals *originals;
	/* The values that this port needs the settings to have. */
	bool has_claim[IBEX_ETH_NETDEV_SETTINGS];
	uint64_t claims[IBEX_ETH_NETDEV_SETTINGS];
};

/* `mac` receives the netdev's address, and may be NULL. */
int ibex_eth_netdev_open(struct ibex_port *port, struct ibex_eth_netdev *netdev,
			 struct rte_ether_addr *mac);
void ibex_eth_netdev_close(struct ibex_port *port, struct ibex_eth_netdev *netdev);
/* Move an open port to the netdev that it has now. A failure changes nothing. */
int ibex_eth_netdev_reopen(struct ibex_port *port);

/* These three need no privilege if the netdev already has the value. */

/* Keep the MTU or a flag at `value` or above. This lowers only what ibex has raised before. */
int ibex_eth_netdev_require(struct ibex_port *port, enum ibex_eth_netdev_setting setting,
			    uint64_t value);
/* Change a setting to `value`. The MTU stays as large as any other port needs it. */
int ibex_eth_netdev_set(struct ibex_port *port, enum ibex_eth_netdev_setting setting,
			uint64_t value);
/* Fails with -EBUSY while another port claims a different address. */
int ibex_eth_netdev_set_mac(struct ibex_port *port, const struct rte_ether_addr *mac);

#endif /* ETH_NETDEV_H */
