/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The subnet management agent (SMA) of the adapters and the switch: IBA volume 1, chapter 14.
 * libibmad encodes the fields of the attributes.
 */

#include <errno.h>
#include <infiniband/mad.h>
#include <string.h>

#include "fabric/fabric.h"

#define INVALID UMAD_STATUS_INVALID_ATTR_VALUE

enum {
	CLASS_VERSION = 1,
	SWITCH_DEVICE_ID = 0xd2f2, /* Quantum-2 */
	WORDS_PER_BLOCK = UMAD_LEN_SMP_DATA / sizeof(uint16_t),
	/*
	 * The top bits of a multicast table's modifier select a group of 16 ports. This switch has
	 * only the first group, so the mask keeps them and any other group fails the range check.
	 */
	MULTICAST_BLOCK_MASK = 0xf00001ff,

	PROTECT_HIDES_MKEY = 1,
	PROTECT_REJECTS_GET = 2,

	NOTICE_GENERIC = 0x80,
	NOTICE_URGENT = 1,
	NOTICE_SECURITY = 2,
	NOTICE_INFORMATION = 4,
	CHANGED_DESCRIPTION = 1 << 0,
};

struct __attribute__((packed)) notice {
	uint8_t type;
	uint8_t producer[3];
	__be16 trap;
	__be16 issuer_lid;
	__be16 count;
	union {
		__be16 switch_lid;
		struct __attribute__((packed)) {
			__be16 reserved;
			__be16 lid;
			__be16 other_changes;
			__be32 cap_mask;
			__be16 changes;
			__be16 cap_mask2;
		} local;
		struct __attribute__((packed)) {
			__be16 reserved;
			__be16 lid;
			__be16 dr_slid;
			uint8_t method;
			uint8_t reserved2;
			__be16 attribute;
			__be32 modifier;
			__be64 mkey;
		} bad_mkey;
	};
};

static uint8_t
node_type(const struct node *node)
{
	return node->device != NULL ? IB_NODE_CA : IB_NODE_SWITCH;
}

/*
 * A trap is sent only once. If it is lost, the SM finds the change in its next sweep. struct notice
 * follows struct ib_mad_notice_attr in Linux's rdma/ib_mad.h.
 */
static void
send_trap(struct node *node, uint8_t type, uint16_t number, struct notice notice)
{
	static uint32_t last_tid;
	const struct lab_port *port = node->end_port->shared;
	struct mad mad = {
		.address = {.dlid = port->sm_lid,
			    .slid = port->lid,
			    .sl = port->sm_sl,
			    .pkey = DEFAULT_PKEY},
		.route = ROUTE_BY_LID,
		.smp = {.base_version = UMAD_BASE_VERSION,
			.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
			.class_version = CLASS_VERSION,
			.method = UMAD_METHOD_TRAP,
			.tid = htobe64(++last_tid),
			.attr_id = htobe16(UMAD_ATTR_NOTICE),
			.mkey = htobe64(mad_get_field64(node->end_port->info, 0, IB_PORT_MKEY_F))},
	};

	if (port->sm_lid == 0 || port->state == IBV_PORT_DOWN)
		return;
	notice.type = NOTICE_GENERIC | type;
	notice.producer[2] = node_type(node);
	notice.trap = htobe16(number);
	notice.issuer_lid = htobe16(port->lid);
	memcpy(mad.smp.data, &notice, sizeof(notice));
	transit_send(node, &mad);
}

void
sma_report_link_change(struct node *node)
{
	mad_set_field(node->switch_info, 0, IB_SW_STATE_CHANGE_F, 1);
	send_trap(node, NOTICE_URGENT, UMAD_SM_LINK_STATE_CHANGED_TRAP,
		  (struct notice){.switch_lid = htobe16(node->end_port->shared->lid)});
}

void
sma_report_local_change(struct node *node, bool description)
{
	const struct lab_port *port = node->end_port->shared;

	send_trap(node, NOTICE_INFORMATION, UMAD_SM_LOCAL_CHANGES_TRAP,
		  (struct notice){.local = {
					  .lid = htobe16(port->lid),
					  .other_changes = htobe16(description),
					  .cap_mask = htobe32(port->cap_mask),
					  .changes = htobe16(description ? CHANGED_DESCRIPTION : 0),
					  .cap_mask2 = htobe16(port->cap_mask2),
				  }});
}

