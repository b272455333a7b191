/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <strings.h>

#include <rte_ibmgmt_sriov.h>

#include "function_changes.h"

int
ibex_change_vf_count(const struct ibmgmt_request *request, struct ibmgmt_value *reply __rte_unused,
		     struct rte_ibmgmt_error *error)
{
	unsigned int count;
	int ret = ibmgmt_number_parse(request->argv[0], "a count", &count, error);

	return ret != 0 ? ret : rte_ibmgmt_vf_count_set(request->port, count, error);
}

int
ibex_change_vf_set(const struct ibmgmt_request *request, struct ibmgmt_value *reply,
		   struct rte_ibmgmt_error *error)
{
	const uint32_t addresses =
		RTE_IBMGMT_VF_MAC | RTE_IBMGMT_VF_NODE_GUID | RTE_IBMGMT_VF_PORT_GUID;
	struct rte_ibmgmt_vf_config config;
	unsigned int vf;
	int ret = ibmgmt_number_parse(request->argv[0], "a VF", &vf, error);

	if (ret == 0)
		ret = ibmgmt_vf_config_parse(request->argc - 1, request->argv + 1, &config, error);
	if (ret != 0)
		return ret;
	if ((config.fields & addresses) != 0)
		ibmgmt_add_text(reply, "Note", "a VF takes a new address when it is next bound");
	return rte_ibmgmt_vf_set(request->port, vf, &config, error);
}

int
ibex_change_vf_rebind(const struct ibmgmt_request *request, struct ibmgmt_value *reply __rte_unused,
		      struct rte_ibmgmt_error *error)
{
	unsigned int vf;
	int ret = ibmgmt_number_parse(request->argv[0], "a VF", &vf, error);

	return ret != 0 ? ret : rte_ibmgmt_vf_rebind(request->port, vf, error);
}

int
ibex_change_vf_pkey(const struct ibmgmt_request *request, struct ibmgmt_value *reply __rte_unused,
		    struct rte_ibmgmt_error *error)
{
	unsigned int vf, index, port_index = RTE_IBMGMT_VF_PKEY_NONE;
	int ret = ibmgmt_number_parse(request->argv[0], "a VF", &vf, error);

	if (ret == 0)
		ret = ibmgmt_number_parse(request->argv[1], "an index", &index, error);
	if (ret == 0 && strcasecmp(request->argv[2], "none") != 0)
		ret = ibmgmt_number_parse(request->argv[2], "an index", &port_index, error);
	return ret != 0 ? ret : rte_ibmgmt_vf_pkey_set(request->port, vf, index, port_index, error);
}

int
ibex_change_reset(const struct ibmgmt_request *request, struct ibmgmt_value *reply,
		  struct rte_ibmgmt_error *error)
{
	ibmgmt_add_text(reply, "Reloaded", "%s", rte_ibmgmt_port_info(request->port)->device);
	return rte_ibmgmt_function_reset(request->port, error);
}
