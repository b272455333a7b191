/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Building the value tree of a command's reply, and printing it as text. */

#include <arpa/inet.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/reply.h"

static struct ibmgmt_value *
allocate(enum ibmgmt_value_kind kind, const char *name)
{
	const size_t name_size = strlen(name) + 1;
	struct ibmgmt_value *value = calloc(1, sizeof(*value) + name_size);

	if (value == NULL)
		return NULL;
	value->kind = kind;
	value->root = value;
	STAILQ_INIT(&value->children);
	memcpy(value->name, name, name_size);
	return value;
}

struct ibmgmt_value *
ibmgmt_value_create(void)
{
	return allocate(VALUE_GROUP, "");
}

void
ibmgmt_value_destroy(struct ibmgmt_value *value)
{
	struct ibmgmt_value *child, *following;

	if (value == NULL)
		return;
	for (child = STAILQ_FIRST(&value->children); child != NULL; child = following) {
		following = STAILQ_NEXT(child, next);
		ibmgmt_value_destroy(child);
	}
	free(value->text);
	free(value);
}

/*
 * Replies hold strings that other hosts control, such as node descriptions. Escaping protects the
 * terminal, and keeps bytes above 0x7f away from DPDK's telemetry, which mishandles them.
 */
char *
ibmgmt_escape(const char *text)
{
	const size_t size = strlen(text) * strlen("\\xNN") + 1;
	char *escaped = malloc(size);
	size_t used = 0;

	if (escaped == NULL)
		return NULL;
	for (const unsigned char *byte = (const unsigned char *)text; *byte != '\0'; byte++) {
		if (*byte >= ' ' && *byte <= '~')
			escaped[used++] = *byte;
		else
			used += snprintf(escaped + used, size - used, "\\x%02x", *byte);
	}
	escaped[used] = '\0';
	return escaped;
}

static struct ibmgmt_value *
add(struct ibmgmt_value *parent, enum ibmgmt_value_kind kind, const char *name, const char *text)
{
	struct ibmgmt_value *value;

	if (parent == NULL)
		return NULL;
	value = allocate(kind, name);
	if (value != NULL && text != NULL)
		value->text = ibmgmt_escape(text);
	if (value == NULL || (text != NULL && value->text == NULL)) {
		free(value);
		parent->root->incomplete = true;
		return NULL;
	}
	value->root = parent->root;
	STAILQ_INSERT_TAIL(&parent->children, value, next);
	parent->child_count++;
	return value;
}

struct ibmgmt_value *
ibmgmt_add_group(struct ibmgmt_value *reply, const char *name)
{
	return add(reply, VALUE_GROUP, name, NULL);
}

struct ibmgmt_value *
ibmgmt_add_table(struct ibmgmt_value *reply, const char *name, const char *key_title)
{
	return add(reply, VALUE_TABLE, name, key_title);
}

struct ibmgmt_value *
ibmgmt_add_row(struct ibmgmt_value *table, const char *key)
{
	char number[sizeof("4294967295")];

	if (table == NULL)
		return NULL;
	snprintf(number, sizeof(number), "%u", table->child_count);
	return add(table, VALUE_GROUP, key != NULL ? key : number, NULL);
}

static void
add_number(struct ibmgmt_value *parent, const char *name, uint64_t number, const char *text)
{
	struct ibmgmt_value *value = add(parent, VALUE_NUMBER, name, text);

	if (value != NULL)
		value->number = number;
}

void
ibmgmt_add_uint(struct ibmgmt_value *parent, const char *name, uint64_t value)
{
	char text[sizeof("18446744073709551615")];

	snprintf(text, sizeof(text), "%" PRIu64, value);
	add_number(parent, name, value, text);
}

void
ibmgmt_add_hex(struct ibmgmt_value *parent, const char *name, uint64_t value, int digits)
{
	char text[sizeof("0xffffffffffffffff")];

	snprintf(text, sizeof(text), "0x%0*" PRIx64, digits, value);
	add_number(parent, name, value, text);
}

void
ibmgmt_add_guid(struct ibmgmt_value *parent, const char *name, uint64_t guid)
{
	ibmgmt_add_text(parent, name, "0x%016" PRIx64, guid);
}

