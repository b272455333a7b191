/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <rte_cycles.h>
#include <rte_malloc.h>

#include <ibmgmt_cmd.h>

#include "eth/eth.h"
#include "ibex_lifecycle.h"
#include "ibex_query.h"
#include "ipoib/ipoib.h"
#include "port/ibex_guard.h"
#include "port/ibex_link.h"
#include "port/ibex_mp.h"
#include "port/ibex_service.h"
#include "port/ibex_stats.h"

/*
 * A reset waits this long. A driver reload takes a few seconds; a firmware recovery may need more.
 */
#define REOPEN_WAIT_MS 5000
#define REOPEN_POLL_MS 20

void
ibex_port_set_link_ops(struct rte_eth_dev *dev)
{
	static const struct ibex_link_ops *const link_ops[] = {
		[IBEX_LINK_ETHERNET] = &ibex_eth_link_ops,
		[IBEX_LINK_IPOIB] = &ipoib_link_ops,
	};

	dev->process_private = (void *)(uintptr_t)link_ops[ibex_port_of(dev)->link_type];
}

/* A RoCE device that has no WQs for raw packets, such as Soft-RoCE, can still run IPoIB on UD. */
static enum ibex_link_type
select_link_type(const struct ibex_port *port)
{
	bool has_raw_queues = port->dev->is_mlx5 || port->dev->attr.max_wq_type_rq > 0;

	if (rte_ibmgmt_port_info(port->mgmt)->link_layer == RTE_IBMGMT_LINK_ETHERNET &&
	    has_raw_queues)
		return IBEX_LINK_ETHERNET;
	return IBEX_LINK_IPOIB;
}

/* The modes are chosen at probe, because rte_eth_dev_info_get() reports their offloads. */
static int
select_ops(struct ibex_port *port, const struct ibex_devargs *args)
{
	const enum ibex_datapath_choice choice = args->datapath;
	const bool direct = choice != IBEX_DATAPATH_VERBS && port->dev->is_mlx5;

	if (choice == IBEX_DATAPATH_DIRECT && !direct) {
		PORT_LOG(ERR, port,
			 "datapath=direct needs a ConnectX-4 or later, which %s is not: "
			 "use datapath=verbs",
			 rte_ibmgmt_port_info(port->mgmt)->device);
		return -ENOTSUP;
	}
	port->link_type = select_link_type(port);
	port->rx_mode = direct ? IBEX_RX_DIRECT : IBEX_RX_VERBS;
	port->tx_mode = direct ? IBEX_TX_DIRECT : IBEX_TX_VERBS;
	if (direct && port->link_type == IBEX_LINK_IPOIB && args->underlay[0] != '\0') {
		port->rx_mode = IBEX_RX_UNDERLAY;
		port->tx_mode = IBEX_TX_UNDERLAY;
	}
	ibex_port_set_link_ops(ibex_eth_dev_of(port));
	port->max_tx_segments = ibex_txq_ops(port)->max_segments;
	return 0;
}

static void
destroy_locks(struct ibex_port *port)
{
	pthread_mutex_destroy(&port->service_lock);
	pthread_mutex_destroy(&port->queues_lock);
	pthread_mutex_destroy(&port->link_lock);
}

int
ibex_port_open(struct rte_eth_dev *dev, const struct ibex_devargs *args)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct rte_ibmgmt_error error;
	int ret;

	port->data = dev->data;
	port->tx_inline_size = args->tx_inline_size;
	port->data->mac_addrs = rte_calloc("ibex_mac", RTE_ETH_NUM_RECEIVE_MAC_ADDR,
					   sizeof(*port->data->mac_addrs), 0);
	if (port->data->mac_addrs == NULL)
		return PORT_NO_MEMORY(port, "a port");
	ret = rte_ibmgmt_port_open(args->device, args->port_num, &port->mgmt, &error);
	if (ret < 0) {
		PORT_LOG(ERR, port, "%s", error.message);
		return ret;
	}
	port->port_num = rte_ibmgmt_port_info(port->mgmt)->port_num;
	pthread_mutex_init(&port->link_lock, NULL);
	pthread_mutex_init(&port->queues_lock, NULL);
	pthread_mutex_init(&port->service_lock, NULL);

	ret = ibex_dev_get(port->mgmt, port->data->name, ibex_service_on_event, &port->dev);
	if (ret < 0)
		goto close_mgmt;
	port->data->numa_node = port->dev->numa_node;
	ret = select_ops(port, args);
	if (ret < 0)
		goto put_dev;
	ret = ibex_stats_open(port);
	if (ret < 0)
		goto put_dev;
	ret = ibex_link_ops(port)->open(port, args);
	if (ret < 0)
		goto close_stats;
	ret = ibex_link_subscribe(port);
	if (ret < 0)
		goto close_link;
	return 0;

