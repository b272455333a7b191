/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Memory registration for every kind of buffer. The model checks each lkey and its MR's bounds. */

#include <sys/mman.h>

#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_malloc.h>

#include "harness.h"

#define PAGE 4096UL
#define AREA_SIZE (2048 * PAGE)
#define LENGTH 1000

static struct {
	rte_mem_event_callback_t callback;
	void *context;
} heap_watcher;

/*
 * Without hugepages DPDK's heap never grows, so these stand in for EAL's functions, and a test
 * reports the growth itself. They keep the first port's callback.
 */
int
rte_mem_event_callback_register(const char *name __rte_unused, rte_mem_event_callback_t callback,
				void *context)
{
	if (heap_watcher.callback == NULL)
		heap_watcher = (typeof(heap_watcher)){callback, context};
	return 0;
}

int
rte_mem_event_callback_unregister(const char *name __rte_unused, void *context)
{
	if (heap_watcher.context == context)
		heap_watcher.callback = NULL;
	return 0;
}

static char *
area_map(void)
{
	char *area =
		mmap(NULL, AREA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(area, MAP_FAILED);
	return area;
}

static void
keep_buffer(void *buffer __rte_unused, void *context __rte_unused)
{
}

/* A packet in the application's own buffer. */
static struct rte_mbuf *
packet_in(char *buffer, struct frame *frame)
{
	static struct rte_mbuf_ext_shared_info shared = {.free_cb = keep_buffer, .refcnt = 1};
	struct rte_mbuf *packet = rte_pktmbuf_alloc(pool);

	frame_plain(frame, LENGTH, (uintptr_t)buffer);
	memcpy(buffer, frame->bytes, LENGTH);
	rte_mbuf_ext_refcnt_update(&shared, 1);
	rte_pktmbuf_attach_extbuf(packet, buffer, (uintptr_t)buffer, LENGTH, &shared);
	packet->pkt_len = packet->data_len = LENGTH;
	return packet;
}

/* Send a frame from such a buffer. Returns whether it arrived. */
static bool
crosses_from(char *buffer)
{
	uint64_t refused = xstat(sender, "tx_unregistered_memory_errors");
	struct frame frame;

	send_one(packet_in(buffer, &frame));
	if (xstat(sender, "tx_unregistered_memory_errors") > refused) {
		assert_int_equal(drain(receiver, 0), 0);
		return false;
	}
	expect_frame(&frame);
	return true;
}

/* Several laps of the rings, with the pool's mbufs between those of the default pool. */
static void
assert_sends_from(struct rte_mempool *from)
{
	struct rte_mbuf *packets[24];
	struct frame frame;

	for (unsigned int round = 0; round < 60; round++) {
		for (unsigned int i = 0; i < RTE_DIM(packets); i++) {
			frame_plain(&frame, LENGTH, i);
			packets[i] = packet_segmented(round % 2 && i % 5 == 0 ? pool : from, &frame,
						      NULL, 0);
		}
		send_all(packets, RTE_DIM(packets));
		for (unsigned int i = 0; i < RTE_DIM(packets); i++)
			expect_plain(LENGTH, i);
	}
}

/* The pool is new to a running sender, then known at its start; then the receiver uses it. */
static void
assert_usable(struct rte_mempool *tried)
{
	assert_sends_from(tried);
	ports_detach_all();
	sender = port_start("dev=mlx5_0", &(struct settings){0});
	receiver = port_start("dev=mlx5_1", &(struct settings){.pool = tried, .descriptors = 128});
	assert_sends_from(tried);
	ports_detach_all();
	assert_pool_full(tried);
	rte_mempool_free(tried);
}

static void
a_pool_with_private_data_is_usable(void **state __rte_unused)
{
	pair_start(&(struct settings){0});
	assert_usable(rte_pktmbuf_pool_create("private", 1024, 0, 72, RTE_MBUF_DEFAULT_BUF_SIZE,
					      SOCKET_ID_ANY));
}

static void
a_pool_on_an_external_heap_is_usable(void **state __rte_unused)
{
	char *area = area_map();

	pair_start(&(struct settings){0});
	assert_int_equal(rte_malloc_heap_create("external"), 0);
	assert_int_equal(rte_malloc_heap_memory_add("external", area, AREA_SIZE, NULL, 0, PAGE), 0);
	assert_usable(rte_pktmbuf_pool_create("external", 1024, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
					      rte_malloc_heap_get_socket("external")));
	assert_int_equal(rte_malloc_heap_memory_remove("external", area, AREA_SIZE), 0);
	assert_int_equal(rte_malloc_heap_destroy("external"), 0);
	munmap(area, AREA_SIZE);
}

/* A pool in `chunks` parts of the area, with a gap after each. */
static struct rte_mempool *
pool_in_chunks(char *area, unsigned int chunks, bool with_iova)
{
	const unsigned int size = 1024, stride = AREA_SIZE / chunks;
	struct rte_mempool *made = rte_mempool_create_empty(
		"chunks", size, sizeof(struct rte_mbuf) + RTE_MBUF_DEFAULT_BUF_SIZE, 0,
		sizeof(struct rte_pktmbuf_pool_private), SOCKET_ID_ANY, 0);

	assert_non_null(made);
	rte_pktmbuf_pool_init(made, NULL);
	for (char *chunk = area; made->populated_size < size; chunk += stride)
		assert_true(rte_mempool_populate_iova(made, chunk,
						      with_iova ? (uintptr_t)chunk : RTE_BAD_IOVA,
						      stride / 2, NULL, NULL) > 0);
	rte_mempool_obj_iter(made, rte_pktmbuf_init, NULL);
	return made;
}

/* The pool has more chunks than a queue's MR cache holds. The adapter needs no IOVA. */
static void
a_pool_in_many_chunks_is_usable_with_or_without_iovas(void **state __rte_unused)
{
	for (int with_iova = 1; with_iova >= 0; with_iova--) {
		char *area = area_map();

		pair_start(&(struct settings){0});
		assert_usable(pool_in_chunks(area, 64, with_iova));
		munmap(area, AREA_SIZE);
	}
}

static struct rte_mempool *
pinned_pool(char *area)
{
	const struct rte_pktmbuf_extmem memory = {
		.buf_ptr = area,
		.buf_iova = RTE_BAD_IOVA,
		.buf_len = AREA_SIZE,
		.elt_size = RTE_MBUF_DEFAULT_BUF_SIZE,
	};

	return rte_pktmbuf_pool_create_extbuf("pinned", 1024, 0, 0, memory.elt_size, SOCKET_ID_ANY,
					      &memory, 1);
}

static void
a_pool_of_pinned_buffers_is_usable(void **state __rte_unused)
{
	char *area = area_map();
	struct rte_mempool *pinned = pinned_pool(area);
	struct rte_mbuf *packet;

	sender = port_start("dev=mlx5_0", &(struct settings){0});
	receiver = port_start("dev=mlx5_1", &(struct settings){.pool = pinned});
	send_plain(1, LENGTH);
	packet = receive_one();
	assert_true(RTE_MBUF_HAS_EXTBUF(packet));
	rte_pktmbuf_free(packet);
	assert_usable(pinned);
	munmap(area, AREA_SIZE);
}

/* A clone comes from `pool`, and its data lies in the other pool, which this frees. */
static void
assert_clones_are_sent(struct rte_mempool *source)
{
	struct frame frame;

	for (uint32_t serial = 0; serial < 3; serial++) {
		struct rte_mbuf *original;

		frame_plain(&frame, LENGTH, serial);
		original = packet_segmented(source, &frame, NULL, 0);
		send_one(rte_pktmbuf_clone(original, pool));
		rte_pktmbuf_free(original);
		assert_int_equal(stats_of(sender).oerrors, 0);
		expect_frame(&frame);
	}
	ports_detach_all();
	assert_pool_full(source);
	rte_mempool_free(source);
}

static void
clones_of_pinned_buffers_may_be_the_first_packets(void **state __rte_unused)
{
	char *area = area_map();
	struct rte_mempool *pinned = pinned_pool(area);

	pair_start(&(struct settings){0});
	assert_clones_are_sent(pinned);
	munmap(area, AREA_SIZE);
}

static void
clones_from_a_pool_without_iovas_may_be_the_first_packets(void **state __rte_unused)
{
	char *area = area_map();

	pair_start(&(struct settings){0});
	assert_clones_are_sent(pool_in_chunks(area, 1, false));
	munmap(area, AREA_SIZE);
}

static void
freeing_a_pool_deregisters_its_memory(void **state __rte_unused)
{
	char *area = area_map();
	/* This lies in the pool's memory, behind its last mbuf. */
	char *buffer = area + AREA_SIZE / 2 - LENGTH;
	struct rte_mempool *passing;

	pair_start(&(struct settings){0});
	passing = pool_in_chunks(area, 1, true);
	assert_true(crosses_from(buffer));
	rte_mempool_free(passing);
	assert_false(crosses_from(buffer));
	munmap(area, AREA_SIZE);
}

static void
external_buffers_need_a_dma_mapping(void **state __rte_unused)
{
	char *area = area_map();
	struct rte_eth_dev_info info;

	pair_start(&(struct settings){0});
	assert_int_equal(rte_eth_dev_info_get(sender, &info), 0);
	assert_int_equal(rte_extmem_register(area, AREA_SIZE, NULL, 0, PAGE), 0);
	assert_false(crosses_from(area));

	assert_int_equal(rte_dev_dma_map(info.device, area, 0, AREA_SIZE / 2), 0);
	assert_true(crosses_from(area));
	assert_true(crosses_from(area + AREA_SIZE / 2 - LENGTH));
	assert_false(crosses_from(area + AREA_SIZE / 2 - LENGTH + 1));
	assert_int_equal(rte_eth_dev_stop(sender), 0);
	assert_int_equal(rte_eth_dev_start(sender), 0);
	assert_true(crosses_from(area));
	function_reload("mlx5_0");
	port_recover(sender, &(struct settings){0});
	assert_true(crosses_from(area));

	assert_int_equal(rte_dev_dma_unmap(info.device, area, 0, AREA_SIZE / 2), 0);
	assert_false(crosses_from(area));
	assert_int_equal(rte_dev_dma_unmap(info.device, area, 0, AREA_SIZE / 2), -1);
	assert_int_equal(rte_errno, EINVAL);
	assert_int_equal(xstat(sender, "tx_queue_recoveries"), 0);
	assert_int_equal(rte_extmem_unregister(area, AREA_SIZE), 0);
	munmap(area, AREA_SIZE);
}

static void
mrs_follow_the_heap_as_it_grows_and_shrinks(void **state __rte_unused)
{
	const size_t half = AREA_SIZE / 2, quarter = AREA_SIZE / 4;
	char *area = area_map();
	char *allocated = rte_malloc(NULL, LENGTH, 0);

	pair_start(&(struct settings){0});
	assert_true(crosses_from(allocated));
	heap_watcher.callback(RTE_MEM_EVENT_ALLOC, area, half, heap_watcher.context);
	assert_true(crosses_from(area));
	assert_false(crosses_from(area + half));
	heap_watcher.callback(RTE_MEM_EVENT_ALLOC, area + half, half, heap_watcher.context);
	assert_true(crosses_from(area + half));
	assert_true(crosses_from(area + half - LENGTH / 2));

	heap_watcher.callback(RTE_MEM_EVENT_FREE, area + quarter, half, heap_watcher.context);
	assert_false(crosses_from(area + half));
	assert_false(crosses_from(area + quarter));
	assert_true(crosses_from(area));
	assert_true(crosses_from(area + half + quarter));
	ports_detach_all();
	assert_null(heap_watcher.callback);
	rte_free(allocated);
	munmap(area, AREA_SIZE);
}

/* rte_dev_dma_map() takes only memory that DPDK knows. */
static char *
extmem_map(size_t size)
{
	char *area = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(area, MAP_FAILED);
	assert_int_equal(rte_extmem_register(area, size, NULL, 0, PAGE), 0);
	return area;
}

static void
extmem_unmap(char *area, size_t size)
{
	assert_int_equal(rte_extmem_unregister(area, size), 0);
	munmap(area, size);
}

static struct rte_device *
device_of(uint16_t port)
{
	struct rte_eth_dev_info info;

	assert_int_equal(rte_eth_dev_info_get(port, &info), 0);
	return info.device;
}

/* The WQE is posted before the sibling goes, and the adapter checks its lkey afterwards. */
static void
assert_packet_outlives(uint16_t sibling, char *buffer)
{
	struct frame frame;
	struct rte_mbuf *packet = packet_in(buffer, &frame);

	assert_int_equal(rte_eth_tx_burst(sender, 0, &packet, 1), 1);
	port_detach(sibling);
	step();
	expect_frame(&frame);
}

static void
a_mapping_lasts_until_each_port_has_unmapped_it(void **state __rte_unused)
{
	const size_t quarter = AREA_SIZE / 4;
	char *area = extmem_map(AREA_SIZE);
	uint16_t sibling;
	uint64_t mrs;

	pair_start(&(struct settings){0});
	sibling = port_open("dev=mlx5_0");
	mrs = ctl_number(ctl("objects mlx5_0"), "mr");
	assert_int_equal(rte_dev_dma_map(device_of(sibling), area + quarter, 0, 3 * quarter), 0);
	assert_int_equal(rte_dev_dma_map(device_of(sender), area + quarter, 0, quarter), 0);
	assert_int_equal(ctl_number(ctl("objects mlx5_0"), "mr"), mrs + 1);
	assert_int_equal(rte_dev_dma_map(device_of(sender), area, 0, 2 * quarter), 0);
	assert_true(crosses_from(area + quarter - LENGTH / 2));
	assert_int_equal(rte_dev_dma_unmap(device_of(sender), area + 3 * quarter, 0, quarter), -1);

	assert_packet_outlives(sibling, area + quarter);
	assert_true(crosses_from(area + 2 * quarter - LENGTH));
	assert_false(crosses_from(area + 2 * quarter));
	assert_int_equal(rte_dev_dma_unmap(device_of(sender), area, 0, 2 * quarter), 0);
	assert_int_equal(ctl_number(ctl("objects mlx5_0"), "mr"), mrs);
	extmem_unmap(area, AREA_SIZE);
}

static void
a_pool_never_depends_on_another_ports_mapping(void **state __rte_unused)
{
	char *area = extmem_map(AREA_SIZE);
	struct rte_mempool *external;
	uint16_t sibling;

	pair_start(&(struct settings){0});
	external = pool_in_chunks(area, 1, true);
	sibling = port_open("dev=mlx5_0");
	assert_int_equal(rte_dev_dma_map(device_of(sibling), area, 0, AREA_SIZE), 0);
	/* This lies in the pool's memory, behind its last mbuf. */
	assert_packet_outlives(sibling, area + AREA_SIZE / 2 - LENGTH);
	ports_detach_all();
	rte_mempool_free(external);
	extmem_unmap(area, AREA_SIZE);
}

/* Each mapping is the first half of a page, and they are made in no order. */
static void
a_device_holds_4096_ranges_and_finds_each(void **state __rte_unused)
{
	const unsigned int limit = 4096, stride = 1021;
	char *area = extmem_map(limit * PAGE);
	unsigned int count;

	pair_start(&(struct settings){0});
	count = limit - ctl_number(ctl("objects mlx5_0"), "mr");
	for (unsigned int i = 0; i <= count; i++)
		assert_int_equal(rte_dev_dma_map(device_of(sender),
						 area + i * stride % limit * PAGE, 0, PAGE / 2),
				 i < count ? 0 : -1);
	assert_int_equal(rte_errno, ENOSPC);
	assert_int_equal(logged("memory lies in more than 4096 pieces"), 1);
	assert_int_equal(ctl_number(ctl("objects mlx5_0"), "mr"), limit);

	for (unsigned int i = 0; i < limit; i++) {
		char *page = area + i * stride % limit * PAGE;
		struct frame frame;

		send_one(packet_in(page + i % 2 * (PAGE / 2 - LENGTH), &frame));
		if (i < count)
			expect_frame(&frame);
		send_one(packet_in(page + PAGE / 2, &frame));
		assert_int_equal(drain(receiver, 0), 0);
	}
	assert_int_equal(xstat(sender, "tx_unregistered_memory_errors"), 2 * limit - count);
	ports_detach_all();
	extmem_unmap(area, limit * PAGE);
}

SUITE(keys, TEST(a_pool_with_private_data_is_usable), TEST(a_pool_on_an_external_heap_is_usable),
      TEST(a_pool_in_many_chunks_is_usable_with_or_without_iovas),
      TEST(a_pool_of_pinned_buffers_is_usable),
      TEST(clones_of_pinned_buffers_may_be_the_first_packets),
      TEST(clones_from_a_pool_without_iovas_may_be_the_first_packets),
      TEST(freeing_a_pool_deregisters_its_memory), TEST(external_buffers_need_a_dma_mapping),
      TEST(mrs_follow_the_heap_as_it_grows_and_shrinks),
      TEST(a_mapping_lasts_until_each_port_has_unmapped_it),
      TEST(a_pool_never_depends_on_another_ports_mapping),
      TEST(a_device_holds_4096_ranges_and_finds_each));
