/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The operations of the IPoIB link type, the control thread's pass, and the names of the xstats. */

#include <rte_cycles.h>
#include <rte_malloc.h>

#include <ibmgmt_driver.h>

#include "flow/ibex_flow.h"
#include "ipoib_frame.h"
#include "ipoib_underlay.h"
#include "port/ibex_link.h"
#include "port/ibex_service.h"
#include "port/ibex_stats.h"

/* OpenSM's default for a partition. The port uses it until the SA gives one, and always on RoCE. */
#define DEFAULT_QKEY 0x0b1b

/* A smaller mbuf would split ARP, ND and DHCP packets, and need many SGEs in each receive WQE. */
#define MIN_RX_BUFFER_SIZE 1024

/* Applications send as soon as the port has started, so the start waits this long for the link. */
#define START_WAIT_MS 500

static void
update_time(struct ipoib *ipoib)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	/* The added second keeps the time above 0, which stands for "never". */
	ipoib->now_ms = (now.tv_sec + 1) * MS_PER_S + now.tv_nsec / (NS_PER_S / MS_PER_S);
}

void
ipoib_lock(struct ipoib *ipoib)
{
	pthread_mutex_lock(&ipoib->lock);
	update_time(ipoib);
}

bool
ipoib_trylock(struct ipoib *ipoib)
{
	if (pthread_mutex_trylock(&ipoib->lock) != 0)
		return false;
	update_time(ipoib);
	return true;
}

void
ipoib_unlock(struct ipoib *ipoib)
{
	pthread_mutex_unlock(&ipoib->lock);
}

int
ipoib_lock_port(uint16_t port_id, struct ipoib **ipoib, struct rte_ibmgmt_error *error)
{
	const struct rte_eth_dev *dev;

	if (!rte_eth_dev_is_valid_port(port_id)) {
		ibmgmt_fail(error, -ENODEV, "there is no port %u", port_id);
		return -ENODEV;
	}
	dev = &rte_eth_devices[port_id];
	if (dev->process_private != &ipoib_link_ops || rte_eal_process_type() != RTE_PROC_PRIMARY) {
		ibmgmt_fail(error, -ENOTSUP,
			    "port %u does not run IPoIB: name a net_ibex port on InfiniBand",
			    port_id);
		return -ENOTSUP;
	}
	*ipoib = ipoib_of(ibex_port_of(dev));
	ipoib_lock(*ipoib);
	return 0;
}

/*
 * The port cannot receive the unicast of others. Most programs turn promiscuous mode on unasked, so
 * that mode joins no groups either.
 */
static int
ipoib_set_filter(struct ibex_port *port, const struct rte_ether_addr *mac, bool promiscuous,
		 bool all_multicast)
{
	struct ipoib *ipoib = ipoib_of(port);
	ipoib_key_t key = ipoib_key_of_mac(mac);
	bool taken;

	ipoib_lock(ipoib);
	taken = ipoib_key_is_unresolved(key) || ipoib_table_find(&ipoib->table, key) != 0;
	if (!taken) {
		ipoib_local_set_mac(ipoib, mac, promiscuous);
		ipoib_groups_set_all_multicast(ipoib, all_multicast);
	}
	ipoib_unlock(ipoib);
	if (taken)
		PORT_LOG(ERR, port,
			 "the MAC " RTE_ETHER_ADDR_PRT_FMT " is a neighbour's, "
			 "as are all that start with %02X: choose another",
			 RTE_ETHER_ADDR_BYTES(mac), IPOIB_UNRESOLVED_PREFIX);
	return taken ? -EADDRINUSE : 0;
}

/* The port receives for any MAC that answers ARP or ND, so a unicast one needs no filter. */
int
ipoib_mac_addr_add(struct rte_eth_dev *dev __rte_unused, struct rte_ether_addr *mac __rte_unused,
		   uint32_t index __rte_unused, uint32_t pool __rte_unused)
{
	return 0;
}

