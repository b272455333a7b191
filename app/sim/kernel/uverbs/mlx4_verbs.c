/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The driver-specific parts of mlx4_ib's verbs commands. The structures are those of
 * <rdma/mlx4-abi.h>.
 */

#include <rdma/mlx4-abi.h>
#include <string.h>

#include "device/mlx4.h"
#include "kernel/uverbs/uverbs.h"

enum {
	MAX_WQES = 16384,
	MAX_WORK_REQUESTS = MAX_WQES - 33, /* less the headroom for WQE prefetch */
	MAX_SEGMENTS = 32,
	MIN_SQ_SHIFT = 6,
	MAX_SQ_SHIFT = 10,
	MAX_TABLE_SIZE = 128,

	HASH_IPV4 = MLX4_IB_RX_HASH_SRC_IPV4 | MLX4_IB_RX_HASH_DST_IPV4,
	HASH_IPV6 = MLX4_IB_RX_HASH_SRC_IPV6 | MLX4_IB_RX_HASH_DST_IPV6,
	HASH_TCP = MLX4_IB_RX_HASH_SRC_PORT_TCP | MLX4_IB_RX_HASH_DST_PORT_TCP,
	HASH_UDP = MLX4_IB_RX_HASH_SRC_PORT_UDP | MLX4_IB_RX_HASH_DST_PORT_UDP,
	HASH_ALL = HASH_IPV4 | HASH_IPV6 | HASH_TCP | HASH_UDP,
	HASH_SOURCES = 0x55, /* each destination bit is one above its source bit */
};

int
mlx4_get_context(const struct method_call *call)
{
	struct mlx4_ib_alloc_ucontext_resp reply = {
		.dev_caps = MLX4_USER_DEV_CAP_LARGE_CQE,
		/*
		 * libmlx4 looks up a QP by its number modulo this size, and the lab reuses no
		 * number.
		 */
		.qp_tab_size = 1 << 23,
		.bf_reg_size = BF_REGISTER_BYTES,
		.bf_regs_per_page = PAGE_BYTES / BF_REGISTER_BYTES,
		.cqe_size = MLX4_CQE_BYTES,
	};

	ATTR_WRITE(call, UVERBS_ATTR_UHW_OUT, reply);
	return 0;
}

void
mlx4_describe_device(struct ib_uverbs_query_device_resp *reply)
{
	reply->device_cap_flags |= IBV_DEVICE_UD_IP_CSUM | IBV_DEVICE_RAW_IP_CSUM;
	reply->max_qp_wr = MAX_WORK_REQUESTS;
	reply->max_sge = MAX_SEGMENTS;
	reply->max_srq_wr = MAX_WQES - 1;
}

int
mlx4_query_device(const struct method_call *call, struct ib_uverbs_ex_query_device_resp *core)
{
	struct mlx4_uverbs_ex_query_device_resp driver = {
		.response_length = sizeof(driver),
		.rss_caps = {.rx_hash_fields_mask = HASH_ALL,
			     .rx_hash_function = MLX4_IB_RX_HASH_FUNC_TOEPLITZ},
	};

	mlx4_describe_device(&core->base);
	core->device_cap_flags_ex = core->base.device_cap_flags;
	core->raw_packet_caps = IBV_RAW_PACKET_CAP_SCATTER_FCS;
	core->rss_caps.supported_qpts = 1u << IBV_QPT_RAW_PACKET;
	core->rss_caps.max_rwq_indirection_tables = LAB_QPS;
	core->rss_caps.max_rwq_indirection_table_size = MAX_TABLE_SIZE;
	core->max_wq_type_rq = LAB_QPS;
	ATTR_WRITE(call, UVERBS_ATTR_CORE_OUT, *core);
	ATTR_WRITE(call, UVERBS_ATTR_UHW_OUT, driver);
	return 0;
}

static uint32_t
round_up(uint32_t value)
{
	return value <= 1 ? 1 : UINT64_C(1) << (32 - __builtin_clz(value - 1));
}

