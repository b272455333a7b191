/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The program's side of the umad and issm device files. A umad descriptor is a socket on which the
 * daemon queues MADs, so poll() and epoll need no hook. Writes and ioctls become requests to the
 * daemon.
 */

#include <fcntl.h>
#include <rdma/ib_user_mad.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lab/channel.h"
#include "lab/planes.h"
#include "preload/files.h"

#define MAD_BYTES 256
#define ISSM_RETRY_US 10000

struct umad {
	struct file file;
	struct lab_device *device;
	uint32_t generation;
	int channel;
	pthread_mutex_t lock;
	bool of_plane;
	bool used;
	bool has_pkey_index;
};

/* Disable cancellation too, so that a thread cannot die with the lock held or a reply unread. */
static int
lock_umad(struct umad *umad)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&umad->lock);
	return cancel_state;
}

static void
unlock_umad(struct umad *umad, int cancel_state)
{
	pthread_mutex_unlock(&umad->lock);
	pthread_setcancelstate(cancel_state, NULL);
}

static int
call(struct umad *umad, enum request_type type, const void *data, size_t length)
{
	int cancel_state = lock_umad(umad);
	int result = channel_call(umad->channel,
				  &(struct request){.type = type, .data = data, .length = length});

	unlock_umad(umad, cancel_state);
	return result;
}

/*
 * As in Linux's copy_recv_mad(), a MAD that does not fit stays queued. If it has several segments,
 * the first is copied, so that the caller learns the length.
 */
static ssize_t
read_queued_mad(const struct umad *umad, void *buffer, size_t size)
{
	const size_t first = sizeof(struct ib_user_mad_hdr) + MAD_BYTES;
	int fd = umad->file.fd;
	ssize_t length = recv(fd, NULL, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);

	if (length == 0 || umad->generation != umad->device->generation)
		return -EIO;
	if (length < 0)
		return -errno;
	if ((size_t)length <= size)
		return recv(fd, buffer, size, MSG_DONTWAIT) < 0 ? -errno : length;
	if (size < first)
		return -EINVAL;
	return recv(fd, buffer, first, MSG_DONTWAIT | MSG_PEEK) < 0 ? -errno : -ENOSPC;
}

static ssize_t
umad_read(struct file *file, void *buffer, size_t size, off_t offset)
{
	struct umad *umad = (struct umad *)file;
	int fd = file->fd, cancel_state;
	ssize_t result;

	if (offset >= 0)
		return -ESPIPE;
	if (size < sizeof(struct ib_user_mad_hdr))
		return -EINVAL;
	do {
		/*
		 * This blocks unless the descriptor is non-blocking. It returns 0 once the file is
		 * dead.
		 */
		result = recv(fd, NULL, 0, MSG_PEEK | MSG_TRUNC);
		if (result <= 0)
			return result == 0 ? -EIO : -errno;
		cancel_state = lock_umad(umad);
		result = read_queued_mad(umad, buffer, size);
		unlock_umad(umad, cancel_state);
	} while (result == -EAGAIN);
	return result;
}

static ssize_t
umad_write(struct file *file, const void *buffer, size_t size)
{
	struct umad *umad = (struct umad *)file;
	int result = lab_enter_call(umad->device, CALL_mad_send);

	if (result == 0)
		result = call(umad, REQUEST_WRITE_MAD, buffer, size);
	if (result == -EMSGSIZE && size > CHANNEL_MAX_DATA)
		return LAB_ERROR(umad->device, ENOMEM, "not modelled: a MAD of more than %d bytes",
				 CHANNEL_MAX_DATA);
	return result < 0 ? result : (ssize_t)size;
}

static int
register_agent(struct umad *umad, const struct agent_request *request, uint32_t *id)
{
	int result = lab_enter_call(umad->device, CALL_mad_register);

	/*
	 * ib_register_mad_agent() fails for QP0 on a device without SMI, and for QP1 on an SMI
	 * device.
	 */
	if (result == 0 && lab_has_planes(umad->device) && (request->qpn == 0) != umad->of_plane)
		result = -EPROTONOSUPPORT;
	if (result == 0)
		result = call(umad, REQUEST_REGISTER_AGENT, request, sizeof(*request));
	if (result < 0)
		return result;
	*id = result;
	umad->used = true;
	umad->has_pkey_index = true;
	return 0;
}

static int
register_agent_v1(struct umad *umad, struct ib_user_mad_reg_req *given)
{
	struct agent_request request = {
		.qpn = given->qpn,
		.oui = given->oui[0] << 16 | given->oui[1] << 8 | given->oui[2],
		.class = given->mgmt_class,
		.class_version = given->mgmt_class_version,
		.rmpp_version = given->rmpp_version,
	};

	if (!umad->has_pkey_index)
		return LAB_ERROR(
			umad->device, EINVAL,
			"not modelled: umad headers without a P_Key index; enable it first");
	memcpy(request.methods, given->method_mask, sizeof(request.methods));
	return register_agent(umad, &request, &given->id);
}

