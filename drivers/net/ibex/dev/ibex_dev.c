/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <infiniband/mlx5dv.h>

#include <rte_malloc.h>

#include "ibex_dev.h"
#include "ibex_log.h"

#define MELLANOX_OUI 0x0002c9

static pthread_mutex_t devices_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, ibex_dev) devices;

/*
 * libmlx5 calls one allocator for the whole context, on the thread that creates the queue. A
 * variable of that thread lets two ports create queues for different sockets at the same time.
 */
static __thread int ring_socket = SOCKET_ID_ANY;

/*
 * libibverbs reads these environment variables only once, and must be prepared for fork() before it
 * registers any memory.
 */
RTE_INIT(ibex_prepare_verbs)
{
	setenv("RDMAV_HUGEPAGES_SAFE", "1", 0);
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 0);
	/*
	 * After ibv_fork_init(), each registration reads /proc/self/smaps. From Linux 5.13 on,
	 * fork() is safe without that call.
	 */
	if (ibv_is_fork_initialized() != IBV_FORK_UNNEEDED)
		ibv_fork_init();
}

void
ibex_dev_set_ring_socket(int socket)
{
	ring_socket = socket;
}

/*
 * Rings lie in DPDK's shared memory, where secondary processes can reach them. The kernel maps
 * them to the adapter by whole pages.
 */
static void *
ring_alloc(size_t size, void *data __rte_unused)
{
	size_t page_size = getpagesize();
	void *ring;

	/* A send-only QP asks for an empty receive ring. */
	if (size == 0)
		return NULL;
	ring = rte_zmalloc_socket("ibex_ring", RTE_ALIGN_CEIL(size, page_size), page_size,
				  ring_socket);
	ibex_log_set_heap_full(ring == NULL);
	if (ring == NULL)
		errno = ENOMEM;
	return ring;
}

static void
ring_free(void *ring, void *data __rte_unused)
{
	rte_free(ring);
}

/*
 * libmlx5 opens a context even if the adapter refuses it the UAR page for CQs. The kernel then
 * refuses every CQ of that context (create_cq_user() in mlx5/cq.c), so no port could ever start.
 */
static int
check_cq_creation(const struct ibex_dev *dev, const char *name)
{
	struct ibv_cq *cq = ibv_create_cq(dev->context, 1, NULL, NULL, 0);

	if (cq == NULL && errno == EINVAL) {
		IBEX_LOG(
			ERR,
			"%s: the adapter gave this process no UAR page: see dmesg, and probe again",
			name);
		return -EIO;
	}
	if (cq == NULL)
		return ibex_log_error(name, errno, "create a completion queue");
	ibv_destroy_cq(cq);
	return 0;
}

static int
prepare_mlx5(struct ibex_dev *dev, const char *name)
{
	const uint64_t mpw_flags =
		MLX5DV_CONTEXT_FLAGS_MPW_ALLOWED | MLX5DV_CONTEXT_FLAGS_ENHANCED_MPW;
	const uint32_t parser_flags =
		MLX5DV_SW_PARSING | MLX5DV_SW_PARSING_CSUM | MLX5DV_SW_PARSING_LSO;
	struct mlx5dv_ctx_allocators allocators = {ring_alloc, ring_free, NULL};
	struct mlx5dv_context caps = {.comp_mask = MLX5DV_CONTEXT_MASK_CQE_COMPRESION |
						   MLX5DV_CONTEXT_MASK_SWP |
						   MLX5DV_CONTEXT_MASK_TUNNEL_OFFLOADS};
	int error;

	error = mlx5dv_query_device(dev->context, &caps);
	if (error == 0)
		error = mlx5dv_set_context_attr(dev->context, MLX5DV_CTX_ATTR_BUF_ALLOCATORS,
						&allocators);
	if (error != 0)
		return ibex_log_error(name, error, "prepare direct access to the adapter");

	dev->flow_priorities = IBEX_MLX5_FLOW_PRIORITIES;
	dev->has_flow_masks = true;
	dev->has_untagged_match = true;
	dev->has_drop_action = true;
	dev->has_mark_and_count = true;
	dev->has_rss_src_dst_only = true;
	dev->rss_needs_expansion = true;
	dev->has_loopback = true;
	dev->has_extended_cq = true;
	dev->has_rx_timestamp = dev->attr.completion_timestamp_mask != 0;
	/* ConnectX-3 reports TSO too, but libmlx4 cannot post it. */
	dev->has_tso = dev->attr.tso_caps.max_tso != 0 &&
		       ibv_is_qpt_supported(dev->attr.tso_caps.supported_qpts, IBV_QPT_RAW_PACKET);
	dev->has_extended_rates = true;
	dev->enhanced_mpw = (caps.flags & mpw_flags) == mpw_flags;
	dev->software_parser =
		(caps.sw_parsing_caps.sw_parsing_offloads & parser_flags) == parser_flags;
	dev->tunnel_offloads = caps.tunnel_offloads_caps != 0;
	dev->cqe_compression =
		(caps.comp_mask & MLX5DV_CONTEXT_MASK_CQE_COMPRESION) != 0 &&
		caps.cqe_comp_caps.max_num > 0 &&
		(caps.cqe_comp_caps.supported_format & MLX5DV_CQE_RES_FORMAT_HASH) != 0;
	return 0;
}

