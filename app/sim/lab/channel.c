/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Both ends of the protocol between the lab's processes and its daemon. */

#include <errno.h>
#include <rdma/ib_user_verbs.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lab/channel.h"
#include "lab/lab.h"

union fd_message {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

int
channel_address(struct sockaddr_un *address, const char *file)
{
	int length;

	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	length =
		snprintf(address->sun_path, sizeof(address->sun_path), "%s/%s", lab_folder(), file);
	return (size_t)length < sizeof(address->sun_path) ? 0 : -ENAMETOOLONG;
}

int
channel_listen(const char *file)
{
	int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;

	if (listener < 0 || channel_address(&address, file) < 0 ||
	    bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, SOMAXCONN) < 0)
		return -errno;
	return listener;
}

int
channel_connect_to(const char *file)
{
	struct sockaddr_un address;
	int channel = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (channel < 0)
		return -errno;
	if (channel_address(&address, file) < 0 ||
	    TEMP_FAILURE_RETRY(connect(channel, (struct sockaddr *)&address, sizeof(address))) <
		    0) {
		close(channel);
		return -ENODEV;
	}
	return channel;
}

int
channel_connect(void)
{
	return channel_connect_to(LAB_SOCKET_FILE);
}

int
channel_send(int channel, struct channel_header header, const void *data, size_t length,
	     int passed_fd)
{
	struct iovec parts[] = {{&header, sizeof(header)}, {(void *)data, length}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)};
	union fd_message control = {.bytes = {0}};

	if (passed_fd > 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &passed_fd, sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	return TEMP_FAILURE_RETRY(sendmsg(channel, &message, MSG_NOSIGNAL)) < 0 ? -EIO : 0;
}

ssize_t
channel_receive(int channel, struct channel_header *header, void *data, size_t capacity,
		int *passed_fd)
{
	struct iovec parts[] = {{header, sizeof(*header)}, {data, capacity}};
	union fd_message control;
	struct msghdr message = {
		.msg_iov = parts,
		.msg_iovlen = ARRAY_SIZE(parts),
		.msg_control = &control,
		.msg_controllen = passed_fd != NULL ? sizeof(control) : 0,
	};
	ssize_t length = TEMP_FAILURE_RETRY(recvmsg(channel, &message, MSG_CMSG_CLOEXEC));

	if (length < (ssize_t)sizeof(*header))
		return -EIO;
	if (passed_fd != NULL) {
		*passed_fd = -1;
		if (message.msg_controllen > 0)
			memcpy(passed_fd, CMSG_DATA(&control.header), sizeof(int));
	}
	return length - sizeof(*header);
}

int
channel_call(int channel, struct request *request)
{
	struct channel_header header = {request->type, request->device};
	ssize_t length;

	if (request->length > CHANNEL_MAX_DATA)
		return -EMSGSIZE;
	if (channel_send(channel, header, request->data, request->length, request->passed_fd) < 0)
		return -EIO;
	length = channel_receive(channel, &header, request->reply, request->reply_length, NULL);
	if (length < 0)
		return -EIO;
	request->reply_length = length;
	return header.code;
}

int
channel_call_once(struct request *request)
{
	int channel = channel_connect();
	int result;

	if (channel < 0)
		return channel;
	result = channel_call(channel, request);
	close(channel);
	return result;
}

int
channel_post_event(int fd, uint64_t element, unsigned int type)
{
	struct ib_uverbs_async_event_desc event = {.element = element, .event_type = type};

	return send(fd, &event, sizeof(event), MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}
