/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Rules as verbs flows, and the hash Rx queues that those deliver to.
 *
 * A hash Rx queue (hrxq) is a raw packet QP with a hash key, a set of hash fields and an
 * indirection table of WQs. On mlx5 the kernel makes a TIR of it. Flows that distribute packets in
 * the same way share one.
 *
 * The comments cite mlx5_ib and mlx4_ib, which are under drivers/infiniband/hw in Linux.
 */

#include <stdlib.h>

#include <infiniband/mlx5dv.h>

#include <ibmgmt_driver.h>

#include "ibex_flow.h"
#include "port/ibex_raw.h"
#include "port/ibex_rx.h"

/* An empty Ethernet spec, three outer headers, VXLAN, three inner headers, and two actions. */
#define MAX_SPECS 10

struct ibex_hrxq {
	LIST_ENTRY(ibex_hrxq) next;
	unsigned int references;
	struct ibv_qp *qp;
	struct ibv_rwq_ind_table *ind_table;
	struct ibv_cq *cq; /* only for a drop queue, which has no indirection table */

	uint64_t hash_fields; /* IBV_RX_HASH_* */
	bool tunnel_offloads; /* The adapter parses the inner headers of this queue's packets. */
	struct ibex_rss_conf rss;
};

/* ibv_create_flow() expects the specs behind the attributes, each taking only its own size. */
struct flow_attr {
	struct ibv_flow_attr attr;
	uint8_t specs[MAX_SPECS * sizeof(struct ibv_flow_spec)];
};

static void
hrxq_destroy(struct ibex_hrxq *hrxq)
{
	if (hrxq->qp != NULL)
		ibv_destroy_qp(hrxq->qp);
	if (hrxq->ind_table != NULL)
		ibv_destroy_rwq_ind_table(hrxq->ind_table);
	if (hrxq->cq != NULL)
		ibv_destroy_cq(hrxq->cq);
	LIST_REMOVE(hrxq, next);
	free(hrxq);
}

/*
 * Without a drop action, a flow drops by pointing to a QP that stays in the RESET state. DPDK's
 * net_mlx4 does the same in mlx4_drop_get().
 */
static int
drop_qp_create(struct ibex_port *port, struct ibex_hrxq *hrxq)
{
	struct ibv_qp_init_attr attr = {.qp_type = IBV_QPT_RAW_PACKET};

	hrxq->cq = ibv_create_cq(port->dev->context, 1, NULL, NULL, 0);
	attr.send_cq = hrxq->cq;
	attr.recv_cq = hrxq->cq;
	if (hrxq->cq != NULL)
		hrxq->qp = ibv_create_qp(port->dev->pd, &attr);
	return hrxq->qp == NULL ? PORT_ERROR(port, errno, "create a queue that drops") : 0;
}

static int
ind_table_create(struct ibex_port *port, struct ibex_hrxq *hrxq)
{
	struct ibv_wq *wqs[IBEX_RSS_MAX_RETA_SIZE];
	struct ibv_rwq_ind_table_init_attr attr = {
		.log_ind_tbl_size = rte_log2_u32(hrxq->rss.reta_size),
		.ind_tbl = wqs,
	};

	for (uint16_t i = 0; i < hrxq->rss.reta_size; i++) {
		const struct ibex_rxq *rxq = port->data->rx_queues[hrxq->rss.reta[i]];

		wqs[i] = rxq->rq.wq;
	}
	hrxq->ind_table = ibv_create_rwq_ind_table(port->dev->context, &attr);
	return hrxq->ind_table == NULL ? PORT_ERROR(port, errno, "create an RSS table") : 0;
}

