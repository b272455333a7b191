/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Multicast memberships, and who owns them. The SA keeps one set of join states for all users of a
 * port's GID, and does not count them. So a leave by one user ends that state for all: for other
 * net_ibex ports, for the kernel's ib_ipoib, and for any other program.
 *
 * Linux joins only as a FullMember or a SendOnlyFullMember, here called the full states. A net_ibex
 * port that is the first to set a full state adds the matching non-member state as a mark, which
 * changes nothing in the fabric. The SA itself thus records which states net_ibex may leave, even
 * after a process was killed.
 *
 * The marks do not show a user who joined later, so a port also looks for those before it leaves.
 * ipoib_group.c joins, ipoib_group_leave.c leaves, and ipoib_group_users.c finds the other users.
 * ipoib_group_watch.c notices when ib_ipoib leaves a group that the port needs.
 *
 * The application does not name every group. ipoib_group_solicit.c derives some from its addresses,
 * ipoib_group_filter.c from its multicast MACs, and ipoib_group_listen.c finds others at the SA.
 */

#ifndef IPOIB_GROUP_H
#define IPOIB_GROUP_H

#include <sys/queue.h>

#include <rte_ethdev.h>

#include <ibmgmt_sa.h>

#include "ipoib/proto/ipoib_wire.h"

#define IPOIB_MARKS (IBMGMT_JOIN_NON_MEMBER | IBMGMT_JOIN_SEND_ONLY_NON_MEMBER)
#define IPOIB_FULL_STATES (IBMGMT_JOIN_FULL | IBMGMT_JOIN_SEND_ONLY_FULL)
#define IPOIB_RECEIVING_STATES (IBMGMT_JOIN_FULL | IBMGMT_JOIN_NON_MEMBER)

/* The membership lock that a port holds while its leave request is in flight. */
#define IPOIB_LEAVING 0x10U
/* These two say what a NonMember state is: a port's mark, or the membership of a listener. */
#define IPOIB_MARKING IBMGMT_JOIN_NON_MEMBER
#define IPOIB_LISTENING 0x20U

/* Broadcast, all hosts and all nodes. */
#define IPOIB_PERMANENT_GROUPS 3

/* Why the port receives a group. A group that has none of these is only sent to. */
enum ipoib_join_reason {
	IPOIB_JOIN_ALWAYS = 1 << 0, /* one of the IPOIB_PERMANENT_GROUPS */
	IPOIB_JOIN_BY_REPORT = 1 << 1,
	IPOIB_JOIN_BY_API = 1 << 2,
	IPOIB_JOIN_BY_ADDRESS = 1 << 3, /* the solicited-node group of an address in use */
	IPOIB_JOIN_BY_MAC = 1 << 4, /* a likely group of a multicast MAC */
};

/* The port's membership in one group. The fields from `joined` to `sa_states` are join states. */
struct ipoib_group {
	/* A mask of enum ipoib_join_reason. */
	uint8_t join_reasons;
	uint8_t joined; /* The SA has granted these, or may have. Marks are included. */
	uint8_t locked; /* The port holds their membership locks. */
	uint8_t requested; /* These are in the join that is in flight. */
	uint8_t owner_known; /* The SA has told whether another user set these first. */
	uint8_t joined_by_others; /* Another user did set these first. */
	uint8_t sa_states; /* Those of all users of the GID, in the SA's latest reply. */
	bool leave_may_race; /* Another port's leave may overtake the join in flight. */
	bool needs_full_join; /* The SA has rejected a send-only join. */
	/* The MLID under which the port's first QP is attached to the group. */
	uint16_t attached_lid;
	bool attached;
	uint32_t added_s;
	/* With IPOIB_JOIN_BY_ADDRESS: until then, no other source address displaces the group. */
	uint32_t held_until_s;
};

/*
 * A Tx burst records an IPv6 source in the slot of its last byte. If another has that slot, the
 * source spills into a hash table that follows those slots.
 */
#define IPOIB_FIRST_SPILL_SLOT (UINT8_MAX + 1U)
#define IPOIB_SPILL_BITS 10
#define IPOIB_SPILL_SLOTS (1U << IPOIB_SPILL_BITS)
#define IPOIB_SOURCE_SLOTS (IPOIB_FIRST_SPILL_SLOT + IPOIB_SPILL_SLOTS)

/* The control thread's side of ipoib->ipv6_sources. */
struct ipoib_sources {
	uint64_t sweep_due_ms;
	bool was_read[IPOIB_SOURCE_SLOTS];
};

/* A snapshot of the groups that the kernel's IPoIB interfaces are in. */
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
	/* Leaves have their own client, because a link change cancels the port's other requests. */
	struct ibmgmt_sa_client *sa;
	/* A leave is ready for its next request, has one in flight, or is deferred for a while. */
	struct ipoib_leave_list ready, in_flight, deferred;
	unsigned int count;
	unsigned int requests;
	uint64_t search_due_ms; /* when to look for orphans; 0 for never */
	struct ipoib_kernel_groups kernel;
};

