/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Print the counter table as the tables of doc/counter-reference.md, one for each group. */

#include <stdio.h>
#include <string.h>

#include "counters/counter_table.h"

/* The source's own name for the counter, where that tells the reader something. */
static const char *
key_of(const struct ibmgmt_counter *counter, enum ibmgmt_source_id source)
{
	const char *key = counter->keys[source].name;

	if (source == SOURCE_PMA || strcmp(key, counter->info.name) == 0 ||
	    (source == SOURCE_DEVX && counter->keys[SOURCE_FWCTL].name != NULL))
		return NULL;
	return key;
}

/* One row stands for all priorities, or all lanes. */
static void
print_name(const char *name, bool is_numbered)
{
	putchar('`');
	for (; *name != '\0'; name++)
		putchar(*name == '0' && is_numbered ? 'N' : *name);
	putchar('`');
}

static void
print_row(const struct ibmgmt_counter *counter)
{
	const char *name = counter->info.name, *separator = "";
	const char *series = strstr(name, "_prio") ?: strstr(name, "_lane");

	if (series != NULL && series[strlen("_prio")] != '0')
		return;
	putchar('|');
	print_name(name, series != NULL);
	printf("|%s|%u|%s|", counter->info.unit, counter->info.width, counter->info.meaning);
	for (unsigned int source = 0; source < SOURCE_COUNT; source++) {
		if (counter->keys[source].name == NULL)
			continue;
		printf("%s%s", separator, ibmgmt_sources[source].name);
		if (key_of(counter, source) != NULL) {
			putchar(' ');
			print_name(key_of(counter, source), series != NULL);
		}
		if (counter->keys[source].width != 0)
			printf(" (%u bits)", counter->keys[source].width);
		separator = ", ";
	}
	puts("|");
}

/* A counter's width decides where it wraps or stops, so it must be that of the firmware's field. */
static bool
has_true_widths(void)
{
	for (unsigned int i = 0; i < ibmgmt_counter_count; i++) {
		const struct ibmgmt_counter *counter = &ibmgmt_counter_table[i];
		const unsigned int width = counter->firmware.field.width;

		if (width != 0 && width != counter->info.width) {
			fprintf(stderr, "%s has %u bits in the firmware\n", counter->info.name,
				width);
			return false;
		}
	}
	return true;
}

int
main(void)
{
	const char *group;

	if (!has_true_widths())
		return 1;
	puts("# Counter reference\n\n"
	     "This page is generated from the counter table; see [Hardware counters](counters.md).\n"
	     "Bits is the narrowest width in which most adapters keep the counter. In a name, N stands\n"
	     "for a priority (0 to 7) or a lane (0 to 3). A source is followed by its own name for the\n"
	     "counter, if that differs. DEVX uses the same names as fwctl.");
	for (unsigned int g = 0; (group = ibmgmt_counter_group(g)) != NULL; g++) {
		printf("\n## %s\n\n|Name|Unit|Bits|Meaning|Sources|\n|---|---|--:|---|---|\n",
		       group);
		for (unsigned int i = 0; i < ibmgmt_counter_count; i++)
			if (strcmp(ibmgmt_counter_table[i].info.group, group) == 0)
				print_row(&ibmgmt_counter_table[i]);
	}
	return 0;
}
