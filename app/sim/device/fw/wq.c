/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The commands for work queues that stand alone: SQs, RQs, and RMPs, which are shared RQs. */

#include "device/fw/firmware.h"

#define SQC(name) IFC_FIELD(create_sq_in, ctx.name)
#define RQC(name) IFC_FIELD(create_rq_in, ctx.name)
/* The three kinds have their wq at the same offset, and SQs and RQs their states too. */
#define WQ(name) IFC_FIELD(create_rq_in, ctx.wq.name)
#define IN_STATE IFC_FIELD(modify_rq_in, rq_state)
#define WANTED(name) IFC_FIELD(modify_rq_in, ctx.name)
/* A field of the RMP's context if `shared` is set, and of the RQ's otherwise. */
#define CONTEXT(path) \
	(shared ? IFC_FIELD(query_rmp_out, rmp_context.path) : \
		  IFC_FIELD(query_rq_out, rq_context.path))

#define PAGE_OFFSET_UNIT (PAGE_BYTES / 64)

static const uint8_t states[] = {
	[QUEUE_RESET] = MLX5_RQC_STATE_RST,
	[QUEUE_READY] = MLX5_RQC_STATE_RDY,
	[QUEUE_ERROR] = MLX5_RQC_STATE_ERR,
};
static const char *const state_names[] = {"RST", "RDY", "ERR"};

static enum status
read_ring(struct command *command, struct fw_object *object, struct queue *queue,
	  unsigned int wq_type)
{
	const unsigned int log_stride = command_get(command, WQ(log_wq_stride));
	const unsigned int log_size = command_get(command, WQ(log_wq_sz));
	const struct ring_place place = {
		.bytes = UINT64_C(1) << (log_size + log_stride),
		.pas = WQ(pas),
		.log_page_size = command_get(command, WQ(log_wq_pg_sz)),
		.page_offset = command_get(command, WQ(page_offset)),
		.in_umem = command_get(command, WQ(wq_umem_valid)),
		.umem = command_get(command, WQ(wq_umem_id)),
		.umem_offset = command_get(command, WQ(wq_umem_offset)),
		.dbrec_address = command_get(command, WQ(dbr_addr)),
		.dbrec_in_umem = command_get(command, WQ(dbr_umem_valid)),
		.dbrec_umem = command_get(command, WQ(dbr_umem_id)),
	};
	struct fw_pd *pd;

	if (pd_use(command, object, command_get(command, WQ(pd)), &pd) != MLX5_CMD_STAT_OK)
		return command->refusal;
	if (command_get(command, WQ(wq_type)) != wq_type)
		return NOT_MODELLED(command, "striding queues, linked RQs and cyclic RMPs");
	if (log_size > (unsigned int)LOG2(MAX_QUEUE_ENTRIES) ||
	    1 << log_stride < WQE_SEGMENT_BYTES || 1 << log_stride > MAX_RECEIVE_WQE_BYTES)
		return REFUSE(command, BAD_PARAM, "a queue has up to %d WQEs of %d to %d bytes",
			      MAX_QUEUE_ENTRIES, WQE_SEGMENT_BYTES, MAX_RECEIVE_WQE_BYTES);
	queue->pd = pd != NULL ? &pd->hw : NULL;
	queue->entries = 1u << log_size;
	queue->entry_bytes = 1u << log_stride;
	queue->has_signatures = command_get(command, WQ(wq_signature));
	return ring_locate(command, object, &place, &queue->ring, &queue->dbrec);
}

/* The command names the state that its sender believes the queue to be in, and that must be true.
 */
