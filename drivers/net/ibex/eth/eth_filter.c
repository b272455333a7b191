/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The default rules that implement the MAC and VLAN filter, and ethdev's MAC and VLAN operations.
 *
 * Each default rule matches one destination address, or a masked range of them, on one VLAN. An
 * update is make-before-break, so that no frame which both the old and the new filter accept is
 * lost. It first walks the new filter, marks the rules that exist and installs those that do not.
 * It then removes the unmarked rules or, after a failure, the ones that it has added.
 */

#include <net/if.h>
#include <stdlib.h>

#include "eth.h"
#include "flow/ibex_flow.h"
#include "port/ibex_rx.h"

#define ANY_VLAN UINT16_MAX
#define UNTAGGED (UINT16_MAX - 1)

/* Keys are compared with memcmp(), so they must have no padding. */
struct rule_key {
	struct rte_ether_addr address;
	struct rte_ether_addr mask;
	uint16_t vlan; /* an ID, ANY_VLAN or UNTAGGED */
	uint16_t alt_priority;
};

struct ibex_eth_default_rule {
	TAILQ_ENTRY(ibex_eth_default_rule) next;
	struct rule_key key;
	bool in_old_set; /* It existed before the update that is under way. */
	bool in_new_set; /* That update has found that it needs the rule. */
	struct ibex_rule_handle handle;
};

static const struct rte_ether_addr all_ones = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

static int
rule_install(struct ibex_port *port, struct ibex_eth_default_rule *entry)
{
	const struct rule_key *key = &entry->key;
	struct ibex_rule rule = {
		.match.outer.value.dst_mac = key->address,
		.match.outer.mask.dst_mac = key->mask,
		.match.untagged = key->vlan == UNTAGGED,
		.priority = ibex_rule_default_priority(port->dev),
		.alt_priority = key->alt_priority,
		.rss = &port->steering->rss,
	};

	if (key->vlan <= RTE_ETHER_MAX_VLAN_ID) {
		rule.match.outer.value.vlan_tci = rte_cpu_to_be_16(key->vlan);
		rule.match.outer.mask.vlan_tci = RTE_BE16(RTE_ETHER_MAX_VLAN_ID);
	}
	return ibex_flow_verbs_install(port, &rule, &entry->handle);
}

/*
 * Mark a rule as needed, and install it if it is new. Every update asks for rules in the same
 * order, and each rule that is found moves to the end of the list. The next one is then usually
 * first, so the search is short.
 */
static int
require_rule(struct ibex_port *port, struct rte_ether_addr address, struct rte_ether_addr mask,
	     uint16_t vlan)
{
	const struct rule_key key = {address, mask, vlan, port->steering->alt_priority};
	struct ibex_eth_default_rules *rules = &ibex_eth_of(port)->default_rules;
	struct ibex_eth_default_rule *entry;

	TAILQ_FOREACH(entry, rules, next)
		if (memcmp(&entry->key, &key, sizeof(key)) == 0) {
			entry->in_new_set = true;
			TAILQ_REMOVE(rules, entry, next);
			TAILQ_INSERT_TAIL(rules, entry, next);
			return 0;
		}
	entry = calloc(1, sizeof(*entry));
	if (entry == NULL)
		return PORT_ERROR(port, ENOMEM, "create a steering rule");
	entry->key = key;
	entry->in_new_set = true;
	TAILQ_INSERT_TAIL(rules, entry, next);
	return rule_install(port, entry);
}

static unsigned int
count_vlans(const struct ibex_eth_filter *filter)
{
	unsigned int count = 0;

	for (size_t vlan = 0; vlan < RTE_DIM(filter->vlans); vlan++)
		count += filter->vlans[vlan];
	return count;
}

/* Require the rules that accept an address on all VLANs of the filter. */
static int
require_address(struct ibex_port *port, const struct ibex_eth_filter *filter,
		struct rte_ether_addr address, struct rte_ether_addr mask)
{
	int ret = 0;

	if (!filter->vlan_filtering || count_vlans(filter) == 0)
		return require_rule(port, address, mask, ANY_VLAN);
	/* The all-multicast rule already takes these frames, so save the table entries. */
	if (filter->all_multicast && port->dev->has_flow_masks &&
	    rte_is_multicast_ether_addr(&address))
		return 0;
	/* A tag with ID 0 carries only a priority: IEEE 802.1Q puts such a frame on no VLAN. */
	for (size_t vlan = 0; vlan < RTE_DIM(filter->vlans) && ret == 0; vlan++)
		if (filter->vlans[vlan] || vlan == 0)
			ret = require_rule(port, address, mask, vlan);
	/*
	 * An mlx4 rule has no field for the presence of a tag (struct mlx4_net_trans_rule_hw_eth in
	 * Linux's mlx4/device.h), so the rule for ID 0 is all that it can have for untagged frames.
	 */
	if (ret == 0 && port->dev->has_untagged_match)
		ret = require_rule(port, address, mask, UNTAGGED);
	return ret;
}