void
ipoib_mac_addr_remove(struct rte_eth_dev *dev __rte_unused, uint32_t index __rte_unused)
{
}

/*
 * A GUID has the vendor's three bytes, two fixed ones, and three of a serial number. The MAC leaves
 * the fixed ones out, and must not have the prefix of unresolved neighbours.
 */
static struct rte_ether_addr
mac_of_guid(uint64_t guid)
{
	struct rte_ether_addr mac = {
		{guid >> 56, guid >> 48, guid >> 40, guid >> 16, guid >> 8, guid}};

	mac.addr_bytes[0] =
		(mac.addr_bytes[0] & ~RTE_ETHER_GROUP_ADDR) | RTE_ETHER_LOCAL_ADMIN_ADDR;
	if (mac.addr_bytes[0] == IPOIB_UNRESOLVED_PREFIX)
		mac.addr_bytes[0] = RTE_ETHER_LOCAL_ADMIN_ADDR;
	return mac;
}

/* Hosts send no reports for these groups. Broadcast is first, to get the index IPOIB_BROADCAST. */
static void
subscribe_to_permanent_groups(struct ipoib *ipoib)
{
	static const uint8_t all_hosts[IPV4_ADDRESS_SIZE] = {224, 0, 0, 1};
	static const uint8_t all_nodes[IPV6_ADDRESS_SIZE] = {0xff, 0x02, [15] = 1};
	ipoib_address_t groups[IPOIB_PERMANENT_GROUPS];

	ipoib_broadcast_address(&groups[0]);
	ipoib_group_address(AF_INET, all_hosts, &groups[1]);
	ipoib_group_address(AF_INET6, all_nodes, &groups[2]);
	for (size_t i = 0; i < RTE_DIM(groups); i++)
		ipoib_group_subscribe(ipoib, &groups[i], IPOIB_JOIN_ALWAYS, true);
}

static int
apply_arguments(struct ipoib *ipoib, const struct ibex_devargs *args)
{
	struct ibex_port *port = ipoib->port;
	struct rte_ether_addr *mac = port->data->mac_addrs;
	struct rte_ibmgmt_error error;
	int ret;

	*mac = rte_is_zero_ether_addr(&args->mac) ?
		       mac_of_guid(rte_ibmgmt_port_info(port->mgmt)->port_guid) :
		       args->mac;
	ret = ipoib_set_filter(port, mac, false, false) ?: ipoib_underlay_open(ipoib, args);
	if (ret < 0)
		return ret;
	ipoib->broadcast_unknown = args->broadcast_unknown;
	if (args->pkey != 0)
		ipoib->link.pkey = args->pkey | IPOIB_PKEY_FULL_MEMBER;
	for (unsigned int i = 0; i < args->neighbor_count && ret == 0; i++)
		ret = ipoib_neighbor_add_static(ipoib, &args->neighbors[i].mac,
						&args->neighbors[i].address, &error);
	if (ret == 0 && !ipoib->is_roce)
		ret = ibmgmt_sa_open(port->mgmt, NULL, NULL, &ipoib->sa, &error);
	if (ret < 0)
		PORT_LOG(ERR, port, "%s", error.message);
	return ret;
}

/* The port has no rules. RSS decides which QPNs its peers are given, and what the bursts hash. */
static int
apply_rss(struct ibex_port *port)
{
	struct ipoib *ipoib = ipoib_of(port);
	int ret = ipoib_rx_set_hash(ipoib);

	if (ret < 0)
		return ret;
	ipoib_underlay_apply_rss(ipoib);
	__atomic_store_n(&ipoib->rss_changed, true, __ATOMIC_RELEASE);
	return 0;
}

static void
ipoib_close(struct ibex_port *port)
{
	struct ipoib *ipoib = ipoib_of(port);

	ipoib_bond_close(ipoib);
	ipoib_underlay_close(ipoib);
	ibmgmt_sa_close(ipoib->sa);
	ipoib_slow_path_close(ipoib);
	ipoib_table_fini(&ipoib->table);
	ipoib_group_fd_close(ipoib);
	ipoib_watch_close(&ipoib->watch);
	pthread_mutex_destroy(&ipoib->lock);
	rte_free(ipoib);
	ibex_steering_close(port);
}

