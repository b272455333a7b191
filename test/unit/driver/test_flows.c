/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The life of rte_flow rules. test_flow.py checks what they match, beside the stock drivers. */

#include <netinet/in.h>
#include <stdlib.h>

#include <rte_flow.h>

#include "harness.h"

#define ITEM(name, ...) ((struct rte_flow_item){.type = RTE_FLOW_ITEM_TYPE_##name, __VA_ARGS__})
#define ACTION(name, ...) \
	((struct rte_flow_action){.type = RTE_FLOW_ACTION_TYPE_##name, __VA_ARGS__})
#define TO_QUEUE(index) ACTION(QUEUE, .conf = &(struct rte_flow_action_queue){index})
#define ACTIONS(...) ((struct rte_flow_action[]){__VA_ARGS__, ACTION(END)})
#define PATTERN(...) ((struct rte_flow_item[]){__VA_ARGS__, ITEM(END)})
#define NOWHERE (-1)
#define QUEUES 4
#define MAX_RULES 65536
#define FIRST_ADDRESS RTE_IPV4(100, 0, 0, 0)

static struct rte_flow_error error;

/* Create a rule that matches the IPv4 frames of frame_ip(). */
static struct rte_flow *
create(uint32_t priority, const struct rte_flow_action *actions)
{
	static const struct rte_flow_item_eth spec = {.hdr.dst_addr = {{2, 0, 0, 0, 0, 2}}};
	static const struct rte_flow_item_eth mask = {
		.hdr.dst_addr = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}}};
	const struct rte_flow_item pattern[] = {ITEM(ETH, .spec = &spec, .mask = &mask), ITEM(VOID),
						ITEM(IPV4), ITEM(END)};

	return rte_flow_create(receiver,
			       &(struct rte_flow_attr){.priority = priority, .ingress = 1}, pattern,
			       actions, &error);
}

static void
start(void)
{
	pair_start(&(struct settings){.queues = QUEUES, .descriptors = 64});
}

static int
queue_of(const struct frame *frame)
{
	int found = NOWHERE;

	send_one(packet_of(frame));
	for (int queue = 0; queue < QUEUES; queue++)
		for (unsigned int count = drain(receiver, queue); count > 0; count--) {
			assert_int_equal(found, NOWHERE);
			found = queue;
		}
	return found;
}

static int
queue_of_a_frame(void)
{
	struct frame frame;

	frame_ip(&frame, &(struct headers){4, IPPROTO_UDP, .payload_length = 58});
	return queue_of(&frame);
}

static void
the_lowest_priority_number_wins_whatever_the_order(void **state __rte_unused)
{
	struct rte_flow *flows[QUEUES];

	start();
	flows[2] = create(2, ACTIONS(TO_QUEUE(2)));
	flows[0] = create(0, ACTIONS(ACTION(DROP)));
	flows[3] = create(3, ACTIONS(TO_QUEUE(3)));
	flows[1] = create(1, ACTIONS(ACTION(VOID), TO_QUEUE(1)));
	for (int i = 0; i < QUEUES; i++) {
		assert_int_equal(queue_of_a_frame(), i == 0 ? NOWHERE : i);
		assert_int_equal(rte_flow_destroy(receiver, flows[i], &error), 0);
	}
	assert_int_equal(queue_of_a_frame(), 0);
}

static void
a_queue_keeps_working_when_its_rules_come_and_go(void **state __rte_unused)
{
	start();
	for (int round = 0; round < 100; round++) {
		assert_non_null(create(0, ACTIONS(TO_QUEUE(3))));
		assert_int_equal(queue_of_a_frame(), 3);
		assert_int_equal(rte_flow_flush(receiver, &error), 0);
		assert_int_equal(queue_of_a_frame(), 0);
	}
}

static void
rules_wait_for_the_start_and_outlast_a_stop(void **state __rte_unused)
{
	start();
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	assert_non_null(create(0, ACTIONS(TO_QUEUE(3))));
	for (int round = 0; round < 2; round++) {
		assert_int_equal(rte_eth_dev_start(receiver), 0);
		assert_int_equal(queue_of_a_frame(), 3);
		assert_int_equal(rte_eth_dev_stop(receiver), 0);
	}
	port_configure(receiver, &(struct settings){.queues = 2});
	assert_int_equal(rte_eth_dev_start(receiver), -EINVAL);
	assert_int_equal(logged("leads to Rx queue 3, which is no longer configured"), 1);
	assert_int_equal(rte_flow_flush(receiver, &error), 0);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
}

