/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* PDs, umems and memory keys; the page lists of rings; and the UMR WQE, which changes a key. */

#include <stdlib.h>

#include "device/fw/firmware.h"

#define MKEY(name) IFC_FIELD(create_mkey_in, memory_key_mkey_entry.name)
#define UMEM(name) IFC_FIELD(create_umem_in, umem.name)

#define PAGE_OFFSET_UNITS 64
#define PAGES_PER_OCTWORD 2
#define MAX_PAGES (UINT32_C(1) << 26)
#define DBREC_BYTES 8

static enum status
create_pd(struct command *command, struct fw_object *object)
{
	(void)command;
	((struct fw_pd *)object)->hw.number = object->number;
	return MLX5_CMD_STAT_OK;
}

const struct fw_class pd_class = {"PD", sizeof(struct fw_pd), MLX5_CMD_OP_ALLOC_PD,
				  MLX5_CMD_OP_DEALLOC_PD, .create = create_pd};

/* The low bits of an entry are flags. Linux pads a list with zeros, which name no page. */
static uint64_t
page_of(uint64_t entry)
{
	return entry == 0 ? PAGE_ABSENT : entry & -(uint64_t)PAGE_BYTES;
}

/* Give a buffer room for `count` pages, which the object then owns. */
static bool
reserve_pages(struct fw_object *object, struct buffer *buffer, uint64_t count)
{
	object->pages = count <= MAX_PAGES ? malloc((count + 1) * sizeof(*object->pages)) : NULL;
	if (object->pages == NULL)
		return false;
	for (uint64_t i = 0; i < count; i++)
		object->pages[i] = PAGE_ABSENT;
	buffer->pages = object->pages;
	buffer->page_count = count;
	return true;
}

static uint64_t
listed_pages(const struct command *command, struct field list)
{
	return command->in_bytes > field_byte(list) ?
		       (command->in_bytes - field_byte(list)) / sizeof(uint64_t) :
		       0;
}

/* Read the list with which the command ends, into a list of `room` pages. */
static enum status
read_pages(struct command *command, struct fw_object *object, struct field list, uint64_t room,
	   struct buffer *buffer)
{
	if (!reserve_pages(object, buffer, room))
		return REFUSE(command, LIM, "the page list is too long");
	for (uint64_t i = 0; i < room && i < listed_pages(command, list); i++)
		buffer->pages[i] = page_of(command_get(command, field_item(list, 64, i)));
	return MLX5_CMD_STAT_OK;
}

static enum status
create_umem(struct command *command, struct fw_object *object)
{
	struct fw_umem *umem = (struct fw_umem *)object;
	const uint64_t count = command_get(command, UMEM(num_of_mtt));

	umem->memory.log_page_bytes =
		MLX5_ADAPTER_PAGE_SHIFT + command_get(command, UMEM(log_page_size));
	umem->memory.start = command_get(command, UMEM(page_offset));
	umem->bytes = (count << umem->memory.log_page_bytes) - umem->memory.start;
	return read_pages(command, object, UMEM(mtt), count, &umem->memory);
}

const struct fw_class umem_class = {"umem", sizeof(struct fw_umem), MLX5_CMD_OP_CREATE_UMEM,
				    MLX5_CMD_OP_DESTROY_UMEM, .create = create_umem};

static enum status
borrow_umem(struct command *command, struct fw_object *object, uint32_t id, uint64_t offset,
	    uint64_t bytes, struct buffer *buffer)
{
	const struct fw_umem *umem = fw_use(command, object, &umem_class, id);

	if (umem == NULL)
		return command->refusal;
	if (offset > umem->bytes || bytes > umem->bytes - offset)
		return REFUSE(command, BAD_PARAM,
			      "a ring or its doorbell record ends beyond umem 0x%x", id);
	*buffer = umem->memory;
	buffer->start += offset;
	return MLX5_CMD_STAT_OK;
}

static enum status
locate_dbrec(struct command *command, struct fw_object *object, const struct ring_place *place,
	     uint32_t **dbrec)
{
	struct buffer record = {.start = place->dbrec_address};

	if (place->dbrec_in_umem && borrow_umem(command, object, place->dbrec_umem,
						place->dbrec_address, DBREC_BYTES, &record) != 0)
		return command->refusal;
	*dbrec = record.start % sizeof(**dbrec) == 0 && buffer_is_mapped(&record, DBREC_BYTES) ?
			 (uint32_t *)buffer_at(&record, 0) :
			 NULL;
	return *dbrec != NULL ? MLX5_CMD_STAT_OK :
				REFUSE(command, BAD_PARAM,
				       "the doorbell record is misaligned, or no memory is there");
}

enum status
ring_locate(struct command *command, struct fw_object *object, const struct ring_place *place,
	    struct buffer *ring, uint32_t **dbrec)
{
	enum status status;