static enum status
read_transition(struct command *command, const struct queue *queue, enum queue_state *to)
{
	const uint8_t *wanted = memchr(states, command_get(command, WANTED(state)), sizeof(states));

	if (wanted == NULL)
		return REFUSE(command, BAD_PARAM, "there is no such state");
	*to = wanted - states;
	if (command_get(command, IN_STATE) != states[queue->state])
		return REFUSE(command, BAD_RES_STATE,
			      "queue 0x%x is in %s, which the kernel learns only by a query",
			      queue->number, state_names[queue->state]);
	if ((queue->state == QUEUE_ERROR && *to == QUEUE_READY) ||
	    (queue->state == QUEUE_RESET && *to == QUEUE_ERROR && queue->receives))
		return REFUSE(command, BAD_RES_STATE, "queue 0x%x cannot go from %s to %s",
			      queue->number, state_names[queue->state], state_names[*to]);
	return MLX5_CMD_STAT_OK;
}

static struct wqe_status
refuse_wqe(struct gather *gather)
{
	(void)gather;
	return WQE_ERROR(LOCAL_QP_OP_ERR, "not modelled: WQEs but NOPs on an SQ that cannot send");
}

/* mlx5_core has SQs without a TIS, for NOPs that only raise an interrupt. */
static enum status
use_tis(struct command *command, struct fw_qp *sq)
{
	const struct fw_tis *tis;

	sq->hw.type = IBV_QPT_RAW_PACKET;
	sq->hw.execute = refuse_wqe;
	if (command_get(command, SQC(tis_lst_sz)) == 0)
		return MLX5_CMD_STAT_OK;
	tis = fw_use(command, &sq->object, &tis_class, command_get(command, SQC(tis_num_0)));
	if (tis == NULL)
		return command->refusal;
	sq->hw.transport_domain = tis->transport_domain;
	if (tis->underlay != NULL) {
		sq->hw.type = IBV_QPT_UD;
		sq->hw.underlay = &tis->underlay->hw;
		sq->hw.has_ipoib_offloads = true;
	}
	if (tis->underlay != NULL || !command->device->model.infiniband)
		sq->hw.execute = NULL;
	return MLX5_CMD_STAT_OK;
}

static enum status
create_sq(struct command *command, struct fw_object *object)
{
	struct fw_qp *sq = (struct fw_qp *)object;
	struct fw_cq *cq = fw_use(command, object, &cq_class, command_get(command, SQC(cqn)));
	struct fw_uar *uar =
		fw_use(command, object, &uar_class, command_get(command, WQ(uar_page)));
	struct queue *queue = &sq->hw.sq;

	if (command_get(command, SQC(hairpin)))
		return NOT_MODELLED(command, "hairpin queues");
	if (command_get(command, SQC(state)) != MLX5_RQC_STATE_RST)
		return REFUSE(command, BAD_PARAM, "a queue is created in RST");
	if (cq == NULL || uar == NULL || use_tis(command, sq) != MLX5_CMD_STAT_OK ||
	    read_ring(command, object, queue, MLX5_WQ_TYPE_CYCLIC) != MLX5_CMD_STAT_OK)
		return command->refusal;
	if (queue->entry_bytes != MLX5_SEND_WQE_BB)
		return REFUSE(command, BAD_PARAM, "an SQ has entries of %d bytes",
			      MLX5_SEND_WQE_BB);
	if (!qp_init(&sq->hw, object->firmware->context))
		return REFUSE(command, LIM, "no queue number is left");
	object->number = sq->hw.number;
	queue->dbrec += MLX5_SND_DBR;
	queue->cq = &cq->hw;
	queue->user_index = command_get(command, SQC(user_index));
	queue->belongs_to_kernel = command->uid == 0;
	sq->hw.uar = &uar->hw;
	qp_add_queues(&sq->hw, queue->pd, fw_event_owner(object));
	return MLX5_CMD_STAT_OK;
}

static void
release_sq(struct fw_object *object)
{
	qp_fini(&((struct fw_qp *)object)->hw);
}

const struct fw_class sq_class = {
	"SQ",	   sizeof(struct fw_qp), MLX5_CMD_OP_CREATE_SQ, MLX5_CMD_OP_DESTROY_SQ,
	create_sq, .release = release_sq};

