/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A query's reply as text. */

#include <string.h>

#include "query/value.h"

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

/* Rows need not have the same fields: a new one goes after the field that precedes it in its row.
 */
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

/* A NULL `row` is the heading, here and in cell(). */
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
