/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <net/if.h>
#include <stdlib.h>

#include "eth.h"
#include "eth_netdev.h"
#include "port/ibex_rx.h"

#define ANY_VLAN UINT16_MAX
#define NO_VLAN (UINT16_MAX - 1)

struct pattern {
	struct rte_ether_addr address;
	struct rte_ether_addr mask;
	uint16_t vlan;
	uint16_t shifted;
};

struct ibex_filter_rule {
	TAILQ_ENTRY(ibex_filter_rule) next;
	struct pattern pattern;
	bool wanted_before; /* these two tell of the change under way */
	bool wanted_after;
	struct ibex_rule rule;
};

static const struct rte_ether_addr ones = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

static int
install(struct ibex_port *port, struct ibex_filter_rule *entry)
{
	const struct pattern *pattern = &entry->pattern;
	struct ibex_rule_request request = {
		.priority = ibex_filter_priority(port),
		.shifted = pattern->shifted,
		.untagged = pattern->vlan == NO_VLAN,
		.spread = &ibex_eth_of(port)->spread,
	};
	struct ibv_flow_spec_eth *eth =
		&ibex_match_require(&request.match, IBEX_LAYER_ETHERNET, IBV_FLOW_SPEC_ETH)->eth;

	memcpy(eth->val.dst_mac, &pattern->address, sizeof(eth->val.dst_mac));
	memcpy(eth->mask.dst_mac, &pattern->mask, sizeof(eth->mask.dst_mac));
	if (pattern->vlan <= RTE_ETHER_MAX_VLAN_ID) {
		eth->val.vlan_tag = rte_cpu_to_be_16(pattern->vlan);
		eth->mask.vlan_tag = RTE_BE16(RTE_ETHER_MAX_VLAN_ID);
	}
	return ibex_rule_install(port, &request, &entry->rule);
}

/* Every change asks in the same order, so with each found rule moved last, the next is first. */
static int
want(struct ibex_port *port, struct rte_ether_addr address, struct rte_ether_addr mask,
     uint16_t vlan)
{
	const struct pattern pattern = {address, mask, vlan, ibex_eth_of(port)->shifted};
	struct ibex_filter_rule *entry;

	TAILQ_FOREACH(entry, &ibex_eth_of(port)->filter_rules, next)
		if (memcmp(&entry->pattern, &pattern, sizeof(pattern)) == 0) {
			entry->wanted_after = true;
			TAILQ_REMOVE(&ibex_eth_of(port)->filter_rules, entry, next);
			TAILQ_INSERT_TAIL(&ibex_eth_of(port)->filter_rules, entry, next);
			return 0;
		}
	entry = calloc(1, sizeof(*entry));
	if (entry == NULL)
		return PORT_ERROR(port, ENOMEM, "create a steering rule");
	entry->pattern = pattern;
	entry->wanted_after = true;
	TAILQ_INSERT_TAIL(&ibex_eth_of(port)->filter_rules, entry, next);
	return install(port, entry);
}

static unsigned int
listed_vlans(const struct ibex_filter *filter)
{
	unsigned int count = 0;

	for (size_t vlan = 0; vlan < RTE_DIM(filter->vlans); vlan++)
		count += filter->vlans[vlan];
	return count;
}

static int
want_on_vlans(struct ibex_port *port, const struct ibex_filter *filter,
	      struct rte_ether_addr address, struct rte_ether_addr mask)
{
	int ret = 0;

	if (!filter->vlan_filtering || listed_vlans(filter) == 0)
		return want(port, address, mask, ANY_VLAN);
	/* These rules would add nothing to that for all multicast, but take room beside it. */
	if (filter->all_multicast && port->dev->is_mlx5 && rte_is_multicast_ether_addr(&address))
		return 0;
	/* A tag with ID 0 gives only a priority: IEEE 802.1Q has such a frame on no VLAN. */
	for (size_t vlan = 0; vlan < RTE_DIM(filter->vlans) && ret == 0; vlan++)
		if (filter->vlans[vlan] || vlan == 0)
			ret = want(port, address, mask, vlan);
	/* A rule of mlx4 has no field for the presence of a tag, so ID 0 is all that it can ask. */
	return ret < 0 || !port->dev->is_mlx5 ? ret : want(port, address, mask, NO_VLAN);
}

static int
want_all(struct ibex_port *port, const struct ibex_filter *filter)
{
	/* Neighbour discovery needs these, as ARP needs broadcast. */
	static const struct rte_ether_addr ipv6_multicast = {{0x33, 0x33}};
	static const struct rte_ether_addr two_bytes = {{0xff, 0xff}};
	const struct rte_ether_addr group = {{filter->promiscuous ? 0 : RTE_ETHER_GROUP_ADDR}};
	int ret = 0;

	if (filter->promiscuous || filter->all_multicast)
		ret = want(port, group, group, ANY_VLAN);
	/* On mlx4 that rule gets only what the kernel's own rules leave. */
	if (ret < 0 || (filter->promiscuous && port->dev->is_mlx5))
		return ret;
	ret = want_on_vlans(port, filter, ones, ones);
	if (ret == 0 && port->dev->is_mlx5)
		ret = want_on_vlans(port, filter, ipv6_multicast, two_bytes);
	for (size_t i = 0; i < RTE_DIM(filter->addresses) && ret == 0; i++)
		if (!rte_is_zero_ether_addr(&filter->addresses[i]))
			ret = want_on_vlans(port, filter, filter->addresses[i], ones);
	return ret;
}

