/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A small appliance. It forwards between two ports, prints the events of an adapter's port, and
 * gives that port an alias GUID.
 *
 * usage: ibex-appliance EAL_OPTION... -- INFINIBAND_DEVICE GUID
 */

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include <rte_errno.h>
#include <rte_ethdev.h>

#include <rte_ibmgmt.h>
#include <rte_ibmgmt_guid.h>

#define PORTS 2
#define BURST_SIZE 32
#define MBUFS 8191
#define MBUF_CACHE 256
#define ALIAS_INDEX 1
#define ALIAS_TIMEOUT_MS 5000

static volatile sig_atomic_t stopping;

static void
on_signal(int number __rte_unused)
{
	stopping = 1;
}

/* The library calls this on one of its own threads, so the forwarding is not interrupted. */
static void
on_event(struct rte_ibmgmt_port *port, const struct rte_ibmgmt_event *event, void *arg __rte_unused)
{
	const char *name = rte_ibmgmt_port_info(port)->name;

	if (event->type == RTE_IBMGMT_EVENT_PORT_UP)
		printf("%s is up\n", name);
	else if (event->type == RTE_IBMGMT_EVENT_PORT_DOWN)
		printf("%s is down\n", name);
	else if (event->type == RTE_IBMGMT_EVENT_LID_CHANGE)
		printf("%s has LID %" PRIu64 "\n", name, event->new_value);
}

/* The library asks for the alias again whenever the subnet manager forgets it. */
static int
set_alias(struct rte_ibmgmt_port *port, uint64_t guid, struct rte_ibmgmt_error *error)
{
	const struct rte_ibmgmt_guid_wish wish = {
		.index = ALIAS_INDEX, .origin = RTE_IBMGMT_GUID_ADMIN, .guid = guid};
	struct rte_ibmgmt_guid_entry table[ALIAS_INDEX + 1] = {0};
	int ret = rte_ibmgmt_guid_set(port, &wish, 1, error);

	if (ret < 0)
		return ret;
	if (rte_ibmgmt_guid_wait(port, ALIAS_TIMEOUT_MS, error) < 0)
		printf("%s\n", error->message);
	ret = rte_ibmgmt_guid_table(port, table, RTE_DIM(table), error);
	if (ret < 0)
		return ret;
	printf("The alias 0x%016" PRIx64 " is %s\n", guid,
	       table[ALIAS_INDEX].state == RTE_IBMGMT_GUID_ASSIGNED ? "assigned" :
								      "not assigned yet");
	return 0;
}

/* Nothing here is specific to ibex or to the link type. The driver logs the cause of an error. */
static int
start_port(uint16_t port, struct rte_mempool *pool)
{
	const struct rte_eth_conf conf = {0};

	return rte_eth_dev_configure(port, 1, 1, &conf)				       ?:
		       rte_eth_rx_queue_setup(port, 0, 0, rte_socket_id(), NULL, pool) ?:
		       rte_eth_tx_queue_setup(port, 0, 0, rte_socket_id(), NULL)       ?:
		       rte_eth_promiscuous_enable(port)				       ?:
		       rte_eth_dev_start(port);
}

static uint16_t
forward_burst(uint16_t from, uint16_t to)
{
	struct rte_mbuf *packets[BURST_SIZE];
	uint16_t received = rte_eth_rx_burst(from, 0, packets, BURST_SIZE);
	uint16_t sent = received > 0 ? rte_eth_tx_burst(to, 0, packets, received) : 0;

	rte_pktmbuf_free_bulk(&packets[sent], received - sent);
	return sent;
}

static int
forward(void)
{
	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		"packets", MBUFS, MBUF_CACHE, 0, RTE_MBUF_DEFAULT_BUF_SIZE, rte_socket_id());
	int ret = pool != NULL ? 0 : -rte_errno;
	uint64_t forwarded = 0;

	for (uint16_t port = 0; port < PORTS && ret == 0; port++)
		ret = start_port(port, pool);
	if (ret == 0)
		puts("Forwarding");
	else
		fprintf(stderr, "cannot start the ports: %s\n", rte_strerror(-ret));
	while (ret == 0 && !stopping)
		forwarded += forward_burst(0, 1) + forward_burst(1, 0);
	printf("Forwarded %" PRIu64 " packets\n", forwarded);

	for (uint16_t port = 0; port < PORTS; port++) {
		rte_eth_dev_stop(port);
		rte_eth_dev_close(port);
	}
	rte_mempool_free(pool);
	return ret;
}

static int
run(const char *device, uint64_t guid)
{
	struct rte_ibmgmt_port *port = NULL;
	struct rte_ibmgmt_error error = {"no memory for a subscription"};
	int ret = rte_ibmgmt_port_open(device, 0, &port, &error)	   ?:
			  rte_ibmgmt_event_subscribe(port, on_event, NULL) ?:
			  set_alias(port, guid, &error);

	if (ret == 0)
		ret = forward();
	else
		fprintf(stderr, "%s\n", error.message);
	if (port != NULL)
		rte_ibmgmt_event_unsubscribe(port, on_event, NULL);
	rte_ibmgmt_port_close(port);
	return ret;
}

int
main(int argc, char **argv)
{
	int used = rte_eal_init(argc, argv);
	struct rte_ibmgmt_error error;
	uint64_t guid = 0;
	int ret = -EINVAL;

	if (used < 0)
		return EXIT_FAILURE;
	setlinebuf(stdout);
	signal(SIGINT, on_signal);
	signal(SIGTERM, on_signal);
	if (argc - used == 3 && rte_ibmgmt_guid_parse(argv[used + 2], &guid, &error) != 0)
		fprintf(stderr, "%s\n", error.message);
	if (guid != 0 && rte_eth_dev_count_avail() == PORTS)
		ret = run(argv[used + 1], guid);
	else
		fputs("usage: ibex-appliance EAL_OPTION... -- INFINIBAND_DEVICE GUID\n"
		      "The EAL options give two ports. The GUID is in hexadecimal, such as 0x0200000000000001.\n",
		      stderr);
	rte_eal_cleanup();
	return ret == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
