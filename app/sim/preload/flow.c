/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Receive steering, with the tables that Linux's mlx5_ib builds for ibv_create_flow(). */

#include <netinet/in.h>
#include <string.h>

#include "preload/engine.h"
#include "preload/uverbs.h"

#define PRIORITIES 16
/* Each priority has two tables, the first for rules that do not trap. */
#define MULTICAST_LEVEL (2 * PRIORITIES)
#define LEFTOVERS_LEVEL (MULTICAST_LEVEL + 1)

union spec {
	struct ib_uverbs_flow_spec_hdr header;
	struct ib_uverbs_flow_spec_eth eth;
	struct ib_uverbs_flow_spec_ipv4 ipv4;
	struct ib_uverbs_flow_spec_ipv6 ipv6;
	struct ib_uverbs_flow_spec_tcp_udp ports;
};

/* Copy a field of a spec's value, and of its mask. */
#define MATCH(rule, field, spec, source) \
	(memcpy(&(rule)->value.field, &(spec).val.source, sizeof((spec).val.source)), \
	 memcpy(&(rule)->mask.field, &(spec).mask.source, sizeof((spec).mask.source)))
#define REQUIRE(rule, field, wanted) ((rule)->value.field = (wanted), (rule)->mask.field = 0xff)

/* A protocol that one spec names may not be contradicted by another. */
static int
match_protocol(struct lab_rule *rule, uint8_t protocol, uint8_t mask)
{
	if (mask == 0)
		return 0;
	if (rule->mask.protocol != 0 &&
	    (rule->value.protocol != protocol || rule->mask.protocol != mask))
		return -EINVAL;
	rule->value.protocol = protocol;
	rule->mask.protocol = mask;
	return 0;
}

static int
add_spec(struct lab_rule *rule, const union spec *spec)
{
	switch (spec->header.type) {
	case IBV_FLOW_SPEC_ETH:
		MATCH(rule, dst_mac, spec->eth, dst_mac);
		MATCH(rule, src_mac, spec->eth, src_mac);
		MATCH(rule, ether_type, spec->eth, ether_type);
		MATCH(rule, vlan_tci, spec->eth, vlan_tag);
		if (spec->eth.mask.vlan_tag != 0)
			REQUIRE(rule, has_vlan, 1);
		return 0;
	case IBV_FLOW_SPEC_IPV4:
		REQUIRE(rule, ip_version, 4);
		MATCH(rule, src_ip, spec->ipv4, src_ip);
		MATCH(rule, dst_ip, spec->ipv4, dst_ip);
		MATCH(rule, tos, spec->ipv4, tos);
		if (spec->ipv4.mask.ttl != 0 || spec->ipv4.mask.flags != 0)
			return -EOPNOTSUPP;
		return match_protocol(rule, spec->ipv4.val.proto, spec->ipv4.mask.proto);
	case IBV_FLOW_SPEC_IPV6:
		REQUIRE(rule, ip_version, 6);
		MATCH(rule, src_ip, spec->ipv6, src_ip);
		MATCH(rule, dst_ip, spec->ipv6, dst_ip);
		MATCH(rule, tos, spec->ipv6, traffic_class);
		MATCH(rule, flow_label, spec->ipv6, flow_label);
		if (spec->ipv6.mask.hop_limit != 0)
			return -EOPNOTSUPP;
		return match_protocol(rule, spec->ipv6.val.next_hdr, spec->ipv6.mask.next_hdr);
	case IBV_FLOW_SPEC_TCP:
	case IBV_FLOW_SPEC_UDP:
		MATCH(rule, src_port, spec->ports, src_port);
		MATCH(rule, dst_port, spec->ports, dst_port);
		return match_protocol(
			rule, spec->header.type == IBV_FLOW_SPEC_TCP ? IPPROTO_TCP : IPPROTO_UDP,
			0xff);
	default:
		return -EOPNOTSUPP;
	}
}

static bool
is_multicast_only(const union spec *first)
{
	if (first->header.type == IBV_FLOW_SPEC_IPV4)
		return IN_MULTICAST(be32toh(first->ipv4.val.dst_ip));
	return first->header.type == IBV_FLOW_SPEC_ETH &&
	       (first->eth.val.dst_mac[0] & first->eth.mask.dst_mac[0] & 1);
}