	if (place->in_umem) {
		status = borrow_umem(command, object, place->umem, place->umem_offset, place->bytes,
				     ring);
	} else {
		ring->log_page_bytes = MLX5_ADAPTER_PAGE_SHIFT + place->log_page_size;
		ring->start =
			((uint64_t)place->page_offset << ring->log_page_bytes) / PAGE_OFFSET_UNITS;
		status = read_pages(command, object, place->pas, listed_pages(command, place->pas),
				    ring);
	}
	if (status != MLX5_CMD_STAT_OK)
		return status;
	if (ring->start % MLX5_SEND_WQE_BB != 0 || !buffer_is_mapped(ring, place->bytes))
		return REFUSE(command, BAD_PARAM,
			      "the ring is misaligned, or its pages do not hold it");
	return dbrec != NULL ? locate_dbrec(command, object, place, dbrec) : MLX5_CMD_STAT_OK;
}

/* The first page of a key holds its start address, at that address's offset in the page. */
static void
place_in_pages(struct mr *mr)
{
	mr->memory.start = mr->iova & ((UINT64_C(1) << mr->memory.log_page_bytes) - 1);
}

static enum status
read_translation(struct command *command, struct fw_mkey *mkey)
{
	const unsigned int mode = command_get(command, MKEY(access_mode_4_2)) << 2 |
				  command_get(command, MKEY(access_mode_1_0));
	struct mr *mr = &mkey->hw;

	if (mode == MLX5_MKC_ACCESS_MODE_PA) {
		mr->memory.start = mr->iova;
		return command->uid == 0 ?
			       MLX5_CMD_STAT_OK :
			       REFUSE(command, BAD_PARAM, "physical addresses are for the kernel");
	}
	if (mode != MLX5_MKC_ACCESS_MODE_MTT ||
	    command_get(command, IFC_FIELD(create_mkey_in, mkey_umem_valid)))
		return NOT_MODELLED(command, "indirect memory keys, and those on a umem");
	mkey->takes_umr = command_get(command, MKEY(umr_en));
	mkey->max_pages = PAGES_PER_OCTWORD * command_get(command, MKEY(translations_octword_size));
	mr->memory.log_page_bytes = command_get(command, MKEY(log_page_size));
	place_in_pages(mr);
	/* Most keys of mlx5_ib's cache are never used, so their lists wait for the first UMR. */
	if (mr->is_free)
		return MLX5_CMD_STAT_OK;
	return read_pages(command, &mkey->object, IFC_FIELD(create_mkey_in, klm_pas_mtt),
			  mkey->max_pages, &mr->memory);
}

static enum status
create_mkey(struct command *command, struct fw_object *object)
{
	struct fw_mkey *mkey = (struct fw_mkey *)object;
	const bool whole = command_get(command, MKEY(length64));
	enum status status;

	mkey->pd = fw_use(command, object, &pd_class, command_get(command, MKEY(pd)));
	if (mkey->pd == NULL)
		return command->refusal;
	mkey->hw = (struct mr){
		.key = object->number << KEY_INDEX_SHIFT | command_get(command, MKEY(mkey_7_0)),
		.iova = whole ? 0 : command_get(command, MKEY(start_addr)),
		.length = whole ? UINT64_MAX : command_get(command, MKEY(len)),
		.writable = command_get(command, MKEY(lw)),
		.is_free = command_get(command, MKEY(free)),
	};
	status = read_translation(command, mkey);
	if (status == MLX5_CMD_STAT_OK)
		mr_add(&mkey->pd->hw, &mkey->hw);
	return status;
}

static void
release_mkey(struct fw_object *object)
{
	struct fw_mkey *mkey = (struct fw_mkey *)object;

	mr_remove(&mkey->pd->hw, &mkey->hw);
}

const struct fw_class mkey_class = {
	"memory key", sizeof(struct fw_mkey), MLX5_CMD_OP_CREATE_MKEY, MLX5_CMD_OP_DESTROY_MKEY,
	create_mkey,  .release = release_mkey};

/* `mask` says which fields of `context`, which has the layout mkc, the key takes. */
static struct wqe_status
change_fields(struct fw_mkey *mkey, uint64_t mask, const uint8_t *context)
{
	struct command source = {
		.firmware = mkey->object.firmware, .in = context, .in_bytes = IFC_BYTES(mkc)};
	struct mr *mr = &mkey->hw;

	if (mask & MLX5_MKEY_MASK_PD) {
		struct fw_pd *pd = fw_use(&source, &mkey->object, &pd_class,
					  command_get(&source, IFC_FIELD(mkc, pd)));

		if (pd == NULL)
			return WQE_ERROR(MW_BIND_ERR, "a UMR WQE names no PD");
		mr_remove(&mkey->pd->hw, mr);
		fw_forget(&mkey->object, mkey->pd);
		mkey->pd = pd;
		mr_add(&pd->hw, mr);
	}
	if (mask & MLX5_MKEY_MASK_LEN)
		mr->length = command_get(&source, IFC_FIELD(mkc, len));
	if (mask & MLX5_MKEY_MASK_START_ADDR)
		mr->iova = command_get(&source, IFC_FIELD(mkc, start_addr));
	if (mask & MLX5_MKEY_MASK_PAGE_SIZE)
		mr->memory.log_page_bytes = command_get(&source, IFC_FIELD(mkc, log_page_size));
	if (mask & MLX5_MKEY_MASK_KEY)
		mr->key = mkey->object.number << KEY_INDEX_SHIFT |
			  command_get(&source, IFC_FIELD(mkc, mkey_7_0));
	if (mask & MLX5_MKEY_MASK_LW)
		mr->writable = command_get(&source, IFC_FIELD(mkc, lw));
	if (mask & MLX5_MKEY_MASK_FREE)
		mr->is_free = command_get(&source, IFC_FIELD(mkc, free));
	place_in_pages(mr);
	return WQE_OK;
}

