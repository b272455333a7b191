/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The life of an IPoIB port. */

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "ipoib_frame.h"

/* What OpenSM gives a partition by default. It stands until the SA says otherwise, and on RoCE. */
#define DEFAULT_QKEY 0x0b1b

/* A small mbuf would split ARP, ND and DHCP, and take many pieces of each receive WQE. */
#define MIN_BUFFER_ROOM 1024

/* Applications send as soon as the port has started, so a healthy fabric gets this long. */
#define START_WAIT_MS 500

void
ipoib_lock(struct ipoib *ipoib)
{
	struct timespec now;

	pthread_mutex_lock(&ipoib->lock);
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	/* A time of 0 means never. */
	ipoib->now_ms = (now.tv_sec + 1) * MS_PER_S + now.tv_nsec / (NS_PER_S / MS_PER_S);
}

void
ipoib_unlock(struct ipoib *ipoib)
{
	pthread_mutex_unlock(&ipoib->lock);
}

/* Every group that the port has joined is received, and nothing else can be: so no mode matters. */
static int
ipoib_set_filter(struct ibex_port *port, const struct rte_ether_addr *mac,
		 bool promiscuous __rte_unused, bool all_multicast __rte_unused)
{
	struct ipoib *ipoib = port->ipoib;
	ipoib_key_t key = ipoib_key_of_mac(mac);
	bool taken;

	ipoib_lock(ipoib);
	taken = ipoib_key_is_provisional(key) || ipoib_table_find(&ipoib->table, key) != 0;
	if (!taken) {
		ipoib->translator.mac = *mac;
		__atomic_store_n(&ipoib->mac, key, __ATOMIC_RELAXED);
	}
	ipoib_unlock(ipoib);
	if (taken)
		PORT_LOG(ERR, port,
			 "the MAC " RTE_ETHER_ADDR_PRT_FMT " is a neighbour's, "
			 "as are all that start with %02X: choose another",
			 RTE_ETHER_ADDR_BYTES(mac), IPOIB_PROVISIONAL_PREFIX);
	return taken ? -EADDRINUSE : 0;
}

/* A GUID is the vendor's three bytes, two fixed ones, and the serial number's three. */
static struct rte_ether_addr
mac_of_guid(uint64_t guid)
{
	struct rte_ether_addr mac = {
		{guid >> 56, guid >> 48, guid >> 40, guid >> 16, guid >> 8, guid}};

	mac.addr_bytes[0] =
		(mac.addr_bytes[0] & ~RTE_ETHER_GROUP_ADDR) | RTE_ETHER_LOCAL_ADMIN_ADDR;
	if (mac.addr_bytes[0] == IPOIB_PROVISIONAL_PREFIX)
		mac.addr_bytes[0] = RTE_ETHER_LOCAL_ADMIN_ADDR;
	return mac;
}

