/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Flow counters, with the rules of mlx5_ib_flow_counters_set_data(). */

#include <string.h>

#include "kernel/uverbs/flow.h"

/* A point maps packets or bytes to an index of the reply. This limit is the simulator's own. */
#define MAX_POINT_INDEX 255

int
create_counters(const struct method_call *call)
{
	struct flow_counters *counters;

	if (call->device->model.mlx4)
		return -EOPNOTSUPP;
	counters = object_create(call->context, OBJECT_counters, sizeof(*counters), 0, 0);
	if (counters == NULL)
		return -errno;
	counters->id = lab_new_number();
	attr_set(call, UVERBS_ATTR_CREATE_COUNTERS_HANDLE, counters->object.handle);
	return 0;
}

int
flow_counters_bind(const struct method_call *call, struct flow_counters *counters)
{
	union {
		struct mlx5_ib_create_flow header;
		uint8_t bytes[sizeof(struct mlx5_ib_create_flow) +
			      sizeof(struct mlx5_ib_flow_counters_data)];
	} request;
	const struct mlx5_ib_flow_counters_data *data = request.header.data;

	ATTR_READ(call, UVERBS_ATTR_UHW_IN, request);
	/* The first flow of the counters brings one description, and later flows bring none. */
	if (request.header.ncounters_data != (counters->object.users == 0))
		return LAB_ERROR(call->device, EINVAL,
				 "counters are described with their first flow, and only then");
	if (counters->object.users > 0)
		return 0;
	if (data->ncounters == 0 || data->ncounters > FLOW_COUNTS)
		return LAB_ERROR(call->device, EOPNOTSUPP, "not modelled: counters with %u points",
				 data->ncounters);
	counters->point_count = data->ncounters;
	memcpy(counters->points, data->counters_data, data->ncounters * sizeof(*counters->points));
	for (unsigned int i = 0; i < counters->point_count; i++)
		if (counters->points[i].description >= FLOW_COUNTS)
			return -EINVAL;
	return 0;
}

int
read_counters(const struct method_call *call)
{
	const struct flow_counters *counters =
		attr_object(call, UVERBS_ATTR_READ_COUNTERS_HANDLE, OBJECT_counters);
	const struct ib_uverbs_attr *buffer = attr_find(call, UVERBS_ATTR_READ_COUNTERS_BUFF);
	struct lab_device *device = call->device;
	uint64_t values[FLOW_COUNTS], reply[MAX_POINT_INDEX + 1] = {0};

	if (counters == NULL || buffer == NULL || counters->object.users == 0)
		return LAB_ERROR(device, EINVAL, "counters can be read only while a flow has them");
	memcpy(values, counters->values, sizeof(values));
	lab_lock();
	for (unsigned int i = 0; i < device->rule_count; i++)
		for (int count = 0; count < FLOW_COUNTS; count++)
			if (lab_rules(device)[i].counters_id == counters->id)
				values[count] += lab_rules(device)[i].counts[count];
	lab_unlock();
	for (unsigned int i = 0; i < counters->point_count; i++) {
		uint32_t index = counters->points[i].index;

		if (index > MAX_POINT_INDEX || index >= buffer->len / sizeof(*reply))
			return LAB_ERROR(device, EINVAL, "no room for the counter at index %u",
					 index);
		reply[index] += values[counters->points[i].description];
	}
	ATTR_WRITE(call, UVERBS_ATTR_READ_COUNTERS_BUFF, reply);
	return 0;
}
