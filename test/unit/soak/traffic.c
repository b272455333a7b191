/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Numbered packets, each of which may arrive once and must then be whole. */

#include <rte_arp.h>

#include "soak.h"

#define BURST 16
#define PAUSE_US 500
#define REMEMBERED 65536
#define PROTOCOL_EXPERIMENT 253
#define IP_START RTE_ETHER_HDR_LEN
#define LONGEST 1514
/* Neither Ethernet nor IPoIB can send frames of these lengths. */
#define TOO_SHORT 10
#define TOO_LONG 2100

/* The serial number is the sender's IP address in ARP, and straddles the addresses in IPv4. */
#define SERIAL_OFFSET (IP_START + offsetof(struct rte_arp_hdr, arp_data.arp_sip))

const struct rte_ether_addr peer_mac = {{2, 0, 0, 0, 0, 7}};

static struct side {
	pthread_t thread;
	uint64_t random;
} sides[2];
static atomic_bool running;
static uint32_t serials[ENDS];
static uint32_t arrived[ENDS][REMEMBERED];

static void
compose(struct frame *frame, uint32_t serial)
{
	/* With a sender's MAC, a port would announce each serial number after a reset. */
	static const uint8_t arp[] = {8, 6, 0, 1, 8, 0, 6, 4, 0, RTE_ARP_OP_REQUEST};
	static const uint8_t ip[] = {8, 0, RTE_IPV4_VHL_DEF, [11] = PROTOCOL_EXPERIMENT};
	uint64_t state = serial;
	const bool is_arp = random_below(&state, 8) == 0;

	frame->length =
		PADDED_LENGTH + (is_arp ? 0 : random_below(&state, LONGEST - PADDED_LENGTH));
	if (!is_arp && random_below(&state, 100) == 0)
		frame->length = serial % 2 ? TOO_SHORT : TOO_LONG;
	memset(frame->bytes, is_arp ? 0 : serial, RTE_MAX(frame->length, (uint32_t)PADDED_LENGTH));
	memcpy(frame->bytes, &peer_mac, sizeof(peer_mac));
	memcpy(frame->bytes + 2 * RTE_ETHER_ADDR_LEN, is_arp ? arp : ip,
	       is_arp ? sizeof(arp) : sizeof(ip));
	memcpy(frame->bytes + SERIAL_OFFSET, &serial, sizeof(serial));
}

static void
send_some(struct end *end, uint64_t *random)
{
	struct rte_mbuf *packets[BURST];
	uint16_t count = 1 + random_below(random, BURST), taken;
	struct frame frame;

	count = RTE_MIN((uint64_t)count, end->send_limit - end->sent);
	for (uint16_t i = 0; i < count; i++) {
		compose(&frame, ++serials[end - ends]);
		packets[i] = packet_of(&frame);
	}
	taken = rte_eth_tx_burst(end->port, random_below(random, TX_QUEUES), packets, count);
	rte_pktmbuf_free_bulk(packets + taken, count - taken);
	end->sent += taken;
}

static void
check(struct end *end, const struct rte_mbuf *packet)
{
	const uint8_t *bytes = rte_pktmbuf_mtod(packet, const uint8_t *);
	const bool is_arp =
		((const struct rte_ether_hdr *)bytes)->ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP);
	struct frame frame;
	uint32_t serial, *last;

	memcpy(&serial, bytes + SERIAL_OFFSET, sizeof(serial));
	last = &arrived[end - ends][serial % REMEMBERED];
	assert_int_not_equal(serial, *last);
	*last = serial;
	compose(&frame, serial);
	/* IPoIB rewrites ARP's addresses, and does not pad it. */
	if (!is_arp || !end->is_ipoib) {
		assert_int_equal(packet->pkt_len, frame.length);
		assert_true(memcmp(bytes + IP_START, frame.bytes + IP_START,
				   frame.length - IP_START) == 0);
	}
	end->received[is_arp ? KIND_ARP : KIND_IP]++;
}

static void
receive_some(struct end *end)
{
	struct rte_mbuf *packets[4 * BURST];
	uint16_t count = rte_eth_rx_burst(end->port, 0, packets, RTE_DIM(packets));

	for (uint16_t i = 0; i < count; i++)
		check(end, packets[i]);
	rte_pktmbuf_free_bulk(packets, count);
}

static void *
run_side(void *arg)
{
	struct side *side = arg;

	for (; running; rte_delay_us_sleep(PAUSE_US)) {
		for (struct end *end = &ends[side - sides]; end < ends + ENDS; end += 2) {
			pthread_mutex_lock(&end->burst_lock);
			if (end->bursting) {
				send_some(end, &side->random);
				if (!end->is_stalled)
					receive_some(end);
			}
			pthread_mutex_unlock(&end->burst_lock);
		}
	}
	return NULL;
}

void
traffic_allow(struct end *end, bool bursting)
{
	pthread_mutex_lock(&end->burst_lock);
	end->bursting = bursting;
	pthread_mutex_unlock(&end->burst_lock);
}

void
traffic_limit(struct end *end, uint64_t packets)
{
	pthread_mutex_lock(&end->burst_lock);
	end->send_limit = end->sent + packets;
	pthread_mutex_unlock(&end->burst_lock);
}

void
traffic_start(uint64_t seed)
{
	running = true;
	for (struct side *side = sides; side < sides + RTE_DIM(sides); side++) {
		side->random = random_below(&seed, UINT32_MAX);
		assert_int_equal(pthread_create(&side->thread, NULL, run_side, side), 0);
	}
}

void
traffic_stop(void)
{
	running = false;
	for (size_t i = 0; i < RTE_DIM(sides); i++)
		pthread_join(sides[i].thread, NULL);
}
