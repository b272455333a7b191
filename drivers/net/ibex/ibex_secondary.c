/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A port as a secondary process sees it. */

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_malloc.h>
#include <rte_string_fns.h>

#include "port/ibex_mp.h"

/* An application should not poll a port that stops. If it does, its last burst gets this long. */
#define LAST_BURST_US 20000

static const struct eth_dev_ops secondary_ops;

/* Among EAL's thread, which hears from the primary, and those that attach and close. */
static pthread_mutex_t follow_lock = PTHREAD_MUTEX_INITIALIZER;

/* A port's shared data is cleared when the primary closes it, so its number is not taken there. */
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
ask(const struct rte_eth_dev *dev, enum ibex_request request, void *argument, size_t size,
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
	/* A primary that is only late will yet write to the buffer. */
	if (ret == -ETIMEDOUT)
		return ret;
	memcpy(argument, message.buffer, size);
	rte_free(message.buffer);
	return ret;
}

/* pdump calls this on EAL's message thread, which could not hear the primary's answer. */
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
	return ask(dev, IBEX_REQUEST_LINK, NULL, 0, 0);
}

static const uint32_t *
packet_types(struct rte_eth_dev *dev)
{
	static __thread uint32_t types[IBEX_MAX_PACKET_TYPES];

	memset(types, 0, sizeof(types));
	return ask(dev, IBEX_REQUEST_PACKET_TYPES, types, sizeof(types), 1) == 0 ? types : NULL;
}

static int
get_rss_conf(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	struct ibex_shared_rss_conf shared = {.conf = *conf};
	uint8_t *key = conf->rss_key;
	int ret = ask(dev, IBEX_REQUEST_RSS_CONF, &shared, sizeof(shared), 1);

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

	return ask(dev, IBEX_REQUEST_RETA, groups, count * sizeof(*groups), size);
}

static int
get_port_stats(struct rte_eth_dev *dev, struct rte_eth_stats *stats)
{
	return ask(dev, IBEX_REQUEST_STATS, stats, sizeof(*stats), 1);
}

static int
get_queue_stats(struct rte_eth_dev *dev, ibex_queue_stats_t *stats)
{
	return ask(dev, IBEX_REQUEST_QUEUE_STATS, stats, sizeof(*stats), 1);
}

static int
reset_stats(struct rte_eth_dev *dev)
{
	return ask(dev, IBEX_REQUEST_STATS_RESET, NULL, 0, 0);
}

static int
get_xstats(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int count)
{
	return ask(dev, IBEX_REQUEST_XSTATS, xstats, count * sizeof(*xstats), count);
}

static int
get_xstats_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names, unsigned int count)
{
	return ask(dev, IBEX_REQUEST_XSTATS_NAMES, names, count * sizeof(*names), count);
}

static int
refuse_change(struct rte_eth_dev *dev)
{
	IBEX_LOG(ERR, "%s: a secondary process cannot change the port: do it in the primary",
		 dev->data->name);
	return -ENOTSUP;
}

static int
refuse_mtu(struct rte_eth_dev *dev, uint16_t mtu __rte_unused)
{
	return refuse_change(dev);
}

static int
refuse_mac(struct rte_eth_dev *dev, struct rte_ether_addr *mac __rte_unused)
{
	return refuse_change(dev);
}

static uint16_t
refuse_burst(void *queue __rte_unused, struct rte_mbuf **packets __rte_unused,
	     uint16_t count __rte_unused)
{
	static bool said;

	if (!__atomic_exchange_n(&said, true, __ATOMIC_RELAXED))
		IBEX_LOG(ERR, "a secondary process can receive and send only on net_ibex's direct "
			      "Ethernet datapath: for IPoIB and verbs, use the primary");
	return 0;
}

static struct ibex_bursts
bursts_of(const struct ibex_port *port)
{
	if (!port->secondaries_may_burst)
		return (struct ibex_bursts){refuse_burst, refuse_burst, "None", "None"};
	return ibex_mlx5_datapath.choose_bursts(port);
}

static int
get_rx_mode(struct rte_eth_dev *dev, uint16_t index __rte_unused, struct rte_eth_burst_mode *mode)
{
	strlcpy(mode->info, bursts_of(ibex_port_of(dev)).rx_mode, sizeof(mode->info));
	return 0;
}

static int
get_tx_mode(struct rte_eth_dev *dev, uint16_t index __rte_unused, struct rte_eth_burst_mode *mode)
{
	strlcpy(mode->info, bursts_of(ibex_port_of(dev)).tx_mode, sizeof(mode->info));
	return 0;
}

