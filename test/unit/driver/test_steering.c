/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Which frames a port takes, and which queue gets them. */

#include <netinet/in.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>

#include <rte_thash.h>

#include "harness.h"

#define KEY_SIZE 40
#define MAX_RETA_SIZE 512

#define OWN (on_mlx4() ? "00:02:c9:1b:e0:06" : "00:02:c9:1b:e0:01")
#define OTHER "02:00:00:00:00:07"
#define BROADCAST "ff:ff:ff:ff:ff:ff"
#define MULTICAST "01:00:5e:00:00:05"
#define SOLICITED_NODE "33:33:ff:00:00:01"

/* An IP frame and a non-IP frame match different rules, so both are sent and must agree. */
static bool
admits(const char *destination)
{
	struct frame frames[2];
	unsigned int count;

	frame_plain(&frames[0], 64, 0);
	frame_ip(&frames[1],
		 &(struct headers){.version = 4, .protocol = IPPROTO_UDP, .vlan = true});
	for (size_t i = 0; i < RTE_DIM(frames); i++) {
		assert_int_equal(rte_ether_unformat_addr(destination, (void *)frames[i].bytes), 0);
		send_one(packet_of(&frames[i]));
	}
	count = drain(receiver, 0);
	assert_true(count == 0 || count == RTE_DIM(frames));
	return count > 0;
}

static void
filtered_pair_start(void)
{
	pair_start(&(struct settings){
		.conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
		.conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP,
		.filtered = true,
	});
}

static void
promiscuous_and_all_multicast_widen_the_filter(void **state __rte_unused)
{
	filtered_pair_start();
	for (unsigned int mode = 0; mode <= 4; mode++) {
		bool promiscuous = mode & 2, all_multicast = mode & 1;

		assert_int_equal(promiscuous ? rte_eth_promiscuous_enable(receiver) :
					       rte_eth_promiscuous_disable(receiver),
				 0);
		assert_int_equal(all_multicast ? rte_eth_allmulticast_enable(receiver) :
						 rte_eth_allmulticast_disable(receiver),
				 0);
		for (int restarted = 0; restarted <= 1; restarted++) {
			assert_true(admits(OWN) && admits(BROADCAST));
			assert_int_equal(admits(SOLICITED_NODE), !on_mlx4() || mode % 4 != 0);
			assert_int_equal(admits(MULTICAST), promiscuous || all_multicast);
			assert_int_equal(admits(OTHER), promiscuous);
			assert_int_equal(rte_eth_dev_stop(receiver), 0);
			assert_int_equal(rte_eth_dev_start(receiver), 0);
		}
	}
}

static void
a_new_address_replaces_the_old_unless_the_kernel_refuses(void **state __rte_unused)
{
	struct rte_ether_addr mac;

	filtered_pair_start();
	rte_ether_unformat_addr(OTHER, &mac);
	ctl(on_mlx4() ? "fail mlx4_0 create_flow ENOMEM" : "fail mlx5_1 create_flow ENOMEM 1");
	assert_int_equal(rte_eth_dev_default_mac_addr_set(receiver, &mac), -ENOMEM);
	assert_int_equal(logged("the adapter is full"), 1);
	assert_true(admits(OWN) && !admits(OTHER));
	assert_int_equal(rte_eth_dev_default_mac_addr_set(receiver, &mac), 0);
	assert_true(admits(OTHER) && !admits(OWN));
}

static struct rte_ether_addr
address_of(const char *text)
{
	struct rte_ether_addr address;

	assert_int_equal(rte_ether_unformat_addr(text, &address), 0);
	return address;
}

static bool
admits_address(const struct rte_ether_addr *address)
{
	char text[RTE_ETHER_ADDR_FMT_SIZE];

	rte_ether_format_addr(text, sizeof(text), address);
	return admits(text);
}

