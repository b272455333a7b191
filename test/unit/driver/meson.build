# SPDX-License-Identifier: BSD-3-Clause

harness_sources = files('ctl.c', 'frames.c', 'harness.c', 'ports.c') + small_pages_source
ipoib_peer_source = files('ipoib_peer.c')
translate_source = files('translate.c')
harness_includes = [include_directories('.'), sim_includes]

executable('test-driver',
        harness_sources,
        ipoib_peer_source,
        'ipoib_arp.c',
        'ipoib_multicast.c',
        'test_bursts.c',
        'test_device.c',
        'test_endurance.c',
        'test_flows.c',
        'test_ipoib_fabric.c',
        'test_ipoib_groups.c',
        'test_ipoib_local.c',
        'test_ipoib_neighbors.c',
        'test_ipoib_packets.c',
        'test_ipoib_parsers.c',
        'test_ipoib_sharing.c',
        'test_ipoib_paths.c',
        'test_ipoib_queues.c',
        'test_ipoib_tx.c',
        'test_keys.c',
        'test_lifecycle.c',
        'test_limits.c',
        'test_monitors.c',
        'test_netdev.c',
        'test_port.c',
        'test_property.c',
        'test_recovery.c',
        'test_reset.c',
        'test_rx_offloads.c',
        'test_stats.c',
        'test_steering.c',
        'test_tx_offloads.c',
        'test_vf.c',
        translate_source,
        ipoib_parser_sources,
        c_args: '-fno-strict-aliasing',
        include_directories: sim_includes,
        link_with: sim_lab,
        dependencies: [net_ibex, dpdk_internal, bus_vdev, ibverbs, cmocka, threads,
                dependency('zlib')],
        # test_keys.c stands in for two functions of EAL, and ipoib_peer.c for libc's clock.
        export_dynamic: true)
