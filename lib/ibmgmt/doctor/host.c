/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Health checks of the host: kernel modules, device nodes, firmware, locked memory and privileges.
 *
 * A privilege is tested by trying an operation that needs it. The process's capability sets would
 * mislead, because the RDMA subsystem ignores capabilities that are held in a user namespace.
 */

#include <linux/ethtool.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#include <rte_memory.h>
#include <rte_string_fns.h>

#include "device/sysfs.h"
#include "doctor/doctor.h"
#include "ibmgmt_netdev.h"
#include "mad/engine.h"

#define KIB 1024
#define MIB (KIB * KIB)

/*
 * A built-in module may be missing from /sys/module, so this looks for the abi_version file of the
 * module's device class (uverbs_main.c and user_mad.c in Linux's drivers/infiniband/core).
 */
static bool
check_module(struct ibmgmt_health *health, const char *module, const char *class)
{
	uint64_t abi;

	if (ibmgmt_sysfs_uint(&abi, "class/%s/abi_version", class) == 0) {
		ibmgmt_health_report(health, module, RESULT_OK, "loaded");
		return true;
	}
	ibmgmt_health_report(health, module, RESULT_FAILED,
			     "the kernel module is not loaded: run 'modprobe %s'", module);
	return false;
}

static struct ibv_context *
check_uverbs(struct ibmgmt_health *health)
{
	struct ibv_context *context = NULL;
	struct rte_ibmgmt_error error;

	if (!check_module(health, "ib_uverbs", "infiniband_verbs"))
		ibmgmt_health_report(health, "uverbs_node", RESULT_SKIPPED, "it needs ib_uverbs");
	else if (ibmgmt_verbs_get(health->port, &context, &error) != 0)
		ibmgmt_health_report(health, "uverbs_node", RESULT_FAILED, "%s", error.message);
	else
		ibmgmt_health_report(health, "uverbs_node", RESULT_OK, "/dev/infiniband/%s opens",
				     context->device->dev_name);
	return context;
}

static void
check_umad(struct ibmgmt_health *health)
{
	struct rte_ibmgmt_error error;

	if (!check_module(health, "ib_umad", "infiniband_mad"))
		ibmgmt_health_report(health, "umad_node", RESULT_SKIPPED, "it needs ib_umad");
	else if (ibmgmt_engine_start(health->port->engine, &error) != 0)
		ibmgmt_health_report(health, "umad_node", RESULT_FAILED, "%s", error.message);
	else
		ibmgmt_health_report(health, "umad_node", RESULT_OK, "it opens");
}

/*
 * The oldest firmware that DPDK supports, from its doc/guides/nics/mlx4.rst and
 * doc/guides/platform/mlx5.rst. The major version identifies the chip.
 */
static const unsigned int oldest_firmware[][3] = {
	{2, 42, 5000}, {12, 21, 1000}, {14, 21, 1000}, {16, 21, 1000}, {18, 25, 1010},
	{20, 27, 90},  {22, 27, 90},   {24, 28, 1002}, {26, 27, 90},   {28, 33, 2028},
};

static void
check_firmware(struct ibmgmt_health *health)
{
	char version[RTE_IBMGMT_NAME_SIZE], *cursor = version;
	struct rte_ibmgmt_node_attr node;
	struct rte_ibmgmt_error error;
	unsigned long parts[3];

	if (health->port->verbs != NULL &&
	    rte_ibmgmt_node_query(health->port, &node, &error) != 0) {
		ibmgmt_health_report(health, "firmware", RESULT_FAILED,
				     "%s: see dmesg, then run 'ibex reset %s'", error.message,
				     health->subject);
		return;
	}
	ibmgmt_sysfs_text(version, sizeof(version), SYSFS_DEVICE "/fw_ver",
			  health->port->info.device);
	for (unsigned int i = 0; i < RTE_DIM(parts); i++)
		parts[i] = strtoul(cursor + (*cursor == '.'), &cursor, 10);
	for (unsigned int i = 0; i < RTE_DIM(oldest_firmware); i++) {
		const unsigned int *oldest = oldest_firmware[i];

		if (parts[0] != oldest[0] || parts[1] > oldest[1] ||
		    (parts[1] == oldest[1] && parts[2] >= oldest[2]))
			continue;
		ibmgmt_health_report(
			health, "firmware", RESULT_WARNING,
			"%s is older than the %u.%u.%04u that DPDK asks for: update it with mstflint",
			version, oldest[0], oldest[1], oldest[2]);
		return;
	}
	ibmgmt_health_report(health, "firmware", RESULT_OK, "%s", version);
}

/*
 * Find out whether RLIMIT_MEMLOCK applies to this process. Linux's ib_umem_get() checks the limit
 * before it touches any page. Registering an inaccessible range one byte longer than the limit
 * therefore gives the answer, and pins nothing.
 */
static bool
memlock_limit_applies(struct ibv_pd *pd, size_t limit)
{
	void *range = mmap(NULL, limit + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
			   -1, 0);
	struct ibv_mr *mr;
	bool applies;

	if (range == MAP_FAILED)
		return true;
	mr = ibv_reg_mr(pd, range, limit + 1, IBV_ACCESS_LOCAL_WRITE);
	applies = mr == NULL && (errno == ENOMEM || errno == EPERM);
	if (mr != NULL)
		ibv_dereg_mr(mr);
	munmap(range, limit + 1);
	return applies;
}

