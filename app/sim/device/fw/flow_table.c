/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The commands for flow tables, their groups of entries that share a mask, and the entries. */

#include <stdlib.h>

#include "device/fw/firmware.h"

/* All commands that name a table have its type and its number at the same offsets. */
#define IN_TABLE_TYPE IFC_FIELD(set_fte_in, table_type)
#define IN_TABLE IFC_FIELD(set_fte_in, table_id)
#define TABLE(name) IFC_FIELD(create_flow_table_in, flow_table_context.name)
#define GROUP(name) IFC_FIELD(create_flow_group_in, name)
#define FLOW(name) IFC_FIELD(set_fte_in, flow_context.name)

#define MODELLED_ACTIONS \
	(MLX5_FLOW_CONTEXT_ACTION_ALLOW | MLX5_FLOW_CONTEXT_ACTION_DROP | \
	 MLX5_FLOW_CONTEXT_ACTION_FWD_DEST | MLX5_FLOW_CONTEXT_ACTION_COUNT)
#define MAX_DESTINATIONS 128
#define DESTINATION_BITS 64

struct fw_table {
	struct fw_object object;
	struct flow_table hw;
	uint8_t type;
	uint32_t size;
	struct fw_table *miss;
};

struct fw_group {
	struct fw_object object;
	struct fw_table *table;
	uint32_t first;
	uint32_t last;
	uint8_t criteria;
	uint8_t mask[IFC_BYTES(fte_match_param)];
};

struct fw_entry {
	struct fw_object object;
	struct fw_table *table;
	struct flow_entry hw;
};

static struct fw_table *
use_next_table(struct command *command, struct fw_object *user, const struct fw_table *from,
	       uint32_t number)
{
	struct fw_table *next = fw_find(command, &table_class, number);

	if (next != NULL && (next->type != from->type || next->hw.level <= from->hw.level)) {
		REFUSE(command, BAD_PARAM,
		       "a table leads only to one of its type and a higher level");
		return NULL;
	}
	return next != NULL ? fw_use(command, user, &table_class, number) : NULL;
}

/* Creating and modifying have the context at the same offset. */
static enum status
read_miss_action(struct command *command, struct fw_table *table)
{
	const unsigned int action = command_get(command, TABLE(table_miss_action));
	struct fw_table *miss = NULL;

	if (action == MLX5_FLOW_TABLE_MISS_ACTION_FWD) {
		miss = use_next_table(command, &table->object, table,
				      command_get(command, TABLE(table_miss_id)));
		if (miss == NULL)
			return command->refusal;
	} else if (action != MLX5_FLOW_TABLE_MISS_ACTION_DEF) {
		return NOT_MODELLED(command, "tables that pass their misses to another domain");
	}
	fw_forget(&table->object, table->miss);
	table->miss = miss;
	table->hw.miss = miss != NULL ? &miss->hw : NULL;
	return MLX5_CMD_STAT_OK;
}

/* Where the root of a type of table is kept, or NULL if the model lacks that type. */
static struct flow_table **
root_of(const struct lab_device *device, unsigned int type)
{
	struct flow_roots *roots = flow_roots_of(device);

	switch (type) {
	case MLX5_FLOW_TABLE_TYPE_NIC_RX:
		return &roots->nic_rx;
	case MLX5_FLOW_TABLE_TYPE_FDB:
		return &roots->fdb;
	case MLX5_FLOW_TABLE_TYPE_ESW_INGRESS_ACL:
		return &roots->ingress_acl;
	case MLX5_FLOW_TABLE_TYPE_ESW_EGRESS_ACL:
		return &roots->egress_acl;
	default:
		return NULL;
	}
}

static enum status
create_table(struct command *command, struct fw_object *object)
{
	const unsigned int log_size = command_get(command, TABLE(log_size));
	struct fw_table *table = (struct fw_table *)object;

	table->type = command_get(command, IN_TABLE_TYPE);
	if (root_of(command->device, table->type) == NULL || !lab->options.real_kernel)
		return NOT_MODELLED(command, "flow tables of type %u here", table->type);
	if (log_size > LOG_MAX_TABLE_ENTRIES)
		return REFUSE(command, LIM, "a table has up to %d entries",
			      1 << LOG_MAX_TABLE_ENTRIES);
	table->size = 1u << log_size;
	table->hw.level = command_get(command, TABLE(level));
	TAILQ_INIT(&table->hw.entries);
	return read_miss_action(command, table);
}

static void
forget_root(struct flow_table **root, const struct fw_table *table)
{
	if (*root == &table->hw)
		*root = NULL;
}

/* mlx5_core destroys the last table of a type while that is still the root. */
static void
release_table(struct fw_object *object)
{
	const struct lab_device *device = object->firmware->context->device;
	const struct fw_table *table = (struct fw_table *)object;
	struct fw_object *other;

	for (unsigned int i = 0; i < LAB_FUNCTIONS; i++)
		if (&lab->devices[i] == device || lab_parent(&lab->devices[i]) == device)
			forget_root(root_of(&lab->devices[i], table->type), table);
	LIST_FOREACH(other, &object->firmware->objects, link)
		if (other->class == &qp_class)
			forget_root(&((struct fw_qp *)other)->hw.root_table, table);
}

