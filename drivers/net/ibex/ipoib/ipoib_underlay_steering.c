/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Verbs has no RSS for InfiniBand, so the RQT and the TIRs are made through DEVX. A TIR hashes one
 * L3 and one L4 protocol, so each RSS class has a TIR, and a flow that leads to it.
 *
 * All enhanced IPoIB interfaces of a function share its flow tables, and the flows of programs come
 * before the kernel's. Each flow matches the destination QPN, as set_underlay_qp() in Linux's
 * mlx5/fs.c does, and so leaves the other interfaces their packets.
 */

#include <device/command.h>

#include "ipoib_underlay_steering.h"

#define MATCH(path) IFC_FIELD(fte_match_param, path)
#define TIRC(path) IFC_FIELD(tirc, path)
#define SELECTOR(name) TIRC(rx_hash_field_selector_outer.name)

/* An IPv4 address lies at the end of the field for one of IPv6. */
#define SOURCE_START \
	(IFC_START(fte_match_param, outer_headers.src_ipv4_src_ipv6) + sizeof(struct in6_addr) - \
	 sizeof(struct in_addr))

/* The list of RQs follows an RQT's command. */
#define RQ_LIST_SIZE (IBEX_RSS_MAX_RETA_SIZE * IFC_SIZE(rq_num))

union match_parameters {
	struct mlx5dv_flow_match_parameters dv;
	struct {
		size_t size;
		uint8_t bytes[IFC_START(fte_match_param, misc_parameters) +
			      IFC_SIZE(fte_match_set_misc)];
	};
};

struct match {
	union match_parameters *value;
	union match_parameters *mask;
};

/* A command that creates an object, and where its reply has the object's number. */
struct creation {
	const char *name;
	enum opcode opcode;
	uint8_t *in;
	size_t in_size;
	struct field number;
};

static int
object_create(const struct ipoib_steering_conf *conf, const struct creation *command,
	      struct ipoib_devx_object *object, struct rte_ibmgmt_error *error)
{
	uint8_t out[IFC_SIZE(nop_out)] = {0};

	field_set(command->in, IN_OPCODE, command->opcode);
	object->handle = mlx5dv_devx_obj_create(conf->context, command->in, command->in_size, out,
						sizeof(out));
	object->number = field_get(out, command->number);
	return ibmgmt_command_result(command->name, ibv_get_device_name(conf->context->device),
				     object->handle == NULL ? errno ?: EIO : 0, out, error);
}

static int
object_modify(const struct ipoib_steering_conf *conf, const char *name,
	      const struct ipoib_devx_object *object, const uint8_t *in, size_t in_size,
	      struct rte_ibmgmt_error *error)
{
	uint8_t out[IFC_SIZE(nop_out)] = {0};
	int cause = mlx5dv_devx_obj_modify(object->handle, in, in_size, out, sizeof(out));

	return ibmgmt_command_result(name, ibv_get_device_name(conf->context->device), cause, out,
				     error);
}

static void
object_destroy(struct ipoib_devx_object *object)
{
	if (object->handle != NULL)
		mlx5dv_devx_obj_destroy(object->handle);
}

static void
write_rq_list(uint8_t *context, const struct ipoib_steering_conf *conf)
{
	uint8_t *entry = context + IFC_START(rqtc, rq_num);

	field_set(context, IFC_FIELD(rqtc, rqt_actual_size), conf->rss->reta_size);
	for (unsigned int i = 0; i < conf->rss->reta_size; i++, entry += IFC_SIZE(rq_num))
		field_set(entry, IFC_FIELD(rq_num, rq_num), conf->rq_numbers[conf->rss->reta[i]]);
}

static const struct ibex_rss_class *
class_of(unsigned int rule)
{
	static const struct ibex_rss_class any_packet;

	return rule < IBEX_RSS_CLASSES ? &ibex_rss_classes[rule] : &any_packet;
}

