/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What testpmd and telemetry show of an IPoIB port: its link, its neighbours and its groups. */

#include <ibmgmt_cmd.h>

#include "ipoib.h"

const char *
ipoib_address_format(const ipoib_address_t *address, char *text)
{
	const uint8_t *bytes = (const uint8_t *)address;
	char *end = text;

	for (size_t i = 0; i < sizeof(*address); i++)
		end += sprintf(end, i == 0 ? "%02x" : ":%02x", bytes[i]);
	return text;
}

static void
add_address(struct ibmgmt_value *parent, const ipoib_address_t *address)
{
	char text[IPOIB_ADDRESS_TEXT_SIZE];

	ibmgmt_add_text(parent, "LinkAddress", "%s", ipoib_address_format(address, text));
}

void
ipoib_show(struct ibex_port *port, struct ibmgmt_value *fields)
{
	struct ipoib *ipoib = ipoib_of(port);
	const struct ipoib_link *link = &ipoib->link;

	ipoib_lock(ipoib);
	ibmgmt_add_text(fields, "Link", "%s", ipoib_link_is_up(ipoib) ? "up" : "down");
	if (link->pkey != 0)
		ibmgmt_add_hex(fields, "PKey", link->pkey, 4);
	if (ipoib_link_is_up(ipoib)) {
		add_address(fields, &ipoib->translator.address);
		ibmgmt_add_hex(fields, "QKey", link->broadcast.qkey, 8);
		ibmgmt_add_uint(fields, "LinkMTU", ipoib_link_mtu(ipoib));
		ibmgmt_add_uint(fields, "LinkSL", link->broadcast.sl);
	} else {
		ibmgmt_add_text(fields, "WaitingFor", "%s", link->waiting_for);
	}
	ibmgmt_add_uint(fields, "Neighbors", ipoib->table.neighbors.count);
	ibmgmt_add_uint(fields, "Groups", ipoib->table.groups.count);
	ipoib_unlock(ipoib);
}

static const char *
neighbor_state(const struct ipoib *ipoib, ipoib_index_t index)
{
	const struct ipoib_destination *neighbor = &ipoib->table.destinations[index];
	const struct ipoib_path *path = &ipoib->table.paths[index];

	if (path->ready)
		return (path->unverified & IPOIB_LID_HOLD_RX) != 0 ? "idle" : "reachable";
	if (neighbor->failures > 0)
		return "no path";
	return neighbor->in_flight || neighbor->pending > 0 ? "resolving" : "idle";
}

static void
add_neighbor(struct ipoib *ipoib, ipoib_index_t index, struct ibmgmt_value *table)
{
	static const char *const origins[] = {
		[IPOIB_UNRESOLVED] = "provisional",
		[IPOIB_LEARNED] = "learned",
		[IPOIB_STATIC] = "static",
	};
	const struct ipoib_destination *neighbor = &ipoib->table.destinations[index];
	const struct rte_ether_addr mac = ipoib_mac_of_key(ipoib->table.paths[index].mac);
	struct ibmgmt_value *row = ibmgmt_add_row(table, NULL);

	ibmgmt_add_text(row, "MAC", RTE_ETHER_ADDR_PRT_FMT, RTE_ETHER_ADDR_BYTES(&mac));
	add_address(row, &neighbor->address);
	ibmgmt_add_uint(row, "Lid", neighbor->lid);
	ibmgmt_add_uint(row, "SL", neighbor->sl);
	ibmgmt_add_text(row, "Origin", "%s", origins[neighbor->type]);
	ibmgmt_add_text(row, "State", "%s", neighbor_state(ipoib, index));
	ibmgmt_add_uint(
		row, "IdleSeconds",
		RTE_MIN(ipoib_path_idle_s(ipoib, index), ipoib_now_s(ipoib) - neighbor->learned_s));
}

static const char *
group_state(const struct ipoib *ipoib, ipoib_index_t index)
{
	const struct ipoib_group *group = &ipoib->groups[index];

	if (!ipoib->table.paths[index].ready || (group->join_reasons != 0 && !group->attached))
		return ipoib->table.destinations[index].failures > 0 ? "failing" : "waiting";
	if (group->join_reasons == 0)
		return "send-only";
	return (group->joined & IBMGMT_JOIN_FULL) != 0 ? "joined" : "waiting";
}

static void
add_group(struct ipoib *ipoib, ipoib_index_t index, struct ibmgmt_value *table)
{
	const struct rte_ibmgmt_gid mgid = ipoib_group_mgid(ipoib, index);
	uint8_t join_reasons = ipoib->groups[index].join_reasons;
	struct ibmgmt_value *row = ibmgmt_add_row(table, NULL);
	const char *origin = "sending";

	if ((join_reasons & IPOIB_JOIN_ALWAYS) != 0)
		origin = "always";
	else if ((join_reasons & IPOIB_JOIN_BY_API) != 0)
		origin = "call";
	else if ((join_reasons & IPOIB_JOIN_BY_REPORT) != 0)
		origin = "report";
	else if (join_reasons != 0)
		origin = "address";
	ibmgmt_add_gid(row, "MGID", &mgid);
	ibmgmt_add_hex(row, "MLID", ipoib->table.destinations[index].lid, 4);
	ibmgmt_add_text(row, "Origin", "%s", origin);
	ibmgmt_add_text(row, "State", "%s", group_state(ipoib, index));
}

/* There may be tens of thousands of rows, so the lock is released after each. */
static int
list(const struct ibmgmt_request *request, struct ibmgmt_value *table, bool groups,
     struct rte_ibmgmt_error *error)
{
	struct ipoib *ipoib;
	int ret = ipoib_lock_port(request->ethdev_id, &ipoib, error);

	if (ret < 0)
		return ret;
	for (int i = groups ? IPOIB_BROADCAST : IPOIB_FIRST_NEIGHBOR;
	     i < (groups ? ipoib->table.groups.end : ipoib->table.neighbors.end); i++) {
		if (ipoib->table.destinations[i].type > IPOIB_RETIRED)
			(groups ? add_group : add_neighbor)(ipoib, i, table);
		ipoib_unlock(ipoib);
		ipoib_lock(ipoib);
	}
	ipoib_unlock(ipoib);
	return 0;
}

static int
list_neighbors(const struct ibmgmt_request *request, struct ibmgmt_value *reply,
	       struct rte_ibmgmt_error *error)
{
	return list(request, ibmgmt_add_table(reply, "Neighbors", NULL), false, error);
}

static int
list_groups(const struct ibmgmt_request *request, struct ibmgmt_value *reply,
	    struct rte_ibmgmt_error *error)
{
	return list(request, ibmgmt_add_table(reply, "Groups", NULL), true, error);
}

static struct ibmgmt_cmd ipoib_commands[] = {
	{
		.words = "show neighbors",
		.help = "List the peers of an IPoIB port",
		.scope = IBMGMT_SCOPE_ETHDEV,
		.run = list_neighbors,
	},
	{
		.words = "show groups",
		.help = "List the multicast groups of an IPoIB port",
		.scope = IBMGMT_SCOPE_ETHDEV,
		.run = list_groups,
	},
};
IBMGMT_CMD_REGISTER(ipoib_commands)