static int
register_agent_v2(struct umad *umad, struct ib_user_mad_reg_req2 *given)
{
	struct agent_request request = {
		.methods = {given->method_mask[0], given->method_mask[1]},
		.qpn = given->qpn,
		.oui = given->oui,
		.class = given->mgmt_class,
		.class_version = given->mgmt_class_version,
		.rmpp_version = given->rmpp_version,
		.user_rmpp = given->flags & IB_USER_MAD_USER_RMPP,
	};

	if (given->flags & ~IB_USER_MAD_REG_FLAGS_CAP) {
		given->flags = IB_USER_MAD_REG_FLAGS_CAP;
		return -EINVAL;
	}
	return register_agent(umad, &request, &given->id);
}

static int
umad_ioctl(struct file *file, unsigned long request, void *argument)
{
	struct umad *umad = (struct umad *)file;

	switch (request) {
	case IB_USER_MAD_ENABLE_PKEY:
		umad->has_pkey_index = true;
		return umad->used ? -EINVAL : 0;
	case IB_USER_MAD_REGISTER_AGENT:
		return register_agent_v1(umad, argument);
	case IB_USER_MAD_REGISTER_AGENT2:
		return register_agent_v2(umad, argument);
	case IB_USER_MAD_UNREGISTER_AGENT:
		return call(umad, REQUEST_UNREGISTER_AGENT, argument, sizeof(uint32_t));
	default:
		return -ENOTTY;
	}
}

/*
 * Wait for the daemon to hang up. It unregisters the agents first, so the next open can register
 * the same methods.
 */
static void
umad_release(struct file *file)
{
	struct umad *umad = (struct umad *)file;
	int cancel_state = lock_umad(umad);

	shutdown(umad->channel, SHUT_WR);
	TEMP_FAILURE_RETRY(recv(umad->channel, NULL, 0, 0));
	close(umad->channel);
	unlock_umad(umad, cancel_state);
	free(umad);
}

/* Returns the connection that represents the open file in the daemon. */
static int
open_in_daemon(struct lab_device *device, enum request_type type, int passed_fd)
{
	struct request request = {
		.type = type, .device = lab_device_index(device), .passed_fd = passed_fd};
	int channel = channel_connect();
	int result = channel < 0 ? channel : channel_call(channel, &request);

	if (result < 0 && channel >= 0)
		close(channel);
	return result < 0 ? result : channel;
}

static int
open_umad(struct lab_device *device, unsigned int number, int flags)
{
	static const struct file_ops ops = {umad_read, umad_write, umad_ioctl, umad_release};
	uint32_t generation = device->generation;
	int pair[2], channel = lab_enter_call(device, CALL_mad_open);
	struct umad *umad;

	if (channel < 0)
		return channel;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;
	umad = malloc(sizeof(*umad));
	channel = umad == NULL ? -ENOMEM : open_in_daemon(device, REQUEST_OPEN_UMAD, pair[1]);
	close(pair[1]);
	if (channel < 0) {
		close(pair[0]);
		free(umad);
		return channel;
	}
	*umad = (struct umad){
		.file = {.ops = &ops,
			 .fd = pair[0],
			 .node = makedev(CHAR_MAJOR, UMAD_FIRST_MINOR + number)},
		.device = device,
		.generation = generation,
		.channel = channel,
		.of_plane = number >= FIRST_PLANE_NODE,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	return file_register(&umad->file, flags);
}

int
umad_node_open(struct lab_device *device, int flags)
{
	return open_umad(device, lab_device_index(device), flags);
}

int
issm_node_open(struct lab_device *device, int flags)
{
	int channel;

	while ((channel = open_in_daemon(device, REQUEST_OPEN_ISSM, 0)) == -EAGAIN &&
	       !(flags & O_NONBLOCK))
		if (usleep(ISSM_RETRY_US) < 0)
			return -errno;
	if (channel >= 0 && !(flags & O_CLOEXEC))
		fcntl(channel, F_SETFD, 0);
	return channel;
}

int
plane_node_open(unsigned int number, bool issm, int flags)
{
	struct lab_device *device = &lab->devices[(number - FIRST_PLANE_NODE) / PLANES];

	if (number != lab_plane_node(device, 1))
		return LAB_ERROR(device, ENXIO, "not modelled: MADs on any plane but the first");
	return issm ? issm_node_open(device, flags) : open_umad(device, number, flags);
}
