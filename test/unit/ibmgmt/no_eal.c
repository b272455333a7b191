/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Run the command that the arguments spell, through the library's table. The program neither calls
 * rte_eal_init() nor links the driver. test_commands.py uses it.
 */

#include <stdlib.h>

#include <ibmgmt_cmd.h>

int
main(int argc, char **argv)
{
	return ibmgmt_cmd_execute(argc - 1, argv + 1, stdout, stderr) == 0 ? EXIT_SUCCESS :
									     EXIT_FAILURE;
}
