/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include "ibex_ethernet.h"

#define TYPES_IPV4 (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_FRAG_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_OTHER)
#define TYPES_IPV6 \
	(RTE_ETH_RSS_IPV6 | RTE_ETH_RSS_FRAG_IPV6 | RTE_ETH_RSS_NONFRAG_IPV6_OTHER | \
	 RTE_ETH_RSS_IPV6_EX)

#define FIELDS_IPV4 (IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4)
#define FIELDS_IPV6 (IBV_RX_HASH_SRC_IPV6 | IBV_RX_HASH_DST_IPV6)
#define FIELDS_TCP (IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_DST_PORT_TCP)
#define FIELDS_UDP (IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP)

static const struct {
	uint64_t types;
	uint64_t fields;
	uint32_t l3_type;
	uint32_t l4_type; /* 0 for any */
} classes[IBEX_RSS_UNHASHED] = {
	[IBEX_RSS_TCP4] = {RTE_ETH_RSS_NONFRAG_IPV4_TCP, FIELDS_IPV4 | FIELDS_TCP,
			   RTE_PTYPE_L3_IPV4_EXT_UNKNOWN, RTE_PTYPE_L4_TCP},
	[IBEX_RSS_UDP4] = {RTE_ETH_RSS_NONFRAG_IPV4_UDP, FIELDS_IPV4 | FIELDS_UDP,
			   RTE_PTYPE_L3_IPV4_EXT_UNKNOWN, RTE_PTYPE_L4_UDP},
	[IBEX_RSS_TCP6] = {RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_IPV6_TCP_EX,
			   FIELDS_IPV6 | FIELDS_TCP, RTE_PTYPE_L3_IPV6_EXT_UNKNOWN,
			   RTE_PTYPE_L4_TCP},
	[IBEX_RSS_UDP6] = {RTE_ETH_RSS_NONFRAG_IPV6_UDP | RTE_ETH_RSS_IPV6_UDP_EX,
			   FIELDS_IPV6 | FIELDS_UDP, RTE_PTYPE_L3_IPV6_EXT_UNKNOWN,
			   RTE_PTYPE_L4_UDP},
	[IBEX_RSS_IPV4] = {TYPES_IPV4, FIELDS_IPV4, RTE_PTYPE_L3_IPV4_EXT_UNKNOWN, 0},
	[IBEX_RSS_IPV6] = {TYPES_IPV6, FIELDS_IPV6, RTE_PTYPE_L3_IPV6_EXT_UNKNOWN, 0},
};

/* The key of Microsoft's RSS specification, whose test vectors users can check against. */
static const uint8_t default_key[IBEX_RSS_KEY_SIZE] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
	0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
	0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

/* 0 on a port without RSS. */
static uint16_t
table_size(const struct ibex_port *port)
{
	uint32_t most = port->adapter.attr.rss_caps.max_rwq_indirection_table_size;

	if (port->medium != &ibex_ethernet_medium || most == 0)
		return 0;
	return RTE_MIN(rte_align32prevpow2(most), (uint32_t)IBEX_RSS_MAX_TABLE_SIZE);
}

static uint16_t
table_entry(const struct ibex_port *port, uint16_t index)
{
	return port->ethernet->rss.types != 0 ? index % RTE_MAX(port->data->nb_rx_queues, 1) : 0;
}

void
ibex_rss_describe(const struct ibex_port *port, struct rte_eth_dev_info *info)
{
	uint64_t fields = port->adapter.attr.rss_caps.rx_hash_fields_mask;

	info->reta_size = table_size(port);
	info->max_rx_queues = RTE_MIN(info->max_rx_queues, RTE_MAX(info->reta_size, 1));
	if (info->reta_size == 0)
		return;
	info->hash_key_size = IBEX_RSS_KEY_SIZE;
	/* A verbs completion does not tell the hash. */
	if (port->datapath == &ibex_mlx5_datapath)
		info->rx_offload_capa |= RTE_ETH_RX_OFFLOAD_RSS_HASH;
	for (size_t i = 0; i < RTE_DIM(classes); i++)
		if ((classes[i].fields & ~fields) == 0)
			info->flow_type_rss_offloads |= classes[i].types;
}

int
ibex_rss_configure(struct ibex_port *port)
{
	const struct rte_eth_conf *conf = &port->data->dev_conf;
	const struct rte_eth_rss_conf *wanted = &conf->rx_adv_conf.rss_conf;
	struct ibex_rss *rss = &port->ethernet->rss;

	/* Older applications leave the length 0, for the usual 40 bytes. */
	if (wanted->rss_key != NULL && wanted->rss_key_len != 0 &&
	    wanted->rss_key_len != IBEX_RSS_KEY_SIZE) {
		PORT_LOG(ERR, port, "the RSS key has %u bytes: give one of %u", wanted->rss_key_len,
			 IBEX_RSS_KEY_SIZE);
		return -EINVAL;
	}
	memcpy(rss->key, wanted->rss_key != NULL ? wanted->rss_key : default_key, sizeof(rss->key));
	rss->types = (conf->rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG) != 0 ? wanted->rss_hf : 0;
	return 0;
}

