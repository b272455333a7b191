/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The fabric's behaviour that the stock tools cannot test. The ports are mlx5_2 and mlx5_3. */

#include <errno.h>
#include <fcntl.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>
#include <infiniband/umad_sm.h>
#include <poll.h>
#include <unistd.h>

#include "mad_port.h"

#define CLIENT_GUID UINT64_C(0x0002c903001be002)
#define SA_WELL_KNOWN_GUID UINT64_C(0x0200000000000002)
#define SM_LID 4
#define BROADCAST_LID 0xc000

static struct umad_buffer sent, received;

static struct umad_smp *
prepare_smp(uint8_t method, uint16_t attribute, uint8_t hops)
{
	struct umad_smp *smp = (struct umad_smp *)sent.bytes;

	sent = (struct umad_buffer){
		.agent = umad_register(client.fd, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL),
		.timeout_ms = LONG_TIMEOUT_MS,
		.address.lid = 0xffff,
	};
	*smp = (struct umad_smp){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
		.class_version = 1,
		.method = method,
		.hop_cnt = hops,
		.attr_id = htobe16(attribute),
		.dr_slid = 0xffff,
		.dr_dlid = 0xffff,
		.initial_path = {0, 1, 2},
	};
	return smp;
}

static uint16_t
transact(void)
{
	assert_int_equal(write_mad(&client, &sent, MAD_BYTES), MAD_BYTES);
	assert_true(read_mad(&client, &received, MAX_MAD_BYTES) > 0);
	assert_int_equal(received.status, 0);
	return be16toh(received.header.status) & ~UMAD_SMP_DIRECTION;
}

static void
directed_route_records_the_return_path(void **state)
{
	const struct umad_smp *answer = (struct umad_smp *)received.bytes;
	struct umad_smp *smp = prepare_smp(UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_DESC, 2);

	(void)state;
	assert_int_equal(transact(), 0);
	assert_string_equal((const char *)answer->data, "ibex-sim mlx5_3");
	assert_int_equal(be16toh(answer->status), UMAD_SMP_DIRECTION);
	assert_int_equal(answer->hop_ptr, 0);
	assert_memory_equal(answer->return_path, ((uint8_t[]){0, 1, 1}), 3);

	smp->initial_path[1] = 2;
	assert_int_equal(write_mad(&client, &sent, MAD_BYTES), -EINVAL);
	smp->initial_path[1] = 1;
	smp->hop_cnt = UMAD_SMP_MAX_HOPS;
	assert_int_equal(write_mad(&client, &sent, MAD_BYTES), -EINVAL);
	/* An adapter does not forward a directed-route SMP. */
	smp->hop_cnt = 3;
	smp->initial_path[3] = 1;
	sent.timeout_ms = 20;
	assert_int_equal(write_mad(&client, &sent, MAD_BYTES), MAD_BYTES);
	assert_true(read_mad(&client, &received, MAD_BYTES) > 0);
	assert_int_equal(received.status, ETIMEDOUT);
}

static void
each_bad_smp_has_its_status(void **state)
{
	(void)state;
	prepare_smp(UMAD_METHOD_SET, UMAD_SM_ATTR_NODE_INFO, 1);
	assert_int_equal(transact(), UMAD_STATUS_ATTR_NOT_SUPPORTED);
	prepare_smp(UMAD_METHOD_GET, UMAD_SM_ATTR_SWITCH_INFO, 2);
	assert_int_equal(transact(), UMAD_STATUS_ATTR_NOT_SUPPORTED);
	prepare_smp(UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, 2);
	assert_int_equal(transact(), UMAD_STATUS_ATTR_NOT_SUPPORTED);
	prepare_smp(UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 0)->class_version = 2;
	assert_int_equal(transact(), UMAD_STATUS_BAD_VERSION);
	for (unsigned int id = UMAD_SM_ATTR_GUID_INFO; id <= UMAD_SM_ATTR_MCAST_FT; id++) {
		prepare_smp(UMAD_METHOD_GET, id, 1)->attr_mod = UINT32_MAX;
		assert_int_equal(transact(), id == UMAD_SM_ATTR_RANDOM_FT ?
						     UMAD_STATUS_ATTR_NOT_SUPPORTED :
						     UMAD_STATUS_INVALID_ATTR_VALUE);
	}
}

/* infiniband-diags 44 predates XDR, so this reads it as mlx5_query_mad_ifc_port() does. */
static void
xdr_shows_in_the_second_extended_speed(void **state)
{
	const uint8_t *info = ((struct umad_smp *)received.bytes)->data;
	const unsigned int xdr_caps = 1 << 11 | 1 << 12;

	(void)state;
	prepare_smp(UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, 0);
	for (int xdr = 1; xdr >= 0; xdr--) {
		ctl("link %s 4x %s", client.name, xdr ? "xdr" : "ndr");
		assert_int_equal(transact(), 0);
		assert_int_equal(info[60] << 8 & xdr_caps, xdr ? xdr_caps : 0);
		assert_int_equal(info[56] >> 4 & 6, xdr ? 2 : 0);
	}
	ctl("sm wait");
}

