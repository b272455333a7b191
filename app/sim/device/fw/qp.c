/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The commands for queue pairs: UD, QP0 and QP1, the kernel's UMR QP, and multicast groups. */

#include "device/fw/firmware.h"

#define QPC(name) IFC_FIELD(create_qp_in, qpc.name)
/* Every transition has the layout of the first. */
#define WANTED(name) IFC_FIELD(rst2init_qp_in, qpc.name)
#define OUT_QPC(name) IFC_FIELD(query_qp_out, qpc.name)

#define ANY_STATE IBV_QPS_UNKNOWN
/* The values of ulp_stateless_offload_mode, from mlx5_ib's qp.c and mlx5_core's ipoib.c. */
#define IPOIB_BASIC 1
#define IPOIB_UNDERLAY 2

static struct cq *
use_cq(struct command *command, struct fw_qp *qp, struct field number)
{
	struct fw_cq *cq = fw_use(command, &qp->object, &cq_class, command_get(command, number));

	return cq != NULL ? &cq->hw : NULL;
}

static enum status
read_receive_queue(struct command *command, struct fw_qp *qp)
{
	const unsigned int type = command_get(command, QPC(rq_type));
	struct queue *rq = &qp->hw.rq;

	if (type == MLX5_ZERO_LEN_RQ)
		return MLX5_CMD_STAT_OK;
	if (type == MLX5_SRQ_RQ) {
		struct fw_rmp *rmp = fw_use(command, &qp->object, &rmp_class,
					    command_get(command, QPC(srqn_rmpn_xrqn)));

		if (rmp == NULL)
			return command->refusal;
		rq->srq = &rmp->hw;
	} else {
		rq->entries = 1u << command_get(command, QPC(log_rq_size));
		rq->entry_bytes = WQE_SEGMENT_BYTES << command_get(command, QPC(log_rq_stride));
		rq->has_signatures = command_get(command, QPC(wq_signature));
	}
	if (rq->entry_bytes > MAX_RECEIVE_WQE_BYTES)
		return REFUSE(command, BAD_PARAM, "a receive WQE has up to %d bytes",
			      MAX_RECEIVE_WQE_BYTES);
	rq->cq = use_cq(command, qp, QPC(cqn_rcv));
	return rq->cq != NULL ? MLX5_CMD_STAT_OK : command->refusal;
}

static enum status
read_send_queue(struct command *command, struct fw_qp *qp)
{
	struct fw_uar *uar;

	if (command_get(command, QPC(no_sq)))
		return MLX5_CMD_STAT_OK;
	qp->hw.sq.entries = 1u << command_get(command, QPC(log_sq_size));
	qp->hw.sq.entry_bytes = MLX5_SEND_WQE_BB;
	qp->hw.sq.cq = use_cq(command, qp, QPC(cqn_snd));
	uar = fw_use(command, &qp->object, &uar_class, command_get(command, QPC(uar_page)));
	if (qp->hw.sq.cq == NULL || uar == NULL)
		return command->refusal;
	qp->hw.uar = &uar->hw;
	return MLX5_CMD_STAT_OK;
}

