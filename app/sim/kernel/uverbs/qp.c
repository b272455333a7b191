/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Creation, modification and query of QPs. The rules are those of mlx5_ib's qp.c. */

#include <string.h>

#include "kernel/uverbs/uverbs.h"

#define HASH_IPV4 (MLX5_RX_HASH_SRC_IPV4 | MLX5_RX_HASH_DST_IPV4)
#define HASH_IPV6 (MLX5_RX_HASH_SRC_IPV6 | MLX5_RX_HASH_DST_IPV6)
#define HASH_TCP (MLX5_RX_HASH_SRC_PORT_TCP | MLX5_RX_HASH_DST_PORT_TCP)
#define HASH_UDP (MLX5_RX_HASH_SRC_PORT_UDP | MLX5_RX_HASH_DST_PORT_UDP)

#define SELF_LB_FLAGS (MLX5_QP_FLAG_TIR_ALLOW_SELF_LB_UC | MLX5_QP_FLAG_TIR_ALLOW_SELF_LB_MC)
#define RSS_DRIVER_FLAGS (MLX5_QP_FLAG_TUNNEL_OFFLOADS | SELF_LB_FLAGS)
/* The flags for scatter to CQE only permit it. The model accepts them, and never does it. */
#define MODELLED_DRIVER_FLAGS \
	(MLX5_QP_FLAG_UAR_PAGE_INDEX | MLX5_QP_FLAG_SCATTER_CQE | MLX5_QP_FLAG_ALLOW_SCATTER_CQE)

/*
 * Linux's qp_state_table (core/verbs.c), without the moves to RESET and ERR, which take no
 * attribute.
 */
