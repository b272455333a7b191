/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The two eth_dev_ops tables, for Ethernet and for IPoIB, and the operations that both share. */

#include <stdlib.h>

#include <rte_string_fns.h>

#include "eth/eth.h"
#include "flow/ibex_flow.h"
#include "ibex_ethdev.h"
#include "ibex_lifecycle.h"
#include "ipoib/ipoib.h"
#include "port/ibex_guard.h"
#include "port/ibex_intr.h"
#include "port/ibex_link.h"
#include "port/ibex_mp.h"
#include "port/ibex_rx.h"
#include "port/ibex_stats.h"
#include "port/ibex_tx.h"

#define PREFERRED_BURST_SIZE 32

/* On mlx5, max_qp_wr may count the requests of one size, and the driver sizes its own WQEs. */
static uint16_t
max_descriptors(const struct ibex_dev *dev)
{
	const int most = RTE_MIN(dev->attr.orig_attr.max_qp_wr, IBEX_MAX_DESCRIPTORS);

	return dev->is_mlx5 ? IBEX_MAX_DESCRIPTORS : rte_align32prevpow2(most);
}

static int
ibex_ethdev_info(struct rte_eth_dev *dev, struct rte_eth_dev_info *info)
{
	const struct ibex_port *port = ibex_port_of(dev);
	const struct rte_eth_desc_lim limits = {
		.nb_max = max_descriptors(port->dev),
		.nb_min = 1,
		.nb_align = 1,
		.nb_seg_max = port->max_tx_segments,
		.nb_mtu_seg_max = port->max_tx_segments,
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
	info->rx_offload_capa = ibex_rxq_ops(port)->offloads(port->dev);
	info->rx_queue_offload_capa = info->rx_offload_capa & ~IBEX_RX_PORT_OFFLOADS;
	info->tx_offload_capa = ibex_txq_ops(port)->offloads(port->dev);
	ibex_link_ops(port)->info_get(port, info);
	info->max_rx_pktlen = ibex_frame_length(info->max_mtu) + RTE_ETHER_CRC_LEN;
	return 0;
}

static int
ibex_ethdev_configure(struct rte_eth_dev *dev)
{
	struct ibex_port *port = ibex_port_of(dev);
	const struct rte_eth_conf *conf = &dev->data->dev_conf;
	int ret;

	/* net_mlx5 ignores these modes and link_speeds, so programs that set them must start. */
	if ((conf->rxmode.mq_mode & ~RTE_ETH_MQ_RX_RSS_FLAG) != 0 ||
	    conf->txmode.mq_mode != RTE_ETH_MQ_TX_NONE)
		PORT_LOG(WARNING, port, "ignoring DCB and VMDq in mq_mode: use RSS or one queue");
	ret = ibex_link_ops(port)->configure(port);
	if (ret < 0)
		return ret;
	ibex_mp_share_info(port);
	ibex_link_expect_speeds(port, conf->link_speeds);
	__atomic_store_n(&port->wants_link_events, conf->intr_conf.lsc, __ATOMIC_RELAXED);
	__atomic_store_n(&port->wants_removal_events, conf->intr_conf.rmv, __ATOMIC_RELAXED);
	return 0;
}

/* ethdev calls this after any failed operation, even one that failed on a closed port. */
static int
ibex_is_removed(struct rte_eth_dev *dev)
{
	return IBEX_GUARDED(dev, __atomic_load_n(&ibex_port_of(dev)->function_gone,
						 __ATOMIC_ACQUIRE)) > 0;
}

static int
ibex_read_clock(struct rte_eth_dev *dev, uint64_t *clock)
{
	const struct ibex_port *port = ibex_port_of(dev);
	struct ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
	int error;

	if (ibex_port_is_removed(port))
		return -EIO;
	error = ibv_query_rt_values_ex(port->dev->context, &values);
	/* libmlx4 and libmlx5 put the whole count of ticks in tv_nsec. */
	if (error == 0)
		*clock = values.raw_clock.tv_nsec;
	return -abs(error);
}

/* Returns the size that the text needs if the buffer is too small, as ethdev specifies. */
static int
ibex_firmware_version(struct rte_eth_dev *dev, char *text, size_t size)
{
	size_t length = snprintf(text, size, "%s", ibex_port_of(dev)->dev->attr.orig_attr.fw_ver);

	return length < size ? 0 : length + 1;
}

static int
ibex_mtu_set(struct rte_eth_dev *dev, uint16_t mtu)
{
	struct ibex_port *port = ibex_port_of(dev);
	int ret = ibex_queues_check_mtu(port, mtu);

	return ret < 0 ? ret : ibex_link_ops(port)->set_mtu(port, mtu);
}

static int
set_filter(struct rte_eth_dev *dev, const struct rte_ether_addr *mac, bool promiscuous,
	   bool all_multicast)
{
	return ibex_link_ops(ibex_port_of(dev))
		->set_filter(ibex_port_of(dev), mac, promiscuous, all_multicast);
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
	return ibex_link_ops(ibex_port_of(dev))->packet_types;
}

static int
get_burst_mode(const struct ibex_port *port, bool is_tx, struct rte_eth_burst_mode *mode)
{
	strlcpy(mode->info,
		is_tx ? ibex_txq_ops(port)->select_burst(port).name :
			ibex_rxq_ops(port)->select_burst(port).name,
		sizeof(mode->info));
	return 0;
}

static int
ibex_tx_done_cleanup(void *txq, uint32_t most)
{
	const struct ibex_txq_ops *ops = ibex_txq_ops(((struct ibex_queue *)txq)->port);

	return ops->cleanup != NULL ? ops->cleanup(txq, most) : -ENOTSUP;
}

/* For a port without this operation, rte_flow would report ENOSYS. */
static int
no_flow_ops(struct rte_eth_dev *dev __rte_unused, const struct rte_flow_ops **ops __rte_unused)
{
	return ENOTSUP;
}

/* Telemetry calls the following operations at any time, so each runs under the guard. */

static int
guarded_info(struct rte_eth_dev *dev, struct rte_eth_dev_info *info)
{
	return IBEX_GUARDED(dev, ibex_ethdev_info(dev, info));
}

static int
guarded_link_update(struct rte_eth_dev *dev, int wait_to_complete)
{
	return IBEX_GUARDED(dev, ibex_link_update(dev, wait_to_complete));
}

static int
guarded_flow_control(struct rte_eth_dev *dev, struct rte_eth_fc_conf *conf)
{
	return IBEX_GUARDED(dev, ibex_eth_flow_ctrl_get(dev, conf));
}

static int
guarded_module_info(struct rte_eth_dev *dev, struct rte_eth_dev_module_info *info)
{
	return IBEX_GUARDED(dev, ibex_eth_module_info(dev, info));
}

static int
guarded_module_eeprom(struct rte_eth_dev *dev, struct rte_dev_eeprom_info *eeprom)
{
	return IBEX_GUARDED(dev, ibex_eth_module_eeprom(dev, eeprom));
}

static int
guarded_rss_conf(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	return IBEX_GUARDED(dev, ibex_rss_hash_conf_get(dev, conf));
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

/* clang-format off */
#define COMMON_DEV_OPS \
	.dev_infos_get = guarded_info, \
	.dev_configure = ibex_ethdev_configure, \
	.dev_start = ibex_ethdev_start, \
	.dev_stop = ibex_ethdev_stop, \
	.dev_close = ibex_ethdev_close, \
	.dev_reset = ibex_ethdev_reset, \
	.is_removed = ibex_is_removed, \
	.link_update = guarded_link_update, \
	.fw_version_get = ibex_firmware_version, \
	.mtu_set = ibex_mtu_set, \
	.mac_addr_set = ibex_mac_addr_set, \
	.read_clock = ibex_read_clock, \
	.promiscuous_enable = ibex_promiscuous_enable, \
	.promiscuous_disable = ibex_promiscuous_disable, \
	.allmulticast_enable = ibex_allmulticast_enable, \
	.allmulticast_disable = ibex_allmulticast_disable, \
	.dev_supported_ptypes_get = ibex_supported_ptypes, \
	.rx_queue_start = ibex_rx_queue_start, \
	.rx_queue_setup = ibex_rx_queue_setup, \
	.rx_queue_release = ibex_rx_queue_release, \
	.rxq_info_get = guarded_rx_queue_info, \
	.rx_burst_mode_get = guarded_rx_burst_mode, \
	.tx_queue_start = ibex_tx_queue_start, \
	.tx_queue_setup = ibex_tx_queue_setup, \
	.tx_queue_release = ibex_tx_queue_release, \
	.txq_info_get = guarded_tx_queue_info, \
	.tx_burst_mode_get = guarded_tx_burst_mode, \
	.tx_done_cleanup = ibex_tx_done_cleanup, \
	.rss_hash_conf_get = guarded_rss_conf, \
	.rss_hash_update = ibex_rss_hash_update, \
	.reta_query = ibex_rss_reta_query, \
	.reta_update = ibex_rss_reta_update, \
	.rx_queue_stop = ibex_rx_queue_stop, \
	.rx_queue_intr_enable = ibex_rx_intr_enable, \
	.rx_queue_intr_disable = ibex_rx_intr_disable, \
	.tx_queue_stop = ibex_tx_queue_stop, \
	.stats_get = get_stats, \
	.stats_reset = ibex_stats_reset, \
	.xstats_get = guarded_xstats, \
	.xstats_get_names = guarded_xstats_names, \
	.xstats_reset = ibex_stats_reset
/* clang-format on */

static const struct eth_dev_ops ibex_eth_dev_ops = {
	COMMON_DEV_OPS,
	.dev_set_link_up = ibex_eth_set_link_up,
	.dev_set_link_down = ibex_eth_set_link_down,
	.flow_ctrl_get = guarded_flow_control,
	.flow_ctrl_set = ibex_eth_flow_ctrl_set,
	.get_module_info = guarded_module_info,
	.get_module_eeprom = guarded_module_eeprom,
	.mac_addr_add = ibex_eth_mac_addr_add,
	.mac_addr_remove = ibex_eth_mac_addr_remove,
	.set_mc_addr_list = ibex_eth_set_mc_addr_list,
	.vlan_filter_set = ibex_eth_vlan_filter_set,
	.vlan_offload_set = ibex_eth_vlan_offload_set,
	.vlan_strip_queue_set = ibex_eth_vlan_strip_queue_set,
	.udp_tunnel_port_add = ibex_eth_udp_tunnel_port_add,
	.flow_ops_get = ibex_flow_ops_get,
};

static const struct eth_dev_ops ibex_ipoib_dev_ops = {
	COMMON_DEV_OPS,
	.mac_addr_add = ipoib_mac_addr_add,
	.mac_addr_remove = ipoib_mac_addr_remove,
	.flow_ops_get = no_flow_ops,
	.set_mc_addr_list = ipoib_set_mc_addr_list,
};

void
ibex_ethdev_set_ops(struct rte_eth_dev *dev)
{
	const struct ibex_port *port = ibex_port_of(dev);

	dev->dev_ops =
		port->link_type == IBEX_LINK_ETHERNET ? &ibex_eth_dev_ops : &ibex_ipoib_dev_ops;
	dev->rx_pkt_burst = rte_eth_pkt_burst_dummy;
	dev->tx_pkt_burst = rte_eth_pkt_burst_dummy;
	dev->tx_pkt_prepare = ibex_tx_prepare;
	/*
	 * From DPDK 25.11 on, ethdev fills these pointers with dummies and calls them unchecked, so
	 * they must never be set to NULL.
	 */
	if (ibex_rxq_ops(port)->occupancy != NULL) {
		dev->rx_queue_count = ibex_rx_queue_count;
		dev->rx_descriptor_status = ibex_rx_descriptor_status;
	}
	if (ibex_txq_ops(port)->descriptor_status != NULL)
		dev->tx_descriptor_status = ibex_txq_ops(port)->descriptor_status;
}
