/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A port in a secondary process: its ethdev operations, and its bursts. See also port/ibex_mp.h. */

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_malloc.h>
#include <rte_string_fns.h>

#include "ibex_lifecycle.h"
#include "ibex_secondary.h"
#include "mlx5/ibex_mlx5_sq.h"
#include "port/ibex_mp.h"

/* If a secondary polls a port while it stops, its last burst has this long to return. */
#define LAST_BURST_US 20000

static const struct eth_dev_ops secondary_ops;

/* This keeps EAL's message thread apart from the threads that attach and close ports. */
static pthread_mutex_t rxtx_lock = PTHREAD_MUTEX_INITIALIZER;

/* The primary clears a port's shared data when it closes it, so data->port_id may be wrong. */
static uint16_t
port_id_of(const struct rte_eth_dev *dev)
{
	return dev - rte_eth_devices;
}

/* Returns -ETIMEDOUT if the primary may still act on the message. `fd` may be NULL. */
static int
send_message(const struct rte_eth_dev *dev, struct ibex_message message, int *fd)
{
	const struct timespec timeout = {.tv_sec = IBEX_MESSAGE_TIMEOUT_S};
	struct rte_mp_reply replies = {0};
	struct rte_mp_msg request;

	message.port_id = port_id_of(dev);
	request = ibex_message_pack(&message, -1);
	if (rte_mp_request_sync(&request, &replies, &timeout) < 0 || replies.nb_received != 1) {
		IBEX_LOG(ERR, "port %u: the primary process does not answer: check that it runs",
			 message.port_id);
		message.result = -ETIMEDOUT;
	} else {
		message = ibex_message_unpack(replies.msgs);
		if (fd != NULL && replies.msgs->num_fds == 1)
			*fd = replies.msgs->fds[0];
	}
	free(replies.msgs);
	return message.result;
}

/* Have the primary call an operation on a shared copy of an argument, which may be NULL. */
static int
call_primary(const struct rte_eth_dev *dev, enum ibex_request request, void *argument, size_t size,
	     unsigned int count)
{
	struct ibex_message message = {request, .count = count};
	int ret;

	if (argument == NULL || size == 0)
		return send_message(dev, message, NULL);
	message.buffer = rte_malloc("ibex_message", size, 0);
	if (message.buffer == NULL)
		return -ENOMEM;
	memcpy(message.buffer, argument, size);
	ret = send_message(dev, message, NULL);
	/* The buffer is not freed, because a late primary will still write to it. */
	if (ret == -ETIMEDOUT)
		return ret;
	memcpy(argument, message.buffer, size);
	rte_free(message.buffer);
	return ret;
}

/* This sends no request: pdump calls it on EAL's message thread, which would get no reply. */
static int
get_info(struct rte_eth_dev *dev, struct rte_eth_dev_info *info)
{
	const struct rte_eth_dev_info preset = *info;

	*info = ibex_port_of(dev)->shared_info;
	info->device = preset.device;
	info->switch_info = preset.switch_info;
	IBEX_KEEP_NEWER_INFO(info, &preset);
	return 0;
}

static int
update_link(struct rte_eth_dev *dev, int wait_to_complete __rte_unused)
{
	return call_primary(dev, IBEX_REQUEST_LINK, NULL, 0, 0);
}

static const uint32_t *
packet_types(struct rte_eth_dev *dev)
{
	static __thread uint32_t types[IBEX_MAX_PACKET_TYPES];

	memset(types, 0, sizeof(types));
	return call_primary(dev, IBEX_REQUEST_PACKET_TYPES, types, sizeof(types), 1) == 0 ? types :
											    NULL;
}

static int
get_rss_conf(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	struct ibex_shared_rss_conf shared = {.conf = *conf};
	uint8_t *key = conf->rss_key;
	int ret = call_primary(dev, IBEX_REQUEST_RSS_CONF, &shared, sizeof(shared), 1);

	if (ret < 0)
		return ret;
	*conf = shared.conf;
	conf->rss_key = key;
	if (key != NULL)
		memcpy(key, shared.key, conf->rss_key_len);
	return 0;
}

static int
get_reta(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups, uint16_t size)
{
	size_t count = (size + RTE_ETH_RETA_GROUP_SIZE - 1) / RTE_ETH_RETA_GROUP_SIZE;

	return call_primary(dev, IBEX_REQUEST_RETA, groups, count * sizeof(*groups), size);
}

static int
get_port_stats(struct rte_eth_dev *dev, struct rte_eth_stats *stats)
{
	return call_primary(dev, IBEX_REQUEST_STATS, stats, sizeof(*stats), 1);
}

static int
get_queue_stats(struct rte_eth_dev *dev, ibex_queue_stats_t *stats)
{
	return call_primary(dev, IBEX_REQUEST_QUEUE_STATS, stats, sizeof(*stats), 1);
}

