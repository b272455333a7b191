/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* An open umad file in the daemon: its agents and its unread MADs. See Linux's core/user_mad.c. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "kernel/mad/agent.h"
#include "kernel/mad/umad.h"
#include "lab/channel.h"

enum {
	MAX_UNREAD = 200000,
	OUI_MASK = 0xffffff,
	FLOW_LABEL_MASK = 0xfffff,
	REPLY_HOP_LIMIT = 0xff,
};

struct unread {
	STAILQ_ENTRY(unread) link;
	size_t length;
	ib_user_mad_t header;
};

struct umad_file {
	struct node *node;
	int socket;
	bool dead;
	struct agent *agents[FILE_AGENTS];
	unsigned int unread_count;
	STAILQ_HEAD(, unread) unread;
};

int
umad_file_open(struct lab_device *device, int socket, struct umad_file **opened)
{
	struct umad_file *file;

	if (!lab_device_present(device))
		return -ENXIO;
	file = calloc(1, sizeof(*file));
	if (file == NULL)
		return -ENOMEM;
	file->node = node_of(device);
	file->socket = socket;
	STAILQ_INIT(&file->unread);
	*opened = file;
	return 0;
}

static void
kill_file(struct umad_file *file)
{
	for (unsigned int id = 0; id < FILE_AGENTS; id++)
		if (file->agents[id] != NULL)
			agent_unregister(file->agents[id]);
	memset(file->agents, 0, sizeof(file->agents));
	file->dead = true;
	shutdown(file->socket, SHUT_RDWR);
	umad_file_flush(file);
}

void
umad_file_disassociate(struct umad_file *file, const struct lab_device *device)
{
	if (file->node->device == device)
		kill_file(file);
}

void
umad_file_close(struct umad_file *file)
{
	kill_file(file);
	close(file->socket);
	free(file);
}

int
umad_file_register(struct umad_file *file, const void *request, size_t length)
{
	const struct agent_request *wanted = request;
	struct agent *agent;
	int id = 0, result;

	if (file->dead)
		return -EPIPE;
	if (length != sizeof(*wanted) || wanted->qpn > 1 || wanted->oui > OUI_MASK)
		return -EINVAL;
	while (id < FILE_AGENTS && file->agents[id] != NULL)
		id++;
	agent = id < FILE_AGENTS ? malloc(sizeof(*agent)) : NULL;
	if (agent == NULL)
		return -ENOMEM;
	*agent = (struct agent){.file = file, .node = file->node, .id = id, .params = *wanted};
	result = agent_register(agent);
	if (result < 0) {
		free(agent);
		return result;
	}
	file->agents[id] = agent;
	return id;
}

int
umad_file_unregister(struct umad_file *file, const void *id, size_t length)
{
	uint32_t number = length == sizeof(number) ? *(const uint32_t *)id : FILE_AGENTS;

	if (number >= FILE_AGENTS || file->agents[number] == NULL)
		return -EINVAL;
	agent_unregister(file->agents[number]);
	file->agents[number] = NULL;
	return 0;
}

/* The Q_Key that the program gives is ignored, because the QP's own is sent. */
static int
resolve_address(const struct agent *agent, const ib_mad_addr_t *to, struct datagram *address)
{
	const struct lab_device *device = agent->node->device;
	struct ibv_global_route route = {
		.flow_label = be32toh(to->flow_label),
		.sgid_index = to->gid_index,
		.hop_limit = to->hop_limit,
		.traffic_class = to->traffic_class,
	};

	*address = (struct datagram){
		.dlid = be16toh(to->lid),
		.slid = port_source_lid(&device->port, to->path_bits),
		.pkey = to->pkey_index < PORT_PKEYS ? device->port.pkeys[to->pkey_index] : 0,
		.sl = to->sl & 0xf,
		.dest_qpn = be32toh(to->qpn),
		.source_qpn = agent->params.qpn,
		.length = MAD_BYTES,
	};
	if (agent->params.qpn == 0)
		address->pkey = DEFAULT_PKEY;
	if (!to->grh_present)
		return device->model.infiniband && !device->model.grh_required ? 0 : -EINVAL;
	if (!device->model.infiniband)
		return LAB_ERROR(device, EOPNOTSUPP, "not modelled: MADs over RoCE");
	memcpy(route.dgid.raw, &to->ib_gid, sizeof(route.dgid));
	return datagram_set_grh(address, device, &route);
}