static void
guid_info_set_adds_a_gid_and_keeps_the_first(void **state)
{
	const __be64 guids[] = {htobe64(1), htobe64(0x1405000000000077)};
	struct ibv_device **devices = ibv_get_device_list(NULL), **device = devices;
	struct host host = {0};
	union ibv_gid gid;

	(void)state;
	while (strcmp(ibv_get_device_name(*device), client.name) != 0)
		device++;
	host.context = ibv_open_device(*device);
	ibv_free_device_list(devices);
	memcpy(prepare_smp(UMAD_METHOD_SET, UMAD_SM_ATTR_GUID_INFO, 0)->data, guids, sizeof(guids));
	assert_int_equal(transact(), 0);
	/* Linux passes no event on for this. */
	assert_int_equal(poll(&(struct pollfd){host.context->async_fd, POLLIN, 0}, 1, 100), 0);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(ibv_query_gid(host.context, 1, i, &gid), 0);
		assert_int_equal(gid.global.interface_id, i == 0 ? htobe64(CLIENT_GUID) : guids[1]);
	}
	ibv_close_device(host.context);
}

/* `wanted` has a bit for each port of the switch. */
static void
await_broadcast_ports(uint16_t wanted)
{
	const uint8_t *block = ((struct umad_smp *)received.bytes)->data;

	prepare_smp(UMAD_METHOD_GET, UMAD_SM_ATTR_MCAST_FT, 1);
	for (int tries = 0; transact() != 0 || (block[0] << 8 | block[1]) != wanted; tries++) {
		assert_true(tries < LONG_TIMEOUT_MS);
		usleep(1000);
	}
}

static void
change_membership(const struct mad_port *port, uint64_t guid, uint8_t method)
{
	static const uint8_t broadcast[16] = {0xff, 0x12,	 0x40, 0x1b, 0xff,
					      0xff, [12] = 0xff, 0xff, 0xff, 0xff};
	const __be64 gid[] = {htobe64(UINT64_C(0xfe80) << 48), htobe64(guid)};
	struct umad_sa_packet *request = (struct umad_sa_packet *)sent.bytes;
	struct umad_sa_mcmember_record *record = (struct umad_sa_mcmember_record *)request->data;

	sent = (struct umad_buffer){
		.agent = umad_register(port->fd, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 1,
				       NULL),
		.timeout_ms = LONG_TIMEOUT_MS,
		.address = {.qpn = htobe32(1), .lid = htobe16(SM_LID)},
		.header = {UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, method,
			   .attr_id = htobe16(UMAD_SA_ATTR_MCMEMBER_REC)},
	};
	/* The server addresses the SA by a GRH with its well-known GUID, as a VF must. */
	sent.address.grh_present = port == &server;
	sent.address.ib_gid.global.subnet_prefix = gid[0];
	sent.address.ib_gid.global.interface_id = htobe64(SA_WELL_KNOWN_GUID);
	request->comp_mask = htobe64(UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
				     UMAD_SA_MCM_COMP_MASK_JOIN_STATE);
	memcpy(record->mgid, broadcast, sizeof(broadcast));
	memcpy(record->portgid, gid, sizeof(gid));
	record->scope_state = UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER;
	assert_int_equal(write_mad(port, &sent, MAD_BYTES), MAD_BYTES);
	assert_int_equal(read_mad(port, &received, MAD_BYTES), MAD_BYTES);
	assert_int_equal(received.header.status, 0);
}

static void
group_reaches_the_ports_that_joined_it(void **state)
{
	(void)state;
	change_membership(&client, CLIENT_GUID, UMAD_METHOD_SET);
	change_membership(&server, CLIENT_GUID + 1, UMAD_METHOD_SET);
	await_broadcast_ports(1 << 1 | 1 << 2);
	sent = make_request(add_agent(&client, 0, 0), 1, 0);
	sent.address.lid = htobe16(BROADCAST_LID);
	assert_int_equal(write_mad(&client, &sent, MAD_BYTES), MAD_BYTES);
	for (int device = 2; device <= 4; device++)
		assert_int_equal(ctl("counter mlx5_%d multicast_rcv_packets", device), device == 3);
	change_membership(&client, CLIENT_GUID, UMAD_SA_METHOD_DELETE);
	change_membership(&server, CLIENT_GUID + 1, UMAD_SA_METHOD_DELETE);
	await_broadcast_ports(0);
}