/* End a change, or take it back. */
static void
settle(struct ibex_port *port, bool succeeded)
{
	struct ibex_filter_rule *entry =
		TAILQ_LAST(&ibex_eth_of(port)->filter_rules, ibex_filter_rules);

	for (struct ibex_filter_rule *earlier; entry != NULL; entry = earlier) {
		earlier = TAILQ_PREV(entry, ibex_filter_rules, next);
		if (succeeded ? entry->wanted_after : entry->wanted_before) {
			entry->wanted_before = true;
			entry->wanted_after = false;
			continue;
		}
		ibex_rule_remove(&entry->rule);
		TAILQ_REMOVE(&ibex_eth_of(port)->filter_rules, entry, next);
		free(entry);
	}
}

/* The new rules come before the old go, so that what both admit is never lost. */
static int
apply(struct ibex_port *port, const struct ibex_filter *filter)
{
	int ret = ibex_eth_of(port)->steering && !filter->isolated ? want_all(port, filter) : 0;

	if (ret == -ENOSPC && port->data->dev_started)
		PORT_LOG(ERR, port,
			 "the adapter has no room for the filter's new rules beside its old ones: "
			 "make this change while the port is stopped");
	settle(port, ret == 0);
	return ret;
}

/* The embedded switch gives a virtual function or subfunction only what its netdev asks for. */
static int
tell_switch(struct ibex_port *port, const struct ibex_filter *filter)
{
	struct ibex_eth *ethernet = ibex_eth_of(port);
	uint16_t flags = (filter->promiscuous ? IFF_PROMISC : 0) |
			 (filter->all_multicast ? IFF_ALLMULTI : 0);
	int ret;

	if (ethernet->is_physical_function)
		return 0;
	for (size_t i = 1; i < RTE_DIM(filter->addresses); i++)
		if (!rte_is_zero_ether_addr(&filter->addresses[i]))
			flags |= rte_is_multicast_ether_addr(&filter->addresses[i]) ? IFF_ALLMULTI :
										      IFF_PROMISC;
	ret = ibex_netdev_set_mac(port, &filter->addresses[0]);
	if (ret == 0)
		ret = ibex_netdev_require(port, IBEX_NETDEV_PROMISCUOUS,
					  (flags & IFF_PROMISC) != 0);
	if (ret == 0)
		ret = ibex_netdev_require(port, IBEX_NETDEV_ALL_MULTICAST,
					  (flags & IFF_ALLMULTI) != 0);
	return ret;
}

/* How many entries a rule takes in its fullest table. Flows on ports and on addresses have two. */
static unsigned int
entries_of_a_rule(const struct ibex_port *port, const struct ibex_spread *spread)
{
	unsigned int on_ports = 0, on_addresses = 0;

	for (int i = 0; i < IBEX_RSS_CLASSES && port->dev->is_mlx5; i++) {
		const bool is_hashed = ibex_rss_fields(spread, &ibex_rss_classes[i]) != 0;

		if (ibex_rss_classes[i].ports_spec != 0)
			on_ports += is_hashed;
		else
			on_addresses += is_hashed;
	}
	on_ports = RTE_MAX(on_ports, on_addresses);
	return RTE_MAX(on_ports, 1U);
}

int
ibex_filter_check_size(const struct ibex_port *port, const struct ibex_filter *filter,
		       const struct ibex_spread *spread)
{
	const unsigned int each = entries_of_a_rule(port, spread), vlans = listed_vlans(filter);
	unsigned int addresses = 0;

	for (size_t i = 0; i < RTE_DIM(filter->addresses); i++)
		addresses += !rte_is_zero_ether_addr(&filter->addresses[i]);
	if ((addresses + 1) * vlans * each <= IBEX_MAX_FILTER_ENTRIES)
		return 0;
	PORT_LOG(
		ERR, port,
		"%u addresses and broadcast on %u VLANs, times %u for the hash types, need more than "
		"the filter's %u entries: list fewer, and use promiscuous or allmulticast mode",
		addresses, vlans, each, IBEX_MAX_FILTER_ENTRIES);
	return -ENOSPC;
}

int
ibex_filter_change(struct ibex_port *port, const struct ibex_filter *filter)
{
	int ret = ibex_filter_check_size(port, filter, &ibex_eth_of(port)->spread);

	if (ret < 0)
		return ret;
	ret = tell_switch(port, filter);
	pthread_mutex_lock(&port->queues_lock);
	if (ret == 0)
		ret = apply(port, filter);
	if (ret == 0)
		ibex_eth_of(port)->filter = *filter;
	pthread_mutex_unlock(&port->queues_lock);
	if (ret < 0)
		tell_switch(port, &ibex_eth_of(port)->filter);
	return ret;
}

