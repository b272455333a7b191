/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The Ethernet medium: frames go out as they are, and the kernel's interface keeps the link. */

#include <unistd.h>

#include <rte_malloc.h>

#include "eth.h"
#include "eth_ethtool.h"
#include "flow/ibex_flow.h"
#include "eth_netdev.h"
#include "port/ibex_rx_offload.h"
#include "port/ibex_tx_offload.h"

static bool
device_has(const struct ibex_port *port, const char *file)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/device/%s", port->adapter.context->device->ibdev_path,
		 file);
	return access(path, F_OK) == 0;
}

bool
ibex_lacks_ethernet(const struct ibex_port *port, const char *feature)
{
	if (port->medium == &ibex_ethernet_medium)
		return false;
	PORT_LOG(ERR, port, "%s needs an Ethernet port, and this one runs IPoIB", feature);
	return true;
}

static int
ethernet_set_filter(struct ibex_port *port, const struct rte_ether_addr *mac, bool promiscuous,
		    bool all_multicast)
{
	struct ibex_filter filter = port->ethernet->filter;

	filter.addresses[0] = *mac;
	filter.promiscuous = promiscuous;
	filter.all_multicast = all_multicast;
	return ibex_filter_change(port, &filter);
}

static void
ethernet_close(struct ibex_port *port)
{
	ibex_netdev_close(port, &port->ethernet->netdev);
	ibex_flows_destroy(port);
	rte_free(port->ethernet);
}

static int
ethernet_open(struct ibex_port *port, const struct ibex_devargs *args)
{
	const struct rte_ibmgmt_port_info *info = rte_ibmgmt_port_info(port->mgmt);
	struct rte_ether_addr *mac = port->data->mac_addrs;
	int ret = ibex_adapter_goes_direct(port, args->datapath);

	if (ret < 0)
		return ret;
	if (args->ipoib_key != NULL) {
		PORT_LOG(ERR, port, "%s= is for IPoIB, but %s is an Ethernet port: leave it out",
			 args->ipoib_key, info->name);
		return -EINVAL;
	}
	port->datapath = ret ? &ibex_mlx5_datapath : &ibex_verbs_datapath;
	port->ethernet = rte_zmalloc("ibex_ethernet", sizeof(*port->ethernet), 0);
	if (port->ethernet == NULL)
		return ibex_no_memory(port, "a port");
	ret = ibex_netdev_open(port, &port->ethernet->netdev, mac);
	if (ret < 0) {
		rte_free(port->ethernet);
		return ret;
	}
	port->ethernet->is_physical_function =
		!device_has(port, "physfn") && !device_has(port, "sfnum");
	port->ethernet->speeds = ibex_ethtool_supported_speeds(port);
	TAILQ_INIT(&port->ethernet->flows);
	TAILQ_INIT(&port->ethernet->filter_rules);
	ibex_rss_open(port);

	port->ethernet->filter.addresses[0] = *mac;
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
	return ibex_netdev_reopen(port);
}

static void
ethernet_describe(const struct ibex_port *port, struct rte_eth_dev_info *info)
{
	info->if_index = port->ethernet->netdev.index;
	info->min_mtu = port->ethernet->netdev.min_mtu;
	info->max_mtu = port->ethernet->netdev.max_mtu;
	info->max_mac_addrs = IBEX_MAX_UNICAST;
	info->speed_capa = port->ethernet->speeds;
	info->dev_capa |= RTE_ETH_DEV_CAPA_FLOW_RULE_KEEP;
	info->rx_offload_capa |= RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
	info->tx_offload_capa |= ibex_tx_offload_capabilities(port);
	ibex_rx_offload_describe(port, info);
	ibex_rss_describe(port, info);
}

static int
ethernet_set_mtu(struct ibex_port *port, uint16_t mtu)
{
	int ret = ibex_netdev_set(port, IBEX_NETDEV_MTU, mtu);

	if (ret < 0)
		return ret;
	ibex_queues_limit_tx(port, ibex_frame_length(mtu));
	return 0;
}

void
ibex_steering_stop(struct ibex_port *port)
{
	port->ethernet->steering = false;
	ibex_filter_stop(port);
	ibex_flows_stop(port);
	ibex_targets_stop(port);
}

int
ibex_steering_start(struct ibex_port *port)
{
	int ret;

	port->ethernet->steering = true;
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

	ibex_queues_limit_tx(port, ibex_frame_length(port->data->mtu));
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

const struct ibex_medium ibex_ethernet_medium = {
	.open = ethernet_open,
	.close = ethernet_close,
	.reopen = ethernet_reopen,
	.describe = ethernet_describe,
	.configure = ibex_rss_configure,
	.start = ethernet_start,
	.stop = ibex_steering_stop,
	.serve = ibex_ethernet_rebuild,
	.set_mtu = ethernet_set_mtu,
	.set_filter = ethernet_set_filter,
	.read_link = ethernet_read_link,
	.rx_room = ibex_frame_length,
	.packet_types = packet_types,
};
