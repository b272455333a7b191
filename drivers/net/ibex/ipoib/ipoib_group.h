/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Whose a multicast membership is. The SA keeps one set of join states for all users of a port's
 * GID, and no count, so a leave by one of them ends that state for all.
 *
 * Linux joins as a FullMember or a SendOnlyFullMember alone. A net_ibex port that is the first to
 * set one of these adds the matching non-member state, which changes nothing in the fabric, as a
 * mark. So the SA itself records which states are ours to leave, even after a process is killed.
 */

#ifndef IPOIB_GROUP_H
#define IPOIB_GROUP_H

#include <sys/queue.h>

#include <ibmgmt_sa.h>

#define IPOIB_MARKS (IBMGMT_JOIN_NON_MEMBER | IBMGMT_JOIN_SEND_ONLY_NON_MEMBER)
#define IPOIB_FULL_STATES (IBMGMT_JOIN_FULL | IBMGMT_JOIN_SEND_ONLY_FULL)

/* This bit stands beside the join states in ipoib_share.c while a leave is with the SA. */
#define IPOIB_LEAVING 0x10U

/* The groups that the kernel's IPoIB interfaces were in at one moment. */
struct ipoib_kernel_groups {
	uint64_t read_at; /* in timer cycles */
	bool has_namespaces;
	bool has_debugfs;
	bool failed;
	unsigned int count;
	struct ipoib_kernel_group *groups;
};

TAILQ_HEAD(ipoib_leave_list, ipoib_leave);

struct ipoib_leaves {
	/* It is a client of its own, because a new link cancels the port's other requests. */
	struct ibmgmt_sa_client *sa;
	struct ipoib_leave_list ready, in_flight, deferred;
	unsigned int count;
	unsigned int requests;
	uint64_t search_due_ms; /* when to look for orphans; 0 for never */
	struct ipoib_kernel_groups kernel;
};

struct ipoib;

/* ipoib_leave.c */
void ipoib_leaves_init(struct ipoib_leaves *leaves);
/*
 * Leave what no other user needs of a membership. The record has the states that the SA is thought
 * to have; `marks` are those that this port set, and `foreign` those that it found there.
 */
void ipoib_leaves_add(struct ipoib *ipoib, const struct ibmgmt_group *record, uint8_t marks,
		      uint8_t joined_by_others);
/* Whether a join has to wait for a leave. One that is only deferred is dropped. */
bool ipoib_leaves_block_join(struct ipoib *ipoib, const struct ibmgmt_group *record);
/* Find and leave the orphans: memberships that a net_ibex port set, and that none holds now. */
void ipoib_leaves_find_orphans(struct ipoib *ipoib);
void ipoib_leaves_poll(struct ipoib *ipoib);
/* Finish the leaves for as long as the SA answers within `timeout_ms`, and free all. */
void ipoib_leaves_stop(struct ipoib *ipoib, unsigned int timeout_ms);

/* ipoib_share.c: `bits` are of IPOIB_FULL_STATES and IPOIB_LEAVING. */
void ipoib_group_lock_set(struct ipoib *ipoib, const struct ibmgmt_group *record, uint8_t bits,
			  bool held);
uint8_t ipoib_group_locked_by_others(const struct ipoib *ipoib, const struct ibmgmt_group *record,
				     uint8_t bits);

/*
 * ipoib_kernel.c: which of `states` ib_ipoib has needed, at a time after `since` in timer cycles.
 * `*may_send` says that it could be a sender without showing it.
 */
uint8_t ipoib_kernel_join_states(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid,
				 uint8_t states, uint64_t since, bool *may_send);
void ipoib_kernel_groups_free(struct ipoib_kernel_groups *kernel);

static inline uint8_t
ipoib_marks_of(uint8_t states)
{
	return ((states & IBMGMT_JOIN_FULL) != 0 ? IBMGMT_JOIN_NON_MEMBER : 0) |
	       ((states & IBMGMT_JOIN_SEND_ONLY_FULL) != 0 ? IBMGMT_JOIN_SEND_ONLY_NON_MEMBER : 0);
}

/* The full states that have these marks. */
static inline uint8_t
ipoib_marked_by(uint8_t states)
{
	return ((states & IBMGMT_JOIN_NON_MEMBER) != 0 ? IBMGMT_JOIN_FULL : 0) |
	       ((states & IBMGMT_JOIN_SEND_ONLY_NON_MEMBER) != 0 ? IBMGMT_JOIN_SEND_ONLY_FULL : 0);
}

#endif /* IPOIB_GROUP_H */
