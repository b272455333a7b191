/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The ethdev operations that concern a port as a whole. */

#include <rte_string_fns.h>

#include "eth/eth.h"
#include "eth/eth_ethtool.h"
#include "flow/ibex_flow.h"
#include "port/ibex_guard.h"
#include "port/ibex_intr.h"
#include "eth/eth_netdev.h"
#include "port/ibex_mp.h"
#include "port/ibex_rx_offload.h"
#include "port/ibex_tx_offload.h"

#define PREFERRED_BURST_SIZE 32

static int
ibex_dev_info(struct rte_eth_dev *dev, struct rte_eth_dev_info *info)
{
	const struct ibex_port *port = ibex_port_of(dev);
	const struct rte_eth_desc_lim limits = {
		.nb_max = IBEX_MAX_DESCRIPTORS,
		.nb_min = IBEX_MIN_DESCRIPTORS,
		.nb_align = 1,
		.nb_seg_max = port->datapath->max_tx_segments,
		.nb_mtu_seg_max = port->datapath->max_tx_segments,
	};
	const struct rte_eth_dev_portconf preferred = {
		.burst_size = PREFERRED_BURST_SIZE,
		.ring_size = IBEX_DEFAULT_DESCRIPTORS,
		.nb_queues = 1,
	};

	info->max_mac_addrs = 1;
	info->max_rx_queues = IBEX_MAX_QUEUES;
	info->max_tx_queues = IBEX_MAX_QUEUES;
	info->min_rx_bufsize = RTE_ETHER_MIN_LEN;
	info->rx_desc_lim = limits;
	info->rx_desc_lim.nb_seg_max = IBEX_MAX_RX_SEGMENTS;
	info->rx_desc_lim.nb_mtu_seg_max = IBEX_MAX_RX_SEGMENTS;
	info->tx_desc_lim = limits;
	info->default_rxportconf = preferred;
	info->default_txportconf = preferred;
	info->default_rxconf.rx_drop_en = 1;
	info->rx_queue_offload_capa = RTE_ETH_RX_OFFLOAD_SCATTER | RTE_ETH_RX_OFFLOAD_CHECKSUM;
	info->rx_offload_capa = info->rx_queue_offload_capa;
	info->tx_offload_capa = RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
	port->medium->describe(port, info);
	info->max_rx_pktlen = ibex_frame_length(info->max_mtu) + RTE_ETHER_CRC_LEN;
	return 0;
}

static int
ibex_dev_configure(struct rte_eth_dev *dev)
{
	struct ibex_port *port = ibex_port_of(dev);
	const struct rte_eth_conf *conf = &dev->data->dev_conf;
	int ret;

	if (conf->intr_conf.rxq != 0 && ibex_lacks_ethernet(port, "intr_conf.rxq"))
		return -ENOTSUP;
	if (conf->lpbk_mode != 0 &&
	    (port->medium != &ibex_ethernet_medium || !port->adapter.is_mlx5)) {
		PORT_LOG(
			ERR, port,
			"loopback needs an Ethernet port of a ConnectX-4 or later: clear lpbk_mode");
		return -ENOTSUP;
	}
	if ((conf->rxmode.mq_mode & ~RTE_ETH_MQ_RX_RSS_FLAG) != 0 ||
	    conf->txmode.mq_mode != RTE_ETH_MQ_TX_NONE) {
		PORT_LOG(ERR, port, "DCB and VMDq are not supported: use RSS or one queue");
		return -ENOTSUP;
	}
	if (conf->link_speeds != RTE_ETH_LINK_SPEED_AUTONEG) {
		PORT_LOG(ERR, port,
			 "the kernel sets the link's speed: clear link_speeds and use ethtool -s");
		return -ENOTSUP;
	}
	ret = port->medium->configure(port);
	if (ret < 0)
		return ret;
	ibex_primary_share_info(port);
	__atomic_store_n(&port->wants_link_events, conf->intr_conf.lsc, __ATOMIC_RELAXED);
	__atomic_store_n(&port->wants_removal_events, conf->intr_conf.rmv, __ATOMIC_RELAXED);
	return 0;
}

