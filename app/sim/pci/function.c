/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The PCI functions, and this front end's side of the device and of the fabric. */

#include <errno.h>
#include <stdio.h>

#include "pci/pci.h"

/* A receive queue in error flushes new WQEs without a doorbell, so look for them this often. */
#define FLUSH_INTERVAL_NS (10 * NS_PER_MS)

static struct pci_function functions[PCI_PFS * (1 + PF_FEW_VFS)];
static unsigned int function_count;
static bool stepping;

struct pci_function *
pci_function_of(const struct lab_device *device)
{
	return (struct pci_function *)hca_of(device);
}

bool
pci_is_alive(const struct pci_function *function)
{
	return !function->has_failed && !function->firmware.is_disabled_by_pf;
}

void
pci_set_failed(struct lab_device *device, bool failed)
{
	pci_function_of(device)->has_failed = failed;
	if (failed)
		hca_reset(hca_of(device));
	else
		device->unreadable = false;
}

/*
 * Linux leaves a removed function decoding its BAR, and gives that address to the next one that it
 * finds. A card that has really been unplugged decodes nothing.
 */
void
pci_plug(struct lab_device *device)
{
	for (unsigned int i = 0; device->absent && i < PCI_PFS; i++)
		if (lab->devices[i].absent)
			pci_function_of(&lab->devices[i])->config.bytes[PCI_COMMAND] = 0;
	device->absent = false;
}

/* Under --step, the queues of programs wait. A queue in error is flushed even so. */
static uint16_t
poll_doorbell(struct qp *qp)
{
	if (qp->sq.state == QUEUE_ERROR)
		return dbrec_read(qp->sq.dbrec);
	if (lab->options.step && !stepping && !qp->sq.belongs_to_kernel)
		return qp->sq.consumed;
	return qp->doorbell_index;
}

static void
reset_doorbell(struct qp *qp)
{
	qp->doorbell_index = 0;
}

static void
dma_done(const void *address, size_t length)
{
	(void)address, (void)length;
}

static const struct device_host pci_device_host = {
	.event = eq_device_event,
	.dma_map = proxy_dma_map,
	.dma_done = dma_done,
	.poll_doorbell = poll_doorbell,
	.reset_doorbell = reset_doorbell,
	.send_mad = hca_send_mad,
};

static int
add_function(struct lab_device *device, unsigned int devfn)
{
	struct pci_function *function = &functions[function_count];
	const int id = lab_open_context(device);

	if (id < 0)
		return id;
	function_count++;
	snprintf(device->pci_address, sizeof(device->pci_address), GUEST_BUS ":%02x.%u",
		 (uint8_t)(devfn / DEVFNS_PER_SLOT), devfn % DEVFNS_PER_SLOT);
	function->context =
		(struct device_context){.device = device, .id = id, .clock = &function->clock};
	function->firmware =
		(struct firmware){.context = &function->context, .interrupt = msix_raise};
	device->vport.up = false;
	engine_add_context(&function->context);
	hca_create(device, &function->firmware);
	config_create(function);
	return 0;
}

/* The PF's driver sets a VF up before it enables it, so every VF has its slot from the start. */
static int
add_adapter(struct lab_device *pf)
{
	const unsigned int devfn = lab_device_index(pf) * DEVFNS_PER_PF;

	pf->few_vfs = true;
	for (unsigned int number = 0; number < lab_total_vfs(pf); number++) {
		struct lab_device *vf = lab_add_vf(pf, number);

		if (vf == NULL || add_function(vf, devfn + 1 + number) < 0)
			return -ENOMEM;
	}
	return add_function(pf, devfn);
}

int
pci_create(void)
{
	int result = 0;

	device_host = &pci_device_host;
	config_create_vmd();
	for (unsigned int i = 0; i < LAB_DEVICES && result == 0; i++) {
		if (i < PCI_PFS)
			result = add_adapter(&lab->devices[i]);
		else
			lab->devices[i].absent = lab->devices[i].removed = true;
	}
	return result;
}

int
pci_step(void)
{
	if (!lab->options.step)
		return -ENOTSUP;
	stepping = true;
	engine_run_pass();
	stepping = false;
	return engine_packets_in_pass();
}

uint64_t
pci_run(void)
{
	uint64_t next_ns = NEVER;

	for (unsigned int i = 0; i < function_count; i++) {
		const uint64_t due_ns = command_queue_run(&functions[i]);

		next_ns = due_ns < next_ns ? due_ns : next_ns;
	}
	engine_run_pass();
	if (engine_is_flushing() && next_ns - now_ns() > FLUSH_INTERVAL_NS)
		return now_ns() + FLUSH_INTERVAL_NS;
	return next_ns;
}

static void
count_object(const struct fw_object *object, struct lab_context *totals)
{
	static const struct {
		const struct fw_class *class;
		enum object_type type;
	} kinds[] = {
		{&uar_class, OBJECT_uar}, {&pd_class, OBJECT_pd},
		{&cq_class, OBJECT_cq},	  {&qp_class, OBJECT_qp},
		{&sq_class, OBJECT_qp},	  {&tir_class, OBJECT_qp},
		{&rq_class, OBJECT_wq},	  {&rqt_class, OBJECT_ind_table},
		{&rmp_class, OBJECT_srq}, {&umem_class, OBJECT_devx},
	};
	const struct fw_mkey *mkey = (const struct fw_mkey *)object;

	/* The kernel makes flows and keys in its own name, for a program's TIRs and PDs. */
	if (object->class == &entry_class)
		totals->objects[OBJECT_flow] += entry_serves_user(object);
	if (object->class == &mkey_class && mkey->pd->object.uid != 0) {
		totals->objects[OBJECT_mr]++;
		totals->mr_bytes += mkey->hw.length;
	}
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		totals->objects[kinds[i].type] +=
			object->class == kinds[i].class && object->uid != 0;
}

unsigned int
pci_count_objects(const struct lab_device *device, struct lab_context *totals)
{
	struct firmware *firmware = hca_of(device);
	const struct fw_object *object;
	unsigned int contexts = 0;

	LIST_FOREACH(object, &firmware->objects, link) {
		count_object(object, totals);
		/* mlx5_ib keeps one user context for itself, which owns nothing. */
		contexts += object->class == &uctx_class && object->users > 0;
	}
	for (unsigned int i = 0; i < device->rule_count; i++) {
		object = fw_lookup(firmware, &qp_class, device->rules[i].qpn);
		totals->objects[OBJECT_mcast] += object->uid != 0;
	}
	return contexts;
}