static void
an_isolated_port_gets_only_what_its_rules_bring(void **state __rte_unused)
{
	start();
	assert_int_equal(rte_flow_isolate(receiver, 1, &error), 0);
	assert_int_equal(queue_of_a_frame(), NOWHERE);
	assert_false(rte_eth_dev_stop(receiver) || rte_eth_dev_start(receiver));
	assert_int_equal(queue_of_a_frame(), NOWHERE);
	assert_non_null(create(0, ACTIONS(TO_QUEUE(1))));
	assert_int_equal(queue_of_a_frame(), 1);
	assert_false(rte_flow_flush(receiver, &error) || rte_flow_isolate(receiver, 0, &error));
	assert_int_equal(queue_of_a_frame(), 0);
}

static void
assert_count(struct rte_flow *flow, bool reset, uint64_t packets)
{
	struct rte_flow_query_count query = {.reset = reset};

	assert_int_equal(rte_flow_query(receiver, flow, ACTIONS(ACTION(COUNT)), &query, &error), 0);
	assert_true(query.hits_set && query.bytes_set);
	assert_int_equal(query.hits, packets);
	assert_int_equal(query.bytes, packets * 100);
}

static void
a_count_outlasts_a_stop_until_it_is_reset(void **state __rte_unused)
{
	struct rte_flow *flow;

	start();
	flow = create(0, ACTIONS(ACTION(COUNT), ACTION(DROP)));
	if (on_mlx4()) {
		assert_null(flow);
		assert_string_equal(error.message, "action COUNT needs a ConnectX-4 or later");
		return;
	}
	queue_of_a_frame();
	assert_count(flow, false, 1);
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	assert_count(flow, false, 1);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	queue_of_a_frame();
	assert_count(flow, true, 2);
	assert_count(flow, false, 0);
	queue_of_a_frame();
	assert_count(flow, false, 1);
}

static void
a_count_outlasts_a_failure_of_the_device(void **state __rte_unused)
{
	const struct settings settings = {.queues = QUEUES, .descriptors = 64};
	struct rte_flow *flow;

	if (on_mlx4())
		skip();
	start();
	flow = create(0, ACTIONS(ACTION(COUNT), ACTION(DROP)));
	for (int cleared = 1; cleared >= 0; cleared--) {
		for (int i = 0; i < 100; i++)
			queue_of_a_frame();
		assert_count(flow, cleared, 100);
		ctl("fatal mlx5_1");
		ctl("restore mlx5_1");
		port_recover(receiver, &settings);
		assert_count(flow, false, cleared ? 0 : 100);
	}
	queue_of_a_frame();
	assert_count(flow, false, 101);
}

static struct rte_flow *
create_for(const struct rte_flow_item *pattern, const struct rte_flow_action *actions)
{
	const struct rte_flow_attr attr = {.ingress = 1};
	const int verdict = rte_flow_validate(receiver, &attr, pattern, actions, &error);
	struct rte_flow *flow = rte_flow_create(receiver, &attr, pattern, actions, &error);

	assert_int_equal(verdict, flow != NULL ? 0 : -rte_errno);
	return flow;
}