static void
lost_segments_and_acknowledgements_are_repeated(void **state)
{
	const size_t offset = offsetof(struct umad_vendor_packet, data), length = 3000;

	(void)state;
	add_agent(&server, UMAD_METHOD_GET, 1);
	sent = make_request(add_agent(&client, 0, 1), 1, 20);
	sent.retries = LONG_TIMEOUT_MS / 20;
	sent.vendor.rmpp_hdr.rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE;
	ctl("drop-mads %s 2 other", client.name);
	ctl("drop-mads %s 2 other", server.name);
	assert_int_equal(write_mad(&client, &sent, length), length);
	assert_int_equal(read_mad(&server, &received, MAX_MAD_BYTES), length);
	assert_memory_equal(received.bytes + offset, sent.bytes + offset, length - offset);
	expect_no_mad();
	assert_int_equal(umad_poll(server.fd, 0), -ETIMEDOUT);
}

static void
mad_needs_a_common_partition_with_a_full_member(void **state)
{
	/* The P_Key tables of the client and of the server. */
	static const struct {
		const char *keys[2];
		bool arrives;
	} cases[] = {
		{{"0 8001", "7fff 0 1"}, true},
		{{"0 0001", "7fff 0 8001"}, true},
		{{"0 0001", "7fff 0 0001"}, false},
		{{"0 8001", "ffff 0 8002"}, false},
	};

	(void)state;
	ctl("sm stop");
	add_agent(&server, UMAD_METHOD_GET, 0);
	sent = make_request(add_agent(&client, 0, 0), 1, 0);
	sent.address.pkey_index = 1;
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		ctl("pkeys %s %s", client.name, cases[i].keys[0]);
		ctl("pkeys %s %s", server.name, cases[i].keys[1]);
		ctl("counter switch/2 port_xmit_constraint_errors 0");
		assert_int_equal(write_mad(&client, &sent, MAD_BYTES), MAD_BYTES);
		assert_int_equal(ctl("counter switch/2 port_xmit_constraint_errors"),
				 !cases[i].arrives);
		if (cases[i].arrives) {
			assert_int_equal(read_mad(&server, &received, MAD_BYTES), MAD_BYTES);
			assert_int_equal(received.address.pkey_index, 2);
		}
		assert_int_equal(umad_poll(server.fd, 0), -ETIMEDOUT);
	}
	ctl("sm start");
}

static bool
is_sm(void)
{
	umad_port_t port;

	assert_int_equal(umad_get_port(client.name, 1, &port), 0);
	umad_release_port(&port);
	return be32toh(port.capmask) & IBV_PORT_SM;
}

static void
issm_has_one_holder(void **state)
{
	char path[64];
	int holder;

	(void)state;
	ctl("sm stop");
	assert_int_equal(umad_get_issm_path(client.name, 1, path, sizeof(path)), 0);
	holder = open(path, O_RDONLY);
	assert_true(is_sm());
	assert_int_equal(open(path, O_RDONLY | O_NONBLOCK), -1);
	assert_int_equal(errno, EAGAIN);
	close(holder);
	ctl("sm start");
	assert_false(is_sm());
}

static void
removal_fails_open_files_permanently(void **state)
{
	(void)state;
	sent = make_request(add_agent(&client, 0, 0), 1, LONG_TIMEOUT_MS);
	assert_int_equal(write_mad(&client, &sent, MAD_BYTES), MAD_BYTES);
	assert_int_equal(umad_poll(client.fd, LONG_TIMEOUT_MS), 0);
	ctl("remove %s", client.name);
	assert_true(umad_open_port(client.name, 1) < 0);
	ctl("restore %s", client.name);
	assert_int_equal(read_mad(&client, &received, MAD_BYTES), -EIO);
	assert_int_equal(write_mad(&client, &sent, MAD_BYTES), -EIO);
	assert_true(umad_register(client.fd, UMAD_CLASS_PERF_MGMT, 1, 0, NULL) < 0);
	ctl("sm wait");
	close_mad_ports(NULL);
	open_mad_ports(NULL);
	expect_no_mad();
}

int
test_fabric(void)
{
	const struct CMUnitTest tests[] = {
		MAD_TEST(directed_route_records_the_return_path),
		MAD_TEST(each_bad_smp_has_its_status),
		MAD_TEST(xdr_shows_in_the_second_extended_speed),
		MAD_TEST(guid_info_set_adds_a_gid_and_keeps_the_first),
		MAD_TEST(group_reaches_the_ports_that_joined_it),
		MAD_TEST(lost_segments_and_acknowledgements_are_repeated),
		MAD_TEST(mad_needs_a_common_partition_with_a_full_member),
		MAD_TEST(issm_has_one_holder),
		MAD_TEST(removal_fails_open_files_permanently),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