static void
the_unicast_list_holds_as_many_addresses_as_it_says(void **state __rte_unused)
{
	struct rte_ether_addr mac = {{2}};
	struct rte_eth_dev_info info;

	filtered_pair_start();
	assert_int_equal(rte_eth_dev_info_get(receiver, &info), 0);
	for (mac.addr_bytes[5] = 1; mac.addr_bytes[5] < info.max_mac_addrs; mac.addr_bytes[5]++) {
		assert_false(admits_address(&mac));
		assert_int_equal(rte_eth_dev_mac_addr_add(receiver, &mac, 0), 0);
		assert_true(admits_address(&mac));
	}
	assert_int_equal(rte_eth_dev_mac_addr_add(receiver, &mac, 0), -ENOSPC);
	mac = address_of(OTHER);
	assert_int_equal(rte_eth_dev_mac_addr_remove(receiver, &mac), 0);
	for (int restarted = 0; restarted <= 1; restarted++) {
		assert_true(!admits(OTHER) && admits(OWN) && admits("02:00:00:00:00:7f"));
		assert_false(rte_eth_dev_stop(receiver) || rte_eth_dev_start(receiver));
	}
}

static void
a_multicast_list_replaces_the_last_unless_it_is_refused(void **state __rte_unused)
{
	struct rte_ether_addr list[1025] = {address_of(MULTICAST), address_of(MULTICAST),
					    address_of(SOLICITED_NODE), address_of(OTHER)};

	filtered_pair_start();
	assert_int_equal(rte_eth_dev_set_mc_addr_list(receiver, list, 3), 0);
	assert_int_equal(rte_eth_dev_set_mc_addr_list(receiver, list + 2, 2), -EINVAL);
	assert_int_equal(logged(OTHER " is not multicast"), 1);
	assert_int_equal(rte_eth_dev_set_mc_addr_list(receiver, list, RTE_DIM(list)), -ENOSPC);
	assert_false(rte_eth_dev_stop(receiver) || rte_eth_dev_start(receiver));
	assert_true(admits(MULTICAST) && admits(SOLICITED_NODE) && !admits("01:00:5e:00:00:06"));
	assert_int_equal(rte_eth_dev_set_mc_addr_list(receiver, NULL, 0), 0);
	assert_true(!admits(MULTICAST) && admits(OWN));
}

/* A bit for each of VLANs 7 and 8, and for no tag, on which a frame for the port arrives. */
static unsigned int
admitted_vlans(void)
{
	unsigned int admitted = 0;
	struct frame frame;

	for (unsigned int i = 0; i < 3; i++) {
		struct rte_ether_addr own = address_of(OWN);

		frame_ip(&frame, &(struct headers){4, IPPROTO_UDP, .vlan = i < 2});
		memcpy(frame.bytes, &own, sizeof(own));
		/* The filter disregards the priority. */
		if (i < 2)
			memcpy(frame.bytes + RTE_ETHER_HDR_LEN, (uint8_t[]){0xa0, 7 + i}, 2);
		send_one(packet_of(&frame));
		admitted |= drain(receiver, 0) << i;
	}
	return admitted;
}

static void
the_vlan_filter_admits_the_listed_vlans_while_it_is_on(void **state __rte_unused)
{
	filtered_pair_start();
	assert_int_equal(rte_eth_dev_set_vlan_offload(receiver, RTE_ETH_VLAN_FILTER_OFFLOAD), 0);
	assert_int_equal(admitted_vlans(), 7);
	assert_int_equal(rte_eth_dev_vlan_filter(receiver, 7, 1), 0);
	assert_int_equal(admitted_vlans(), 5);
	assert_int_equal(rte_eth_dev_vlan_filter(receiver, 8, 1), 0);
	assert_int_equal(admitted_vlans(), 7);
	assert_int_equal(rte_eth_dev_vlan_filter(receiver, 7, 0), 0);
	assert_false(rte_eth_dev_stop(receiver) || rte_eth_dev_start(receiver));
	assert_int_equal(admitted_vlans(), 6);
	assert_int_equal(rte_eth_dev_set_vlan_offload(receiver, 0), 0);
	assert_int_equal(admitted_vlans(), 7);
}

