/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <ibmgmt_driver.h>
#include <ibmgmt_parse.h>
#include <rte_ibmgmt_counters.h>
#include <rte_ibmgmt_mad.h>
#include <rte_pmd_ibex.h>

#include "changes.h"
#include "function_changes.h"

static int
reset_perf(const struct ibmgmt_request *request, struct ibmgmt_value *reply,
	   struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_dest dest;
	uint8_t port_num;
	int ret;

	if (request->argc == 0) {
		ibmgmt_add_text(reply, "Cleared", "%s", rte_ibmgmt_port_info(request->port)->name);
		return rte_ibmgmt_perf_reset(request->port, NULL, 0, error);
	}
	if (request->argc == 1)
		return ibmgmt_fail(error, -EINVAL,
				   "DEST needs a PORTNUM after it: a port of that node, or 'all'");
	ibmgmt_add_text(reply, "Cleared", "%s, port %s", request->argv[0], request->argv[1]);
	ret = ibmgmt_port_num_parse(request->argv[1], &port_num, error);
	if (ret == 0)
		ret = rte_ibmgmt_dest_parse(request->port, request->argv[0], &dest, error);
	return ret != 0 ? ret : rte_ibmgmt_perf_reset(request->port, &dest, port_num, error);
}

/* The key is read as opensm.conf and smpquery have it. */
static int
set_mkey(const struct ibmgmt_request *request, struct ibmgmt_value *reply __rte_unused,
	 struct rte_ibmgmt_error *error)
{
	const char *text = request->argv[0];
	uint64_t mkey;
	char *end;

	errno = 0;
	mkey = strtoull(text, &end, 0);
	if (!isdigit((unsigned char)text[0]) || *end != '\0' || errno != 0)
		return ibmgmt_fail(error, -EINVAL,
				   "an M_Key is a number of 64 bits, such as 0x1234abcd");
	rte_ibmgmt_mkey_set(request->port, mkey);
	return 0;
}

static int
set_diagnostics(const struct ibmgmt_request *request, struct ibmgmt_value *reply __rte_unused,
		struct rte_ibmgmt_error *error)
{
	static const char *const names[] = {
		"off",
		[RTE_IBMGMT_DIAGNOSTICS_PCIE] = "pcie",
		[RTE_IBMGMT_DIAGNOSTICS_GENERAL] = "general",
		[RTE_IBMGMT_DIAGNOSTICS_PCIE | RTE_IBMGMT_DIAGNOSTICS_GENERAL] = "all",
	};

	for (unsigned int groups = 0; groups < RTE_DIM(names); groups++)
		if (strcasecmp(request->argv[0], names[groups]) == 0)
			return rte_ibmgmt_diagnostics_set(request->port, groups, error);
	return ibmgmt_fail(error, -EINVAL, "'%.32s' is none of pcie, general, all and off",
			   request->argv[0]);
}

static int
add_neighbor(const struct ibmgmt_request *request, struct ibmgmt_value *reply __rte_unused,
	     struct rte_ibmgmt_error *error)
{
	struct rte_pmd_ibex_link_address address;
	struct rte_ether_addr mac;

	if (!ibmgmt_parse_bytes(request->argv[1], &address, sizeof(address)))
		return ibmgmt_fail(
			error, -EINVAL,
			"'%.80s' is not a link address: give the 20 bytes that `ip link` prints on the peer",
			request->argv[1]);
	return ibmgmt_parse_mac(request->argv[0], &mac, error) ?:
		       rte_pmd_ibex_neighbor_add(request->ethdev_id, &mac, &address, error);
}

static int
delete_neighbor(const struct ibmgmt_request *request, struct ibmgmt_value *reply __rte_unused,
		struct rte_ibmgmt_error *error)
{
	struct rte_ether_addr mac;

	return ibmgmt_parse_mac(request->argv[0], &mac, error) ?:
		       rte_pmd_ibex_neighbor_delete(request->ethdev_id, &mac, error);
}

