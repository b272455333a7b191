/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The alias GUID service that Linux's mlx4_ib runs on an SR-IOV master (alias_GUID.c). It asks the
 * SA, one block at a time, for the GUIDs that the administrator writes to iov/. The lab's mlx4 VFs
 * have no driver, so the service requests a GUID only after such a write.
 */

#include <infiniband/umad_sa.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/mad/umad.h"

#define DELETED UINT64_MAX
/* The upper half of the service's TIDs, which is greater than that of any agent. */
#define HIGH_TID (UINT64_C(0x1000000) << 32)
#define BLOCKS (PORT_GUIDS / GUIDS_PER_BLOCK)
#define MASK_LID_AND_BLOCK 0x3
#define MASK_FIRST_GUID_BIT 4
#define MAX_RETRY_S 60
#define INACTIVE_RETRY_S 5

/* The SA's GUIDInfoRecord: struct ib_sa_guidinfo_rec in Linux's rdma/ib_sa.h. */
struct guid_info_record {
	__be16 lid;
	uint8_t block;
	uint8_t reserved[5];
	__be64 guids[GUIDS_PER_BLOCK];
};

struct block {
	uint64_t guids[GUIDS_PER_BLOCK];
	uint8_t retry_s[GUIDS_PER_BLOCK];
	uint8_t pending; /* a bit for each entry */
	uint64_t due_ns;
};

/* One instance is enough, because the lab has only one master with an InfiniBand port. */
static struct {
	struct node *node;
	struct block blocks[BLOCKS];
	uint32_t tid;
	/* The outstanding request. There is none while `requested` is 0. */
	struct block *block;
	uint8_t requested;
	bool deleting;
	uint64_t deadline_ns;
} service;

void
alias_guids_reset(struct node *node)
{
	uint64_t *admin = node->device->admin_guids;

	if (!node->device->model.mlx4_master)
		return;
	service.node = node;
	service.requested = 0;
	for (struct block *block = service.blocks; block < service.blocks + BLOCKS; block++) {
		*block = (struct block){0};
		memset(block->guids, 0xff, sizeof(block->guids));
	}
	/* The kernel gives each VF a random GUID that is marked as locally administered. */
	for (unsigned int index = 1; index < PORT_GUIDS; index++)
		admin[index] = index <= MLX4_VFS ?
				       UINT64_C(0x02) << 56 | (uint64_t)random() << 24 | index :
				       0;
}

void
alias_guids_store(struct lab_device *device, unsigned int index, const char *text)
{
	struct block *block = &service.blocks[index / GUIDS_PER_BLOCK];

	/*
	 * store_admin_alias_guid() validates nothing, and ignores a write to the port's own GUID.
	 */
	if (index == 0)
		return;
	device->admin_guids[index] = strtoull(text, NULL, 16);
	block->guids[index % GUIDS_PER_BLOCK] = device->admin_guids[index];
	block->pending |= 1 << index % GUIDS_PER_BLOCK;
	block->due_ns = 0;
}

void
alias_guids_handle_event(const struct lab_device *device, enum ibv_event_type event)
{
	if (service.node == NULL || device != service.node->device ||
	    (event != IBV_EVENT_PORT_ACTIVE && event != IBV_EVENT_CLIENT_REREGISTER))
		return;
	for (struct block *block = service.blocks; block < service.blocks + BLOCKS; block++) {
		for (unsigned int i = 0; i < GUIDS_PER_BLOCK; i++)
			block->pending |= (block->guids[i] != DELETED) << i;
		block->due_ns = 0;
	}
}

/*
 * Request the pending entries of a block. A request is either a Set or a Delete, and the entry that
 * the SA has declined least often decides which.
 */
