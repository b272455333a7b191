/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A fabric that the test scripts MAD by MAD, for what no simulator does on demand: BUSY, late and
 * duplicate replies, redirection, and the newest speeds. It replaces libibumad's transport, and
 * follows the rules of Linux's user_mad.c. The port is a directory of files, with LID 5 and its
 * subnet manager at LID 1.
 */

#ifndef TEST_WIRE_H
#define TEST_WIRE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>

#include <rte_byteorder.h>
#include <rte_common.h>

#include <rte_ibmgmt_mad.h>

#define WIRE_OWN_LID 5
#define WIRE_SM_LID 1
#define WIRE_DATA 64 /* where SMPs and PerfMgt have their attribute */

struct wire_mad {
	ib_mad_addr_t address;
	unsigned int timeout_ms;
	union {
		struct umad_hdr header;
		struct umad_smp smp;
		struct umad_sa_packet sa;
		uint8_t bytes[RTE_IBMGMT_MAD_SIZE];
	};
};

extern struct rte_ibmgmt_port *port;
extern struct rte_ibmgmt_error error;

/* If this is set, it turns each request into its reply at once, and wire_take() gets nothing. */
extern void (*wire_agent)(struct wire_mad *mad);

int wire_set_up(void **state);
int wire_tear_down(void **state);
#define WIRE_TEST(name) cmocka_unit_test_setup_teardown(name, wire_set_up, wire_tear_down)

/* Write a file of the port's folder in sysfs. */
void wire_file(const char *name, const char *text);

/* Wait for the next MAD that the library sends. */
struct wire_mad wire_take(void);
unsigned int wire_sent(void);
unsigned int wire_opens(void);

void wire_reply(const struct wire_mad *request, uint16_t status);
/* `size` bytes of a reassembled reply follow the SA's header. */
void wire_reply_table(const struct wire_mad *request, const void *records, size_t size);
/* Return a request unanswered, as the kernel does when its own timeout ends. */
void wire_give_up(const struct wire_mad *request);
/* Make reading and writing fail, as after the device's removal. */
void wire_break(void);

void assert_message(const char *message, const char *part);

int run_attribute_tests(void);
int run_engine_tests(void);
int run_process_tests(void);

#endif /* TEST_WIRE_H */