close_link:
	ibex_link_ops(port)->close(port);
close_stats:
	ibex_stats_close(port);
put_dev:
	ibex_dev_put(port->dev);
close_mgmt:
	destroy_locks(port);
	rte_ibmgmt_port_close(port->mgmt);
	return ret;
}

int
ibex_ethdev_close(struct rte_eth_dev *dev)
{
	struct ibex_port *port = ibex_port_of(dev);

	ibex_mp_remove_port(port);
	ibmgmt_ethdev_unbind(dev->data->port_id);
	ibex_link_unsubscribe(port);
	ibex_guard_close(dev);
	ibex_ethdev_stop(dev);
	ibex_queues_free(dev);
	ibex_link_ops(port)->close(port);
	ibex_stats_close(port);
	ibex_mr_unmap_all(&port->dev->mr_table, port);
	ibex_dev_put(port->dev);
	destroy_locks(port);
	rte_ibmgmt_port_close(port->mgmt);
	ibex_guard_retire(dev);
	return 0;
}

int
ibex_ethdev_start(struct rte_eth_dev *dev)
{
	struct ibex_port *port = ibex_port_of(dev);
	const struct ibex_rx_burst rx = ibex_rxq_ops(port)->select_burst(port);
	const struct ibex_tx_burst tx = ibex_txq_ops(port)->select_burst(port);
	int ret;

	ret = ibex_port_get_memory(port);
	if (ret < 0)
		return ret;
	ret = ibex_queues_start(port);
	if (ret < 0)
		goto release_queues;
	ret = ibex_link_ops(port)->start(port);
	if (ret < 0)
		goto stop_queues;
	ret = ibex_service_start(port);
	if (ret < 0)
		goto stop_link;
	pthread_mutex_lock(&port->queues_lock);
	port->burst_names[IBEX_RX] = rx.name;
	port->burst_names[IBEX_TX] = tx.name;
	pthread_mutex_unlock(&port->queues_lock);
	dev->rx_pkt_burst = rx.function;
	dev->tx_pkt_burst = tx.function;
	ibex_mp_share_queues(port, true);
	return ibex_link_update(dev, 0);

stop_link:
	ibex_link_ops(port)->stop(port);
stop_queues:
	ibex_queues_stop(port);
release_queues:
	ibex_queues_release_hw(port);
	return ret;
}

int
ibex_ethdev_stop(struct rte_eth_dev *dev)
{
	struct ibex_port *port = ibex_port_of(dev);

	if (!dev->data->dev_started)
		return 0;
	dev->rx_pkt_burst = rte_eth_pkt_burst_dummy;
	dev->tx_pkt_burst = rte_eth_pkt_burst_dummy;
	ibex_mp_share_queues(port, false);
	ibex_service_stop(port);
	ibex_link_ops(port)->stop(port);
	ibex_queues_stop(port);
	/* An IPoIB port keeps its QPs for the next start, unless they have failed for good. */
	if (!ibex_port_keeps_hw_queues(port) || ibex_queues_have_broken(port))
		ibex_queues_release_hw(port);
	ibex_port_put_memory(port);
	ibex_stats_sample(port);
	dev->data->dev_started = 0;
	return 0;
}