static int
require_filter(struct ibex_port *port, const struct ibex_eth_filter *filter)
{
	/* IPv6 neighbor discovery needs 33:33:*, just as ARP needs broadcast. */
	static const struct rte_ether_addr ipv6_multicast = {{0x33, 0x33}};
	static const struct rte_ether_addr two_bytes = {{0xff, 0xff}};
	/* As both value and mask, this matches every address or every multicast address. */
	const struct rte_ether_addr wildcard = {{filter->promiscuous ? 0 : RTE_ETHER_GROUP_ADDR}};
	int ret = 0;

	if (filter->promiscuous || filter->all_multicast)
		ret = require_rule(port, wildcard, wildcard, ANY_VLAN);
	/*
	 * Without masks, that rule is a default flow. It gets only the frames that the netdev's own
	 * rules leave, so the port still needs a rule for each of its addresses.
	 */
	if (ret < 0 || (filter->promiscuous && port->dev->has_flow_masks))
		return ret;
	ret = require_address(port, filter, all_ones, all_ones);
	if (ret == 0 && port->dev->has_flow_masks)
		ret = require_address(port, filter, ipv6_multicast, two_bytes);
	for (size_t i = 0; i < RTE_DIM(filter->addresses) && ret == 0; i++)
		if (!rte_is_zero_ether_addr(&filter->addresses[i]))
			ret = require_address(port, filter, filter->addresses[i], all_ones);
	return ret;
}

/* Keep the new set of rules, or roll back to the old one. */
static void
finish_update(struct ibex_port *port, bool commit)
{
	struct ibex_eth_default_rules *rules = &ibex_eth_of(port)->default_rules;
	struct ibex_eth_default_rule *entry = TAILQ_LAST(rules, ibex_eth_default_rules);

	for (struct ibex_eth_default_rule *previous; entry != NULL; entry = previous) {
		previous = TAILQ_PREV(entry, ibex_eth_default_rules, next);
		if (commit ? entry->in_new_set : entry->in_old_set) {
			entry->in_old_set = true;
			entry->in_new_set = false;
			continue;
		}
		ibex_flow_verbs_remove(&entry->handle);
		TAILQ_REMOVE(rules, entry, next);
		free(entry);
	}
}

static int
update_rules(struct ibex_port *port, const struct ibex_eth_filter *filter)
{
	const struct ibex_steering *steering = port->steering;
	int ret = steering->started && !steering->isolated ? require_filter(port, filter) : 0;

	if (ret == -ENOSPC && port->data->dev_started)
		PORT_LOG(ERR, port,
			 "the adapter has no room for the filter's new rules beside its old ones: "
			 "make this change while the port is stopped");
	finish_update(port, ret == 0);
	return ret;
}

/*
 * The embedded switch forwards to a VF or a subfunction only the frames that its netdev has asked
 * for (mlx5e_fs_set_rx_mode_work() in Linux's en_fs.c, esw_update_vport_rx_mode() in eswitch.c).
 * The netdev takes the port's default address. Further addresses need promiscuous or all-multicast
 * mode there.
 */
static int
update_vport(struct ibex_port *port, const struct ibex_eth_filter *filter)
{
	uint16_t flags = (filter->promiscuous ? IFF_PROMISC : 0) |
			 (filter->all_multicast ? IFF_ALLMULTI : 0);
	int ret;

	if (ibex_eth_of(port)->is_physical_function)
		return 0;
	for (size_t i = 1; i < RTE_DIM(filter->addresses); i++)
		if (!rte_is_zero_ether_addr(&filter->addresses[i]))
			flags |= rte_is_multicast_ether_addr(&filter->addresses[i]) ? IFF_ALLMULTI :
										      IFF_PROMISC;
	ret = ibex_eth_netdev_set_mac(port, &filter->addresses[0]);
	if (ret == 0)
		ret = ibex_eth_netdev_require(port, IBEX_ETH_NETDEV_PROMISCUOUS,
					      (flags & IFF_PROMISC) != 0);
	if (ret == 0)
		ret = ibex_eth_netdev_require(port, IBEX_ETH_NETDEV_ALL_MULTICAST,
					      (flags & IFF_ALLMULTI) != 0);
	return ret;
}

/* This ignores the port's state and modes, so that no later start or mode can overflow. */
static int
check_size(const struct ibex_port *port, const struct ibex_eth_filter *filter)
{
	const unsigned int per_rule = ibex_rule_entries_per_table(port->dev, &port->steering->rss);
	const unsigned int vlans = count_vlans(filter);
	unsigned int addresses = 0;

	for (size_t i = 0; i < RTE_DIM(filter->addresses); i++)
		addresses += !rte_is_zero_ether_addr(&filter->addresses[i]);
	if ((addresses + 1) * vlans * per_rule <= IBEX_ETH_MAX_FILTER_ENTRIES)
		return 0;
	PORT_LOG(
		ERR, port,
		"%u addresses and broadcast on %u VLANs, times %u for the hash types, need more than "
		"the filter's %u entries: list fewer, and use promiscuous or allmulticast mode",
		addresses, vlans, per_rule, IBEX_ETH_MAX_FILTER_ENTRIES);
	return -ENOSPC;
}