static unsigned long
kernel_frames(void)
{
	return strtoul(ctl("counter %s rx_packets", receiver_name()), NULL, 10);
}

/* How many copies of a frame arrive that has these four bytes after its addresses, or none. */
static unsigned int
copies_with_tag(const char *destination, uint16_t tpid, uint16_t tci)
{
	struct frame frame;

	frame_ip(&frame, &(struct headers){4, IPPROTO_UDP, .vlan = tpid != 0});
	assert_int_equal(rte_ether_unformat_addr(destination, (void *)frame.bytes), 0);
	if (tpid != 0)
		memcpy(frame.bytes + 2 * RTE_ETHER_ADDR_LEN,
		       (rte_be16_t[]){rte_cpu_to_be_16(tpid), rte_cpu_to_be_16(tci)}, 4);
	send_one(packet_of(&frame));
	return drain(receiver, 0);
}

static void
filter_vlan(uint16_t vlan)
{
	assert_int_equal(rte_eth_dev_set_vlan_offload(receiver, RTE_ETH_VLAN_FILTER_OFFLOAD), 0);
	assert_int_equal(rte_eth_dev_vlan_filter(receiver, vlan, 1), 0);
}

static void
the_vlan_filter_admits_frames_that_are_on_no_vlan(void **state __rte_unused)
{
	const char *const wanted[] = {OWN, BROADCAST, MULTICAST, on_mlx4() ? OWN : SOLICITED_NODE};
	struct rte_ether_addr group = address_of(MULTICAST);
	unsigned long before;

	filtered_pair_start();
	assert_int_equal(rte_eth_dev_set_mc_addr_list(receiver, &group, 1), 0);
	filter_vlan(100);
	for (size_t i = 0; i < RTE_DIM(wanted); i++) {
		assert_int_equal(copies_with_tag(wanted[i], 0, 0), 1);
		assert_int_equal(copies_with_tag(wanted[i], RTE_ETHER_TYPE_VLAN, 0xa000), 1);
		assert_int_equal(copies_with_tag(wanted[i], RTE_ETHER_TYPE_VLAN, 100), 1);
		assert_int_equal(copies_with_tag(wanted[i], RTE_ETHER_TYPE_VLAN, 101), 0);
	}
	assert_int_equal(copies_with_tag(OTHER, 0, 0), 0);
	/* A ConnectX-3's rule knows only of customer tags. */
	assert_true(on_mlx4() || copies_with_tag(OWN, RTE_ETHER_TYPE_QINQ, 101) == 0);
	before = kernel_frames();
	assert_int_equal(copies_with_tag(OWN, RTE_ETHER_TYPE_VLAN, 101), 0);
	/* mlx5_core's netdev filters VLANs too. */
	assert_int_equal(kernel_frames(), before + on_mlx4());
	assert_int_equal(rte_eth_allmulticast_enable(receiver), 0);
	for (size_t i = 0; i < RTE_DIM(wanted); i++)
		assert_int_equal(copies_with_tag(wanted[i], 0, 0), 1);
}

static void
a_vlan_that_the_kernel_refuses_at_any_step_leaves_nothing(void **state __rte_unused)
{
	const char *device = on_mlx4() ? "mlx4_0" : "mlx5_1";
	unsigned int skip = 0;
	char *before;

	filtered_pair_start();
	assert_int_equal(rte_eth_dev_set_vlan_offload(receiver, RTE_ETH_VLAN_FILTER_OFFLOAD), 0);
	before = strdup(ctl("objects %s", receiver_name()));
	for (;; skip++) {
		ctl("fail %s create_flow ENOMEM %u", device, skip);
		if (rte_eth_dev_vlan_filter(receiver, 7, 1) == 0)
			break;
		assert_string_equal(ctl("objects %s", receiver_name()), before);
	}
	free(before);
	ctl("fail %s none", device);
	assert_true(skip >= 4);
	assert_int_equal(admitted_vlans(), 5);
}

