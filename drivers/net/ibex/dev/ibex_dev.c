/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The verbs context of a port, what it can do, and what its refusals mean. */

#include <stdarg.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include <infiniband/mlx5dv.h>

#include <rte_cpuflags.h>
#include <rte_malloc.h>
#include <rte_vect.h>

#include <ibmgmt_driver.h>

#include "port/ibex_port.h"

/* What is safe to inline when the firmware cannot be asked: an Ethernet header with a VLAN tag. */
#define ASSUMED_INLINE_SIZE (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)

#define MELLANOX_OUI 0x0002c9

#define MORE_MEMORY "give DPDK more memory (-m, --socket-mem)"

/* libmlx5 says ENOMEM both when DPDK has no room for a ring and when the kernel will not pin it. */
static __thread bool ring_refused;

/* libibverbs reads these once, and must be prepared for fork() before it registers any memory. */
RTE_INIT(ibex_prepare_verbs)
{
	setenv("RDMAV_HUGEPAGES_SAFE", "1", 0);
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 0);
	/* It makes each registration read /proc/self/smaps, which Linux 5.13 made needless. */
	if (ibv_is_fork_initialized() != IBV_FORK_UNNEEDED)
		ibv_fork_init();
}

int
ibex_refusal(const struct ibex_port *port, int error, const char *action, ...)
{
	struct rlimit limit;
	char cure[128] = "";
	char what[128];
	va_list args;

	va_start(args, action);
	vsnprintf(what, sizeof(what), action, args);
	va_end(args);

	if (error == EPERM)
		strcpy(cure, ": run as root, or with CAP_NET_RAW");
	else if (ring_refused)
		strcpy(cure, ": " MORE_MEMORY);
	else if (error == EIO || error == ENODEV)
		strcpy(cure, ": the device has failed or left, see dmesg");
	else if (error == ENOMEM && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
		 limit.rlim_cur != RLIM_INFINITY)
		snprintf(cure, sizeof(cure),
			 ": raise the limit of lockable memory (ulimit -l, now %ju KiB), "
			 "or run with CAP_IPC_LOCK",
			 (uintmax_t)limit.rlim_cur / 1024);
	ring_refused = false;
	PORT_LOG(ERR, port, "cannot %s (%s)%s", what, strerror(error), cure);
	/* Some failures inside rdma-core leave errno unset. */
	return error > 0 ? -error : -EIO;
}

int
ibex_no_memory(const struct ibex_port *port, const char *what)
{
	PORT_LOG(ERR, port, "no memory for %s: " MORE_MEMORY, what);
	return -ENOMEM;
}

bool
ibex_avx2_allowed(void)
{
#ifdef RTE_ARCH_X86_64
	return rte_vect_get_max_simd_bitwidth() >= RTE_VECT_SIMD_256 &&
	       rte_cpu_get_flag_enabled(RTE_CPUFLAG_AVX2) == 1;
#else
	return false;
#endif
}

int
ibex_adapter_goes_direct(const struct ibex_port *port, enum ibex_datapath_choice choice)
{
	if (choice == IBEX_DATAPATH_DIRECT && !port->adapter.is_mlx5) {
		PORT_LOG(ERR, port,
			 "datapath=direct needs a ConnectX-4 or later, which %s is not: "
			 "use datapath=verbs",
			 rte_ibmgmt_port_info(port->mgmt)->device);
		return -ENOTSUP;
	}
	return choice != IBEX_DATAPATH_VERBS && port->adapter.is_mlx5;
}

/* Rings lie in DPDK's shared memory. The kernel maps them to the adapter by whole pages. */
static void *
ring_alloc(size_t size, void *context)
{
	const struct ibex_adapter *adapter = context;
	size_t page_size = getpagesize();
	void *ring;

	/* A send-only QP asks for an empty receive ring. */
	if (size == 0)
		return NULL;
	ring = rte_zmalloc_socket("ibex_ring", RTE_ALIGN_CEIL(size, page_size), page_size,
				  adapter->ring_socket);
	ring_refused = ring == NULL;
	if (ring_refused)
		errno = ENOMEM;
	return ring;
}