/* Hosts never report these groups. The broadcast group comes first, for its index. */
static void
listen_to_standing_groups(struct ipoib *ipoib)
{
	static const uint8_t all_hosts[IPV4_ADDRESS_SIZE] = {224, 0, 0, 1};
	static const uint8_t all_nodes[IPV6_ADDRESS_SIZE] = {0xff, 0x02, [15] = 1};
	ipoib_address_t groups[3];

	ipoib_broadcast_address(&groups[0]);
	ipoib_group_address(AF_INET, all_hosts, &groups[1]);
	ipoib_group_address(AF_INET6, all_nodes, &groups[2]);
	for (size_t i = 0; i < RTE_DIM(groups); i++)
		ipoib_group_listen(ipoib, &groups[i], IPOIB_LISTENER_PORT, true);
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
	ret = ipoib_set_filter(port, mac, false, false);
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

static void
ipoib_close(struct ibex_port *port)
{
	struct ipoib *ipoib = port->ipoib;

	ibmgmt_sa_close(ipoib->sa);
	ipoib_relay_close(ipoib);
	ipoib_table_fini(&ipoib->table);
	ipoib_share_close(ipoib);
	pthread_mutex_destroy(&ipoib->lock);
	rte_free(ipoib);
}

static int
ipoib_open(struct ibex_port *port, const struct ibex_devargs *args)
{
	int ret = ibex_adapter_goes_direct(port, args->datapath);
	struct ipoib *ipoib;

	if (ret < 0)
		return ret;
	port->datapath = ret ? &ipoib_mlx5_datapath.ops : &ipoib_verbs_datapath.ops;
	ipoib = rte_zmalloc("ibex_ipoib", sizeof(*ipoib), RTE_CACHE_LINE_SIZE);
	if (ipoib == NULL)
		return ibex_no_memory(port, "the neighbour table, which takes 12 MiB");
	port->ipoib = ipoib;
	ipoib->port = port;
	ipoib->is_roce = rte_ibmgmt_port_info(port->mgmt)->link_layer == RTE_IBMGMT_LINK_ETHERNET;
	ipoib->link.broadcast.qkey = DEFAULT_QKEY;
	pthread_mutex_init(&ipoib->lock, NULL);
	ipoib_leaves_init(&ipoib->leaves);
	ipoib_link_wait(ipoib, "the application to start the port");

	/* A port that the others cannot see would lose its groups to their leaves. */
	ipoib_share_open(ipoib);
	if (ipoib->share_fd < 0 && !ipoib->is_roce)
		ret = ibex_refusal(port, errno, "open a descriptor for the groups' locks");
	else if (ipoib_table_init(&ipoib->table, IPOIB_RX_READER + 1) < 0)
		ret = ibex_no_memory(port, "the neighbour table");
	else
		ret = ipoib_relay_open(ipoib);
	if (ret == 0) {
		listen_to_standing_groups(ipoib);
		ret = apply_arguments(ipoib, args);
	}
	if (ret < 0)
		ipoib_close(port);
	return ret;
}

/* Neighbours and groups stay. Their routes were withdrawn when the port stopped. */
static int
ipoib_reopen(struct ibex_port *port)
{
	struct ipoib *ipoib = port->ipoib;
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

static void
ipoib_describe(const struct ibex_port *port __rte_unused, struct rte_eth_dev_info *info)
{
	info->max_rx_queues = 1;
	info->min_rx_bufsize = MIN_BUFFER_ROOM;
	info->min_mtu = RTE_ETHER_MIN_MTU;
	info->max_mtu = IPOIB_MAX_MTU;
}

static int
ipoib_configure(struct ibex_port *port __rte_unused)
{
	return 0;
}

static bool
serve_locked(struct ipoib *ipoib)
{
	bool more;

	ipoib_link_serve(ipoib);
	ipoib_qps_serve(ipoib);
	/* Packets before answers: those for a new route are then held, and leave in their order. */
	more = ipoib_relay_serve(ipoib);
	ipoib_routes_collect(ipoib);
	ipoib_relay_release(ipoib);
	ipoib_senders_serve(ipoib);
	ipoib_groups_serve(ipoib);
	ipoib_neighbors_serve(ipoib);
	ipoib_table_reclaim(&ipoib->table);
	return more;
}

static bool
ipoib_serve(struct ibex_port *port)
{
	bool more;

	ipoib_lock(port->ipoib);
	more = serve_locked(port->ipoib);
	ipoib_unlock(port->ipoib);
	return more;
}

/* Whether the first joins are still under way, and none has failed. */
static bool
is_joining(const struct ipoib *ipoib)
{
	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.groups.end; i++)
		if (ipoib->table.destinations[i].failures > 0)
			return false;
	return ipoib->link.usable && (!ipoib_link_is_up(ipoib) || ipoib->asking > 0);
}

static int
ipoib_start(struct ibex_port *port)
{
	struct ipoib *ipoib = port->ipoib;
	uint64_t deadline_ms;
	int ret;

	ibex_queues_limit_tx(port, RTE_ETHER_HDR_LEN + IPOIB_MAX_MTU);
	ipoib_lock(ipoib);
	deadline_ms = ipoib->now_ms + START_WAIT_MS;
	ipoib->link.started = true;
	ipoib_link_check(ipoib);
	ret = ipoib_qps_start(ipoib);
	if (ret < 0) {
		ipoib->link.started = false;
		ipoib->link.usable = false;
		ipoib_link_wait(ipoib, "the application to start the port");
	}
	while (ret == 0 && ipoib->now_ms < deadline_ms) {
		serve_locked(ipoib);
		if (!is_joining(ipoib))
			break;
		ipoib_unlock(ipoib);
		rte_delay_us_sleep(IBEX_CONTROL_PERIOD_MS * 1000 / 4);
		ipoib_lock(ipoib);
	}
	ipoib_unlock(ipoib);
	return ret;
}

static void
ipoib_stop(struct ibex_port *port)
{
	struct ipoib *ipoib = port->ipoib;

	ipoib_lock(ipoib);
	ipoib->link.started = false;
	ipoib->link.usable = false;
	ipoib_relay_stop(ipoib);
	ipoib_groups_stop(ipoib);
	ipoib_link_wait(ipoib, "the application to start the port");
	ipoib_unlock(ipoib);
	ibex_link_update(ibex_dev_of(port), 0);
}

static int
ipoib_set_mtu(struct ibex_port *port, uint16_t mtu)
{
	struct ipoib *ipoib = port->ipoib;
	uint32_t limit;

	ipoib_lock(ipoib);
	limit = ipoib_link_is_up(ipoib) ? ipoib_link_mtu(ipoib) : IPOIB_MAX_MTU;
	ipoib_unlock(ipoib);
	if (mtu <= limit)
		return 0;
	PORT_LOG(ERR, port, "MTU %u is more than the link's %u: raise that %s first", mtu, limit,
		 ipoib->is_roce ? "of the netdev" : "of the partition at the subnet manager");
	return -EINVAL;
}

static int
ipoib_read_link(struct ibex_port *port, struct rte_eth_link *link)
{
	link->link_speed = __atomic_load_n(&port->ipoib->link.speed_mbps, __ATOMIC_RELAXED);
	link->link_status = link->link_speed != 0 ? RTE_ETH_LINK_UP : RTE_ETH_LINK_DOWN;
	link->link_duplex = RTE_ETH_LINK_FULL_DUPLEX;
	link->link_autoneg = RTE_ETH_LINK_AUTONEG;
	return 0;
}

static void
ipoib_on_event(struct ibex_port *port, const struct rte_ibmgmt_event *event)
{
	struct ipoib_link *link = &port->ipoib->link;

	/* A port that was down, however briefly, has lost its groups. A new partition has new ones.
	 */
	if (event->type != RTE_IBMGMT_EVENT_GID_CHANGE)
		__atomic_store_n(&link->sa_forgot, true, __ATOMIC_RELEASE);
	__atomic_store_n(&link->has_event, true, __ATOMIC_RELEASE);
}

static uint32_t
ipoib_rx_room(uint16_t mtu)
{
	return RTE_ETHER_HDR_LEN + mtu - IPOIB_BORROWED_HEADROOM;
}

static const uint32_t packet_types[] = {
	RTE_PTYPE_L2_ETHER,
	RTE_PTYPE_L3_IPV4_EXT_UNKNOWN,
	RTE_PTYPE_L3_IPV6_EXT_UNKNOWN,
	RTE_PTYPE_UNKNOWN,
};

const struct ibex_medium ipoib_medium = {
	.open = ipoib_open,
	.close = ipoib_close,
	.reopen = ipoib_reopen,
	.describe = ipoib_describe,
	.configure = ipoib_configure,
	.start = ipoib_start,
	.stop = ipoib_stop,
	.set_mtu = ipoib_set_mtu,
	.set_filter = ipoib_set_filter,
	.read_link = ipoib_read_link,
	.rx_room = ipoib_rx_room,
	.packet_types = packet_types,
	.has_ipoib_counters = true,
	.release = ipoib_qps_release,
	.serve = ipoib_serve,
	.on_event = ipoib_on_event,
	.show = ipoib_show,
};