/*
 * Check an SMP's M_Key. A failed check starts the lease. If the lease runs out before a correct key
 * arrives, the protection ends, so that a new SM can read the key.
 */
static bool
check_mkey(struct smp_query *query, const struct mad *mad)
{
	const struct umad_smp *smp = &mad->smp;
	struct port *port = query->node->end_port;
	uint64_t mkey = mad_get_field64(port->info, 0, IB_PORT_MKEY_F);
	uint64_t lease_s = mad_get_field(port->info, 0, IB_PORT_MKEY_LEASE_F);
	uint32_t violations = mad_get_field(port->info, 0, IB_PORT_MKEY_VIOL_F), protection;

	if (port->lease_end_ns != 0 && now_ns() >= port->lease_end_ns) {
		mad_set_field(port->info, 0, IB_PORT_MKEY_PROT_BITS_F, 0);
		port->lease_end_ns = 0;
	}
	if (mkey == 0 || mkey == be64toh(smp->mkey)) {
		port->lease_end_ns = 0;
		return true;
	}
	protection = mad_get_field(port->info, 0, IB_PORT_MKEY_PROT_BITS_F);
	query->hide_mkey = protection == PROTECT_HIDES_MKEY;
	if (query->set == NULL && protection < PROTECT_REJECTS_GET)
		return true;
	mad_set_field(port->info, 0, IB_PORT_MKEY_VIOL_F, violations + (violations < UINT16_MAX));
	if (port->lease_end_ns == 0 && lease_s != 0)
		port->lease_end_ns = now_ns() + lease_s * NS_PER_S;
	send_trap(query->node, NOTICE_SECURITY, UMAD_SM_BAD_MKEY_TRAP,
		  (struct notice){.bad_mkey = {.lid = htobe16(mad->address.slid),
					       .dr_slid = smp->dr_slid,
					       .method = smp->method,
					       .attribute = smp->attr_id,
					       .modifier = smp->attr_mod,
					       .mkey = smp->mkey}});
	return false;
}

/* Get or set an attribute that is stored in wire format. */
static uint16_t
access_bytes(const struct smp_query *query, void *stored, size_t size)
{
	if (query->set != NULL)
		memcpy(stored, query->set, size);
	memcpy(query->data, stored, size);
	return 0;
}

static uint16_t
access_words(const struct smp_query *query, uint16_t stored[WORDS_PER_BLOCK])
{
	__be16 block[WORDS_PER_BLOCK];

	for (unsigned int i = 0; i < WORDS_PER_BLOCK; i++)
		block[i] = htobe16(stored[i]);
	access_bytes(query, block, sizeof(block));
	for (unsigned int i = 0; i < WORDS_PER_BLOCK; i++)
		stored[i] = be16toh(block[i]);
	return 0;
}

static uint16_t
node_description(const struct smp_query *query)
{
	return access_bytes(query, query->node->description, DESCRIPTION_BYTES);
}

static unsigned int
pkey_capacity(const struct node *node)
{
	return node->device != NULL ? PORT_PKEYS : SWITCH_PKEYS;
}

static uint16_t
node_info(const struct smp_query *query)
{
	const struct node *node = query->node;
	const struct lab_device *device = node->device;
	uint8_t *data = query->data;

	mad_set_field(data, 0, IB_NODE_BASE_VERS_F, UMAD_BASE_VERSION);
	mad_set_field(data, 0, IB_NODE_CLASS_VERS_F, CLASS_VERSION);
	mad_set_field(data, 0, IB_NODE_TYPE_F, node_type(node));
	mad_set_field(data, 0, IB_NODE_NPORTS_F,
		      device != NULL ? 1 + device->model.extra_ports : SWITCH_PORTS);
	mad_set_field64(data, 0, IB_NODE_SYSTEM_GUID_F, node->guid);
	mad_set_field64(data, 0, IB_NODE_GUID_F, node->guid);
	mad_set_field64(data, 0, IB_NODE_PORT_GUID_F, node->end_port->shared->guids[0]);
	mad_set_field(data, 0, IB_NODE_PARTITION_CAP_F, pkey_capacity(node));
	mad_set_field(data, 0, IB_NODE_DEVID_F,
		      device != NULL ? device->model.pci_id : SWITCH_DEVICE_ID);
	mad_set_field(data, 0, IB_NODE_LOCAL_PORT_F, query->entry->number);
	mad_set_field(data, 0, IB_NODE_VENDORID_F, VENDOR_OUI);
	return 0;
}

