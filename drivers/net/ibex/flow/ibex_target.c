/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <stdlib.h>

#include <infiniband/mlx5dv.h>

#include "eth/eth.h"
#include "port/ibex_raw.h"

static void
target_destroy(struct ibex_target *target)
{
	if (target->qp != NULL)
		ibv_destroy_qp(target->qp);
	if (target->table != NULL)
		ibv_destroy_rwq_ind_table(target->table);
	if (target->cq != NULL)
		ibv_destroy_cq(target->cq);
	LIST_REMOVE(target, next);
	free(target);
}

/* mlx4 has no drop action, but a QP that was never started takes packets nowhere. */
static int
sink_create(struct ibex_port *port, struct ibex_target *target)
{
	struct ibv_qp_init_attr attr = {.qp_type = IBV_QPT_RAW_PACKET};

	target->cq = ibv_create_cq(port->dev->context, 1, NULL, NULL, 0);
	attr.send_cq = target->cq;
	attr.recv_cq = target->cq;
	if (target->cq != NULL)
		target->qp = ibv_create_qp(port->dev->pd, &attr);
	return target->qp == NULL ? PORT_ERROR(port, errno, "create a queue that drops") : 0;
}

static int
table_create(struct ibex_port *port, struct ibex_target *target)
{
	struct ibv_wq *wqs[IBEX_RSS_MAX_TABLE_SIZE];
	struct ibv_rwq_ind_table_init_attr attr = {
		.log_ind_tbl_size = rte_log2_u32(target->spread.size),
		.ind_tbl = wqs,
	};

	for (uint16_t i = 0; i < target->spread.size; i++) {
		const struct ibex_rxq *rxq = port->data->rx_queues[target->spread.table[i]];

		wqs[i] = rxq->wq;
	}
	target->table = ibv_create_rwq_ind_table(port->dev->context, &attr);
	return target->table == NULL ? PORT_ERROR(port, errno, "create an RSS table") : 0;
}

static int
qp_create(struct ibex_port *port, struct ibex_target *target)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
		.pd = port->dev->pd,
		.rwq_ind_tbl = target->table,
		.rx_hash_conf.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ,
		.rx_hash_conf.rx_hash_key_len = sizeof(target->spread.key),
		.rx_hash_conf.rx_hash_key = target->spread.key,
		.rx_hash_conf.rx_hash_fields_mask = target->fields,
	};
	struct mlx5dv_qp_init_attr extras = {.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS};

	if (target->tunnels)
		extras.create_flags |= MLX5DV_QP_CREATE_TUNNEL_OFFLOADS;
	if (port->data->dev_conf.lpbk_mode != 0)
		extras.create_flags |= MLX5DV_QP_CREATE_TIR_ALLOW_SELF_LOOPBACK_UC |
				       MLX5DV_QP_CREATE_TIR_ALLOW_SELF_LOOPBACK_MC;
	target->qp = port->dev->is_mlx5 ? mlx5dv_create_qp(port->dev->context, &attr, &extras) :
					  ibv_create_qp_ex(port->dev->context, &attr);
	if (target->qp == NULL)
		return PORT_ERROR(port, errno, "create a raw packet queue");
	/* On mlx5 such a QP has no states. */
	return port->dev->is_mlx5 ? 0 : ibex_raw_qp_move_to(port, target->qp, IBV_QPS_RTR);
}

static bool
target_serves(const struct ibex_target *target, const struct ibex_spread *spread, uint16_t size)
{
	return target->spread.size == size &&
	       memcmp(target->spread.table, spread->table, size * sizeof(*spread->table)) == 0 &&
	       (target->fields == 0 ||
		memcmp(target->spread.key, spread->key, sizeof(spread->key)) == 0);
}

int
ibex_target_get(struct ibex_port *port, const struct ibex_spread *spread, uint64_t fields,
		bool tunnels, struct ibex_target **found)
{
	uint16_t size = ibex_spread_reach(spread, fields);
	struct ibex_target *target;
	int ret;

	LIST_FOREACH(target, &ibex_eth_of(port)->targets, next)
		if (target->fields == fields && target->tunnels == tunnels &&
		    target_serves(target, spread, size)) {
			target->users++;
			*found = target;
			return 0;
		}

	target = malloc(sizeof(*target));
	if (target == NULL)
		return PORT_ERROR(port, ENOMEM, "create a raw packet queue");
	*target = (struct ibex_target){
		.users = 1, .fields = fields, .tunnels = tunnels, .spread = *spread};
	target->spread.size = size;
	LIST_INSERT_HEAD(&ibex_eth_of(port)->targets, target, next);
	ret = size == 0 ? sink_create(port, target) : table_create(port, target);
	if (ret == 0 && size != 0)
		ret = qp_create(port, target);
	if (ret < 0)
		target_destroy(target);
	else
		*found = target;
	return ret;
}

void
ibex_target_put(struct ibex_target *target)
{
	if (--target->users == 0)
		target_destroy(target);
}

/* mlx4_ib resets a WQ behind its owner's back when its last QP goes, so each WQ keeps one. */
int
ibex_targets_start(struct ibex_port *port)
{
	struct ibex_spread spread = {.size = 1};
	struct ibex_target *target;
	int ret = 0;

	if (port->dev->is_mlx5)
		return 0;
	for (; spread.table[0] < port->data->nb_rx_queues && ret == 0; spread.table[0]++)
		ret = ibex_target_get(port, &spread, 0, false, &target);
	return ret;
}

void
ibex_targets_stop(struct ibex_port *port)
{
	struct ibex_target *following;

	for (struct ibex_target *target = LIST_FIRST(&ibex_eth_of(port)->targets); target != NULL;
	     target = following) {
		following = LIST_NEXT(target, next);
		target_destroy(target);
	}
}
