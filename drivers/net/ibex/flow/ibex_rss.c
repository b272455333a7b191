/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The mapping from DPDK's RSS types to the adapter's hash fields, and ethdev's RSS operations. */

#include "ibex_flow.h"

#define TYPES_IPV4 (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_FRAG_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_OTHER)
#define TYPES_IPV6 \
	(RTE_ETH_RSS_IPV6 | RTE_ETH_RSS_FRAG_IPV6 | RTE_ETH_RSS_NONFRAG_IPV6_OTHER | \
	 RTE_ETH_RSS_IPV6_EX)
#define TYPES_SRC_DST_ONLY \
	(RTE_ETH_RSS_L3_SRC_ONLY | RTE_ETH_RSS_L3_DST_ONLY | RTE_ETH_RSS_L4_SRC_ONLY | \
	 RTE_ETH_RSS_L4_DST_ONLY)

#define FIELDS_IPV4 (IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4)
#define FIELDS_IPV6 (IBV_RX_HASH_SRC_IPV6 | IBV_RX_HASH_DST_IPV6)
#define FIELDS_TCP (IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_DST_PORT_TCP)
#define FIELDS_UDP (IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP)

const struct ibex_rss_class ibex_rss_classes[IBEX_RSS_CLASSES] = {
	{RTE_ETH_RSS_NONFRAG_IPV4_TCP, FIELDS_IPV4 | FIELDS_TCP, 4, IPPROTO_TCP},
	{RTE_ETH_RSS_NONFRAG_IPV4_UDP, FIELDS_IPV4 | FIELDS_UDP, 4, IPPROTO_UDP},
	{RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_IPV6_TCP_EX, FIELDS_IPV6 | FIELDS_TCP, 6,
	 IPPROTO_TCP},
	{RTE_ETH_RSS_NONFRAG_IPV6_UDP | RTE_ETH_RSS_IPV6_UDP_EX, FIELDS_IPV6 | FIELDS_UDP, 6,
	 IPPROTO_UDP},
	{TYPES_IPV4, FIELDS_IPV4, 4, 0},
	{TYPES_IPV6, FIELDS_IPV6, 6, 0},
};

static const struct {
	uint64_t type;
	uint64_t omitted_fields;
} src_dst_only[] = {
	{RTE_ETH_RSS_L3_SRC_ONLY, IBV_RX_HASH_DST_IPV4 | IBV_RX_HASH_DST_IPV6},
	{RTE_ETH_RSS_L3_DST_ONLY, IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_SRC_IPV6},
	{RTE_ETH_RSS_L4_SRC_ONLY, IBV_RX_HASH_DST_PORT_TCP | IBV_RX_HASH_DST_PORT_UDP},
	{RTE_ETH_RSS_L4_DST_ONLY, IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_SRC_PORT_UDP},
};

/* This is the key of Microsoft's RSS specification, so users can check against its test vectors. */
static const uint8_t default_key[IBEX_RSS_KEY_SIZE] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
	0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
	0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

uint64_t
ibex_rss_hash_fields(const struct ibex_rss_conf *rss, const struct ibex_rss_class *rss_class)
{
	uint64_t types = rte_eth_rss_hf_refine(rss->types);
	uint64_t fields = rss_class->hash_fields;

	if ((types & rss_class->types) == 0)
		return 0;
	for (size_t i = 0; i < RTE_DIM(src_dst_only); i++)
		if ((types & src_dst_only[i].type) != 0)
			fields &= ~src_dst_only[i].omitted_fields;
	return fields | (rss->inner ? IBV_RX_HASH_INNER : 0);
}

/* The classes with ports come first in the table. */
uint64_t
ibex_rss_packet_fields(const struct ibex_rss_conf *rss, uint8_t ip_version, uint8_t l4_protocol)
{
	uint64_t fields = 0;

	for (size_t i = 0; i < IBEX_RSS_CLASSES && fields == 0; i++) {
		const struct ibex_rss_class *rss_class = &ibex_rss_classes[i];

		if (rss_class->ip_version == ip_version &&
		    (rss_class->l4_protocol == l4_protocol || rss_class->l4_protocol == 0))
			fields = ibex_rss_hash_fields(rss, rss_class);
	}
	return fields;
}