struct ipoib_watch {
	int fd; /* for the kernel's notifications about links */
	unsigned int rounds; /* of joins that are still to be repeated */
	uint64_t next_check_ms;
	uint64_t next_query_ms;
	uint64_t shared_groups; /* the last result of ipoib_kernel_shared_groups() */
};

#define IPOIB_MAX_LISTED_MACS 1024U

struct ipoib_group_filter {
	bool all_multicast;
	bool changed; /* The control thread has yet to act on the mode, `list` or `added`. */
	bool has_ambiguous_mac; /* One of `macs` stands for several groups. */
	bool lacks_room; /* Some likely groups are not in the table. */
	uint64_t next_check_ms;
	unsigned int list_count;
	unsigned int mac_count;
	struct rte_ether_addr list[IPOIB_MAX_LISTED_MACS];
	/* The port's mac_addrs, with zeros for the unicast ones. */
	struct rte_ether_addr added[RTE_ETH_NUM_RECEIVE_MAC_ADDR];
	/* Those of both arrays that stand for IP groups, sorted. */
	struct rte_ether_addr macs[IPOIB_MAX_LISTED_MACS + RTE_ETH_NUM_RECEIVE_MAC_ADDR];
};

/* Why the filter asks for a group. A higher interest displaces a lower one. */
enum ipoib_interest {
	IPOIB_INTEREST_NONE,
	IPOIB_INTEREST_ALL,
	IPOIB_INTEREST_MAC,
};

enum ipoib_listener_step {
	IPOIB_LISTENER_IDLE,
	IPOIB_LISTENER_QUERY,
	IPOIB_LISTENER_JOIN,
};

/* A group that the port has found at the SA. */
struct ipoib_listener {
	struct ibmgmt_group record; /* Its join_state is the SA's latest. */
	uint8_t interest; /* enum ipoib_interest */
	uint8_t next_step; /* enum ipoib_listener_step */
	bool in_flight;
	bool has_state; /* It holds IPOIB_LISTENING, and must leave the NonMember state. */
	bool was_listed; /* by the survey that is running */
	bool attached;
	bool failed;
};

#define IPOIB_MAX_LISTENERS 512U

struct ipoib_listeners {
	struct ibmgmt_sa_client *sa;
	int fd; /* It holds their membership locks. */
	bool surveying;
	bool warned_full;
	unsigned int listed; /* groups in the latest survey */
	unsigned int count; /* listeners that have an interest */
	unsigned int yielded; /* The adapter has room for this many fewer than the maximum. */
	unsigned int requests;
	unsigned int end; /* All from this index on are free. */
	uint32_t period_ms;
	uint64_t surveyed_ms;
	uint64_t survey_due_ms;
	/* The further half is for those that have been dropped, and are still leaving. */
	struct ipoib_listener all[2 * IPOIB_MAX_LISTENERS];
};

#define IPOIB_FOREACH_LISTENER(listener, listeners) \
	for (struct ipoib_listener * (listener) = (listeners)->all; \
	     (listener) < (listeners)->all + (listeners)->end; (listener)++)

struct ibmgmt_value;
struct ipoib;

/* ipoib_group_filter.c */

/* This is the ethdev operation, and takes the lock itself. */
int ipoib_set_mc_addr_list(struct rte_eth_dev *dev, struct rte_ether_addr *list, uint32_t count);
void ipoib_groups_set_all_multicast(struct ipoib *ipoib, bool on);
enum ipoib_interest ipoib_filter_interest(const struct ipoib *ipoib,
					  const struct rte_ibmgmt_gid *mgid);
void ipoib_filter_poll(struct ipoib *ipoib);

/* ipoib_group_listen.c */

void ipoib_listeners_poll(struct ipoib *ipoib);
/* Drop the groups that the changed filter does not ask for, and survey early. */
void ipoib_listeners_on_filter(struct ipoib *ipoib);
/* The SA may have forgotten the memberships. */
void ipoib_listeners_refresh(struct ipoib *ipoib);
/* The port has attached to this group as a member, and so needs no listener for it. */
void ipoib_listeners_hand_over(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid,
			       uint16_t mlid);
/* The adapter has no room for a member's group, so free one. Returns false if none is attached. */
bool ipoib_listeners_yield(struct ipoib *ipoib);
void ipoib_listeners_release(struct ipoib *ipoib);
/* Release them, and leave for as long as the SA replies within `timeout_ms`. */
void ipoib_listeners_stop(struct ipoib *ipoib, unsigned int timeout_ms);
/* Add their rows to `ibex show groups`. */
void ipoib_listeners_show(const struct ipoib *ipoib, struct ibmgmt_value *table);

/* ipoib_group_leave.c */

void ipoib_leaves_init(struct ipoib_leaves *leaves);
/*
 * Leave the states of a membership that no other user needs. The record has the states that the SA
 * is believed to have, and `marks` are those that this port set.
 */
void ipoib_leaves_add(struct ipoib *ipoib, const struct ibmgmt_group *record, uint8_t marks,
		      uint8_t joined_by_others);