static void
a_second_rule_for_one_match_needs_the_same_actions(void **state __rte_unused)
{
	struct rte_flow *first, *twin;

	start();
	for (int stopped = 0; stopped <= 1; stopped++) {
		assert_false(stopped && rte_eth_dev_stop(receiver));
		first = create(1, ACTIONS(TO_QUEUE(1)));
		twin = create(1, ACTIONS(TO_QUEUE(1)));
		assert_true(first != NULL && twin != NULL);
		assert_int_equal(rte_flow_destroy(receiver, first, &error), 0);
		assert_null(create(1, ACTIONS(TO_QUEUE(2))));
		assert_int_equal(rte_errno, EEXIST);
		assert_null(create(1, ACTIONS(ACTION(DROP))));
		assert_null(create(1, ACTIONS(ACTION(FLAG), TO_QUEUE(1))));
		assert_null(create(1, ACTIONS(ACTION(COUNT), TO_QUEUE(1))));
		assert_non_null(create(2, ACTIONS(TO_QUEUE(2))));
		assert_false(stopped && rte_eth_dev_start(receiver));
		assert_int_equal(queue_of_a_frame(), 1);
		assert_int_equal(rte_flow_destroy(receiver, twin, &error), 0);
		assert_non_null(create(1, ACTIONS(TO_QUEUE(3))));
		assert_int_equal(queue_of_a_frame(), 3);
		assert_int_equal(rte_flow_flush(receiver, &error), 0);
	}
}

static void
patterns_that_become_one_match_conflict_too(void **state __rte_unused)
{
	const struct rte_flow_action_rss rss = {.types = RTE_ETH_RSS_NONFRAG_IPV4_UDP,
						.queue_num = 2,
						.queue = (const uint16_t[]){2, 3}};
	const struct rte_flow_item_eth type = {.hdr.ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4)};
	const struct rte_flow_item_eth type_mask = {.hdr.ether_type = UINT16_MAX};
	const struct rte_flow_item_ipv4 udp = {.hdr.next_proto_id = IPPROTO_UDP};
	const struct rte_flow_item_ipv4 udp_mask = {.hdr.next_proto_id = UINT8_MAX};

	if (on_mlx4())
		skip();
	start();
	assert_non_null(create_for(PATTERN(ITEM(IPV4), ITEM(UDP)), ACTIONS(TO_QUEUE(1))));
	assert_null(create_for(PATTERN(ITEM(ETH)), ACTIONS(ACTION(RSS, .conf = &rss))));
	assert_null(create_for(PATTERN(ITEM(IPV4, .spec = &udp, .mask = &udp_mask), ITEM(UDP)),
			       ACTIONS(TO_QUEUE(2))));
	assert_null(create_for(
		PATTERN(ITEM(ETH, .spec = &type, .mask = &type_mask), ITEM(IPV4), ITEM(UDP)),
		ACTIONS(TO_QUEUE(2))));
	/* The refused RSS rule must not have reserved its other match. */
	assert_non_null(create_for(PATTERN(ITEM(ETH)), ACTIONS(ACTION(DROP))));
	assert_non_null(create_for(PATTERN(ITEM(IPV4), ITEM(TCP)), ACTIONS(TO_QUEUE(2))));
	assert_int_equal(queue_of_a_frame(), 1);
}

static struct rte_flow *
create_for_prefix(uint32_t address, unsigned int length)
{
	const struct rte_flow_item_ipv4 spec = {.hdr.dst_addr = rte_cpu_to_be_32(address)};
	const struct rte_flow_item_ipv4 mask = {
		.hdr.dst_addr = rte_cpu_to_be_32(UINT32_MAX << (32 - length))};

	return create_for(PATTERN(ITEM(IPV4, .spec = &spec, .mask = &mask)), ACTIONS(ACTION(DROP)));
}

/* How many host rules a stopped port takes after one rule for each of some other masks. */
static uint32_t
capacity_after(unsigned int masks)
{
	uint32_t count = 0;

	assert_int_equal(rte_flow_flush(receiver, &error), 0);
	for (unsigned int i = 0; i < masks; i++)
		assert_non_null(create_for_prefix(FIRST_ADDRESS, 8 + i));
	while (create_for_prefix(FIRST_ADDRESS + count, 32) != NULL)
		count++;
	assert_int_equal(rte_errno, ENOSPC);
	return count;
}

static void
a_rule_that_its_table_cannot_hold_is_refused_before_the_start(void **state __rte_unused)
{
	if (on_mlx4())
		skip();
	start();
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	assert_int_equal(capacity_after(0), 65536);
	assert_int_equal(capacity_after(5), 9362 + 9364);
	assert_int_equal(capacity_after(6), 9364);
	assert_non_null(strstr(error.message, "another priority"));
	assert_non_null(create(1, ACTIONS(TO_QUEUE(1))));
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	assert_int_equal(queue_of_a_frame(), 1);
}

