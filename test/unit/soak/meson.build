# SPDX-License-Identifier: BSD-3-Clause

soak = executable('test-soak', harness_sources, 'accounting.c', 'clients.c', 'dpdk.c',
        'test_soak.c', 'traffic.c',
        c_args: '-fno-strict-aliasing',
        include_directories: harness_includes,
        link_with: sim_lab,
        dependencies: [net_ibex, dpdk_internal, bus_vdev, cmocka, dependency('jansson'), threads],
        # dpdk.c stands in for a function of libc and some of EAL.
        export_dynamic: true)
alias_target('soak', soak)
