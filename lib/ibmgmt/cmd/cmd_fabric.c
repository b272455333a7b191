/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The queries about any node of the fabric: smp and perf. */

#include <stdlib.h>
#include <string.h>

#include "cmd/port_arg.h"
#include "cmd/port_fields.h"
#include "mad/perf.h"
#include "mad/smp.h"

/* libibmad's printers do not all respect the size that they are given. CapMask's needs most. */
#define FIELD_TEXT_SIZE 2048
#define GUID_DIGITS 16
#define MAX_PKEYS (UINT16_MAX + 1)
#define MAX_GUIDS (UINT8_MAX + 1)

struct smp_question {
	struct rte_ibmgmt_port *port;
	struct rte_ibmgmt_dest dest;
	const struct attribute *attribute;
	uint32_t modifier;
};

/* Fields of libibmad's table, without the last. */
struct field_range {
	enum MAD_FIELDS first, end;
};

struct attribute {
	const char *name; /* both names are smpquery's */
	const char *short_name;
	uint16_t id;
	bool takes_port;
	int (*show)(const struct smp_question *question, struct ibmgmt_value *reply,
		    struct rte_ibmgmt_error *error);
	struct field_range fields[2];
};

/* As smpquery prints it, and as a number wherever that is all it prints. */
static void
add_field(struct ibmgmt_value *reply, const uint8_t *data, enum MAD_FIELDS field)
{
	const char *name = mad_field_name(field);
	char text[FIELD_TEXT_SIZE];
	uint64_t value = 0, number;
	size_t length;

	mad_decode_field((uint8_t *)data, field, &value);
	mad_dump_val(field, text, sizeof(text), &value);
	/* Further lines spell out the bits of a mask. */
	length = strcspn(text, "\n");
	text[length] = '\0';
	if (ibmgmt_parse_uint(text, UINT64_MAX, &number) != 0 ||
	    length == strlen("0x") + GUID_DIGITS)
		ibmgmt_add_text(reply, name, "%s", text);
	else if (text[1] == 'x')
		ibmgmt_add_hex(reply, name, number, length - strlen("0x"));
	else
		ibmgmt_add_uint(reply, name, number);
}

static int
show_fields(const struct smp_question *question, struct ibmgmt_value *reply,
	    struct rte_ibmgmt_error *error)
{
	const struct attribute *attribute = question->attribute;
	uint8_t data[UMAD_LEN_SMP_DATA];
	int ret = ibmgmt_smp_get(question->port, &question->dest, attribute->id, question->modifier,
				 data, error);

	if (ret == -EREMOTEIO && attribute->takes_port)
		return ibmgmt_fail(error, ret, "%s: check that the node has a port %u",
				   error->message, question->modifier);
	for (size_t i = 0; i < RTE_DIM(attribute->fields) && ret == 0; i++)
		for (unsigned int field = attribute->fields[i].first;
		     field < attribute->fields[i].end; field++)
			add_field(reply, data, field);
	return ret;
}

static int
show_description(const struct smp_question *question, struct ibmgmt_value *reply,
		 struct rte_ibmgmt_error *error)
{
	char text[RTE_IBMGMT_DESCRIPTION_SIZE];
	uint8_t data[UMAD_LEN_SMP_DATA];
	int ret = ibmgmt_smp_get(question->port, &question->dest, UMAD_SM_ATTR_NODE_DESC, 0, data,
				 error);

	ibmgmt_node_desc_decode(data, text);
	ibmgmt_add_text(reply, "NodeDesc", "%s", text);
	return ret;
}

static int
show_pkeys(const struct smp_question *question, struct ibmgmt_value *reply,
	   struct rte_ibmgmt_error *error)
{
	uint16_t *pkeys = calloc(MAX_PKEYS, sizeof(*pkeys));
	int count;

	if (pkeys == NULL)
		return ibmgmt_no_memory(error);
	count = rte_ibmgmt_remote_pkey_table(question->port, &question->dest, question->modifier,
					     pkeys, MAX_PKEYS, error);
	ibmgmt_add_uint(reply, "Capacity", count);
	ibmgmt_add_pkey_table(reply, pkeys, count);
	free(pkeys);
	return RTE_MIN(count, 0);
}