static int
ibex_dev_start(struct rte_eth_dev *dev)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_bursts bursts = port->datapath->choose_bursts(port);
	int ret;

	ret = ibex_keys_track(port);
	if (ret < 0)
		return ret;
	ret = ibex_queues_start(port);
	if (ret < 0)
		goto release_queues;
	ret = port->medium->start(port);
	if (ret < 0)
		goto stop_queues;
	ret = ibex_control_start(port);
	if (ret < 0)
		goto stop_medium;
	pthread_mutex_lock(&port->queues_lock);
	port->bursts = bursts;
	pthread_mutex_unlock(&port->queues_lock);
	dev->rx_pkt_burst = bursts.rx;
	dev->tx_pkt_burst = bursts.tx;
	ibex_primary_share_queues(port, true);
	return ibex_link_update(dev, 0);

stop_medium:
	port->medium->stop(port);
stop_queues:
	ibex_queues_stop(port);
release_queues:
	ibex_queues_release(port);
	return ret;
}

int
ibex_dev_stop(struct rte_eth_dev *dev)
{
	struct ibex_port *port = ibex_port_of(dev);

	if (!dev->data->dev_started)
		return 0;
	dev->rx_pkt_burst = rte_eth_pkt_burst_dummy;
	dev->tx_pkt_burst = rte_eth_pkt_burst_dummy;
	ibex_primary_share_queues(port, false);
	ibex_control_stop(port);
	port->medium->stop(port);
	ibex_queues_stop(port);
	if (port->medium->release == NULL || ibex_queues_have_broken(port))
		ibex_queues_release(port);
	dev->data->dev_started = 0;
	return 0;
}

/* ethdev asks this after every error, that of a guarded operation on a closed port too. */
static int
ibex_is_removed(struct rte_eth_dev *dev)
{
	return IBEX_GUARDED(dev, __atomic_load_n(&ibex_port_of(dev)->function_gone,
						 __ATOMIC_ACQUIRE)) > 0;
}

static int
set_link(struct rte_eth_dev *dev, bool up)
{
	struct ibex_port *port = ibex_port_of(dev);
	int ret;

	if (ibex_lacks_ethernet(port, "setting the link up or down"))
		return -ENOTSUP;
	ret = ibex_netdev_set(port, IBEX_NETDEV_UP, up);
	return ret < 0 ? ret : ibex_link_update(dev, 0);
}

static int
ibex_set_link_up(struct rte_eth_dev *dev)
{
	return set_link(dev, true);
}

static int
ibex_set_link_down(struct rte_eth_dev *dev)
{
	return set_link(dev, false);
}

/* Returns the size that is needed, if the buffer has less. */
static int
ibex_firmware_version(struct rte_eth_dev *dev, char *text, size_t size)
{
	size_t length =
		snprintf(text, size, "%s", ibex_port_of(dev)->adapter.attr.orig_attr.fw_ver);

	return length < size ? 0 : length + 1;
}

static int
ibex_mtu_set(struct rte_eth_dev *dev, uint16_t mtu)
{
	struct ibex_port *port = ibex_port_of(dev);
	int ret = ibex_queues_check_mtu(port, mtu);

	return ret < 0 ? ret : port->medium->set_mtu(port, mtu);
}

static int
set_filter(struct rte_eth_dev *dev, const struct rte_ether_addr *mac, bool promiscuous,
	   bool all_multicast)
{
	return ibex_port_of(dev)->medium->set_filter(ibex_port_of(dev), mac, promiscuous,
						     all_multicast);
}

static int
ibex_mac_addr_set(struct rte_eth_dev *dev, struct rte_ether_addr *mac)
{
	return set_filter(dev, mac, dev->data->promiscuous, dev->data->all_multicast);
}

static int
ibex_promiscuous_enable(struct rte_eth_dev *dev)
{
	return set_filter(dev, dev->data->mac_addrs, true, dev->data->all_multicast);
}

static int
ibex_promiscuous_disable(struct rte_eth_dev *dev)
{
	return set_filter(dev, dev->data->mac_addrs, false, dev->data->all_multicast);
}