/* The Toeplitz hash of no field is 0, which selects the first entry of the RETA. */
static void
write_hash(uint8_t *context, const struct ibex_rss_conf *rss, unsigned int rule)
{
	static const struct {
		uint64_t fields;
		uint32_t selected;
	} selectors[] = {
		{IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_SRC_IPV6, MLX5_HASH_FIELD_SEL_SRC_IP},
		{IBV_RX_HASH_DST_IPV4 | IBV_RX_HASH_DST_IPV6, MLX5_HASH_FIELD_SEL_DST_IP},
		{IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_SRC_PORT_UDP, MLX5_HASH_FIELD_SEL_L4_SPORT},
		{IBV_RX_HASH_DST_PORT_TCP | IBV_RX_HASH_DST_PORT_UDP, MLX5_HASH_FIELD_SEL_L4_DPORT},
	};
	const struct ibex_rss_class *rss_class = class_of(rule);
	const uint64_t fields =
		ibex_rss_packet_fields(rss, rss_class->ip_version, rss_class->l4_protocol);

	field_set(context, TIRC(rx_hash_fn), MLX5_RX_HASH_FN_TOEPLITZ);
	memcpy(context + IFC_START(tirc, rx_hash_toeplitz_key), rss->key, sizeof(rss->key));
	if (fields == 0)
		return;
	if (rss_class->ip_version == 6)
		field_set(context, SELECTOR(l3_prot_type), MLX5_L3_PROT_TYPE_IPV6);
	if (rss_class->l4_protocol == IPPROTO_UDP)
		field_set(context, SELECTOR(l4_prot_type), MLX5_L4_PROT_TYPE_UDP);
	for (size_t i = 0; i < RTE_DIM(selectors); i++)
		if ((fields & selectors[i].fields) != 0)
			field_set(context, SELECTOR(selected_fields), selectors[i].selected);
}

static int
tir_create(struct ipoib_steering *steering, const struct ipoib_steering_conf *conf,
	   unsigned int rule, struct rte_ibmgmt_error *error)
{
	uint8_t in[IFC_SIZE(create_tir_in)] = {0};
	uint8_t *context = in + IFC_START(create_tir_in, ctx);

	field_set(context, TIRC(disp_type), MLX5_TIRC_DISP_TYPE_INDIRECT);
	field_set(context, TIRC(indirect_table), steering->rqt.number);
	field_set(context, TIRC(transport_domain), steering->domain.number);
	write_hash(context, conf->rss, rule);
	return object_create(conf,
			     &(struct creation){"CREATE_TIR", MLX5_CMD_OP_CREATE_TIR, in,
						sizeof(in), IFC_FIELD(create_tir_out, tirn)},
			     &steering->rules[rule].tir, error);
}

static void
match_exactly(const struct match *match, struct field field, uint64_t value)
{
	if (value == 0)
		return;
	field_set(match->value->bytes, field, value);
	field_set(match->mask->bytes, field, UINT64_MAX);
}

static int
flow_create(struct ipoib_steering_rule *rule, const struct ipoib_steering_conf *conf,
	    const struct ibex_rss_class *rss_class, struct rte_ibmgmt_error *error)
{
	union match_parameters value = {.size = sizeof(value.bytes)};
	union match_parameters mask = {.size = sizeof(mask.bytes)};
	const struct match match = {&value, &mask};
	struct mlx5dv_flow_matcher_attr attr = {
		.type = IBV_FLOW_ATTR_NORMAL,
		/* The narrower match needs the lower number. */
		.priority = (rss_class->l4_protocol == 0) + (rss_class->ip_version == 0),
		.match_criteria_enable =
			RTE_BIT32(MLX5_CREATE_FLOW_GROUP_IN_MATCH_CRITERIA_ENABLE_MISC_PARAMETERS),
		.match_mask = &mask.dv,
	};
	struct mlx5dv_flow_action_attr action = {.type = MLX5DV_FLOW_ACTION_DEST_DEVX,
						 .obj = rule->tir.handle};

	if (rss_class->ip_version != 0)
		attr.match_criteria_enable |=
			RTE_BIT32(MLX5_CREATE_FLOW_GROUP_IN_MATCH_CRITERIA_ENABLE_OUTER_HEADERS);
	match_exactly(&match, MATCH(misc_parameters.bth_dst_qp), conf->qpn);
	match_exactly(&match, MATCH(outer_headers.ip_version), rss_class->ip_version);
	match_exactly(&match, MATCH(outer_headers.ip_protocol), rss_class->l4_protocol);
	if (conf->test_source != 0) {
		memcpy(&value.bytes[SOURCE_START], &conf->test_source, sizeof(struct in_addr));
		memset(&mask.bytes[SOURCE_START], UINT8_MAX, sizeof(struct in_addr));
	}
	rule->matcher = mlx5dv_create_flow_matcher(conf->context, &attr);
	if (rule->matcher != NULL)
		rule->flow = mlx5dv_create_flow(rule->matcher, &value.dv, 1, &action);
	if (rule->flow != NULL)
		return 0;
	return ibmgmt_fail(error, -(errno ?: EIO), "a flow on the QPN is refused: %s",
			   strerror(errno));
}

