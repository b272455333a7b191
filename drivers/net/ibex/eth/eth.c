/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The Ethernet medium: frames go out as they are, and the kernel's interface keeps the link. */

#include <unistd.h>

#include <rte_malloc.h>

#include <ibmgmt_driver.h>

#include "eth.h"
#include "eth_ethtool.h"
#include "eth_netdev.h"
#include "flow/ibex_flow.h"
#include "mlx5/ibex_mlx5.h"
#include "port/ibex_link.h"
#include "port/ibex_rx.h"
#include "port/ibex_tx.h"
#include "verbs/ibex_verbs.h"

static bool
device_has(const struct ibex_port *port, const char *file)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/device/%s", port->dev->context->device->ibdev_path, file);
	return access(path, F_OK) == 0;
}

static int
ethernet_set_filter(struct ibex_port *port, const struct rte_ether_addr *mac, bool promiscuous,
		    bool all_multicast)
{
	struct ibex_filter filter = ibex_eth_of(port)->filter;

	filter.addresses[0] = *mac;
	filter.promiscuous = promiscuous;
	filter.all_multicast = all_multicast;
	return ibex_filter_change(port, &filter);
}

static void
ethernet_close(struct ibex_port *port)
{
	ibex_netdev_close(port, &ibex_eth_of(port)->netdev);
	ibex_flows_destroy(port);
	rte_free(ibex_eth_of(port));
}

/* If the firmware cannot be asked, inlining an Ethernet header with a VLAN tag is always safe. */
static void
read_inline_mode(struct ibex_port *port)
{
	const int size = port->dev->is_mlx5 ? ibmgmt_min_inline_size(port->mgmt, NULL) : 0;

	port->min_inline_size = size >= 0 ? size : RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN;
	port->enhanced_mpw = port->dev->enhanced_mpw && port->min_inline_size == 0;
}

static int
ethernet_open(struct ibex_port *port, const struct ibex_devargs *args)
{
	const struct rte_ibmgmt_port_info *info = rte_ibmgmt_port_info(port->mgmt);
	struct rte_ether_addr *mac = port->data->mac_addrs;
	int ret;

	if (args->ipoib_key != NULL) {
		PORT_LOG(ERR, port, "%s= is for IPoIB, but %s is an Ethernet port: leave it out",
			 args->ipoib_key, info->name);
		return -EINVAL;
	}
	port->link_priv = rte_zmalloc("ibex_ethernet", sizeof(*ibex_eth_of(port)), 0);
	if (ibex_eth_of(port) == NULL)
		return PORT_NO_MEMORY(port, "a port");
	ret = ibex_netdev_open(port, &ibex_eth_of(port)->netdev, mac);
	if (ret < 0) {
		rte_free(ibex_eth_of(port));
		return ret;
	}
	ibex_eth_of(port)->is_physical_function =
		!device_has(port, "physfn") && !device_has(port, "sfnum");
	ibex_eth_of(port)->speeds = ibex_ethtool_supported_speeds(port);
	TAILQ_INIT(&ibex_eth_of(port)->flows);
	TAILQ_INIT(&ibex_eth_of(port)->filter_rules);
	ibex_rss_open(port);
	read_inline_mode(port);

	ibex_eth_of(port)->filter.addresses[0] = *mac;
	if (!rte_is_zero_ether_addr(&args->mac)) {
		*mac = args->mac;
		ret = ethernet_set_filter(port, mac, false, false);
	}
	if (ret < 0)
		ethernet_close(port);
	return ret;
}

/* The interface is new. ethdev gives it the port's MAC and modes again at the start. */
static int
ethernet_reopen(struct ibex_port *port)
{
	int ret = ibex_netdev_reopen(port);

	if (ret == 0)
		read_inline_mode(port);
	return ret;
}

static void
ethernet_describe(const struct ibex_port *port, struct rte_eth_dev_info *info)
{
	info->if_index = ibex_eth_of(port)->netdev.index;
	info->min_mtu = ibex_eth_of(port)->netdev.min_mtu;
	info->max_mtu = ibex_eth_of(port)->netdev.max_mtu;
	info->max_mac_addrs = IBEX_MAX_UNICAST;
	info->speed_capa = ibex_eth_of(port)->speeds;
	info->dev_capa |= RTE_ETH_DEV_CAPA_FLOW_RULE_KEEP;
	info->rx_offload_capa |= RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
	info->tx_offload_capa |= ibex_tx_offload_capabilities(port);
	ibex_rx_offload_describe(port, info);
	ibex_rss_describe(port, info);
}