static void
list_all_vlans(void)
{
	for (uint16_t vlan = 0; vlan <= RTE_ETHER_MAX_VLAN_ID; vlan++)
		filter_vlan(vlan);
}

static void
addresses_times_vlans_have_a_limit_that_leaves_room_for_every_vlan(void **state __rte_unused)
{
	/* On mlx5 an address takes an entry of one table for each of IPv4's and IPv6's UDP. */
	const unsigned int most = on_mlx4() ? 7 : 3;
	struct rte_ether_addr mac = {{2}};

	filtered_pair_start();
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	list_all_vlans();
	for (mac.addr_bytes[5] = 2; mac.addr_bytes[5] <= most; mac.addr_bytes[5]++)
		assert_int_equal(rte_eth_dev_mac_addr_add(receiver, &mac, 0), 0);
	assert_int_equal(rte_eth_dev_mac_addr_add(receiver, &mac, 0), -ENOSPC);
	assert_int_equal(logged("on 4096 VLANs"), 1);
	assert_int_equal(logged("more than the filter's 32768"), 1);

	for (uint16_t vlan = 8; vlan <= RTE_ETHER_MAX_VLAN_ID; vlan++)
		assert_int_equal(rte_eth_dev_vlan_filter(receiver, vlan, 0), 0);
	assert_int_equal(rte_eth_dev_mac_addr_add(receiver, &mac, 0), 0);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	assert_int_equal(admitted_vlans(), 5);
}

static void
hash_types_that_the_filter_has_no_room_for_are_refused(void **state __rte_unused)
{
	const struct rte_eth_conf wide = {
		.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
		.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP,
	};
	struct rte_eth_rss_conf conf = wide.rx_adv_conf.rss_conf;
	struct rte_ether_addr mac = address_of(OTHER);

	if (on_mlx4())
		skip();
	filtered_pair_start();
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	list_all_vlans();
	assert_int_equal(rte_eth_dev_mac_addr_add(receiver, &mac, 0), 0);
	assert_int_equal(rte_eth_dev_rss_hash_update(receiver, &conf), -ENOSPC);
	assert_int_equal(rte_eth_dev_configure(receiver, 1, 1, &wide), -ENOSPC);
	assert_int_equal(rte_eth_dev_mac_addr_remove(receiver, &mac), 0);
	assert_int_equal(rte_eth_dev_configure(receiver, 1, 1, &wide), 0);
}

static void
a_multicast_list_of_full_length_admits_each_group(void **state __rte_unused)
{
	struct rte_ether_addr list[1024];

	pair_start(&(struct settings){.filtered = true});
	for (unsigned int i = 0; i < RTE_DIM(list); i++)
		list[i] = (struct rte_ether_addr){{1, 0, 0x5e, 1, i >> CHAR_BIT, i}};
	assert_int_equal(rte_eth_dev_set_mc_addr_list(receiver, list, RTE_DIM(list)), 0);
	for (unsigned int i = 0; i < RTE_DIM(list); i++)
		assert_true(admits_address(&list[i]));
	assert_false(admits(MULTICAST));
}

static void
the_kernel_keeps_what_the_port_did_not_ask_for(void **state __rte_unused)
{
	struct rte_ether_addr mac = address_of(OTHER);
	unsigned long before;

	filtered_pair_start();
	before = kernel_frames();
	assert_true(admits(OWN) && admits(BROADCAST));
	assert_int_equal(kernel_frames(), before);
	/* mlx5_core's netdev takes neither a VLAN nor a group that it has not been given. */
	assert_false(admits(MULTICAST));
	assert_int_equal(kernel_frames(), before + (on_mlx4() ? 2 : 0));
	assert_int_equal(rte_eth_dev_default_mac_addr_set(receiver, &mac), 0);
	assert_false(admits(OWN));
	assert_int_equal(kernel_frames(), before + (on_mlx4() ? 4 : 1));
}

