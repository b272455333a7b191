/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A shell for the library calls that no testpmd command reaches, which the system tests use. The
 * arguments are EAL's. It reads one command a line, and prints "Name: value" lines and then a
 * prompt. Each command takes a port first. The read-only commands of the library's table are there
 * too, under their telemetry names.
 */

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <infiniband/umad_sa.h>

#include <rte_eal.h>
#include <rte_string_fns.h>

#include <ibmgmt_cmd.h>
#include <ibmgmt_sa.h>
#include <rte_ibmgmt_mad.h>

#define DEADLINE_MS 60000
#define MAX_WORDS 8

static struct rte_ibmgmt_error error;
static struct ibmgmt_sa_client *client;
/* The latest group that was joined: its parameters serve to create others. */
static struct ibmgmt_group pattern;

static unsigned long
number(const char *text)
{
	return text != NULL ? strtoul(text, NULL, 0) : 0;
}

static struct rte_ibmgmt_gid
gid_of(const char *text)
{
	struct rte_ibmgmt_gid gid = {0};

	inet_pton(AF_INET6, text, gid.raw);
	return gid;
}

static struct rte_ibmgmt_gid
own_gid(struct rte_ibmgmt_port *port)
{
	struct rte_ibmgmt_gid gid = {0};

	rte_ibmgmt_gid_table(port, &gid, 1);
	return gid;
}

/* `started` is what the request returned. */
static int
collect(int started, struct ibmgmt_sa_result *result)
{
	if (started != 0)
		return started;
	if (!ibmgmt_sa_drain(client, DEADLINE_MS) || !ibmgmt_sa_collect(client, result))
		return -ENOMSG;
	error = result->error;
	return result->result;
}

/* The words are a GID or a LID, and a P_Key. */
static int
find_path(struct rte_ibmgmt_port *port, char **words)
{
	const struct ibmgmt_path wanted = {.sgid = own_gid(port),
					   .dgid = gid_of(words[0]),
					   .dlid = number(words[0]),
					   .pkey = number(words[1])};
	struct ibmgmt_sa_result result;
	const struct ibmgmt_path *path = &result.path;
	char gid[INET6_ADDRSTRLEN];
	int ret = collect(ibmgmt_sa_path(client, &wanted, 0, &error), &result);

	if (ret == 0)
		printf("dgid: %s\ndlid: %u\nslid: %u\npkey: %u\nsl: %u\nmtu: %u\nrate: %u\n",
		       inet_ntop(AF_INET6, &path->dgid, gid, sizeof(gid)), path->dlid, path->slid,
		       path->pkey, path->sl, path->mtu, path->rate);
	return ret;
}

/* The words are an MGID and a JoinState. */
static struct ibmgmt_group
group_of(struct rte_ibmgmt_port *port, char **words)
{
	struct ibmgmt_group group = pattern;

	group.mgid = gid_of(words[0]);
	group.port_gid = own_gid(port);
	group.pkey = group.mgid.raw[4] << 8 | group.mgid.raw[5];
	group.join_state = number(words[1]);
	return group;
}

/* A third word makes it create the group. */
static int
join(struct rte_ibmgmt_port *port, char **words)
{
	const struct ibmgmt_group group = group_of(port, words);
	struct ibmgmt_sa_result result;
	int ret = collect(ibmgmt_sa_join(client, &group, words[2] != NULL, 0, &error), &result);

	if (ret != 0)
		return ret;
	pattern = result.group;
	printf("qkey: %u\nmlid: %u\nmtu: %u\nrate: %u\nSL: %u\nJoinState: %u\n", pattern.qkey,
	       pattern.mlid, pattern.mtu, pattern.rate, pattern.sl, pattern.join_state);
	return 0;
}

static int
leave(struct rte_ibmgmt_port *port, char **words)
{
	const struct ibmgmt_group group = group_of(port, words);
	struct ibmgmt_sa_result result;

	return collect(ibmgmt_sa_leave(client, &group, 0, &error), &result);
}

static int
member(struct rte_ibmgmt_port *port, char **words)
{
	const struct ibmgmt_group group = group_of(port, words);
	struct ibmgmt_sa_result result;

	return collect(ibmgmt_sa_member(client, &group, 0, &error), &result);
}

/* Create as many groups as the third word says, all at once, and then leave them. */
static int
churn(struct rte_ibmgmt_port *port, char **words)
{
	struct ibmgmt_group group = group_of(port, words);
	struct ibmgmt_sa_result result;
	unsigned int matched = 0;

	for (int leaving = 0; leaving < 2; leaving++) {
		for (unsigned int i = 0; i < number(words[2]); i++) {
			int ret;

			group.mgid.raw[15] = i;
			ret = leaving ? ibmgmt_sa_leave(client, &group, i, &error) :
					ibmgmt_sa_join(client, &group, true, i, &error);
			if (ret != 0)
				return ret;
		}
		while (collect(0, &result) == 0)
			matched += result.tag == result.group.mgid.raw[15];
	}
	printf("Matched: %u\n", matched);
	return 0;
}

