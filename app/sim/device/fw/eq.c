/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Event queues: how the adapter tells a real kernel of completions, errors and changes. */

#include "device/fw/firmware.h"

#define EQC(name) IFC_FIELD(create_eq_in, eq_context_entry.name)
#define EVENT_DATA_BYTES IFC_BYTES(comp_event)
#define PORT 1

struct fw_eq {
	struct fw_object object;
	struct buffer ring;
	uint32_t entries;
	uint32_t produced;
	uint32_t consumed;
	uint64_t types; /* a bit for each type of asynchronous event that it takes */
	unsigned int vector;
	bool armed;
	LIST_ENTRY(fw_eq) link;
};

static enum status
create_eq(struct command *command, struct fw_object *object)
{
	struct fw_eq *eq = (struct fw_eq *)object;
	const unsigned int log_size = command_get(command, EQC(log_eq_size));
	const struct ring_place place = {
		.bytes = IFC_BYTES(eqe) << log_size,
		.pas = IFC_FIELD(create_eq_in, pas),
		.log_page_size = command_get(command, EQC(log_page_size)),
		.page_offset = command_get(command, EQC(page_offset)),
	};

	if (log_size > (unsigned int)LOG2(MAX_CQES))
		return REFUSE(command, BAD_PARAM, "an EQ has up to %d entries", MAX_CQES);
	if (fw_use(command, object, &uar_class, command_get(command, EQC(uar_page))) == NULL ||
	    ring_locate(command, object, &place, &eq->ring, NULL) != MLX5_CMD_STAT_OK)
		return command->refusal;
	eq->entries = 1u << log_size;
	eq->types = command_get(command, field_item(IFC_FIELD(create_eq_in, event_bitmask), 64, 0));
	eq->vector = command_get(command, EQC(intr));
	LIST_INSERT_HEAD(&object->firmware->eqs, eq, link);
	return MLX5_CMD_STAT_OK;
}

static void
release_eq(struct fw_object *object)
{
	LIST_REMOVE((struct fw_eq *)object, link);
}

const struct fw_class eq_class = {"EQ",
				  sizeof(struct fw_eq),
				  MLX5_CMD_OP_CREATE_EQ,
				  MLX5_CMD_OP_DESTROY_EQ,
				  create_eq,
				  release_eq,
				  .first_number = 1,
				  .last_number = 1 << LOG_MAX_EQS,
				  .is_shared = true};

static void
fire(struct fw_eq *eq)
{
	if (!eq->armed || ((eq->produced - eq->consumed) & INDEX_MASK) == 0)
		return;
	eq->armed = false;
	eq->object.firmware->interrupt(eq->object.firmware, eq->vector);
}

static void
write_eqe(struct fw_eq *eq, uint8_t type, uint8_t subtype, const uint8_t *data)
{
	uint8_t *slot = buffer_at(&eq->ring, (eq->produced & (eq->entries - 1)) * IFC_BYTES(eqe));
	uint8_t eqe[IFC_BYTES(eqe)] = {0};

	if (((eq->produced - eq->consumed) & INDEX_MASK) >= eq->entries) {
		lab_report(eq->object.firmware->context->device,
			   "EQ %u is full, and loses an event", (unsigned int)eq->object.number);
		return;
	}
	field_set(eqe, IFC_FIELD(eqe, event_type), type);
	field_set(eqe, IFC_FIELD(eqe, event_sub_type), subtype);
	if (data != NULL)
		memcpy(eqe + field_byte(IFC_FIELD(eqe, comp_event)), data, EVENT_DATA_BYTES);
	if (type == MLX5_EVENT_TYPE_PORT_CHANGE)
		field_set(eqe, IFC_FIELD(eqe, port_state_change_event.port_num), PORT);
	field_set(eqe, IFC_FIELD(eqe, owner), (eq->produced++ & eq->entries) != 0);
	/* The last byte has the owner bit, so it is written last. */
	memcpy(slot, eqe, sizeof(eqe) - 1);
	__atomic_store_n(&slot[sizeof(eqe) - 1], eqe[sizeof(eqe) - 1], __ATOMIC_RELEASE);
	fire(eq);
}

static struct fw_eq *
eq_for(struct firmware *firmware, uint8_t type)
{
	struct fw_eq *eq;

	LIST_FOREACH(eq, &firmware->eqs, link)
		if (eq->types >> type & 1)
			break;
	return eq;
}

bool
eq_takes(struct firmware *firmware, uint8_t type)
{
	return eq_for(firmware, type) != NULL;
}

void
eq_post(struct firmware *firmware, uint8_t type, uint8_t subtype, const uint8_t *data)
{
	struct fw_eq *eq = eq_for(firmware, type);

	if (eq != NULL)
		write_eqe(eq, type, subtype, data);
}

void
eq_doorbell(struct firmware *firmware, uint8_t number, uint32_t consumed, bool arm)
{
	struct fw_eq *eq = fw_lookup(firmware, &eq_class, number);

	if (eq == NULL)
		return;
	eq->consumed = consumed;
	eq->armed |= arm;
	fire(eq);
}

void
eq_device_event(void *owner, enum device_event event)
{
	static const uint8_t queue_events[] = {
		[DEVICE_EVENT_QUEUE_FATAL] = MLX5_EVENT_TYPE_WQ_CATAS_ERROR,
		[DEVICE_EVENT_LAST_WQE] = MLX5_EVENT_TYPE_SRQ_LAST_WQE,
		[DEVICE_EVENT_SRQ_LIMIT] = MLX5_EVENT_TYPE_SRQ_RQ_LIMIT,
	};
	struct fw_object *object = owner;
	uint8_t data[EVENT_DATA_BYTES] = {0};

	if (event == DEVICE_EVENT_COMPLETION) {
		field_set(data, IFC_FIELD(comp_event, cq_number), object->number);
		write_eqe(((struct fw_cq *)object)->eq, MLX5_EVENT_TYPE_COMP, 0, data);
	} else if (event == DEVICE_EVENT_CQ_ERROR) {
		field_set(data, IFC_FIELD(cq_error, cqn), object->number);
		field_set(data, IFC_FIELD(cq_error, syndrome), MLX5_CQ_ERROR_SYNDROME_CQ_OVERRUN);
		eq_post(object->firmware, MLX5_EVENT_TYPE_CQ_ERROR, 0, data);
	} else {
		field_set(data, IFC_FIELD(qp_events, qpn_rqn_sqn), object->number);
		field_set(data, IFC_FIELD(qp_events, type),
			  object->class == &sq_class ? MLX5_EVENT_QUEUE_TYPE_SQ :
			  object->class == &rq_class ? MLX5_EVENT_QUEUE_TYPE_RQ :
						       MLX5_EVENT_QUEUE_TYPE_QP);
		eq_post(object->firmware, queue_events[event], 0, data);
	}
}
