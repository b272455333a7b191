/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* No command here sets its `clear` bit: the counters belong to every user of the adapter. */

#include <stdlib.h>
#include <unistd.h>

#include "counters/firmware.h"
#include "device/command.h"

enum register_id {
	REG_PPCNT = 0x5008,
	REG_PCAM = 0x507f,
	REG_MPCNT = 0x9051,
	REG_MCAM = 0x907f,
};

#define ACCESS_READ 1
#define COUNTER_REGISTER_SIZE 256
#define COUNTER_SET_BITS 0x40 /* of a register, ahead of its counters */
#define PCAM_SIZE 80
#define MCAM_SIZE 72
#define CAM_REGISTERS 0x40
#define CAM_FEATURES 0x1c0
#define VPORT_CONTEXT_SIZE 512
#define PNAT_HOST_PORT 2

static const struct field in_other_vport = {0x40, 1};
static const struct field in_vport_number = {0x50, 16};
static const struct field in_register_id = {0x50, 16};
static const struct field reg_local_port = {0x8, 8};
static const struct field reg_pnat = {0x10, 2};
static const struct field reg_group = {0x1a, 6};
static const struct field reg_priority = {0x3b, 5};
static const struct field cap_vport_group_manager = {0x1a0, 1};
static const struct field cap_mcam = {0x1a9, 1};
static const struct field cap_pcam = {0x1aa, 1};

/* A capability is a bit of the general capabilities, or of one of two registers. */
static const struct {
	enum register_id in_register;
	uint16_t bit;
} capability_bits[CAPABILITIES] = {
	[HAS_IB_VIRT] = {0, 0x1a2},
	[HAS_STEERING_DISCARD] = {0, 0x340},
	[HAS_RX_VPORT_DOWN] = {0, 0x341},
	[HAS_TX_VPORT_DOWN] = {0, 0x342},
	[HAS_INTERNAL_RQ] = {0, 0x16c},
	[HAS_WQE_TOO_SMALL] = {0, 0x132},
	[HAS_SHARED_BUFFERS] = {0, 0x16d},
	[HAS_PPCNT] = {REG_PCAM, CAM_REGISTERS + 0x77},
	[HAS_BUFFER_FULLNESS] = {REG_PCAM, CAM_FEATURES + 0x7b},
	[HAS_STATISTICAL] = {REG_PCAM, CAM_FEATURES + 0x7f},
	[HAS_LANES] = {REG_PCAM, CAM_FEATURES + 0x7a},
	[HAS_PCIE] = {REG_MCAM, CAM_FEATURES + 0x7f},
	[HAS_PCIE_OVERFLOW] = {REG_MCAM, CAM_FEATURES + 0x7c},
	[HAS_PCIE_STALLS] = {REG_MCAM, CAM_FEATURES + 0x7b},
};

struct page {
	const char *name;
	enum rte_ibmgmt_link_layer only_on; /* 0 if it serves both */
	enum ibmgmt_capability needs;
	/* Either a command... */
	enum opcode opcode;
	uint8_t in_size;
	bool names_port;
	/* ...or a group of a register. */
	enum register_id register_id;
	uint8_t group;
	bool per_priority;
	bool of_host; /* and not of the network port */
};

#define PPCNT(number, link_layer, capability, ...) \
	{ \
		"PPCNT group " #number, link_layer, capability, .register_id = REG_PPCNT, \
								.group = (number), __VA_ARGS__ \
	}
#define ETHERNET RTE_IBMGMT_LINK_ETHERNET

