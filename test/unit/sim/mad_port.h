/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Two umad ports, which exchange MADs of a vendor class. */

#ifndef TEST_SIM_MAD_PORT_H
#define TEST_SIM_MAD_PORT_H

#include <infiniband/umad_types.h>

#include "host.h"

enum {
	MAD_BYTES = 256,
	MAX_MAD_BYTES = 32768,
	TEST_CLASS = UMAD_CLASS_VENDOR_RANGE2_START,
	TEST_OUI = 0x001405,
	/* The timeout for a MAD that must arrive. No passing test waits this long. */
	LONG_TIMEOUT_MS = 60000,
};

struct mad_port {
	const char *name;
	int fd;
	ib_mad_addr_t address;
};

/* The buffer of a umad read or write: the umad header, and then the MAD. */
struct umad_buffer {
	uint32_t agent;
	uint32_t status;
	uint32_t timeout_ms;
	uint32_t retries;
	uint32_t length;
	ib_mad_addr_t address;
	union {
		struct umad_hdr header;
		struct umad_vendor_packet vendor;
		uint8_t bytes[MAX_MAD_BYTES];
	};
};

#define UMAD_HEADER_BYTES offsetof(struct umad_buffer, header)

extern struct mad_port client, server;

/* The cmocka fixtures, which open and close both ports. */
int open_mad_ports(void **state);
int close_mad_ports(void **state);
#define MAD_TEST(name) cmocka_unit_test_setup_teardown(name, open_mad_ports, close_mad_ports)

/*
 * Register an agent of the test's class, for requests with `method`. With 0 it gets only responses.
 */
uint32_t add_agent(const struct mad_port *port, uint8_t method, uint8_t rmpp_version);
/* Build a Get for the server, with a pattern as its data. */
struct umad_buffer make_request(uint32_t agent, uint32_t tid, uint32_t timeout_ms);
/* These return the MAD's length, or a negative errno. read_mad() waits for a MAD. */
int write_mad(const struct mad_port *port, const struct umad_buffer *mad, size_t length);
int read_mad(const struct mad_port *port, struct umad_buffer *mad, size_t capacity);
/* Turn a request that the server has read into its response, and send that. */
void respond(struct umad_buffer *mad, size_t length);
/*
 * Check that no MAD is on its way to the client. A request that the server's kernel answers itself
 * flushes the path, so its response must be the next MAD that the client reads.
 */
void expect_no_mad(void);

/* The groups of tests. Each returns how many failed. */
int test_mad_layer(void);
int test_fabric(void);

#endif