int
mlx4_create_qp(const struct method_call *call, struct uverbs_pd *pd)
{
	bool shares = attr_find(call, UVERBS_ATTR_CREATE_QP_SRQ_HANDLE) != NULL;
	struct queue sq = {0}, rq = {0}, *first, *second;
	struct mlx4_ib_create_qp request;
	struct ib_uverbs_qp_cap cap;
	struct uverbs_qp *qp;

	ATTR_READ(call, UVERBS_ATTR_UHW_IN, request);
	ATTR_READ(call, UVERBS_ATTR_CREATE_QP_CAP, cap);
	if (request.inl_recv_sz != 0)
		return LAB_ERROR(call->device, EOPNOTSUPP, "not modelled: inline receive");
	if (cap.max_recv_wr > MAX_WORK_REQUESTS || cap.max_recv_sge > MAX_SEGMENTS ||
	    request.log_sq_bb_count > __builtin_ctz(MAX_WQES) ||
	    request.log_sq_stride < MIN_SQ_SHIFT || request.log_sq_stride > MAX_SQ_SHIFT)
		return LAB_ERROR(call->device, EINVAL,
				 "a queue has up to %d WQEs of up to %d bytes", MAX_WQES,
				 1 << MAX_SQ_SHIFT);
	if (device_host->start() < 0)
		return -EAGAIN;
	if (!shares) {
		rq.entries = cap.max_recv_wr = round_up(cap.max_recv_wr);
		cap.max_recv_sge = round_up(cap.max_recv_sge);
		rq.entry_bytes = cap.max_recv_sge * sizeof(struct mlx5_wqe_data_seg);
		rq.dbrec = user_pointer(request.db_addr);
	}
	sq.entries = 1u << request.log_sq_bb_count;
	sq.entry_bytes = 1u << request.log_sq_stride;
	/* Both rings share one buffer. The ring with the larger entries comes first. */
	first = rq.entry_bytes > sq.entry_bytes ? &rq : &sq;
	second = first == &rq ? &sq : &rq;
	first->ring.start = request.buf_addr;
	second->ring.start = request.buf_addr + (uint64_t)first->entries * first->entry_bytes;
	qp = qp_create(call, pd, request.buf_addr,
		       sq.entries * sq.entry_bytes + rq.entries * rq.entry_bytes);
	if (qp == NULL)
		return -errno;
	qp->cap = cap;
	ATTR_WRITE(call, UVERBS_ATTR_CREATE_QP_RESP_CAP, cap);
	qp_create_queues(call, qp, sq, rq);
	return 0;
}

/* The hash fields follow the rules of mlx4_ib's set_qp_rss(). */
int
mlx4_create_rss_qp(const struct method_call *call, struct uverbs_pd *pd,
		   struct uverbs_ind_table *table)
{
	struct mlx4_ib_create_qp_rss request;
	uint64_t fields;

	ATTR_READ(call, UVERBS_ATTR_UHW_IN, request);
	fields = request.rx_hash_fields_mask;
	if (request.rx_hash_function != MLX4_IB_RX_HASH_FUNC_TOEPLITZ || (fields & ~HASH_ALL) ||
	    (fields & HASH_SOURCES) != (fields >> 1 & HASH_SOURCES) ||
	    (fields != 0 && !(fields & (HASH_IPV4 | HASH_IPV6))))
		return LAB_ERROR(call->device, EOPNOTSUPP,
				 "RSS is Toeplitz, of both outer addresses and then of both ports");
	return qp_create_rss(call, pd, table, fields, request.rx_hash_key) == NULL ? -errno : 0;
}

void
mlx4_read_wq(const struct method_call *call, struct mlx5_ib_create_wq *request, uint32_t *max_wr,
	     uint32_t *max_sge)
{
	struct mlx4_ib_create_wq given;
	uint32_t entry_bytes;

	ATTR_READ(call, UVERBS_ATTR_UHW_IN, given);
	*max_wr = round_up(*max_wr);
	*max_sge = round_up(*max_sge);
	entry_bytes = *max_sge * sizeof(struct mlx5_wqe_data_seg);
	/* A WQ is a QP whose send ring has one unused entry. */
	*request = (struct mlx5_ib_create_wq){
		.buf_addr =
			given.buf_addr + (entry_bytes > 1 << MIN_SQ_SHIFT ? 0 : 1 << MIN_SQ_SHIFT),
		.db_addr = given.db_addr,
		.rq_wqe_count = *max_wr,
		.rq_wqe_shift = __builtin_ctz(entry_bytes),
		.comp_mask = given.comp_mask,
	};
}