enum status
fw_modify_sq(struct command *command)
{
	static const enum ibv_qp_state qp_states[] = {[QUEUE_RESET] = IBV_QPS_RESET,
						      [QUEUE_READY] = IBV_QPS_RTS,
						      [QUEUE_ERROR] = IBV_QPS_ERR};
	struct fw_qp *sq = fw_find(command, &sq_class, command_get(command, IN_NUMBER));
	enum queue_state to = QUEUE_RESET;

	if (sq == NULL || read_transition(command, &sq->hw.sq, &to) != MLX5_CMD_STAT_OK)
		return command->refusal;
	if (command_get(command, IFC_FIELD(modify_rq_in, modify_bitmask)) != 0)
		return NOT_MODELLED(command, "rate limits of an SQ");
	qp_set_state(&sq->hw, qp_states[to]);
	return MLX5_CMD_STAT_OK;
}

enum status
fw_query_sq(struct command *command)
{
	const struct fw_qp *sq = fw_find(command, &sq_class, command_get(command, IN_NUMBER));

	if (sq == NULL)
		return command->refusal;
	command_set(command, IFC_FIELD(query_sq_out, sq_context.state), states[sq->hw.sq.state]);
	return MLX5_CMD_STAT_OK;
}

static enum status
create_rq(struct command *command, struct fw_object *object)
{
	struct fw_rq *rq = (struct fw_rq *)object;
	struct fw_cq *cq = fw_use(command, object, &cq_class, command_get(command, RQC(cqn)));

	if (command_get(command, RQC(hairpin)) || command_get(command, RQC(delay_drop_en)) ||
	    command_get(command, RQC(mem_rq_type)) != MLX5_RQC_MEM_RQ_TYPE_MEMORY_RQ_INLINE)
		return NOT_MODELLED(command, "hairpin queues, delayed drops, and RQs on an RMP");
	if (cq == NULL)
		return command->refusal;
	if (command_get(command, RQC(state)) != MLX5_RQC_STATE_RST)
		return REFUSE(command, BAD_PARAM, "a queue is created in RST");
	rq->hw = (struct queue){
		.context = object->firmware->context,
		.device = command->device,
		.owner = fw_event_owner(object),
		.receives = true,
		.belongs_to_kernel = command->uid == 0,
		.number = lab_next_queue_number(command->device),
		.user_index = command_get(command, RQC(user_index)),
		.cq = &cq->hw,
		.scatters_fcs = command_get(command, RQC(scatter_fcs)),
		.strips_vlan = !command_get(command, RQC(vsd)),
	};
	object->number = rq->hw.number;
	rq->dbrec_address = command_get(command, WQ(dbr_addr));
	return read_ring(command, object, &rq->hw, MLX5_WQ_TYPE_CYCLIC) ?:
		       counter_set_use(command, object, &rq->counter_set, &rq->hw,
				       command_get(command, RQC(counter_set_id)));
}

static void
release_rq(struct fw_object *object)
{
	queue_set_state(&((struct fw_rq *)object)->hw, QUEUE_RESET);
}

const struct fw_class rq_class = {
	"RQ",	   sizeof(struct fw_rq), MLX5_CMD_OP_CREATE_RQ, MLX5_CMD_OP_DESTROY_RQ,
	create_rq, .release = release_rq};

enum status
fw_modify_rq(struct command *command)
{
	struct fw_rq *rq = fw_find(command, &rq_class, command_get(command, IN_NUMBER));
	const uint64_t given = command_get(command, IFC_FIELD(modify_rq_in, modify_bitmask));
	enum queue_state to = QUEUE_RESET;

	if (rq == NULL || read_transition(command, &rq->hw, &to) != MLX5_CMD_STAT_OK)
		return command->refusal;
	if ((given & MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_RQ_COUNTER_SET_ID) &&
	    counter_set_use(command, &rq->object, &rq->counter_set, &rq->hw,
			    command_get(command, WANTED(counter_set_id))) != MLX5_CMD_STAT_OK)
		return command->refusal;
	if (given & MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD)
		rq->hw.strips_vlan = !command_get(command, WANTED(vsd));
	if (given & MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_SCATTER_FCS)
		rq->hw.scatters_fcs = command_get(command, WANTED(scatter_fcs));
	queue_set_state(&rq->hw, to);
	return MLX5_CMD_STAT_OK;
}