static void
ring_free(void *ring, void *context __rte_unused)
{
	rte_free(ring);
}

static int
prepare_mlx5(struct ibex_port *port)
{
	const uint64_t mpw_flags =
		MLX5DV_CONTEXT_FLAGS_MPW_ALLOWED | MLX5DV_CONTEXT_FLAGS_ENHANCED_MPW;
	struct ibex_adapter *adapter = &port->adapter;
	struct mlx5dv_ctx_allocators allocators = {ring_alloc, ring_free, adapter};
	const uint32_t parser_flags =
		MLX5DV_SW_PARSING | MLX5DV_SW_PARSING_CSUM | MLX5DV_SW_PARSING_LSO;
	struct mlx5dv_context caps = {.comp_mask = MLX5DV_CONTEXT_MASK_CQE_COMPRESION |
						   MLX5DV_CONTEXT_MASK_SWP |
						   MLX5DV_CONTEXT_MASK_TUNNEL_OFFLOADS};
	int error;

	error = mlx5dv_query_device(adapter->context, &caps);
	if (error == 0)
		error = mlx5dv_set_context_attr(adapter->context, MLX5DV_CTX_ATTR_BUF_ALLOCATORS,
						&allocators);
	if (error != 0)
		return ibex_refusal(port, error, "prepare direct access to the adapter");

	if (rte_ibmgmt_port_info(port->mgmt)->link_layer == RTE_IBMGMT_LINK_ETHERNET) {
		int inline_size = ibmgmt_min_inline_size(port->mgmt, NULL);

		adapter->min_inline_size = inline_size >= 0 ? inline_size : ASSUMED_INLINE_SIZE;
	}
	adapter->enhanced_mpw =
		(caps.flags & mpw_flags) == mpw_flags && adapter->min_inline_size == 0;
	adapter->software_parser =
		(caps.sw_parsing_caps.sw_parsing_offloads & parser_flags) == parser_flags;
	adapter->tunnel_offloads = caps.tunnel_offloads_caps != 0;
	adapter->cqe_compression =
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

int
ibex_adapter_connect(struct ibex_port *port)
{
	struct ibex_adapter *adapter = &port->adapter;
	struct rte_ibmgmt_error error;
	int ret;

	ret = ibmgmt_verbs_open(port->mgmt, &adapter->context, &error);
	if (ret < 0) {
		PORT_LOG(ERR, port, "%s", error.message);
		return ret;
	}
	adapter->port_num = rte_ibmgmt_port_info(port->mgmt)->port_num;
	adapter->ring_socket = SOCKET_ID_ANY;
	adapter->is_mlx5 = mlx5dv_is_supported(adapter->context->device);
	port->data->numa_node = read_numa_node(adapter->context->device);

	ret = ibv_query_device_ex(adapter->context, NULL, &adapter->attr);
	if (ret != 0)
		ret = ibex_refusal(port, ret, "query the device");
	else if (adapter->is_mlx5)
		ret = prepare_mlx5(port);
	else
		adapter->is_mlx4 = adapter->attr.orig_attr.vendor_id == MELLANOX_OUI;
	if (ret == 0) {
		adapter->pd = ibv_alloc_pd(adapter->context);
		if (adapter->pd == NULL)
			ret = ibex_refusal(port, errno, "allocate a protection domain");
	}
	if (ret < 0)
		ibv_close_device(adapter->context);
	return ret;
}

void
ibex_adapter_disconnect(struct ibex_adapter *adapter)
{
	ibv_dealloc_pd(adapter->pd);
	ibv_close_device(adapter->context);
}

int
ibex_adapter_open(struct ibex_port *port)
{
	int ret = ibex_adapter_connect(port);

	if (ret == 0)
		ibex_keys_init(port);
	return ret;
}

void
ibex_adapter_close(struct ibex_port *port)
{
	ibex_keys_fini(port);
	ibex_adapter_disconnect(&port->adapter);
}
