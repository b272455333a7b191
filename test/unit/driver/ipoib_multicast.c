/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Multicast helpers of the IPoIB tests. */

#include "ipoib_multicast.h"

const uint8_t group_ip[4] = {239, 129, 2, 3};
const struct rte_ether_addr group_mac = {{0x01, 0x00, 0x5e, 1, 2, 3}};

unsigned int
sa_groups(const char *text)
{
	FILE *pipe = popen("saquery -C mlx5_4 -g", "re");
	unsigned int count = 0;
	char line[256];

	while (fgets(line, sizeof(line), pipe) != NULL)
		count += strstr(line, "MGID") != NULL && strstr(line, text) != NULL;
	assert_int_equal(pclose(pipe), 0);
	return count;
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