/* One buffer holds the receive queue and then the send queue. */
static enum status
read_queues(struct command *command, struct fw_qp *qp)
{
	struct queue *sq = &qp->hw.sq, *rq = &qp->hw.rq;
	struct ring_place place = {
		.pas = IFC_FIELD(create_qp_in, pas),
		.log_page_size = command_get(command, QPC(log_page_size)),
		.page_offset = command_get(command, QPC(page_offset)),
		.dbrec_address = command_get(command, QPC(dbr_addr)),
	};
	uint32_t *dbrec;

	if (command_get(command, IFC_FIELD(create_qp_in, wq_umem_valid)))
		return NOT_MODELLED(command, "queue pairs through DEVX");
	if (pd_use(command, &qp->object, command_get(command, QPC(pd)), &qp->pd) !=
		    MLX5_CMD_STAT_OK ||
	    read_receive_queue(command, qp) != MLX5_CMD_STAT_OK ||
	    read_send_queue(command, qp) != MLX5_CMD_STAT_OK)
		return command->refusal;
	place.bytes = rq->entries * rq->entry_bytes + sq->entries * sq->entry_bytes;
	if (ring_locate(command, &qp->object, &place, &rq->ring, &dbrec) != MLX5_CMD_STAT_OK)
		return command->refusal;
	sq->ring = rq->ring;
	sq->ring.start += (uint64_t)rq->entries * rq->entry_bytes;
	sq->dbrec = dbrec + MLX5_SND_DBR;
	rq->dbrec = dbrec + MLX5_RCV_DBR;
	sq->user_index = rq->user_index = command_get(command, QPC(user_index));
	sq->belongs_to_kernel = rq->belongs_to_kernel = command->uid == 0;
	return MLX5_CMD_STAT_OK;
}

static enum status
check_service(struct command *command, unsigned int type)
{
	if (type != MLX5_QPC_ST_UD && type != MLX5_QPC_ST_QP0 && type != MLX5_QPC_ST_QP1 &&
	    type != MLX5_QPC_ST_REG_UMR)
		return NOT_MODELLED(command, "connected queue pairs (RC, UC, XRC and DC)");
	if (command->uid != 0 && type != MLX5_QPC_ST_UD)
		return REFUSE(command, BAD_PARAM,
			      "QP0, QP1 and the UMR queue pair are the kernel's");
	if (command->uid != 0 && !command->device->model.infiniband)
		return NOT_MODELLED(command, "RoCE queue pairs");
	return MLX5_CMD_STAT_OK;
}

static enum status
create_qp(struct command *command, struct fw_object *object)
{
	const unsigned int offloads = command_get(command, QPC(ulp_stateless_offload_mode));
	const unsigned int type = command_get(command, QPC(st));
	struct fw_qp *qp = (struct fw_qp *)object;

	if (check_service(command, type) != MLX5_CMD_STAT_OK ||
	    (offloads != IPOIB_UNDERLAY && read_queues(command, qp) != MLX5_CMD_STAT_OK))
		return command->refusal;
	if (!qp_init(&qp->hw, object->firmware->context))
		return REFUSE(command, LIM, "no queue number is left");
	object->number = qp->hw.number;
	qp->service_type = type;
	qp->hw.type = IBV_QPT_UD;
	qp->hw.execute = type == MLX5_QPC_ST_REG_UMR ? umr_execute : NULL;
	qp->hw.blocks_multicast_loopback = command_get(command, QPC(block_lb_mc));
	qp->hw.is_underlay = offloads == IPOIB_UNDERLAY;
	qp->hw.has_ipoib_offloads = offloads == IPOIB_UNDERLAY || offloads == IPOIB_BASIC;
	qp->hw.receives_mads = type == MLX5_QPC_ST_QP0 || type == MLX5_QPC_ST_QP1;
	if (qp->hw.receives_mads) {
		qp->hw.source_qpn = type == MLX5_QPC_ST_QP1;
		object->firmware->mad_qps[qp->hw.source_qpn] = &qp->hw;
	}
	qp_add_queues(&qp->hw, qp->pd != NULL ? &qp->pd->hw : NULL, object);
	return MLX5_CMD_STAT_OK;
}

static void
release_qp(struct fw_object *object)
{
	struct qp *qp = &((struct fw_qp *)object)->hw;

	if (qp->receives_mads)
		object->firmware->mad_qps[qp->source_qpn] = NULL;
	qp_fini(qp);
}

const struct fw_class qp_class = {
	"QP",	   sizeof(struct fw_qp), MLX5_CMD_OP_CREATE_QP, MLX5_CMD_OP_DESTROY_QP,
	create_qp, .release = release_qp};