static int
reset_stats(struct rte_eth_dev *dev)
{
	return call_primary(dev, IBEX_REQUEST_STATS_RESET, NULL, 0, 0);
}

static int
get_xstats(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int count)
{
	return call_primary(dev, IBEX_REQUEST_XSTATS, xstats, count * sizeof(*xstats), count);
}

static int
get_xstats_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names, unsigned int count)
{
	return call_primary(dev, IBEX_REQUEST_XSTATS_NAMES, names, count * sizeof(*names), count);
}

static int
unsupported_change(struct rte_eth_dev *dev)
{
	IBEX_LOG(ERR, "%s: a secondary process cannot change the port: do it in the primary",
		 dev->data->name);
	return -ENOTSUP;
}

static int
unsupported_mtu_set(struct rte_eth_dev *dev, uint16_t mtu __rte_unused)
{
	return unsupported_change(dev);
}

static int
unsupported_mac_set(struct rte_eth_dev *dev, struct rte_ether_addr *mac __rte_unused)
{
	return unsupported_change(dev);
}

static uint16_t
unsupported_burst(void *queue __rte_unused, struct rte_mbuf **packets __rte_unused,
		  uint16_t count __rte_unused)
{
	static bool logged;

	if (!__atomic_exchange_n(&logged, true, __ATOMIC_RELAXED))
		IBEX_LOG(ERR, "a secondary process can receive and send only on net_ibex's direct "
			      "datapath: for verbs, use the primary");
	return 0;
}

static struct ibex_rx_burst
rx_burst_of(const struct ibex_port *port)
{
	return ibex_mp_can_share_queues(port) ? ibex_rxq_ops(port)->select_burst(port) :
						(struct ibex_rx_burst){unsupported_burst, "None"};
}

static struct ibex_tx_burst
tx_burst_of(const struct ibex_port *port)
{
	return ibex_mp_can_share_queues(port) ? ibex_txq_ops(port)->select_burst(port) :
						(struct ibex_tx_burst){unsupported_burst, "None"};
}

static int
get_rx_mode(struct rte_eth_dev *dev, uint16_t index __rte_unused, struct rte_eth_burst_mode *mode)
{
	strlcpy(mode->info, rx_burst_of(ibex_port_of(dev)).name, sizeof(mode->info));
	return 0;
}

static int
get_tx_mode(struct rte_eth_dev *dev, uint16_t index __rte_unused, struct rte_eth_burst_mode *mode)
{
	strlcpy(mode->info, tx_burst_of(ibex_port_of(dev)).name, sizeof(mode->info));
	return 0;
}

/* ethdev fills rte_eth_fp_ops only in the process that starts the port, so this does it here. */
static void
install_bursts(struct rte_eth_dev *dev, eth_rx_burst_t rx, eth_tx_burst_t tx)
{
	/* ethdev indexes the array of queues even before it calls a dummy burst function. */
	static void *no_queues[RTE_MAX_QUEUES_PER_PORT];
	struct rte_eth_fp_ops *fast = &rte_eth_fp_ops[port_id_of(dev)];
	bool idle = rx == rte_eth_pkt_burst_dummy || rx == unsupported_burst;

	if (!idle) {
		fast->rxq.data = dev->data->rx_queues;
		fast->txq.data = dev->data->tx_queues;
	}
	rte_atomic_thread_fence(__ATOMIC_RELEASE);
	dev->rx_pkt_burst = fast->rx_pkt_burst = rx;
	dev->tx_pkt_burst = fast->tx_pkt_burst = tx;
	rte_atomic_thread_fence(__ATOMIC_RELEASE);
	if (idle) {
		fast->rxq.data = no_queues;
		fast->txq.data = no_queues;
	}
}

static void *
page_of(const volatile uint64_t *doorbell)
{
	return (void *)RTE_ALIGN_FLOOR((uintptr_t)doorbell, getpagesize());
}

static void
unmap_doorbells(const struct rte_eth_dev *dev)
{
	volatile uint64_t **doorbells = &ibex_doorbells[port_id_of(dev) * IBEX_MAX_QUEUES];

	for (unsigned int i = 0; i < IBEX_MAX_QUEUES; i++) {
		if (doorbells[i] != NULL)
			munmap(page_of(doorbells[i]), getpagesize());
		doorbells[i] = NULL;
	}
}

/* MAP_FIXED replaces the old page atomically, because its queue may be sending. */
static int
map_doorbell(const struct ibex_txq *txq, int fd)
{
	size_t offset = __atomic_load_n(&txq->queue.ctrl->doorbell_offset, __ATOMIC_ACQUIRE);
	volatile uint64_t **doorbell = &ibex_doorbells[txq->doorbell_index];
	void *page;

	if (offset == 0)
		return 0;
	page = page_of(*doorbell);
	page = mmap(page, getpagesize(), PROT_WRITE, MAP_SHARED | (page != NULL ? MAP_FIXED : 0),
		    fd, txq->queue.ctrl->doorbell_page);
	if (page == MAP_FAILED) {
		PORT_LOG(
			ERR, txq->queue.port,
			"cannot map the doorbell of Tx queue %u (%m), so this process gets no bursts",
			txq->queue.index);
		return -EIO;
	}
	*doorbell = RTE_PTR_ADD(page, offset);
	return 0;
}