static const struct page pages[PAGES] = {
	[PAGE_VPORT] = {"QUERY_VPORT_COUNTER", .opcode = OPCODE_QUERY_VPORT_COUNTER, .in_size = 32,
			.names_port = true},
	[PAGE_VNIC_ENV] = {"QUERY_VNIC_ENV", .opcode = OPCODE_QUERY_VNIC_ENV, .in_size = 16},
	[PAGE_HCA_VPORT] = {"QUERY_HCA_VPORT_CONTEXT", RTE_IBMGMT_LINK_INFINIBAND, HAS_IB_VIRT,
			    .opcode = OPCODE_QUERY_HCA_VPORT_CONTEXT, .in_size = 16,
			    .names_port = true},
	[PAGE_IEEE_802_3] = PPCNT(0x00, ETHERNET, HAS_PPCNT),
	[PAGE_RFC_2863] = PPCNT(0x01, ETHERNET, HAS_PPCNT),
	[PAGE_RFC_2819] = PPCNT(0x02, ETHERNET, HAS_PPCNT),
	[PAGE_EXTENDED] = PPCNT(0x05, ETHERNET, HAS_BUFFER_FULLNESS),
	[PAGE_PRIORITY] = PPCNT(0x10, ETHERNET, HAS_PPCNT, .per_priority = true),
	[PAGE_TRAFFIC_CLASS] =
		PPCNT(0x11, ETHERNET, HAS_SHARED_BUFFERS, .per_priority = true, .of_host = true),
	[PAGE_CONGESTION] =
		PPCNT(0x13, ETHERNET, HAS_SHARED_BUFFERS, .per_priority = true, .of_host = true),
	[PAGE_PHYSICAL] = PPCNT(0x12, 0, HAS_PPCNT),
	[PAGE_STATISTICAL] = PPCNT(0x16, 0, HAS_STATISTICAL),
	[PAGE_PCIE] = {"MPCNT group 0", .needs = HAS_PCIE, .register_id = REG_MPCNT, .group = 0},
	[PAGE_PCIE_STATES] = {"MPCNT group 2", .needs = HAS_PCIE, .register_id = REG_MPCNT,
			      .group = 2},
};

/* A page that the firmware refuses backs off by itself, so that the others stay fresh. */
struct refusal {
	uint64_t backoff_ns;
	uint64_t not_before;
	struct rte_ibmgmt_error error;
};

struct ibmgmt_firmware {
	struct ibmgmt_route route;
	bool has[CAPABILITIES];
	bool manages_vports;
	struct refusal refusals[PAGES + 1]; /* the last is the diagnostic counters' */
};

/* `in` has the command's header, still empty, and then the register. */
static int
read_register(const struct ibmgmt_route *route, const char *name, enum register_id id, uint8_t *in,
	      size_t size, struct command_output *out, struct rte_ibmgmt_error *error)
{
	field_set(in, in_opcode, OPCODE_ACCESS_REG);
	field_set(in, in_op_mod, ACCESS_READ);
	field_set(in, in_register_id, id);
	return ibmgmt_command_run(route, name, in, HEADER_SIZE + size, out, HEADER_SIZE + size,
				  error);
}

static void
note_capabilities(struct ibmgmt_firmware *firmware, enum register_id id, const uint8_t *bits)
{
	for (unsigned int i = HAS_ANY + 1; i < CAPABILITIES; i++)
		if (capability_bits[i].in_register == id)
			firmware->has[i] =
				field_get(bits, (struct field){capability_bits[i].bit, 1});
}

static int
read_cam(struct ibmgmt_firmware *firmware, const char *name, enum register_id id, size_t size,
	 struct rte_ibmgmt_error *error)
{
	uint8_t in[HEADER_SIZE + PCAM_SIZE] = {0};
	struct command_output out;
	int ret = read_register(&firmware->route, name, id, in, size, &out, error);

	if (ret == 0)
		note_capabilities(firmware, id, out.context);
	return ret;
}

static int
learn_capabilities(struct ibmgmt_firmware *firmware, struct rte_ibmgmt_error *error)
{
	struct command_output caps;
	int ret = ibmgmt_command_caps(&firmware->route, CAP_GENERAL, &caps, error);

	if (ret != 0)
		return ret;
	firmware->has[HAS_ANY] = true;
	firmware->manages_vports = field_get(caps.context, cap_vport_group_manager);
	note_capabilities(firmware, 0, caps.context);
	if (firmware->route.fwctl < 0)
		return 0;
	/* Firmware from before PCAM has the basic groups. */
	firmware->has[HAS_PPCNT] = true;
	if (field_get(caps.context, cap_pcam))
		ret = read_cam(firmware, "PCAM", REG_PCAM, PCAM_SIZE, error);
	if (ret == 0 && field_get(caps.context, cap_mcam))
		ret = read_cam(firmware, "MCAM", REG_MCAM, MCAM_SIZE, error);
	return ret;
}

