/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The command queue. The first 16 bytes of a command and of its answer lie in a slot of the queue,
 * and the rest in a chain of mailboxes: see mlx5_core's cmd.c.
 */

#include <errno.h>
#include <stdlib.h>

#include "pci/pci.h"

#define SLOT(name) IFC_FIELD(cmd_queue_entry, name)
#define BOX(name) IFC_FIELD(cmd_if_box, name)
#define SLOT_BYTES IFC_BYTES(cmd_queue_entry)
#define MAX_COMMAND_BYTES (64u << 20)
/* A mailbox address has 64 bits, of which Linux's layouts name only those that need not be zero. */
#define ADDRESS(high) field_item(high, 64, 0)

/* The status of a slot, as in cmd.c. */
enum {
	DELIVERY_OK = 0x0,
	DELIVERY_FIRMWARE_ERROR = 0x6,
};

/* The kernel calls of `ctl fail`, and the commands by which mlx5_ib executes them. */
static const struct {
	enum opcode opcode;
	enum call call;
} calls[] = {
	{MLX5_CMD_OP_CREATE_UCTX, CALL_get_context},
	{MLX5_CMD_OP_ALLOC_UAR, CALL_alloc_uar},
	{MLX5_CMD_OP_ALLOC_PD, CALL_alloc_pd},
	{MLX5_CMD_OP_CREATE_CQ, CALL_create_cq},
	{MLX5_CMD_OP_CREATE_QP, CALL_create_qp},
	{MLX5_CMD_OP_CREATE_SQ, CALL_create_qp},
	{MLX5_CMD_OP_CREATE_TIR, CALL_create_qp},
	{MLX5_CMD_OP_RST2INIT_QP, CALL_modify_qp},
	{MLX5_CMD_OP_INIT2INIT_QP, CALL_modify_qp},
	{MLX5_CMD_OP_INIT2RTR_QP, CALL_modify_qp},
	{MLX5_CMD_OP_RTR2RTS_QP, CALL_modify_qp},
	{MLX5_CMD_OP_RTS2RTS_QP, CALL_modify_qp},
	{MLX5_CMD_OP_SQERR2RTS_QP, CALL_modify_qp},
	{MLX5_CMD_OP_2ERR_QP, CALL_modify_qp},
	{MLX5_CMD_OP_2RST_QP, CALL_modify_qp},
	{MLX5_CMD_OP_MODIFY_SQ, CALL_modify_qp},
	{MLX5_CMD_OP_QUERY_QP, CALL_query_qp},
	{MLX5_CMD_OP_QUERY_SQ, CALL_query_qp},
	{MLX5_CMD_OP_CREATE_RQ, CALL_create_wq},
	{MLX5_CMD_OP_MODIFY_RQ, CALL_modify_wq},
	{MLX5_CMD_OP_QUERY_RQ, CALL_devx_query},
	{MLX5_CMD_OP_CREATE_RQT, CALL_create_ind_table},
	{MLX5_CMD_OP_CREATE_RMP, CALL_create_srq},
	{MLX5_CMD_OP_MODIFY_RMP, CALL_modify_srq},
	{MLX5_CMD_OP_ATTACH_TO_MCG, CALL_attach_mcast},
	{MLX5_CMD_OP_ALLOC_FLOW_COUNTER, CALL_create_counters},
	{MLX5_CMD_OP_SET_FLOW_TABLE_ENTRY, CALL_create_flow},
	{MLX5_CMD_OP_QUERY_HCA_VPORT_PKEY, CALL_query_pkey},
	{MLX5_CMD_OP_DEALLOC_PD, CALL_dealloc_pd},
	{MLX5_CMD_OP_DESTROY_CQ, CALL_destroy_cq},
};

bool
command_queue_sees(enum call call)
{
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (calls[i].call == call)
			return true;
	return false;
}

/* Returns CALLS for a command that stands for no call. */
static enum call
call_of(const uint8_t *header)
{
	const enum opcode opcode = field_get(header, HEADER_BYTES, IN_OPCODE);

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (calls[i].opcode == opcode)
			return calls[i].call;
	return CALLS;
}

/* The reverse of mlx5_core's cmd_status_to_err(), which makes EIO of any other status. */
static enum status
status_of(int error)
{
	switch (error) {
	case ENOMEM:
		return MLX5_CMD_STAT_LIM_ERR;
	case EINVAL:
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	case EBUSY:
		return MLX5_CMD_STAT_RES_BUSY;
	case EAGAIN:
		return MLX5_CMD_STAT_NO_RES_ERR;
	default:
		return MLX5_CMD_STAT_INT_ERR;
	}
}

bool
command_queue_can_cause(int error)
{
	return error == EIO || status_of(error) != status_of(EIO);
}

/*
 * `any` is meant for a program's calls, so it spares what the kernel does for itself. Flows have no
 * uid even when a program makes them. It also spares destruction, which Linux does not let fail.
 */
static int
injected_error(const struct command *command)
{
	const enum call call = call_of(command->in);
	struct lab_device *device = command->device;

	if (call == CALLS)
		return 0;
	if (device->fault.call == CALL_ANY &&
	    ((command->uid == 0 && call != CALL_create_flow) || call == CALL_dealloc_pd ||
	     call == CALL_destroy_cq)) {
		device->calls[call]++;
		return 0;
	}
	return -lab_count_call(device, call);
}