static const struct transition {
	enum ibv_qp_type type;
	enum ibv_qp_state from;
	enum ibv_qp_state to;
	uint32_t required;
	uint32_t optional;
} transitions[] = {
	{IBV_QPT_RAW_PACKET, IBV_QPS_RESET, IBV_QPS_INIT, IBV_QP_PORT, 0},
	{IBV_QPT_RAW_PACKET, IBV_QPS_INIT, IBV_QPS_INIT, 0, 0},
	{IBV_QPT_RAW_PACKET, IBV_QPS_INIT, IBV_QPS_RTR, 0, 0},
	{IBV_QPT_RAW_PACKET, IBV_QPS_RTR, IBV_QPS_RTS, 0, 0},
	{IBV_QPT_RAW_PACKET, IBV_QPS_RTS, IBV_QPS_RTS, 0, 0},
	{IBV_QPT_UD, IBV_QPS_RESET, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, 0},
	{IBV_QPT_UD, IBV_QPS_INIT, IBV_QPS_INIT, 0, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
	{IBV_QPT_UD, IBV_QPS_INIT, IBV_QPS_RTR, 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY},
	{IBV_QPT_UD, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN, IBV_QP_CUR_STATE | IBV_QP_QKEY},
	{IBV_QPT_UD, IBV_QPS_RTS, IBV_QPS_RTS, 0, IBV_QP_CUR_STATE | IBV_QP_QKEY},
	{IBV_QPT_UD, IBV_QPS_SQE, IBV_QPS_RTS, 0, IBV_QP_CUR_STATE | IBV_QP_QKEY},
};

static void
count_self_loopback_qp(const struct uverbs_qp *qp, int change)
{
	if (qp->hw.self_loopback == SELF_LB_NONE)
		return;
	lab_lock();
	lab->contexts[qp->hw.context->id].self_loopback_qps += change;
	lab_update_loopback(qp->hw.context->device);
	lab_unlock();
}

/*
 * Apply the flags of a raw QP's TIR, as create_raw_packet_qp_tir() and create_rss_raw_qp_tir() do.
 * In switchdev mode they allow unicast self-loopback unasked.
 */
static void
set_self_loopback(struct uverbs_qp *qp, uint32_t flags)
{
	if ((flags & MLX5_QP_FLAG_TIR_ALLOW_SELF_LB_UC) || qp->hw.context->device->switchdev)
		qp->hw.self_loopback |= SELF_LB_UNICAST;
	if (flags & MLX5_QP_FLAG_TIR_ALLOW_SELF_LB_MC)
		qp->hw.self_loopback |= SELF_LB_MULTICAST;
	count_self_loopback_qp(qp, 1);
}

/* mlx5_ib builds a raw QP from an SQ and an RQ, which have separate states. */
static bool
has_separate_sq(const struct uverbs_qp *qp)
{
	return qp->hw.type == IBV_QPT_RAW_PACKET && qp->hw.uar != NULL && qp->hw.sq.entries > 0;
}

static void
release_qp(struct object *object)
{
	struct uverbs_qp *qp = (struct uverbs_qp *)object;

	/* destroy_qp_common() resets the SQ first, and logs that it could not. */
	if (has_separate_sq(qp) && qp->sq_state != qp->hw.sq.state &&
	    qp->hw.context->generation == qp->hw.context->device->generation)
		lab_report(
			qp->hw.sq.device,
			"the SQ of QP 0x%x is destroyed after a failure, which the kernel learns only by a query",
			qp->hw.number);
	if (qp->hw.table != NULL && qp->state != IBV_QPS_RESET)
		mlx4_release_wqs(qp->hw.table);
	count_self_loopback_qp(qp, -1);
	qp_fini(&qp->hw);
}

struct uverbs_qp *
qp_create(const struct method_call *call, struct uverbs_pd *pd, uint64_t ring, uint64_t ring_bytes)
{
	struct uverbs_qp *qp =
		object_create(call->context, OBJECT_qp, sizeof(*qp), ring, ring_bytes);
	uint32_t flags = attr_number(call, UVERBS_ATTR_CREATE_QP_FLAGS);

	if (qp == NULL)
		return NULL;
	if (!qp_init(&qp->hw, &call->context->hw)) {
		object_destroy(&qp->object);
		errno = ENOMEM;
		return NULL;
	}
	qp->object.user_handle = attr_number(call, UVERBS_ATTR_CREATE_QP_USER_HANDLE);
	qp->object.release = release_qp;
	object_depend(&qp->object, pd);
	qp->pd = pd;
	qp->hw.type = attr_number(call, UVERBS_ATTR_CREATE_QP_TYPE);
	qp->signal_all = flags & IB_UVERBS_QP_CREATE_SQ_SIG_ALL;
	qp->hw.blocks_multicast_loopback = flags & IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK;

	ATTR_READ(call, UVERBS_ATTR_CREATE_QP_CAP, qp->cap);
	attr_set(call, UVERBS_ATTR_CREATE_QP_HANDLE, qp->object.handle);
	ATTR_WRITE(call, UVERBS_ATTR_CREATE_QP_RESP_CAP, qp->cap);
	ATTR_WRITE(call, UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, qp->hw.number);
	attr_write(call, UVERBS_ATTR_UHW_OUT, "", 0);
	return qp;
}

struct uverbs_qp *
qp_create_rss(const struct method_call *call, struct uverbs_pd *pd, struct uverbs_ind_table *table,
	      uint64_t fields, const uint8_t *key)
{
	struct uverbs_qp *qp = qp_create(call, pd, 0, 0);

	if (qp == NULL)
		return NULL;
	object_depend(&qp->object, table);
	qp->hw.table = &table->hw;
	qp->hw.hash_fields = fields;
	memcpy(qp->hw.hash_key, key, TOEPLITZ_KEY_BYTES);
	return qp;
}

static int
create_rss_qp(const struct method_call *call, struct uverbs_pd *pd, struct uverbs_ind_table *table)
{
	struct mlx5_ib_create_qp_rss request;
	uint64_t fields;
	struct uverbs_qp *qp;

	ATTR_READ(call, UVERBS_ATTR_UHW_IN, request);
	fields = request.rx_hash_fields_mask;
	if (request.flags & ~RSS_DRIVER_FLAGS)
		return LAB_ERROR(call->device, EINVAL, "an RSS queue pair has no flags 0x%x",
				 request.flags & ~RSS_DRIVER_FLAGS);
	if (fields & ~(HASH_IPV4 | HASH_IPV6 | HASH_TCP | HASH_UDP | MLX5_RX_HASH_INNER))
		return LAB_ERROR(call->device, EOPNOTSUPP, "not modelled: RSS on IPsec");
	if ((fields & MLX5_RX_HASH_INNER) && !(request.flags & MLX5_QP_FLAG_TUNNEL_OFFLOADS))
		return LAB_ERROR(call->device, EOPNOTSUPP, "inner RSS needs tunnel offloads");
	if (request.rx_hash_function != MLX5_RX_HASH_FUNC_TOEPLITZ)
		return LAB_ERROR(call->device, EOPNOTSUPP, "the RSS function must be Toeplitz");
	if (request.rx_key_len != TOEPLITZ_KEY_BYTES)
		return LAB_ERROR(call->device, EINVAL, "an RSS key has %d bytes",
				 TOEPLITZ_KEY_BYTES);
	if (fields == 0 && table->hw.size > 1)
		return LAB_ERROR(
			call->device, EINVAL,
			"an RSS queue pair without hash fields needs a table of one entry");
	if (((fields & HASH_IPV4) && (fields & HASH_IPV6)) ||
	    ((fields & HASH_TCP) && (fields & HASH_UDP)))
		return LAB_ERROR(call->device, EINVAL,
				 "an RSS queue pair hashes one IP version and one transport");
	qp = qp_create_rss(call, pd, table, fields, request.rx_hash_key);
	if (qp == NULL)
		return -errno;
	qp->hw.tunnel_offloads = request.flags & MLX5_QP_FLAG_TUNNEL_OFFLOADS;
	set_self_loopback(qp, request.flags);
	return 0;
}

void
qp_create_queues(const struct method_call *call, struct uverbs_qp *qp, struct queue sq,
		 struct queue rq)
{
	struct uverbs_srq *srq = attr_object(call, UVERBS_ATTR_CREATE_QP_SRQ_HANDLE, OBJECT_srq);
	struct uverbs_cq *send_cq =
		attr_object(call, UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE, OBJECT_cq);
	struct uverbs_cq *recv_cq =
		attr_object(call, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE, OBJECT_cq);

	object_depend(&qp->object, srq);
	object_depend(&qp->object, send_cq);
	object_depend(&qp->object, recv_cq);
	sq.cq = &send_cq->hw;
	rq.cq = &recv_cq->hw;
	rq.srq = srq != NULL ? &srq->hw : NULL;
	qp->hw.sq = sq;
	qp->hw.rq = rq;
	qp_add_queues(&qp->hw, &qp->pd->fw.hw, qp);
}

static int
check_rings(const struct method_call *call, const struct mlx5_ib_create_qp *request)
{
	const uint32_t modelled =
		MODELLED_DRIVER_FLAGS | (call->device->model.infiniband ? 0 : SELF_LB_FLAGS);

	if (request->flags & ~modelled)
		return LAB_ERROR(call->device, EOPNOTSUPP,
				 "not modelled: mlx5 queue pair flags 0x%x",
				 request->flags & ~modelled);
	if (request->sq_wqe_count > MAX_QUEUE_ENTRIES ||
	    (request->sq_wqe_count > 0 && !is_power_of_two(request->sq_wqe_count)))
		return LAB_ERROR(call->device, EINVAL, "a send queue has up to %d WQEBBs",
				 MAX_QUEUE_ENTRIES);
	if (request->rq_wqe_count > 0 &&
	    receive_queue_check(call->context, request->rq_wqe_count, request->rq_wqe_shift) < 0)
		return -EINVAL;
	return device_host->start();
}

static int
create_ring_qp(const struct method_call *call, struct uverbs_pd *pd)
{
	struct queue sq = {0}, rq = {0};
	struct mlx5_ib_create_qp request;
	uint32_t rq_bytes, sq_bytes;
	struct uverbs_uar *uar;
	struct uverbs_qp *qp;
	int result;

	ATTR_READ(call, UVERBS_ATTR_UHW_IN, request);
	uar = object_find(call->context, OBJECT_uar, request.bfreg_index);
	result = uar == NULL ? -EINVAL : check_rings(call, &request);
	if (result < 0)
		return result;
	rq.entries = request.rq_wqe_count;
	rq.entry_bytes = rq.entries > 0 ? 1u << request.rq_wqe_shift : 0;
	rq.ring.start = request.buf_addr;
	rq_bytes = rq.entries * rq.entry_bytes;
	sq.entries = request.sq_wqe_count;
	sq.entry_bytes = MLX5_SEND_WQE_BB;
	sq_bytes = sq.entries * sq.entry_bytes;
	/* A raw QP is an SQ and an RQ, each with its own buffer. The model pins only the larger. */
	if (request.sq_buf_addr != 0) {
		sq.ring.start = request.sq_buf_addr;
		qp = sq_bytes > rq_bytes ? qp_create(call, pd, request.sq_buf_addr, sq_bytes) :
					   qp_create(call, pd, request.buf_addr, rq_bytes);
	} else {
		sq.ring.start = request.buf_addr + rq_bytes;
		qp = qp_create(call, pd, request.buf_addr, rq_bytes + sq_bytes);
	}
	if (qp == NULL)
		return -errno;
	sq.user_index = rq.user_index = request.uidx;
	sq.dbrec = (uint32_t *)user_pointer(request.db_addr) + MLX5_SND_DBR;
	rq.dbrec = (uint32_t *)user_pointer(request.db_addr) + MLX5_RCV_DBR;
	qp->hw.uar = &uar->fw.hw;
	object_depend(&qp->object, uar);
	qp_create_queues(call, qp, sq, rq);
	/* Only a raw QP that can receive has a TIR. */
	if (qp->hw.type == IBV_QPT_RAW_PACKET && rq.entries > 0)
		set_self_loopback(qp, request.flags);
	return 0;
}

static bool
port_supports_type(const struct lab_device *port, unsigned int type)
{
	return type == (port->model.infiniband ? IBV_QPT_UD : IBV_QPT_RAW_PACKET);
}

int
create_qp(const struct method_call *call)
{
	struct uverbs_pd *pd = attr_object(call, UVERBS_ATTR_CREATE_QP_PD_HANDLE, OBJECT_pd);
	struct uverbs_ind_table *table =
		attr_object(call, UVERBS_ATTR_CREATE_QP_IND_TABLE_HANDLE, OBJECT_ind_table);
	unsigned int type = attr_number(call, UVERBS_ATTR_CREATE_QP_TYPE);
	uint32_t flags = attr_number(call, UVERBS_ATTR_CREATE_QP_FLAGS);

	if (type == IBV_QPT_RAW_PACKET && lab->options.no_cap_net_raw)
		return -EPERM;
	if (!port_supports_type(call->device, type) &&
	    !port_supports_type(call->device + call->device->model.extra_ports, type))
		return LAB_ERROR(call->device, EOPNOTSUPP,
				 "not modelled: queue pairs of type %u on this port", type);
	if (type == IBV_QPT_RAW_PACKET && attr_find(call, UVERBS_ATTR_CREATE_QP_SRQ_HANDLE) != NULL)
		return LAB_ERROR(call->device, EOPNOTSUPP,
				 "not modelled: raw queue pairs on an SRQ");
	flags &= ~IB_UVERBS_QP_CREATE_SQ_SIG_ALL;
	if (type == IBV_QPT_UD)
		flags &= ~IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK;
	if (flags != 0 || attr_find(call, UVERBS_ATTR_CREATE_QP_SOURCE_QPN) != NULL)
		return LAB_ERROR(call->device, EOPNOTSUPP,
				 "not modelled: queue pairs with flags (0x%x) or a source QPN",
				 flags);
	if (pd == NULL ||
	    (table == NULL &&
	     (attr_object(call, UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE, OBJECT_cq) == NULL ||
	      attr_object(call, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE, OBJECT_cq) == NULL)))
		return -EINVAL;
	if (call->device->model.mlx4)
		return table != NULL ? mlx4_create_rss_qp(call, pd, table) :
				       mlx4_create_qp(call, pd);
	return table != NULL ? create_rss_qp(call, pd, table) : create_ring_qp(call, pd);
}

static bool
transition_allowed(const struct uverbs_qp *qp, enum ibv_qp_state from, enum ibv_qp_state to,
		   uint32_t mask)
{
	mask &= ~IBV_QP_STATE;
	if (to == IBV_QPS_RESET || to == IBV_QPS_ERR)
		return mask == 0 && (to == IBV_QPS_RESET || from != IBV_QPS_RESET);
	for (const struct transition *rule = transitions;
	     rule < transitions + ARRAY_SIZE(transitions); rule++)
		if (rule->type == qp->hw.type && rule->from == from && rule->to == to)
			return (mask & ~rule->optional) == rule->required;
	return false;
}

static void
enter_state(struct uverbs_qp *qp, enum ibv_qp_state state)
{
	qp_set_state(&qp->hw, state);
	qp->state = state;
	qp->sq_state = qp->hw.sq.state;
}

static int
set_attributes(struct uverbs_qp *qp, const struct ib_uverbs_modify_qp *request)
{
	const struct lab_device *device = qp->object.context->hw.device;
	struct lab_device *port = lab_function_port(device, request->port_num);
	uint32_t mask = request->attr_mask;

	if ((mask & IBV_QP_PORT) && (port == NULL || !port_supports_type(port, qp->hw.type)))
		return LAB_ERROR(device, EINVAL, "there is no port %u for this type of queue pair",
				 request->port_num);
	if ((mask & IBV_QP_PKEY_INDEX) && request->pkey_index >= PORT_PKEYS)
		return LAB_ERROR(device, EINVAL, "P_Key indexes end at %d", PORT_PKEYS - 1);
	if ((mask & IBV_QP_QKEY) && (request->qkey & QKEY_CONTROLLED) &&
	    lab->options.no_cap_net_raw)
		return -EPERM;
	if (mask & IBV_QP_PORT)
		qp->hw.sq.device = qp->hw.rq.device = port;
	if (mask & IBV_QP_PKEY_INDEX)
		qp->hw.pkey_index = request->pkey_index;
	if (mask & IBV_QP_QKEY)
		qp->hw.qkey = request->qkey;
	if (mask & IBV_QP_SQ_PSN)
		qp->hw.psn = request->sq_psn & QPN_MASK;
	return 0;
}

int
modify_qp(const struct method_call *call)
{
	struct ib_uverbs_modify_qp request;
	enum ibv_qp_state from, to;
	struct uverbs_qp *qp;
	int result;

	ATTR_READ(call, UVERBS_ATTR_CORE_IN, request);
	qp = object_find(call->context, OBJECT_qp, request.qp_handle);
	if (qp == NULL || (qp->hw.table != NULL && !call->device->model.mlx4))
		return -EINVAL;
	from = request.attr_mask & IBV_QP_CUR_STATE ? request.cur_qp_state : qp->state;
	to = request.attr_mask & IBV_QP_STATE ? request.qp_state : from;
	if (from > IBV_QPS_ERR || to > IBV_QPS_ERR)
		return -EINVAL;
	if (!transition_allowed(qp, from, to, request.attr_mask))
		return LAB_ERROR(call->device, EINVAL,
				 "QP 0x%x cannot go from %s to %s with attribute mask 0x%x",
				 qp->hw.number, qp_state_names[from], qp_state_names[to],
				 request.attr_mask);
	/* MODIFY_SQ passes the state that the kernel saw last (modify_raw_packet_qp_sq()). */
	if (has_separate_sq(qp) && qp->sq_state != qp->hw.sq.state)
		return LAB_ERROR(
			call->device, EINVAL,
			"the SQ of QP 0x%x has failed, which the kernel learns only by a query",
			qp->hw.number);
	if (to != IBV_QPS_RESET && to != IBV_QPS_ERR && from != qp_actual_state(&qp->hw))
		return LAB_ERROR(call->device, EINVAL, "QP 0x%x is in %s, not in %s", qp->hw.number,
				 qp_state_names[qp_actual_state(&qp->hw)], qp_state_names[from]);
	if (qp->hw.table != NULL && (to != from + 1 || to > IBV_QPS_RTR))
		return LAB_ERROR(call->device, EOPNOTSUPP,
				 "an RSS queue pair goes to INIT, then to RTR");
	result = set_attributes(qp, &request);
	if (result == 0 && qp->hw.table != NULL && to == IBV_QPS_INIT)
		mlx4_acquire_wqs(qp->hw.table, qp->hw.rq.device);
	if (result == 0)
		enter_state(qp, to);
	return result;
}

int
query_qp(const struct method_call *call)
{
	struct ib_uverbs_query_qp_resp reply;
	struct ib_uverbs_query_qp request;
	struct uverbs_qp *qp;

	ATTR_READ(call, UVERBS_ATTR_CORE_IN, request);
	qp = object_find(call->context, OBJECT_qp, request.qp_handle);
	if (qp == NULL)
		return -EINVAL;
	/*
	 * For a QP without an RQ, sqrq_state_to_qp_state() leaves the kernel's copy of the state as
	 * it is.
	 */
	if (!has_separate_sq(qp) || qp->hw.rq.entries > 0)
		qp->state = qp_actual_state(&qp->hw);
	qp->sq_state = qp->hw.sq.state;
	reply = (struct ib_uverbs_query_qp_resp){
		.qp_state = qp->state,
		.cur_qp_state = qp->state,
		.qkey = qp->hw.qkey,
		.sq_psn = qp->hw.psn,
		.pkey_index = qp->hw.pkey_index,
		.max_send_wr = qp->cap.max_send_wr,
		.max_recv_wr = qp->cap.max_recv_wr,
		.max_send_sge = qp->cap.max_send_sge,
		.max_recv_sge = qp->cap.max_recv_sge,
		.max_inline_data = qp->cap.max_inline_data,
		.port_num = lab_port_number(qp->hw.rq.device),
		.sq_sig_all = qp->signal_all,
	};
	ATTR_WRITE(call, UVERBS_ATTR_CORE_OUT, reply);
	return 0;
}