static int
reopen_mgmt_port(struct ibex_port *port, struct rte_ibmgmt_port **mgmt)
{
	const uint64_t deadline =
		rte_get_timer_cycles() + rte_get_timer_hz() * REOPEN_WAIT_MS / MS_PER_S;
	struct rte_ibmgmt_error error;
	int ret;

	while ((ret = ibmgmt_port_reopen(port->mgmt, mgmt, &error)) < 0) {
		if (ret == -EMEDIUMTYPE || !ibmgmt_function_is_present(port->mgmt)) {
			__atomic_store_n(&port->function_gone, true, __ATOMIC_RELEASE);
			PORT_LOG(ERR, port, "cannot reset (%s): bring it back, or close the port",
				 error.message);
			return -EIO;
		}
		if (rte_get_timer_cycles() > deadline) {
			PORT_LOG(ERR, port, "the device is not back yet (%s): reset the port again",
				 error.message);
			return -EAGAIN;
		}
		rte_delay_us_sleep(REOPEN_POLL_MS * 1000);
	}
	return 0;
}

/* If this fails, the port stays on the dead device, where it can be closed or reset again. */
static int
move_port(struct ibex_port *port, struct rte_ibmgmt_port *mgmt)
{
	struct rte_ibmgmt_port *old_mgmt = port->mgmt;
	struct ibex_dev *old_dev = port->dev;
	int ret;

	port->mgmt = mgmt;
	/* A change of the eswitch's mode gives the uplink another port number. */
	port->port_num = rte_ibmgmt_port_info(mgmt)->port_num;
	ret = ibex_dev_get(mgmt, port->data->name, ibex_service_on_event, &port->dev);
	if (ret == 0) {
		ret = ibex_link_ops(port)->reopen(port);
		if (ret < 0)
			ibex_dev_put(port->dev);
	}
	if (ret < 0) {
		port->mgmt = old_mgmt;
		port->port_num = rte_ibmgmt_port_info(old_mgmt)->port_num;
		port->dev = old_dev;
		rte_ibmgmt_port_close(mgmt);
		return ret == -ENOMEM ? ret : -EAGAIN;
	}
	ibex_mr_move_mappings(&old_dev->mr_table, &port->dev->mr_table, port);
	ibmgmt_counters_move(port->stats.hardware, mgmt);
	ibex_dev_put(old_dev);
	rte_ibmgmt_port_close(old_mgmt);
	return 0;
}

/* `removed` can lag: the failure may precede the subscription, or its event be on its way. */
static bool
device_answers(const struct ibex_port *port)
{
	struct rte_ibmgmt_port_attr attr = {0};

	return rte_ibmgmt_port_query(port->mgmt, &attr, NULL) == 0;
}

static int
resume(struct ibex_port *port)
{
	int ret;

	__atomic_store_n(&port->removed, false, __ATOMIC_RELEASE);
	ret = ibex_link_subscribe(port);
	if (ret == 0 && !device_answers(port)) {
		PORT_LOG(ERR, port, "the device has failed anew: reset the port again");
		ret = -EAGAIN;
	}
	if (ret < 0) {
		__atomic_store_n(&port->removed, true, __ATOMIC_RELEASE);
		return ret;
	}
	ibex_mp_share_info(port);
	PORT_LOG(NOTICE, port, "back on %s", rte_ibmgmt_port_info(port->mgmt)->name);
	return ibex_link_update(ibex_eth_dev_of(port), 0);
}

/*
 * After a failure the kernel gives the function a new RDMA device, and this moves the port to it.
 * The port keeps its number, its counters, its DMA mappings and the state of its link type.
 */
int
ibex_ethdev_reset(struct rte_eth_dev *dev)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct rte_ibmgmt_port *mgmt;
	int ret;

	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return -EPERM;
	ibex_queues_free(dev);
	if (!ibex_port_is_removed(port) && device_answers(port))
		return 0;
	ibex_link_unsubscribe(port);
	__atomic_store_n(&port->removed, true, __ATOMIC_RELEASE);
	ret = reopen_mgmt_port(port, &mgmt);
	if (ret < 0)
		return ret;
	/* ethdev remembers a removal, and would go on turning every error into -EIO. */
	__atomic_store_n(&port->function_gone, false, __ATOMIC_RELEASE);
	dev->state = RTE_ETH_DEV_ATTACHED;

	ibmgmt_ethdev_unbind(dev->data->port_id);
	ibex_guard_lock(dev);
	ret = move_port(port, mgmt);
	ibex_guard_unlock(dev);
	ibex_query_bind(port);
	return ret < 0 ? ret : resume(port);
}
