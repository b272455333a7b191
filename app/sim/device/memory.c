/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Memory keys: the MRs of a protection domain, and the checks on each access. */

#include "device/datapath.h"

void
mr_add(struct pd *pd, struct mr *mr)
{
	const uint32_t number = lab_new_number();

	/* As on hardware, a key is a 24-bit index followed by an 8-bit variant. */
	mr->key = number << 8 | (uint8_t)~number;
	LIST_INSERT_HEAD(&pd->mrs, mr, link);
}

void
mr_remove(struct pd *pd, struct mr *mr)
{
	pd->last_mr = NULL;
	LIST_REMOVE(mr, link);
}

void *
memory_translate(struct pd *pd, uint32_t key, uint64_t address, uint32_t length, bool write,
		 const char **reason)
{
	struct mr *mr = pd->last_mr;

	if (mr == NULL || mr->key != key) {
		LIST_FOREACH(mr, &pd->mrs, link)
			if (mr->key == key)
				break;
		pd->last_mr = mr;
	}
	if (mr == NULL)
		*reason = "the memory key is not one of the queue's protection domain";
	else if (address - mr->iova > mr->length || length > mr->length - (address - mr->iova))
		*reason = "a data segment lies outside its memory region";
	else if (write && !mr->writable)
		*reason = "a receive buffer needs local write access";
	else
		return user_pointer(mr->start + (address - mr->iova));
	return NULL;
}
