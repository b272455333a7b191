/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include "eth/eth.h"

#define TYPES_IPV4 (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_FRAG_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_OTHER)
#define TYPES_IPV6 \
	(RTE_ETH_RSS_IPV6 | RTE_ETH_RSS_FRAG_IPV6 | RTE_ETH_RSS_NONFRAG_IPV6_OTHER | \
	 RTE_ETH_RSS_IPV6_EX)
#define TYPES_HALVES \
	(RTE_ETH_RSS_L3_SRC_ONLY | RTE_ETH_RSS_L3_DST_ONLY | RTE_ETH_RSS_L4_SRC_ONLY | \
	 RTE_ETH_RSS_L4_DST_ONLY)

#define FIELDS_IPV4 (IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4)
#define FIELDS_IPV6 (IBV_RX_HASH_SRC_IPV6 | IBV_RX_HASH_DST_IPV6)
#define FIELDS_TCP (IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_DST_PORT_TCP)
#define FIELDS_UDP (IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP)

const struct ibex_rss_class ibex_rss_classes[IBEX_RSS_CLASSES] = {
	{RTE_ETH_RSS_NONFRAG_IPV4_TCP, FIELDS_IPV4 | FIELDS_TCP, IBV_FLOW_SPEC_IPV4_EXT,
	 IBV_FLOW_SPEC_TCP},
	{RTE_ETH_RSS_NONFRAG_IPV4_UDP, FIELDS_IPV4 | FIELDS_UDP, IBV_FLOW_SPEC_IPV4_EXT,
	 IBV_FLOW_SPEC_UDP},
	{RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_IPV6_TCP_EX, FIELDS_IPV6 | FIELDS_TCP,
	 IBV_FLOW_SPEC_IPV6, IBV_FLOW_SPEC_TCP},
	{RTE_ETH_RSS_NONFRAG_IPV6_UDP | RTE_ETH_RSS_IPV6_UDP_EX, FIELDS_IPV6 | FIELDS_UDP,
	 IBV_FLOW_SPEC_IPV6, IBV_FLOW_SPEC_UDP},
	{TYPES_IPV4, FIELDS_IPV4, IBV_FLOW_SPEC_IPV4_EXT, 0},
	{TYPES_IPV6, FIELDS_IPV6, IBV_FLOW_SPEC_IPV6, 0},
};

static const struct {
	uint64_t type;
	uint64_t omitted_fields;
} halves[] = {
	{RTE_ETH_RSS_L3_SRC_ONLY, IBV_RX_HASH_DST_IPV4 | IBV_RX_HASH_DST_IPV6},
	{RTE_ETH_RSS_L3_DST_ONLY, IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_SRC_IPV6},
	{RTE_ETH_RSS_L4_SRC_ONLY, IBV_RX_HASH_DST_PORT_TCP | IBV_RX_HASH_DST_PORT_UDP},
	{RTE_ETH_RSS_L4_DST_ONLY, IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_SRC_PORT_UDP},
};

/* The key of Microsoft's RSS specification, whose test vectors users can check against. */
static const uint8_t default_key[IBEX_RSS_KEY_SIZE] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
	0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
	0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

uint64_t
ibex_rss_fields(const struct ibex_spread *spread, const struct ibex_rss_class *rss_class)
{
	uint64_t types = rte_eth_rss_hf_refine(spread->types);
	uint64_t fields = rss_class->fields;

	if ((types & rss_class->types) == 0)
		return 0;
	for (size_t i = 0; i < RTE_DIM(halves); i++)
		if ((types & halves[i].type) != 0)
			fields &= ~halves[i].omitted_fields;
	return fields | (spread->inner ? IBV_RX_HASH_INNER : 0);
}

uint64_t
ibex_rss_supported_types(const struct ibex_port *port)
{
	uint64_t fields = port->dev->attr.rss_caps.rx_hash_fields_mask;
	uint64_t types = port->dev->is_mlx5 ? TYPES_HALVES : 0;

	for (int i = 0; i < IBEX_RSS_CLASSES; i++)
		if ((ibex_rss_classes[i].fields & ~fields) == 0)
			types |= ibex_rss_classes[i].types;
	return types;
}

static uint16_t
largest_table(const struct ibex_port *port)
{
	uint32_t most = port->dev->attr.rss_caps.max_rwq_indirection_table_size;

	return RTE_MIN(rte_align32prevpow2(RTE_MAX(most, 1u)), (uint32_t)IBEX_RSS_MAX_TABLE_SIZE);
}

void
ibex_rss_fill_table(const struct ibex_port *port, struct ibex_spread *spread,
		    const uint16_t *queues, uint16_t count)
{
	/* mlx4 has no table, only a range of queues whose size is a power of two. */
	spread->size = port->dev->is_mlx5 ? largest_table(port) : rte_align32prevpow2(count);
	for (uint16_t i = 0; i < spread->size; i++)
		spread->table[i] = queues != NULL ? queues[i % count] : i % count;
}