static int
rss_qp_create(struct ibex_port *port, struct ibex_hrxq *hrxq)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
		.pd = port->dev->pd,
		.rwq_ind_tbl = hrxq->ind_table,
		.rx_hash_conf.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ,
		.rx_hash_conf.rx_hash_key_len = sizeof(hrxq->rss.key),
		.rx_hash_conf.rx_hash_key = hrxq->rss.key,
		.rx_hash_conf.rx_hash_fields_mask = hrxq->hash_fields,
	};
	struct mlx5dv_qp_init_attr dv = {.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS};

	if (hrxq->tunnel_offloads)
		dv.create_flags |= MLX5DV_QP_CREATE_TUNNEL_OFFLOADS;
	/*
	 * mlx5_ib puts all TIRs and send queues of a context in one transport domain (the `tdn` in
	 * mlx5/qp.c). Ports share their device's context, so "self" covers all of them.
	 */
	if (port->data->dev_conf.lpbk_mode != 0)
		dv.create_flags |= MLX5DV_QP_CREATE_TIR_ALLOW_SELF_LOOPBACK_UC |
				   MLX5DV_QP_CREATE_TIR_ALLOW_SELF_LOOPBACK_MC;
	hrxq->qp = port->dev->is_mlx5 ? mlx5dv_create_qp(port->dev->context, &attr, &dv) :
					ibv_create_qp_ex(port->dev->context, &attr);
	if (hrxq->qp == NULL)
		return PORT_ERROR(port, errno, "create a raw packet queue");
	/* A TIR has no states. An mlx4 RSS QP is a real QP, and receives only from RTR on. */
	return port->dev->is_mlx5 ? 0 : ibex_raw_qp_move_to(port, hrxq->qp, IBV_QPS_RTR);
}

static bool
hrxq_has_rss(const struct ibex_hrxq *hrxq, const struct ibex_rss_conf *rss, uint16_t reta_size)
{
	return hrxq->rss.reta_size == reta_size &&
	       memcmp(hrxq->rss.reta, rss->reta, reta_size * sizeof(*rss->reta)) == 0 &&
	       (hrxq->hash_fields == 0 || memcmp(hrxq->rss.key, rss->key, sizeof(rss->key)) == 0);
}

/* Take a reference to a matching hash Rx queue, or create one. Only success sets *found. */
static int
hrxq_get(struct ibex_port *port, const struct ibex_rss_conf *rss, uint64_t hash_fields,
	 bool tunnel_offloads, struct ibex_hrxq **found)
{
	const uint16_t reta_size = ibex_rss_used_reta_size(rss, hash_fields);
	struct ibex_flow_verbs *verbs = &port->steering->verbs;
	struct ibex_hrxq *hrxq;
	int ret;

	LIST_FOREACH(hrxq, &verbs->hrxqs, next)
		if (hrxq->hash_fields == hash_fields && hrxq->tunnel_offloads == tunnel_offloads &&
		    hrxq_has_rss(hrxq, rss, reta_size)) {
			hrxq->references++;
			*found = hrxq;
			return 0;
		}

	hrxq = malloc(sizeof(*hrxq));
	if (hrxq == NULL)
		return PORT_ERROR(port, ENOMEM, "create a raw packet queue");
	*hrxq = (struct ibex_hrxq){.references = 1,
				   .hash_fields = hash_fields,
				   .tunnel_offloads = tunnel_offloads,
				   .rss = *rss};
	hrxq->rss.reta_size = reta_size;
	LIST_INSERT_HEAD(&verbs->hrxqs, hrxq, next);
	ret = reta_size == 0 ? drop_qp_create(port, hrxq) : ind_table_create(port, hrxq);
	if (ret == 0 && reta_size != 0)
		ret = rss_qp_create(port, hrxq);
	if (ret < 0)
		hrxq_destroy(hrxq);
	else
		*found = hrxq;
	return ret;
}

static void
hrxq_put(struct ibex_hrxq *hrxq)
{
	if (--hrxq->references == 0)
		hrxq_destroy(hrxq);
}

/*
 * mlx4_ib resets a WQ when the last RSS QP that uses it is destroyed, without telling the WQ's
 * owner (bring_down_rss_rwqs() in mlx4/qp.c). Each WQ therefore gets a hash Rx queue of its own,
 * which lasts until the stop.
 */