static int
change_group(const struct ibmgmt_request *request, typeof(rte_pmd_ibex_group_join) *change,
	     struct rte_ibmgmt_error *error)
{
	const char *text = request->argv[0];
	const int family = strchr(text, ':') != NULL ? AF_INET6 : AF_INET;
	struct in6_addr group;

	if (inet_pton(family, text, &group) != 1)
		return ibmgmt_fail(error, -EINVAL,
				   "'%.64s' is not an IP address such as 239.1.2.3 or ff05::2",
				   text);
	return change(request->ethdev_id, family, &group, error);
}

static int
join_group(const struct ibmgmt_request *request, struct ibmgmt_value *reply __rte_unused,
	   struct rte_ibmgmt_error *error)
{
	return change_group(request, rte_pmd_ibex_group_join, error);
}

static int
leave_group(const struct ibmgmt_request *request, struct ibmgmt_value *reply __rte_unused,
	    struct rte_ibmgmt_error *error)
{
	return change_group(request, rte_pmd_ibex_group_leave, error);
}

/* A change that takes a fixed number of words after PORT. */
#define CHANGE(words, subject_, count, names, function, summary) \
	{ \
		.command = (words), .arguments = (names), .help = (summary), \
		.subject = (subject_), .min_arguments = (count), .max_arguments = (count), \
		.run = (function), \
	}

const struct ibmgmt_query ibex_changes[] = {
	{
		.command = "perf reset",
		.arguments = "[DEST PORTNUM]",
		.help = "Clear PerfMgt counters in the hardware, for everybody",
		.subject = IBMGMT_QUERY_PORT,
		.max_arguments = 2,
		.run = reset_perf,
	},
	CHANGE("mkey", IBMGMT_QUERY_PORT, 1, "KEY", set_mkey,
	       "Set the M_Key that this process puts in a port's SMPs"),
	CHANGE("guid set", IBMGMT_QUERY_PORT, 2, "INDEX GUID|sm|random", ibmgmt_guid_command,
	       "Give a port an alias GUID, and keep it"),
	CHANGE("guid del", IBMGMT_QUERY_PORT, 1, "INDEX", ibmgmt_guid_command,
	       "Delete an alias GUID"),
	CHANGE("diagnostics", IBMGMT_QUERY_PORT, 1, "pcie|general|all|off", set_diagnostics,
	       "Enable the firmware's diagnostic counters, which taints the kernel"),
	CHANGE("neighbor add", IBMGMT_QUERY_ETHDEV, 2, "MAC LINKADDRESS", add_neighbor,
	       "Let a MAC stand for an IPoIB peer"),
	CHANGE("neighbor del", IBMGMT_QUERY_ETHDEV, 1, "MAC", delete_neighbor,
	       "Forget an IPoIB peer"),
	CHANGE("group join", IBMGMT_QUERY_ETHDEV, 1, "IP", join_group,
	       "Receive an IP multicast group over IPoIB"),
	CHANGE("group leave", IBMGMT_QUERY_ETHDEV, 1, "IP", leave_group, "Undo a join"),
	CHANGE("vf count", IBMGMT_QUERY_PORT, 1, "N", ibex_change_vf_count,
	       "Remove a port's virtual functions and make N"),
	{
		.command = "vf set",
		.arguments = "VF FIELD VALUE...",
		.help = "Set mac, vlan, trust, link, node_guid or port_guid: all that are named, or none",
		.subject = IBMGMT_QUERY_PORT,
		.min_arguments = 3,
		.max_arguments = 9,
		.run = ibex_change_vf_set,
	},
	CHANGE("vf rebind", IBMGMT_QUERY_PORT, 1, "VF", ibex_change_vf_rebind,
	       "Restart a VF's driver, so that it takes its new addresses"),
	CHANGE("vf pkey", IBMGMT_QUERY_PORT, 3, "VF INDEX PORTINDEX|none", ibex_change_vf_pkey,
	       "Show a VF of a ConnectX-3 an entry of the port's P_Key table"),
	CHANGE("reset", IBMGMT_QUERY_PORT, 0, NULL, ibex_change_reset,
	       "Have the kernel reload a port's function, for everybody"),
	{0},
};
