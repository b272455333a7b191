/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Conversion between VF settings and the words that commands and messages use for them. */

#include <string.h>

#include <rte_string_fns.h>

#include "rte_ibmgmt_guid.h"
#include "sriov/vf.h"

#define WORD(list, index) ((index) < RTE_DIM(list) ? (list)[index] : NULL)

/* Indexed by the bit number in rte_ibmgmt_vf_field. */
static const char *const field_names[] = {"mac", "vlan", "trust", "link", "node_guid", "port_guid"};
static const char *const trust_names[] = {"off", "on"};
static const char *const link_names[] = {"auto", "enable", "disable"};

static const char *
field_choice(unsigned int index)
{
	return WORD(field_names, index);
}

static const char *
trust_choice(unsigned int index)
{
	return WORD(trust_names, index);
}

static const char *
link_choice(unsigned int index)
{
	return WORD(link_names, index);
}

const char *
ibmgmt_vf_field_name(uint32_t field)
{
	return field_choice(rte_bsf32(field));
}

const char *
ibmgmt_vf_value_text(const struct rte_ibmgmt_vf_config *config, uint32_t field,
		     char text[VF_VALUE_SIZE])
{
	const uint64_t guid =
		field == RTE_IBMGMT_VF_NODE_GUID ? config->node_guid : config->port_guid;

	strlcpy(text, field == RTE_IBMGMT_VF_VLAN ? "none" : "unassigned", VF_VALUE_SIZE);
	if (field == RTE_IBMGMT_VF_TRUST)
		strlcpy(text, trust_names[config->trust], VF_VALUE_SIZE);
	else if (field == RTE_IBMGMT_VF_LINK)
		strlcpy(text, link_names[config->link], VF_VALUE_SIZE);
	else if (field == RTE_IBMGMT_VF_MAC && !rte_is_zero_ether_addr(&config->mac))
		rte_ether_format_addr(text, VF_VALUE_SIZE, &config->mac);
	else if (field == RTE_IBMGMT_VF_VLAN && config->vlan != 0)
		snprintf(text, VF_VALUE_SIZE, "%u", config->vlan);
	else if (field >= RTE_IBMGMT_VF_NODE_GUID && guid != 0)
		snprintf(text, VF_VALUE_SIZE, "0x%016" PRIx64, guid);
	return text;
}

bool
ibmgmt_vf_values_differ(const struct rte_ibmgmt_vf_config *a, const struct rte_ibmgmt_vf_config *b,
			uint32_t field)
{
	char a_text[VF_VALUE_SIZE], b_text[VF_VALUE_SIZE];

	return strcmp(ibmgmt_vf_value_text(a, field, a_text),
		      ibmgmt_vf_value_text(b, field, b_text)) != 0;
}

static int
parse_value(uint32_t field, const char *text, struct rte_ibmgmt_vf_config *config,
	    struct rte_ibmgmt_error *error)
{
	uint64_t vlan;
	int choice;

	if (field == RTE_IBMGMT_VF_TRUST) {
		choice = ibmgmt_choose(text, "trust", trust_choice, error);
		config->trust = choice > 0;
		return RTE_MIN(choice, 0);
	}
	if (field == RTE_IBMGMT_VF_LINK) {
		choice = ibmgmt_choose(text, "link state", link_choice, error);
		config->link = RTE_MAX(choice, 0);
		return RTE_MIN(choice, 0);
	}
	if (strcmp(text, "0") == 0 || strcasecmp(text, "none") == 0 ||
	    strcasecmp(text, "unassigned") == 0)
		return 0;
	if (field == RTE_IBMGMT_VF_MAC)
		return ibmgmt_parse_mac(text, &config->mac, error);
	if (field == RTE_IBMGMT_VF_NODE_GUID)
		return rte_ibmgmt_guid_parse(text, &config->node_guid, error);
	if (field == RTE_IBMGMT_VF_PORT_GUID)
		return rte_ibmgmt_guid_parse(text, &config->port_guid, error);
	if (ibmgmt_parse_uint(text, UINT16_MAX, &vlan) != 0)
		return ibmgmt_fail(error, -EINVAL, "'%.40s' is not a VLAN: write its ID, or 'none'",
				   text);
	config->vlan = vlan;
	return 0;
}

int
ibmgmt_vf_config_parse(unsigned int argc, char *const *argv, struct rte_ibmgmt_vf_config *config,
		       struct rte_ibmgmt_error *error)
{
	int ret = 0;

	*config = (struct rte_ibmgmt_vf_config){0};
	for (unsigned int i = 0; i < argc && ret == 0; i += 2) {
		const int index = ibmgmt_choose(argv[i], "field", field_choice, error);

		if (index < 0)
			return index;
		if (i + 1 == argc)
			return ibmgmt_fail(error, -EINVAL, "%s needs a value after it",
					   field_names[index]);
		if ((config->fields & RTE_BIT32(index)) != 0)
			return ibmgmt_fail(error, -EINVAL, "%s is given twice", field_names[index]);
		config->fields |= RTE_BIT32(index);
		ret = parse_value(RTE_BIT32(index), argv[i + 1], config, error);
	}
	return ret;
}
