# SPDX-License-Identifier: BSD-3-Clause

executable('test-driver',
        'frames.c',
        'harness.c',
        'ipoib_peer.c',
        'ports.c',
        'test_bursts.c',
        'test_endurance.c',
        'test_ipoib_fabric.c',
        'test_ipoib_neighbors.c',
        'test_ipoib_packets.c',
        'test_ipoib_parsers.c',
        'test_keys.c',
        'test_lifecycle.c',
        'test_property.c',
        'test_stats.c',
        'test_steering.c',
        ipoib_parser_sources,
        c_args: '-fno-strict-aliasing',
        include_directories: sim_includes,
        dependencies: [net_ibex, dpdk_internal, ibverbs, cmocka, threads],
        # test_keys.c stands in for two functions of EAL, and ipoib_peer.c for libc's clock.
        export_dynamic: true)