static uint64_t
table_number(const struct command *command)
{
	return command_get(command, IN_TABLE);
}

const struct fw_class table_class = {"flow table",
				     sizeof(struct fw_table),
				     MLX5_CMD_OP_CREATE_FLOW_TABLE,
				     MLX5_CMD_OP_DESTROY_FLOW_TABLE,
				     create_table,
				     release_table,
				     .number_in = table_number};

enum status
fw_modify_flow_table(struct command *command)
{
	struct fw_table *table = fw_find(command, &table_class, table_number(command));

	return table == NULL ? command->refusal : read_miss_action(command, table);
}

/* The modifier is 1 to disconnect the root. On InfiniBand, each underlay QP has a root of its own.
 */
enum status
fw_set_flow_table_root(struct command *command)
{
	const uint32_t qpn = command_get(command, IFC_FIELD(set_flow_table_root_in, underlay_qpn));
	const unsigned int type = command_get(command, IN_TABLE_TYPE);
	struct flow_table **root = root_of(command->device, type);
	struct fw_table *table = NULL;

	if (command->uid != 0 || root == NULL)
		return REFUSE(command, BAD_PARAM,
			      "only the kernel sets a root, of a type that exists");
	if (qpn != 0) {
		struct fw_qp *underlay = fw_find(command, &qp_class, qpn);

		if (underlay == NULL)
			return command->refusal;
		root = &underlay->hw.root_table;
	}
	if (command_get(command, IN_OP_MOD) == 0) {
		table = fw_find(command, &table_class, table_number(command));
		if (table == NULL)
			return command->refusal;
		if (table->type != type)
			return REFUSE(command, BAD_PARAM, "the table is of another type");
	}
	*root = table != NULL ? &table->hw : NULL;
	return MLX5_CMD_STAT_OK;
}

static enum status
create_group(struct command *command, struct fw_object *object)
{
	struct fw_group *group = (struct fw_group *)object;

	group->table = fw_use(command, object, &table_class, table_number(command));
	if (group->table == NULL)
		return command->refusal;
	group->first = command_get(command, GROUP(start_flow_index));
	group->last = command_get(command, GROUP(end_flow_index));
	group->criteria = command_get(command, GROUP(match_criteria_enable));
	command_read(command, GROUP(match_criteria), group->mask, sizeof(group->mask));
	if (group->first > group->last || group->last >= group->table->size)
		return REFUSE(command, BAD_PARAM, "the group lies outside its table");
	return MLX5_CMD_STAT_OK;
}

static uint64_t
group_number(const struct command *command)
{
	return command_get(command, IFC_FIELD(destroy_flow_group_in, group_id));
}

const struct fw_class group_class = {"flow group",
				     sizeof(struct fw_group),
				     MLX5_CMD_OP_CREATE_FLOW_GROUP,
				     MLX5_CMD_OP_DESTROY_FLOW_GROUP,
				     create_group,
				     .number_in = group_number};

static enum status
read_destination(struct command *command, struct fw_entry *entry, struct field item,
		 struct flow_destination *destination)
{
	const unsigned int type = command_get(
		command, field_within(item, IFC_FIELD(dest_format_struct, destination_type)));
	const uint32_t id = command_get(
		command, field_within(item, IFC_FIELD(dest_format_struct, destination_id)));
	const bool switches = entry->table->type == MLX5_FLOW_TABLE_TYPE_FDB;

	if (type == MLX5_IFC_FLOW_DESTINATION_TYPE_FLOW_TABLE) {
		struct fw_table *next = use_next_table(command, &entry->object, entry->table, id);

		destination->table = next != NULL ? &next->hw : NULL;
		return next != NULL ? MLX5_CMD_STAT_OK : command->refusal;
	}
	if (type == MLX5_IFC_FLOW_DESTINATION_TYPE_TIR &&
	    entry->table->type == MLX5_FLOW_TABLE_TYPE_NIC_RX) {
		struct fw_qp *tir = fw_use(command, &entry->object, &tir_class, id);

		destination->tir = tir != NULL ? &tir->hw : NULL;
		return tir != NULL ? MLX5_CMD_STAT_OK : command->refusal;
	}
	if (!switches || (type != MLX5_IFC_FLOW_DESTINATION_TYPE_VPORT &&
			  type != MLX5_IFC_FLOW_DESTINATION_TYPE_UPLINK))
		return NOT_MODELLED(command, "destinations of type %u in this table", type);
	destination->vport = type == MLX5_IFC_FLOW_DESTINATION_TYPE_UPLINK ? VPORT_UPLINK : id;
	return MLX5_CMD_STAT_OK;
}