/* A value and a mask each take half of a spec, and libibverbs has a short form of IPv4's. */
static void
widen_ipv4(struct ib_uverbs_flow_spec_ipv4 *spec, const uint8_t *filters)
{
	size_t half = (spec->size - sizeof(spec->hdr)) / 2;

	if (half >= sizeof(spec->val))
		return;
	memset(&spec->val, 0, sizeof(spec->val));
	memset(&spec->mask, 0, sizeof(spec->mask));
	memcpy(&spec->val, filters, half);
	memcpy(&spec->mask, filters + half, half);
}

static int
read_specs(const struct lab_device *device, const struct ib_uverbs_flow_attr *attr,
	   struct lab_rule *rule)
{
	const uint8_t *next = (const uint8_t *)attr->flow_specs, *end = next + attr->size;

	for (unsigned int i = 0; i < attr->num_of_specs; i++) {
		union spec spec;
		int result;

		memset(&spec, 0, sizeof(spec));
		memcpy(&spec, next,
		       (size_t)(end - next) < sizeof(spec) ? (size_t)(end - next) : sizeof(spec));
		if (spec.header.size < sizeof(spec.header) || spec.header.size > end - next)
			return -EINVAL;
		if (spec.header.type == IBV_FLOW_SPEC_IPV4)
			widen_ipv4(&spec.ipv4, next + sizeof(spec.header));
		result = add_spec(rule, &spec);
		if (result < 0)
			return REFUSE(
				device, -result,
				"flow spec 0x%x is not modelled, has a field that cannot be matched, or contradicts another",
				spec.header.type);
		/* Whatever its priority, such a rule comes after all the others. */
		if (i == 0 && !rule->dont_trap && is_multicast_only(&spec))
			rule->level = MULTICAST_LEVEL;
		next += spec.header.size;
	}
	for (size_t i = 0; i < ARRAY_SIZE(rule->value.words); i++)
		rule->value.words[i] &= rule->mask.words[i];
	return 0;
}

static int
read_rule(const struct lab_device *device, const struct ib_uverbs_flow_attr *attr,
	  struct lab_rule *rule)
{
	if (attr->priority >= PRIORITIES)
		return REFUSE(device, ENOMEM, "flow priorities end at %d", PRIORITIES - 1);
	if ((attr->flags & ~IBV_FLOW_ATTR_FLAGS_DONT_TRAP) || attr->type == IBV_FLOW_ATTR_SNIFFER)
		return REFUSE(device, EOPNOTSUPP, "not modelled: egress and sniffer flows");
	rule->dont_trap = attr->flags & IBV_FLOW_ATTR_FLAGS_DONT_TRAP;
	if (attr->port != device->port_index + 1 || attr->type > IBV_FLOW_ATTR_SNIFFER ||
	    (rule->dont_trap && attr->type != IBV_FLOW_ATTR_NORMAL))
		return REFUSE(device, EINVAL,
			      "a flow is on its queue pair's port, and a default flow traps");
	if (attr->type == IBV_FLOW_ATTR_NORMAL) {
		rule->level = 2 * attr->priority + !rule->dont_trap;
		return read_specs(device, attr, rule);
	}
	rule->level = LEFTOVERS_LEVEL;
	if (attr->type == IBV_FLOW_ATTR_MC_DEFAULT)
		rule->value.dst_mac[0] = rule->mask.dst_mac[0] = 1;
	return 0;
}

static bool
same_match(const struct lab_rule *a, const struct lab_rule *b)
{
	return a->level == b->level &&
	       memcmp(a->value.words, b->value.words, sizeof(a->value)) == 0 &&
	       memcmp(a->mask.words, b->mask.words, sizeof(a->mask)) == 0;
}

/* Rules with one match are one table entry with several destinations, so they stay together. */
static int
insert_rule(struct lab_device *device, const struct lab_rule *rule)
{
	unsigned int at = 0;

	if (device->rule_count == LAB_RULES)
		return REFUSE(device, ENOMEM, "a device holds %d flows or multicast attachments",
			      LAB_RULES);
	for (; at < device->rule_count && device->rules[at].level <= rule->level; at++)
		if (same_match(&device->rules[at], rule))
			break;
	memmove(&device->rules[at + 1], &device->rules[at],
		(device->rule_count - at) * sizeof(*rule));
	device->rules[at] = *rule;
	device->rule_count++;
	return 0;
}