static int
ipoib_open(struct ibex_port *port, const struct ibex_devargs *args)
{
	struct ipoib *ipoib;
	int ret;

	if (args->tx_inline_size > 0) {
		PORT_LOG(ERR, port,
			 "tx_inline= is for Ethernet, but this port runs IPoIB: leave it out");
		return -EINVAL;
	}
	ret = ibex_steering_open(port, apply_rss);
	if (ret < 0)
		return ret;
	ipoib = rte_zmalloc("ibex_ipoib", sizeof(*ipoib), RTE_CACHE_LINE_SIZE);
	if (ipoib == NULL) {
		ibex_steering_close(port);
		return PORT_NO_MEMORY(port, "the neighbour table, which takes 12 MiB");
	}
	port->link_priv = ipoib;
	ipoib->port = port;
	ipoib->is_roce = rte_ibmgmt_port_info(port->mgmt)->link_layer == RTE_IBMGMT_LINK_ETHERNET;
	ipoib->link.broadcast.qkey = DEFAULT_QKEY;
	ipoib->local.mac_count = 1;
	pthread_mutex_init(&ipoib->lock, NULL);
	ipoib_leaves_init(&ipoib->leaves);
	ipoib_link_down(ipoib, "the application to start the port");

	/* Without these, the port would lose its groups whenever another user left them. */
	ret = ipoib_watch_open(&ipoib->watch);
	ipoib_group_fd_open(ipoib);
	if (ret < 0)
		ret = PORT_ERROR(port, -ret, "open a netlink socket");
	else if (ipoib->group_fd < 0 && !ipoib->is_roce)
		ret = PORT_ERROR(port, errno, "open a descriptor for the groups' locks");
	else if (ipoib_table_init(&ipoib->table, IPOIB_READERS) < 0)
		ret = PORT_NO_MEMORY(port, "the neighbour table");
	else
		ret = ipoib_slow_path_open(ipoib);
	if (ret == 0) {
		subscribe_to_permanent_groups(ipoib);
		ret = apply_arguments(ipoib, args);
	}
	if (ret < 0)
		ipoib_close(port);
	else
		ipoib_bond_open(ipoib);
	return ret;
}

/*
 * Neighbours and groups survive a reset, but their address handles belong to the old device. The
 * stop has already invalidated their paths.
 */
static int
ipoib_reopen(struct ibex_port *port)
{
	struct ipoib *ipoib = ipoib_of(port);
	struct ibmgmt_sa_client *sa = NULL;
	struct rte_ibmgmt_error error;
	int ret = ipoib->is_roce ? 0 : ibmgmt_sa_open(port->mgmt, NULL, NULL, &sa, &error);

	if (ret < 0) {
		PORT_LOG(ERR, port, "%s", error.message);
		return ret;
	}
	ipoib_lock(ipoib);
	ibmgmt_sa_close(ipoib->sa);
	ipoib->sa = sa;
	ipoib_table_drop_handles(&ipoib->table);
	ipoib_unlock(ipoib);
	return 0;
}

/*
 * ethdev checks each configuration against this, even its own default of 1,500. So a stopped port
 * does not report less than that or than its MTU, with which it could not be started again.
 */
static uint16_t
max_mtu(const struct ibex_port *port)
{
	const uint16_t link_mtu = __atomic_load_n(&ipoib_of(port)->link.mtu, __ATOMIC_RELAXED);
	const uint16_t in_use = RTE_MAX(port->data->mtu, (uint16_t)RTE_ETHER_MTU);

	if (link_mtu == 0)
		return IPOIB_MAX_MTU;
	return port->data->dev_started ? link_mtu : RTE_MAX(link_mtu, in_use);
}