static uint16_t
switch_info(const struct smp_query *query)
{
	uint8_t *info = query->node->switch_info;
	void *set = (void *)query->set;

	if (set != NULL) {
		if (mad_get_field(set, 0, IB_SW_LINEAR_FDB_TOP_F) >= SWITCH_LINEAR_LIDS)
			return INVALID;
		lab->ib_switch.linear_top = mad_get_field(set, 0, IB_SW_LINEAR_FDB_TOP_F);
		mad_set_field(info, 0, IB_SW_LIFE_TIME_F, mad_get_field(set, 0, IB_SW_LIFE_TIME_F));
		if (mad_get_field(set, 0, IB_SW_STATE_CHANGE_F))
			mad_set_field(info, 0, IB_SW_STATE_CHANGE_F, 0);
	}
	mad_set_field(info, 0, IB_SW_LINEAR_FDB_CAP_F, SWITCH_LINEAR_LIDS);
	mad_set_field(info, 0, IB_SW_MCAST_FDB_CAP_F, SWITCH_MULTICAST_LIDS);
	mad_set_field(info, 0, IB_SW_LINEAR_FDB_TOP_F, lab->ib_switch.linear_top);
	mad_set_field(info, 0, IB_SW_PARTITION_ENFORCE_CAP_F, SWITCH_PKEYS);
	mad_set_field(info, 0, IB_SW_PARTITION_ENF_INB_F, 1);
	mad_set_field(info, 0, IB_SW_PARTITION_ENF_OUTB_F, 1);
	memcpy(query->data, info, UMAD_LEN_SMP_DATA);
	return 0;
}

static uint16_t
guid_info(const struct smp_query *query)
{
	struct port *port = query->node->end_port;
	__be64 block[GUIDS_PER_BLOCK];
	bool changed = false;
	uint64_t *guids;

	if (query->modifier >= node_guid_cap(query->node) / GUIDS_PER_BLOCK)
		return INVALID;
	guids = port->shared->guids + query->modifier * GUIDS_PER_BLOCK;
	if (query->set != NULL)
		memcpy(block, query->set, sizeof(block));
	for (unsigned int i = 0; i < GUIDS_PER_BLOCK; i++) {
		/* GUID 0 is the manufacturer's, and is read-only. */
		if (query->set != NULL && &guids[i] != port->shared->guids &&
		    guids[i] != be64toh(block[i])) {
			guids[i] = be64toh(block[i]);
			changed = true;
		}
		block[i] = htobe64(guids[i]);
	}
	memcpy(query->data, block, sizeof(block));
	/* The alias GUIDs of an mlx4 master are not in its own GID table, so it gets no event. */
	if (changed && !(query->node->device != NULL && query->node->device->model.mlx4_master))
		port_raise(port, IBV_EVENT_GID_CHANGE);
	return 0;
}

void
sma_set_pkeys(struct port *port, const uint16_t pkeys[PORT_PKEYS])
{
	size_t size = pkey_capacity(port->node) * sizeof(pkeys[0]);

	if (memcmp(port->shared->pkeys, pkeys, size) == 0)
		return;
	memcpy(port->shared->pkeys, pkeys, size);
	port_raise(port, IBV_EVENT_PKEY_CHANGE);
}

/* Only a switch takes the port number from the attribute modifier. */
static struct port *
selected_port(const struct smp_query *query, unsigned int number)
{
	return node_port(query->node, query->node->device != NULL ? 0 : number);
}

