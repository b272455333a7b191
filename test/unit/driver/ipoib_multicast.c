/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Multicast helpers of the IPoIB tests. */

#include <stdlib.h>

#include <ibmgmt_sa.h>

#include "ipoib_multicast.h"

const uint8_t group_ip[4] = {239, 129, 2, 3};
const struct rte_ether_addr group_mac = {{0x01, 0x00, 0x5e, 1, 2, 3}};

static unsigned int
count_fields(const char *command, const char *name, const char *text)
{
	FILE *pipe = popen(command, "re");
	unsigned int count = 0;
	char line[256];

	while (fgets(line, sizeof(line), pipe) != NULL)
		count += strstr(line, name) != NULL && strstr(line, text) != NULL;
	assert_int_equal(pclose(pipe), 0);
	return count;
}

unsigned int
sa_groups(const char *text)
{
	return count_fields("saquery -C mlx5_4 -g", "MGID", text);
}

unsigned int
sa_non_members(void)
{
	return count_fields("saquery -C mlx5_4 --smkey 1 MCMR", "JoinState", "0x2");
}

unsigned int
sa_states(void)
{
	FILE *pipe = popen("saquery -C mlx5_4 --smkey 1 MCMR --mgid " GROUP_MGID
			   " --gid fe80::2:c903:1b:e002",
			   "re");
	unsigned int states = 0;
	char line[256];

	while (fgets(line, sizeof(line), pipe) != NULL)
		if (strstr(line, "JoinState") != NULL)
			states = strtoul(strstr(line, "0x"), NULL, 16);
	assert_int_equal(pclose(pipe), 0);
	return states;
}

/* The MGIDs count up from `first` in their last two bytes. */
static void
request_memberships(const char *device, bool join, uint8_t states,
		    const struct rte_ibmgmt_gid *first, unsigned int count)
{
	struct ibmgmt_group group = {
		.mgid = *first,
		.qkey = 0x0b1b,
		.pkey = 0xffff,
		.mtu = 2048,
		.rate = IBV_RATE_10_GBPS,
		.join_state = states,
	};
	struct ibmgmt_sa_client *client;
	struct ibmgmt_sa_result result;
	struct rte_ibmgmt_port *port;

	assert_int_equal(rte_ibmgmt_port_open(device, 1, &port, NULL), 0);
	assert_true(rte_ibmgmt_gid_table(port, &group.port_gid, 1) > 0);
	assert_int_equal(ibmgmt_sa_open(port, NULL, NULL, &client, NULL), 0);
	for (unsigned int i = 0; i < count; i++) {
		assert_int_equal(join ? ibmgmt_sa_join(client, &group, true, 0, NULL) :
					ibmgmt_sa_leave(client, &group, 0, NULL),
				 0);
		assert_true(ibmgmt_sa_drain(client, 60000));
		assert_true(ibmgmt_sa_collect(client, &result));
		assert_int_equal(result.result, 0);
		group.mgid.raw[14] += ++group.mgid.raw[15] == 0;
	}
	ibmgmt_sa_close(client);
	rte_ibmgmt_port_close(port);
}

void
as_another_program(bool join, uint8_t states)
{
	static const struct rte_ibmgmt_gid mgid = {
		{0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [12] = 15, 129, 2, 3}};

	request_memberships("mlx5_2", join, states, &mgid, 1);
}

void
create_groups(const struct rte_ibmgmt_gid *first, unsigned int count)
{
	request_memberships("mlx5_4", true, IBMGMT_JOIN_FULL, first, count);
}

void
await_joined(uint16_t port, unsigned int count)
{
	/* The port always joins broadcast, all hosts and all nodes. */
	WAIT_UNTIL(count_of(command_output("groups", port), "joined") == 3 + count);
}

/* OpenSM programs the switch some time after a join, so the first packets may be lost. */
void
assert_multicast_arrives(uint16_t from, uint16_t to, const struct frame *frame)
{
	struct rte_mbuf *packet = NULL;
	const uint8_t *bytes;

	WAIT_UNTIL((transmit(from, 0, packet_of(frame)), rte_eth_rx_burst(to, 0, &packet, 1) == 1));
	bytes = rte_pktmbuf_mtod(packet, const uint8_t *);
	assert_int_equal(packet->pkt_len, frame->length);
	assert_memory_equal(bytes, frame->bytes, RTE_ETHER_ADDR_LEN);
	assert_memory_equal(bytes + 12, frame->bytes + 12, frame->length - 12);
	rte_pktmbuf_free(packet);
}

void
frame_for_group(struct frame *frame, const uint8_t *ip)
{
	start_frame(frame, &group_mac, &own_mac, TYPE_IPV4);
	put_udp(frame, ip, 60, 0);
}