bool
ibex_rss_hashes(const struct ibex_port *port, uint32_t packet_type)
{
	for (size_t i = 0; i < RTE_DIM(classes); i++)
		if ((port->ethernet->rss.types & classes[i].types) != 0 &&
		    (packet_type & RTE_PTYPE_L3_MASK) == classes[i].l3_type &&
		    (classes[i].l4_type == 0 ||
		     (packet_type & RTE_PTYPE_L4_MASK) == classes[i].l4_type))
			return true;
	return false;
}

static int
table_create(struct ibex_port *port, uint16_t size, struct ibv_rwq_ind_table **table)
{
	struct ibv_wq *wqs[IBEX_RSS_MAX_TABLE_SIZE];
	struct ibv_rwq_ind_table_init_attr attr = {
		.log_ind_tbl_size = rte_log2_u32(size),
		.ind_tbl = wqs,
	};

	for (uint16_t i = 0; i < size; i++) {
		const struct ibex_rxq *rxq = port->data->rx_queues[table_entry(port, i)];

		wqs[i] = rxq->wq;
	}
	*table = ibv_create_rwq_ind_table(port->adapter.context, &attr);
	return *table == NULL ? ibex_refusal(port, errno, "create an RSS table") : 0;
}

static int
qp_create(struct ibex_port *port, enum ibex_rss_class rss_class, struct ibv_rwq_ind_table *table,
	  uint64_t fields)
{
	struct ibex_rss *rss = &port->ethernet->rss;
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
		.pd = port->adapter.pd,
		.rwq_ind_tbl = table,
		.rx_hash_conf.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ,
		.rx_hash_conf.rx_hash_key_len = sizeof(rss->key),
		.rx_hash_conf.rx_hash_key = rss->key,
		.rx_hash_conf.rx_hash_fields_mask = fields,
	};

	rss->qps[rss_class] = ibv_create_qp_ex(port->adapter.context, &attr);
	return rss->qps[rss_class] == NULL ?
		       ibex_refusal(port, errno, "create a raw packet queue") :
		       0;
}

int
ibex_rss_start(struct ibex_port *port)
{
	struct ibex_rss *rss = &port->ethernet->rss;
	int ret;

	/* The kernel takes a QP that hashes nothing only with a table of one entry. */
	ret = table_create(port, 1, &rss->first_queue);
	if (ret == 0)
		ret = qp_create(port, IBEX_RSS_UNHASHED, rss->first_queue, 0);
	if (ret == 0 && rss->types != 0)
		ret = table_create(port, table_size(port), &rss->all_queues);
	for (size_t i = 0; i < RTE_DIM(classes) && ret == 0; i++)
		if ((rss->types & classes[i].types) != 0)
			ret = qp_create(port, i, rss->all_queues, classes[i].fields);
	if (ret < 0)
		ibex_rss_stop(port);
	return ret;
}

void
ibex_rss_stop(struct ibex_port *port)
{
	struct ibex_rss *rss = &port->ethernet->rss;

	for (int i = 0; i < IBEX_RSS_CLASSES; i++) {
		if (rss->qps[i] != NULL)
			ibv_destroy_qp(rss->qps[i]);
		rss->qps[i] = NULL;
	}
	if (rss->all_queues != NULL)
		ibv_destroy_rwq_ind_table(rss->all_queues);
	if (rss->first_queue != NULL)
		ibv_destroy_rwq_ind_table(rss->first_queue);
	rss->all_queues = NULL;
	rss->first_queue = NULL;
}

int
ibex_rss_conf_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	const struct ibex_port *port = ibex_port_of(dev);

	if (table_size(port) == 0)
		return -ENOTSUP;
	if (conf->rss_key != NULL) {
		if (conf->rss_key_len != 0 && conf->rss_key_len < IBEX_RSS_KEY_SIZE)
			return -EINVAL;
		memcpy(conf->rss_key, port->ethernet->rss.key, IBEX_RSS_KEY_SIZE);
	}
	conf->rss_key_len = IBEX_RSS_KEY_SIZE;
	conf->rss_hf = port->ethernet->rss.types;
	return 0;
}

int
ibex_rss_reta_query(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups, uint16_t size)
{
	const struct ibex_port *port = ibex_port_of(dev);

	if (table_size(port) == 0)
		return -ENOTSUP;
	if (size != table_size(port)) {
		PORT_LOG(ERR, port, "the RSS table has %u entries, not %u", table_size(port), size);
		return -EINVAL;
	}
	for (uint16_t i = 0; i < size; i++) {
		struct rte_eth_rss_reta_entry64 *group = &groups[i / RTE_ETH_RETA_GROUP_SIZE];

		if ((group->mask & RTE_BIT64(i % RTE_ETH_RETA_GROUP_SIZE)) != 0)
			group->reta[i % RTE_ETH_RETA_GROUP_SIZE] = table_entry(port, i);
	}
	return 0;
}