/* A TIR drops what was sent from its own transport domain, so these have one that no TIS has. */
static int
domain_create(struct ipoib_steering *steering, const struct ipoib_steering_conf *conf,
	      struct rte_ibmgmt_error *error)
{
	uint8_t in[IFC_SIZE(alloc_transport_domain_in)] = {0};

	return object_create(
		conf,
		&(struct creation){"ALLOC_TRANSPORT_DOMAIN", MLX5_CMD_OP_ALLOC_TRANSPORT_DOMAIN, in,
				   sizeof(in),
				   IFC_FIELD(alloc_transport_domain_out, transport_domain)},
		&steering->domain, error);
}

static int
rqt_create(struct ipoib_steering *steering, const struct ipoib_steering_conf *conf,
	   struct rte_ibmgmt_error *error)
{
	uint8_t in[IFC_SIZE(create_rqt_in) + RQ_LIST_SIZE] = {0};

	field_set(in, IFC_FIELD(create_rqt_in, rqt_context.rqt_max_size), IBEX_RSS_MAX_RETA_SIZE);
	write_rq_list(in + IFC_START(create_rqt_in, rqt_context), conf);
	return object_create(conf,
			     &(struct creation){"CREATE_RQT", MLX5_CMD_OP_CREATE_RQT, in,
						sizeof(in), IFC_FIELD(create_rqt_out, rqtn)},
			     &steering->rqt, error);
}

int
ipoib_steering_create(struct ipoib_steering *steering, const struct ipoib_steering_conf *conf,
		      struct rte_ibmgmt_error *error)
{
	/* The first class is TCP over IPv4. */
	const unsigned int rules = conf->test_source != 0 ? 1 : IPOIB_STEERING_RULES;
	int ret = domain_create(steering, conf, error) ?: rqt_create(steering, conf, error);

	/* The narrow flows come first, so that no packet ever takes a wider one than its own. */
	for (unsigned int i = 0; i < rules && ret == 0; i++) {
		ret = tir_create(steering, conf, i, error);
		if (ret == 0)
			ret = flow_create(&steering->rules[i], conf, class_of(i), error);
	}
	if (ret < 0)
		ipoib_steering_destroy(steering);
	return ret;
}

static int
tir_update(const struct ipoib_devx_object *tir, const struct ipoib_steering_conf *conf,
	   unsigned int rule, struct rte_ibmgmt_error *error)
{
	uint8_t in[IFC_SIZE(modify_tir_in)] = {0};

	field_set(in, IN_OPCODE, MLX5_CMD_OP_MODIFY_TIR);
	field_set(in, IFC_FIELD(modify_tir_in, tirn), tir->number);
	field_set(in, IFC_FIELD(modify_tir_in, bitmask.hash), 1);
	write_hash(in + IFC_START(modify_tir_in, ctx), conf->rss, rule);
	return object_modify(conf, "MODIFY_TIR", tir, in, sizeof(in), error);
}

int
ipoib_steering_update(struct ipoib_steering *steering, const struct ipoib_steering_conf *conf,
		      struct rte_ibmgmt_error *error)
{
	uint8_t in[IFC_SIZE(modify_rqt_in) + RQ_LIST_SIZE] = {0};
	int ret;

	field_set(in, IN_OPCODE, MLX5_CMD_OP_MODIFY_RQT);
	field_set(in, IFC_FIELD(modify_rqt_in, rqtn), steering->rqt.number);
	field_set(in, IFC_FIELD(modify_rqt_in, bitmask.rqn_list), 1);
	write_rq_list(in + IFC_START(modify_rqt_in, ctx), conf);
	ret = object_modify(conf, "MODIFY_RQT", &steering->rqt, in, sizeof(in), error);
	for (unsigned int i = 0; i < IBEX_RSS_CLASSES && ret == 0; i++)
		ret = tir_update(&steering->rules[i].tir, conf, i, error);
	return ret;
}

void
ipoib_steering_destroy(struct ipoib_steering *steering)
{
	for (unsigned int i = IPOIB_STEERING_RULES; i-- > 0;) {
		struct ipoib_steering_rule *rule = &steering->rules[i];

		if (rule->flow != NULL)
			ibv_destroy_flow(rule->flow);
		if (rule->matcher != NULL)
			mlx5dv_destroy_flow_matcher(rule->matcher);
		object_destroy(&rule->tir);
	}
	object_destroy(&steering->rqt);
	object_destroy(&steering->domain);
	memset(steering, 0, sizeof(*steering));
}
