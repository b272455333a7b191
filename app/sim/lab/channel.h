/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A channel is a SEQPACKET connection to the lab's daemon. The client sends one request at a time,
 * and the daemon sends exactly one reply to each.
 */

#ifndef IBEX_SIM_CHANNEL_H
#define IBEX_SIM_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/un.h>

/* The largest request. It is big enough for an SA table of 2,048 multicast records. */
#define CHANNEL_MAX_DATA (128 << 10)
/* The largest reply, which netlink dumps need. The default net.core.wmem_max allows 416 KiB. */
#define CHANNEL_MAX_REPLY (384 << 10)

enum request_type {
	/* Data: NUL-terminated words. Reply: an exit status, and the text to print. */
	REQUEST_CONTROL,
	/* Reply: an index into lab->contexts, which is valid until the connection closes. */
	REQUEST_OPEN_CONTEXT,
	/* Passes the descriptor to which the daemon writes the context's port events. */
	REQUEST_SEND_EVENTS,
	/* A netdev was set up or down, so the link states must be recomputed. */
	REQUEST_UPDATE_LINKS,
	/* Makes the connection an open umad file. Passes the socket for its received MADs. */
	REQUEST_OPEN_UMAD,
	/* Sets the port's IsSM bit until the connection closes. */
	REQUEST_OPEN_ISSM,
	/* Data: a struct agent_request. Reply: the agent's ID. */
	REQUEST_REGISTER_AGENT,
	/* Data: the agent's ID, in 32 bits. */
	REQUEST_UNREGISTER_AGENT,
	/* Data: the buffer that the program passed to write(). */
	REQUEST_WRITE_MAD,
	/* Data: a struct attribute_store. */
	REQUEST_STORE_ATTRIBUTE,
	/* Data: a netlink message. Reply: 0 or NETLINK_FOR_KERNEL, and netlink messages. */
	REQUEST_RTNETLINK,
	REQUEST_GENERIC_NETLINK,
	REQUEST_RDMA_NETLINK,
};

/* The result of a netlink request that must go to the host's real kernel as well, or instead. */
#define NETLINK_FOR_KERNEL 1

struct agent_request {
	uint64_t methods[2]; /* a bit for each method that the agent receives */
	uint32_t qpn;
	uint32_t oui;
	uint8_t class; /* 0 if the agent receives only responses */
	uint8_t class_version;
	uint8_t rmpp_version;
	bool user_rmpp;
};

struct request {
	enum request_type type;
	unsigned int device;
	int passed_fd; /* 0 for none */
	const void *data;
	size_t length;
	void *reply;
	size_t reply_length; /* in: the size of `reply`; out: the bytes received */
};

/* The header of each message. `code` is the type in a request, and the result in a reply. */
struct channel_header {
	int32_t code;
	uint32_t device;
};

/* `file` is the name of a socket in the lab's directory. */
int channel_address(struct sockaddr_un *address, const char *file);
int channel_listen(const char *file);
int channel_connect_to(const char *file);
/* Connect to the daemon. */
int channel_connect(void);
int channel_send(int channel, struct channel_header header, const void *data, size_t length,
		 int passed_fd);
/* Returns the data's length. `passed_fd` may be NULL; it is set to -1 if none came. */
ssize_t channel_receive(int channel, struct channel_header *header, void *data, size_t capacity,
			int *passed_fd);
/* Returns the daemon's result, or -EIO if it is gone. */
int channel_call(int channel, struct request *request);
/* Like channel_call(), but over a temporary connection. */
int channel_call_once(struct request *request);
/* Queue an asynchronous event in the format of the uverbs event file. */
int channel_post_event(int fd, uint64_t element, unsigned int type);

#endif
