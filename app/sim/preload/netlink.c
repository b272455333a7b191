/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Hooks for netlink sockets. Each is a real rtnetlink socket, so the host's own interfaces stay
 * reachable. A request about links goes to the daemon first, and the program reads the daemon's
 * replies before the real kernel's.
 */

#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "lab/channel.h"
#include "preload/files.h"

#define MAX_REQUEST 4096

struct netlink_file {
	struct file file;
	enum request_type type;
	size_t next, end; /* the range of `replies` that is still unread */
	_Alignas(struct nlmsghdr) char replies[CHANNEL_MAX_REPLY];
};

static void
release_netlink(struct file *file)
{
	free(file);
}

static const struct file_ops netlink_ops = {.release = release_netlink};

static struct netlink_file *
netlink_find(int fd)
{
	struct file *file = file_find(fd);

	return file != NULL && file->ops == &netlink_ops ? (struct netlink_file *)file : NULL;
}

HOOK(int, socket, int domain, int type, int protocol)
{
	struct netlink_file *opened;
	int fd;

	if (domain != AF_NETLINK ||
	    (protocol != NETLINK_ROUTE && protocol != NETLINK_GENERIC && protocol != NETLINK_RDMA))
		return NEXT(socket)(domain, type, protocol);
	opened = calloc(1, sizeof(*opened));
	fd = opened != NULL ? NEXT(socket)(domain, type, NETLINK_ROUTE) : -1;
	if (fd < 0) {
		free(opened);
		return -1;
	}
	opened->file = (struct file){.ops = &netlink_ops, .fd = fd};
	opened->type = protocol == NETLINK_ROUTE ? REQUEST_RTNETLINK :
		       protocol == NETLINK_RDMA	 ? REQUEST_RDMA_NETLINK :
						   REQUEST_GENERIC_NETLINK;
	return libc_result(file_register(&opened->file, type));
}

/* Returns false if the message must also go to the real kernel. */
static bool
send_to_daemon(int fd, const struct iovec *parts, size_t count, ssize_t *result)
{
	struct netlink_file *file = netlink_find(fd);
	struct nlmsghdr message[MAX_REQUEST / sizeof(struct nlmsghdr)];
	struct request request = {.data = message};
	struct sockaddr_nl own = {0};
	bool lab_only;
	int code;

	if (file == NULL)
		return false;
	lab_only = file->type != REQUEST_RTNETLINK;
	*result = -EMSGSIZE;
	for (size_t i = 0; i < count; request.length += parts[i++].iov_len) {
		if (parts[i].iov_len > sizeof(message) - request.length)
			return lab_only;
		memcpy((char *)message + request.length, parts[i].iov_base, parts[i].iov_len);
	}
	if (request.length < sizeof(*message))
		return lab_only;
	if (!lab_only && message->nlmsg_type != RTM_GETLINK && message->nlmsg_type != RTM_SETLINK &&
	    message->nlmsg_type != RTM_NEWLINK)
		return false;
	getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof(own)});
	message->nlmsg_pid = own.nl_pid;
	if (file->next == file->end)
		file->next = file->end = 0;
	request.type = file->type;
	request.reply = file->replies + file->end;
	request.reply_length = sizeof(file->replies) - file->end;
	code = channel_call_once(&request);
	if (code >= 0)
		file->end += request.reply_length;
	*result = code < 0 ? code : (ssize_t)request.length;
	return code == 0 || lab_only;
}

HOOK(ssize_t, sendmsg, int fd, const struct msghdr *message, int flags)
{
	ssize_t result;

	if (message != NULL && send_to_daemon(fd, message->msg_iov, message->msg_iovlen, &result))
		return libc_result(result);
	return NEXT(sendmsg)(fd, message, flags);
}

HOOK(ssize_t, sendto, int fd, const void *data, size_t size, int flags, const void *to,
     socklen_t to_size)
{
	ssize_t result;

	if (send_to_daemon(fd, &(struct iovec){(void *)data, size}, 1, &result))
		return libc_result(result);
	return NEXT(sendto)(fd, data, size, flags, to, to_size);
}

HOOK(ssize_t, send, int fd, const void *data, size_t size, int flags)
{
	return hook_sendto(fd, data, size, flags, NULL, 0);
}

/* Return the daemon's next reply as a datagram from the kernel, or -1 if there is none. */
static ssize_t
take_reply(int fd, struct msghdr *message, int flags)
{
	static const struct sockaddr_nl kernel = {.nl_family = AF_NETLINK};
	struct netlink_file *file = netlink_find(fd);
	size_t length, copied = 0;

	if (file == NULL || file->next >= file->end)
		return -1;
	length = ((struct nlmsghdr *)(file->replies + file->next))->nlmsg_len;
	for (size_t i = 0; i < message->msg_iovlen; i++) {
		const struct iovec *part = &message->msg_iov[i];
		const size_t size =
			part->iov_len < length - copied ? part->iov_len : length - copied;

		if (size > 0)
			memcpy(part->iov_base, file->replies + file->next + copied, size);
		copied += size;
	}
	if (message->msg_name != NULL && message->msg_namelen >= sizeof(kernel))
		memcpy(message->msg_name, &kernel, sizeof(kernel));
	message->msg_namelen = sizeof(kernel);
	message->msg_controllen = 0;
	message->msg_flags = copied < length ? MSG_TRUNC : 0;
	if (!(flags & MSG_PEEK))
		file->next += length;
	return flags & MSG_TRUNC ? length : copied;
}

HOOK(ssize_t, recvmsg, int fd, struct msghdr *message, int flags)
{
	const ssize_t length = take_reply(fd, message, flags);

	return length >= 0 ? length : NEXT(recvmsg)(fd, message, flags);
}

HOOK(ssize_t, recvfrom, int fd, void *data, size_t size, int flags, void *from,
     socklen_t *from_size)
{
	struct msghdr message = {.msg_name = from,
				 .msg_namelen = from_size != NULL ? *from_size : 0,
				 .msg_iov = &(struct iovec){data, size},
				 .msg_iovlen = 1};
	const ssize_t length = take_reply(fd, &message, flags);

	if (length < 0)
		return NEXT(recvfrom)(fd, data, size, flags, from, from_size);
	if (from_size != NULL)
		*from_size = message.msg_namelen;
	return length;
}

HOOK(ssize_t, recv, int fd, void *data, size_t size, int flags)
{
	return hook_recvfrom(fd, data, size, flags, NULL, NULL);
}