static void
ipoib_info_get(const struct ibex_port *port, struct rte_eth_dev_info *info)
{
	info->max_rx_queues = IPOIB_MAX_RX_QUEUES;
	ibex_rss_info_get(port, info);
	/* With an underlay, the adapter segments, and the whole packet must fit one WQE. */
	if (ibex_txq_ops(port) != &ipoib_underlay_txq_ops)
		info->tx_desc_lim.nb_seg_max = IBEX_SOFTWARE_TSO_SGES;
	info->min_rx_bufsize = MIN_RX_BUFFER_SIZE;
	info->min_mtu = RTE_ETHER_MIN_MTU;
	info->max_mtu = max_mtu(port);
	info->max_mac_addrs = RTE_ETH_NUM_RECEIVE_MAC_ADDR;
}

static int
ipoib_configure(struct ibex_port *port)
{
	const struct rte_eth_conf *conf = &port->data->dev_conf;

	if (conf->lpbk_mode != 0) {
		PORT_LOG(ERR, port, IBEX_NO_LOOPBACK);
		return -ENOTSUP;
	}
	ipoib_queues_trim(ipoib_of(port));
	return ibex_rss_configure(port);
}

static bool
poll_locked(struct ipoib *ipoib)
{
	bool more;

	ipoib_link_poll(ipoib);
	ipoib_underlay_poll(ipoib);
	ipoib_qps_poll(ipoib);
	ipoib_local_poll(ipoib);
	/*
	 * The slow path comes before the SA's replies. Its packets for a new path are then in the
	 * pending queue when that path is installed, and so leave before those that bursts send.
	 */
	more = ipoib_slow_path_poll(ipoib);
	ipoib_requests_poll(ipoib);
	ipoib_slow_path_release_verified(ipoib);
	ipoib_senders_poll(ipoib);
	ipoib_groups_poll(ipoib);
	ipoib_neighbors_poll(ipoib);
	ipoib_announce_poll(ipoib);
	ipoib_table_reclaim(&ipoib->table);
	return more;
}

static bool
ipoib_poll(struct ibex_port *port)
{
	bool more;

	ipoib_lock(ipoib_of(port));
	more = poll_locked(ipoib_of(port));
	ipoib_unlock(ipoib_of(port));
	ipoib_bond_poll(ipoib_of(port));
	return more;
}

/* Whether the first joins are still in flight, and none has failed. */
static bool
is_joining(const struct ipoib *ipoib)
{
	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.groups.end; i++)
		if (ipoib->table.destinations[i].failures > 0)
			return false;
	return ipoib->link.usable && (!ipoib_link_is_up(ipoib) || ipoib->sa_requests > 0);
}

static int
ipoib_start(struct ibex_port *port)
{
	struct ipoib *ipoib = ipoib_of(port);
	struct rte_ibmgmt_port_attr before;
	uint64_t deadline_ms;
	int ret;

	ibex_queues_set_max_tx_length(port, RTE_ETHER_HDR_LEN + IPOIB_MAX_MTU);
	ipoib_lock(ipoib);
	/* A secondary process may have been killed in the middle of a burst. */
	for (unsigned int reader = 0; reader < IPOIB_READERS; reader++)
		ipoib_table_exit(&ipoib->table, reader);
	ipoib->link.started = true;
	before = ipoib->link.attr;
	ipoib_link_check(ipoib);
	ipoib_paths_note_start(ipoib, ipoib->link.usable && ipoib->link.attr.lid == before.lid &&
					      ipoib->link.attr.sm_lid == before.sm_lid);
	ret = ipoib_underlay_start(ipoib) ?: ipoib_qps_start(ipoib);
	if (ret < 0) {
		ipoib->link.started = false;
		ipoib->link.usable = false;
		ipoib_underlay_stop(ipoib);
		ipoib_link_down(ipoib, "the application to start the port");
	}
	/* The test of an underlay may have taken long. */
	update_time(ipoib);
	deadline_ms = ipoib->now_ms + START_WAIT_MS;
	while (ret == 0 && ipoib->now_ms < deadline_ms) {
		poll_locked(ipoib);
		if (!is_joining(ipoib))
			break;
		ipoib_unlock(ipoib);
		rte_delay_us_sleep(IBEX_SERVICE_PERIOD_MS * 1000 / 4);
		ipoib_lock(ipoib);
	}
	ipoib_unlock(ipoib);
	return ret;
}

