/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The link operations of an Ethernet port, and the rebuild of its broken queues. Frames go to the
 * wire unchanged. The kernel's netdev stays in place, and owns the link state and the MTU.
 */

#include <unistd.h>

#include <rte_malloc.h>

#include <ibmgmt_driver.h>

#include "eth.h"
#include "flow/ibex_flow.h"
#include "mlx5/ibex_mlx5.h"
#include "port/ibex_link.h"
#include "port/ibex_rx.h"
#include "port/ibex_tx.h"
#include "verbs/ibex_verbs.h"

static bool
device_has_file(const struct ibex_port *port, const char *file)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/device/%s", port->dev->context->device->ibdev_path, file);
	return access(path, F_OK) == 0;
}

static int
eth_set_filter(struct ibex_port *port, const struct rte_ether_addr *mac, bool promiscuous,
	       bool all_multicast)
{
	struct ibex_eth_filter filter = ibex_eth_of(port)->filter;

	filter.addresses[0] = *mac;
	filter.promiscuous = promiscuous;
	filter.all_multicast = all_multicast;
	return ibex_eth_filter_set(port, &filter);
}

static void
eth_close(struct ibex_port *port)
{
	ibex_steering_close(port);
	ibex_eth_netdev_close(port, &ibex_eth_of(port)->netdev);
	rte_free(ibex_eth_of(port));
}

/* If the query fails, inline an Ethernet header with a VLAN tag, which is always safe. */
static void
read_inline_mode(struct ibex_port *port)
{
	const int size = port->dev->is_mlx5 ? ibmgmt_min_inline_size(port->mgmt, NULL) : 0;

	port->min_inline_size = size >= 0 ? size : RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN;
	port->enhanced_mpw = port->dev->enhanced_mpw && port->min_inline_size == 0;
}

static int
eth_open(struct ibex_port *port, const struct ibex_devargs *args)
{
	const struct rte_ibmgmt_port_info *info = rte_ibmgmt_port_info(port->mgmt);
	struct rte_ether_addr *mac = port->data->mac_addrs;
	struct ibex_eth *eth;
	int ret;

	if (args->ipoib_key != NULL) {
		PORT_LOG(ERR, port, "%s= is for IPoIB, but %s is an Ethernet port: leave it out",
			 args->ipoib_key, info->name);
		return -EINVAL;
	}
	eth = rte_zmalloc("ibex_ethernet", sizeof(*eth), 0);
	if (eth == NULL)
		return PORT_NO_MEMORY(port, "a port");
	port->link_priv = eth;
	ret = ibex_eth_netdev_open(port, &eth->netdev, mac);
	if (ret < 0)
		goto free_eth;
	ret = ibex_steering_open(port, ibex_eth_filter_reinstall);
	if (ret < 0)
		goto close_netdev;
	eth->is_physical_function =
		!device_has_file(port, "physfn") && !device_has_file(port, "sfnum");
	eth->speed_capa = ibex_eth_speed_capa(port);
	TAILQ_INIT(&eth->default_rules);
	read_inline_mode(port);

	eth->filter.addresses[0] = *mac;
	if (!rte_is_zero_ether_addr(&args->mac)) {
		*mac = args->mac;
		ret = eth_set_filter(port, mac, false, false);
		if (ret < 0)
			goto close_steering;
	}
	return 0;

close_steering:
	ibex_steering_close(port);
close_netdev:
	ibex_eth_netdev_close(port, &eth->netdev);
free_eth:
	rte_free(eth);
	return ret;
}

/* A reset brings a new netdev. ethdev restores the port's MAC address and modes at the start. */
static int
eth_reopen(struct ibex_port *port)
{
	int ret = ibex_eth_netdev_reopen(port);

	if (ret == 0)
		read_inline_mode(port);
	return ret;
}