uint64_t
ibex_rss_supported_types(const struct ibex_port *port)
{
	/* UD has no RSS, so an IPoIB port hashes in software, whatever its adapter can do. */
	const bool in_software = port->link_type == IBEX_LINK_IPOIB;
	uint64_t fields = in_software ? UINT64_MAX : port->dev->attr.rss_caps.rx_hash_fields_mask;
	uint64_t types = in_software || port->dev->has_rss_src_dst_only ? TYPES_SRC_DST_ONLY : 0;

	for (int i = 0; i < IBEX_RSS_CLASSES; i++)
		if ((ibex_rss_classes[i].hash_fields & ~fields) == 0)
			types |= ibex_rss_classes[i].types;
	return types;
}

static uint16_t
max_reta_size(const struct ibex_port *port)
{
	uint32_t limit = port->dev->attr.rss_caps.max_rwq_indirection_table_size;

	if (port->link_type == IBEX_LINK_IPOIB)
		return IBEX_RSS_MAX_RETA_SIZE;
	return RTE_MIN(rte_align32prevpow2(RTE_MAX(limit, 1u)), (uint32_t)IBEX_RSS_MAX_RETA_SIZE);
}

/* mlx4 has no table. It hashes over 2^n consecutive WQs, and any others get nothing. */
static bool
has_fixed_reta(const struct ibex_port *port)
{
	return port->dev->rss_needs_range && port->link_type == IBEX_LINK_ETHERNET;
}

void
ibex_rss_fill_reta(const struct ibex_port *port, struct ibex_rss_conf *rss, const uint16_t *queues,
		   uint16_t count)
{
	rss->reta_size = has_fixed_reta(port) ? rte_align32prevpow2(count) : max_reta_size(port);
	for (uint16_t i = 0; i < rss->reta_size; i++)
		rss->reta[i] = queues != NULL ? queues[i % count] : i % count;
}

void
ibex_rss_init(struct ibex_port *port)
{
	memcpy(port->steering->rss.key, default_key, sizeof(default_key));
	ibex_rss_fill_reta(port, &port->steering->rss, NULL, 1);
}

/*
 * Programs read the size before they configure the port, so it must not follow the number of
 * queues. A fixed table is therefore shown repeated, which selects the same queues.
 */
static uint16_t
shown_reta_size(const struct ibex_port *port)
{
	return has_fixed_reta(port) ? IBEX_RSS_MAX_RETA_SIZE : port->steering->rss.reta_size;
}

void
ibex_rss_info_get(const struct ibex_port *port, struct rte_eth_dev_info *info)
{
	info->reta_size = shown_reta_size(port);
	info->max_rx_queues = RTE_MIN(info->max_rx_queues, max_reta_size(port));
	info->hash_key_size = IBEX_RSS_KEY_SIZE;
	info->flow_type_rss_offloads = ibex_rss_supported_types(port);
}

static int
copy_key(const struct ibex_port *port, const struct rte_eth_rss_conf *conf, uint8_t *key)
{
	if (conf->rss_key == NULL)
		return 0;
	/* Older applications leave the length at 0 and mean the usual 40 bytes. */
	if (conf->rss_key_len != 0 && conf->rss_key_len != IBEX_RSS_KEY_SIZE) {
		PORT_LOG(ERR, port, "the RSS key has %u bytes: give one of %u", conf->rss_key_len,
			 IBEX_RSS_KEY_SIZE);
		return -EINVAL;
	}
	memcpy(key, conf->rss_key, IBEX_RSS_KEY_SIZE);
	return 0;
}

/*
 * Verbs cannot change the hash or the indirection table of a QP, so a new configuration needs new
 * default rules. These are installed before the old ones are removed, so that no packet is lost.
 * Two flows with one match and one priority would each get a copy of a packet, so the new rules
 * take whichever of two priorities the old ones do not have.
 */
static int
replace_port_rss(struct ibex_port *port, const struct ibex_rss_conf *rss)
{
	struct ibex_steering *steering = port->steering;
	const struct ibex_rss_conf previous = steering->rss;
	int ret;

	pthread_mutex_lock(&port->queues_lock);
	steering->rss = *rss;
	steering->alt_priority = !steering->alt_priority;
	ret = steering->reinstall_default_rules(port);
	if (ret < 0) {
		steering->rss = previous;
		steering->alt_priority = !steering->alt_priority;
	}
	pthread_mutex_unlock(&port->queues_lock);
	return ret;
}

