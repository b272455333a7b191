/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Print the catalogue as the tables of doc/counters.md, one for each group. */

#include <stdio.h>
#include <string.h>

#include "counters/catalogue.h"

static void
print_row(const struct ibmgmt_counter *counter)
{
	const char *separator = "";

	printf("|`%s`|%s|%u|%s|", counter->info.name, counter->info.unit, counter->info.width,
	       counter->info.meaning);
	for (unsigned int source = 0; source < SOURCE_COUNT; source++) {
		if (counter->keys[source].name == NULL)
			continue;
		printf("%s%s", separator, ibmgmt_sources[source].name);
		if (source != SOURCE_PMA)
			printf(" `%s`", counter->keys[source].name);
		separator = ", ";
	}
	puts("|");
}

int
main(void)
{
	const char *group;

	for (unsigned int g = 0; (group = ibmgmt_counter_group(g)) != NULL; g++) {
		printf("\n### %s\n\n|Name|Unit|Bits|Meaning|Sources|\n|---|---|--:|---|---|\n",
		       group);
		for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++)
			if (strcmp(ibmgmt_catalogue[i].info.group, group) == 0)
				print_row(&ibmgmt_catalogue[i]);
	}
	return 0;
}
