/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* One netlink request and its replies, on a socket of their own, through libmnl. */

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "device/netlink.h"

/* The kernel fills a dump's datagrams up to this size, if the reader's buffer is large enough. */
#define FIRST_BUFFER_SIZE ((size_t)32 * 1024)

struct reply {
	struct nlmsghdr *header;
	size_t capacity;
};

struct nlmsghdr *
ibmgmt_netlink_start(struct ibmgmt_netlink_request *request, uint16_t type)
{
	struct nlmsghdr *header = mnl_nlmsg_put_header(memset(request, 0, sizeof(*request)));

	header->nlmsg_type = type;
	return header;
}

struct ifinfomsg *
ibmgmt_netlink_start_link(struct ibmgmt_netlink_request *request, uint16_t type, unsigned int index)
{
	struct ifinfomsg *link =
		mnl_nlmsg_put_extra_header(ibmgmt_netlink_start(request, type), sizeof(*link));

	link->ifi_index = index;
	return link;
}

static const struct nlattr *
find(const void *attributes, size_t size, uint16_t type)
{
	struct nlattr *attr;

	mnl_attr_for_each_payload((void *)(uintptr_t)attributes, size)
		if (mnl_attr_get_type(attr) == type)
			return attr;
	return NULL;
}

const struct nlattr *
ibmgmt_netlink_find(const struct nlmsghdr *message, size_t offset, uint16_t type)
{
	const size_t size = mnl_nlmsg_get_payload_len(message);

	if (size < MNL_ALIGN(offset))
		return NULL;
	return find(mnl_nlmsg_get_payload_offset(message, offset), size - MNL_ALIGN(offset), type);
}

const struct nlattr *
ibmgmt_netlink_find_nested(const struct nlattr *nest, uint16_t type)
{
	if (nest == NULL)
		return NULL;
	return find(mnl_attr_get_payload(nest), mnl_attr_get_payload_len(nest), type);
}

bool
ibmgmt_netlink_get(const struct nlattr *attribute, void *value, size_t size)
{
	if (attribute == NULL || mnl_attr_get_payload_len(attribute) < size)
		return false;
	memcpy(value, mnl_attr_get_payload(attribute), size);
	return true;
}

bool
ibmgmt_netlink_get_text(const struct nlattr *attribute, char *text, size_t size)
{
	return attribute != NULL && mnl_attr_validate(attribute, MNL_TYPE_NUL_STRING) == 0 &&
	       mnl_attr_get_payload_len(attribute) <= size &&
	       ibmgmt_netlink_get(attribute, text, mnl_attr_get_payload_len(attribute));
}

/* A reply has no size limit: a netdev's grows by about 300 bytes for each of its VFs. */
static ssize_t
receive(struct mnl_socket *socket, struct reply *reply)
{
	ssize_t length = recv(mnl_socket_get_fd(socket), NULL, 0, MSG_PEEK | MSG_TRUNC);

	if (length < 0 && errno != EAGAIN)
		return -errno;
	if (length > (ssize_t)reply->capacity) {
		struct nlmsghdr *larger = realloc(reply->header, length);

		if (larger == NULL)
			return -ENOMEM;
		*reply = (struct reply){larger, length};
	}
	length = mnl_socket_recvfrom(socket, reply->header, reply->capacity);
	return length < 0 ? -errno : length;
}

/*
 * The kernel handles a request during the send, so no read has to wait. A request that has a reply
 * asks for no acknowledgement, which would overrun the socket's buffer after a long reply.
 */
static int
exchange(struct mnl_socket *socket, struct nlmsghdr *request, struct reply *reply,
	 mnl_cb_t on_reply, void *arg, bool *has_error_reply)
{
	int on = 1, status;

	request->nlmsg_flags |= NLM_F_REQUEST | (on_reply == NULL ? NLM_F_ACK : 0);
	mnl_socket_setsockopt(socket, NETLINK_CAP_ACK, &on, sizeof(on));
	mnl_socket_setsockopt(socket, NETLINK_EXT_ACK, &on, sizeof(on));
	if (mnl_socket_sendto(socket, request, request->nlmsg_len) < 0)
		return -errno;
	do {
		const ssize_t length = receive(socket, reply);

		if (length < 0)
			return length;
		if (!mnl_nlmsg_ok(reply->header, length))
			return -EBADMSG;
		status = mnl_cb_run(reply->header, length, 0, 0, on_reply, arg);
	} while (status == MNL_CB_OK && ((request->nlmsg_flags & NLM_F_ACK) != 0 ||
					 (request->nlmsg_flags & NLM_F_DUMP) == NLM_F_DUMP));
	*has_error_reply = status == MNL_CB_ERROR && reply->header->nlmsg_type == NLMSG_ERROR;
	return status == MNL_CB_ERROR ? -errno : 0;
}

/* `error_reply` is the kernel's NLMSG_ERROR message, or NULL. */
static void
explain(int code, const struct nlmsghdr *error_reply, struct rte_ibmgmt_error *cause)
{
	const struct nlattr *message = NULL;

	if (error_reply != NULL && (error_reply->nlmsg_flags & NLM_F_ACK_TLVS) != 0)
		message = ibmgmt_netlink_find(error_reply, sizeof(struct nlmsgerr),
					      NLMSGERR_ATTR_MSG);
	if (message != NULL)
		ibmgmt_fail(cause, code, "%s; %.*s", strerror(-code),
			    mnl_attr_get_payload_len(message), mnl_attr_get_str(message));
	else
		ibmgmt_fail(cause, code, "%s%s", strerror(-code),
			    code == -EPERM ? "; run as root, or with CAP_NET_ADMIN" : "");
}

int
ibmgmt_netlink_call(int protocol, struct nlmsghdr *request, mnl_cb_t on_reply, void *arg,
		    struct rte_ibmgmt_error *cause)
{
	struct reply reply = {calloc(1, FIRST_BUFFER_SIZE), FIRST_BUFFER_SIZE};
	struct mnl_socket *socket;
	bool has_error_reply = false;
	int ret;

	if (reply.header == NULL)
		return ibmgmt_no_memory(cause);
	socket = mnl_socket_open2(protocol, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (socket == NULL) {
		ret = -errno;
	} else {
		ret = exchange(socket, request, &reply, on_reply, arg, &has_error_reply);
		mnl_socket_close(socket);
	}
	if (ret != 0)
		explain(ret, has_error_reply ? reply.header : NULL, cause);
	free(reply.header);
	return ret;
}
