# SPDX-License-Identifier: BSD-3-Clause

executable('test-driver',
        'frames.c',
        'harness.c',
        'ports.c',
        'test_bursts.c',
        'test_endurance.c',
        'test_keys.c',
        'test_lifecycle.c',
        'test_property.c',
        'test_stats.c',
        'test_steering.c',
        c_args: '-fno-strict-aliasing',
        include_directories: sim_includes,
        dependencies: [net_ibex, cmocka, threads],
        # test_keys.c stands in for two functions of EAL.
        export_dynamic: true)
