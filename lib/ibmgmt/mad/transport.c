/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "device/smi.h"
#include "device/sysfs.h"
#include "mad/message.h"

static int
explain_open_failure(const char *device, unsigned int port_num, int cause,
		     struct rte_ibmgmt_error *error)
{
	if (cause == EACCES || cause == EPERM)
		return ibmgmt_fail(
			error, -cause,
			"cannot open the umad node of %s/%u (%s): run as root, or give this user read and write access to /dev/infiniband/umad*",
			device, port_num, strerror(cause));
	if (cause == ENOENT || cause == EINVAL)
		return ibmgmt_fail(
			error, -ENODEV,
			"%s/%u has no umad node in /dev/infiniband: run 'modprobe ib_umad', and give a container that folder",
			device, port_num);
	return ibmgmt_fail(error, -cause, "cannot open the umad node of %s/%u: %s", device,
			   port_num, strerror(cause));
}

static int
open_file(struct ibmgmt_umad_file *file, const char *device, uint8_t port_num,
	  struct rte_ibmgmt_error *error)
{
	const int fd = umad_open_port(device, port_num);

	/* EIO stands for any failure of open(). */
	if (fd < 0)
		return explain_open_failure(device, port_num,
					    fd == -EIO && errno != 0 ? errno : -fd, error);
	*file = (struct ibmgmt_umad_file){.fd = fd, .port_num = port_num};
	return 0;
}

static void
close_file(struct ibmgmt_umad_file *file)
{
	if (file->fd >= 0)
		umad_close_port(file->fd);
	file->fd = -1;
}

void
ibmgmt_transport_init(struct ibmgmt_transport *transport, const struct rte_ibmgmt_port *port)
{
	*transport = (struct ibmgmt_transport){.port = port, .own.fd = -1, .partner.fd = -1};
	pthread_mutex_init(&transport->partner_lock, NULL);
}

int
ibmgmt_transport_open(struct ibmgmt_transport *transport, struct rte_ibmgmt_error *error)
{
	const struct rte_ibmgmt_port_info *info = &transport->port->info;
	uint64_t abi_version;
	int ret = ibmgmt_port_check_alive(transport->port, error);

	if (ret != 0 || transport->own.fd >= 0)
		return ret;
	/* Without the module libibumad would print a warning of its own. */
	if (ibmgmt_sysfs_uint(&abi_version, "class/infiniband_mad/" IB_UMAD_ABI_FILE) != 0)
		return explain_open_failure(info->device, info->port_num, ENOENT, error);
	transport->inbox_room = sizeof(struct umad_packet);
	transport->inbox = malloc(sizeof(*transport->inbox) + transport->inbox_room);
	if (transport->inbox == NULL)
		return ibmgmt_no_memory(error);
	ret = open_file(&transport->own, info->device, info->port_num, error);
	if (ret != 0) {
		ibmgmt_transport_close(transport);
		return ret;
	}
	transport->lacks_smi = ibmgmt_smi_is_separate(info);
	transport->lacks_gsi = ibmgmt_smi_is_device(info->device);
	return 0;
}

void
ibmgmt_transport_close(struct ibmgmt_transport *transport)
{
	close_file(&transport->partner);
	close_file(&transport->own);
	free(transport->inbox);
	transport->inbox = NULL;
}

/* It does nothing if the partner's descriptor is open and sound. */
static int
open_partner(struct ibmgmt_transport *transport, struct rte_ibmgmt_error *error)
{
	const struct rte_ibmgmt_port_info *info = &transport->port->info;
	struct ibmgmt_port_name partner;
	int ret = 0;

	if (transport->partner.fd >= 0 && !transport->partner_failed)
		return 0;
	if (transport->lacks_smi)
		ret = ibmgmt_smi_find(info, &partner, error);
	else if (!ibmgmt_smi_find_parent(info->device, &partner))
		ret = ibmgmt_fail(error, -ENODEV, "the SMI device %s was removed", info->device);
	if (ret != 0)
		return ret;
	pthread_mutex_lock(&transport->partner_lock);
	close_file(&transport->partner);
	ret = open_file(&transport->partner, partner.device, partner.port_num, error);
	transport->partner_failed = false;
	pthread_mutex_unlock(&transport->partner_lock);
	return ret;
}

int
ibmgmt_transport_smi_port(struct ibmgmt_transport *transport, int *port_num,
			  struct rte_ibmgmt_error *error)
{
	int ret = ibmgmt_transport_open(transport, error);

	if (ret == 0 && transport->lacks_smi) {
		ret = open_partner(transport, error);
		*port_num = transport->partner.port_num;
	} else {
		*port_num = transport->port->has_smi ? transport->port->info.port_num : -1;
	}
	return ret;
}

/* An agent without a method mask gets only the replies to its own requests. */
static int
find_agent(struct ibmgmt_umad_file *file, const char *port_name, const struct umad_hdr *header,
	   struct rte_ibmgmt_error *error)
{
	const uint8_t mgmt_class = header->mgmt_class, version = header->class_version;
	unsigned int i;
	int id = -1;

