/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Every call whose form differs between DPDK 22.11, 23.11, 24.11 and 25.11 goes through here. */

#ifndef IBEX_COMPAT_H
#define IBEX_COMPAT_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include <rte_lcore.h>
#include <rte_telemetry.h>
#include <rte_version.h>

#define IBEX_DPDK_SINCE(year, month) (RTE_VERSION >= RTE_VERSION_NUM(year, month, 0, 0))

/*
 * ibex_thread_create() starts a thread on EAL's control cores, with a name of at most 15
 * characters. Its function is `static ibex_thread_result_t run(void *arg)`, and returns 0.
 */
typedef pthread_t ibex_thread_t;

#if IBEX_DPDK_SINCE(23, 11)
typedef uint32_t ibex_thread_result_t;

static inline int
ibex_thread_create(ibex_thread_t *thread, const char *name, rte_thread_func run, void *arg)
{
	/*
	 * On Linux, an rte_thread_t holds just a pthread_t. It is written in place, because the new
	 * thread may read it before this call returns.
	 */
	return rte_thread_create_control((rte_thread_t *)thread, name, run, arg);
}
#else
typedef void *ibex_thread_result_t;

static inline int
ibex_thread_create(ibex_thread_t *thread, const char *name, void *(*run)(void *), void *arg)
{
	return rte_ctrl_thread_create(thread, name, NULL, run, arg);
}
#endif

static inline void
ibex_thread_join(ibex_thread_t thread)
{
	pthread_join(thread, NULL);
}

#if IBEX_DPDK_SINCE(23, 3)
#define ibex_tel_add_dict_uint rte_tel_data_add_dict_uint
#else
#define ibex_tel_add_dict_uint rte_tel_data_add_dict_u64
#endif

/* The initializer of an address in struct rte_ipv6_hdr, from its bytes. */
/* clang-format off */
#if IBEX_DPDK_SINCE(24, 11)
#define IBEX_IPV6_ADDRESS(...) {{__VA_ARGS__}}
#else
#define IBEX_IPV6_ADDRESS(...) {__VA_ARGS__}
#endif
/* clang-format on */

/* Define the ethdev operation `op` from `get(dev)`, whose list ends with RTE_PTYPE_UNKNOWN. */
#if IBEX_DPDK_SINCE(24, 3)
#define IBEX_DEFINE_PTYPES_OP(op, get) \
	static const uint32_t *op(struct rte_eth_dev *dev, size_t *count) \
	{ \
		const uint32_t *types = get(dev); \
\
		for (*count = 0; types != NULL && types[*count] != RTE_PTYPE_UNKNOWN;) \
			++*count; \
		return types; \
	}
#else
#define IBEX_DEFINE_PTYPES_OP(op, get) \
	static const uint32_t *op(struct rte_eth_dev *dev) \
	{ \
		return get(dev); \
	}
#endif

/* Define the ethdev operation `op` from a function for the port and one for its queues. */
#if IBEX_DPDK_SINCE(25, 11)
typedef struct eth_queue_stats ibex_queue_stats_t;
typedef int ibex_descriptor_count_t;

#define IBEX_DEFINE_STATS_OP(op, get_port, get_queues) \
	static int op(struct rte_eth_dev *dev, struct rte_eth_stats *stats, \
		      ibex_queue_stats_t *queues) \
	{ \
		int ret = queues != NULL ? get_queues(dev, queues) : 0; \
\
		return ret < 0 ? ret : get_port(dev, stats); \
	}
#else
typedef struct rte_eth_stats ibex_queue_stats_t;
typedef uint32_t ibex_descriptor_count_t;

#define IBEX_DEFINE_STATS_OP(op, get_port, get_queues) \
	static int op(struct rte_eth_dev *dev, struct rte_eth_stats *stats) \
	{ \
		int ret = get_queues(dev, stats); \
\
		return ret < 0 ? ret : get_port(dev, stats); \
	}
#endif

/*
 * Keep the newer fields of struct rte_eth_dev_info, which ethdev fills before it calls the driver.
 */
#if IBEX_DPDK_SINCE(23, 11)
#define IBEX_KEEP_NEWER_INFO(info, preset) \
	do { \
		(info)->rss_algo_capa = (preset)->rss_algo_capa; \
		(info)->max_rx_bufsize = (preset)->max_rx_bufsize; \
	} while (0)
#else
#define IBEX_KEEP_NEWER_INFO(info, preset) RTE_SET_USED(preset)
#endif

/* ethdev calls these without a NULL check, but installs its dummies only in the primary process. */
#if IBEX_DPDK_SINCE(25, 11)
#define IBEX_SET_ABSENT_QUEUE_OPS(dev) \
	do { \
		(dev)->tx_pkt_prepare = rte_eth_tx_pkt_prepare_dummy; \
		(dev)->rx_queue_count = rte_eth_queue_count_dummy; \
		(dev)->tx_queue_count = rte_eth_queue_count_dummy; \
		(dev)->rx_descriptor_status = rte_eth_descriptor_status_dummy; \
		(dev)->tx_descriptor_status = rte_eth_descriptor_status_dummy; \
		(dev)->recycle_tx_mbufs_reuse = rte_eth_recycle_tx_mbufs_reuse_dummy; \
		(dev)->recycle_rx_descriptors_refill = \
			rte_eth_recycle_rx_descriptors_refill_dummy; \
	} while (0)
#else
#define IBEX_SET_ABSENT_QUEUE_OPS(dev) RTE_SET_USED(dev)
#endif

#if IBEX_DPDK_SINCE(25, 7)
#define IBEX_PMD_EXPORT_NAME(name) RTE_PMD_EXPORT_NAME(name)
#else
#define IBEX_PMD_EXPORT_NAME(name) RTE_PMD_EXPORT_NAME(name, __COUNTER__)
#endif

#if IBEX_DPDK_SINCE(23, 11)
#define IBEX_DEV_BONDING_MEMBER RTE_ETH_DEV_BONDING_MEMBER
#else
#define IBEX_DEV_BONDING_MEMBER RTE_ETH_DEV_BONDED_SLAVE
#endif

#endif /* IBEX_COMPAT_H */
