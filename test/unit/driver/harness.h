/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the driver's tests share. They run under `ibex-sim run --step` and use DPDK's API alone. */

#ifndef HARNESS_H
#define HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include <rte_cycles.h>
#include <rte_ethdev.h>

#define MAX_FRAME 10000
#define PADDED_LENGTH (RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN)
#define POOL_SIZE 4095

struct suite {
	const char *name;
	const struct CMUnitTest *tests;
	size_t count;
	const struct suite *next;
};

void suite_register(struct suite *suite);

/* After each test, no mbuf, DPDK memory, descriptor, thread or verbs object may be left. */
#define TEST(function) cmocka_unit_test_setup_teardown(function, test_begin, test_end)
#define SUITE(name, ...) \
	static const struct CMUnitTest name##_tests[] = {__VA_ARGS__}; \
	static struct suite name##_suite; \
	RTE_INIT(register_##name) \
	{ \
		suite_register(&name##_suite); \
	} \
	static struct suite name##_suite = {#name, name##_tests, RTE_DIM(name##_tests), NULL}

int test_begin(void **state);
int test_end(void **state);

/* Poll until another thread makes the condition true. The test fails after about a minute. */
#define WAIT_UNTIL(condition) \
	for (unsigned int waited_ms = 0; !(condition); waited_ms++, rte_delay_us_sleep(1000)) \
		if (waited_ms == 60000) \
	fail_msg("still not: %s", #condition)

/* The lab: ctl.c and harness.c */

/*
 * Whether $IBEX_TEST_REAL_KERNEL says that the lab has --real-kernel. It then has no ConnectX-3, no
 * switchdev mode and no fwctl, and `ctl fail` reaches only the calls that end in a firmware
 * command.
 */
bool on_real_kernel(void);
#define SKIP_ON_REAL_KERNEL() \
	do { \
		if (on_real_kernel()) \
			skip(); \
	} while (0)
/* Run a shell command, in which $SLOT.0 is the PCI address of mlx5_1. */
#define SHELL(command) assert_int_equal(system(command), 0)
/* Run a command of `ibex-sim ctl`. The output is valid until the thread's next call. */
const char *ctl(const char *format, ...) __rte_format_printf(1, 2);
/* Run such a command and return its status. `last_word` may hold spaces, or be NULL. */
int ctl_status(const char *command, const char *last_word);
/* Return the number beside `name` in the output of the command `counter` or `calls`. */
uint64_t ctl_number(const char *list, const char *name);
/* Let the software adapters execute all posted work. */
void step(void);
/* How many lines the driver has logged during this test that hold `text`. */
unsigned int logged(const char *text);
void assert_no_verbs_objects(const char *device);

struct resources {
	size_t heap_blocks; /* DPDK's */
	size_t descriptors;
	size_t threads;
};

struct resources resources_in_use(void);

/* Pools, which the end of the test checks and frees. `pool` has mbufs of the default size. */
extern struct rte_mempool *pool;
struct rte_mempool *pool_adopt(struct rte_mempool *created);
struct rte_mempool *pool_create(unsigned int size, uint16_t data_room);
void assert_pool_full(struct rte_mempool *checked);

/* Ports: ports.c */

/* A field that is left zero has a default: one queue, 512 descriptors, `pool`, promiscuous. */
struct settings {
	struct rte_eth_conf conf;
	uint16_t queues;
	uint16_t descriptors;
	struct rte_mempool *pool;
	bool filtered;
};

/*
 * The two ends of the cable, on mlx5_0 and mlx5_1. If $IBEX_TEST_DATAPATH is mlx4, pair_start()
 * puts both on the looped port of mlx4_0.
 */
extern uint16_t sender, receiver;
bool on_mlx4(void);
/* Return the receiver's device, as `ibex-sim ctl` names it. */
const char *receiver_name(void);

/* These return the port number, or a negative errno. The second adds $IBEX_TEST_DATAPATH. */
int port_attach(const char *devargs);
int port_open(const char *devargs);
void port_detach(uint16_t port);
void port_configure(uint16_t port, const struct settings *settings);
uint16_t port_start(const char *devargs, const struct settings *settings);
void pair_start(const struct settings *settings);
void ports_detach_all(void);
/* Have the kernel reload a device's PCI function. */
void function_reload(const char *device);
/* Reset, configure and start a port. */
void port_recover(uint16_t port, const struct settings *settings);

uint64_t xstat(uint16_t port, const char *name);
struct rte_eth_stats stats_of(uint16_t port);

/* Hand packets to the sender's queue 0 until it has taken all, and let them cross. */
void send_all(struct rte_mbuf **packets, unsigned int count);
void send_one(struct rte_mbuf *packet);
/* The receiver's next packet on queue 0, which must be there. */
struct rte_mbuf *receive_one(void);
/* Free all that a queue has received, and return how many packets that was. */
unsigned int drain(uint16_t port, uint16_t queue);

/* Frames: frames.c */

struct frame {
	uint32_t length;
	uint8_t bytes[MAX_FRAME];
};

/* The headers of an IP frame. Its addresses, ports and payload follow from `flow`. */
struct headers {
	uint8_t version;
	uint8_t protocol;
	bool vlan;
	bool fragment;
	bool bad_ip_checksum;
	bool bad_l4_checksum;
	bool no_l4_checksum;
	uint32_t flow;
	uint16_t payload_length;
};

enum tunnel_type {
	NO_TUNNEL,
	VXLAN,
	GENEVE, /* with an option */
	NVGRE,
	GRE, /* of IP packets */
	/* No adapter recognizes these two tunnels without its software parser. */
	IP_IN_IP,
	OTHER_UDP,
	TUNNEL_TYPES
};

/* splitmix64: a number below `limit`. */
uint32_t random_below(uint64_t *state, uint32_t limit);

/* A unicast frame of an experimental EtherType, whose payload follows from `serial`. */
void frame_plain(struct frame *frame, uint32_t length, uint32_t serial);
void frame_ip(struct frame *frame, const struct headers *headers);
/* Encapsulate a frame. The type overrides outer.protocol. Returns the number of bytes added. */
uint32_t frame_wrap(struct frame *frame, enum tunnel_type type, struct headers outer);
void frame_tag(struct frame *frame, uint16_t tci);

/* Copy a frame into a chain: `count` segments of the given lengths, then full ones as needed. */
struct rte_mbuf *packet_segmented(struct rte_mempool *from, const struct frame *frame,
				  const uint16_t *lengths, unsigned int count);
struct rte_mbuf *packet_of(const struct frame *frame);
struct rte_mbuf *packet_plain(uint32_t length, uint32_t serial);

/* Assert that the packet is a valid chain from the receiver, and holds the padded frame. */
void assert_packet_is(const struct rte_mbuf *packet, const struct frame *frame);
void expect_frame(const struct frame *frame);
void expect_plain(uint32_t length, uint32_t serial);
void send_plain(unsigned int count, uint32_t length);
void assert_traffic_flows(void);
/* Send 40 UDP flows, and count what Rx queues 0 and 1 receive. Returns the sum. */
unsigned int send_and_count_flows(unsigned int received[2]);

#endif /* HARNESS_H */