static void
release_flow(struct object *object)
{
	struct lab_device *device = ((struct flow *)object)->device;

	lab_lock();
	for (unsigned int i = 0; i < device->rule_count; i++)
		if (device->rules[i].id == ((struct flow *)object)->rule.id)
			lab_remove_rule(device, i);
	lab_unlock();
}

struct flow *
flow_create(struct qp *qp, enum object_type type, const struct lab_rule *rule)
{
	struct context *context = qp->object.context;
	struct flow *flow = object_create(context, type, sizeof(*flow), 0, 0);
	int result;

	if (flow == NULL)
		return NULL;
	object_depend(&flow->object, qp);
	flow->object.release = release_flow;
	flow->device = qp->rq.device;
	flow->rule = *rule;
	flow->rule.id = lab_new_number();
	flow->rule.qpn = qp->number;
	lab_lock();
	result = insert_rule(flow->device, &flow->rule);
	lab_unlock();
	if (result == 0)
		return flow;
	object_destroy(&flow->object);
	errno = -result;
	return NULL;
}

int
create_flow(const struct method_call *call)
{
	const struct ib_uverbs_attr *input = attr_find(call, UVERBS_ATTR_CORE_IN);
	const struct ib_uverbs_create_flow *request = attr_data(input);
	struct ib_uverbs_create_flow_resp reply = {0};
	struct lab_rule rule = {0};
	struct flow *flow;
	struct qp *qp;
	int result;

	if (lab->options.no_cap_net_raw)
		return -EPERM;
	if (input->len < sizeof(*request) ||
	    input->len < sizeof(*request) + request->flow_attr.size)
		return -EINVAL;
	qp = object_find(call->context, OBJECT_qp, request->qp_handle);
	if (qp == NULL || qp->type != IBV_QPT_RAW_PACKET ||
	    (qp->table == NULL && qp->rq.entries == 0))
		return REFUSE(call->device, EINVAL,
			      "a flow needs a raw queue pair that can receive");
	result = read_rule(qp->rq.device, &request->flow_attr, &rule);
	if (result < 0)
		return result;
	flow = flow_create(qp, OBJECT_flow, &rule);
	if (flow == NULL)
		return -errno;
	reply.flow_handle = flow->object.handle;
	ATTR_WRITE(call, UVERBS_ATTR_CORE_OUT, reply);
	return 0;
}

static bool
matches(const struct lab_rule *rule, const union flow_key *key)
{
	uint64_t different = 0;

	for (size_t i = 0; i < ARRAY_SIZE(key->words); i++)
		different |= (key->words[i] & rule->mask.words[i]) ^ rule->value.words[i];
	return different == 0;
}

/* An entry names each destination once, however many flows asked for it. */
static void
deliver_to_entry(struct qp *sender, struct lab_device *device, const struct lab_rule *first,
		 const struct frame *frame)
{
	const struct lab_rule *end = device->rules + device->rule_count;

	for (const struct lab_rule *rule = first;
	     rule < end && (rule == first || same_match(rule, first)); rule++) {
		const struct lab_rule *earlier = first;
		struct qp *local = wire_local_qp(device, rule->qpn);

		while (earlier->qpn != rule->qpn)
			earlier++;
		if (earlier != rule)
			continue;
		if (local != NULL)
			ethernet_receive(local, frame);
		else
			wire_forward(
				sender, device, rule->qpn,
				&(struct packet){.data = frame->data, .length = frame->length});
	}
}

bool
flow_steer(struct qp *sender, struct lab_device *device, const struct frame *frame)
{
	const struct lab_rule *end = device->rules + device->rule_count;
	bool for_netdev = memcmp(frame->data, device->netdev.mac, ETH_ALEN) == 0;
	int served_level = -1;

	for (const struct lab_rule *rule = device->rules; rule < end; rule++) {
		/* Leftovers are what the kernel's own rules did not take. */
		if (rule->level == served_level || !matches(rule, &frame->key) ||
		    (rule->level == LEFTOVERS_LEVEL && for_netdev))
			continue;
		deliver_to_entry(sender, device, rule, frame);
		if (!rule->dont_trap)
			return true;
		served_level = rule->level;
	}
	return false;
}