/* Start as many joins as the third word says, and cancel them. */
static int
abandon(struct rte_ibmgmt_port *port, char **words)
{
	const struct ibmgmt_group group = group_of(port, words);
	struct ibmgmt_sa_result result;
	int ret = 0;

	for (unsigned int i = 0; i < number(words[2]) && ret == 0; i++)
		ret = ibmgmt_sa_join(client, &group, false, i, &error);
	ibmgmt_sa_cancel(client);
	printf("Results: %d\n", ibmgmt_sa_collect(client, &result));
	return ret;
}

/* Print the SA's whole table of an attribute. */
static int
get_table(struct rte_ibmgmt_port *port, char **words)
{
	const struct rte_ibmgmt_mad_request request = {.mgmt_class = UMAD_CLASS_SUBN_ADM,
						       .method = UMAD_SA_METHOD_GET_TABLE,
						       .attribute = number(words[0])};
	static uint8_t data[1 << 16];
	const int size = rte_ibmgmt_mad_call(port, &request, data, sizeof(data), &error);

	printf("Data: ");
	for (int i = 0; i < size && i < (int)sizeof(data); i++)
		printf("%02x", data[i]);
	printf("\n");
	return RTE_MIN(size, 0);
}

/* The word is the start of a MAD, in hexadecimal. */
static int
process(struct rte_ibmgmt_port *port, char **words)
{
	uint8_t mad[RTE_IBMGMT_MAD_SIZE] = {0};
	int verdict;

	for (size_t i = 0; i < sizeof(mad) && 2 * i < strlen(words[0]); i++)
		mad[i] = strtoul((char[]){words[0][2 * i], words[0][2 * i + 1], '\0'}, NULL, 16);
	verdict = rte_ibmgmt_mad_process(port, 1, mad, mad, &error);
	printf("Verdict: %d\nMad: ", verdict);
	for (size_t i = 0; i < sizeof(mad); i++)
		printf("%02x", mad[i]);
	printf("\n");
	return RTE_MIN(verdict, 0);
}

static int
find_pkey(struct rte_ibmgmt_port *port, char **words)
{
	uint16_t found = 0;
	const int index = rte_ibmgmt_pkey_find(port, number(words[0]), &found, &error);

	printf("Index: %d\nPKey: %u\n", index, found);
	return RTE_MIN(index, 0);
}

static void
print_event(struct rte_ibmgmt_port *port __rte_unused, const struct rte_ibmgmt_event *event,
	    void *arg __rte_unused)
{
	printf("event %d from %" PRIu64 " to %" PRIu64 "\n", event->type, event->old_value,
	       event->new_value);
}

static int
subscribe(struct rte_ibmgmt_port *port, char **words __rte_unused)
{
	return rte_ibmgmt_event_subscribe(port, print_event, NULL);
}

static int
unsubscribe(struct rte_ibmgmt_port *port, char **words __rte_unused)
{
	return rte_ibmgmt_event_unsubscribe(port, print_event, NULL);
}

static const struct command {
	const char *name;
	bool needs_sa;
	int (*run)(struct rte_ibmgmt_port *port, char **words);
} commands[] = {
	{"path", true, find_path},
	{"join", true, join},
	{"leave", true, leave},
	{"member", true, member},
	{"churn", true, churn},
	{"abandon", true, abandon},
	{"table", false, get_table},
	{"process", false, process},
	{"pkey", false, find_pkey},
	{"subscribe", false, subscribe},
	{"unsubscribe", false, unsubscribe},
};

static int
run_command(const struct command *command, char **words)
{
	struct rte_ibmgmt_port *port;
	int ret = ibmgmt_port_open_named(words[0], &port, &error);

	if (ret != 0)
		return ret;
	client = NULL;
	if (command->needs_sa)
		ret = ibmgmt_sa_open(port, NULL, NULL, &client, &error);
	if (ret == 0)
		ret = command->run(port, words + 1);
	ibmgmt_sa_close(client);
	rte_ibmgmt_port_close(port);
	return ret;
}

static int
run_line(char *line)
{
	char *words[MAX_WORDS + 1] = {NULL};
	const int count = rte_strsplit(line, strcspn(line, "\n"), words, MAX_WORDS, ' ');
	const struct ibmgmt_cmd *cmd = count > 0 ? ibmgmt_cmd_find_endpoint(words[0]) : NULL;

	error.message[0] = '\0';
	for (size_t i = 0; count > 1 && i < RTE_DIM(commands); i++)
		if (strcmp(commands[i].name, words[0]) == 0)
			return run_command(&commands[i], words + 1);
	return cmd != NULL ? ibmgmt_cmd_print(cmd, count - 1, words + 1, stdout, &error) : -ENOSYS;
}

int
main(int argc, char **argv)
{
	char line[1024];

	if (rte_eal_init(argc, argv) < 0)
		return 1;
	while (printf("shell> ") > 0 && fflush(stdout) == 0 &&
	       fgets(line, sizeof(line), stdin) != NULL) {
		int ret;

		line[strcspn(line, "\n")] = '\0';
		if (strcmp(line, "quit") == 0)
			break;
		ret = run_line(line);
		if (ret != 0)
			printf("error: %s: %s\n", strerrorname_np(-ret), error.message);
	}
	return rte_eal_cleanup();
}