/* DPDK's own Toeplitz hash of the frame's addresses, and maybe its ports. */
static uint32_t
software_hash(const struct frame *frame, uint8_t version, bool with_ports, const uint8_t *key)
{
	size_t first = version == 4 ? offsetof(struct rte_ipv4_hdr, src_addr) :
				      offsetof(struct rte_ipv6_hdr, src_addr);
	unsigned int words = (version == 4 ? 2 : 8) + with_ports;
	uint32_t tuple[9];

	memcpy(tuple, frame->bytes + RTE_ETHER_HDR_LEN + first, words * sizeof(*tuple));
	for (unsigned int i = 0; i < words; i++)
		tuple[i] = rte_be_to_cpu_32(tuple[i]);
	return rte_softrss(tuple, words, key);
}

static uint16_t
queue_of_hash(uint32_t hash)
{
	struct rte_eth_rss_reta_entry64 reta[MAX_RETA_SIZE / RTE_ETH_RETA_GROUP_SIZE];
	struct rte_eth_dev_info info;
	uint32_t entry;

	memset(reta, 0xff, sizeof(reta));
	assert_int_equal(rte_eth_dev_info_get(receiver, &info), 0);
	assert_int_equal(rte_eth_dev_rss_reta_query(receiver, reta, info.reta_size), 0);
	entry = hash % info.reta_size;
	return reta[entry / RTE_ETH_RETA_GROUP_SIZE].reta[entry % RTE_ETH_RETA_GROUP_SIZE];
}

static void
assert_hashes(uint64_t types, const uint8_t *given_key, const char *destination)
{
	static const uint8_t protocols[] = {IPPROTO_TCP, IPPROTO_UDP, IPPROTO_GRE};
	alignas(uint32_t) uint8_t key[KEY_SIZE];
	struct rte_eth_rss_conf in_use = {.rss_key = key, .rss_key_len = sizeof(key)};
	struct rte_eth_dev_info info;
	struct frame frame;

	assert_int_equal(rte_eth_dev_rss_hash_conf_get(receiver, &in_use), 0);
	assert_int_equal(rte_eth_dev_info_get(receiver, &info), 0);
	assert_int_equal(in_use.rss_hf, types);
	if (given_key != NULL)
		assert_memory_equal(key, given_key, sizeof(key));

	for (uint32_t flow = 0; flow < 600; flow++) {
		struct headers headers = {flow % 2 ? 4 : 6, protocols[flow % 3], .flow = flow};
		bool with_ports = (headers.protocol == IPPROTO_TCP && (types & RTE_ETH_RSS_TCP)) ||
				  (headers.protocol == IPPROTO_UDP && (types & RTE_ETH_RSS_UDP));
		bool hashed =
			with_ports || (types & RTE_ETH_RSS_IP) != 0 || (on_mlx4() && types != 0);
		struct rte_mbuf *packet;
		uint32_t hash;

		frame_ip(&frame, &headers);
		rte_ether_unformat_addr(destination, (void *)frame.bytes);
		hash = software_hash(&frame, headers.version, with_ports, key);
		send_one(packet_of(&frame));
		assert_int_equal(
			rte_eth_rx_burst(receiver, queue_of_hash(hashed ? hash : 0), &packet, 1),
			1);
		/*
		 * On the verbs datapath RSS chooses the queue, but the completion lacks the hash.
		 */
		hashed &= (info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_RSS_HASH) != 0;
		assert_int_equal(packet->ol_flags, hashed ? RTE_MBUF_F_RX_RSS_HASH : 0);
		if (hashed)
			assert_int_equal(packet->hash.rss, hash);
		rte_pktmbuf_free(packet);
	}
}

static void
rss_pair_start(uint16_t queues, uint64_t types, uint8_t *key)
{
	pair_start(&(struct settings){
		.conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
		.conf.rx_adv_conf.rss_conf = {key, KEY_SIZE, types},
		.queues = queues,
		.descriptors = 64,
		.pool = pool_create(2 * POOL_SIZE + 1, RTE_MBUF_DEFAULT_DATAROOM),
		.filtered = true,
	});
}

