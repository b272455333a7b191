/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * usage: list-features EAL_OPTION...
 *
 * Print whether port 0 supports each feature that the ethdev API reveals: Y, N, or P for a part.
 * The names and their definitions are those of DPDK's doc/guides/nics/features.rst. An operation
 * is supported if it succeeds. If it fails with anything but ENOTSUP, this program fails.
 */

#include <err.h>
#include <stdlib.h>

#include <rte_ethdev.h>
#include <rte_flow.h>

#define PORT 0
#define QUEUES 2

#define REQUIRE(condition) ((condition) ? (void)0 : errx(EXIT_FAILURE, "%s", #condition))

static struct rte_eth_dev_info info;
static struct rte_mempool *pool;

static void
report(const char *feature, bool offered)
{
	printf("%s = %s\n", feature, offered ? "Y" : "N");
}

/* A feature of two parts, such as an offload for Rx and for Tx. */
static void
report_parts(const char *feature, bool first, bool second)
{
	printf("%s = %c\n", feature, "NPY"[first + second]);
}

/* RSS is complete only if the mbuf also carries the hash. */
static void
report_rss(const char *feature, bool distributes)
{
	report_parts(feature, distributes,
		     distributes && (info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_RSS_HASH));
}

static void
report_call(const char *feature, int result)
{
	if (result < 0 && result != -ENOTSUP)
		errx(EXIT_FAILURE, "%s: %s", feature, strerror(-result));
	report(feature, result >= 0);
}

static int
start(const struct rte_eth_conf *conf)
{
	uint16_t queues = RTE_MIN(info.max_rx_queues, QUEUES);
	int ret = rte_eth_dev_configure(PORT, queues, queues, conf);

	for (uint16_t i = 0; i < queues && ret == 0; i++) {
		REQUIRE(rte_eth_rx_queue_setup(PORT, i, 0, SOCKET_ID_ANY, NULL, pool) == 0);
		REQUIRE(rte_eth_tx_queue_setup(PORT, i, 0, SOCKET_ID_ANY, NULL) == 0);
	}
	return ret < 0 ? ret : rte_eth_dev_start(PORT);
}

static void
report_capabilities(void)
{
	const uint64_t rx = info.rx_offload_capa, tx = info.tx_offload_capa;

	report("Speed capabilities", info.speed_capa != 0);
	report("Link status event", *info.dev_flags & RTE_ETH_DEV_INTR_LSC);
	report("Removal event", *info.dev_flags & RTE_ETH_DEV_INTR_RMV);
	report("Fast mbuf free", tx & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE);
	report("Runtime Rx queue setup", info.dev_capa & RTE_ETH_DEV_CAPA_RUNTIME_RX_QUEUE_SETUP);
	report("Runtime Tx queue setup", info.dev_capa & RTE_ETH_DEV_CAPA_RUNTIME_TX_QUEUE_SETUP);
	report("Scattered Rx", rx & RTE_ETH_RX_OFFLOAD_SCATTER);
	report("LRO", rx & RTE_ETH_RX_OFFLOAD_TCP_LRO);
	report("TSO", tx & RTE_ETH_TX_OFFLOAD_TCP_TSO);
	report("Unicast MAC filter", info.max_mac_addrs > 1);
	report_rss("RSS hash", info.flow_type_rss_offloads != 0);
	report("VLAN filter", rx & RTE_ETH_RX_OFFLOAD_VLAN_FILTER);
	report("CRC offload", rx & RTE_ETH_RX_OFFLOAD_KEEP_CRC);
	report_parts("VLAN offload", rx & RTE_ETH_RX_OFFLOAD_VLAN_STRIP,
		     tx & RTE_ETH_TX_OFFLOAD_VLAN_INSERT);
	report_parts("QinQ offload", rx & RTE_ETH_RX_OFFLOAD_QINQ_STRIP,
		     tx & RTE_ETH_TX_OFFLOAD_QINQ_INSERT);
	report_parts("L3 checksum offload", rx & RTE_ETH_RX_OFFLOAD_IPV4_CKSUM,
		     tx & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM);
	report_parts("L4 checksum offload", rx & RTE_ETH_RX_OFFLOAD_TCP_CKSUM,
		     tx & RTE_ETH_TX_OFFLOAD_TCP_CKSUM);
	report("Timestamp offload", rx & RTE_ETH_RX_OFFLOAD_TIMESTAMP);
	/* DPDK defines the two "Inner" rows by the offloads of the outer headers. */
	report_parts("Inner L3 checksum", rx & RTE_ETH_RX_OFFLOAD_OUTER_IPV4_CKSUM,
		     tx & RTE_ETH_TX_OFFLOAD_OUTER_IPV4_CKSUM);
	report_parts("Inner L4 checksum", rx & RTE_ETH_RX_OFFLOAD_OUTER_UDP_CKSUM,
		     tx & RTE_ETH_TX_OFFLOAD_OUTER_UDP_CKSUM);
}