int
ibex_flow_verbs_start(struct ibex_port *port)
{
	struct ibex_rss_conf rss = {.reta_size = 1};
	struct ibex_hrxq *hrxq;
	int ret = 0;

	if (port->dev->is_mlx5)
		return 0;
	for (; rss.reta[0] < port->data->nb_rx_queues && ret == 0; rss.reta[0]++)
		ret = hrxq_get(port, &rss, 0, false, &hrxq);
	return ret;
}

void
ibex_flow_verbs_stop(struct ibex_port *port)
{
	struct ibex_hrxq *hrxq = LIST_FIRST(&port->steering->verbs.hrxqs);

	for (struct ibex_hrxq *next; hrxq != NULL; hrxq = next) {
		next = LIST_NEXT(hrxq, next);
		hrxq_destroy(hrxq);
	}
}

static void
append_spec(struct flow_attr *flow, const void *spec, uint16_t size)
{
	memcpy((uint8_t *)flow + flow->attr.size, spec, size);
	flow->attr.size += size;
	flow->attr.num_of_specs++;
}

#define APPEND_SPEC(flow, name, ...) \
	append_spec(flow, &(struct name){.size = sizeof(struct name), __VA_ARGS__}, \
		    sizeof(struct name))

static struct ibv_flow_eth_filter
eth_filter(const struct ibex_match_fields *fields)
{
	struct ibv_flow_eth_filter eth = {.ether_type = fields->ether_type,
					  .vlan_tag = fields->vlan_tci};

	memcpy(eth.dst_mac, &fields->dst_mac, sizeof(eth.dst_mac));
	memcpy(eth.src_mac, &fields->src_mac, sizeof(eth.src_mac));
	return eth;
}

static struct ibv_flow_tcp_udp_filter
l4_filter(const struct ibex_match_fields *fields)
{
	return (struct ibv_flow_tcp_udp_filter){.dst_port = fields->dst_port,
						.src_port = fields->src_port};
}

static void
fill_ipv4_filter(struct ibv_flow_ipv4_ext_filter *ip, const struct ibex_match_fields *fields)
{
	ip->src_ip = fields->src_ip.v4;
	ip->dst_ip = fields->dst_ip.v4;
	ip->proto = fields->ip_protocol;
	ip->tos = fields->ip_tos;
}

static void
fill_ipv6_filter(struct ibv_flow_ipv6_filter *ip, const struct ibex_match_fields *fields)
{
	memcpy(ip->src_ip, fields->src_ip.v6, sizeof(ip->src_ip));
	memcpy(ip->dst_ip, fields->dst_ip.v6, sizeof(ip->dst_ip));
	ip->flow_label = fields->flow_label;
	ip->next_hdr = fields->ip_protocol;
	ip->traffic_class = fields->ip_tos;
}

/* `inner` is IBV_FLOW_SPEC_INNER or 0. */
static void
append_ip_spec(struct flow_attr *flow, const struct ibex_match_headers *headers, uint32_t inner)
{
	struct ibv_flow_spec spec;

	/* The IPv6 filter ends in padding, which must not reach the kernel as mask bits. */
	memset(&spec, 0, sizeof(spec));
	if (headers->ip_version == 4) {
		spec.hdr.type = IBV_FLOW_SPEC_IPV4_EXT | inner;
		spec.hdr.size = sizeof(spec.ipv4_ext);
		fill_ipv4_filter(&spec.ipv4_ext.val, &headers->value);
		fill_ipv4_filter(&spec.ipv4_ext.mask, &headers->mask);
	} else {
		spec.hdr.type = IBV_FLOW_SPEC_IPV6 | inner;
		spec.hdr.size = sizeof(spec.ipv6);
		fill_ipv6_filter(&spec.ipv6.val, &headers->value);
		fill_ipv6_filter(&spec.ipv6.mask, &headers->mask);
	}
	append_spec(flow, &spec, spec.hdr.size);
}