static uint16_t
pkey_table(const struct smp_query *query)
{
	struct port *port = selected_port(query, query->modifier >> 16);
	unsigned int first = (uint16_t)query->modifier * WORDS_PER_BLOCK;
	uint16_t pkeys[PORT_PKEYS];

	if (port == NULL || first >= pkey_capacity(query->node))
		return INVALID;
	memcpy(pkeys, port->shared->pkeys, sizeof(pkeys));
	access_words(query, &pkeys[first]);
	sma_set_pkeys(port, pkeys);
	return 0;
}

static uint16_t
sl_to_vl_table(const struct smp_query *query)
{
	struct port *in = selected_port(query, (uint8_t)(query->modifier >> 8));
	struct port *out = selected_port(query, (uint8_t)query->modifier);

	if (in == NULL || out == NULL)
		return INVALID;
	return access_bytes(query, out->sl_to_vl[in->number], SL_TO_VL_BYTES);
}

static uint16_t
vl_arbitration_table(const struct smp_query *query)
{
	struct port *port = selected_port(query, (uint16_t)query->modifier);
	unsigned int block = (query->modifier >> 16) - 1;

	if (port == NULL || block >= VL_ARBITRATION_BLOCKS)
		return INVALID;
	return access_bytes(query, port->vl_arbitration[block], UMAD_LEN_SMP_DATA);
}

static uint16_t
linear_table(const struct smp_query *query)
{
	if (query->modifier >= SWITCH_LINEAR_LIDS / UMAD_LEN_SMP_DATA)
		return INVALID;
	return access_bytes(query, &lab->ib_switch.linear[query->modifier * UMAD_LEN_SMP_DATA],
			    UMAD_LEN_SMP_DATA);
}

static uint16_t
multicast_table(const struct smp_query *query)
{
	uint32_t block = query->modifier & MULTICAST_BLOCK_MASK;

	if (block >= SWITCH_MULTICAST_LIDS / WORDS_PER_BLOCK)
		return INVALID;
	return access_words(query, &lab->ib_switch.multicast[block * WORDS_PER_BLOCK]);
}

static const struct {
	uint16_t (*access)(const struct smp_query *query);
	uint16_t id;
	bool read_only;
	bool switch_only;
} attributes[] = {
	{node_description, UMAD_SM_ATTR_NODE_DESC, .read_only = true},
	{node_info, UMAD_SM_ATTR_NODE_INFO, .read_only = true},
	{switch_info, UMAD_SM_ATTR_SWITCH_INFO, .switch_only = true},
	{guid_info, .id = UMAD_SM_ATTR_GUID_INFO},
	{port_info, .id = UMAD_SM_ATTR_PORT_INFO},
	{pkey_table, .id = UMAD_SM_ATTR_PKEY_TABLE},
	{sl_to_vl_table, .id = UMAD_SM_ATTR_SLVL_TABLE},
	{vl_arbitration_table, .id = UMAD_SM_ATTR_VL_ARB_TABLE},
	{linear_table, UMAD_SM_ATTR_LINEAR_FT, .switch_only = true},
	{multicast_table, UMAD_SM_ATTR_MCAST_FT, .switch_only = true},
	{extended_port_info, .id = UMAD_SM_ATTR_MLNX_EXT_PORT_INFO},
};

static uint16_t
execute(const struct smp_query *query, const struct umad_smp *smp)
{
	if (smp->class_version != CLASS_VERSION)
		return UMAD_STATUS_BAD_VERSION;
	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++)
		if (attributes[i].id == be16toh(smp->attr_id) &&
		    !(attributes[i].read_only && query->set != NULL) &&
		    !(attributes[i].switch_only && query->node->device != NULL))
			return attributes[i].access(query);
	return UMAD_STATUS_ATTR_NOT_SUPPORTED;
}

int
sma_process(struct port *entry, struct mad *mad, bool ignore_mkey)
{
	uint8_t data[UMAD_LEN_SMP_DATA] = {0};
	struct smp_query query = {
		.node = entry->node,
		.entry = entry,
		.modifier = be32toh(mad->smp.attr_mod),
		.set = mad->smp.method == UMAD_METHOD_SET ? mad->smp.data : NULL,
		.data = data,
	};
	uint16_t status;

	if (!ignore_mkey && !check_mkey(&query, mad))
		return -EACCES;
	status = execute(&query, &mad->smp);
	memcpy(mad->smp.data, data, sizeof(data));
	return status;
}