/* The list has the destinations first, and then the counters. */
static enum status
read_actions(struct command *command, struct fw_entry *entry, struct flow_destination *list)
{
	const unsigned int actions = command_get(command, FLOW(action));
	const unsigned int targets = command_get(command, FLOW(destination_list_size));
	const unsigned int count = targets + command_get(command, FLOW(flow_counter_list_size));

	if (actions & ~MODELLED_ACTIONS)
		return NOT_MODELLED(command, "flow actions 0x%x", actions & ~MODELLED_ACTIONS);
	if (count > MAX_DESTINATIONS ||
	    (targets > 0) != ((actions & MLX5_FLOW_CONTEXT_ACTION_FWD_DEST) != 0))
		return REFUSE(command, BAD_PARAM, "an entry that forwards has 1 to %d destinations",
			      MAX_DESTINATIONS);
	for (unsigned int i = 0; i < count; i++) {
		const struct field item = field_item(FLOW(destination), DESTINATION_BITS, i);
		struct fw_counter *counter;

		if (i < targets) {
			if (read_destination(command, entry, item, &list[i]) != MLX5_CMD_STAT_OK)
				return command->refusal;
			continue;
		}
		counter = fw_use(
			command, &entry->object, &flow_counter_class,
			command_get(command, field_within(item, IFC_FIELD(flow_counter_list,
									  flow_counter_id))));
		if (counter == NULL)
			return command->refusal;
		list[i].counts = counter->counts;
	}
	entry->hw.destination_count = count;
	entry->hw.rule.drops = actions & MLX5_FLOW_CONTEXT_ACTION_DROP;
	entry->hw.rule.tag = command_get(command, FLOW(flow_tag));
	return MLX5_CMD_STAT_OK;
}

static enum status
read_match(struct command *command, struct fw_entry *entry, uint32_t index)
{
	const struct fw_group *group =
		fw_use(command, &entry->object, &group_class, command_get(command, FLOW(group_id)));
	uint8_t value[IFC_BYTES(fte_match_param)];
	const char *fault;

	if (group == NULL)
		return command->refusal;
	if (group->table->object.number != table_number(command) || index < group->first ||
	    index > group->last)
		return REFUSE(command, BAD_PARAM, "the entry lies outside its group");
	entry->table = group->table;
	entry->hw.rule.index = index;
	command_read(command, FLOW(match_value), value, sizeof(value));
	fault = match_read(group->mask, value, group->criteria, &entry->hw);
	return fault == NULL ? MLX5_CMD_STAT_OK : REFUSE(command, BAD_PARAM, "%s", fault);
}

static uint64_t
entry_number(const struct command *command)
{
	return table_number(command) << 32 |
	       command_get(command, IFC_FIELD(set_fte_in, flow_index));
}

static void
insert_in_order(struct flow_table *table, struct flow_entry *entry)
{
	struct flow_entry *before;

	TAILQ_FOREACH_REVERSE(before, &table->entries, flow_entries, link)
	if (before->rule.index < entry->rule.index)
		break;
	if (before != NULL)
		TAILQ_INSERT_AFTER(&table->entries, before, entry, link);
	else
		TAILQ_INSERT_HEAD(&table->entries, entry, link);
}

/* With a modifier of 1, the command replaces an entry. The old one stays if the new one is bad. */
static enum status
create_entry(struct command *command, struct fw_object *object)
{
	struct fw_object *old = fw_lookup(object->firmware, &entry_class, entry_number(command));
	struct flow_destination list[MAX_DESTINATIONS] = {{0}};
	struct fw_entry *entry = (struct fw_entry *)object;

	if ((old != NULL) != (command_get(command, IN_OP_MOD) != 0))
		return REFUSE(command, BAD_RES_STATE, "only an entry that exists is replaced");
	object->number = entry_number(command);
	if (read_match(command, entry, (uint32_t)object->number) != MLX5_CMD_STAT_OK ||
	    read_actions(command, entry, list) != MLX5_CMD_STAT_OK)
		return command->refusal;
	entry->hw.destinations = calloc(entry->hw.destination_count + 1, sizeof(*list));
	if (entry->hw.destinations == NULL)
		return REFUSE(command, LIM, "out of memory");
	memcpy(entry->hw.destinations, list, entry->hw.destination_count * sizeof(*list));
	if (old != NULL)
		fw_destroy(old);
	insert_in_order(&entry->table->hw, &entry->hw);
	return MLX5_CMD_STAT_OK;
}

static void
release_entry(struct fw_object *object)
{
	struct fw_entry *entry = (struct fw_entry *)object;

	TAILQ_REMOVE(&entry->table->hw.entries, &entry->hw, link);
	free(entry->hw.destinations);
}

const struct fw_class entry_class = {"flow table entry",
				     sizeof(struct fw_entry),
				     MLX5_CMD_OP_SET_FLOW_TABLE_ENTRY,
				     MLX5_CMD_OP_DELETE_FLOW_TABLE_ENTRY,
				     create_entry,
				     release_entry,
				     .number_in = entry_number};

bool
entry_serves_user(const struct fw_object *entry)
{
	for (unsigned int i = 0; i < entry->use_count; i++)
		if (entry->uses[i]->class == &tir_class && entry->uses[i]->uid != 0)
			return true;
	return false;
}
