/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The table of read-only queries. Each is written once and yields a tree of values, which
 * telemetry renders as JSON and testpmd as text. Not installed, and no part of the ABI.
 */

#ifndef IBMGMT_QUERY_H
#define IBMGMT_QUERY_H

#include <stdio.h>
#include <sys/queue.h>

#include <rte_common.h>

#include <rte_ibmgmt.h>

/*
 * A reply is a group. It holds fields, groups of fields, and tables, whose rows hold fields.
 * Names are copied, and consist of letters, digits, '_' and '/'.
 *
 * Building needs no error handling: after a failed allocation these calls accept the NULL that
 * they returned, and the query as a whole fails.
 */
struct ibmgmt_value;

__rte_internal struct ibmgmt_value *ibmgmt_add_group(struct ibmgmt_value *reply, const char *name);

/* `key_title` heads the column of row keys in text; NULL leaves that column out. */
__rte_internal struct ibmgmt_value *ibmgmt_add_table(struct ibmgmt_value *reply, const char *name,
						     const char *key_title);

/* JSON shows a table as an object of rows. A NULL `key` stands for the row's number. */
__rte_internal struct ibmgmt_value *ibmgmt_add_row(struct ibmgmt_value *table, const char *key);

__rte_internal void ibmgmt_add_uint(struct ibmgmt_value *parent, const char *name, uint64_t value);

/* A number in JSON; in text, hexadecimal with at least `digits` digits. */
__rte_internal void ibmgmt_add_hex(struct ibmgmt_value *parent, const char *name, uint64_t value,
				   int digits);

/* Text in both forms, because many JSON readers round numbers above 2^53. */
__rte_internal void ibmgmt_add_guid(struct ibmgmt_value *parent, const char *name, uint64_t guid);

__rte_internal void ibmgmt_add_gid(struct ibmgmt_value *parent, const char *name,
				   const struct rte_ibmgmt_gid *gid);

/* Bytes that are not printable ASCII become \xNN. */
__rte_internal void ibmgmt_add_text(struct ibmgmt_value *parent, const char *name,
				    const char *format, ...) __rte_format_printf(3, 4);

struct ibmgmt_request {
	struct rte_ibmgmt_port *port; /* NULL for a query without PORT */
	uint16_t ethdev_id; /* RTE_MAX_ETHPORTS unless PORT was a number or the query needs one */
	unsigned int argc; /* of the words after PORT */
	char *const *argv;
	FILE *console; /* where an operator waits for the answer; NULL for telemetry */
	bool page_named; /* telemetry asks for a certain page of the reply */
	unsigned int page; /* 0 unless it is named */
};

enum ibmgmt_query_subject {
	IBMGMT_QUERY_HOST, /* takes no PORT */
	IBMGMT_QUERY_PORT,
	IBMGMT_QUERY_ETHDEV, /* PORT must be bound to an ethdev port, and stays so during the run */
	IBMGMT_QUERY_PORT_OR_ETHDEV, /* the same if it is bound; if not, it runs all the same */
};

struct ibmgmt_query {
	const char *name; /* "neighbors" gives /ibex/neighbors */
	const char *command; /* testpmd's words after "ibex": "show neighbors" */
	const char *arguments; /* after PORT, as "DEST [MODIFIER]"; NULL for none */
	const char *help; /* a short sentence without its full stop */
	enum ibmgmt_query_subject subject;
	unsigned int min_arguments;
	unsigned int max_arguments;
	/*
	 * In telemetry a last, bare number means what page=N does, and a request for a page may
	 * leave out the arguments after PORT.
	 */
	bool page_argument;
	/* The values of the first argument, for completion; NULL past the last. May be NULL. */
	const char *(*choice)(unsigned int index);
	/* Runs on any thread, beside other queries. */
	int (*run)(const struct ibmgmt_request *request, struct ibmgmt_value *reply,
		   struct rte_ibmgmt_error *error);
	STAILQ_ENTRY(ibmgmt_query) next;
};

/* Add a query to the table, and so to telemetry and testpmd. Use the macro. */
__rte_internal void ibmgmt_query_register(struct ibmgmt_query *query);

/* The priority puts it ahead of the constructor that makes testpmd's commands. */
#define IBMGMT_QUERY_REGISTER(query) \
	RTE_INIT_PRIO(register_##query, CLASS) \
	{ \
		ibmgmt_query_register(&(query)); \
	}

/* Walk the table, starting from NULL. */
__rte_internal const struct ibmgmt_query *ibmgmt_query_next(const struct ibmgmt_query *query);

/* Run a query on the words that follow its command, and print the reply. */
__rte_internal int ibmgmt_query_print(const struct ibmgmt_query *query, unsigned int argc,
				      char *const *argv, FILE *console,
				      struct rte_ibmgmt_error *error);

/* Open PORT as commands take it: an ethdev port number, DEVICE or DEVICE/PORTNUM. */
__rte_internal int ibmgmt_port_open_named(const char *text, struct rte_ibmgmt_port **port,
					  struct rte_ibmgmt_error *error);

/* Parse PORTNUM as commands take it: a number, or "all" for RTE_IBMGMT_PERF_ALL_PORTS. */
__rte_internal int ibmgmt_port_num_parse(const char *text, uint8_t *port_num,
					 struct rte_ibmgmt_error *error);

/* Parse a count or an index. `what` names it in an error: "a VF". */
__rte_internal int ibmgmt_number_parse(const char *text, const char *what, unsigned int *number,
				       struct rte_ibmgmt_error *error);

/* Parse pairs of FIELD and VALUE. */
struct rte_ibmgmt_vf_config;
__rte_internal int ibmgmt_vf_config_parse(unsigned int argc, char *const *argv,
					  struct rte_ibmgmt_vf_config *config,
					  struct rte_ibmgmt_error *error);

/* Run `ibex guid set` on the words INDEX and GUID, or `ibex guid del` on INDEX alone. */
__rte_internal int ibmgmt_guid_command(const struct ibmgmt_request *request,
				       struct ibmgmt_value *reply, struct rte_ibmgmt_error *error);

/* The values that PORT can have, for completion. Returns -ENOENT past the last. */
__rte_internal int ibmgmt_port_choice(unsigned int index, char *text, size_t size);

#endif /* IBMGMT_QUERY_H */
