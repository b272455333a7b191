/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Connections over one stream, at either end. A connection sends its next message only when the far
 * end has passed the last one on, so one that is not read holds up no other.
 */

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "guest/guest.h"

/* Each end numbers the connections that it accepts, in a half of its own. */
#define MAX_CONNECTIONS 512
#define MAX_MESSAGE_BYTES (sizeof(struct channel_header) + CHANNEL_MAX_DATA)

enum frame_kind {
	FRAME_OPEN,
	FRAME_MESSAGE,
	FRAME_PASSED_ON,
	FRAME_CLOSE,
};

struct frame_header {
	uint16_t kind;
	uint16_t connection;
	uint32_t length;
};

/* A number is free again when both ends have closed. */
struct connection {
	bool is_open_here;
	bool is_open_there;
	bool awaits_far_end;
	int fd;
	void *held; /* a message from the far end that the socket has no room for yet */
	size_t held_bytes;
};

static struct connection connections[MAX_CONNECTIONS];
static struct {
	char *bytes;
	size_t length;
} outgoing;
static bool out_of_memory;

static void
send_frame(enum frame_kind kind, const struct connection *connection, const void *data,
	   size_t length)
{
	const struct frame_header header = {kind, connection - connections, length};
	char *grown = realloc(outgoing.bytes, outgoing.length + sizeof(header) + length);

	if (grown == NULL) {
		out_of_memory = true;
		return;
	}
	memcpy(mempcpy(grown + outgoing.length, &header, sizeof(header)), data, length);
	outgoing.bytes = grown;
	outgoing.length += sizeof(header) + length;
}

static void
drop_held(struct connection *connection)
{
	free(connection->held);
	connection->held = NULL;
}

static void
close_here(struct connection *connection)
{
	if (!connection->is_open_here)
		return;
	if (connection->fd >= 0)
		close(connection->fd);
	drop_held(connection);
	connection->is_open_here = false;
	send_frame(FRAME_CLOSE, connection, "", 0);
}

/* A message for a peer that has gone is dropped. What that peer sent last must still be read. */
static void
pass_on(struct connection *connection)
{
	if (send(connection->fd, connection->held, connection->held_bytes,
		 MSG_DONTWAIT | MSG_NOSIGNAL) < 0 &&
	    errno == EAGAIN)
		return;
	drop_held(connection);
	send_frame(FRAME_PASSED_ON, connection, "", 0);
	if (!connection->is_open_there)
		close_here(connection);
}

static void
take_frame(const struct tunnel_end *end, const struct frame_header *header, const void *data)
{
	struct connection *connection = &connections[header->connection % MAX_CONNECTIONS];

	if (header->kind == FRAME_OPEN) {
		*connection = (struct connection){true, true, .fd = end->connect()};
		if (connection->fd < 0)
			close_here(connection);
	} else if (header->kind == FRAME_CLOSE) {
		connection->is_open_there = false;
		if (connection->held == NULL)
			close_here(connection);
	} else if (header->kind == FRAME_PASSED_ON) {
		connection->awaits_far_end = false;
	} else if (connection->is_open_here) {
		connection->held = malloc(header->length);
		out_of_memory |= connection->held == NULL;
		if (connection->held == NULL)
			return;
		memcpy(connection->held, data, header->length);
		connection->held_bytes = header->length;
		pass_on(connection);
	}
}

static bool
read_port(const struct tunnel_end *end)
{
	static char incoming[sizeof(struct frame_header) + MAX_MESSAGE_BYTES];
	static size_t length;
	const ssize_t count = read(end->port, incoming + length, sizeof(incoming) - length);
	struct frame_header header;

	if (count <= 0)
		return count < 0 && errno == EAGAIN;
	for (length += count; length >= sizeof(header);) {
		memcpy(&header, incoming, sizeof(header));
		if (length < sizeof(header) + header.length)
			break;
		take_frame(end, &header, incoming + sizeof(header));
		length -= sizeof(header) + header.length;
		memmove(incoming, incoming + sizeof(header) + header.length, length);
	}
	return true;
}

static void
write_port(int port)
{
	const ssize_t count = write(port, outgoing.bytes, outgoing.length);

	if (count <= 0)
		return;
	outgoing.length -= count;
	memmove(outgoing.bytes, outgoing.bytes + count, outgoing.length);
}

static void
accept_connection(const struct tunnel_end *end)
{
	const int fd = accept4(end->listener, NULL, NULL, SOCK_CLOEXEC);

	for (unsigned int i = end->is_guest; fd >= 0 && i < MAX_CONNECTIONS; i += 2) {
		if (connections[i].is_open_here || connections[i].is_open_there)
			continue;
		connections[i] = (struct connection){true, true, .fd = fd};
		send_frame(FRAME_OPEN, &connections[i], "", 0);
		return;
	}
	if (fd >= 0) {
		lab_report(NULL, "a guest takes %d commands at once", MAX_CONNECTIONS / 2);
		close(fd);
	}
}

/* A peer that left messages unread resets the connection, which Linux reports once, out of turn. */
static void
serve_connection(struct connection *connection, short events)
{
	static char message[MAX_MESSAGE_BYTES];
	ssize_t length;

	if (connection->held != NULL)
		pass_on(connection);
	if (!connection->is_open_here || connection->awaits_far_end || events == POLLOUT)
		return;
	length = recv(connection->fd, message, sizeof(message), MSG_DONTWAIT);
	if (length > 0) {
		send_frame(FRAME_MESSAGE, connection, message, length);
		connection->awaits_far_end = true;
	} else if (length == 0 || (errno != EAGAIN && errno != ECONNRESET)) {
		close_here(connection);
	}
}

void
tunnel_run(const struct tunnel_end *end)
{
	enum {
		PORT,
		LISTENER,
		OTHER,
		FIRST_CONNECTION
	};
	struct pollfd watched[FIRST_CONNECTION + MAX_CONNECTIONS] = {
		[LISTENER] = {end->listener, POLLIN, 0}, [OTHER] = {end->other_fd, POLLIN, 0}};
	struct connection *polled[ARRAY_SIZE(watched)];

	fcntl(end->port, F_SETFL, O_NONBLOCK);
	while (!out_of_memory) {
		unsigned int count = FIRST_CONNECTION;

		if (outgoing.length > 0)
			write_port(end->port);
		watched[PORT] =
			(struct pollfd){end->port, POLLIN | (outgoing.length > 0 ? POLLOUT : 0), 0};
		for (struct connection *each = connections; each < connections + MAX_CONNECTIONS;
		     each++) {
			const short events = (each->awaits_far_end ? 0 : POLLIN) |
					     (each->held != NULL ? POLLOUT : 0);

			if (each->is_open_here && events != 0) {
				polled[count] = each;
				watched[count++] = (struct pollfd){each->fd, events, 0};
			}
		}
		if (TEMP_FAILURE_RETRY(poll(watched, count, -1)) < 0)
			return;
		for (unsigned int i = FIRST_CONNECTION; i < count; i++)
			if (watched[i].revents != 0)
				serve_connection(polled[i], watched[i].revents);
		if ((watched[PORT].revents & ~POLLOUT) != 0 && !read_port(end))
			return;
		if (watched[LISTENER].revents != 0)
			accept_connection(end);
		if (watched[OTHER].revents != 0)
			end->serve(end->other_fd);
	}
}