static void
assert_rss(uint16_t queues, uint64_t types, uint8_t *key, const char *destination)
{
	rss_pair_start(queues, types, key);
	assert_hashes(types, key, destination);
	if (on_mlx4())
		queues = rte_align32prevpow2(queues);
	/* The flows are too few to reach each of very many queues. */
	for (int i = 0; i < RTE_MIN(queues, 16); i++) {
		char name[RTE_ETH_XSTATS_NAME_SIZE];

		snprintf(name, sizeof(name), "rx_q%d_packets", i);
		assert_true(xstat(receiver, name) > 0);
	}
	ports_detach_all();
}

static void
hash_and_queue_match_rte_softrss_and_the_reta(void **state __rte_unused)
{
	const uint64_t all = RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP;
	uint8_t key[KEY_SIZE];
	uint64_t random = 0;

	for (size_t i = 0; i < sizeof(key); i++)
		key[i] = random_below(&random, UINT8_MAX + 1);
	assert_rss(4, all, key, OWN);
	assert_rss(4, all, NULL, on_mlx4() ? BROADCAST : SOLICITED_NODE);
	assert_rss(3, RTE_ETH_RSS_IP, NULL, OWN);
	assert_rss(32, RTE_ETH_RSS_UDP, key, BROADCAST);
}

static void
untagged_frames_are_hashed_under_the_vlan_filter(void **state __rte_unused)
{
	struct rte_eth_rss_conf conf = {.rss_hf = RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP};

	rss_pair_start(4, RTE_ETH_RSS_UDP, NULL);
	filter_vlan(100);
	assert_hashes(RTE_ETH_RSS_UDP, NULL, OWN);
	assert_int_equal(rte_eth_dev_rss_hash_update(receiver, &conf), 0);
	assert_hashes(conf.rss_hf, NULL, OWN);
}

/* Point every entry of the table to one of the first three queues, or the last three. */
static int
rotate_reta(unsigned int turn)
{
	struct rte_eth_rss_reta_entry64 reta[MAX_RETA_SIZE / RTE_ETH_RETA_GROUP_SIZE];
	struct rte_eth_dev_info info;

	memset(reta, 0xff, sizeof(reta));
	assert_int_equal(rte_eth_dev_info_get(receiver, &info), 0);
	for (unsigned int i = 0; i < info.reta_size; i++)
		reta[i / RTE_ETH_RETA_GROUP_SIZE].reta[i % RTE_ETH_RETA_GROUP_SIZE] =
			i % 3 + turn % 2;
	return rte_eth_dev_rss_reta_update(receiver, reta, info.reta_size);
}

/* F-Stack does this, and exits if it fails. */
static void
the_reta_size_from_before_the_configuration_takes_the_queues_in_turn(void **state __rte_unused)
{
	struct rte_eth_rss_reta_entry64 reta[MAX_RETA_SIZE / RTE_ETH_RETA_GROUP_SIZE];
	struct rte_eth_dev_info info;

	receiver = port_open(on_mlx4() ? "dev=mlx4_0,port=2" : "dev=mlx5_1");
	assert_int_equal(rte_eth_dev_info_get(receiver, &info), 0);
	ports_detach_all();
	rss_pair_start(4, RTE_ETH_RSS_IP, NULL);
	memset(reta, 0xff, sizeof(reta));
	for (unsigned int i = 0; i < info.reta_size; i++)
		reta[i / RTE_ETH_RETA_GROUP_SIZE].reta[i % RTE_ETH_RETA_GROUP_SIZE] = i % 4;
	assert_int_equal(rte_eth_dev_rss_reta_update(receiver, reta, info.reta_size), 0);
	assert_hashes(RTE_ETH_RSS_IP, NULL, OWN);
}