/* The UMR QP gets its PD only here: see __mlx5_ib_modify_qp(). */
static enum status
leave_reset(struct command *command, struct fw_qp *qp)
{
	const uint32_t source_qpn = command_get(command, WANTED(deth_sqpn));
	struct fw_pd *pd;

	if (source_qpn != 0 && command->uid == 0 && !qp->hw.receives_mads)
		qp->hw.source_qpn = source_qpn;
	if (qp->hw.is_underlay)
		return MLX5_CMD_STAT_OK;
	pd = fw_use(command, &qp->object, &pd_class, command_get(command, WANTED(pd)));
	if (pd == NULL)
		return command->refusal;
	fw_forget(&qp->object, qp->pd);
	qp->pd = pd;
	qp->hw.sq.pd = qp->hw.rq.pd = &pd->hw;
	return counter_set_use(command, &qp->object, &qp->counter_set, &qp->hw.rq,
			       command_get(command, WANTED(counter_set_id)));
}

static enum status
set_attributes(struct command *command, struct fw_qp *qp, enum opcode opcode)
{
	const uint32_t given =
		opcode == MLX5_CMD_OP_RST2INIT_QP ?
			MLX5_QP_OPTPAR_PKEY_INDEX | MLX5_QP_OPTPAR_Q_KEY :
			command_get(command, IFC_FIELD(rst2init_qp_in, opt_param_mask));
	const unsigned int pkey_index =
		command_get(command, WANTED(primary_address_path.pkey_index));

	if ((given & MLX5_QP_OPTPAR_PKEY_INDEX) && pkey_index >= PORT_PKEYS)
		return REFUSE(command, BAD_PARAM, "P_Key indexes end at %d", PORT_PKEYS - 1);
	if (opcode == MLX5_CMD_OP_RST2INIT_QP && leave_reset(command, qp) != MLX5_CMD_STAT_OK)
		return command->refusal;
	if (given & MLX5_QP_OPTPAR_PKEY_INDEX)
		qp->hw.pkey_index = pkey_index;
	if (given & MLX5_QP_OPTPAR_Q_KEY)
		qp->hw.qkey = command_get(command, WANTED(q_key));
	if (opcode == MLX5_CMD_OP_RTR2RTS_QP)
		qp->hw.psn = command_get(command, WANTED(next_send_psn));
	return MLX5_CMD_STAT_OK;
}

enum status
fw_modify_qp(struct command *command)
{
	static const struct transition {
		enum opcode opcode;
		enum ibv_qp_state from;
		enum ibv_qp_state to;
	} transitions[] = {
		{MLX5_CMD_OP_RST2INIT_QP, IBV_QPS_RESET, IBV_QPS_INIT},
		{MLX5_CMD_OP_INIT2INIT_QP, IBV_QPS_INIT, IBV_QPS_INIT},
		{MLX5_CMD_OP_INIT2RTR_QP, IBV_QPS_INIT, IBV_QPS_RTR},
		{MLX5_CMD_OP_RTR2RTS_QP, IBV_QPS_RTR, IBV_QPS_RTS},
		{MLX5_CMD_OP_RTS2RTS_QP, IBV_QPS_RTS, IBV_QPS_RTS},
		{MLX5_CMD_OP_SQERR2RTS_QP, IBV_QPS_SQE, IBV_QPS_RTS},
		{MLX5_CMD_OP_2ERR_QP, ANY_STATE, IBV_QPS_ERR},
		{MLX5_CMD_OP_2RST_QP, ANY_STATE, IBV_QPS_RESET},
	};
	struct fw_qp *qp = fw_find(command, &qp_class, command_get(command, IN_NUMBER));
	const enum opcode opcode = command_get(command, IN_OPCODE);
	const struct transition *step = transitions;

	if (qp == NULL)
		return command->refusal;
	while (step->opcode != opcode)
		step++;
	if (step->from != ANY_STATE && step->from != qp_actual_state(&qp->hw))
		return REFUSE(command, BAD_QP_STATE, "QP 0x%x is in %s, not in %s", qp->hw.number,
			      qp_state_names[qp_actual_state(&qp->hw)], qp_state_names[step->from]);
	if (step->from != ANY_STATE && set_attributes(command, qp, opcode) != MLX5_CMD_STAT_OK)
		return command->refusal;
	qp_set_state(&qp->hw, step->to);
	return MLX5_CMD_STAT_OK;
}

