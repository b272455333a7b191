/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The two ports of mlx4_0 on the PCI bus. EAL needs an allow list here, in place of --no-pci. */

#include <sys/mman.h>
#include <unistd.h>

#include <rte_dev.h>
#include <rte_errno.h>

#include "harness.h"

#define FUNCTION "0000:f5:00.0"

static uint16_t
port_named(const char *name)
{
	uint16_t port;

	assert_int_equal(rte_eth_dev_get_port_by_name(name, &port), 0);
	return port;
}

static uint64_t
mr_count(void)
{
	return ctl_number(ctl("objects mlx4_0"), "mr");
}

static void
a_mapping_serves_both_ports_of_a_function(void **state __rte_unused)
{
	const size_t size = getpagesize();
	char *area = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rte_eth_dev_info info;
	uint64_t mrs;

	assert_int_equal(rte_extmem_register(area, size, NULL, 0, size), 0);
	assert_int_equal(rte_dev_probe(FUNCTION), 0);
	assert_int_equal(rte_eth_dev_info_get(port_named(FUNCTION "_port2"), &info), 0);
	mrs = mr_count();
	assert_int_equal(rte_dev_dma_map(info.device, area, 0, size), 0);
	assert_int_equal(mr_count(), mrs + 1);
	assert_int_equal(rte_dev_dma_unmap(info.device, area, 0, size), 0);
	assert_int_equal(mr_count(), mrs);
	assert_int_equal(rte_dev_dma_unmap(info.device, area, 0, size), -1);
	assert_int_equal(rte_errno, EINVAL);

	/* Each port in turn is the only one that has the mapping. */
	for (unsigned int i = 0; i < 2; i++) {
		assert_int_equal(rte_dev_dma_map(info.device, area, 0, size), 0);
		assert_int_equal(rte_eth_dev_close(port_named(i == 0 ? FUNCTION "_port1" :
								       FUNCTION "_port2")),
				 0);
		assert_int_equal(rte_dev_probe(FUNCTION), 0);
		assert_int_equal(mr_count(), mrs + 1);
		assert_int_equal(rte_dev_dma_unmap(info.device, area, 0, size), 0);
		assert_int_equal(mr_count(), mrs);
	}
	assert_int_equal(rte_dev_remove(info.device), 0);
	assert_no_verbs_objects("mlx4_0");
	assert_int_equal(rte_extmem_unregister(area, size), 0);
	munmap(area, size);
}

/* The probe may survive a failed call, such as a counter's. */
static void
a_probe_gives_both_ports_or_none_when_any_kernel_call_fails(void **state __rte_unused)
{
	bool all_tried = false;

	for (unsigned int skip = 0; !all_tried; skip++) {
		int ret;

		ctl("fail mlx4_0 any EIO %u", skip);
		ret = rte_dev_probe(FUNCTION);
		all_tried = strcmp(ctl("fail mlx4_0"), "none\n") != 0;
		ctl("fail mlx4_0 none");
		assert_int_equal(rte_eth_dev_count_total(), ret == 0 ? 2 : 0);
		if (ret == 0)
			assert_int_equal(rte_eal_hotplug_remove("pci", FUNCTION), 0);
		assert_no_verbs_objects("mlx4_0");
	}
	assert_int_not_equal(logged(FUNCTION "_port1: "), 0);
	assert_int_not_equal(logged(FUNCTION "_port2: "), 0);
}

SUITE(pci, TEST(a_mapping_serves_both_ports_of_a_function),
      TEST(a_probe_gives_both_ports_or_none_when_any_kernel_call_fails));