/* As in mlx4_ib_alloc_wqn(), WQs take consecutive numbers from an aligned range. */
int
mlx4_take_wq_number(const struct method_call *call)
{
	struct context *context = call->context;
	struct mlx4_ib_create_wq request;

	ATTR_READ(call, UVERBS_ATTR_UHW_IN, request);
	if (request.log_range_size > __builtin_ctz(MAX_TABLE_SIZE))
		return LAB_ERROR(call->device, EOPNOTSUPP, "a range has up to %d WQs",
				 MAX_TABLE_SIZE);
	if (context->wq_numbers_left > 0 && request.log_range_size > 0)
		return LAB_ERROR(call->device, EINVAL,
				 "the last range of WQ numbers is still open");
	if (context->wq_numbers_left == 0) {
		context->wq_numbers_left = 1u << request.log_range_size;
		/*
		 * Skip a number, so that a program that reserves no range never gets consecutive
		 * ones by luck.
		 */
		lab_next_queue_number(call->device);
		do
			context->next_wq_number = lab_next_queue_number(call->device);
		while (context->next_wq_number % context->wq_numbers_left != 0);
		for (uint32_t i = 1; i < context->wq_numbers_left; i++)
			lab_next_queue_number(call->device);
	}
	context->wq_numbers_left--;
	return context->next_wq_number++;
}

static void
apply_state(struct uverbs_wq *wq)
{
	static const enum queue_state states[] = {QUEUE_RESET, QUEUE_READY, QUEUE_ERROR};

	queue_set_state(&wq->rq, wq->rss_users > 0 ? states[wq->state] : QUEUE_RESET);
}

/* The transitions are those of mlx4_ib_modify_wq(). */
int
mlx4_modify_wq(struct uverbs_wq *wq, enum ibv_wq_state from, enum ibv_wq_state to)
{
	if ((from == IBV_WQS_ERR && to == IBV_WQS_RDY) ||
	    (from == IBV_WQS_RESET && to == IBV_WQS_ERR))
		return LAB_ERROR(wq->rq.device, EINVAL,
				 "WQ 0x%x: ERR follows RDY, and leads to RESET", wq->rq.number);
	/*
	 * The kernel does nothing if its copy of the state already matches, even for a WQ that
	 * failed.
	 */
	if (wq->state != to) {
		wq->state = to;
		apply_state(wq);
	}
	return 0;
}

/* The checks of mlx4_ib_create_rwq_ind_table(). */
int
mlx4_check_table(const struct ind_table *table)
{
	uint32_t base = table->rqs[0]->number;
	bool fits = table->size <= MAX_TABLE_SIZE && base % table->size == 0;

	for (unsigned int i = 0; i < table->size; i++)
		fits &= table->rqs[i]->number == base + i;
	return fits ? 0 :
		      LAB_ERROR(
			      table->rqs[0]->context->device, EINVAL,
			      "a table's WQs need consecutive numbers from a multiple of its size: "
			      "see MLX4DV_SET_CTX_ATTR_LOG_WQS_RANGE_SZ");
}

void
mlx4_acquire_wqs(const struct ind_table *table, struct lab_device *port)
{
	for (unsigned int i = 0; i < table->size; i++) {
		table->rqs[i]->device = port;
		if (table_wq(table, i)->rss_users++ == 0)
			apply_state(table_wq(table, i));
	}
}

void
mlx4_release_wqs(const struct ind_table *table)
{
	for (unsigned int i = 0; i < table->size; i++)
		if (--table_wq(table, i)->rss_users == 0)
			apply_state(table_wq(table, i));
}
