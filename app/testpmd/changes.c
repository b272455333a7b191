/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include <ibmgmt_driver.h>
#include <rte_ibmgmt_mad.h>

#include "changes.h"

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

const struct ibmgmt_query ibex_changes[] = {
	{
		.command = "perf reset",
		.arguments = "[DEST PORTNUM]",
		.help = "Clear PerfMgt counters in the hardware, for everybody",
		.subject = IBMGMT_QUERY_PORT,
		.max_arguments = 2,
		.run = reset_perf,
	},
	{
		.command = "mkey",
		.arguments = "KEY",
		.help = "Set the M_Key that this process puts in a port's SMPs",
		.subject = IBMGMT_QUERY_PORT,
		.min_arguments = 1,
		.max_arguments = 1,
		.run = set_mkey,
	},
	{0},
};