static void
send_request(struct block *block)
{
	const struct lab_port *port = service.node->end_port->shared;
	struct guid_info_record record = {.lid = htobe16(port->lid),
					  .block = block - service.blocks};
	struct umad_sa_packet packet = {
		.mad_hdr = {.base_version = UMAD_BASE_VERSION,
			    .mgmt_class = UMAD_CLASS_SUBN_ADM,
			    .class_version = UMAD_SA_CLASS_VERSION,
			    .tid = htobe64(HIGH_TID | ++service.tid),
			    .attr_id = htobe16(UMAD_SA_ATTR_GUID_INFO_REC)}};
	struct mad mad = {.address = {.dlid = port->sm_lid,
				      .slid = port->lid,
				      .sl = port->sm_sl,
				      .pkey = DEFAULT_PKEY,
				      .dest_qpn = 1,
				      .source_qpn = 1},
			  .route = ROUTE_BY_LID};
	unsigned int least = MAX_RETRY_S;

	for (unsigned int i = 0; i < GUIDS_PER_BLOCK; i++) {
		record.guids[i] = htobe64(block->guids[i]);
		if ((block->pending >> i & 1) && block->retry_s[i] <= least) {
			least = block->retry_s[i];
			service.deleting = block->guids[i] == DELETED;
		}
	}
	for (unsigned int i = 0; i < GUIDS_PER_BLOCK; i++)
		if ((block->guids[i] == DELETED) == service.deleting)
			service.requested |= block->pending & 1 << i;
	packet.mad_hdr.method = service.deleting ? UMAD_SA_METHOD_DELETE : UMAD_METHOD_SET;
	packet.comp_mask = htobe64(MASK_LID_AND_BLOCK | service.requested << MASK_FIRST_GUID_BIT);
	memcpy(packet.data, &record, sizeof(record));
	memcpy(mad.bytes, &packet, sizeof(packet));
	service.block = block;
	service.deadline_ns = now_ns() + NS_PER_S;
	transit_send(service.node, &mad);
}

static bool
take_entry(struct block *block, unsigned int i, uint64_t answer)
{
	const unsigned int index = (block - service.blocks) * GUIDS_PER_BLOCK + i;

	if (service.deleting)
		return block->guids[i] == DELETED;
	if (answer == 0 || (block->guids[i] != 0 && block->guids[i] != answer))
		return false;
	/* A GUID that the SM assigned is stored as if the administrator had written it. */
	block->guids[i] = service.node->device->admin_guids[index] = answer;
	return true;
}

static void
take_record(struct block *block, const struct guid_info_record *record)
{
	unsigned int delay_s = 0;

	for (unsigned int i = 0; i < GUIDS_PER_BLOCK; i++) {
		uint8_t *retry_s = &block->retry_s[i];

		if (!(service.requested >> i & 1))
			continue;
		if (take_entry(block, i, be64toh(record->guids[i]))) {
			block->pending &= ~(1 << i);
			*retry_s = 0;
			continue;
		}
		*retry_s = *retry_s == 0 ? 1 : 2 * *retry_s;
		if (*retry_s > MAX_RETRY_S)
			*retry_s = MAX_RETRY_S;
		if (delay_s == 0 || *retry_s < delay_s)
			delay_s = *retry_s;
	}
	block->due_ns = now_ns() + delay_s * NS_PER_S;
}

static void
end_request(const struct mad *response)
{
	struct guid_info_record record;

	if (response == NULL || response->header.status != 0) {
		service.block->due_ns = now_ns() + NS_PER_S;
	} else {
		memcpy(&record, response->bytes + offsetof(struct umad_sa_packet, data),
		       sizeof(record));
		take_record(service.block, &record);
	}
	service.requested = 0;
}

bool
alias_guids_receive(const struct node *node, const struct mad *mad)
{
	if (node != service.node || service.requested == 0 || !mad_is_response(&mad->header) ||
	    be64toh(mad->header.tid) != (HIGH_TID | service.tid))
		return false;
	end_request(mad);
	return true;
}

uint64_t
alias_guids_run(void)
{
	struct block *next = NULL;

	if (service.node == NULL || !lab_device_present(service.node->device))
		return NEVER;
	if (service.requested != 0 && now_ns() < service.deadline_ns)
		return service.deadline_ns;
	if (service.requested != 0)
		end_request(NULL);
	for (struct block *block = service.blocks; block < service.blocks + BLOCKS; block++)
		if (block->pending != 0 && (next == NULL || block->due_ns < next->due_ns))
			next = block;
	if (next == NULL)
		return NEVER;
	if (next->due_ns > now_ns())
		return next->due_ns;
	if (service.node->end_port->shared->state != IBV_PORT_ACTIVE)
		return now_ns() + INACTIVE_RETRY_S * NS_PER_S;
	send_request(next);
	return service.deadline_ns;
}
