/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The table of a function's objects: their numbers, their uids, and the references between them. */

#include <search.h>
#include <stdlib.h>

#include "device/fw/firmware.h"

/* These are nothing but a number. */
const struct fw_class uctx_class = {
	"user context",		 sizeof(struct fw_object),
	MLX5_CMD_OP_CREATE_UCTX, MLX5_CMD_OP_DESTROY_UCTX,
	.first_number = 1,	 .last_number = MLX5_SHARED_RESOURCE_UID - 1};
const struct fw_class uar_class = {"UAR",
				   sizeof(struct fw_uar),
				   MLX5_CMD_OP_ALLOC_UAR,
				   MLX5_CMD_OP_DEALLOC_UAR,
				   .first_number = FIRST_UAR,
				   .last_number = (1 << LOG_BAR_BYTES) / PAGE_BYTES - 1};
const struct fw_class domain_class = {"transport domain", sizeof(struct fw_object),
				      MLX5_CMD_OP_ALLOC_TRANSPORT_DOMAIN,
				      .destroy_opcode = MLX5_CMD_OP_DEALLOC_TRANSPORT_DOMAIN};
/* mlx5_ib makes these two for itself. No QP can use them, since the model has no XRC. */
const struct fw_class xrcd_class = {"XRC domain", sizeof(struct fw_object), MLX5_CMD_OP_ALLOC_XRCD,
				    .destroy_opcode = MLX5_CMD_OP_DEALLOC_XRCD};
const struct fw_class xrc_srq_class = {"XRC SRQ", sizeof(struct fw_object),
				       MLX5_CMD_OP_CREATE_XRC_SRQ,
				       .destroy_opcode = MLX5_CMD_OP_DESTROY_XRC_SRQ};

static const struct fw_class *const classes[] = {
	&uctx_class,  &uar_class,   &pd_class,		&domain_class,	     &xrcd_class,
	&umem_class,  &mkey_class,  &eq_class,		&cq_class,	     &qp_class,
	&sq_class,    &rq_class,    &rmp_class,		&xrc_srq_class,	     &tis_class,
	&tir_class,   &rqt_class,   &counter_set_class, &flow_counter_class, &table_class,
	&group_class, &entry_class,
};

const struct fw_class *
fw_class_of(enum opcode opcode)
{
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
		if (classes[i]->create_opcode == opcode || classes[i]->destroy_opcode == opcode)
			return classes[i];
	return NULL;
}

static int
compare(const void *first, const void *second)
{
	const struct fw_object *a = first, *b = second;

	if (a->class != b->class)
		return (uintptr_t)a->class < (uintptr_t)b->class ? -1 : 1;
	return (a->number > b->number) - (a->number < b->number);
}

void *
fw_lookup(struct firmware *firmware, const struct fw_class *class, uint64_t number)
{
	void **found = tfind(&(struct fw_object){.class = class, .number = number}, &firmware->tree,
			     compare);

	return found != NULL ? *found : NULL;
}

void *
fw_find(struct command *command, const struct fw_class *class, uint64_t number)
{
	struct fw_object *object = fw_lookup(command->firmware, class, number);

	if (object == NULL) {
		REFUSE(command, BAD_RES, "there is no %s 0x%x", class->name, (uint32_t)number);
		return NULL;
	}
	if (command->uid == 0 || command->uid == MLX5_SHARED_RESOURCE_UID ||
	    command->uid == object->uid || object->uid == MLX5_SHARED_RESOURCE_UID ||
	    (object->uid == 0 && class->is_shared))
		return object;
	REFUSE(command, BAD_RES, "%s 0x%x belongs to uid %u, not to uid %u", class->name,
	       (uint32_t)number, object->uid, command->uid);
	return NULL;
}

static bool
record_use(struct command *command, struct fw_object *user, struct fw_object *used)
{
	struct fw_object **uses = reallocarray(user->uses, user->use_count + 1, sizeof(*uses));

	if (uses == NULL) {
		REFUSE(command, LIM, "out of memory");
		return false;
	}
	user->uses = uses;
	uses[user->use_count++] = used;
	used->users++;
	return true;
}