/* Start or stop Rx and Tx in this process, as the primary has. The caller holds rxtx_lock. */
static void
sync_rxtx(struct rte_eth_dev *dev, int fd)
{
	const struct ibex_port *port = ibex_port_of(dev);
	bool usable = __atomic_load_n(&port->queues_shared, __ATOMIC_ACQUIRE);

	for (uint16_t i = 0; usable && i < dev->data->nb_tx_queues; i++)
		usable = map_doorbell(dev->data->tx_queues[i], fd) == 0;
	if (ibex_mp_can_share_queues(port) && !usable) {
		bool was_usable = dev->rx_pkt_burst != rte_eth_pkt_burst_dummy;

		install_bursts(dev, rte_eth_pkt_burst_dummy, rte_eth_pkt_burst_dummy);
		if (was_usable)
			rte_delay_us_sleep(LAST_BURST_US);
		/* A mapping would keep the primary's context alive in the kernel. */
		unmap_doorbells(dev);
		return;
	}
	install_bursts(dev, rx_burst_of(port).function, tx_burst_of(port).function);
}

static int
on_primary_request(const struct rte_mp_msg *request, const void *peer)
{
	const struct ibex_message message = ibex_message_unpack(request);
	struct rte_eth_dev *dev = &rte_eth_devices[message.port_id];
	struct rte_mp_msg reply = ibex_message_pack(&message, -1);

	pthread_mutex_lock(&rxtx_lock);
	if (dev->dev_ops == &secondary_ops)
		sync_rxtx(dev, request->fds[0]);
	pthread_mutex_unlock(&rxtx_lock);
	close(request->fds[0]);
	return rte_mp_reply(&reply, peer);
}

static int
close_port(struct rte_eth_dev *dev)
{
	pthread_mutex_lock(&rxtx_lock);
	dev->dev_ops = NULL;
	unmap_doorbells(dev);
	pthread_mutex_unlock(&rxtx_lock);
	return 0;
}

IBEX_DEFINE_PTYPES_OP(get_packet_types, packet_types)
IBEX_DEFINE_STATS_OP(get_stats, get_port_stats, get_queue_stats)

/*
 * ethdev returns -ENOTSUP for an operation that is left out. Configure, start, stop and queue setup
 * must stay out, because ethdev would change shared data before it called them.
 */
static const struct eth_dev_ops secondary_ops = {
	.dev_infos_get = get_info,
	.dev_close = close_port,
	.link_update = update_link,
	.mtu_set = unsupported_mtu_set,
	.mac_addr_set = unsupported_mac_set,
	.promiscuous_enable = unsupported_change,
	.promiscuous_disable = unsupported_change,
	.allmulticast_enable = unsupported_change,
	.allmulticast_disable = unsupported_change,
	.dev_supported_ptypes_get = get_packet_types,
	.rss_hash_conf_get = get_rss_conf,
	.reta_query = get_reta,
	.rxq_info_get = ibex_rx_queue_info,
	.rx_burst_mode_get = get_rx_mode,
	.txq_info_get = ibex_tx_queue_info,
	.tx_burst_mode_get = get_tx_mode,
	.stats_get = get_stats,
	.stats_reset = reset_stats,
	.xstats_get = get_xstats,
	.xstats_get_names = get_xstats_names,
	.xstats_reset = reset_stats,
};

int
ibex_secondary_attach(struct rte_device *device, const char *name)
{
	struct rte_eth_dev *dev = rte_eth_dev_attach_secondary(name);
	int fd = -1;
	int ret;

	if (dev == NULL) {
		IBEX_LOG(ERR, "%s: the primary process has no such port: open it there", name);
		return -ENODEV;
	}
	/* This fails harmlessly for each port after the first. */
	rte_mp_action_register(IBEX_MESSAGE_NAME, on_primary_request);
	ret = send_message(dev, (struct ibex_message){.request = IBEX_REQUEST_SYNC_RXTX}, &fd);
	if (ret < 0) {
		rte_eth_dev_release_port(dev);
		return ret;
	}
	dev->device = device;
	ibex_port_set_link_ops(dev);
	dev->rx_pkt_burst = rte_eth_pkt_burst_dummy;
	dev->tx_pkt_burst = rte_eth_pkt_burst_dummy;
	IBEX_SET_ABSENT_QUEUE_OPS(dev);
	dev->dev_ops = &secondary_ops;
	rte_eth_dev_probing_finish(dev);
	pthread_mutex_lock(&rxtx_lock);
	sync_rxtx(dev, fd);
	pthread_mutex_unlock(&rxtx_lock);
	close(fd);
	return 0;
}