static void
firmware_destroy(struct ibmgmt_firmware *firmware)
{
	if (firmware != NULL && firmware->route.fwctl >= 0)
		close(firmware->route.fwctl);
	free(firmware);
}

static int
firmware_create(struct rte_ibmgmt_port *port, enum ibmgmt_source_id source,
		struct ibmgmt_firmware **created, struct rte_ibmgmt_error *error)
{
	struct ibmgmt_firmware *firmware = calloc(1, sizeof(*firmware));
	int ret = 0;

	if (firmware == NULL) {
		ibmgmt_no_memory(error);
		return -ENOMEM;
	}
	firmware->route = DEVX_ROUTE(port);
	if (source == SOURCE_FWCTL)
		ret = ibmgmt_fwctl_open(port, &firmware->route, error);
	if (ret == 0)
		ret = learn_capabilities(firmware, error);
	if (ret == 0)
		*created = firmware;
	else
		firmware_destroy(firmware);
	return ret;
}

static int
fetch_page(const struct ibmgmt_route *route, const struct page *page, unsigned int priority,
	   struct command_output *out, struct rte_ibmgmt_error *error)
{
	const struct rte_ibmgmt_port *port = route->port;
	uint8_t in[HEADER_SIZE + COUNTER_REGISTER_SIZE] = {0};
	uint8_t *request = in + HEADER_SIZE;

	if (page->register_id == 0) {
		field_set(in, in_opcode, page->opcode);
		if (page->names_port && port->two_port_function)
			field_set(in, in_port_num, port->info.port_num);
		return ibmgmt_command_run(route, page->name, in, page->in_size, out,
					  HEADER_SIZE + VPORT_CONTEXT_SIZE, error);
	}
	if (page->of_host)
		field_set(request, reg_pnat, PNAT_HOST_PORT);
	else if (page->register_id == REG_PPCNT)
		field_set(request, reg_local_port,
			  port->two_port_function ? port->info.port_num : 1);
	field_set(request, reg_group, page->group);
	field_set(request, reg_priority, priority);
	return read_register(route, page->name, page->register_id, in, COUNTER_REGISTER_SIZE, out,
			     error);
}

/* The page is fetched only if the port has one of its counters. */
static int
read_page(const struct ibmgmt_firmware *firmware, enum ibmgmt_page id, unsigned int priority,
	  struct ibmgmt_reading *readings, struct rte_ibmgmt_error *error)
{
	const struct ibmgmt_route *route = &firmware->route;
	const enum ibmgmt_source_id source = route->fwctl >= 0 ? SOURCE_FWCTL : SOURCE_DEVX;
	const struct page *page = &pages[id];
	const unsigned int start = page->register_id != 0 ? COUNTER_SET_BITS : 0;
	struct command_output out;
	bool fetched = false;

	for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++) {
		const struct ibmgmt_counter *counter = &ibmgmt_catalogue[i];
		const struct ibmgmt_firmware_place *place = &counter->firmware;
		const struct field field = {start + place->offset, counter->info.width};
		int ret;

		if (place->page != id || place->priority != priority ||
		    !firmware->has[page->needs] || !firmware->has[place->needs] ||
		    !ibmgmt_counter_offered(counter, source, route->port))
			continue;
		ret = fetched ? 0 : fetch_page(route, page, priority, &out, error);
		if (ret != 0)
			return ret;
		fetched = true;
		readings[i] = ibmgmt_reading_of(counter, source, field_get(out.context, field));
	}
	return 0;
}

static int
read_group(const struct ibmgmt_firmware *firmware, enum ibmgmt_page id,
	   struct ibmgmt_reading *readings, struct rte_ibmgmt_error *error)
{
	int ret = 0;