static enum status
create_rmp(struct command *command, struct fw_object *object)
{
	struct fw_rmp *rmp = (struct fw_rmp *)object;

	rmp->hw.ring.owner = fw_event_owner(object);
	rmp->hw.ring.number = object->number;
	rmp->dbrec_address = command_get(command, WQ(dbr_addr));
	return read_ring(command, object, &rmp->hw.ring, MLX5_WQ_TYPE_LINKED_LIST);
}

const struct fw_class rmp_class = {"RMP", sizeof(struct fw_rmp), MLX5_CMD_OP_CREATE_RMP,
				   MLX5_CMD_OP_DESTROY_RMP, .create = create_rmp};

enum status
fw_modify_rmp(struct command *command)
{
	struct fw_rmp *rmp = fw_find(command, &rmp_class, command_get(command, IN_NUMBER));

	if (rmp == NULL)
		return command->refusal;
	if (command_get(command, IFC_FIELD(modify_rmp_in, bitmask.lwm)))
		rmp->hw.limit = command_get(command, IFC_FIELD(modify_rmp_in, ctx.wq.lwm));
	return MLX5_CMD_STAT_OK;
}

enum status
query_queue_context(struct command *command, const struct queue *ring, const struct srq *srq,
		    uint64_t dbrec_address)
{
	const unsigned int log_page_size =
		ring->ring.pages != NULL ? ring->ring.log_page_bytes - MLX5_ADAPTER_PAGE_SHIFT : 0;
	const bool shared = srq != NULL;

	command_set(command, CONTEXT(state), shared ? MLX5_RMPC_STATE_RDY : states[ring->state]);
	command_set(command, CONTEXT(wq.wq_type),
		    shared ? MLX5_WQ_TYPE_LINKED_LIST : MLX5_WQ_TYPE_CYCLIC);
	command_set(command, CONTEXT(wq.wq_signature), ring->has_signatures);
	command_set(command, CONTEXT(wq.log_wq_pg_sz), log_page_size);
	command_set(command, CONTEXT(wq.page_offset),
		    (ring->ring.start >> log_page_size) % PAGE_BYTES / PAGE_OFFSET_UNIT);
	command_set(command, CONTEXT(wq.lwm), shared ? srq->limit : 0);
	command_set(command, CONTEXT(wq.pd), ring->pd != NULL ? ring->pd->number : 0);
	command_set(command, CONTEXT(wq.dbr_addr), dbrec_address);
	command_set(command, CONTEXT(wq.log_wq_stride), LOG2(ring->entry_bytes));
	command_set(command, CONTEXT(wq.log_wq_sz), LOG2(ring->entries));
	command->out_too_short |=
		command->out_bytes < (shared ? IFC_BYTES(query_rmp_out) : IFC_BYTES(query_rq_out));
	return MLX5_CMD_STAT_OK;
}

enum status
fw_query_rq(struct command *command)
{
	const struct fw_rq *rq = fw_find(command, &rq_class, command_get(command, IN_NUMBER));

	if (rq == NULL)
		return command->refusal;
	command_set(command, IFC_FIELD(query_rq_out, rq_context.counter_set_id),
		    rq->counter_set != NULL ? rq->counter_set->object.number : 0);
	return query_queue_context(command, &rq->hw, NULL, rq->dbrec_address);
}

enum status
fw_query_rmp(struct command *command)
{
	const struct fw_rmp *rmp = fw_find(command, &rmp_class, command_get(command, IN_NUMBER));

	if (rmp == NULL)
		return command->refusal;
	return query_queue_context(command, &rmp->hw.ring, &rmp->hw, rmp->dbrec_address);
}