static void
check_memlock(struct ibmgmt_health *health, struct ibv_pd *pd)
{
	const uint64_t heap = RTE_MAX(rte_eal_get_physmem_size(), (uint64_t)MIB);
	struct rlimit limit = {0};

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY)
		ibmgmt_health_report(health, "memlock", RESULT_OK, "unlimited");
	else if (limit.rlim_cur > heap)
		ibmgmt_health_report(health, "memlock", RESULT_OK,
				     "%ju MiB, of which each device pins DPDK's %" PRIu64
				     " MiB and its rings",
				     (uintmax_t)limit.rlim_cur / MIB, heap / MIB);
	else if (pd == NULL)
		ibmgmt_health_report(health, "memlock", RESULT_SKIPPED, "it needs the uverbs node");
	else if (!memlock_limit_applies(pd, limit.rlim_cur))
		ibmgmt_health_report(health, "memlock", RESULT_OK, "CAP_IPC_LOCK lifts the limit");
	else
		ibmgmt_health_report(
			health, "memlock", RESULT_FAILED,
			"%ju KiB may be locked, and each device pins all of DPDK's %" PRIu64
			" MiB: set 'ulimit -l unlimited' or LimitMEMLOCK=infinity, or run with CAP_IPC_LOCK",
			(uintmax_t)limit.rlim_cur / KIB, heap / MIB);
}

/*
 * Try to create a raw packet QP, and return 0 or a positive errno. The QP is never started and has
 * no flow rule, so it takes no traffic.
 */
static int
try_raw_queue(struct ibv_pd *pd)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, 1, NULL, NULL, 0);
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {.max_send_wr = 1, .max_send_sge = 1},
		.qp_type = IBV_QPT_RAW_PACKET,
	};
	struct ibv_qp *qp = cq != NULL ? ibv_create_qp(pd, &attr) : NULL;
	const int cause = qp != NULL ? 0 : errno;

	if (qp != NULL)
		ibv_destroy_qp(qp);
	if (cq != NULL)
		ibv_destroy_cq(cq);
	/*
	 * With a memlock limit of 0, even the CQ fails with EPERM, which is not about CAP_NET_RAW.
	 */
	return cq == NULL && cause == EPERM ? ENOMEM : cause;
}

static void
check_raw_queues(struct ibmgmt_health *health, struct ibv_pd *pd)
{
	const int cause = pd != NULL ? try_raw_queue(pd) : 0;
	struct ibv_device_attr attr;

	if (pd == NULL || cause == ENOMEM)
		ibmgmt_health_report(health, "cap_net_raw", RESULT_SKIPPED, "it needs %s",
				     pd == NULL ? "the uverbs node" : "lockable memory");
	else if (cause != 0)
		ibmgmt_health_report(
			health, "cap_net_raw", RESULT_FAILED,
			"the kernel refuses a raw packet queue (%s): %s", strerror(cause),
			cause == EPERM ? "run as root, or with CAP_NET_RAW" : "see dmesg");
	else
		ibmgmt_health_report(health, "cap_net_raw", RESULT_OK,
				     "raw packet queues are allowed");

	if (pd == NULL || ibv_query_device(pd->context, &attr) != 0)
		ibmgmt_health_report(health, "steering", RESULT_SKIPPED,
				     "the device cannot be asked");
	else if ((attr.device_cap_flags & IBV_DEVICE_MANAGED_FLOW_STEERING) != 0)
		ibmgmt_health_report(health, "steering", RESULT_OK, "the device takes flow rules");
	else
		ibmgmt_health_report(health, "steering", RESULT_FAILED,
				     "the device takes no flow rules, so no frame would arrive: %s",
				     ibmgmt_health_driver_is(health, "mlx4") ?
					     "load mlx4_core with log_num_mgm_entry_size=-1" :
					     "update the firmware");
}

/*
 * ETHTOOL_GWOL changes nothing, yet needs CAP_NET_ADMIN. Linux's __dev_ethtool() checks that before
 * it asks whether the driver supports the request.
 */
static void
check_net_admin(struct ibmgmt_health *health)
{
	struct ethtool_wolinfo settings = {.cmd = ETHTOOL_GWOL};
	char name[IF_NAMESIZE];
	const unsigned int index = ibmgmt_port_netdev(health->port, name);
	int cause;

	if (index == 0)
		return;
	cause = -ibmgmt_netdev_ethtool(index, &settings);
	if (cause == 0 || cause == EOPNOTSUPP)
		ibmgmt_health_report(health, "cap_net_admin", RESULT_OK, "%s may be changed", name);
	else if (cause == EPERM)
		ibmgmt_health_report(
			health, "cap_net_admin", RESULT_WARNING,
			"the MTU, the state and the VFs of %s cannot be changed: set them with 'ip link' beforehand, or run with CAP_NET_ADMIN",
			name);
	else
		ibmgmt_health_report(health, "cap_net_admin", RESULT_SKIPPED,
				     "%s cannot be asked (%s)", name, strerror(cause));
}

void
ibmgmt_health_check_host(struct ibmgmt_health *health)
{
	const struct rte_ibmgmt_port_info *info = &health->port->info;
	struct ibv_context *context = check_uverbs(health);
	struct ibv_pd *pd = context != NULL ? ibv_alloc_pd(context) : NULL;

	if (context != NULL && pd == NULL)
		ibmgmt_health_report(health, "verbs", RESULT_FAILED,
				     "the device gives no protection domain (%s): see dmesg",
				     strerror(errno));
	if (info->link_layer == RTE_IBMGMT_LINK_INFINIBAND)
		check_umad(health);
	if (ibmgmt_health_driver_is(health, "mlx"))
		check_firmware(health);
	check_memlock(health, pd);
	/* On other devices the driver uses UD QPs, which need no privilege. */
	if (info->link_layer == RTE_IBMGMT_LINK_ETHERNET &&
	    ibmgmt_health_driver_is(health, "mlx")) {
		check_raw_queues(health, pd);
		check_net_admin(health);
	}
	if (pd != NULL)
		ibv_dealloc_pd(pd);
	ibmgmt_verbs_put(context);
}