int
ibex_eth_filter_set(struct ibex_port *port, const struct ibex_eth_filter *filter)
{
	int ret = check_size(port, filter);

	if (ret < 0)
		return ret;
	ret = update_vport(port, filter);
	pthread_mutex_lock(&port->queues_lock);
	if (ret == 0)
		ret = update_rules(port, filter);
	if (ret == 0)
		ibex_eth_of(port)->filter = *filter;
	pthread_mutex_unlock(&port->queues_lock);
	if (ret < 0)
		update_vport(port, &ibex_eth_of(port)->filter);
	return ret;
}

int
ibex_eth_filter_reinstall(struct ibex_port *port)
{
	const struct ibex_eth_filter *filter = &ibex_eth_of(port)->filter;
	int ret = check_size(port, filter);

	return ret < 0 ? ret : update_rules(port, filter);
}

static bool
has_vlan_filter_offload(const struct ibex_port *port)
{
	return (port->data->dev_conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_VLAN_FILTER) != 0;
}

void
ibex_eth_filter_configure(struct ibex_port *port)
{
	ibex_eth_of(port)->filter.vlan_filtering = has_vlan_filter_offload(port);
}

int
ibex_eth_mac_addr_add(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
		      uint32_t pool __rte_unused)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_eth_filter filter;

	/* Index 0 is the default address, which mac_addr_set has already put in the filter. */
	if (index == 0)
		return 0;
	filter = ibex_eth_of(port)->filter;
	filter.addresses[index] = *mac;
	return ibex_eth_filter_set(port, &filter);
}

void
ibex_eth_mac_addr_remove(struct rte_eth_dev *dev, uint32_t index)
{
	ibex_eth_mac_addr_add(dev, &(struct rte_ether_addr){0}, index, 0);
}

int
ibex_eth_set_mc_addr_list(struct rte_eth_dev *dev, struct rte_ether_addr *list, uint32_t count)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_eth_filter filter;

	if (count > IBEX_ETH_MAX_MULTICAST) {
		PORT_LOG(ERR, port, "the multicast list holds %u addresses: enable allmulticast",
			 IBEX_ETH_MAX_MULTICAST);
		return -ENOSPC;
	}
	filter = ibex_eth_of(port)->filter;
	memset(&filter.addresses[IBEX_ETH_MAX_UNICAST], 0, IBEX_ETH_MAX_MULTICAST * sizeof(*list));
	for (uint32_t i = 0; i < count; i++) {
		if (!rte_is_multicast_ether_addr(&list[i])) {
			PORT_LOG(ERR, port,
				 RTE_ETHER_ADDR_PRT_FMT
				 " is not multicast: add it as a MAC address",
				 RTE_ETHER_ADDR_BYTES(&list[i]));
			return -EINVAL;
		}
		filter.addresses[IBEX_ETH_MAX_UNICAST + i] = list[i];
	}
	return ibex_eth_filter_set(port, &filter);
}

/* ethdev calls this only if the port has the VLAN filter offload. */
int
ibex_eth_vlan_filter_set(struct rte_eth_dev *dev, uint16_t vlan, int on)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_eth_filter filter = ibex_eth_of(port)->filter;

	filter.vlans[vlan] = on;
	return ibex_eth_filter_set(port, &filter);
}

static int
vlan_filtering_update(struct rte_eth_dev *dev, int changed)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_eth_filter filter;

	if ((changed & RTE_ETH_VLAN_FILTER_MASK) == 0)
		return 0;
	filter = ibex_eth_of(port)->filter;
	filter.vlan_filtering = has_vlan_filter_offload(port);
	return ibex_eth_filter_set(port, &filter);
}

/* ethdev checks neither that the queue is set up nor that the port has this offload. */
void
ibex_eth_vlan_strip_queue_set(struct rte_eth_dev *dev, uint16_t index, int on)
{
	struct ibex_port *port = ibex_port_of(dev);

	if (dev->data->rx_queues[index] == NULL)
		PORT_LOG(ERR, port, "Rx queue %u is not set up: set it up first", index);
	else
		ibex_rxq_set_vlan_strip(dev->data->rx_queues[index], on);
}

/* If any queue or the filter fails, the queues that have changed are switched back. */
int
ibex_eth_vlan_offload_set(struct rte_eth_dev *dev, int changed)
{
	bool on = (dev->data->dev_conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP) != 0;
	uint16_t queues = (changed & RTE_ETH_VLAN_STRIP_MASK) != 0 ? dev->data->nb_rx_queues : 0;
	bool was_on[IBEX_MAX_QUEUES] = {false};
	uint16_t done;
	int ret = 0;

	for (done = 0; done < queues && ret == 0; done++) {
		struct ibex_rxq *rxq = dev->data->rx_queues[done];

		if (rxq == NULL)
			continue;
		was_on[done] = (rxq->queue.offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP) != 0;
		ret = ibex_rxq_set_vlan_strip(rxq, on);
	}
	if (ret == 0)
		ret = vlan_filtering_update(dev, changed);
	while (ret < 0 && done-- > 0)
		if (dev->data->rx_queues[done] != NULL)
			ibex_rxq_set_vlan_strip(dev->data->rx_queues[done], was_on[done]);
	return ret;
}
