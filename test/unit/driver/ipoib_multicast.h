/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Helpers of the IPoIB tests: multicast traffic, and the groups that the SA lists. */

#ifndef IPOIB_MULTICAST_H
#define IPOIB_MULTICAST_H

#include "ipoib_peer.h"

/* The MGID of `group_ip` in the default partition. */
#define GROUP_MGID "ff12:401b:ffff::f81:203"

extern const uint8_t group_ip[4];
extern const struct rte_ether_addr group_mac;

/* Count the groups in saquery's list that have this text in their MGID. */
unsigned int sa_groups(const char *text);
/* Count the memberships, of any port, that have the NonMember state alone. */
unsigned int sa_non_members(void);
/* Returns the join states of mlx5_2's port in GROUP_MGID. The SA shows them only with the SM_Key.
 */
unsigned int sa_states(void);
/* Join or leave that group on mlx5_2, past the driver. */
void as_another_program(bool join, uint8_t states);
/* Create groups with consecutive MGIDs from the subnet manager's port. Its restart ends them. */
void create_groups(const struct rte_ibmgmt_gid *first, unsigned int count);
/* Wait until the port has joined this many groups, besides the three that it always joins. */
void await_joined(uint16_t port, unsigned int count);
void assert_multicast_arrives(uint16_t from, uint16_t to, const struct frame *frame);
void frame_for_group(struct frame *frame, const uint8_t *ip);

#endif /* IPOIB_MULTICAST_H */
