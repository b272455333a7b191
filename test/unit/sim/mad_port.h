/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Two umad ports, and MADs of a vendor's class between them. */

#ifndef TEST_SIM_MAD_PORT_H
#define TEST_SIM_MAD_PORT_H

#include <infiniband/umad_types.h>

#include "host.h"

enum {
	MAD_BYTES = 256,
	MAX_MAD_BYTES = 32768,
	TEST_CLASS = UMAD_CLASS_VENDOR_RANGE2_START,
	TEST_OUI = 0x001405,
	/* For what must come; no test waits this long. */
	PATIENT_MS = 60000,
};

struct mad_port {
	const char *name;
	int fd;
	ib_mad_addr_t address;
};

/* A MAD behind its umad header. */
struct letter {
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

#define LETTER_HEADER_BYTES offsetof(struct letter, header)

extern struct mad_port client, server;

/* cmocka's fixtures, for both ports. */
int open_mad_ports(void **state);
int close_mad_ports(void **state);
#define MAD_TEST(name) cmocka_unit_test_setup_teardown(name, open_mad_ports, close_mad_ports)

/* An agent of the test's class that takes requests with `method`, or none if that is 0. */
uint32_t add_agent(const struct mad_port *port, uint8_t method, uint8_t rmpp_version);
/* A Get for the server, whose data is a pattern. */
struct letter make_request(uint32_t agent, uint32_t tid, uint32_t timeout_ms);
/* These return the MAD's length, or a negative errno. The second waits for a MAD. */
int post(const struct mad_port *port, const struct letter *letter, size_t length);
int take(const struct mad_port *port, struct letter *letter, size_t room);
/* Make a request that was taken into its response, and post that. */
void respond(struct letter *letter, size_t length);
/* Wait until the client has all that was sent to it before, and check that this is nothing. */
void expect_silence(void);

/* The groups of tests. Each returns how many failed. */
int test_mad_layer(void);
int test_fabric(void);

#endif
