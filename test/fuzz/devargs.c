/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The input is the text of a port's devargs. */

#include "fuzz.h"
#include "port/ibex_devargs.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct rte_ibmgmt_error error = {""};
	struct ibex_devargs args;

	if (ibex_devargs_parse(text, &args, &error) == 0)
		FUZZ_REQUIRE(!args.names_other && args.tx_inline_size <= IBEX_MAX_TX_INLINE &&
			     args.ignored_count <= RTE_DIM(args.ignored) &&
			     args.neighbor_count <= RTE_DIM(args.neighbors));
	else
		FUZZ_REQUIRE(error.message[0] != '\0');
	free(text);
	return 0;
}