int
ibex_rss_configure(struct ibex_port *port)
{
	const struct rte_eth_conf *conf = &port->data->dev_conf;
	const bool enabled = (conf->rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG) != 0;
	const uint16_t queues = RTE_MAX(port->data->nb_rx_queues, 1);
	struct ibex_steering *steering = port->steering;
	struct ibex_rss_conf rss = steering->rss;
	int ret;

	rss.types = enabled ? conf->rx_adv_conf.rss_conf.rss_hf : 0;
	/* A RETA that the application has set stays until the number of queues changes. */
	if (queues != steering->reta_queues)
		ibex_rss_fill_reta(port, &rss, NULL, queues);
	memcpy(rss.key, default_key, sizeof(default_key));
	ret = copy_key(port, &conf->rx_adv_conf.rss_conf, rss.key);
	if (ret == 0)
		ret = replace_port_rss(port, &rss);
	if (ret < 0)
		return ret;
	steering->reta_queues = queues;
	if (rss.types != 0 && rss.reta_size < queues)
		PORT_LOG(WARNING, port, "RSS reaches only %u of %u Rx queues: use a power of two",
			 rss.reta_size, queues);
	return 0;
}

int
ibex_rss_hash_conf_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	const struct ibex_rss_conf *rss = &ibex_port_of(dev)->steering->rss;

	if (conf->rss_key != NULL) {
		if (conf->rss_key_len != 0 && conf->rss_key_len < IBEX_RSS_KEY_SIZE)
			return -EINVAL;
		memcpy(conf->rss_key, rss->key, IBEX_RSS_KEY_SIZE);
	}
	conf->rss_key_len = IBEX_RSS_KEY_SIZE;
	conf->rss_hf = rss->types;
	return 0;
}

int
ibex_rss_hash_update(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_rss_conf rss = port->steering->rss;

	if (copy_key(port, conf, rss.key) < 0)
		return -EINVAL;
	rss.types = conf->rss_hf;
	return replace_port_rss(port, &rss);
}

static int
check_reta_size(const struct ibex_port *port, uint16_t size)
{
	if (size != shown_reta_size(port)) {
		PORT_LOG(ERR, port, "the RSS table has %u entries, not %u", shown_reta_size(port),
			 size);
		return -EINVAL;
	}
	return 0;
}

/* Returns NULL for an entry that the caller's mask does not select. */
static uint16_t *
reta_entry(struct rte_eth_rss_reta_entry64 *groups, uint16_t index)
{
	struct rte_eth_rss_reta_entry64 *group = &groups[index / RTE_ETH_RETA_GROUP_SIZE];

	index %= RTE_ETH_RETA_GROUP_SIZE;
	return (group->mask & RTE_BIT64(index)) != 0 ? &group->reta[index] : NULL;
}

int
ibex_rss_reta_query(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups, uint16_t size)
{
	const struct ibex_port *port = ibex_port_of(dev);
	const struct ibex_rss_conf *rss = &port->steering->rss;
	int ret = check_reta_size(port, size);

	for (uint16_t i = 0; i < size && ret == 0; i++)
		if (reta_entry(groups, i) != NULL)
			*reta_entry(groups, i) = rss->reta[i % rss->reta_size];
	return ret;
}

int
ibex_rss_reta_update(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups,
		     uint16_t size)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_rss_conf rss = port->steering->rss;
	int ret = check_reta_size(port, size);

	if (ret < 0)
		return ret;
	for (uint16_t i = 0; i < size; i++) {
		const uint16_t *entry = reta_entry(groups, i);

		if (entry == NULL || *entry == rss.reta[i % rss.reta_size])
			continue;
		if (has_fixed_reta(port)) {
			PORT_LOG(ERR, port,
				 "this adapter's RSS table is fixed: steer with rte_flow");
			return -ENOTSUP;
		}
		rss.reta[i] = *entry;
	}
	return has_fixed_reta(port) ? 0 : replace_port_rss(port, &rss);
}
