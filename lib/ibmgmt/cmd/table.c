/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The table of queries. Constructors fill it, so it needs no lock. */

#include <stdlib.h>

#include "cmd/port_arg.h"
#include "cmd/table.h"

static STAILQ_HEAD(, ibmgmt_query) queries = STAILQ_HEAD_INITIALIZER(queries);

void
ibmgmt_query_register(struct ibmgmt_query *query)
{
	STAILQ_INSERT_TAIL(&queries, query, next);
	ibmgmt_telemetry_register(query);
}

const struct ibmgmt_query *
ibmgmt_query_next(const struct ibmgmt_query *query)
{
	return query == NULL ? STAILQ_FIRST(&queries) : STAILQ_NEXT(query, next);
}

const char *
ibmgmt_query_lead(const struct ibmgmt_query *query)
{
	if (query->subject == IBMGMT_QUERY_HOST)
		return query->arguments != NULL ? "" : "none";
	return query->arguments != NULL ? "PORT " : "PORT";
}

static int
run_on_port(const struct ibmgmt_query *query, struct ibmgmt_request *request,
	    struct ibmgmt_value *reply, struct rte_ibmgmt_error *error)
{
	int ret = ibmgmt_target_open(request->argv[0], &request->port, &request->ethdev_id, error);

	if (ret != 0)
		return ret;
	request->argc--;
	request->argv++;
	if (query->subject != IBMGMT_QUERY_PORT)
		ret = ibmgmt_target_run_bound(query, request, reply, error);
	else
		ret = query->run(request, reply, error);
	rte_ibmgmt_port_close(request->port);
	return ret;
}

int
ibmgmt_query_run(const struct ibmgmt_query *query, struct ibmgmt_request *request,
		 struct ibmgmt_value **reply, struct rte_ibmgmt_error *error)
{
	const bool takes_port = query->subject != IBMGMT_QUERY_HOST;
	const bool too_few = request->argc < takes_port + query->min_arguments;
	int ret;

	*reply = NULL;
	if (too_few || request->argc > takes_port + query->max_arguments)
		return ibmgmt_fail(error, -EINVAL, "too %s arguments: expected %s%s",
				   too_few ? "few" : "many", ibmgmt_query_lead(query),
				   query->arguments != NULL ? query->arguments : "");
	*reply = ibmgmt_value_create();
	if (*reply == NULL)
		return ibmgmt_no_memory(error);
	request->ethdev_id = RTE_MAX_ETHPORTS;
	ret = takes_port ? run_on_port(query, request, *reply, error) :
			   query->run(request, *reply, error);
	return ret == 0 && (*reply)->incomplete ? ibmgmt_no_memory(error) : ret;
}

int
ibmgmt_query_print(const struct ibmgmt_query *query, unsigned int argc, char *const *argv,
		   FILE *console, struct rte_ibmgmt_error *error)
{
	struct ibmgmt_request request = {.argc = argc, .argv = argv, .console = console};
	struct ibmgmt_value *reply;
	int ret = ibmgmt_query_run(query, &request, &reply, error);

	if (ret == 0)
		ibmgmt_value_print(reply, console);
	ibmgmt_value_destroy(reply);
	return ret;
}