/* A port counts only its own table entries, so here it is the kernel that refuses the rule. */
static void
a_rule_is_refused_when_others_have_filled_its_table(void **state __rte_unused)
{
	uint32_t count = 0;

	if (on_mlx4())
		skip();
	start();
	for (unsigned int i = 0; i < 6; i++)
		assert_non_null(create_for_prefix(FIRST_ADDRESS, 8 + i));
	receiver = port_start("dev=mlx5_1", &(struct settings){.filtered = true});
	for (; count <= 9364; count++) {
		const struct rte_flow_item_ipv4 spec = {.hdr.dst_addr = count};

		if (rte_flow_create(receiver, &(struct rte_flow_attr){.ingress = 1},
				    PATTERN(ITEM(IPV4, .spec = &spec)), ACTIONS(ACTION(DROP)),
				    &error) == NULL)
			break;
	}
	assert_int_equal(count, 9364);
	assert_int_equal(rte_errno, ENOSPC);
}

/* The verbs objects of the receiver's device. */
static char *
objects(void)
{
	return strdup(ctl("objects %s", receiver_name()));
}

static void
a_rule_that_the_kernel_refuses_at_any_step_leaves_nothing(void **state __rte_unused)
{
	const uint16_t queues[] = {2, 3};
	const struct rte_flow_action_rss rss = {
		.types = RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP, .queue_num = 2, .queue = queues};
	const struct rte_flow_action *actions =
		ACTIONS(on_mlx4() ? ACTION(VOID) : ACTION(COUNT), ACTION(RSS, .conf = &rss));
	static const char *const calls[] = {"create_counters", "create_ind_table", "create_qp",
					    "modify_qp", "create_flow"};
	unsigned int failures = 0;
	char *before, *after;

	start();
	before = objects();
	for (size_t i = 0; i < RTE_DIM(calls); i++) {
		/* The second command for a counter is the kernel's, whose failure would crash it.
		 */
		for (unsigned int skip = 0;;
		     skip += i == 0 && on_real_kernel() ? 2 : 1, failures++) {
			ctl("fail %s %s ENOMEM %u", on_mlx4() ? "mlx4_0" : "mlx5_1", calls[i],
			    skip);
			if (create(0, actions) != NULL)
				break;
			assert_int_equal(rte_errno, ENOMEM);
			assert_int_equal(queue_of_a_frame(), 0);
		}
		ctl("fail %s none", on_mlx4() ? "mlx4_0" : "mlx5_1");
		assert_in_range(queue_of_a_frame(), 2, 3);
		assert_int_equal(rte_flow_flush(receiver, &error), 0);
	}
	after = objects();
	assert_string_equal(after, before);
	assert_int_equal(failures, on_mlx4() ? 5 : 7);
	free(before);
	free(after);
}

static void
a_stopped_port_takes_65536_rules_and_refuses_the_next(void **state __rte_unused)
{
	const struct rte_flow_action *drop = ACTIONS(ACTION(DROP));
	struct rte_flow *last = NULL;

	start();
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	for (unsigned int i = 0; i < MAX_RULES; i++)
		last = create(0, drop);
	assert_non_null(last);
	assert_null(create(0, drop));
	assert_int_equal(rte_errno, ENOSPC);
	assert_int_equal(rte_flow_destroy(receiver, last, &error), 0);
	assert_non_null(create(0, drop));
	assert_int_equal(rte_flow_flush(receiver, &error), 0);
	assert_non_null(create(0, drop));
}

/* Rule N leads the frames for one IPv4 address to one of the queues. */
static struct rte_flow *
create_numbered(uint32_t number)
{
	const struct rte_flow_item_ipv4 spec = {.hdr.dst_addr =
							rte_cpu_to_be_32(FIRST_ADDRESS + number)};
	const struct rte_flow_item_ipv4 mask = {.hdr.dst_addr = UINT32_MAX};

	return create_for(PATTERN(ITEM(IPV4, .spec = &spec, .mask = &mask)),
			  ACTIONS(TO_QUEUE(number % QUEUES)));
}