void
ibmgmt_add_gid(struct ibmgmt_value *parent, const char *name, const struct rte_ibmgmt_gid *gid)
{
	char text[INET6_ADDRSTRLEN];

	add(parent, VALUE_TEXT, name, inet_ntop(AF_INET6, gid->raw, text, sizeof(text)));
}

void
ibmgmt_add_text(struct ibmgmt_value *parent, const char *name, const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	if (parent == NULL)
		return;
	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0) {
		parent->root->incomplete = true;
		return;
	}
	add(parent, VALUE_TEXT, name, text);
	free(text);
}

/* The rest of this file prints a reply as text. */

#define INDENT "  "
#define COLUMN_GAP 2
#define MAX_COLUMNS 32

struct column {
	const char *title;
	bool is_key;
	int width;
};

struct layout {
	unsigned int count;
	struct column columns[MAX_COLUMNS];
};

static const char *
cell(const struct ibmgmt_value *row, const struct column *column)
{
	const struct ibmgmt_value *field;

	if (row == NULL)
		return column->title;
	if (column->is_key)
		return row->name;
	STAILQ_FOREACH(field, &row->children, next)
		if (strcmp(field->name, column->title) == 0 && ibmgmt_value_is_field(field))
			return field->text[0] != '\0' ? field->text : "-";
	return "-";
}

/* Rows need not have the same fields. A new column goes after that of the field before it. */
static void
merge_columns(struct layout *layout, const struct ibmgmt_value *row, unsigned int first)
{
	struct column *columns = layout->columns;
	const struct ibmgmt_value *field;
	unsigned int place = first;

	STAILQ_FOREACH(field, &row->children, next) {
		unsigned int i = first;

		while (i < layout->count && strcmp(columns[i].title, field->name) != 0)
			i++;
		if (i == layout->count && layout->count < MAX_COLUMNS) {
			i = place;
			memmove(&columns[i + 1], &columns[i],
				(layout->count++ - i) * sizeof(*columns));
			columns[i] = (struct column){.title = field->name};
		}
		place = i + 1;
	}
}

/* Here, in cell() and in print_row(), a NULL `row` stands for the heading. */
static void
widen_columns(struct layout *layout, const struct ibmgmt_value *row)
{
	for (unsigned int i = 0; i < layout->count; i++) {
		struct column *column = &layout->columns[i];

		column->width = RTE_MAX(column->width, (int)strlen(cell(row, column)));
	}
}

static void
print_row(const struct layout *layout, const struct ibmgmt_value *row, FILE *out)
{
	fputs(INDENT, out);
	for (unsigned int i = 0; i < layout->count; i++) {
		const struct column *column = &layout->columns[i];

		fprintf(out, "%-*s", i + 1 < layout->count ? column->width + COLUMN_GAP : 0,
			cell(row, column));
	}
	fputc('\n', out);
}

static void
print_table(const struct ibmgmt_value *table, FILE *out)
{
	struct layout layout = {0};
	const struct ibmgmt_value *row;

	if (table->text != NULL)
		layout.columns[layout.count++] = (struct column){table->text, true, 0};
	STAILQ_FOREACH(row, &table->children, next)
		merge_columns(&layout, row, table->text != NULL);
	widen_columns(&layout, NULL);
	STAILQ_FOREACH(row, &table->children, next)
		widen_columns(&layout, row);
	print_row(&layout, NULL, out);
	STAILQ_FOREACH(row, &table->children, next)
		print_row(&layout, row, out);
}

static void
print_group(const struct ibmgmt_value *group, const char *indent, FILE *out)
{
	const struct ibmgmt_value *value;

	STAILQ_FOREACH(value, &group->children, next) {
		if (ibmgmt_value_is_field(value)) {
			fprintf(out, "%s%s: %s\n", indent, value->name, value->text);
			continue;
		}
		fprintf(out, "%s%s:%s\n", indent, value->name,
			value->child_count == 0 ? " none" : "");
		if (value->kind == VALUE_GROUP)
			print_group(value, INDENT, out);
		else if (value->child_count > 0)
			print_table(value, out);
	}
}

void
ibmgmt_value_print(const struct ibmgmt_value *reply, FILE *out)
{
	print_group(reply, "", out);
}