static int
read_numa_node(const struct ibv_device *device)
{
	char path[IBV_SYSFS_PATH_MAX + sizeof("/device/numa_node")];
	char text[16] = "-1";
	FILE *file;

	snprintf(path, sizeof(path), "%s/device/numa_node", device->ibdev_path);
	file = fopen(path, "re");
	if (file == NULL)
		return SOCKET_ID_ANY;
	if (fgets(text, sizeof(text), file) == NULL)
		strcpy(text, "-1");
	fclose(file);
	return strtol(text, NULL, 10);
}

static int
query_capabilities(struct ibex_dev *dev, const char *name)
{
	int error = ibv_query_device_ex(dev->context, NULL, &dev->attr);

	if (error != 0)
		return ibex_log_error(name, error, "query the device");
	dev->numa_node = read_numa_node(dev->context->device);
	dev->is_mlx5 = mlx5dv_is_supported(dev->context->device);
	if (dev->is_mlx5)
		return check_cq_creation(dev, name) ?: prepare_mlx5(dev, name);
	dev->flow_priorities = IBEX_MLX4_FLOW_PRIORITIES;
	/* A Mellanox adapter that is not mlx5 is mlx4. */
	dev->rss_needs_range = dev->attr.orig_attr.vendor_id == MELLANOX_OUI;
	dev->has_ud_checksums = dev->attr.orig_attr.vendor_id == MELLANOX_OUI &&
				(dev->attr.orig_attr.device_cap_flags & IBV_DEVICE_UD_IP_CSUM) != 0;
	return 0;
}

static int
dev_create(struct ibv_context *context, const char *name, struct ibex_dev **created)
{
	struct ibex_dev *dev = rte_zmalloc("ibex_dev", sizeof(*dev), RTE_CACHE_LINE_SIZE);
	int ret;

	if (dev == NULL)
		return ibex_log_no_memory(name, "a device");
	dev->context = context;
	ret = query_capabilities(dev, name);
	if (ret == 0) {
		dev->pd = ibv_alloc_pd(context);
		if (dev->pd == NULL)
			ret = ibex_log_error(name, errno, "allocate a protection domain");
	}
	if (ret < 0) {
		rte_free(dev);
		return ret;
	}
	pthread_mutex_init(&dev->wq_lock, NULL);
	ibex_mr_table_init(&dev->mr_table, dev->pd);
	LIST_INSERT_HEAD(&devices, dev, next);
	*created = dev;
	return 0;
}

/* Each reference to a device holds one to its context, which the library counts. */
int
ibex_dev_get(struct rte_ibmgmt_port *mgmt, const char *name, ibmgmt_queue_event_fn on_queue_event,
	     struct ibex_dev **found)
{
	struct rte_ibmgmt_error error;
	struct ibv_context *context;
	struct ibex_dev *dev;
	int ret = ibmgmt_verbs_get(mgmt, &context, &error);

	if (ret < 0) {
		IBEX_LOG(ERR, "%s: %s", name, error.message);
		return ret;
	}
	pthread_mutex_lock(&devices_lock);
	LIST_FOREACH(dev, &devices, next)
		if (dev->context == context)
			break;
	if (dev == NULL)
		ret = dev_create(context, name, &dev);
	if (dev != NULL && dev->references++ == 0)
		ibmgmt_verbs_watch(context, on_queue_event, NULL);
	pthread_mutex_unlock(&devices_lock);
	if (ret < 0)
		ibmgmt_verbs_put(context);
	else
		*found = dev;
	return ret;
}

void
ibex_dev_put(struct ibex_dev *dev)
{
	struct ibv_context *context = dev->context;

	pthread_mutex_lock(&devices_lock);
	if (--dev->references == 0) {
		ibmgmt_verbs_watch(context, NULL, NULL);
		LIST_REMOVE(dev, next);
		ibex_mr_table_fini(&dev->mr_table);
		pthread_mutex_destroy(&dev->wq_lock);
		ibv_dealloc_pd(dev->pd);
		rte_free(dev);
	}
	pthread_mutex_unlock(&devices_lock);
	ibmgmt_verbs_put(context);
}