/*
 * A QP's hash and table cannot be changed, and two equal rules would each get a copy of a packet.
 * So the new rules take the other of two priorities.
 */
int
ibex_filter_respread(struct ibex_port *port, const struct ibex_spread *spread)
{
	struct ibex_eth *ethernet = ibex_eth_of(port);
	const struct ibex_spread former = ethernet->spread;
	int ret = ibex_filter_check_size(port, &ethernet->filter, spread);

	if (ret < 0)
		return ret;
	pthread_mutex_lock(&port->queues_lock);
	ethernet->spread = *spread;
	ethernet->shifted = !ethernet->shifted;
	ret = apply(port, &ethernet->filter);
	if (ret < 0) {
		ethernet->spread = former;
		ethernet->shifted = !ethernet->shifted;
	}
	pthread_mutex_unlock(&port->queues_lock);
	return ret;
}

static bool
filters_vlans(const struct ibex_port *port)
{
	return (port->data->dev_conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_VLAN_FILTER) != 0;
}

void
ibex_filter_follow_conf(struct ibex_port *port)
{
	ibex_eth_of(port)->filter.vlan_filtering = filters_vlans(port);
}

int
ibex_filter_start(struct ibex_port *port)
{
	return apply(port, &ibex_eth_of(port)->filter);
}

void
ibex_filter_stop(struct ibex_port *port)
{
	settle(port, true);
}

int
ibex_mac_addr_add(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
		  uint32_t pool __rte_unused)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_filter filter;

	/* Index 0 is the default address, which the port has already. */
	if (index == 0)
		return 0;
	filter = ibex_eth_of(port)->filter;
	filter.addresses[index] = *mac;
	return ibex_filter_change(port, &filter);
}

void
ibex_mac_addr_remove(struct rte_eth_dev *dev, uint32_t index)
{
	ibex_mac_addr_add(dev, &(struct rte_ether_addr){0}, index, 0);
}

int
ibex_multicast_list_set(struct rte_eth_dev *dev, struct rte_ether_addr *list, uint32_t count)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_filter filter;

	if (count > IBEX_MAX_MULTICAST) {
		PORT_LOG(ERR, port, "the multicast list holds %u addresses: enable allmulticast",
			 IBEX_MAX_MULTICAST);
		return -ENOSPC;
	}
	filter = ibex_eth_of(port)->filter;
	memset(&filter.addresses[IBEX_MAX_UNICAST], 0, IBEX_MAX_MULTICAST * sizeof(*list));
	for (uint32_t i = 0; i < count; i++) {
		if (!rte_is_multicast_ether_addr(&list[i])) {
			PORT_LOG(ERR, port,
				 RTE_ETHER_ADDR_PRT_FMT
				 " is not multicast: add it as a MAC address",
				 RTE_ETHER_ADDR_BYTES(&list[i]));
			return -EINVAL;
		}
		filter.addresses[IBEX_MAX_UNICAST + i] = list[i];
	}
	return ibex_filter_change(port, &filter);
}

/* ethdev calls these two only for an offload that the port has. */
int
ibex_vlan_filter_set(struct rte_eth_dev *dev, uint16_t vlan, int on)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_filter filter = ibex_eth_of(port)->filter;

	filter.vlans[vlan] = on;
	return ibex_filter_change(port, &filter);
}

int
ibex_vlan_offload_set(struct rte_eth_dev *dev, int changed)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_filter filter;

	if ((changed & RTE_ETH_VLAN_FILTER_MASK) == 0)
		return 0;
	filter = ibex_eth_of(port)->filter;
	filter.vlan_filtering = filters_vlans(port);
	return ibex_filter_change(port, &filter);
}

/* ethdev leaves it to us to know whether the port has this offload. */
void
ibex_vlan_strip_queue_set(struct rte_eth_dev *dev, uint16_t index, int on)
{
	struct ibex_port *port = ibex_port_of(dev);

	if (dev->data->rx_queues[index] == NULL)
		PORT_LOG(ERR, port, "Rx queue %u is not set up: set it up first", index);
	else
		ibex_rxq_set_vlan_strip(dev->data->rx_queues[index], on);
}

int
ibex_vlan_offloads_change(struct rte_eth_dev *dev, int changed)
{
	bool on = (dev->data->dev_conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP) != 0;
	uint16_t queues = (changed & RTE_ETH_VLAN_STRIP_MASK) != 0 ? dev->data->nb_rx_queues : 0;
	bool before[IBEX_MAX_QUEUES] = {false};
	uint16_t done;
	int ret = 0;

	for (done = 0; done < queues && ret == 0; done++) {
		struct ibex_rxq *rxq = dev->data->rx_queues[done];

		if (rxq == NULL)
			continue;
		before[done] = (rxq->queue.offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP) != 0;
		ret = ibex_rxq_set_vlan_strip(rxq, on);
	}
	if (ret == 0)
		ret = ibex_vlan_offload_set(dev, changed);
	while (ret < 0 && done-- > 0)
		if (dev->data->rx_queues[done] != NULL)
			ibex_rxq_set_vlan_strip(dev->data->rx_queues[done], before[done]);
	return ret;
}