static int
show_gids(const struct smp_question *question, struct ibmgmt_value *reply,
	  struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_gid gids[MAX_GUIDS];
	const int count = rte_ibmgmt_remote_gid_table(question->port, &question->dest, gids,
						      MAX_GUIDS, error);

	ibmgmt_add_uint(reply, "Capacity", count);
	ibmgmt_add_gid_table(reply, gids, count);
	return RTE_MIN(count, 0);
}

static int
show_summary(const struct smp_question *question, struct ibmgmt_value *reply,
	     struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_node_attr node;
	struct rte_ibmgmt_port_attr attr;
	int ret = rte_ibmgmt_remote_node_query(question->port, &question->dest, &node, error);

	if (ret == 0)
		ret = rte_ibmgmt_remote_port_query(question->port, &question->dest,
						   question->modifier, &attr, error);
	if (ret == 0)
		ibmgmt_add_port_fields(reply, &node, &attr, RTE_IBMGMT_LINK_INFINIBAND);
	return ret;
}

static const struct attribute attributes[] = {
	{"NodeInfo",
	 "NI",
	 UMAD_SM_ATTR_NODE_INFO,
	 false,
	 show_fields,
	 {{IB_NODE_FIRST_F, IB_NODE_LAST_F}}},
	{"NodeDesc", "ND", UMAD_SM_ATTR_NODE_DESC, false, show_description, {{0}}},
	/* The M_Key, which is a secret, is left out. */
	{"PortInfo",
	 "PI",
	 UMAD_SM_ATTR_PORT_INFO,
	 true,
	 show_fields,
	 {{IB_PORT_GID_PREFIX_F, IB_PORT_LAST_F},
	  {IB_PORT_CAPMASK2_F, IB_PORT_LINK_SPEED_EXT_LAST_F}}},
	{"SwitchInfo",
	 "SI",
	 UMAD_SM_ATTR_SWITCH_INFO,
	 false,
	 show_fields,
	 {{IB_SW_FIRST_F, IB_SW_LAST_F}}},
	{"PKeyTable", "PKeys", UMAD_SM_ATTR_PKEY_TABLE, true, show_pkeys, {{0}}},
	{"GUIDInfo", "GI", UMAD_SM_ATTR_GUID_INFO, false, show_gids, {{0}}},
	{"MlnxExtPortInfo",
	 "MEPI",
	 UMAD_SM_ATTR_MLNX_EXT_PORT_INFO,
	 true,
	 show_fields,
	 {{IB_MLNX_EXT_PORT_STATE_CHG_ENABLE_F, IB_MLNX_EXT_PORT_LAST_F}}},
	/* What `ibex show port` tells of a local port, from several attributes. */
	{"Summary", "Summary", 0, true, show_summary, {{0}}},
};

static const char *
attribute_name(unsigned int index)
{
	return index < RTE_DIM(attributes) ? attributes[index].name : NULL;
}

static int
find_attribute(const char *text, struct rte_ibmgmt_error *error)
{
	for (unsigned int i = 0; i < RTE_DIM(attributes); i++)
		if (strcasecmp(attributes[i].short_name, text) == 0)
			return i;
	return ibmgmt_choose(text, "attribute", attribute_name, error);
}

int
ibmgmt_port_num_parse(const char *text, uint8_t *port_num, struct rte_ibmgmt_error *error)
{
	uint64_t number = RTE_IBMGMT_PERF_ALL_PORTS;

	if (strcasecmp(text, "all") != 0 && ibmgmt_parse_uint(text, UINT8_MAX, &number) != 0)
		return ibmgmt_fail(error, -EINVAL, "'%.32s' is not a port number, from 0 to 254",
				   text);
	*port_num = number;
	return 0;
}