static int
ibex_allmulticast_enable(struct rte_eth_dev *dev)
{
	return set_filter(dev, dev->data->mac_addrs, dev->data->promiscuous, true);
}

static int
ibex_allmulticast_disable(struct rte_eth_dev *dev)
{
	return set_filter(dev, dev->data->mac_addrs, dev->data->promiscuous, false);
}

static const uint32_t *
packet_types(struct rte_eth_dev *dev)
{
	return ibex_port_of(dev)->medium->packet_types;
}

static int
get_burst_mode(const struct ibex_port *port, bool is_tx, struct rte_eth_burst_mode *mode)
{
	const struct ibex_bursts bursts = port->datapath->choose_bursts(port);

	strlcpy(mode->info, is_tx ? bursts.tx_mode : bursts.rx_mode, sizeof(mode->info));
	return 0;
}

static int
ibex_tx_done_cleanup(void *txq, uint32_t most)
{
	const struct ibex_datapath *datapath = ((struct ibex_queue *)txq)->port->datapath;

	return datapath->tx_cleanup != NULL ? datapath->tx_cleanup(txq, most) : -ENOTSUP;
}

/* From DPDK 25.11 on, what is left alone holds a stand-in that ethdev calls unchecked. */
void
ibex_dev_set_queue_ops(struct rte_eth_dev *dev, const struct ibex_datapath *datapath)
{
	if (datapath->rxq_level != NULL) {
		dev->rx_queue_count = ibex_rx_queue_count;
		dev->rx_descriptor_status = ibex_rx_descriptor_status;
	}
	dev->tx_pkt_prepare = ibex_tx_prepare;
	if (datapath->tx_descriptor_status != NULL)
		dev->tx_descriptor_status = datapath->tx_descriptor_status;
}

/* Telemetry reaches the following operations. */

static int
guarded_info(struct rte_eth_dev *dev, struct rte_eth_dev_info *info)
{
	return IBEX_GUARDED(dev, ibex_dev_info(dev, info));
}

static int
guarded_link_update(struct rte_eth_dev *dev, int wait_to_complete)
{
	return IBEX_GUARDED(dev, ibex_link_update(dev, wait_to_complete));
}

static int
guarded_flow_control(struct rte_eth_dev *dev, struct rte_eth_fc_conf *conf)
{
	return IBEX_GUARDED(dev, ibex_flow_control_get(dev, conf));
}

static int
guarded_module_info(struct rte_eth_dev *dev, struct rte_eth_dev_module_info *info)
{
	return IBEX_GUARDED(dev, ibex_module_info(dev, info));
}

static int
guarded_module_eeprom(struct rte_eth_dev *dev, struct rte_dev_eeprom_info *eeprom)
{
	return IBEX_GUARDED(dev, ibex_module_eeprom(dev, eeprom));
}

static int
guarded_rss_conf(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	return IBEX_GUARDED(dev, ibex_rss_conf_get(dev, conf));
}

static int
guarded_rx_burst_mode(struct rte_eth_dev *dev, uint16_t index __rte_unused,
		      struct rte_eth_burst_mode *mode)
{
	return IBEX_GUARDED(dev, get_burst_mode(ibex_port_of(dev), false, mode));
}

static int
guarded_tx_burst_mode(struct rte_eth_dev *dev, uint16_t index __rte_unused,
		      struct rte_eth_burst_mode *mode)
{
	return IBEX_GUARDED(dev, get_burst_mode(ibex_port_of(dev), true, mode));
}

static int
guarded_port_stats(struct rte_eth_dev *dev, struct rte_eth_stats *stats)
{
	return IBEX_GUARDED(dev, ibex_stats_get(dev, stats));
}

static int
guarded_queue_stats(struct rte_eth_dev *dev, ibex_queue_stats_t *stats)
{
	return IBEX_GUARDED(dev, ibex_queue_stats_get(dev, stats));
}

static int
guarded_xstats(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int size)
{
	return IBEX_GUARDED(dev, ibex_xstats_get(dev, xstats, size));
}

static int
guarded_xstats_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names, unsigned int size)
{
	return IBEX_GUARDED(dev, ibex_xstats_get_names(dev, names, size));
}