void *
fw_use(struct command *command, struct fw_object *user, const struct fw_class *class,
       uint64_t number)
{
	struct fw_object *used = fw_find(command, class, number);

	return used != NULL && record_use(command, user, used) ? used : NULL;
}

void
fw_forget(struct fw_object *user, void *used)
{
	for (unsigned int i = 0; i < user->use_count; i++) {
		if (user->uses[i] == used) {
			user->uses[i]->users--;
			user->uses[i] = user->uses[--user->use_count];
			return;
		}
	}
}

static bool
insert(struct fw_object *object)
{
	if (tsearch(object, &object->firmware->tree, compare) == NULL)
		return false;
	LIST_INSERT_HEAD(&object->firmware->objects, object, link);
	return true;
}

bool
fw_add(struct firmware *firmware, struct fw_object *object, const struct fw_class *class,
       uint32_t number, uint16_t uid)
{
	*object = (struct fw_object){class, firmware, number, .uid = uid};
	return insert(object);
}

void
fw_remove(struct fw_object *object)
{
	tdelete(object, &object->firmware->tree, compare);
	LIST_REMOVE(object, link);
}

static void
free_object(void *pointer)
{
	struct fw_object *object = pointer;

	free(object->uses);
	free(object->pages);
	free(object);
}

static void
discard(struct fw_object *object)
{
	for (unsigned int i = 0; i < object->use_count; i++)
		object->uses[i]->users--;
	free_object(object);
}

void
fw_destroy(struct fw_object *object)
{
	if (object->class->release != NULL)
		object->class->release(object);
	fw_remove(object);
	discard(object);
}

void
firmware_reset(struct firmware *firmware)
{
	struct fw_object *object;

	LIST_FOREACH(object, &firmware->objects, link)
		if (object->class->release != NULL)
			object->class->release(object);
	tdestroy(firmware->tree, free_object);
	firmware->tree = NULL;
	LIST_INIT(&firmware->objects);
}

static enum status
choose_number(struct command *command, struct fw_object *object)
{
	const struct fw_class *class = object->class;

	if (class->last_number == 0) {
		object->number = lab_new_number();
		return MLX5_CMD_STAT_OK;
	}
	for (object->number = class->first_number; object->number <= class->last_number;
	     object->number++)
		if (fw_lookup(object->firmware, class, object->number) == NULL)
			return MLX5_CMD_STAT_OK;
	return REFUSE(command, LIM, "a function holds %u of this kind",
		      class->last_number - class->first_number + 1);
}

static enum status
fill(struct command *command, struct fw_object *object)
{
	/* The stand-in kernel makes no user contexts, and the shared uid has none. */
	struct fw_object *owner = fw_lookup(command->firmware, &uctx_class, command->uid);
	enum status status = choose_number(command, object);

	if (status == MLX5_CMD_STAT_OK && owner != NULL && !record_use(command, object, owner))
		status = command->refusal;
	if (status == MLX5_CMD_STAT_OK && object->class->create != NULL)
		status = object->class->create(command, object);
	if (status != MLX5_CMD_STAT_OK || insert(object))
		return status;
	if (object->class->release != NULL)
		object->class->release(object);
	return REFUSE(command, LIM, "out of memory");
}

enum status
fw_create(struct command *command, const struct fw_class *class)
{
	struct fw_object *object = calloc(1, class->size);
	enum status status;

	if (object == NULL)
		return REFUSE(command, LIM, "out of memory");
	*object = (struct fw_object){class, command->firmware, .uid = command->uid};
	status = fill(command, object);
	if (status != MLX5_CMD_STAT_OK) {
		discard(object);
		return status;
	}
	command_set(command, OUT_NUMBER, object->number);
	command->created = object;
	return MLX5_CMD_STAT_OK;
}

enum status
fw_destroy_named(struct command *command, const struct fw_class *class)
{
	struct fw_object *object =
		fw_find(command, class,
			class->number_in != NULL ? class->number_in(command) :
						   command_get(command, IN_NUMBER));

	if (object == NULL)
		return command->refusal;
	if (object->users > 0)
		return REFUSE(command, BAD_RES_STATE, "%u other objects still use %s 0x%x",
			      object->users, class->name, (uint32_t)object->number);
	fw_destroy(object);
	return MLX5_CMD_STAT_OK;
}