/* ethdev copies the bursts and the queues only in the process that starts the port. */
static void
install_bursts(struct rte_eth_dev *dev, eth_rx_burst_t rx, eth_tx_burst_t tx)
{
	/* ethdev looks the queue up even for a burst that does nothing. */
	static void *no_queues[RTE_MAX_QUEUES_PER_PORT];
	struct rte_eth_fp_ops *fast = &rte_eth_fp_ops[port_id_of(dev)];
	bool idle = rx == rte_eth_pkt_burst_dummy || rx == refuse_burst;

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

static void
unmap_doorbells(const struct rte_eth_dev *dev)
{
	volatile uint64_t **doorbells = &ibex_doorbells[port_id_of(dev) * IBEX_MAX_QUEUES];

	for (unsigned int i = 0; i < IBEX_MAX_QUEUES; i++) {
		if (doorbells[i] != NULL)
			munmap(RTE_PTR_ALIGN_FLOOR((void *)doorbells[i], getpagesize()),
			       getpagesize());
		doorbells[i] = NULL;
	}
}

/* A page takes the place of the old one at once, as its queue may be sending. */
static int
map_doorbell(const struct ibex_txq *txq, int fd)
{
	size_t offset = __atomic_load_n(&txq->doorbell_offset, __ATOMIC_ACQUIRE);
	volatile uint64_t **doorbell = &ibex_doorbells[txq->doorbell_slot];
	void *page;

	if (offset == 0)
		return 0;
	page = RTE_PTR_ALIGN_FLOOR((void *)*doorbell, getpagesize());
	page = mmap(page, getpagesize(), PROT_WRITE, MAP_SHARED | (page != NULL ? MAP_FIXED : 0),
		    fd, txq->doorbell_page);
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

/* Give this process the bursts that the port's state calls for. The caller holds the lock. */
static void
follow(struct rte_eth_dev *dev, int fd)
{
	const struct ibex_port *port = ibex_port_of(dev);
	bool usable = __atomic_load_n(&port->queues_shared, __ATOMIC_ACQUIRE);
	struct ibex_bursts bursts;

	for (uint16_t i = 0; usable && i < dev->data->nb_tx_queues; i++)
		usable = map_doorbell(dev->data->tx_queues[i], fd) == 0;
	if (port->secondaries_may_burst && !usable) {
		bool was_usable = dev->rx_pkt_burst != rte_eth_pkt_burst_dummy;

		install_bursts(dev, rte_eth_pkt_burst_dummy, rte_eth_pkt_burst_dummy);
		if (was_usable)
			rte_delay_us_sleep(LAST_BURST_US);
		/* A mapping would keep the primary's context alive in the kernel. */
		unmap_doorbells(dev);
		return;
	}
	bursts = bursts_of(port);
	install_bursts(dev, bursts.rx, bursts.tx);
}

static int
on_announcement(const struct rte_mp_msg *request, const void *peer)
{
	const struct ibex_message message = ibex_message_unpack(request);
	struct rte_eth_dev *dev = &rte_eth_devices[message.port_id];
	struct rte_mp_msg reply = ibex_message_pack(&message, -1);

	pthread_mutex_lock(&follow_lock);
	if (dev->dev_ops == &secondary_ops)
		follow(dev, request->fds[0]);
	pthread_mutex_unlock(&follow_lock);
	close(request->fds[0]);
	return rte_mp_reply(&reply, peer);
}

static int
close_port(struct rte_eth_dev *dev)
{
	pthread_mutex_lock(&follow_lock);
	dev->dev_ops = NULL;
	unmap_doorbells(dev);
	pthread_mutex_unlock(&follow_lock);
	return 0;
}

IBEX_DEFINE_PTYPES_OP(get_packet_types, packet_types)
IBEX_DEFINE_STATS_OP(get_stats, get_port_stats, get_queue_stats)

/*
 * ethdev refuses what is left out. It would change shared data before it called configure, start,
 * stop or a queue's setup, so those must stay out.
 */
static const struct eth_dev_ops secondary_ops = {
	.dev_infos_get = get_info,
	.dev_close = close_port,
	.link_update = update_link,
	.mtu_set = refuse_mtu,
	.mac_addr_set = refuse_mac,
	.promiscuous_enable = refuse_change,
	.promiscuous_disable = refuse_change,
	.allmulticast_enable = refuse_change,
	.allmulticast_disable = refuse_change,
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
ibex_secondary_attach(struct rte_vdev_device *vdev)
{
	const char *name = rte_vdev_device_name(vdev);
	struct rte_eth_dev *dev = rte_eth_dev_attach_secondary(name);
	int fd = -1;
	int ret;

	if (dev == NULL) {
		IBEX_LOG(ERR, "%s: the primary process has no such port: open it there", name);
		return -ENODEV;
	}
	/* It fails for all ports but the first. */
	rte_mp_action_register(IBEX_MESSAGE_NAME, on_announcement);
	ret = send_message(dev, (struct ibex_message){.request = IBEX_REQUEST_FOLLOW}, &fd);
	if (ret < 0) {
		rte_eth_dev_release_port(dev);
		return ret;
	}
	dev->device = &vdev->device;
	dev->rx_pkt_burst = rte_eth_pkt_burst_dummy;
	dev->tx_pkt_burst = rte_eth_pkt_burst_dummy;
	IBEX_SET_ABSENT_QUEUE_OPS(dev);
	dev->dev_ops = &secondary_ops;
	rte_eth_dev_probing_finish(dev);
	pthread_mutex_lock(&follow_lock);
	follow(dev, fd);
	pthread_mutex_unlock(&follow_lock);
	close(fd);
	return 0;
}
