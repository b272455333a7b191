/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The inside of a reply's value tree, for the front ends that render it. */

#ifndef IBMGMT_VALUE_H
#define IBMGMT_VALUE_H

#include <ibmgmt_cmd.h>

#include "base/common.h"

enum ibmgmt_value_kind {
	VALUE_NUMBER,
	VALUE_TEXT,
	VALUE_GROUP,
	VALUE_TABLE
};

struct ibmgmt_value {
	enum ibmgmt_value_kind kind;
	struct ibmgmt_value *root;
	STAILQ_ENTRY(ibmgmt_value) next;
	STAILQ_HEAD(, ibmgmt_value) children; /* the children of a table are groups */
	unsigned int child_count;
	bool incomplete; /* set in the root if an allocation failed */
	uint64_t number;
	char *text; /* printable ASCII: a field's value as text, or a table's key title */
	char name[];
};

struct ibmgmt_value *ibmgmt_value_create(void);
void ibmgmt_value_destroy(struct ibmgmt_value *value);

/* Copy `text` as printable ASCII, into memory that the caller frees. */
char *ibmgmt_escape(const char *text);

/* Print each field as a line "Name: value", and each table in columns. */
void ibmgmt_value_print(const struct ibmgmt_value *reply, FILE *out);

static inline bool
ibmgmt_value_is_field(const struct ibmgmt_value *value)
{
	return value->kind == VALUE_NUMBER || value->kind == VALUE_TEXT;
}

#endif /* IBMGMT_VALUE_H */