static void
eth_info_get(const struct ibex_port *port, struct rte_eth_dev_info *info)
{
	info->if_index = ibex_eth_of(port)->netdev.index;
	info->min_mtu = ibex_eth_of(port)->netdev.min_mtu;
	info->max_mtu = ibex_eth_of(port)->netdev.max_mtu;
	info->max_mac_addrs = IBEX_ETH_MAX_UNICAST;
	info->speed_capa = ibex_eth_of(port)->speed_capa;
	info->dev_capa |= RTE_ETH_DEV_CAPA_FLOW_RULE_KEEP;
	info->rx_offload_capa |= RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
	/*
	 * A burst that has the hash always delivers it, so a single queue may ask, as on net_mlx5.
	 */
	info->rx_queue_offload_capa |= info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_RSS_HASH;
	ibex_rss_info_get(port, info);
}

static int
eth_configure(struct ibex_port *port)
{
	if (port->data->dev_conf.lpbk_mode != 0 && !port->dev->has_loopback) {
		PORT_LOG(ERR, port, IBEX_NO_LOOPBACK);
		return -ENOTSUP;
	}
	return ibex_rss_configure(port);
}

static int
eth_set_mtu(struct ibex_port *port, uint16_t mtu)
{
	int ret = ibex_eth_netdev_set(port, IBEX_ETH_NETDEV_MTU, mtu);

	if (ret < 0)
		return ret;
	ibex_queues_set_max_tx_length(port, ibex_frame_length(mtu));
	return 0;
}

static int
eth_start(struct ibex_port *port)
{
	/* ethdev's default MTU is 1,500, which is no reason to lower a larger MTU of the netdev. */
	int ret = ibex_eth_netdev_require(port, IBEX_ETH_NETDEV_MTU, port->data->mtu);

	ibex_queues_set_max_tx_length(port, ibex_frame_length(port->data->mtu));
	ibex_eth_filter_configure(port);
	if (ret == 0)
		ret = ibex_eth_netdev_require(port, IBEX_ETH_NETDEV_UP, true);
	return ret < 0 || port->data->nb_rx_queues == 0 ? ret : ibex_steering_start(port);
}

static int
eth_link_get(struct ibex_port *port, struct rte_eth_link *link)
{
	struct rte_ibmgmt_port_attr attr = {0};
	int ret = rte_ibmgmt_port_query(port->mgmt, &attr, NULL);

	if (ret == 0 && attr.state == RTE_IBMGMT_PORT_ACTIVE) {
		link->link_status = RTE_ETH_LINK_UP;
		ibex_eth_link_speed_get(port, link);
	}
	return ret;
}

/*
 * No command brings a CQ back after an error (IBA 11.6.3.2), so the control thread gives a broken
 * queue new hardware objects. It first parks the queue, so that no burst uses the old ones.
 */
static void
rebuild_txq(struct ibex_port *port, struct ibex_txq *txq)
{
	/* A Tx queue that the application has stopped has no hardware objects to replace. */
	if (!ibex_queue_wants_rebuild(&txq->queue) || !ibex_queue_park(&txq->queue) ||
	    ibex_queue_state(&txq->queue) == IBEX_QUEUE_STOPPED)
		return;
	ibex_txq_ops(port)->destroy(txq);
	ibex_queue_rebuild_done(&txq->queue, ibex_txq_ops(port)->create(txq));
}

/* Returns true once there are broken Rx queues and all of them are parked. */
static bool
park_rxqs(struct ibex_port *port)
{
	bool any = false, ready = true;

	for (uint16_t i = 0; i < port->data->nb_rx_queues; i++)
		any |= ibex_queue_is_broken(port->data->rx_queues[i]);
	for (uint16_t i = 0; any && i < port->data->nb_rx_queues; i++) {
		struct ibex_queue *queue = port->data->rx_queues[i];

		/* RSS needs consecutive WQ numbers here, so all WQs are replaced together. */
		if (port->dev->rss_needs_range)
			ibex_queue_set_broken(queue, true);
		if (ibex_queue_is_broken(queue))
			ready &= ibex_queue_wants_rebuild(queue) && ibex_queue_park(queue);
	}
	return any && ready;
}

static void
destroy_broken_wqs(struct ibex_port *port)
{
	for (uint16_t i = 0; i < port->data->nb_rx_queues; i++)
		if (ibex_queue_is_broken(port->data->rx_queues[i]))
			ibex_rxq_ops(port)->destroy(port->data->rx_queues[i]);
}

