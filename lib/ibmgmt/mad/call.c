/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Blocking MAD calls, on top of the engine. The engine's deadlines bound each wait. */

#include <semaphore.h>
#include <string.h>

#include "mad/message.h"

struct call {
	sem_t ended;
	void *data;
	size_t size;
	struct rte_ibmgmt_error *error;
	int result;
};

static void
end_call(const struct rte_ibmgmt_mad_reply *reply, void *arg)
{
	struct call *call = arg;
	const size_t stored = RTE_MIN(call->size, reply->size);

	if (reply->result != 0) {
		call->result = ibmgmt_fail(call->error, reply->result, "%s", reply->message);
	} else {
		if (stored > 0)
			memcpy(call->data, reply->data, stored);
		call->result = reply->size;
	}
	sem_post(&call->ended);
}

/* If `message` is NULL, the request is encoded as usual. */
static int
run_call(struct rte_ibmgmt_port *port, const struct rte_ibmgmt_mad_request *request,
	 const struct ibmgmt_message *message, struct call *call)
{
	int ret;

	if (ibmgmt_engine_in_callback(port->engine))
		return ibmgmt_fail(call->error, -EDEADLK,
				   "a MAD callback cannot wait for a MAD: submit it instead");
	sem_init(&call->ended, 0, 0);
	if (message != NULL)
		ret = ibmgmt_engine_submit(port->engine, message, request, end_call, call,
					   call->error);
	else
		ret = rte_ibmgmt_mad_submit(port, request, end_call, call, call->error);
	/* Only a signal makes the wait fail. */
	while (ret == 0 && sem_wait(&call->ended) != 0)
		;
	sem_destroy(&call->ended);
	return ret != 0 ? ret : call->result;
}

int
rte_ibmgmt_mad_call(struct rte_ibmgmt_port *port, const struct rte_ibmgmt_mad_request *request,
		    void *data, size_t size, struct rte_ibmgmt_error *error)
{
	struct call call = {.data = data, .size = size, .error = error};

	return run_call(port, request, NULL, &call);
}

int
ibmgmt_mad_relay(struct rte_ibmgmt_port *port, const struct umad_packet *in,
		 struct umad_packet *out, struct rte_ibmgmt_error *error)
{
	struct call call = {.data = out, .size = sizeof(*out), .error = error};
	/* The MAD's original sender does the retrying. */
	const struct rte_ibmgmt_mad_request once = {.attempts = 1};
	struct ibmgmt_message message;

	ibmgmt_message_from_packet(&message, in);
	return RTE_MIN(run_call(port, &once, &message, &call), 0);
}