void
ibex_rss_open(struct ibex_port *port)
{
	memcpy(ibex_eth_of(port)->spread.key, default_key, sizeof(default_key));
	ibex_rss_fill_table(port, &ibex_eth_of(port)->spread, NULL, 1);
}

void
ibex_rss_describe(const struct ibex_port *port, struct rte_eth_dev_info *info)
{
	info->reta_size = ibex_eth_of(port)->spread.size;
	info->max_rx_queues = RTE_MIN(info->max_rx_queues, largest_table(port));
	info->hash_key_size = IBEX_RSS_KEY_SIZE;
	info->flow_type_rss_offloads = ibex_rss_supported_types(port);
	/* A verbs completion does not tell the hash. */
	if (ibex_rxq_ops(port)->reads_cqes)
		info->rx_offload_capa |= RTE_ETH_RX_OFFLOAD_RSS_HASH;
}

static int
read_key(const struct ibex_port *port, const struct rte_eth_rss_conf *conf, uint8_t *key)
{
	if (conf->rss_key == NULL)
		return 0;
	/* Older applications leave the length 0, for the usual 40 bytes. */
	if (conf->rss_key_len != 0 && conf->rss_key_len != IBEX_RSS_KEY_SIZE) {
		PORT_LOG(ERR, port, "the RSS key has %u bytes: give one of %u", conf->rss_key_len,
			 IBEX_RSS_KEY_SIZE);
		return -EINVAL;
	}
	memcpy(key, conf->rss_key, IBEX_RSS_KEY_SIZE);
	return 0;
}

int
ibex_rss_configure(struct ibex_port *port)
{
	const struct rte_eth_conf *conf = &port->data->dev_conf;
	struct ibex_eth *ethernet = ibex_eth_of(port);
	struct ibex_spread *spread = &ethernet->spread;
	uint16_t queues = RTE_MAX(port->data->nb_rx_queues, 1);
	bool enabled = (conf->rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG) != 0;
	const struct ibex_spread wanted = {.types =
						   enabled ? conf->rx_adv_conf.rss_conf.rss_hf : 0};
	int ret = ibex_filter_check_size(port, &ethernet->filter, &wanted);

	if (ret < 0)
		return ret;
	spread->types = wanted.types;
	/* The application's table lasts as long as its queues. */
	if (queues != ethernet->spread_queues)
		ibex_rss_fill_table(port, spread, NULL, queues);
	ethernet->spread_queues = queues;
	if (spread->types != 0 && spread->size < queues)
		PORT_LOG(WARNING, port, "RSS reaches only %u of %u Rx queues: use a power of two",
			 spread->size, queues);
	memcpy(spread->key, default_key, sizeof(default_key));
	return read_key(port, &conf->rx_adv_conf.rss_conf, spread->key);
}

int
ibex_rss_conf_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	const struct ibex_port *port = ibex_port_of(dev);

	if (conf->rss_key != NULL) {
		if (conf->rss_key_len != 0 && conf->rss_key_len < IBEX_RSS_KEY_SIZE)
			return -EINVAL;
		memcpy(conf->rss_key, ibex_eth_of(port)->spread.key, IBEX_RSS_KEY_SIZE);
	}
	conf->rss_key_len = IBEX_RSS_KEY_SIZE;
	conf->rss_hf = ibex_eth_of(port)->spread.types;
	return 0;
}

int
ibex_rss_conf_update(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_spread spread;

	spread = ibex_eth_of(port)->spread;
	if (read_key(port, conf, spread.key) < 0)
		return -EINVAL;
	spread.types = conf->rss_hf;
	return ibex_filter_respread(port, &spread);
}

static int
check_table_size(const struct ibex_port *port, uint16_t size)
{
	if (size != ibex_eth_of(port)->spread.size) {
		PORT_LOG(ERR, port, "the RSS table has %u entries, not %u",
			 ibex_eth_of(port)->spread.size, size);
		return -EINVAL;
	}
	return 0;
}

/* NULL for an entry that the caller's mask leaves out. */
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
	int ret = check_table_size(port, size);

	for (uint16_t i = 0; i < size && ret == 0; i++)
		if (reta_entry(groups, i) != NULL)
			*reta_entry(groups, i) = ibex_eth_of(port)->spread.table[i];
	return ret;
}

int
ibex_rss_reta_update(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups,
		     uint16_t size)
{
	struct ibex_port *port = ibex_port_of(dev);
	int ret = check_table_size(port, size);
	struct ibex_spread spread;

	if (ret < 0)
		return ret;
	if (!port->dev->is_mlx5) {
		PORT_LOG(ERR, port, "this adapter's RSS table is fixed: steer with rte_flow");
		return -ENOTSUP;
	}
	spread = ibex_eth_of(port)->spread;
	for (uint16_t i = 0; i < size; i++)
		if (reta_entry(groups, i) != NULL)
			spread.table[i] = *reta_entry(groups, i);
	return ibex_filter_respread(port, &spread);
}