	if (id == PAGES)
		return ibmgmt_diagnostics_read(&firmware->route, readings, error);
	for (unsigned int i = 0; i < (pages[id].per_priority ? PRIORITIES : 1) && ret == 0; i++)
		ret = read_page(firmware, id, i, readings, error);
	return ret;
}

static int
read_source(struct rte_ibmgmt_port *port, enum ibmgmt_source_id source,
	    struct ibmgmt_firmware **kept, struct ibmgmt_reading *readings,
	    struct rte_ibmgmt_error *error)
{
	int result = *kept == NULL ? firmware_create(port, source, kept, error) : 0;
	const uint64_t now = ibmgmt_now();

	if (result != 0)
		return result;
	for (enum ibmgmt_page id = PAGE_NONE + 1; id <= PAGES; id++) {
		struct refusal *refusal = &(*kept)->refusals[id];
		int ret = -EREMOTEIO;

		if (now >= refusal->not_before) {
			ret = read_group(*kept, id, readings, &refusal->error);
			refusal->backoff_ns =
				ret == -EREMOTEIO ? ibmgmt_next_backoff(refusal->backoff_ns) : 0;
			refusal->not_before = now + refusal->backoff_ns;
		}
		if (ret != 0)
			result = ibmgmt_fail(error, ret, "%s", refusal->error.message);
		if (ret != 0 && ret != -EREMOTEIO)
			break;
	}
	return result;
}

int
ibmgmt_devx_read(struct rte_ibmgmt_port *port, struct ibmgmt_reading *readings,
		 struct rte_ibmgmt_error *error)
{
	return read_source(port, SOURCE_DEVX, &port->devx_source, readings, error);
}

int
ibmgmt_fwctl_read(struct rte_ibmgmt_port *port, struct ibmgmt_reading *readings,
		  struct rte_ibmgmt_error *error)
{
	return read_source(port, SOURCE_FWCTL, &port->fwctl_source, readings, error);
}

void
ibmgmt_firmware_close(struct rte_ibmgmt_port *port)
{
	firmware_destroy(port->devx_source);
	firmware_destroy(port->fwctl_source);
}

bool
ibmgmt_firmware_offers(const struct ibmgmt_counter *counter, const struct rte_ibmgmt_port *port)
{
	const enum ibmgmt_page id = counter->firmware.page;

	if (id >= PAGES)
		return (ibmgmt_diagnostic_group(counter) & port->diagnostics) != 0;
	return pages[id].only_on == 0 || pages[id].only_on == port->info.link_layer;
}

int
ibmgmt_vf_down_discards(struct rte_ibmgmt_port *port, unsigned int vf, uint64_t *rx, uint64_t *tx,
			struct rte_ibmgmt_error *error)
{
	struct ibmgmt_firmware *firmware;
	uint8_t in[HEADER_SIZE] = {0};
	struct command_output out;
	int ret = firmware_create(port, port->has_devx ? SOURCE_DEVX : SOURCE_FWCTL, &firmware,
				  error);

	if (ret != 0)
		return ret;
	field_set(in, in_opcode, OPCODE_QUERY_VNIC_ENV);
	field_set(in, in_other_vport, 1);
	field_set(in, in_vport_number, vf + 1);
	if (firmware->manages_vports && firmware->has[HAS_RX_VPORT_DOWN] &&
	    firmware->has[HAS_TX_VPORT_DOWN]) {
		ret = ibmgmt_command_run(&firmware->route, pages[PAGE_VNIC_ENV].name, in,
					 sizeof(in), &out, HEADER_SIZE + VPORT_CONTEXT_SIZE, error);
		*rx = field_get(out.context, (struct field){VNIC_RX_VPORT_DOWN, 64});
		*tx = field_get(out.context, (struct field){VNIC_TX_VPORT_DOWN, 64});
	} else {
		ret = ibmgmt_fail(error, -ENOTSUP, "%s does not count its VFs' discards",
				  port->info.device);
	}
	firmware_destroy(firmware);
	return ret;
}