static void
report_rss_updates(void)
{
	struct rte_eth_rss_reta_entry64 reta[RTE_ETH_RSS_RETA_SIZE_512 / RTE_ETH_RETA_GROUP_SIZE] =
		{{.mask = 1, .reta = {1}}};
	uint8_t key[UINT8_MAX] = {1};
	struct rte_eth_rss_conf rss = {.rss_key = key,
				       .rss_key_len = info.hash_key_size,
				       .rss_hf = RTE_ETH_RSS_IP & info.flow_type_rss_offloads};

	report_call("RSS key update", rte_eth_dev_rss_hash_update(PORT, &rss));
	report("RSS reta update",
	       info.reta_size > 0 && rte_eth_dev_rss_reta_update(PORT, reta, info.reta_size) == 0);
}

/* Inner RSS is requested by a flow rule with level 2. */
static void
report_inner_rss(void)
{
	const uint16_t queues[QUEUES] = {0, 1};
	const struct rte_flow_attr attr = {.ingress = 1};
	const struct rte_flow_action_rss rss = {.level = 2, .queue_num = QUEUES, .queue = queues};
	const struct rte_flow_item pattern[] = {{.type = RTE_FLOW_ITEM_TYPE_IPV4},
						{.type = RTE_FLOW_ITEM_TYPE_UDP},
						{.type = RTE_FLOW_ITEM_TYPE_VXLAN},
						{.type = RTE_FLOW_ITEM_TYPE_END}};
	const struct rte_flow_action actions[] = {{.type = RTE_FLOW_ACTION_TYPE_RSS, .conf = &rss},
						  {.type = RTE_FLOW_ACTION_TYPE_END}};

	report_rss("Inner RSS", rte_flow_validate(PORT, &attr, pattern, actions, NULL) == 0);
}

/* A ConnectX-3 accepts further items only after an exact destination address. */
static const struct rte_flow_item_eth eth_spec = {.hdr.dst_addr = {{0x02, 0, 0, 0, 0, 1}}};
static const struct rte_flow_item_eth eth_mask = {
	.hdr.dst_addr = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}}};

#define ITEM(name, ...) \
	{ \
		.type = RTE_FLOW_ITEM_TYPE_##name, __VA_ARGS__ \
	}
#define ACTION(name, ...) \
	{ \
		.type = RTE_FLOW_ACTION_TYPE_##name, __VA_ARGS__ \
	}
#define ETH ITEM(ETH, .spec = &eth_spec, .mask = &eth_mask)

static void
report_rule(const char *feature, const struct rte_flow_item *pattern,
	    const struct rte_flow_action *actions)
{
	const struct rte_flow_attr attr = {.ingress = 1};

	report(feature, rte_flow_validate(PORT, &attr, pattern, actions, NULL) == 0);
}

/* In the arrays of items and of actions, the zeros that remain are the END entry. */
static void
report_flow_items(void)
{
	const struct rte_flow_item_vlan vlan = {.hdr.vlan_tci = RTE_BE16(5)};
	const struct rte_flow_action drop[2] = {ACTION(DROP)};
	const struct {
		const char *feature;
		struct rte_flow_item pattern[5];
	} rules[] = {
		{"rte_flow item eth", {ETH}},
		{"rte_flow item vlan", {ETH, ITEM(VLAN, .spec = &vlan)}},
		{"rte_flow item ipv4", {ETH, ITEM(IPV4)}},
		{"rte_flow item ipv6", {ETH, ITEM(IPV6)}},
		{"rte_flow item tcp", {ETH, ITEM(IPV4), ITEM(TCP)}},
		{"rte_flow item udp", {ETH, ITEM(IPV4), ITEM(UDP)}},
		{"rte_flow item vxlan", {ETH, ITEM(IPV4), ITEM(UDP), ITEM(VXLAN)}},
	};

	for (size_t i = 0; i < RTE_DIM(rules); i++)
		report_rule(rules[i].feature, rules[i].pattern, drop);
}