	for (i = 0; i < file->agent_count; i++)
		if (file->agents[i].mgmt_class == mgmt_class &&
		    file->agents[i].class_version == version)
			return file->agents[i].id;
	errno = ENOSPC;
	if (i < TRANSPORT_MAX_AGENTS)
		id = umad_register(file->fd, mgmt_class, version,
				   mgmt_class == UMAD_CLASS_SUBN_ADM ? UMAD_RMPP_VERSION : 0, NULL);
	if (id < 0)
		return ibmgmt_fail(error, -errno, "%s takes no MADs of class %#x, version %u: %s",
				   port_name, mgmt_class, version, strerror(errno));
	file->agents[i].mgmt_class = mgmt_class;
	file->agents[i].class_version = version;
	file->agents[i].id = id;
	file->agent_count++;
	return id;
}

static int
write_file(struct ibmgmt_umad_file *file, const char *port_name, struct ib_user_mad *outbox,
	   unsigned int patience_ms, struct rte_ibmgmt_error *error)
{
	const int agent = find_agent(file, port_name, umad_get_mad(outbox), error);

	if (agent < 0)
		return agent;
	if (umad_send(file->fd, agent, outbox, sizeof(struct umad_packet), patience_ms, 0) == 0)
		return 0;
	return ibmgmt_fail(error, -errno, "the kernel refused a MAD on %s: %s", port_name,
			   strerror(errno));
}

int
ibmgmt_transport_send(struct ibmgmt_transport *transport, const struct umad_packet *packet,
		      const ib_mad_addr_t *address, unsigned int patience_ms,
		      struct rte_ibmgmt_error *error)
{
	const char *name = transport->port->info.name;
	struct {
		struct ib_user_mad header;
		struct umad_packet room;
	} outbox = {.header.addr = *address};
	int ret = ibmgmt_transport_open(transport, error);

	if (ret != 0)
		return ret;
	memcpy(umad_get_mad(&outbox), packet, sizeof(*packet));
	if (!(ibmgmt_class_is_smp(packet->mad_hdr.mgmt_class) ? transport->lacks_smi :
								transport->lacks_gsi))
		return write_file(&transport->own, name, &outbox.header, patience_ms, error);
	ret = open_partner(transport, error);
	if (ret != 0)
		return ret;
	ret = write_file(&transport->partner, name, &outbox.header, patience_ms, error);
	/* So ib_umad answers a write and a registration once the device has been deleted. */
	if (ret != -EIO && ret != -EPIPE)
		return ret;
	transport->partner_failed = true;
	return open_partner(transport, error) ?:
		       write_file(&transport->partner, name, &outbox.header, patience_ms, error);
}

/* The kernel keeps a reassembled reply that does not fit, and tells its length. */
static int
read_inbox(struct ibmgmt_transport *transport, int fd, int *length)
{
	struct ib_user_mad *grown;
	int ret;

	*length = transport->inbox_room;
	ret = umad_recv(fd, transport->inbox, length, 0);
	if (ret != -ENOSPC || *length <= transport->inbox_room)
		return ret;
	grown = realloc(transport->inbox, sizeof(*grown) + *length);
	if (grown == NULL)
		return -ENOMEM;
	transport->inbox = grown;
	transport->inbox_room = *length;
	return umad_recv(fd, transport->inbox, length, 0);
}

/* The loss of the partner leaves the port's own descriptor, and its transactions, as they are. */
static int
read_either(struct ibmgmt_transport *transport, unsigned int wait_ms, int *length)
{
	struct pollfd own_and_partner[] = {
		{.fd = umad_get_fd(transport->own.fd), .events = POLLIN},
		{.fd = umad_get_fd(transport->partner.fd), .events = POLLIN},
	};
	int ret;

	if (poll(own_and_partner, RTE_DIM(own_and_partner), wait_ms) <= 0)
		return -EAGAIN;
	transport->partner_first = !transport->partner_first;
	if (own_and_partner[0].revents != 0 &&
	    (own_and_partner[1].revents == 0 || !transport->partner_first))
		return read_inbox(transport, transport->own.fd, length);
	ret = read_inbox(transport, transport->partner.fd, length);
	if (ret < 0 && ret != -EINTR && ret != -EAGAIN)
		transport->partner_failed = true;
	return ret < 0 ? -EAGAIN : ret;
}

int
ibmgmt_transport_receive(struct ibmgmt_transport *transport, unsigned int wait_ms,
			 struct ibmgmt_arrival *arrival)
{
	uint8_t *bytes;
	int length = 0, ret = -EAGAIN;

	pthread_mutex_lock(&transport->partner_lock);
	if (transport->partner.fd >= 0 && !transport->partner_failed)
		ret = read_either(transport, wait_ms, &length);
	else if (umad_poll(transport->own.fd, wait_ms) == 0)
		ret = read_inbox(transport, transport->own.fd, &length);
	pthread_mutex_unlock(&transport->partner_lock);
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
