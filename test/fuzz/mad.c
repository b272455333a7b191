/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The input chooses a command, and gives the status and the data of each reply to its MADs. */

#include <ibmgmt_cmd.h>

#include "fuzz.h"
#include "wire.h"

#define WITH_STATUS 0x80
#define MAX_WORDS 4

static char *const commands[][1 + MAX_WORDS] = {
	{"smp", "wire0", "NodeInfo", "0.1"},
	{"smp", "wire0", "NodeDesc", "7"},
	{"smp", "wire0", "PortInfo", "7", "1"},
	{"smp", "wire0", "SwitchInfo", "7"},
	{"smp", "wire0", "PKeyTable", "7"},
	{"smp", "wire0", "GUIDInfo", "7"},
	{"smp", "wire0", "MlnxExtPortInfo", "7", "1"},
	{"smp", "wire0", "Summary", "7", "1"},
	{"smp", "wire0", "NodeInfo", "0x0002c90300000007"},
	{"perf", "wire0", "7", "1"},
	{"perf", "wire0", "7", "all"},
	{"sweep", "wire0"},
	{"sweep", "wire0", "traffic"},
};

static struct fuzz_input input;
static FILE *console;

/* Once the input has run out, every request is refused, so that each command comes to an end. */
static void
answer(struct wire_mad *mad)
{
	const size_t offset = mad->header.mgmt_class == UMAD_CLASS_SUBN_ADM ?
				      offsetof(struct umad_sa_packet, data) :
				      WIRE_DATA;
	uint8_t length;

	if (input.size == 0) {
		mad->header.status = RTE_BE16(UMAD_STATUS_ATTR_NOT_SUPPORTED);
		return;
	}
	length = fuzz_byte(&input);
	if ((length & WITH_STATUS) != 0)
		fuzz_take(&input, &mad->header.status, sizeof(mad->header.status));
	/* A busy status would only make the library wait and retry. */
	mad->header.status &= ~RTE_BE16(UMAD_STATUS_BUSY);
	fuzz_take(&input, &mad->bytes[offset],
		  RTE_MIN(2U * (length & ~WITH_STATUS), sizeof(mad->bytes) - offset));
}

int
LLVMFuzzerInitialize(int *argc __rte_unused, char ***argv)
{
	fuzz_open_fabric(**argv);
	wire_agent = answer;
	console = fopen("/dev/null", "w");
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct ibmgmt_cmd *cmd;
	unsigned int count = 0;
	char *const *words;

	input = (struct fuzz_input){data, size};
	words = commands[fuzz_byte(&input) % RTE_DIM(commands)];
	cmd = ibmgmt_cmd_find_endpoint(words[0]);
	while (count < MAX_WORDS && words[1 + count] != NULL)
		count++;
	error.message[0] = '\0';
	FUZZ_REQUIRE(ibmgmt_cmd_print(cmd, count, words + 1, console, &error) == 0 ||
		     error.message[0] != '\0');
	return 0;
}