static void
key_types_and_reta_change_on_a_running_port(void **state __rte_unused)
{
	uint8_t key[KEY_SIZE] = "a key that has no more than forty bytes";
	struct rte_eth_rss_conf conf = {.rss_key = key,
					.rss_key_len = sizeof(key),
					.rss_hf = RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP};

	rss_pair_start(4, RTE_ETH_RSS_IP, NULL);
	ctl("fail %s create_flow ENOMEM 1", on_mlx4() ? "mlx4_0" : "mlx5_1");
	assert_int_equal(rte_eth_dev_rss_hash_update(receiver, &conf), -ENOMEM);
	assert_hashes(RTE_ETH_RSS_IP, NULL, OWN);
	assert_int_equal(rte_eth_dev_rss_hash_update(receiver, &conf), 0);
	assert_hashes(conf.rss_hf, key, OWN);

	assert_int_equal(rotate_reta(1), on_mlx4() ? -ENOTSUP : 0);
	assert_int_equal(queue_of_hash(0), !on_mlx4());
	assert_hashes(conf.rss_hf, key, OWN);
	assert_false(rte_eth_dev_stop(receiver) || rte_eth_dev_start(receiver));
	assert_int_equal(queue_of_hash(0), !on_mlx4());
	assert_hashes(conf.rss_hf, key, OWN);

	assert_int_equal(rte_eth_dev_rss_hash_update(receiver, &(struct rte_eth_rss_conf){0}), 0);
	assert_hashes(0, key, OWN);
}

struct traffic {
	struct rte_ether_addr destination;
	bool done;
	unsigned int frames;
	unsigned int lost_or_doubled;
};

static void *
send_until_done(void *context)
{
	struct traffic *traffic = context;
	struct frame frame;

	for (uint32_t flow = 0; !__atomic_load_n(&traffic->done, __ATOMIC_RELAXED); flow++) {
		unsigned int copies = 0;

		frame_ip(&frame,
			 &(struct headers){4, flow % 2 ? IPPROTO_TCP : IPPROTO_UDP, .flow = flow});
		memcpy(frame.bytes, &traffic->destination, sizeof(traffic->destination));
		send_one(packet_of(&frame));
		for (uint16_t queue = 0; queue < 4; queue++)
			copies += drain(receiver, queue);
		traffic->lost_or_doubled += copies != 1;
		__atomic_store_n(&traffic->frames, flow, __ATOMIC_RELAXED);
	}
	return NULL;
}

static void
update_under_traffic(const char *destination, unsigned int frames)
{
	const uint64_t types[] = {RTE_ETH_RSS_IP, RTE_ETH_RSS_TCP, 0,
				  RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP};
	struct traffic traffic = {.destination = address_of(destination)};
	pthread_t thread;
	int failures = 0;

	/* An emulated CPU is some twenty times slower. */
	frames /= on_real_kernel() ? 20 : 1;
	assert_int_equal(pthread_create(&thread, NULL, send_until_done, &traffic), 0);
	for (unsigned int turn = 0; turn < (on_real_kernel() ? 60 : 300) ||
				    __atomic_load_n(&traffic.frames, __ATOMIC_RELAXED) < frames;
	     turn++) {
		uint8_t key[KEY_SIZE] = {turn, 1, 2, 3, 4, 5, 6, 7};

		failures += rte_eth_dev_rss_hash_update(
				    receiver,
				    &(struct rte_eth_rss_conf){.rss_key = key,
							       .rss_key_len = KEY_SIZE,
							       .rss_hf = types[turn % 4]}) != 0;
		failures += !on_mlx4() && turn % 3 == 0 && rotate_reta(turn) != 0;
		failures += (turn % 5 == 0 ? rte_eth_promiscuous_enable(receiver) :
					     rte_eth_promiscuous_disable(receiver)) != 0;
	}
	__atomic_store_n(&traffic.done, true, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);
	assert_int_equal(failures, 0);
	assert_int_equal(traffic.lost_or_doubled, 0);
}

static void
updates_under_traffic_neither_lose_nor_double_a_packet(void **state __rte_unused)
{
	rss_pair_start(4, RTE_ETH_RSS_IP, NULL);
	update_under_traffic(OWN, 50000);
	filter_vlan(100);
	update_under_traffic(OWN, 10000);
	/*
	 * Under SR-IOV mlx4_ib gives all multicast flows one priority, so old and new both deliver.
	 */
	if (!on_mlx4())
		update_under_traffic(BROADCAST, 10000);
}