/* Copy a message from or to the guest. Returns false if a mailbox lies outside its memory. */
static bool
copy_message(uint8_t *message, size_t bytes, uint8_t *header, uint64_t next, bool to_guest)
{
	const size_t box_bytes = IFC_WIDTH(cmd_if_box, mailbox_data) / 8;

	memcpy(to_guest ? header : message, to_guest ? message : header, HEADER_BYTES);
	for (size_t done = HEADER_BYTES; done < bytes; done += box_bytes) {
		const size_t part = bytes - done < box_bytes ? bytes - done : box_bytes;
		uint8_t *box = proxy_dma_map(next);

		if (box == NULL || next % PAGE_BYTES > PAGE_BYTES - IFC_BYTES(cmd_if_box))
			return false;
		memcpy(to_guest ? box : message + done, to_guest ? message + done : box, part);
		next = field_get(box, IFC_BYTES(cmd_if_box), ADDRESS(BOX(next_pointer_63_32)));
	}
	return true;
}

static void
execute(struct command *command)
{
	int error;

	command->uid = command_get(command, IFC_FIELD(create_qp_in, uid));
	error = injected_error(command);
	if (error != 0)
		command_set(command, OUT_STATUS, status_of(error));
	else
		firmware_finish(command, hca_execute(command));
}

/* Returns the status of the delivery, which is apart from that of the command. */
static unsigned int
deliver(struct pci_function *function, uint8_t *slot)
{
	struct command command = {
		.device = function->context.device,
		.firmware = &function->firmware,
		.in_bytes = field_get(slot, SLOT_BYTES, SLOT(input_length)),
		.out_bytes = field_get(slot, SLOT_BYTES, SLOT(output_length)),
	};
	unsigned int status = DELIVERY_OK;
	uint8_t *in;

	if (command.in_bytes > MAX_COMMAND_BYTES || command.out_bytes > MAX_COMMAND_BYTES)
		return DELIVERY_FIRMWARE_ERROR;
	command.in = in = malloc(command.in_bytes + HEADER_BYTES);
	command.out = calloc(1, command.out_bytes + HEADER_BYTES);
	if (in == NULL || command.out == NULL ||
	    !copy_message(in, command.in_bytes, slot + field_byte(SLOT(command_input_inline_data)),
			  field_get(slot, SLOT_BYTES, ADDRESS(SLOT(input_mailbox_pointer_63_32))),
			  false))
		status = DELIVERY_FIRMWARE_ERROR;
	else
		execute(&command);
	if (status == DELIVERY_OK &&
	    !copy_message(command.out, command.out_bytes,
			  slot + field_byte(SLOT(command_output_inline_data)),
			  field_get(slot, SLOT_BYTES, ADDRESS(SLOT(output_mailbox_pointer_63_32))),
			  true))
		status = DELIVERY_FIRMWARE_ERROR;
	free(in);
	free(command.out);
	return status;
}

static uint8_t *
slot_at(const struct pci_function *function, unsigned int index)
{
	return proxy_dma_map(function->command_queue + index * SLOT_BYTES);
}

static void
run_slot(struct pci_function *function, unsigned int index)
{
	/* The driver polls for the command that creates this EQ, and must get no event for it. */
	const bool reports = eq_takes(&function->firmware, MLX5_EVENT_TYPE_CMD);
	uint8_t *slot = slot_at(function, index), event[IFC_BYTES(cmd_inter_comp_event)] = {0};

	field_set(slot, SLOT(status), deliver(function, slot));
	__atomic_thread_fence(__ATOMIC_RELEASE);
	field_set(slot, SLOT(ownership), 0);
	field_set(event, IFC_FIELD(cmd_inter_comp_event, command_completion_vector), 1u << index);
	if (reports)
		eq_post(&function->firmware, MLX5_EVENT_TYPE_CMD, 0, event);
}

void
command_queue_ring(struct pci_function *function, uint32_t slots)
{
	for (unsigned int index = 0; index < COMMAND_SLOTS; index++) {
		const uint8_t *slot = slot_at(function, index);
		enum call call;

		if (!(slots >> index & 1) || slot == NULL)
			continue;
		call = call_of(slot + field_byte(SLOT(command_input_inline_data)));
		function->waiting_slots |= 1u << index;
		function->due_ns[index] = now_ns();
		if (call != CALLS)
			function->due_ns[index] +=
				function->context.device->stall_ms[call] * NS_PER_MS;
	}
}

uint64_t
command_queue_run(struct pci_function *function)
{
	uint64_t next_ns = NEVER;

	if (!pci_is_alive(function))
		function->waiting_slots = 0;
	for (unsigned int index = 0; function->waiting_slots != 0 && index < COMMAND_SLOTS;
	     index++) {
		if (!(function->waiting_slots >> index & 1))
			continue;
		if (function->due_ns[index] <= now_ns()) {
			function->waiting_slots &= ~(1u << index);
			run_slot(function, index);
		} else if (function->due_ns[index] < next_ns) {
			next_ns = function->due_ns[index];
		}
	}
	return next_ns;
}