/* A WQ cannot be destroyed while an indirection table uses it, so all rules are reinstalled too. */
static int
replace_wqs(struct ibex_port *port)
{
	int ret = 0;

	ibex_steering_stop(port);
	destroy_broken_wqs(port);
	for (uint16_t i = 0; i < port->data->nb_rx_queues && ret == 0; i++) {
		struct ibex_rxq *rxq = port->data->rx_queues[i];

		if (!ibex_queue_is_broken(&rxq->queue))
			continue;
		ret = ibex_rxq_ops(port)->create(rxq);
	}
	/*
	 * A partly used range of WQ numbers would stay open until the next attempt, and keep other
	 * ports of the device from opening theirs (mlx4_ib_alloc_wqn() in Linux's mlx4/qp.c).
	 */
	if (ret < 0 && port->dev->rss_needs_range)
		destroy_broken_wqs(port);
	return ret < 0 ? ret : ibex_steering_start(port);
}

static void
rebuild_rxqs(struct ibex_port *port)
{
	int ret;

	ibex_dev_lock_wqs(port->dev);
	/* ethdev holds this mutex during each rte_flow operation, so this keeps those out. */
	pthread_mutex_lock(&port->data->flow_ops_mutex);
	pthread_mutex_lock(&port->queues_lock);
	ret = replace_wqs(port);
	pthread_mutex_unlock(&port->queues_lock);
	pthread_mutex_unlock(&port->data->flow_ops_mutex);
	ibex_dev_unlock_wqs(port->dev);
	for (uint16_t i = 0; i < port->data->nb_rx_queues; i++)
		if (ibex_queue_is_broken(port->data->rx_queues[i]))
			ibex_queue_rebuild_done(port->data->rx_queues[i], ret);
}

static bool
eth_poll(struct ibex_port *port)
{
	for (uint16_t i = 0; i < port->data->nb_tx_queues; i++)
		rebuild_txq(port, port->data->tx_queues[i]);
	if (park_rxqs(port))
		rebuild_rxqs(port);
	return false;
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
	int ret = ibex_eth_netdev_set(ibex_port_of(dev), IBEX_ETH_NETDEV_UP, up);

	return ret < 0 ? ret : ibex_link_update(dev, 0);
}

int
ibex_eth_set_link_up(struct rte_eth_dev *dev)
{
	return set_link(dev, true);
}

int
ibex_eth_set_link_down(struct rte_eth_dev *dev)
{
	return set_link(dev, false);
}

/* Programs announce the standard ports too, which need no setting. */
int
ibex_eth_udp_tunnel_port_add(struct rte_eth_dev *dev, struct rte_eth_udp_tunnel *tunnel)
{
	if ((tunnel->prot_type == RTE_ETH_TUNNEL_TYPE_VXLAN &&
	     tunnel->udp_port == RTE_VXLAN_DEFAULT_PORT) ||
	    (tunnel->prot_type == RTE_ETH_TUNNEL_TYPE_VXLAN_GPE &&
	     tunnel->udp_port == RTE_VXLAN_GPE_DEFAULT_PORT))
		return 0;
	PORT_LOG(ERR, ibex_port_of(dev), "cannot parse a tunnel on UDP port %u: use VXLAN's %u",
		 tunnel->udp_port, RTE_VXLAN_DEFAULT_PORT);
	return -ENOTSUP;
}

const struct ibex_link_ops ibex_eth_link_ops = {
	.rxq_ops = {[IBEX_RX_DIRECT] = &ibex_mlx5_rxq_ops, [IBEX_RX_VERBS] = &ibex_verbs_rxq_ops},
	.txq_ops = {[IBEX_TX_DIRECT] = &ibex_mlx5_txq_ops, [IBEX_TX_VERBS] = &ibex_verbs_txq_ops},
	.open = eth_open,
	.close = eth_close,
	.reopen = eth_reopen,
	.info_get = eth_info_get,
	.configure = eth_configure,
	.start = eth_start,
	.stop = ibex_steering_stop,
	.poll = eth_poll,
	.set_mtu = eth_set_mtu,
	.set_filter = eth_set_filter,
	.link_get = eth_link_get,
	.rx_buffer_size = ibex_frame_length,
	.packet_types = packet_types,
};
