/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The fixtures and helpers of the MAD tests, and their main(). */

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "mad_port.h"

#define UNCLAIMED_CLASS 0x20

struct mad_port client, server;
static bool uses_grh;

static void
open_port(struct mad_port *port)
{
	umad_port_t found;

	assert_int_equal(umad_get_port(port->name, 1, &found), 0);
	port->address = (ib_mad_addr_t){
		.qpn = htobe32(1), .qkey = htobe32(UMAD_QKEY), .lid = htobe16(found.base_lid)};
	if (uses_grh) {
		port->address.grh_present = 1;
		port->address.hop_limit = 1;
		port->address.ib_gid.global.subnet_prefix = found.gid_prefix;
		port->address.ib_gid.global.interface_id = found.port_guid;
	}
	umad_release_port(&found);
	port->fd = umad_open_port(port->name, 1);
	assert_true(port->fd >= 0);
}

int
open_mad_ports(void **state)
{
	(void)state;
	open_port(&client);
	open_port(&server);
	return 0;
}

int
close_mad_ports(void **state)
{
	(void)state;
	return close(client.fd) | close(server.fd);
}

uint32_t
add_agent(const struct mad_port *port, uint8_t method, uint8_t rmpp_version)
{
	struct umad_reg_attr wanted = {
		.mgmt_class = TEST_CLASS,
		.mgmt_class_version = 1,
		.method_mask = {method == 0 ? 0 : UINT64_C(1) << method},
		.oui = TEST_OUI,
		.rmpp_version = rmpp_version,
	};
	uint32_t agent;

	assert_int_equal(umad_register2(port->fd, &wanted, &agent), 0);
	return agent;
}

struct umad_buffer
make_request(uint32_t agent, uint32_t tid, uint32_t timeout_ms)
{
	struct umad_buffer mad = {
		.agent = agent,
		.timeout_ms = timeout_ms,
		.address = server.address,
		.vendor = {.mad_hdr = {.base_version = UMAD_BASE_VERSION,
				       .mgmt_class = TEST_CLASS,
				       .class_version = 1,
				       .method = UMAD_METHOD_GET,
				       .tid = htobe64(tid)},
			   .oui = {TEST_OUI >> 16, (uint8_t)(TEST_OUI >> 8), (uint8_t)TEST_OUI}},
	};

	for (size_t i = offsetof(struct umad_vendor_packet, data); i < MAX_MAD_BYTES; i++)
		mad.bytes[i] = i % 251;
	return mad;
}

int
write_mad(const struct mad_port *port, const struct umad_buffer *mad, size_t length)
{
	ssize_t written = write(port->fd, mad, UMAD_HEADER_BYTES + length);

	return written < 0 ? -errno : (int)(written - UMAD_HEADER_BYTES);
}

int
read_mad(const struct mad_port *port, struct umad_buffer *mad, size_t capacity)
{
	ssize_t length;

	assert_int_equal(umad_poll(port->fd, LONG_TIMEOUT_MS), 0);
	length = read(port->fd, mad, UMAD_HEADER_BYTES + capacity);
	return length < 0 ? -errno : (int)(length - UMAD_HEADER_BYTES);
}

void
respond(struct umad_buffer *mad, size_t length)
{
	mad->header.method = UMAD_METHOD_GET_RESP;
	assert_int_equal(write_mad(&server, mad, length), length);
}

void
expect_no_mad(void)
{
	int agent = umad_register(client.fd, UNCLAIMED_CLASS, 1, 0, NULL);
	struct umad_buffer mad = make_request(agent, 1, LONG_TIMEOUT_MS);

	mad.header.mgmt_class = UNCLAIMED_CLASS;
	assert_int_equal(write_mad(&client, &mad, MAD_BYTES), MAD_BYTES);
	assert_int_equal(read_mad(&client, &mad, MAD_BYTES), MAD_BYTES);
	assert_int_equal(mad.agent, agent);
	assert_int_equal(be16toh(mad.header.status), UMAD_STATUS_ATTR_NOT_SUPPORTED);
	assert_int_equal(umad_unregister(client.fd, agent), 0);
}

int
main(int argc, char **argv)
{
	if (argc != 4)
		errx(2,
		     "usage: test-sim-mads mad-layer|mad-layer-grh|fabric CLIENT_DEVICE SERVER_DEVICE");
	uses_grh = strcmp(argv[1], "mad-layer-grh") == 0;
	client.name = argv[2];
	server.name = argv[3];
	return strcmp(argv[1], "fabric") == 0 ? test_fabric() : test_mad_layer();
}
