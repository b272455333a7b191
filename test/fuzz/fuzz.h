/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What libFuzzer's targets share. */

#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* libFuzzer keeps the input that makes a target trap. */
#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : __builtin_trap())

struct fuzz_input {
	const uint8_t *data;
	size_t size;
};

/* Returns how many bytes there were to take. */
static inline size_t
fuzz_take(struct fuzz_input *input, void *target, size_t wanted)
{
	size_t size = RTE_MIN(wanted, input->size);

	memcpy(target, input->data, size);
	input->data += size;
	input->size -= size;
	return size;
}

static inline uint8_t
fuzz_byte(struct fuzz_input *input)
{
	uint8_t byte = 0;

	fuzz_take(input, &byte, sizeof(byte));
	return byte;
}

/* fabric.c: start EAL, and open the port wire0 on a scripted fabric until the program ends. */
void fuzz_open_fabric(char *program);

#endif /* TEST_FUZZ_H */
