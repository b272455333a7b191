# SPDX-License-Identifier: BSD-3-Clause

executable('test-hotplug', 'hotplug.c', dependencies: [dpdk, net_ibex])