static void
a_key_of_52_bytes_is_refused(void **state __rte_unused)
{
	uint8_t key[52] = {0};
	const struct rte_eth_conf conf = {
		.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
		.rx_adv_conf.rss_conf = {key, sizeof(key), RTE_ETH_RSS_IP},
	};

	assert_int_equal(rte_eth_dev_configure(port_open("dev=mlx5_0"), 4, 4, &conf), -EINVAL);
	/* From DPDK 23.11 on, ethdev refuses it first. */
	assert_int_equal(logged("the RSS key has 52 bytes: give one of 40") +
				 logged("invalid RSS key len: 52, valid value: 40"),
			 1);
}

static void
a_running_port_reaches_the_limit_of_its_filter(void **state __rte_unused)
{
	struct rte_ether_addr mac = {{2}};

	pair_start(&(struct settings){.filtered = true});
	filter_vlan(0);
	for (mac.addr_bytes[5] = 2; mac.addr_bytes[5] <= 7; mac.addr_bytes[5]++) {
		assert_int_equal(rte_eth_dev_mac_addr_add(receiver, &mac, 0), 0);
		if (mac.addr_bytes[5] == 2)
			list_all_vlans();
	}
	assert_int_equal(rte_eth_dev_mac_addr_add(receiver, &mac, 0), -ENOSPC);
	assert_int_equal(rte_eth_allmulticast_enable(receiver), 0);
	assert_int_equal(rte_eth_allmulticast_disable(receiver), 0);
	assert_false(rte_eth_dev_stop(receiver) || rte_eth_dev_start(receiver));
	assert_int_equal(copies_with_tag(OTHER, RTE_ETHER_TYPE_VLAN, RTE_ETHER_MAX_VLAN_ID), 1);
	assert_int_equal(copies_with_tag(OTHER, 0, 0), 1);
}

static void
every_vlan_fits_under_four_hash_types(void **state __rte_unused)
{
	rss_pair_start(1, RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP, NULL);
	list_all_vlans();
	assert_int_equal(copies_with_tag(OWN, RTE_ETHER_TYPE_VLAN, RTE_ETHER_MAX_VLAN_ID), 1);
	assert_int_equal(copies_with_tag(OWN, 0, 0), 1);
}

/* These make tens of thousands of flows, which is too slow for the suite below. */
SUITE(full_filter, TEST(a_running_port_reaches_the_limit_of_its_filter),
      TEST(every_vlan_fits_under_four_hash_types));

SUITE(steering, TEST(promiscuous_and_all_multicast_widen_the_filter),
      TEST(a_new_address_replaces_the_old_unless_the_kernel_refuses),
      TEST(the_unicast_list_holds_as_many_addresses_as_it_says),
      TEST(a_multicast_list_replaces_the_last_unless_it_is_refused),
      TEST(the_vlan_filter_admits_the_listed_vlans_while_it_is_on),
      TEST(the_vlan_filter_admits_frames_that_are_on_no_vlan),
      TEST(a_vlan_that_the_kernel_refuses_at_any_step_leaves_nothing),
      TEST(untagged_frames_are_hashed_under_the_vlan_filter),
      TEST(hash_types_that_the_filter_has_no_room_for_are_refused),
      TEST(addresses_times_vlans_have_a_limit_that_leaves_room_for_every_vlan),
      TEST(a_multicast_list_of_full_length_admits_each_group),
      TEST(the_kernel_keeps_what_the_port_did_not_ask_for),
      TEST(key_types_and_reta_change_on_a_running_port),
      TEST(the_reta_size_from_before_the_configuration_takes_the_queues_in_turn),
      TEST(updates_under_traffic_neither_lose_nor_double_a_packet),
      TEST(hash_and_queue_match_rte_softrss_and_the_reta), TEST(a_key_of_52_bytes_is_refused));