static int
run_smp(const struct ibmgmt_request *request, struct ibmgmt_value *reply,
	struct rte_ibmgmt_error *error)
{
	struct smp_question question = {.port = request->port};
	char place[IBMGMT_DEST_TEXT_SIZE];
	uint8_t port_num = 0;
	int ret = find_attribute(request->argv[0], error);

	if (ret < 0)
		return ret;
	question.attribute = &attributes[ret];
	if (request->argc > 2 && !question.attribute->takes_port)
		return ibmgmt_fail(error, -EINVAL,
				   "%s takes no modifier; a directed route has dots, as in 0.1.3",
				   question.attribute->name);
	ret = request->argc > 2 ? ibmgmt_port_num_parse(request->argv[2], &port_num, error) : 0;
	if (ret == 0)
		ret = rte_ibmgmt_dest_parse(request->port, request->argv[1], &question.dest, error);
	if (ret != 0)
		return ret;
	question.modifier = port_num;
	ibmgmt_add_text(reply, "Dest", "%s", ibmgmt_dest_text(&question.dest, place));
	return question.attribute->show(&question, reply, error);
}

static void
add_perf(struct ibmgmt_value *reply, const struct rte_ibmgmt_perf *perf)
{
	char saturated[FIELD_TEXT_SIZE] = "";

	for (unsigned int i = 0; i < PERF_COUNTERS; i++) {
		if (perf->valid & 1U << i)
			ibmgmt_add_uint(reply, ibmgmt_perf_name(i), perf->values[i]);
		if (perf->saturated & 1U << i)
			ibmgmt_list_append(saturated, sizeof(saturated), ibmgmt_perf_name(i));
	}
	if (perf->saturated != 0)
		ibmgmt_add_text(reply, "Saturated", "%s", saturated);
}

static int
run_perf(const struct ibmgmt_request *request, struct ibmgmt_value *reply,
	 struct rte_ibmgmt_error *error)
{
	const bool remote = request->argc > 0;
	char place[IBMGMT_DEST_TEXT_SIZE];
	struct rte_ibmgmt_dest dest;
	struct rte_ibmgmt_perf perf;
	uint8_t port_num = 0;
	int ret = 0;

	if (request->argc == 1)
		return ibmgmt_fail(error, -EINVAL,
				   "DEST needs a PORTNUM after it: a port of that node, or 'all'");
	if (remote)
		ret = ibmgmt_port_num_parse(request->argv[1], &port_num, error);
	if (remote && ret == 0)
		ret = rte_ibmgmt_dest_parse(request->port, request->argv[0], &dest, error);
	if (ret == 0)
		ret = rte_ibmgmt_perf_query(request->port, remote ? &dest : NULL, port_num, &perf,
					    error);
	if (ret != 0)
		return ret;
	if (remote) {
		ibmgmt_add_text(reply, "Dest", "%s", ibmgmt_dest_text(&dest, place));
		ibmgmt_add_uint(reply, "PortSelect", port_num);
		ibmgmt_add_hex(reply, "CapMask", perf.cap_mask, 4);
		ibmgmt_add_hex(reply, "CapMask2", perf.cap_mask2, 7);
	} else {
		ibmgmt_add_text(reply, "Port", "%s", request->port->info.name);
	}
	add_perf(reply, &perf);
	return 0;
}

static struct ibmgmt_query attribute_query = {
	.name = "smp",
	.command = "smp",
	.arguments = "ATTRIBUTE DEST [MODIFIER]",
	.help = "Read a subnet management attribute of any node",
	.subject = IBMGMT_QUERY_PORT,
	.min_arguments = 2,
	.max_arguments = 3,
	.choice = attribute_name,
	.run = run_smp,
};
IBMGMT_QUERY_REGISTER(attribute_query)

static struct ibmgmt_query perf_query = {
	.name = "perf",
	.command = "perf",
	.arguments = "[DEST PORTNUM]",
	.help = "Read the PerfMgt counters of this port or any other",
	.subject = IBMGMT_QUERY_PORT,
	.max_arguments = 2,
	.run = run_perf,
};
IBMGMT_QUERY_REGISTER(perf_query)
