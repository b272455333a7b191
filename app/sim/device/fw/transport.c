/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The transport objects between the queues and the port: TISes, TIRs, and the RQTs of RSS. */

#include <stdlib.h>

#include "device/fw/firmware.h"

#define TISC(name) IFC_FIELD(create_tis_in, ctx.name)
/* Creating and modifying have the context at the same offset. */
#define TIRC(name) IFC_FIELD(create_tir_in, ctx.name)
#define RQTC(name) IFC_FIELD(create_rqt_in, rqt_context.name)

struct fw_rqt {
	struct fw_object object;
	struct ind_table hw;
	unsigned int max_size;
	struct queue *rqs[MAX_IND_TABLE_SIZE];
};

static enum status
create_tis(struct command *command, struct fw_object *object)
{
	const uint32_t underlay = command_get(command, TISC(underlay_qpn));
	struct fw_tis *tis = (struct fw_tis *)object;
	/* A program's SQ sends as the kernel's own QP, so look that one up as the kernel. */
	struct command kernel = {.firmware = command->firmware};

	tis->transport_domain = command_get(command, TISC(transport_domain));
	if (fw_use(command, object, &domain_class, tis->transport_domain) == NULL)
		return command->refusal;
	if (underlay == 0)
		return MLX5_CMD_STAT_OK;
	tis->underlay = fw_use(&kernel, object, &qp_class, underlay);
	if (tis->underlay == NULL || !tis->underlay->hw.is_underlay)
		return REFUSE(command, BAD_RES, "there is no underlay QP 0x%x", underlay);
	return MLX5_CMD_STAT_OK;
}

const struct fw_class tis_class = {"TIS", sizeof(struct fw_tis), MLX5_CMD_OP_CREATE_TIS,
				   MLX5_CMD_OP_DESTROY_TIS, .create = create_tis};

enum status
fw_query_tis(struct command *command)
{
	const struct fw_tis *tis = fw_find(command, &tis_class, command_get(command, IN_NUMBER));

	if (tis == NULL)
		return command->refusal;
	command_set(command, IFC_FIELD(query_tis_out, tis_context.transport_domain),
		    tis->transport_domain);
	return MLX5_CMD_STAT_OK;
}

static struct fw_rq *
rq_of(struct queue *queue)
{
	return (struct fw_rq *)((char *)queue - offsetof(struct fw_rq, hw));
}

static uint32_t
listed_rq(const struct command *command, unsigned int index)
{
	return command_get(command, field_within(field_item(RQTC(rq_num), 32, index),
						 IFC_FIELD(rq_num, rq_num)));
}

/* Nothing changes unless the whole list is good. */
static enum status
read_rq_list(struct command *command, struct fw_rqt *rqt)
{
	const unsigned int size = command_get(command, RQTC(rqt_actual_size));

	if (!is_power_of_two(size) || size > rqt->max_size)
		return REFUSE(command, BAD_PARAM, "this RQT holds a power of two, up to %u RQs",
			      rqt->max_size);
	for (unsigned int i = 0; i < size; i++)
		if (fw_find(command, &rq_class, listed_rq(command, i)) == NULL)
			return command->refusal;
	for (unsigned int i = 0; i < size; i++)
		if (fw_use(command, &rqt->object, &rq_class, listed_rq(command, i)) == NULL)
			return command->refusal;
	for (unsigned int i = 0; i < rqt->hw.size; i++)
		fw_forget(&rqt->object, rq_of(rqt->rqs[i]));
	for (unsigned int i = 0; i < size; i++) {
		struct fw_rq *rq = fw_lookup(command->firmware, &rq_class, listed_rq(command, i));

		rqt->rqs[i] = &rq->hw;
	}
	rqt->hw = (struct ind_table){size, rqt->rqs};
	return MLX5_CMD_STAT_OK;
}

static enum status
create_rqt(struct command *command, struct fw_object *object)
{
	struct fw_rqt *rqt = (struct fw_rqt *)object;

	rqt->max_size = command_get(command, RQTC(rqt_max_size));
	if (rqt->max_size > MAX_IND_TABLE_SIZE)
		return REFUSE(command, BAD_PARAM, "an RQT has up to %d entries",
			      MAX_IND_TABLE_SIZE);
	return read_rq_list(command, rqt);
}

const struct fw_class rqt_class = {"RQT", sizeof(struct fw_rqt), MLX5_CMD_OP_CREATE_RQT,
				   MLX5_CMD_OP_DESTROY_RQT, .create = create_rqt};

enum status
fw_modify_rqt(struct command *command)
{
	struct fw_rqt *rqt = fw_find(command, &rqt_class, command_get(command, IN_NUMBER));

	if (rqt == NULL)
		return command->refusal;
	return command_get(command, IFC_FIELD(modify_rqt_in, bitmask.rqn_list)) ?
		       read_rq_list(command, rqt) :
		       MLX5_CMD_STAT_OK;
}

