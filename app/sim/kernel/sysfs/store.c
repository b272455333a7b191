/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Writes to sysfs attributes. They run in the daemon. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/mad/umad.h"
#include "kernel/sysfs/attributes.h"
#include "kernel/sysfs/sysfs.h"

static int
parse_number(const char *text, unsigned long *number)
{
	char *end;

	*number = strtoul(text, &end, 0);
	return text[0] >= '0' && text[0] <= '9' && *end == '\0' ? 0 : -EINVAL;
}

static int
store_binding(enum driver driver, bool bind, const char *address)
{
	struct lab_device *function = lab_find_function(address);
	int result;

	if (function == NULL)
		return -ENODEV;
	if (bind ? driver != DRIVER_VFIO && driver != lab_own_driver(function) :
		   driver != lab_driver(function))
		return -ENODEV;
	if (bind && !function->unbound)
		return -EBUSY;
	/*
	 * Without autoprobe, binding a VF needs a driver_override. The lab assumes one for
	 * vfio-pci.
	 */
	if (bind && driver != DRIVER_VFIO && lab_is_vf(function) &&
	    lab_parent(function)->no_autoprobe)
		return -ENODEV;
	result = lab_count_call(lab_parent(function), bind ? CALL_bind : CALL_unbind);
	if (result < 0)
		return result;
	if (bind)
		return function_bind(function, driver == DRIVER_VFIO);
	function_unbind(function);
	return 0;
}

/*
 * In mlx4_ib's store_port_pkey(), the event to the VF can fail after the change has been made. So
 * an injected failure comes last here too.
 */
static int
store_pkey_index(struct lab_device *device, unsigned int index, const char *text)
{
	unsigned long port_index = NO_PKEY_INDEX;

	if (!lab_is_vf(device) ||
	    (strncasecmp(text, "no", 2) != 0 &&
	     (parse_number(text, &port_index) < 0 || port_index >= PORT_PKEYS)))
		return -EINVAL;
	device->vf.pkey_map[index] = port_index;
	return lab_count_call(lab_parent(device), CALL_set_vf);
}

int
store_attribute(const void *data, size_t length)
{
	struct attribute_store store;
	struct lab_device *device;
	unsigned long number;
	char *text = store.text;

	if (length != sizeof(store))
		return -EINVAL;
	memcpy(&store, data, sizeof(store));
	device = &lab->devices[store.stub.device];
	text[strcspn(text, "\n")] = '\0';
	switch ((enum attribute)store.stub.attribute) {
	case ATTRIBUTE_BIND:
	case ATTRIBUTE_UNBIND:
		return store_binding(store.stub.index, store.stub.attribute == ATTRIBUTE_BIND,
				     text);
	case ATTRIBUTE_VF_COUNT:
		return parse_number(text, &number) ?:
						     function_set_vf_count(device,
							   number > UINT16_MAX ? UINT16_MAX : number);
	case ATTRIBUTE_AUTOPROBE:
		if (parse_number(text, &number) < 0 || number > 1)
			return -EINVAL;
		device->no_autoprobe = number == 0;
		return 0;
	case ATTRIBUTE_PKEY_INDEX:
		return store_pkey_index(device, store.stub.index, text);
	case ATTRIBUTE_ADMIN_GUID:
		alias_guids_store(device, store.stub.index, text);
		return 0;
	default:
		return -EACCES;
	}
}
