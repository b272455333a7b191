/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* As many telemetry clients as DPDK admits. Each reply must be JSON, and no counter may fall. */

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <jansson.h>

#include <ibmgmt_cmd.h>

#include "soak.h"

#define CLIENTS 10
#define MAX_REPLY 16384
#define MAX_REQUEST 64
#define MAX_REQUESTS 64
#define LONGEST_PAUSE_US 60000

static struct client {
	pthread_t thread;
	uint64_t random;
	int socket;
	json_t *xstats[ENDS]; /* the latest */
	unsigned int plugs[ENDS]; /* of the port that they belong to */
} clients[CLIENTS];

/* A request is "/ibex/<name>,<port><rest>". */
static struct request_form {
	const char *name;
	const char *rest;
} requests[MAX_REQUESTS] = {{"smp", ",PortInfo,1"}, {"perf", ",1,2"}};
static unsigned int request_count = 2;

static pthread_rwlock_t pause_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static atomic_bool running;
static atomic_ullong replies;

/* Returns NULL for no answer. */
static json_t *
ask(const struct client *client, const char *request)
{
	char command[MAX_REQUEST], text[MAX_REPLY];
	json_t *whole, *reply;
	ssize_t length;

	assert_int_equal(write(client->socket, request, strlen(request)), strlen(request));
	length = read(client->socket, text, sizeof(text));
	assert_true(length > 0);
	snprintf(command, sizeof(command), "%.*s", (int)strcspn(request, ","), request);
	whole = json_loadb(text, length, JSON_DECODE_INT_AS_REAL, NULL);
	reply = json_object_get(whole, command);
	if (reply == NULL)
		fail_msg("%s gets %.*s", request, (int)length, text);
	reply = json_object_size(reply) > 0 ? json_incref(reply) : NULL;
	json_decref(whole);
	replies++;
	return reply;
}

static void
ask_for_answer(const struct client *client, const char *request)
{
	json_t *reply = ask(client, request);

	if (reply == NULL)
		fail_msg("%s gets no answer", request);
	json_decref(reply);
}

/* ethdev gives no answer for a port that is not there. */
static void
ask_ethdev(const struct client *client, uint64_t *random)
{
	static const char *const endpoints[] = {"stats", "link_status", "info", "module_eeprom"};
	char request[MAX_REQUEST];

	snprintf(request, sizeof(request), "/ethdev/%s,%u",
		 endpoints[random_below(random, RTE_DIM(endpoints))], random_below(random, ENDS));
	json_decref(ask(client, request));
}

/* Name the port by its device, or by a port ID that may be unused at the moment. */
static void
ask_ibex(const struct client *client, const struct request_form *form, unsigned int end,
	 bool by_number)
{
	char request[MAX_REQUEST];

	snprintf(request, sizeof(request), "/ibex/%s,%s%u%s", form->name, by_number ? "" : "mlx5_",
		 end, form->rest);
	ask_for_answer(client, request);
}

/* A queue's own counters start anew with the queue. */
static void
compare_xstats(struct client *client, struct end *end)
{
	json_t **before = &client->xstats[end - ends], *now, *value;
	const unsigned int plugs = end->plugs;
	char request[MAX_REQUEST];
	const char *name;

	snprintf(request, sizeof(request), "/ethdev/xstats,%u", end->port);
	now = ask(client, request);
	/* During a replug, the port ID may have been unused, or have belonged to the new port. */
	if (plugs % 2 != 0 || end->plugs != plugs) {
		json_decref(now);
		return;
	}
	if (now == NULL)
		fail_msg("%s gets no answer", request);
	if (client->plugs[end - ends] != plugs)
		json_object_clear(*before);
	client->plugs[end - ends] = plugs;

	json_object_foreach(*before, name, value)
	{
		const json_t *later = json_object_get(now, name);

		if (strstr(name, "x_q0_") != NULL || strstr(name, "x_q1_") != NULL)
			continue;
		if (later == NULL || json_real_value(later) < json_real_value(value))
			fail_msg("%s of %s went from %.0f to %.0f", name, end->device,
				 json_real_value(value), json_real_value(later));
	}
	json_decref(*before);
	*before = now;
}

static void *
run_client(void *arg)
{
	struct client *client = arg;
	uint64_t *random = &client->random;

	for (; running; rte_delay_us_sleep(random_below(random, LONGEST_PAUSE_US))) {
		const unsigned int end = random_below(random, ENDS);
		const unsigned int choice = random_below(random, 3 * request_count);

		pthread_rwlock_rdlock(&pause_lock);
		if (choice < 2 * request_count)
			ask_ibex(client, &requests[choice / 2], end, choice % 2);
		else if (random_below(random, 8) == 0)
			ask_for_answer(client, "/ibex/devices");
		else if (random_below(random, 4) == 0)
			ask_ethdev(client, random);
		else
			compare_xstats(client, &ends[end]);
		pthread_rwlock_unlock(&pause_lock);
	}
	return NULL;
}

/* DPDK turns a client away until it has noticed that another has left. */
static bool
try_connect(struct client *client)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	char greeting[MAX_REPLY];

	snprintf(address.sun_path, sizeof(address.sun_path), "%s/dpdk_telemetry.v2",
		 rte_eal_get_runtime_dir());
	client->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	assert_int_equal(connect(client->socket, (void *)&address, sizeof(address)), 0);
	if (read(client->socket, greeting, sizeof(greeting)) > 0)
		return true;
	close(client->socket);
	return false;
}

void
clients_pause(void)
{
	pthread_rwlock_wrlock(&pause_lock);
	for (unsigned int end = 0; end < ENDS; end++) {
		for (unsigned int i = 0; i < request_count; i++)
			ask_ibex(clients, &requests[i], end, false);
		for (unsigned int i = 0; i < CLIENTS; i++)
			compare_xstats(&clients[i], &ends[end]);
	}
	/* The library keeps the replies that a connection may page through, until it ends. */
	for (struct client *client = clients; client < clients + CLIENTS; client++) {
		close(client->socket);
		WAIT_UNTIL(try_connect(client));
	}
}

void
clients_resume(void)
{
	pthread_rwlock_unlock(&pause_lock);
}

void
clients_start(uint64_t seed)
{
	for (const struct ibmgmt_cmd *cmd = NULL; (cmd = ibmgmt_cmd_next(cmd)) != NULL;)
		if (!cmd->writes && cmd->scope != IBMGMT_SCOPE_HOST && cmd->min_arguments == 0)
			requests[request_count++] = (struct request_form){cmd->endpoint, ""};
	running = true;
	for (struct client *client = clients; client < clients + CLIENTS; client++) {
		client->random = random_below(&seed, UINT32_MAX);
		assert_true(try_connect(client));
		assert_int_equal(pthread_create(&client->thread, NULL, run_client, client), 0);
	}
}

uint64_t
clients_stop(void)
{
	running = false;
	for (struct client *client = clients; client < clients + CLIENTS; client++) {
		pthread_join(client->thread, NULL);
		close(client->socket);
		for (unsigned int end = 0; end < ENDS; end++)
			json_decref(client->xstats[end]);
	}
	return replies;
}