static void
ipoib_stop(struct ibex_port *port)
{
	struct ipoib *ipoib = ipoib_of(port);

	ipoib_lock(ipoib);
	ipoib_paths_note_stop(ipoib);
	ipoib->link.started = false;
	ipoib->link.usable = false;
	ipoib_underlay_stop(ipoib);
	ipoib_slow_path_stop(ipoib);
	ipoib_receivers_stop(ipoib);
	ipoib_groups_stop(ipoib);
	ipoib_link_down(ipoib, "the application to start the port");
	ipoib_unlock(ipoib);
	ibex_link_update(ibex_eth_dev_of(port), 0);
}

/* The link's MTU is the partition's, and ethdev has checked this one against max_mtu. */
static int
ipoib_set_mtu(struct ibex_port *port __rte_unused, uint16_t mtu __rte_unused)
{
	return 0;
}

static int
ipoib_link_get(struct ibex_port *port, struct rte_eth_link *link)
{
	link->link_speed = __atomic_load_n(&ipoib_of(port)->link.speed_mbps, __ATOMIC_RELAXED);
	link->link_status = link->link_speed != 0 ? RTE_ETH_LINK_UP : RTE_ETH_LINK_DOWN;
	link->link_duplex = RTE_ETH_LINK_FULL_DUPLEX;
	link->link_autoneg = RTE_ETH_LINK_AUTONEG;
	return 0;
}

static void
ipoib_on_event(struct ibex_port *port, const struct rte_ibmgmt_event *event)
{
	struct ipoib_link *link = &ipoib_of(port)->link;

	/*
	 * A port that was down, however briefly, has lost its groups, and a new partition has new
	 * groups. Only a change of the GID table leaves the memberships as they are.
	 */
	if (event->type != RTE_IBMGMT_EVENT_GID_CHANGE)
		__atomic_store_n(&link->must_rejoin, true, __ATOMIC_RELEASE);
	__atomic_store_n(&link->has_event, true, __ATOMIC_RELEASE);
}

static uint32_t
ipoib_rx_buffer_size(uint16_t mtu)
{
	return RTE_ETHER_HDR_LEN + mtu - IPOIB_BORROWED_HEADROOM;
}

static const uint32_t packet_types[] = {
	RTE_PTYPE_L2_ETHER,
	RTE_PTYPE_L3_IPV4_EXT_UNKNOWN,
	RTE_PTYPE_L3_IPV6_EXT_UNKNOWN,
	RTE_PTYPE_UNKNOWN,
};

#define HINT_TABLE "The table of neighbours, groups or local MACs is full: see 'ibex show port'."

