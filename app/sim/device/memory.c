/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The host's memory: page lists, the MRs of a protection domain, and the checks on each access. */

#include "device/datapath.h"

/* Returns false if the offset lies beyond the page list, or in a page that was never filled in. */
static bool
bus_address(const struct buffer *buffer, uint64_t offset, uint64_t *address)
{
	uint64_t page;

	*address = buffer->start + offset;
	if (buffer->pages == NULL)
		return true;
	page = *address >> buffer->log_page_bytes;
	if (page >= buffer->page_count || buffer->pages[page] == PAGE_ABSENT)
		return false;
	*address += buffer->pages[page] - (page << buffer->log_page_bytes);
	return true;
}

uint8_t *
buffer_at(const struct buffer *buffer, uint64_t offset)
{
	uint64_t address;

	return bus_address(buffer, offset, &address) ? device_host->dma_map(address) : NULL;
}

bool
buffer_is_mapped(const struct buffer *buffer, uint64_t bytes)
{
	for (uint64_t offset = 0; offset < bytes; offset += PAGE_BYTES)
		if (buffer_at(buffer, offset) == NULL)
			return false;
	return bytes == 0 || buffer_at(buffer, bytes - 1) != NULL;
}

void
mr_add(struct pd *pd, struct mr *mr)
{
	LIST_INSERT_HEAD(&pd->mrs, mr, link);
}

void
mr_remove(struct pd *pd, struct mr *mr)
{
	pd->last_mr = NULL;
	LIST_REMOVE(mr, link);
}

struct wqe_status
dma_begin(struct dma *dma, struct pd *pd, const struct mlx5_wqe_data_seg *segment, uint32_t length,
	  bool write)
{
	const uint32_t key = be32toh(segment->lkey);
	const uint64_t address = be64toh(segment->addr);
	struct mr *mr = pd != NULL ? pd->last_mr : NULL;

	if (pd != NULL && (mr == NULL || mr->key != key)) {
		LIST_FOREACH(mr, &pd->mrs, link)
			if (mr->key == key)
				break;
		pd->last_mr = mr;
	}
	if (mr == NULL || mr->is_free)
		return WQE_ERROR(LOCAL_PROT_ERR,
				 "the memory key is not one of the queue's protection domain");
	if (address - mr->iova > mr->length || length > mr->length - (address - mr->iova))
		return WQE_ERROR(LOCAL_PROT_ERR, "a data segment lies outside its memory region");
	if (write && !mr->writable)
		return WQE_ERROR(LOCAL_PROT_ERR, "a receive buffer needs local write access");
	*dma = (struct dma){&mr->memory, address - mr->iova, length};
	return WQE_OK;
}

/* Step over the next bytes that lie in one page, at most `*length`. Returns where they are. */
static uint8_t *
next_part(struct dma *dma, uint32_t *length)
{
	uint8_t *memory = buffer_at(dma->memory, dma->offset);
	const uint32_t in_page = PAGE_BYTES - (dma->memory->start + dma->offset) % PAGE_BYTES;

	if (*length > in_page)
		*length = in_page;
	dma->offset += *length;
	dma->length -= *length;
	return memory;
}

#define NO_PAGE WQE_ERROR(LOCAL_PROT_ERR, "the memory key has no page at a data segment's address")

struct wqe_status
dma_read(struct dma *dma, void *to, uint32_t length)
{
	for (uint32_t done = 0, part; done < length; done += part) {
		const uint8_t *memory;

		part = length - done;
		memory = next_part(dma, &part);
		if (memory == NULL)
			return NO_PAGE;
		memcpy((uint8_t *)to + done, memory, part);
	}
	return WQE_OK;
}

struct wqe_status
dma_write(struct dma *dma, const void *from, uint32_t length)
{
	for (uint32_t done = 0, part; done < length; done += part) {
		uint8_t *memory;

		part = length - done;
		memory = next_part(dma, &part);
		if (memory == NULL)
			return NO_PAGE;
		memcpy(memory, (const uint8_t *)from + done, part);
		device_host->dma_done(memory, part);
	}
	return WQE_OK;
}