static void
guarded_rx_queue_info(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_rxq_info *info)
{
	if (!ibex_guard_lock_shared(dev))
		return;
	pthread_mutex_lock(&ibex_port_of(dev)->queues_lock);
	ibex_rx_queue_info(dev, index, info);
	pthread_mutex_unlock(&ibex_port_of(dev)->queues_lock);
	ibex_guard_unlock(dev);
}

static void
guarded_tx_queue_info(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_txq_info *info)
{
	if (!ibex_guard_lock_shared(dev))
		return;
	pthread_mutex_lock(&ibex_port_of(dev)->queues_lock);
	ibex_tx_queue_info(dev, index, info);
	pthread_mutex_unlock(&ibex_port_of(dev)->queues_lock);
	ibex_guard_unlock(dev);
}

IBEX_DEFINE_PTYPES_OP(ibex_supported_ptypes, packet_types)
IBEX_DEFINE_STATS_OP(get_stats, guarded_port_stats, guarded_queue_stats)

const struct eth_dev_ops ibex_dev_ops = {
	.dev_infos_get = guarded_info,
	.dev_configure = ibex_dev_configure,
	.dev_start = ibex_dev_start,
	.dev_stop = ibex_dev_stop,
	.dev_close = ibex_dev_close,
	.dev_reset = ibex_dev_reset,
	.is_removed = ibex_is_removed,
	.link_update = guarded_link_update,
	.dev_set_link_up = ibex_set_link_up,
	.dev_set_link_down = ibex_set_link_down,
	.fw_version_get = ibex_firmware_version,
	.flow_ctrl_get = guarded_flow_control,
	.flow_ctrl_set = ibex_flow_control_set,
	.get_module_info = guarded_module_info,
	.get_module_eeprom = guarded_module_eeprom,
	.mtu_set = ibex_mtu_set,
	.mac_addr_set = ibex_mac_addr_set,
	.mac_addr_add = ibex_mac_addr_add,
	.mac_addr_remove = ibex_mac_addr_remove,
	.set_mc_addr_list = ibex_multicast_list_set,
	.vlan_filter_set = ibex_vlan_filter_set,
	.vlan_offload_set = ibex_vlan_offloads_change,
	.vlan_strip_queue_set = ibex_vlan_strip_queue_set,
	.read_clock = ibex_read_clock,
	.promiscuous_enable = ibex_promiscuous_enable,
	.promiscuous_disable = ibex_promiscuous_disable,
	.allmulticast_enable = ibex_allmulticast_enable,
	.allmulticast_disable = ibex_allmulticast_disable,
	.dev_supported_ptypes_get = ibex_supported_ptypes,
	.rss_hash_conf_get = guarded_rss_conf,
	.rss_hash_update = ibex_rss_conf_update,
	.reta_query = ibex_rss_reta_query,
	.reta_update = ibex_rss_reta_update,
	.flow_ops_get = ibex_flow_ops_get,
	.rx_queue_start = ibex_rx_queue_start,
	.rx_queue_stop = ibex_rx_queue_stop,
	.rx_queue_setup = ibex_rx_queue_setup,
	.rx_queue_release = ibex_rx_queue_release,
	.rx_queue_intr_enable = ibex_rx_interrupt_enable,
	.rx_queue_intr_disable = ibex_rx_interrupt_disable,
	.rxq_info_get = guarded_rx_queue_info,
	.rx_burst_mode_get = guarded_rx_burst_mode,
	.tx_queue_start = ibex_tx_queue_start,
	.tx_queue_stop = ibex_tx_queue_stop,
	.tx_queue_setup = ibex_tx_queue_setup,
	.tx_queue_release = ibex_tx_queue_release,
	.txq_info_get = guarded_tx_queue_info,
	.tx_burst_mode_get = guarded_tx_burst_mode,
	.tx_done_cleanup = ibex_tx_done_cleanup,
	.stats_get = get_stats,
	.stats_reset = ibex_stats_reset,
	.xstats_get = guarded_xstats,
	.xstats_get_names = guarded_xstats_names,
	.xstats_reset = ibex_stats_reset,
};