/* clang-format off */
static const struct ibex_counter_info counters[] = {
	{"rx_ipoib_ether_type_errors", IBEX_RX, IPOIB_COUNT_ETHER_TYPE, true,
	 "A peer sends what is neither IPv4, IPv6 nor ARP."},
	{"rx_ipoib_malformed_errors", IBEX_RX, IPOIB_COUNT_MALFORMED, true,
	 "A peer sends broken ARP, ND or DHCP, or empty datagrams."},
	{"rx_ipoib_backlog_errors", IBEX_RX, IPOIB_COUNT_BACKLOG, true,
	 "Too much ARP, ND, DHCP or new peers at once: leave a core for control threads."},
	{"rx_ipoib_table_full_errors", IBEX_RX, IPOIB_COUNT_TABLE_FULL, true, HINT_TABLE},
	{"rx_ipoib_own_multicast_packets", IBEX_RX, IPOIB_COUNT_RX_OWN_MULTICAST, false, NULL},
	{"rx_ipoib_underlay_multicast_packets", IBEX_RX, IPOIB_COUNT_RX_UNDERLAY_MULTICAST, false,
	 NULL},
	{"tx_ipoib_vlan_errors", IBEX_TX, IPOIB_COUNT_TX_VLAN, true,
	 "IPoIB has no VLANs: use a partition, with the devarg pkey."},
	{"tx_ipoib_ether_type_errors", IBEX_TX, IPOIB_COUNT_ETHER_TYPE, true,
	 "Send only IPv4, IPv6 and ARP."},
	{"tx_ipoib_malformed_errors", IBEX_TX, IPOIB_COUNT_MALFORMED, true,
	 "Send well-formed ARP, ND and DHCP."},
	{"tx_ipoib_link_down_errors", IBEX_TX, IPOIB_COUNT_TX_LINK_DOWN, true,
	 "Wait for the link: 'ibex show port' says what it lacks."},
	{"tx_ipoib_unknown_destination_errors", IBEX_TX, IPOIB_COUNT_TX_UNKNOWN_DESTINATION, true,
	 "Learn the MAC by ARP or ND on this port, or use 'ibex neighbor add'."},
	{"tx_ipoib_unresolved_errors", IBEX_TX, IPOIB_COUNT_TX_NO_PATH, true,
	 "The SA gave no path or group in time: check the subnet manager and the peer."},
	{"tx_ipoib_backlog_errors", IBEX_TX, IPOIB_COUNT_BACKLOG, true, IBEX_HINT_QUEUE_FAILED},
	{"tx_ipoib_table_full_errors", IBEX_TX, IPOIB_COUNT_TABLE_FULL, true, HINT_TABLE},
};
/* clang-format on */

uint64_t
ipoib_rx_offloads(const struct ibex_dev *dev __rte_unused)
{
	return IBEX_RX_BASIC_OFFLOADS | RTE_ETH_RX_OFFLOAD_RSS_HASH;
}

uint64_t
ipoib_tx_offloads(const struct ibex_dev *dev __rte_unused)
{
	return IBEX_TX_BASIC_OFFLOADS | IBEX_TX_CHECKSUM_OFFLOADS | RTE_ETH_TX_OFFLOAD_TCP_TSO;
}

const struct ibex_link_ops ipoib_link_ops = {
	.rxq_ops = {[IBEX_RX_DIRECT] = &ipoib_mlx5_rxq_ops,
		    [IBEX_RX_VERBS] = &ipoib_verbs_rxq_ops,
		    [IBEX_RX_UNDERLAY] = &ipoib_underlay_rxq_ops},
	.txq_ops = {[IBEX_TX_DIRECT] = &ipoib_mlx5_txq_ops,
		    [IBEX_TX_VERBS] = &ipoib_verbs_txq_ops,
		    [IBEX_TX_UNDERLAY] = &ipoib_underlay_txq_ops},
	.open = ipoib_open,
	.close = ipoib_close,
	.reopen = ipoib_reopen,
	.info_get = ipoib_info_get,
	.configure = ipoib_configure,
	.start = ipoib_start,
	.stop = ipoib_stop,
	.set_mtu = ipoib_set_mtu,
	.set_filter = ipoib_set_filter,
	.link_get = ipoib_link_get,
	.rx_buffer_size = ipoib_rx_buffer_size,
	.packet_types = packet_types,
	.counters = counters,
	.nb_counters = RTE_DIM(counters),
	.always_polls = true,
	.tx_too_long_hint =
		"Send shorter frames, or raise the partition's MTU at the subnet manager.",
	.release = ipoib_queues_release,
	.keep = ipoib_queue_keep,
	.reuse = ipoib_queue_reuse,
	.poll = ipoib_poll,
	.on_event = ipoib_on_event,
	.show = ipoib_show,
};