enum status
fw_query_qp(struct command *command)
{
	static const uint8_t states[] = {
		[IBV_QPS_RESET] = MLX5_QPC_STATE_RST, [IBV_QPS_INIT] = MLX5_QPC_STATE_INIT,
		[IBV_QPS_RTR] = MLX5_QPC_STATE_RTR,   [IBV_QPS_RTS] = MLX5_QPC_STATE_RTS,
		[IBV_QPS_SQE] = MLX5_QPC_STATE_SQER,  [IBV_QPS_ERR] = MLX5_QPC_STATE_ERR,
	};
	const struct fw_qp *qp = fw_find(command, &qp_class, command_get(command, IN_NUMBER));

	if (qp == NULL)
		return command->refusal;
	command_set(command, OUT_QPC(state), states[qp_actual_state(&qp->hw)]);
	command_set(command, OUT_QPC(st), qp->service_type);
	command_set(command, OUT_QPC(mtu), IBV_MTU_4096);
	command_set(command, OUT_QPC(q_key), qp->hw.qkey);
	command_set(command, OUT_QPC(next_send_psn), qp->hw.psn);
	command_set(command, OUT_QPC(primary_address_path.pkey_index), qp->hw.pkey_index);
	command_set(command, OUT_QPC(primary_address_path.vhca_port_num), 1);
	return MLX5_CMD_STAT_OK;
}

/*
 * An attachment is a rule of the port, as in the stand-in kernel's multicast.c. Returns its index,
 * or rule_count. Attaching and detaching have the same layout.
 */
static unsigned int
find_attachment(const struct command *command, struct lab_rule *rule)
{
	const struct lab_device *device = command->device;
	uint8_t *mgid = rule->outer.value.dst_ip;
	unsigned int at = 0;

	rule->qpn = command_get(command, IN_NUMBER);
	command_read(command, IFC_FIELD(attach_to_mcg_in, multicast_gid), mgid,
		     sizeof(union ibv_gid));
	while (at < device->rule_count &&
	       (device->rules[at].qpn != rule->qpn ||
		memcmp(device->rules[at].outer.value.dst_ip, mgid, sizeof(union ibv_gid)) != 0))
		at++;
	return at;
}

enum status
fw_attach_to_mcg(struct command *command)
{
	struct fw_object *qp = fw_find(command, &qp_class, command_get(command, IN_NUMBER));
	struct lab_rule rule = {0};

	if (qp == NULL)
		return command->refusal;
	if (find_attachment(command, &rule) < command->device->rule_count)
		return MLX5_CMD_STAT_OK;
	if (!lab_insert_rule(command->device, command->device->rule_count, &rule))
		return REFUSE(command, LIM, "a function holds %d multicast attachments", LAB_RULES);
	qp->users++;
	return MLX5_CMD_STAT_OK;
}

enum status
fw_detach_from_mcg(struct command *command)
{
	struct fw_object *qp = fw_find(command, &qp_class, command_get(command, IN_NUMBER));
	struct lab_rule rule = {0};
	const unsigned int at = find_attachment(command, &rule);

	if (qp == NULL)
		return command->refusal;
	if (at == command->device->rule_count)
		return REFUSE(command, BAD_RES, "QP 0x%x is not attached to that group", rule.qpn);
	lab_remove_rule(command->device, at);
	qp->users--;
	return MLX5_CMD_STAT_OK;
}
