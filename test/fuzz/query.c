/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The input chooses a telemetry endpoint, and is its parameters. */

#include <dlfcn.h>
#include <stdio.h>

#include <rte_telemetry.h>

#include "fuzz.h"
#include "wire.h"

#define MAX_ENDPOINTS 32
#define MAX_PARTS 1024
#define MAX_REQUEST 1024
#define NAME_THE_PORT 0x80

static struct endpoint {
	char name[RTE_TEL_MAX_STRING_LEN];
	telemetry_cb handler;
} endpoints[MAX_ENDPOINTS];
static unsigned int endpoint_count;
static struct rte_tel_data *parts[MAX_PARTS];
static unsigned int part_count;

/* This replaces DPDK's function, to collect the library's handlers. */
int
rte_telemetry_register_cmd(const char *name, telemetry_cb handler, const char *help __rte_unused)
{
	if (strncmp(name, "/ibex/", strlen("/ibex/")) != 0)
		return 0;
	FUZZ_REQUIRE(endpoint_count < MAX_ENDPOINTS);
	snprintf(endpoints[endpoint_count].name, RTE_TEL_MAX_STRING_LEN, "%s", name);
	endpoints[endpoint_count++].handler = handler;
	return 0;
}

/* DPDK frees the parts of a reply as it sends them. Here each input frees all that it made. */
struct rte_tel_data *
rte_tel_data_alloc(void)
{
	struct rte_tel_data *(*theirs)(void) = dlsym(RTLD_NEXT, "rte_tel_data_alloc");

	FUZZ_REQUIRE(part_count < MAX_PARTS);
	return parts[part_count++] = theirs();
}

void
rte_tel_data_free(struct rte_tel_data *data __rte_unused)
{
}

static void
refuse(struct wire_mad *mad)
{
	mad->header.status = RTE_BE16(UMAD_STATUS_ATTR_NOT_SUPPORTED);
}

int
LLVMFuzzerInitialize(int *argc __rte_unused, char ***argv)
{
	fuzz_open_fabric(**argv);
	wire_agent = refuse;
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_input input = {data, size};
	const uint8_t choice = fuzz_byte(&input);
	const struct endpoint *endpoint = &endpoints[(choice & ~NAME_THE_PORT) % endpoint_count];
	struct rte_tel_data *reply = rte_tel_data_alloc();
	char parameters[MAX_REQUEST];

	snprintf(parameters, sizeof(parameters), "%s%.*s",
		 (choice & NAME_THE_PORT) != 0 ? "wire0," : "", (int)input.size, input.data);
	/* A client would get a bare null for anything else. */
	FUZZ_REQUIRE(endpoint->handler(endpoint->name, parameters, reply) == 0);
	while (part_count > 0)
		free(parts[--part_count]);
	return 0;
}