static void
append_header_specs(struct flow_attr *flow, const struct ibex_match_headers *headers,
		    uint32_t inner)
{
	const uint32_t l4_type =
		headers->l4_protocol == IPPROTO_TCP ? IBV_FLOW_SPEC_TCP : IBV_FLOW_SPEC_UDP;

	if (inner == 0 || ibex_match_has_eth_fields(headers))
		APPEND_SPEC(flow, ibv_flow_spec_eth, .type = IBV_FLOW_SPEC_ETH | inner,
			    .val = eth_filter(&headers->value), .mask = eth_filter(&headers->mask));
	if (headers->ip_version != 0)
		append_ip_spec(flow, headers, inner);
	if (headers->l4_protocol != 0)
		APPEND_SPEC(flow, ibv_flow_spec_tcp_udp, .type = l4_type | inner,
			    .val = l4_filter(&headers->value), .mask = l4_filter(&headers->mask));
}

static void
append_match_specs(struct flow_attr *flow, const struct ibex_match *match)
{
	append_header_specs(flow, &match->outer, 0);
	if (!match->vxlan)
		return;
	APPEND_SPEC(flow, ibv_flow_spec_tunnel, .type = IBV_FLOW_SPEC_VXLAN_TUNNEL,
		    .val.tunnel_id = match->outer.value.vni,
		    .mask.tunnel_id = match->outer.mask.vni);
	append_header_specs(flow, &match->inner, IBV_FLOW_SPEC_INNER);
}

/*
 * An adapter without masks matches only whole addresses. For "all frames" and "all multicast" it
 * has default flows, which receive what no other flow has taken (see ibv_create_flow(3)).
 */
static enum ibv_flow_attr_type
flow_type(const struct ibex_dev *dev, const struct ibex_match *match)
{
	const uint8_t first_byte = match->outer.mask.dst_mac.addr_bytes[0];

	if (!dev->has_flow_masks && first_byte == 0)
		return IBV_FLOW_ATTR_ALL_DEFAULT;
	if (!dev->has_flow_masks && first_byte == RTE_ETHER_GROUP_ADDR)
		return IBV_FLOW_ATTR_MC_DEFAULT;
	return IBV_FLOW_ATTR_NORMAL;
}

/* Returns NULL and sets errno on failure. */
static struct ibv_flow *
verbs_flow_create(const struct ibex_port *port, const struct ibex_rule *rule,
		  const struct ibex_rule_flow *expanded, struct ibv_qp *qp,
		  struct ibv_counters *counters)
{
	struct flow_attr flow = {
		.attr.type = flow_type(port->dev, &expanded->match),
		.attr.size = sizeof(flow.attr),
		.attr.priority = expanded->priority,
		.attr.port = port->port_num,
	};

	/*
	 * mlx5_ib ignores the priority of a flow whose first spec has a multicast address
	 * (flow_is_multicast_only() in mlx5/fs.c). An empty first spec avoids that, and the
	 * second one overwrites its fields.
	 */
	if (port->dev->is_mlx5 && ibex_match_is_multicast(&expanded->match))
		APPEND_SPEC(&flow, ibv_flow_spec_eth, .type = IBV_FLOW_SPEC_ETH);
	if (flow.attr.type == IBV_FLOW_ATTR_NORMAL)
		append_match_specs(&flow, &expanded->match);

	if (rule->rss->reta_size == 0 && port->dev->has_drop_action)
		APPEND_SPEC(&flow, ibv_flow_spec_action_drop, .type = IBV_FLOW_SPEC_ACTION_DROP);
	else if (rule->mark != IBEX_FLOW_TAG_NONE)
		APPEND_SPEC(&flow, ibv_flow_spec_action_tag, .type = IBV_FLOW_SPEC_ACTION_TAG,
			    .tag_id = rule->mark);
	if (counters != NULL)
		APPEND_SPEC(&flow, ibv_flow_spec_counter_action, .type = IBV_FLOW_SPEC_ACTION_COUNT,
			    .counters = counters);
	return ibv_create_flow(qp, &flow.attr);
}

