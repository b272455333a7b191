/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The commands for completion queues. */

#include "device/fw/firmware.h"

#define CQC(name) IFC_FIELD(create_cq_in, cq_context.name)

static enum status
read_format(struct command *command, struct cq *cq)
{
	const unsigned int log_size = command_get(command, CQC(log_cq_size));
	const unsigned int format = command_get(command, CQC(mini_cqe_res_format));

	if (log_size > (unsigned int)LOG2(MAX_CQES))
		return REFUSE(command, BAD_PARAM, "a CQ has up to %d entries", MAX_CQES);
	if (command_get(command, CQC(cc)))
		return NOT_MODELLED(command, "collapsed CQs");
	cq->entries = 1u << log_size;
	cq->entry_bytes = command_get(command, CQC(cqe_sz)) == MLX5_CQC_CQE_SZ_64_BYTES ?
				  sizeof(struct cqe) :
				  2 * sizeof(struct cqe);
	cq->ignore_overrun = command_get(command, CQC(oi));
	if (!command_get(command, CQC(cqe_comp_en)))
		return MLX5_CMD_STAT_OK;
	if (format > MLX5_CQE_FORMAT_CSUM || command_get(command, CQC(cqe_compression_layout)) != 0)
		return NOT_MODELLED(command, "mini-CQEs but those with a hash or a checksum");
	cq->compression = format == MLX5_CQE_FORMAT_CSUM ? COMPRESSION_CHECKSUM : COMPRESSION_HASH;
	return MLX5_CMD_STAT_OK;
}

static enum status
locate(struct command *command, struct fw_cq *cq)
{
	const struct ring_place place = {
		.bytes = (uint64_t)cq->hw.entries * cq->hw.entry_bytes,
		.pas = IFC_FIELD(create_cq_in, pas),
		.log_page_size = command_get(command, CQC(log_page_size)),
		.page_offset = command_get(command, CQC(page_offset)),
		.in_umem = command_get(command, IFC_FIELD(create_cq_in, cq_umem_valid)),
		.umem = command_get(command, IFC_FIELD(create_cq_in, cq_umem_id)),
		.umem_offset = command_get(command, IFC_FIELD(create_cq_in, cq_umem_offset)),
		.dbrec_address = command_get(command, CQC(dbr_addr)),
		.dbrec_in_umem = command_get(command, CQC(dbr_umem_valid)),
		.dbrec_umem = command_get(command, CQC(dbr_umem_id)),
	};

	return ring_locate(command, &cq->object, &place, &cq->hw.ring, &cq->hw.dbrec);
}

static enum status
create_cq(struct command *command, struct fw_object *object)
{
	struct fw_cq *cq = (struct fw_cq *)object;

	cq->hw = (struct cq){.context = object->firmware->context, .owner = fw_event_owner(object)};
	if (read_format(command, &cq->hw) != MLX5_CMD_STAT_OK ||
	    locate(command, cq) != MLX5_CMD_STAT_OK)
		return command->refusal;
	cq->uar = fw_use(command, object, &uar_class, command_get(command, CQC(uar_page)));
	if (cq->uar == NULL)
		return command->refusal;
	if (object->firmware->interrupt != NULL) {
		cq->eq = fw_use(command, object, &eq_class,
				command_get(command, CQC(c_eqn_or_apu_element)));
		if (cq->eq == NULL)
			return command->refusal;
	}
	if (!cq_init(&cq->hw))
		return REFUSE(command, LIM, "out of memory");
	object->number = cq->hw.number;
	return MLX5_CMD_STAT_OK;
}

static void
release_cq(struct fw_object *object)
{
	cq_fini(&((struct fw_cq *)object)->hw);
}

const struct fw_class cq_class = {
	"CQ",	   sizeof(struct fw_cq), MLX5_CMD_OP_CREATE_CQ, MLX5_CMD_OP_DESTROY_CQ,
	create_cq, .release = release_cq};

/* Moderation only delays events. The model accepts it, and raises each event at once. */
enum status
fw_modify_cq(struct command *command)
{
	if (fw_find(command, &cq_class, command_get(command, IN_NUMBER)) == NULL)
		return command->refusal;
	if (command_get(command, IN_OP_MOD) != MLX5_MODIFY_CQ_IN_OP_MOD_MODIFY_CQ)
		return NOT_MODELLED(command, "resizing a CQ");
	return MLX5_CMD_STAT_OK;
}
