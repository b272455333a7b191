/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * DPDK serves each telemetry connection on a thread of its own (socket_listener() in
 * lib/telemetry/telemetry.c), so what a thread keeps belongs to one client, and ends with it.
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/connection.h"

#define MAX_KEPT 16
#define ARGUMENTS_SIZE 256
/* A client that pauses for longer gets fresh values in place of the next page of the old ones. */
#define MAX_PAUSE_NS (10000 * NS_PER_MS)

struct kept_reply {
	const struct ibmgmt_query *query;
	char arguments[ARGUMENTS_SIZE];
	struct ibmgmt_value *reply;
	unsigned int page; /* the last that was sent */
	uint64_t time; /* of that page */
};

struct connection {
	unsigned int count;
	struct kept_reply kept[MAX_KEPT]; /* the oldest first */
};

static pthread_key_t connection_key;
static bool has_key;

static void
forget(struct connection *connection, unsigned int index)
{
	struct kept_reply *kept = &connection->kept[index];

	ibmgmt_value_destroy(kept->reply);
	memmove(kept, kept + 1, (--connection->count - index) * sizeof(*kept));
}

static void
end_connection(void *arg)
{
	struct connection *connection = arg;

	while (connection->count > 0)
		forget(connection, connection->count - 1);
	free(connection);
}

RTE_INIT(create_connection_key)
{
	has_key = pthread_key_create(&connection_key, end_connection) == 0;
}

/* A client's thread may outlive this library, when EAL unloads it with a plugin. */
RTE_FINI(delete_connection_key)
{
	if (has_key)
		pthread_key_delete(connection_key);
}

static void
join_arguments(const struct ibmgmt_request *request, char text[ARGUMENTS_SIZE])
{
	size_t length = 0;

	text[0] = '\0';
	for (unsigned int i = 0; i < request->argc && length < ARGUMENTS_SIZE; i++)
		length += snprintf(&text[length], ARGUMENTS_SIZE - length, "%s,", request->argv[i]);
}

void
ibmgmt_connection_keep(const struct ibmgmt_query *query, const struct ibmgmt_request *request,
		       struct ibmgmt_value *reply)
{
	struct connection *connection = has_key ? pthread_getspecific(connection_key) : NULL;
	struct kept_reply *kept;

	if (connection == NULL) {
		connection = has_key ? calloc(1, sizeof(*connection)) : NULL;
		if (connection == NULL || pthread_setspecific(connection_key, connection) != 0) {
			free(connection);
			ibmgmt_value_destroy(reply);
			return;
		}
	}
	if (connection->count == MAX_KEPT)
		forget(connection, 0);
	kept = &connection->kept[connection->count++];
	*kept = (struct kept_reply){.query = query, .reply = reply, .time = ibmgmt_now()};
	join_arguments(request, kept->arguments);
}

/* A sweep's pages carry its number and never change, so they may be read late and in any order. */
static bool
continues(const struct kept_reply *kept, unsigned int page)
{
	if (kept->query->page_argument)
		return page > 0;
	return page > kept->page && ibmgmt_now() - kept->time < MAX_PAUSE_NS;
}

const struct ibmgmt_value *
ibmgmt_connection_resume(const struct ibmgmt_query *query, const struct ibmgmt_request *request)
{
	struct connection *connection = has_key ? pthread_getspecific(connection_key) : NULL;
	char arguments[ARGUMENTS_SIZE];
	size_t length;

	if (connection == NULL)
		return NULL;
	join_arguments(request, arguments);
	length = query->page_argument && request->argc == 1 ? strlen(arguments) : ARGUMENTS_SIZE;
	for (unsigned int i = connection->count; i-- > 0;) {
		struct kept_reply *kept = &connection->kept[i];

		if (kept->query != query || strncasecmp(kept->arguments, arguments, length) != 0)
			continue;
		if (continues(kept, request->page)) {
			kept->page = request->page;
			kept->time = ibmgmt_now();
			return kept->reply;
		}
		forget(connection, i);
	}
	return NULL;
}
