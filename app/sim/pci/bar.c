/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A function's BAR 0: the initialization segment, the MSI-X table, and the UAR pages. */

#include "pci/pci.h"

#define SEGMENT(name) IFC_FIELD(initial_seg, name)
#define COMMAND_INTERFACE_REVISION 5 /* Linux's CMD_IF_REV */
#define NS_PER_HEALTH_TICK NS_PER_MS
#define WORD_BYTES sizeof(uint32_t)
#define MSIX_WORD(name) (PCI_MSIX_ENTRY_##name / WORD_BYTES)

void
msix_send_pending(struct pci_function *function)
{
	if (!config_enables_msix(function))
		return;
	for (unsigned int vector = 0; vector < MSIX_VECTORS; vector++) {
		const uint32_t *entry = function->msix_table[vector];

		if (!(function->msix_pending >> vector & 1) ||
		    (entry[MSIX_WORD(VECTOR_CTRL)] & PCI_MSIX_ENTRY_CTRL_MASKBIT))
			continue;
		function->msix_pending &= ~(1u << vector);
		proxy_send_msi(entry[MSIX_WORD(LOWER_ADDR)], entry[MSIX_WORD(DATA)]);
	}
}

void
msix_raise(struct firmware *firmware, unsigned int vector)
{
	struct pci_function *function = (struct pci_function *)firmware;

	function->msix_pending |= 1u << vector % MSIX_VECTORS;
	msix_send_pending(function);
}

static uint32_t *
msix_word(struct pci_function *function, uint32_t offset)
{
	offset -= MSIX_TABLE_OFFSET;
	if (offset >= sizeof(function->msix_table))
		return NULL;
	return &function->msix_table[offset / PCI_MSIX_ENTRY_SIZE]
				    [offset % PCI_MSIX_ENTRY_SIZE / WORD_BYTES];
}

/*
 * Dead firmware reads as disabled, which mlx5_health_check_fatal_sensors() notices, and as still
 * initializing, so that the driver waits for it. The interface stays disabled until the driver
 * writes that field, with the command queue's address. So a VF's driver, which looks only every two
 * seconds, cannot miss a reload of its PF.
 */
static void
fill_segment(struct pci_function *function, uint8_t *segment)
{
	const uint16_t *version = function->context.device->model.firmware;
	const bool alive = pci_is_alive(function);

	field_set(segment, SEGMENT(fw_rev_major), version[0]);
	field_set(segment, SEGMENT(fw_rev_minor), version[1]);
	field_set(segment, SEGMENT(fw_rev_subminor), version[2]);
	field_set(segment, SEGMENT(cmd_interface_rev), COMMAND_INTERFACE_REVISION);
	field_set(segment, SEGMENT(cmdq_phy_addr_63_32), function->command_queue >> 32);
	field_set(segment, SEGMENT(cmdq_phy_addr_31_12), function->command_queue / PAGE_BYTES);
	field_set(segment, SEGMENT(nic_interface),
		  alive && !function->firmware.has_lost_driver ?
			  MLX5_INITIAL_SEG_NIC_INTERFACE_FULL_DRIVER :
			  MLX5_INITIAL_SEG_NIC_INTERFACE_DISABLED);
	field_set(segment, SEGMENT(log_cmdq_size), LOG2(COMMAND_SLOTS));
	field_set(segment, SEGMENT(log_cmdq_stride), LOG2(IFC_BYTES(cmd_queue_entry)));
	field_set(segment, SEGMENT(initializing), !alive);
	field_set(segment, SEGMENT(health_counter), now_ns() / NS_PER_HEALTH_TICK);
	clock_advance(&function->context);
	memcpy(segment + INTERNAL_TIMER_OFFSET, &function->clock, sizeof(function->clock));
}

uint64_t
bar_read(struct pci_function *function, uint32_t offset)
{
	static uint8_t segment[IFC_BYTES(initial_seg)];
	const uint32_t *word = msix_word(function, offset);
	uint64_t value = 0;

	if (word != NULL)
		return *word;
	if (offset < MSIX_TABLE_OFFSET) {
		fill_segment(function, segment);
		memcpy(&value, segment + offset, sizeof(value));
	}
	return value;
}

static void
write_segment(struct pci_function *function, uint32_t offset, uint32_t word)
{
	if (offset == field_byte(SEGMENT(nic_interface)) / WORD_BYTES * WORD_BYTES)
		function->firmware.has_lost_driver = false;
	if (offset == field_byte(SEGMENT(cmdq_phy_addr_63_32)))
		function->command_queue = (uint64_t)word << 32;
	else if (offset == field_byte(SEGMENT(cmdq_phy_addr_31_12)))
		function->command_queue = (function->command_queue & ~(uint64_t)UINT32_MAX) |
					  (word & -(uint32_t)PAGE_BYTES);
	else if (offset == field_byte(SEGMENT(command_doorbell_vector)))
		command_queue_ring(function, word);
}

/* BlueFlame writes a whole WQE here. The model reads only its start, and the rest from the ring. */
static void
ring_send_queue(struct pci_function *function, const struct fw_uar *uar, uint64_t value)
{
	struct qp *qp = qp_find_local(function->context.device, wqe_read_id(&value).qpn);

	if (qp == NULL || qp->uar == NULL)
		return;
	if (uar == NULL || qp->uar != &uar->hw)
		send_warn_once(&qp->sq, "its doorbell was written to another queue's UAR");
	else if (qp->sq.state != QUEUE_RESET)
		qp->doorbell_index = dbrec_read(qp->sq.dbrec);
}

static void
write_uar(struct pci_function *function, uint32_t offset, uint64_t value)
{
	const struct fw_uar *uar = fw_lookup(&function->firmware, &uar_class, offset / PAGE_BYTES);
	const uint32_t first = be32toh(value), second = be32toh(value >> 32);
	struct fw_cq *cq;

	offset %= PAGE_BYTES;
	if (offset == UAR_CQ_ARM) {
		cq = fw_lookup(&function->firmware, &cq_class, second & INDEX_MASK);
		if (cq != NULL)
			cq_arm(&cq->hw, first);
	} else if (offset == UAR_EQ_ARM || offset == UAR_EQ_UPDATE) {
		eq_doorbell(&function->firmware, first >> UAR_EQ_NUMBER_SHIFT, first & INDEX_MASK,
			    offset == UAR_EQ_ARM);
	} else if (offset >= UAR_FIRST_REGISTER && offset % (BF_REGISTER_BYTES / 2) == 0) {
		ring_send_queue(function, uar, value);
	}
}

void
bar_write(struct pci_function *function, uint32_t offset, uint64_t value)
{
	uint32_t *word = msix_word(function, offset);

	if (word != NULL) {
		*word = value;
		msix_send_pending(function);
	} else if (!pci_is_alive(function)) {
		return;
	} else if (offset >= FIRST_UAR * PAGE_BYTES) {
		write_uar(function, offset, value);
	} else {
		write_segment(function, offset, be32toh(value));
	}
}