static int
queue_of_numbered(uint32_t number)
{
	struct frame frame;

	frame_ip(&frame, &(struct headers){4, IPPROTO_UDP, .payload_length = 58});
	((struct rte_ipv4_hdr *)(frame.bytes + RTE_ETHER_HDR_LEN))->dst_addr =
		rte_cpu_to_be_32(FIRST_ADDRESS + number);
	return queue_of(&frame);
}

/* The port is isolated, so a frame arrives only if its rule is in the adapter. */
static void
a_running_port_holds_65536_rules_and_refuses_the_next(void **state __rte_unused)
{
	struct rte_flow *last = NULL;

	start();
	assert_int_equal(rte_flow_isolate(receiver, 1, &error), 0);
	for (uint32_t number = 0; number < MAX_RULES; number++) {
		last = create_numbered(number);
		assert_non_null(last);
	}
	assert_null(create_numbered(MAX_RULES));
	assert_int_equal(rte_errno, ENOSPC);
	assert_string_equal(error.message, "a port holds 65536 rules: destroy some, or use masks");
	/* The step divides 65,535, so the samples include the first and the last rule. */
	for (uint32_t number = 0; number < MAX_RULES; number += 257)
		assert_int_equal(queue_of_numbered(number), number % QUEUES);
	assert_int_equal(queue_of_numbered(MAX_RULES), NOWHERE);

	assert_int_equal(rte_flow_destroy(receiver, last, &error), 0);
	assert_non_null(create_numbered(MAX_RULES));
	assert_int_equal(queue_of_numbered(MAX_RULES - 1), NOWHERE);
	assert_int_equal(queue_of_numbered(MAX_RULES), MAX_RULES % QUEUES);
	assert_int_equal(rte_flow_flush(receiver, &error), 0);
	assert_int_equal(queue_of_numbered(0), NOWHERE);
	assert_non_null(create_numbered(0));
}

static void
missing_parts_of_a_request_are_refused(void **state __rte_unused)
{
	const struct rte_flow_item_ipv4 mask = {0};
	const struct rte_flow_item pattern[] = {ITEM(IPV4, .mask = &mask), ITEM(END)};
	const struct rte_flow_attr attr = {.ingress = 1};
	struct rte_flow_query_count query = {0};

	start();
	assert_int_equal(rte_flow_validate(receiver, &attr, NULL, NULL, NULL), -EINVAL);
	assert_int_equal(rte_flow_validate(receiver, &attr, pattern, ACTIONS(ACTION(DROP)), &error),
			 -EINVAL);
	assert_ptr_equal(error.cause, &pattern[0]);
	assert_null(create(0, ACTIONS(ACTION(QUEUE))));
	assert_string_equal(error.message, "action QUEUE lacks its configuration");
	assert_int_equal(rte_flow_destroy(receiver, NULL, &error), -EINVAL);
	assert_int_equal(rte_flow_query(receiver, create(0, ACTIONS(ACTION(DROP))),
					ACTIONS(ACTION(COUNT)), &query, &error),
			 -ENOTSUP);
}

SUITE(flows, TEST(the_lowest_priority_number_wins_whatever_the_order),
      TEST(a_queue_keeps_working_when_its_rules_come_and_go),
      TEST(rules_wait_for_the_start_and_outlast_a_stop),
      TEST(an_isolated_port_gets_only_what_its_rules_bring),
      TEST(a_count_outlasts_a_stop_until_it_is_reset),
      TEST(a_count_outlasts_a_failure_of_the_device),
      TEST(a_second_rule_for_one_match_needs_the_same_actions),
      TEST(patterns_that_become_one_match_conflict_too),
      TEST(a_rule_that_its_table_cannot_hold_is_refused_before_the_start),
      TEST(a_rule_that_the_kernel_refuses_at_any_step_leaves_nothing),
      TEST(a_stopped_port_takes_65536_rules_and_refuses_the_next),
      TEST(missing_parts_of_a_request_are_refused));

/* The model's cost for each rule grows with their number, so this is a suite of its own. */
SUITE(many_flows, TEST(a_running_port_holds_65536_rules_and_refuses_the_next));
/* So does Linux's for each rule beyond its table's large groups, which takes minutes in a guest. */
SUITE(full_table, TEST(a_rule_is_refused_when_others_have_filled_its_table));