/* Translate a selector to enum ibv_rx_hash_fields. */
static uint64_t
hash_fields(const struct command *command, struct field selector)
{
#define SELECTOR(name) \
	command_get(command, field_within(selector, IFC_FIELD(rx_hash_field_select, name)))
	const bool v4 = SELECTOR(l3_prot_type) == MLX5_L3_PROT_TYPE_IPV4;
	const bool tcp = SELECTOR(l4_prot_type) == MLX5_L4_PROT_TYPE_TCP;
	const uint32_t selected = SELECTOR(selected_fields);
	uint64_t fields = 0;

	if (selected & MLX5_HASH_FIELD_SEL_SRC_IP)
		fields |= v4 ? IBV_RX_HASH_SRC_IPV4 : IBV_RX_HASH_SRC_IPV6;
	if (selected & MLX5_HASH_FIELD_SEL_DST_IP)
		fields |= v4 ? IBV_RX_HASH_DST_IPV4 : IBV_RX_HASH_DST_IPV6;
	if (selected & MLX5_HASH_FIELD_SEL_L4_SPORT)
		fields |= tcp ? IBV_RX_HASH_SRC_PORT_TCP : IBV_RX_HASH_SRC_PORT_UDP;
	if (selected & MLX5_HASH_FIELD_SEL_L4_DPORT)
		fields |= tcp ? IBV_RX_HASH_DST_PORT_TCP : IBV_RX_HASH_DST_PORT_UDP;
	return fields;
}

static enum status
read_hash(struct command *command, struct qp *tir)
{
	const unsigned int function = command_get(command, TIRC(rx_hash_fn));
	const uint64_t inner = hash_fields(command, TIRC(rx_hash_field_selector_inner));
	const uint64_t fields = inner != 0 ?
					inner | IBV_RX_HASH_INNER :
					hash_fields(command, TIRC(rx_hash_field_selector_outer));

	if (fields != 0 && function == MLX5_RX_HASH_FN_INVERTED_XOR8)
		return NOT_MODELLED(command, "the XOR hash");
	tir->hash_fields = function == MLX5_RX_HASH_FN_TOEPLITZ ? fields : 0;
	tir->symmetric_hash = command_get(command, TIRC(rx_hash_symmetric));
	command_read(command, TIRC(rx_hash_toeplitz_key), tir->hash_key, sizeof(tir->hash_key));
	return MLX5_CMD_STAT_OK;
}

/* Despite the field's name, Linux sets its bits to allow loopback: see mlx5e_refresh_tirs(). */
static void
read_self_loopback(const struct command *command, struct qp *tir)
{
	const unsigned int bits = command_get(command, TIRC(self_lb_block));

	tir->self_loopback =
		(bits & MLX5_TIRC_SELF_LB_BLOCK_BLOCK_UNICAST ? SELF_LB_UNICAST : 0) |
		(bits & MLX5_TIRC_SELF_LB_BLOCK_BLOCK_MULTICAST ? SELF_LB_MULTICAST : 0);
}

static enum status
use_queues(struct command *command, struct fw_qp *tir)
{
	struct fw_rqt *rqt;
	struct fw_rq *rq;

	if (command_get(command, TIRC(disp_type)) == MLX5_TIRC_DISP_TYPE_INDIRECT) {
		rqt = fw_use(command, &tir->object, &rqt_class,
			     command_get(command, TIRC(indirect_table)));
		if (rqt == NULL)
			return command->refusal;
		tir->hw.table = &rqt->hw;
		return MLX5_CMD_STAT_OK;
	}
	rq = fw_use(command, &tir->object, &rq_class, command_get(command, TIRC(inline_rqn)));
	if (rq == NULL)
		return command->refusal;
	tir->direct_rq = &rq->hw;
	tir->direct = (struct ind_table){1, &tir->direct_rq};
	tir->hw.table = &tir->direct;
	return MLX5_CMD_STAT_OK;
}

static enum status
create_tir(struct command *command, struct fw_object *object)
{
	struct fw_qp *tir = (struct fw_qp *)object;

	if (command_get(command, TIRC(packet_merge_mask)) != 0)
		return NOT_MODELLED(command, "LRO");
	tir->hw.transport_domain = command_get(command, TIRC(transport_domain));
	/* net_mlx5 makes the TIR of its drop queue before it has chosen a domain. */
	if ((tir->hw.transport_domain != 0 &&
	     fw_use(command, object, &domain_class, tir->hw.transport_domain) == NULL) ||
	    use_queues(command, tir) != MLX5_CMD_STAT_OK ||
	    read_hash(command, &tir->hw) != MLX5_CMD_STAT_OK)
		return command->refusal;
	if (!qp_init(&tir->hw, object->firmware->context))
		return REFUSE(command, LIM, "no queue number is left");
	object->number = tir->hw.number;
	tir->hw.type = IBV_QPT_RAW_PACKET;
	tir->hw.tunnel_offloads = command_get(command, TIRC(tunneled_offload_en));
	read_self_loopback(command, &tir->hw);
	return MLX5_CMD_STAT_OK;
}

static void
release_tir(struct fw_object *object)
{
	qp_fini(&((struct fw_qp *)object)->hw);
}

const struct fw_class tir_class = {
	"TIR",	    sizeof(struct fw_qp),  MLX5_CMD_OP_CREATE_TIR, MLX5_CMD_OP_DESTROY_TIR,
	create_tir, .release = release_tir};

enum status
fw_modify_tir(struct command *command)
{
	struct fw_qp *tir = fw_find(command, &tir_class, command_get(command, IN_NUMBER));

	if (tir == NULL)
		return command->refusal;
	if (command_get(command, IFC_FIELD(modify_tir_in, bitmask.packet_merge)) &&
	    command_get(command, TIRC(packet_merge_mask)) != 0)
		return NOT_MODELLED(command, "LRO");
	if (command_get(command, IFC_FIELD(modify_tir_in, bitmask.hash)) &&
	    read_hash(command, &tir->hw) != MLX5_CMD_STAT_OK)
		return command->refusal;
	if (command_get(command, IFC_FIELD(modify_tir_in, bitmask.self_lb_en)))
		read_self_loopback(command, &tir->hw);
	return MLX5_CMD_STAT_OK;
}