/* The list is in the WQE, or where its one data segment points. It can be longer than a packet. */
static struct wqe_status
change_pages(struct fw_mkey *mkey, const struct umr_ctrl_seg *umr, const struct gather *gather)
{
	const uint64_t count = PAGES_PER_OCTWORD * (uint64_t)be16toh(umr->octowords);
	const bool is_inline = umr->flags & MLX5_UMR_INLINE;
	const uint64_t offset =
		(uint64_t)be32toh(umr->offset_47_16) << 16 | be16toh(umr->offset_15_0);
	const uint64_t first =
		umr->flags & MLX5_UMR_TRANSLATION_OFFSET_EN ? PAGES_PER_OCTWORD * offset : 0;
	struct wqe_status status = WQE_OK;
	struct dma dma;

	if (mkey->object.pages == NULL &&
	    !reserve_pages(&mkey->object, &mkey->hw.memory, mkey->max_pages))
		return WQE_ERROR(MW_BIND_ERR, "the page list is too long");
	if (count == 0)
		return WQE_OK;
	if ((uint64_t)(gather->end - gather->next) <
	    (is_inline ? count * sizeof(uint64_t) : WQE_SEGMENT_BYTES))
		return WQE_ERROR(LOCAL_QP_OP_ERR, "a UMR WQE ends before its page list");
	if (!is_inline)
		status = dma_begin(&dma, gather->qp->sq.pd, (const void *)gather->next,
				   count * sizeof(uint64_t), false);
	for (uint64_t i = 0; i < count && status.syndrome == 0; i++) {
		uint64_t entry = 0;

		if (is_inline)
			memcpy(&entry, gather->next + i * sizeof(entry), sizeof(entry));
		else
			status = dma_read(&dma, &entry, sizeof(entry));
		if (first + i < mkey->max_pages)
			mkey->object.pages[first + i] = page_of(be64toh(entry));
		else if (entry != 0)
			return WQE_ERROR(MW_BIND_ERR,
					 "a UMR WQE has more pages than its key holds");
	}
	return status;
}

/* The WQE is Linux's struct mlx5r_umr_wqe. */
struct wqe_status
umr_execute(struct gather *gather)
{
	const struct fw_object *qp = gather->qp->sq.owner;
	const struct umr_ctrl_seg *umr = (const void *)gather->next;
	const uint8_t *context = gather->next + sizeof(*umr);
	struct fw_mkey *mkey = fw_lookup(qp->firmware, &mkey_class,
					 be32toh(gather->control->imm) >> KEY_INDEX_SHIFT);
	struct wqe_status status;

	gather->next = context + IFC_BYTES(mkc);
	if (wqe_read_id(gather->control).opcode != MLX5_OPCODE_UMR || gather->next > gather->end)
		return WQE_ERROR(LOCAL_QP_OP_ERR, "the UMR queue pair takes only UMR WQEs");
	if (mkey == NULL || !mkey->takes_umr)
		return WQE_ERROR(MW_BIND_ERR, "a UMR WQE names no memory key that allows it");
	/* The flags name the state in which the WQE fails. */
	if (umr->flags & (mkey->hw.is_free ? MLX5_UMR_CHECK_FREE : MLX5_UMR_CHECK_NOT_FREE))
		return WQE_ERROR(MW_BIND_ERR, "a UMR WQE finds its memory key in the wrong state");
	status = change_pages(mkey, umr, gather);
	return status.syndrome != 0 ? status : change_fields(mkey, be64toh(umr->mask), context);
}

/*
 * Three of the kernel's queues are created without a PD: the UMR QP, the RQ that mlx5e drops
 * packets with, and the SQ that tests write combining.
 */
enum status
pd_use(struct command *command, struct fw_object *user, uint32_t number, struct fw_pd **pd)
{
	*pd = NULL;
	if (number == 0 && command->uid == 0)
		return MLX5_CMD_STAT_OK;
	*pd = fw_use(command, user, &pd_class, number);
	return *pd != NULL ? MLX5_CMD_STAT_OK : command->refusal;
}
