/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <stdlib.h>
#include <string.h>

#include "device/sysfs.h"
#include "mad/transport.h"

static int
explain_open_failure(const struct rte_ibmgmt_port *port, int cause, struct rte_ibmgmt_error *error)
{
	if (cause == EACCES || cause == EPERM)
		return ibmgmt_fail(
			error, -cause,
			"cannot open the umad node of %s (%s): run as root, or give this user read and write access to /dev/infiniband/umad*",
			port->info.name, strerror(cause));
	if (cause == ENOENT || cause == EINVAL)
		return ibmgmt_fail(
			error, -ENODEV,
			"%s has no umad node in /dev/infiniband: run 'modprobe ib_umad', and give a container that folder",
			port->info.name);
	return ibmgmt_fail(error, -cause, "cannot open the umad node of %s: %s", port->info.name,
			   strerror(cause));
}

int
ibmgmt_transport_open(struct ibmgmt_transport *transport, struct rte_ibmgmt_error *error)
{
	const struct rte_ibmgmt_port *port = transport->port;
	uint64_t abi_version;
	int ret = ibmgmt_port_check_alive(port, error);

	if (ret != 0 || transport->fd >= 0)
		return ret;
	/* Without the module libibumad would print a warning of its own. */
	if (ibmgmt_sysfs_uint(&abi_version, "class/infiniband_mad/" IB_UMAD_ABI_FILE) != 0)
		return explain_open_failure(port, ENOENT, error);
	transport->inbox_room = sizeof(struct umad_packet);
	transport->inbox = malloc(sizeof(*transport->inbox) + transport->inbox_room);
	if (transport->inbox == NULL)
		return ibmgmt_no_memory(error);
	ret = umad_open_port(port->info.device, port->info.port_num);
	if (ret < 0) {
		/* EIO stands for any failure of open(). */
		ret = explain_open_failure(port, ret == -EIO && errno != 0 ? errno : -ret, error);
		ibmgmt_transport_close(transport);
		return ret;
	}
	transport->fd = ret;
	return 0;
}

void
ibmgmt_transport_close(struct ibmgmt_transport *transport)
{
	if (transport->fd >= 0)
		umad_close_port(transport->fd);
	free(transport->inbox);
	*transport = (struct ibmgmt_transport){.port = transport->port, .fd = -1};
}

/* An agent without a method mask gets only the replies to its own requests. */
static int
find_agent(struct ibmgmt_transport *transport, const struct umad_hdr *header,
	   struct rte_ibmgmt_error *error)
{
	const uint8_t mgmt_class = header->mgmt_class, version = header->class_version;
	unsigned int i;
	int id = -1;

	for (i = 0; i < transport->agent_count; i++)
		if (transport->agents[i].mgmt_class == mgmt_class &&
		    transport->agents[i].class_version == version)
			return transport->agents[i].id;
	errno = ENOSPC;
	if (i < TRANSPORT_MAX_AGENTS)
		id = umad_register(transport->fd, mgmt_class, version,
				   mgmt_class == UMAD_CLASS_SUBN_ADM ? UMAD_RMPP_VERSION : 0, NULL);
	if (id < 0)
		return ibmgmt_fail(error, -errno, "%s takes no MADs of class %#x, version %u: %s",
				   transport->port->info.name, mgmt_class, version,
				   strerror(errno));
	transport->agents[i].mgmt_class = mgmt_class;
	transport->agents[i].class_version = version;
	transport->agents[i].id = id;
	transport->agent_count++;
	return id;
}

int
ibmgmt_transport_send(struct ibmgmt_transport *transport, const struct umad_packet *packet,
		      const ib_mad_addr_t *address, unsigned int patience_ms,
		      struct rte_ibmgmt_error *error)
{
	struct {
		struct ib_user_mad header;
		struct umad_packet room;
	} outbox = {.header.addr = *address};
	int ret = ibmgmt_transport_open(transport, error);

	if (ret == 0)
		ret = find_agent(transport, &packet->mad_hdr, error);
	if (ret < 0)
		return ret;
	memcpy(umad_get_mad(&outbox), packet, sizeof(*packet));
	if (umad_send(transport->fd, ret, &outbox, sizeof(*packet), patience_ms, 0) == 0)
		return 0;
	return ibmgmt_fail(error, -errno, "the kernel refused a MAD on %s: %s",
			   transport->port->info.name, strerror(errno));
}

/* The kernel keeps a reassembled reply that does not fit, and tells its length. */
static int
read_inbox(struct ibmgmt_transport *transport, int *length)
{
	struct ib_user_mad *grown;
	int ret;

	*length = transport->inbox_room;
	ret = umad_recv(transport->fd, transport->inbox, length, 0);
	if (ret != -ENOSPC || *length <= transport->inbox_room)
		return ret;
	grown = realloc(transport->inbox, sizeof(*grown) + *length);
	if (grown == NULL)
		return -ENOMEM;
	transport->inbox = grown;
	transport->inbox_room = *length;
	return umad_recv(transport->fd, transport->inbox, length, 0);
}

int
ibmgmt_transport_receive(struct ibmgmt_transport *transport, unsigned int wait_ms,
			 struct ibmgmt_arrival *arrival)
{
	uint8_t *bytes;
	int length, ret;

	if (umad_poll(transport->fd, wait_ms) != 0)
		return -EAGAIN;
	ret = read_inbox(transport, &length);
	if (ret < 0)
		return ret == -EINTR ? -EAGAIN : ret;
	bytes = umad_get_mad(transport->inbox);
	if (length < (int)sizeof(struct umad_packet))
		memset(bytes + length, 0, sizeof(struct umad_packet) - length);
	*arrival = (struct ibmgmt_arrival){
		.packet = (const struct umad_packet *)bytes,
		.size = length,
		.unanswered = umad_status(transport->inbox) != 0,
	};
	return 0;
}