static int
flow_add(struct ibex_port *port, const struct ibex_rule *rule,
	 const struct ibex_rule_flow *expanded, struct ibex_rule_handle *handle)
{
	static const struct ibex_rss_conf first_queue = {.reta_size = 1};
	const struct ibex_rss_conf *rss = rule->rss;
	const bool tunnel_offloads =
		expanded->match.vxlan ||
		(port->data->dev_conf.rxmode.offloads & IBEX_RX_TUNNEL_OFFLOADS &
		 ~ibex_rxq_ops(port)->software_offloads) != 0;
	struct mlx5dv_flow_matcher *matcher = NULL;
	struct ibex_hrxq *hrxq = NULL;
	struct ibv_flow *flow;
	int ret;

	/* Verbs attaches every flow to a QP. With a drop action, mlx5_ib does not use that QP. */
	if (rss->reta_size == 0 && port->dev->has_drop_action)
		rss = &first_queue;
	ret = hrxq_get(port, rss, expanded->hash_fields, tunnel_offloads, &hrxq);
	if (hrxq == NULL)
		return ret;
	if (expanded->match.untagged)
		flow = ibex_flow_dv_create(hrxq->qp, expanded, rule->alt_priority, &matcher);
	else
		flow = verbs_flow_create(port, rule, expanded, hrxq->qp, handle->counters);
	if (flow == NULL) {
		ret = PORT_ERROR(port, errno, "create a steering rule");
		hrxq_put(hrxq);
		return ret;
	}
	handle->flows[handle->nb_flows].flow = flow;
	handle->flows[handle->nb_flows].hrxq = hrxq;
	handle->flows[handle->nb_flows].matcher = matcher;
	handle->nb_flows++;
	return 0;
}

/* All flows of a rule share one counters object. */
static int
counters_create(struct ibex_port *port, struct ibex_rule_handle *handle)
{
	static const enum ibv_counter_description points[] = {IBV_COUNTER_PACKETS,
							      IBV_COUNTER_BYTES};
	int error = -ibmgmt_flow_counter_try(port->mgmt);

	/*
	 * If the firmware refuses the kernel a counter, mlx5_ib_flow_counters_set_data() keeps the
	 * error as a pointer, and Linux 6.12 oopses when the object is destroyed. So ask first.
	 */
	if (error != 0 && error != ENOTSUP)
		return PORT_ERROR(port, error, "create a flow counter");
	handle->counters =
		ibv_create_counters(port->dev->context, &(struct ibv_counters_init_attr){0});
	error = handle->counters == NULL ? errno : 0;
	for (size_t i = 0; i < RTE_DIM(points) && error == 0; i++)
		error = ibv_attach_counters_point_flow(
			handle->counters,
			&(struct ibv_counter_attach_attr){.counter_desc = points[i], .index = i},
			NULL);
	return error != 0 ? PORT_ERROR(port, error, "create a flow counter") : 0;
}

int
ibex_flow_verbs_read_count(const struct ibex_rule_handle *handle, struct ibex_flow_count *count)
{
	uint64_t values[2] = {0};
	int error = ibv_read_counters(handle->counters, values, RTE_DIM(values), 0);

	*count = (struct ibex_flow_count){.packets = values[0], .bytes = values[1]};
	return -error;
}

int
ibex_flow_verbs_install(struct ibex_port *port, const struct ibex_rule *rule,
			struct ibex_rule_handle *handle)
{
	struct ibex_rule_flow flows[IBEX_RULE_MAX_FLOWS];
	const unsigned int count = ibex_rule_expand(port->dev, rule, flows);
	int ret = rule->count ? counters_create(port, handle) : 0;

	for (unsigned int i = 0; i < count && ret == 0; i++)
		ret = flow_add(port, rule, &flows[i], handle);
	if (ret < 0)
		ibex_flow_verbs_remove(handle);
	return ret;
}

void
ibex_flow_verbs_remove(struct ibex_rule_handle *handle)
{
	while (handle->nb_flows > 0) {
		const unsigned int i = --handle->nb_flows;

		ibv_destroy_flow(handle->flows[i].flow);
		if (handle->flows[i].matcher != NULL)
			mlx5dv_destroy_flow_matcher(handle->flows[i].matcher);
		hrxq_put(handle->flows[i].hrxq);
	}
	if (handle->counters != NULL)
		ibv_destroy_counters(handle->counters);
	handle->counters = NULL;
}