static void
report_flow_actions(void)
{
	const uint16_t queues[QUEUES] = {0, 1};
	const struct rte_flow_action_rss rss = {.queue_num = QUEUES, .queue = queues};
	const struct rte_flow_action_queue queue = {.index = 0};
	const struct rte_flow_action_mark mark = {.id = 7};
	const struct rte_flow_item pattern[2] = {ETH};
	const struct {
		const char *feature;
		struct rte_flow_action actions[3];
	} rules[] = {
		{"rte_flow action drop", {ACTION(DROP)}},
		{"rte_flow action queue", {ACTION(QUEUE, .conf = &queue)}},
		{"rte_flow action rss", {ACTION(RSS, .conf = &rss)}},
		{"rte_flow action count", {ACTION(COUNT), ACTION(QUEUE, .conf = &queue)}},
		{"rte_flow action flag", {ACTION(FLAG), ACTION(QUEUE, .conf = &queue)}},
		{"rte_flow action mark",
		 {ACTION(MARK, .conf = &mark), ACTION(QUEUE, .conf = &queue)}},
	};

	for (size_t i = 0; i < RTE_DIM(rules); i++)
		report_rule(rules[i].feature, pattern, rules[i].actions);
}

static void
report_operations(void)
{
	struct rte_ether_addr group = {{0x01, 0x00, 0x5e, 0, 0, 1}};
	struct rte_eth_dev_module_info module;
	struct rte_eth_burst_mode mode;
	struct rte_eth_fc_conf pause;
	struct rte_eth_stats stats;
	struct rte_eth_link link;
	char firmware[64];

	report_call("Link status", rte_eth_link_get(PORT, &link));
	report_call("Free Tx mbuf on demand", rte_eth_tx_done_cleanup(PORT, 0, 0));
	report_call("Burst mode info", rte_eth_rx_burst_mode_get(PORT, 0, &mode));
	report_call("MTU update", rte_eth_dev_set_mtu(PORT, 1400));
	report_call("Promiscuous mode", rte_eth_promiscuous_enable(PORT));
	report_call("Allmulticast mode", rte_eth_allmulticast_enable(PORT));
	report_call("Multicast MAC filter", rte_eth_dev_set_mc_addr_list(PORT, &group, 1));
	report_call("Flow control", rte_eth_dev_flow_ctrl_get(PORT, &pause));
	report("Packet type parsing",
	       rte_eth_dev_get_supported_ptypes(PORT, RTE_PTYPE_ALL_MASK, NULL, 0) > 0);
	report_call("Rx descriptor status", rte_eth_rx_descriptor_status(PORT, 0, 0));
	report_call("Tx descriptor status", rte_eth_tx_descriptor_status(PORT, 0, 0));
	report_call("Basic stats", rte_eth_stats_get(PORT, &stats));
	report_call("Extended stats", rte_eth_xstats_get(PORT, NULL, 0));
	report_call("FW version", rte_eth_dev_fw_version_get(PORT, firmware, sizeof(firmware)));
	report_call("Module EEPROM dump", rte_eth_dev_get_module_info(PORT, &module));
	report_rss_updates();
	report_inner_rss();
	report_flow_items();
	report_flow_actions();
	report_call("Queue start/stop", rte_eth_dev_rx_queue_stop(PORT, 0));
}

int
main(int argc, char **argv)
{
	struct rte_eth_conf conf = {0};

	REQUIRE(rte_eal_init(argc, argv) >= 0 && rte_eth_dev_info_get(PORT, &info) == 0);
	pool = rte_pktmbuf_pool_create("pool", 8191, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
				       SOCKET_ID_ANY);
	REQUIRE(pool != NULL);
	report_capabilities();

	conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IP & info.flow_type_rss_offloads;
	conf.rxmode.mq_mode = info.flow_type_rss_offloads != 0 ? RTE_ETH_MQ_RX_RSS : 0;
	REQUIRE(start(&conf) == 0);
	report_operations();
	REQUIRE(rte_eth_dev_stop(PORT) == 0);

	conf.intr_conf.rxq = 1;
	report_call("Rx interrupt", start(&conf) ?: rte_eth_dev_rx_intr_enable(PORT, 0));
	REQUIRE(rte_eth_dev_stop(PORT) == 0 && rte_eth_dev_close(PORT) == 0);
	return rte_eal_cleanup();
}
