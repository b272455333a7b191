/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Requests to the lab's daemon, over a SEQPACKET socket. Each has one reply. */

#ifndef IBEX_SIM_CHANNEL_H
#define IBEX_SIM_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/un.h>

/* It holds a table of 2,048 multicast records from the SA. */
#define CHANNEL_MAX_DATA (128 << 10)
/* Netlink's replies may be longer. Linux's default net.core.wmem_max allows up to 416 KiB. */
#define CHANNEL_MAX_REPLY (384 << 10)

enum request_type {
	/* Data: words, each ending in NUL. Reply: an exit status, and text. */
	REQUEST_CONTROL,
	/* Reply: an endpoint, which lives as long as the connection. */
	REQUEST_OPEN_CONTEXT,
	/* Carries the descriptor to which the context's port events go. */
	REQUEST_SEND_EVENTS,
	/* A netdev was set up or down. */
	REQUEST_UPDATE_LINKS,
	/* The connection becomes a umad file. Carries the socket to which its MADs go. */
	REQUEST_OPEN_UMAD,
	/* The connection holds the port's IsSM bit. */
	REQUEST_OPEN_ISSM,
	/* Data: a struct agent_request. Reply: the agent's number. */
	REQUEST_REGISTER_AGENT,
	/* Data: that number, in 32 bits. */
	REQUEST_UNREGISTER_AGENT,
	/* Data: what the program wrote. */
	REQUEST_WRITE_MAD,
	/* Data: a struct attribute_store. */
	REQUEST_STORE_ATTRIBUTE,
	/* Data: a netlink message. Reply: 0 or NETLINK_FOR_KERNEL, and netlink messages. */
	REQUEST_RTNETLINK,
	REQUEST_GENERIC_NETLINK,
	REQUEST_RDMA_NETLINK,
};

/* The request concerns the host's own interfaces, alone or as well. */
#define NETLINK_FOR_KERNEL 1

struct agent_request {
	uint64_t methods[2]; /* a bit for each request that it takes */
	uint32_t qpn;
	uint32_t oui;
	uint8_t class; /* 0 if it takes only responses */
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
	size_t reply_length; /* in: the room; out: what came */
};

/* What precedes the data on the socket. A reply has its result in `code`. */
struct channel_header {
	int32_t code;
	uint32_t device;
};

int channel_address(struct sockaddr_un *address);
int channel_connect(void);
int channel_send(int channel, struct channel_header header, const void *data, size_t length,
		 int passed_fd);
/* Returns the data's length. `passed_fd` may be NULL; it is set to -1 if none came. */
ssize_t channel_receive(int channel, struct channel_header *header, void *data, size_t capacity,
			int *passed_fd);
/* Returns the daemon's result, or -EIO if it is gone. */
int channel_call(int channel, struct request *request);
/* The same over a connection of its own. */
int channel_call_once(struct request *request);
/* Queue an asynchronous event in the format of the uverbs event file. */
int channel_post_event(int fd, uint64_t element, unsigned int type);

#endif
