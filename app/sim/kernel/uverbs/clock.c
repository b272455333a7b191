/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The adapter's free-running clock, which counts nanoseconds. */

#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "device/datapath.h"

/* An offset into the device file holds its command above eight bits of page number. */
#define MMAP_CORE_CLOCK 5
#define CLOCK_PAGE (MMAP_CORE_CLOCK << 8)

int
clock_open(struct context *context)
{
	void *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, context->file.fd,
			  CLOCK_PAGE * sysconf(_SC_PAGESIZE));

	if (page == MAP_FAILED)
		return -ENOMEM;
	context->clock = page;
	clock_advance(context);
	return 0;
}

void
clock_close(struct context *context)
{
	if (context->clock != NULL)
		munmap(context->clock, PAGE_BYTES);
}

void
clock_advance(struct context *context)
{
	struct timespec now;

	if (context->clock == NULL)
		return;
	clock_gettime(CLOCK_MONOTONIC, &now);
	__atomic_store_n(context->clock, htobe64(now.tv_sec * UINT64_C(1000000000) + now.tv_nsec),
			 __ATOMIC_RELAXED);
}

void
clock_stamp(struct context *context, struct cqe *cqe)
{
	clock_advance(context);
	if (context->clock != NULL)
		memcpy((uint8_t *)cqe + offsetof(struct cqe, timestamp), context->clock,
		       sizeof(*context->clock));
}