static int
ethernet_configure(struct ibex_port *port)
{
	if (port->data->dev_conf.lpbk_mode != 0 && !port->dev->has_loopback) {
		PORT_LOG(ERR, port, IBEX_NO_LOOPBACK);
		return -ENOTSUP;
	}
	return ibex_rss_configure(port);
}

static int
ethernet_set_mtu(struct ibex_port *port, uint16_t mtu)
{
	int ret = ibex_netdev_set(port, IBEX_NETDEV_MTU, mtu);

	if (ret < 0)
		return ret;
	ibex_queues_set_max_tx_length(port, ibex_frame_length(mtu));
	return 0;
}

void
ibex_steering_stop(struct ibex_port *port)
{
	ibex_eth_of(port)->steering = false;
	ibex_filter_stop(port);
	ibex_flows_stop(port);
	ibex_targets_stop(port);
}

int
ibex_steering_start(struct ibex_port *port)
{
	int ret;

	ibex_eth_of(port)->steering = true;
	ret = ibex_targets_start(port);
	/* The application's rules come first, so that nothing slips past one that drops. */
	if (ret == 0)
		ret = ibex_flows_start(port);
	if (ret == 0)
		ret = ibex_filter_start(port);
	if (ret < 0)
		ibex_steering_stop(port);
	return ret;
}

static int
ethernet_start(struct ibex_port *port)
{
	/* A port that was never given an MTU has 1,500: no reason to lower the kernel's. */
	int ret = ibex_netdev_require(port, IBEX_NETDEV_MTU, port->data->mtu);

	ibex_queues_set_max_tx_length(port, ibex_frame_length(port->data->mtu));
	ibex_filter_follow_conf(port);
	if (ret == 0)
		ret = ibex_netdev_require(port, IBEX_NETDEV_UP, true);
	return ret < 0 || port->data->nb_rx_queues == 0 ? ret : ibex_steering_start(port);
}

static int
ethernet_read_link(struct ibex_port *port, struct rte_eth_link *link)
{
	struct rte_ibmgmt_port_attr attr = {0};
	int ret = rte_ibmgmt_port_query(port->mgmt, &attr, NULL);

	if (ret == 0 && attr.state == RTE_IBMGMT_PORT_ACTIVE) {
		link->link_status = RTE_ETH_LINK_UP;
		ibex_ethtool_get_speed(port, link);
	}
	return ret;
}

static const uint32_t packet_types[] = {
	RTE_PTYPE_L2_ETHER,
	RTE_PTYPE_L3_IPV4_EXT_UNKNOWN,
	RTE_PTYPE_L3_IPV6_EXT_UNKNOWN,
	RTE_PTYPE_L4_TCP,
	RTE_PTYPE_L4_UDP,
	RTE_PTYPE_L4_FRAG,
	RTE_PTYPE_L4_NONFRAG,
	RTE_PTYPE_TUNNEL_GRENAT,
	RTE_PTYPE_INNER_L3_IPV4_EXT_UNKNOWN,
	RTE_PTYPE_INNER_L3_IPV6_EXT_UNKNOWN,
	RTE_PTYPE_INNER_L4_TCP,
	RTE_PTYPE_INNER_L4_UDP,
	RTE_PTYPE_INNER_L4_FRAG,
	RTE_PTYPE_INNER_L4_NONFRAG,
	RTE_PTYPE_UNKNOWN,
};

static int
set_link(struct rte_eth_dev *dev, bool up)
{
	int ret = ibex_netdev_set(ibex_port_of(dev), IBEX_NETDEV_UP, up);

	return ret < 0 ? ret : ibex_link_update(dev, 0);
}

int
ibex_set_link_up(struct rte_eth_dev *dev)
{
	return set_link(dev, true);
}

int
ibex_set_link_down(struct rte_eth_dev *dev)
{
	return set_link(dev, false);
}

const struct ibex_link_ops ibex_eth_link_ops = {
	.rxq_ops = {[IBEX_RX_DIRECT] = &ibex_mlx5_rxq_ops, [IBEX_RX_VERBS] = &ibex_verbs_rxq_ops},
	.txq_ops = {[IBEX_TX_DIRECT] = &ibex_mlx5_txq_ops, [IBEX_TX_VERBS] = &ibex_verbs_txq_ops},
	.open = ethernet_open,
	.close = ethernet_close,
	.reopen = ethernet_reopen,
	.info_get = ethernet_describe,
	.configure = ethernet_configure,
	.start = ethernet_start,
	.stop = ibex_steering_stop,
	.poll = ibex_ethernet_rebuild,
	.set_mtu = ethernet_set_mtu,
	.set_filter = ethernet_set_filter,
	.link_get = ethernet_read_link,
	.rx_buffer_size = ibex_frame_length,
	.packet_types = packet_types,
};
