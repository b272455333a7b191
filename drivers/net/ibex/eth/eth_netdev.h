/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The kernel's interface of an Ethernet port, which owns the link and the MTU. Other ports and the
 * kernel use it too, so a port takes from it nothing that another needs, and a close undoes what
 * the port changed.
 */

#ifndef ETH_NETDEV_H
#define ETH_NETDEV_H

#include "port/ibex_port.h"

/* A close restores them in this order. */
enum ibex_netdev_setting {
	IBEX_NETDEV_MAC,
	IBEX_NETDEV_PROMISCUOUS,
	IBEX_NETDEV_ALL_MULTICAST,
	IBEX_NETDEV_MTU,
	IBEX_NETDEV_PAUSE, /* IBEX_PAUSE_* */
	IBEX_NETDEV_UP,
	IBEX_NETDEV_SETTINGS
};

#define IBEX_PAUSE_RX RTE_BIT32(0)
#define IBEX_PAUSE_TX RTE_BIT32(1)

struct ibex_netdev {
	unsigned int index;
	uint16_t min_mtu;
	uint16_t max_mtu;
	int share_fd; /* see ibex_netdev_share.h */
	struct ibex_netdev_originals *originals;
	bool has_need[IBEX_NETDEV_SETTINGS];
	uint64_t needs[IBEX_NETDEV_SETTINGS];
};

/* `mac` gets the netdev's address, and may be NULL. */
int ibex_netdev_open(struct ibex_port *port, struct ibex_netdev *netdev,
		     struct rte_ether_addr *mac);
void ibex_netdev_close(struct ibex_port *port, struct ibex_netdev *netdev);
/* Move an open port to the netdev that it has now. A failure changes nothing. */
int ibex_netdev_reopen(struct ibex_port *port);

/* These three need no privilege where the netdev is as wanted already. */

/* Have the MTU or a flag at `value` or above. Only what ibex raised is ever lowered. */
int ibex_netdev_require(struct ibex_port *port, enum ibex_netdev_setting setting, uint64_t value);
/* Make a setting `value`. The MTU stays as large as another port needs it. */
int ibex_netdev_set(struct ibex_port *port, enum ibex_netdev_setting setting, uint64_t value);
/* -EBUSY while another port has the present address. */
int ibex_netdev_set_mac(struct ibex_port *port, const struct rte_ether_addr *mac);

/* Unlike the others, this does not log its failure. */
int ibex_netdev_ethtool(const struct ibex_port *port, void *command);

#endif /* ETH_NETDEV_H */