int
umad_file_write(struct umad_file *file, const void *data, size_t length)
{
	const ib_user_mad_t *written = data;
	struct mad mad = {0};
	struct agent *agent;
	int result;

	if (length < sizeof(*written) + offsetof(struct umad_rmpp_packet, data) ||
	    written->agent_id >= FILE_AGENTS)
		return -EINVAL;
	agent = file->agents[written->agent_id];
	if (agent == NULL)
		return -EIO;
	result = resolve_address(agent, &written->addr, &mad.address);
	return result < 0 ? result : agent_send(agent, written, length - sizeof(*written), &mad);
}

int
umad_file_flush(struct umad_file *file)
{
	struct unread *first;

	while ((first = STAILQ_FIRST(&file->unread)) != NULL) {
		if (send(file->socket, &first->header, first->length, MSG_DONTWAIT | MSG_NOSIGNAL) <
			    0 &&
		    errno == EAGAIN)
			return file->socket;
		STAILQ_REMOVE_HEAD(&file->unread, link);
		file->unread_count--;
		free(first);
	}
	return -1;
}

static void
queue(struct umad_file *file, const ib_user_mad_t *header, const void *data, size_t length)
{
	struct unread *unread = malloc(sizeof(*unread) + length);

	if (unread == NULL)
		return;
	unread->length = sizeof(*header) + length;
	unread->header = *header;
	memcpy(unread->header.data, data, length);
	STAILQ_INSERT_TAIL(&file->unread, unread, link);
	file->unread_count++;
}

void
umad_deliver(const struct agent *agent, const struct mad *first, const void *data, size_t length)
{
	const struct lab_port *port = agent->node->end_port->shared;
	const struct datagram *from = &first->address;
	ib_user_mad_t header = {
		.agent_id = agent->id,
		.length = sizeof(header) + length,
		.addr = {.qpn = htobe32(from->source_qpn),
			 .lid = htobe16(from->slid),
			 .sl = from->sl,
			 .path_bits = from->dlid & ((1u << port->lmc) - 1),
			 .pkey_index = from->dest_qpn == 0 ? 0 : port_find_pkey(port, from->pkey)},
	};

	if (from->has_grh) {
		uint32_t class_and_flow = be32toh(from->grh.version_tclass_flow);

		header.addr.grh_present = 1;
		header.addr.gid_index = port_find_gid(port, &from->grh.dgid);
		header.addr.hop_limit = REPLY_HOP_LIMIT;
		header.addr.traffic_class = class_and_flow >> 20;
		header.addr.flow_label = htobe32(class_and_flow & FLOW_LABEL_MASK);
		memcpy(&header.addr.ib_gid, from->grh.sgid.raw, sizeof(from->grh.sgid));
	}
	if (agent->file->unread_count <= MAX_UNREAD)
		queue(agent->file, &header, data, length);
}

void
umad_report_timeout(const struct transaction *transaction)
{
	ib_user_mad_t header = *transaction->written;

	header.status = ETIMEDOUT;
	queue(transaction->agent->file, &header, &transaction->mad.header, sizeof(struct umad_hdr));
}

int
issm_set(struct lab_device *device, bool held)
{
	if (held && (device->port.cap_mask & IBV_PORT_SM))
		return -EAGAIN;
	device->port.cap_mask = (device->port.cap_mask & ~IBV_PORT_SM) | (held ? IBV_PORT_SM : 0);
	sma_report_local_change(node_of(device), false);
	return 0;
}
