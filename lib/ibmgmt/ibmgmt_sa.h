/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Path and multicast requests to the subnet administrator (SA), for net_ibex. One thread starts the
 * requests and collects their results, and never waits for the fabric. Not installed, and no part
 * of the ABI.
 *
 * A request has three attempts of 1 s, and each goes to the current subnet manager. Without a
 * manager it ends in -ETIMEDOUT, or in -EOPNOTSUPP if the former manager's host is still up.
 */

#ifndef IBMGMT_SA_H
#define IBMGMT_SA_H

#include <rte_ibmgmt.h>

/* MTUs are in bytes. Rates and lifetimes are the SA's codes; a rate is also an enum ibv_rate. */
struct ibmgmt_path {
	struct rte_ibmgmt_gid sgid;
	struct rte_ibmgmt_gid dgid;
	uint32_t flow_label;
	uint16_t slid;
	uint16_t dlid;
	uint16_t pkey;
	uint16_t mtu;
	uint8_t traffic_class;
	uint8_t hop_limit;
	uint8_t sl;
	uint8_t rate;
};

enum ibmgmt_join_state {
	IBMGMT_JOIN_FULL = 1,
	IBMGMT_JOIN_NON_MEMBER = 2, /* cannot create a group */
	IBMGMT_JOIN_SEND_ONLY_NON_MEMBER = 4, /* cannot create a group */
	IBMGMT_JOIN_SEND_ONLY_FULL = 8, /* older subnet managers reject it */
};

struct ibmgmt_group {
	struct rte_ibmgmt_gid mgid;
	struct rte_ibmgmt_gid port_gid;
	uint32_t qkey;
	uint32_t flow_label;
	uint16_t mlid;
	uint16_t pkey;
	uint16_t mtu;
	uint8_t traffic_class;
	uint8_t hop_limit;
	uint8_t sl;
	uint8_t rate;
	uint8_t join_state; /* in a result, every state that the port now holds */
};

enum ibmgmt_sa_operation {
	IBMGMT_SA_PATH,
	IBMGMT_SA_JOIN,
	IBMGMT_SA_LEAVE,
	IBMGMT_SA_MEMBER,
	IBMGMT_SA_LIST,
	IBMGMT_SA_LISTED,
};

struct ibmgmt_sa_result {
	enum ibmgmt_sa_operation operation;
	uint64_t tag;
	int result; /* as in struct rte_ibmgmt_mad_reply: -ENOENT, -ETIMEDOUT, -EREMOTEIO... */
	union {
		struct ibmgmt_path path;
		struct ibmgmt_group group;
	};
	struct rte_ibmgmt_error error; /* valid unless the result is 0 */
};

struct ibmgmt_sa_client;

/*
 * Create a client. This opens the port's umad node, or explains why it cannot. `notify`, which may
 * be NULL, is called from a MAD callback whenever a result is ready, and must not block.
 */
__rte_internal int ibmgmt_sa_open(struct rte_ibmgmt_port *port, void (*notify)(void *arg),
				  void *arg, struct ibmgmt_sa_client **client,
				  struct rte_ibmgmt_error *error);

/* Cancel and free a client, which may be NULL. Close it before its port. */
__rte_internal void ibmgmt_sa_close(struct ibmgmt_sa_client *client);

/*
 * Each request below returns 0 and later yields one result with its tag. It fails at once with
 * -ENETDOWN while the port is not active.
 */

/* Ask for one path by the sgid, pkey, traffic_class and dgid of `path`, or dlid if dgid is zero. */
__rte_internal int ibmgmt_sa_path(struct ibmgmt_sa_client *client, const struct ibmgmt_path *path,
				  uint64_t tag, struct rte_ibmgmt_error *error);

/*
 * Join by the mgid, port_gid, pkey and join_state of `group`. With `create`, also send its qkey,
 * mtu, rate, sl, traffic_class, flow_label and hop_limit, so that a missing group is created.
 * The result is -ENOSPC if the subnet has no MLID for it.
 */
__rte_internal int ibmgmt_sa_join(struct ibmgmt_sa_client *client, const struct ibmgmt_group *group,
				  bool create, uint64_t tag, struct rte_ibmgmt_error *error);

/*
 * Remove the join_state of port_gid from mgid. This affects every user of that GID, because the SA
 * keeps no reference count.
 */
__rte_internal int ibmgmt_sa_leave(struct ibmgmt_sa_client *client,
				   const struct ibmgmt_group *group, uint64_t tag,
				   struct rte_ibmgmt_error *error);

/*
 * Ask for the join state of port_gid in mgid; the result is 0 or -ENOENT. The SA zeroes JoinState
 * in its replies to an ordinary client, but does match on it, so this tries one value after
 * another. The join_state of `group` is tried first, unless it is 0. The result's join_state is 0
 * if no value matched.
 */
__rte_internal int ibmgmt_sa_member(struct ibmgmt_sa_client *client,
				    const struct ibmgmt_group *group, uint64_t tag,
				    struct rte_ibmgmt_error *error);

/*
 * Ask for the groups in which port_gid has exactly this join_state. Each group yields a result of
 * IBMGMT_SA_LISTED, ahead of the request's own result.
 */
__rte_internal int ibmgmt_sa_list(struct ibmgmt_sa_client *client, const struct ibmgmt_group *group,
				  uint64_t tag, struct rte_ibmgmt_error *error);

/* The same for all groups of a partition. Their port_gid and join_state are 0. */
__rte_internal int ibmgmt_sa_list_partition(struct ibmgmt_sa_client *client, uint16_t pkey,
					    uint64_t tag, struct rte_ibmgmt_error *error);

/* Take the oldest result. Returns false if none is ready. */
__rte_internal bool ibmgmt_sa_collect(struct ibmgmt_sa_client *client,
				      struct ibmgmt_sa_result *result);

/*
 * Wait at most `timeout_ms` until every request has its result, such as the leave requests before a
 * close. Returns false on a timeout.
 */
__rte_internal bool ibmgmt_sa_drain(struct ibmgmt_sa_client *client, unsigned int timeout_ms);

/* Drop all requests and uncollected results. A request that was sent may still take effect. */
__rte_internal void ibmgmt_sa_cancel(struct ibmgmt_sa_client *client);

#endif /* IBMGMT_SA_H */
