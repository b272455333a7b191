/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Creating and arming a completion queue, and the text of its errors. */

#include "ibex_mlx5_cq.h"
#include "port/ibex_intr.h"

int
ibex_cq_create(struct ibex_queue *queue, struct ibex_cq *cq, uint32_t size,
	       const struct ibex_rxq *raw_rxq)
{
	struct ibex_port *port = queue->port;
	/* libmlx5 adds one entry, then rounds up to a power of two. */
	struct ibv_cq_init_attr_ex attr = {.cqe = size - 1, .cq_context = queue};
	struct mlx5dv_cq_init_attr mlx5_attr = {
		.comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE,
		.cqe_size = sizeof(union cq_entry),
		.cqe_comp_res_format = MLX5DV_CQE_RES_FORMAT_HASH,
	};
	struct mlx5dv_cq ring = {0};
	struct mlx5dv_obj object = {.cq.out = &ring};
	struct ibv_cq_ex *created;
	int error;

	if (queue->direction == IBEX_RX) {
		attr.channel = queue->ctrl->channel;
		attr.comp_vector = ibex_rxq_vector(container_of(queue, struct ibex_rxq, queue));
	}
	if (raw_rxq != NULL) {
		/* A mini-CQE has no timestamp, so timestamps rule compression out. */
		if (raw_rxq->timestamp_flag != 0)
			attr.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP;
		else if (port->dev->cqe_compression)
			mlx5_attr.comp_mask |= MLX5DV_CQ_INIT_ATTR_MASK_COMPRESSED_CQE;
	}
	ibex_queue_begin_create(queue);
	created = mlx5dv_create_cq(port->dev->context, &attr, &mlx5_attr);
	if (created == NULL)
		return PORT_ERROR(port, errno, "create a completion queue");
	object.cq.in = ibv_cq_ex_to_cq(created);
	error = mlx5dv_init_obj(&object, MLX5DV_OBJ_CQ);
	if (error == 0 && ring.cqe_size != sizeof(union cq_entry))
		error = EOPNOTSUPP;
	if (error != 0) {
		ibv_destroy_cq(object.cq.in);
		return PORT_ERROR(port, error, "map a completion queue of 64-byte entries");
	}
	*cq = (struct ibex_cq){
		.entries = ring.buf,
		.dbrec = ring.dbrec,
		.size = ring.cqe_cnt,
		.verbs = object.cq.in,
		.doorbell = RTE_PTR_ADD(ring.cq_uar, MLX5_CQ_DOORBELL),
		.number = ring.cqn,
	};
	return 0;
}

void
ibex_cq_destroy(struct ibex_cq *cq)
{
	if (cq->verbs != NULL)
		ibv_destroy_cq(cq->verbs);
	cq->verbs = NULL;
}

/* ibv_req_notify_cq() will not do, because libmlx5 does not know the driver's consumer index. */
void
ibex_cq_arm(const struct ibex_cq *cq, uint32_t index, uint32_t interrupts)
{
	uint32_t command = (interrupts & CQ_ARM_SEQUENCE_MASK) << CQ_ARM_SEQUENCE_SHIFT |
			   MLX5_CQ_DB_REQ_NOT | (index & CQ_INDEX_MASK);

	cq->dbrec[CQ_DBREC_ARM] = rte_cpu_to_be_32(command);
	rte_wmb();
	*cq->doorbell = rte_cpu_to_be_64((uint64_t)command << 32 | cq->number);
	rte_wmb();
}

const char *
ibex_cqe_syndrome_name(uint8_t syndrome)
{
	switch (syndrome) {
	case MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR:
		return "bad length";
	case MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR:
		return "bad descriptor";
	case MLX5_CQE_SYNDROME_LOCAL_PROT_ERR:
		return "a buffer lies outside its memory key";
	case MLX5_CQE_SYNDROME_WR_FLUSH_ERR:
		return "flushed";
	case MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR:
		return "memory access refused";
	default:
		return "unexpected error";
	}
}

void
ibex_cq_log_rx_error(const struct ibex_queue *queue, const struct cqe *error)
{
	if (ibex_queue_should_log_restart(queue))
		PORT_LOG(WARNING, queue->port,
			 "restarting Rx queue %u: %s (syndrome 0x%02x, vendor 0x%02x) in WQE %u",
			 queue->index, ibex_cqe_syndrome_name(error->syndrome), error->syndrome,
			 error->vendor_syndrome, rte_be_to_cpu_16(error->wqe_counter));
}