/* Whether a join must wait for a leave of the same group. This cancels a deferred leave. */
bool ipoib_leaves_block_join(struct ipoib *ipoib, const struct ibmgmt_group *record);
/* Schedule a search for orphans: marked memberships that no net_ibex port holds any more. */
void ipoib_leaves_find_orphans(struct ipoib *ipoib);
void ipoib_leaves_poll(struct ipoib *ipoib);
/* Finish the leaves for as long as the SA replies within `timeout_ms`, and then free the rest. */
void ipoib_leaves_stop(struct ipoib *ipoib, unsigned int timeout_ms);

/* ipoib_group_solicit.c */

/* Join the solicited-node group of an address that the application has claimed in ND. */
void ipoib_groups_solicit(struct ipoib *ipoib, const uint8_t address[IPV6_ADDRESS_SIZE]);
/* The rest of ipoib_note_ipv6_source(). Bursts call it, without the lock. */
__rte_cold void ipoib_record_ipv6_source(struct ipoib *ipoib, const uint8_t *address);
/* Join the groups of the sources that the bursts have recorded. */
void ipoib_sources_poll(struct ipoib *ipoib);

/* ipoib_group_users.c */

/* This leaves ipoib->group_fd negative, and errno set, if it fails. */
void ipoib_group_fd_open(struct ipoib *ipoib);
void ipoib_group_fd_close(struct ipoib *ipoib);
/* On RoCE, make the kernel's netdev pass a group's packets up, or stop doing so. */
int ipoib_netdev_set_membership(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid,
				bool wanted);

/*
 * A membership has a lock for each of IPOIB_FULL_STATES, and the three further ones above. Others
 * are the holders of any descriptor but `fd`.
 */
void ipoib_group_lock_set(int fd, const struct ibmgmt_group *record, uint8_t bits, bool held);
uint8_t ipoib_group_locked_by_others(int fd, const struct ibmgmt_group *record, uint8_t bits);

/*
 * Returns which of `states` ib_ipoib needs, from a snapshot that was taken after `since`, in timer
 * cycles. `*may_send` says that its send-only memberships could not be read.
 */
uint8_t ipoib_kernel_join_states(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid,
				 uint8_t states, uint64_t since, bool *may_send);
void ipoib_kernel_groups_free(struct ipoib_kernel_groups *kernel);
/*
 * Returns a hash of the groups that the port shares with interfaces of this network namespace,
 * apart from those that an interface leaves only when it goes down.
 */
uint64_t ipoib_kernel_shared_groups(const struct ipoib *ipoib);
/* Whether ib_ipoib is loaded, but the port's interface is not in this network namespace. */
bool ipoib_kernel_is_hidden(const struct ipoib *ipoib);

/* ipoib_group_watch.c */

/* Call ipoib_watch_close() also if this fails. */
int ipoib_watch_open(struct ipoib_watch *watch);
void ipoib_watch_close(struct ipoib_watch *watch);
/* Whether the port must repeat its joins now. */
bool ipoib_watch_poll(struct ipoib *ipoib);
/* Whether the port must ask the SA now if it is still in the broadcast group. */
bool ipoib_watch_must_query(struct ipoib *ipoib);
/* Call this when the SA has said that it is not. */
void ipoib_watch_report_leave(struct ipoib_watch *watch);

static inline bool
ipoib_is_ip_group(const struct rte_ibmgmt_gid *gid)
{
	const struct ipoib_mgid *mgid = (const void *)gid;

	return ipoib_gid_is_multicast(gid) && mgid->signature[1] == IPOIB_SIGNATURE_END &&
	       (mgid->signature[0] == IPOIB_SIGNATURE_IPV4 ||
		mgid->signature[0] == IPOIB_SIGNATURE_IPV6);
}

/* The address under which the table holds a group: without its P_Key, which can change. */
static inline ipoib_address_t
ipoib_group_address_of(const struct rte_ibmgmt_gid *mgid)
{
	ipoib_address_t address = ipoib_address(mgid, IPOIB_MULTICAST_QPN);

	memset(((struct ipoib_mgid *)&address.gid)->pkey, 0, sizeof(rte_be16_t));
	return address;
}

/* The last four bytes of an address's solicited-node group (RFC 4291), which are never 0. */
static __rte_always_inline rte_be32_t
ipoib_solicited_suffix(const uint8_t *address)
{
	rte_be32_t suffix;

	memcpy(&suffix, &address[IPV6_ADDRESS_SIZE - sizeof(suffix)], sizeof(suffix));
	return suffix | RTE_BE32(0xff000000);
}

static inline void
ipoib_solicited_group(rte_be32_t suffix, ipoib_address_t *group)
{
	uint8_t ip[IPV6_ADDRESS_SIZE] = {0xff, 0x02, [11] = 1};

	memcpy(&ip[sizeof(ip) - sizeof(suffix)], &suffix, sizeof(suffix));
	ipoib_group_address(AF_INET6, ip, group);
}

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
