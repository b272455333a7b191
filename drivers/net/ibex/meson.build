# SPDX-License-Identifier: BSD-3-Clause

# These need nothing else of the driver, and the tests fuzz them alone.
ipoib_parser_sources = files(
        'ipoib/ipoib_arp.c',
        'ipoib/ipoib_dhcp.c',
        'ipoib/ipoib_nd.c',
        'ipoib/ipoib_snoop.c',
        'ipoib/ipoib_wire.c',
)
devargs_source = files('ibex_devargs.c')
net_ibex_sources = ipoib_parser_sources + devargs_source + files(
        'ibex_adapter.c',
        'ibex_async.c',
        'ibex_checksum.c',
        'ibex_control.c',
        'ibex_ethdev.c',
        'ibex_ethernet.c',
        'ibex_ethernet_rebuild.c',
        'ibex_ethtool.c',
        'ibex_filter.c',
        'ibex_flow.c',
        'ibex_flow_actions.c',
        'ibex_flow_parse.c',
        'ibex_flow_pattern.c',
        'ibex_flow_tables.c',
        'ibex_gather.c',
        'ibex_guard.c',
        'ibex_interrupt.c',
        'ibex_key_cache.c',
        'ibex_keys.c',
        'ibex_layers.c',
        'ibex_link.c',
        'ibex_netdev.c',
        'ibex_netdev_share.c',
        'ibex_primary.c',
        'ibex_query.c',
        'ibex_queue.c',
        'ibex_queue_state.c',
        'ibex_raw.c',
        'ibex_reset.c',
        'ibex_rss.c',
        'ibex_rx_offload.c',
        'ibex_secondary.c',
        'ibex_slots.c',
        'ibex_stats.c',
        'ibex_steering.c',
        'ibex_target.c',
        'ibex_tx_offload.c',
        'ibex_untagged.c',
        'ibex_vdev.c',
        'ipoib/ipoib_api.c',
        'ipoib/ipoib_frame.c',
        'ipoib/ipoib_group.c',
        'ipoib/ipoib_kernel.c',
        'ipoib/ipoib_leave.c',
        'ipoib/ipoib_link.c',
        'ipoib/ipoib_medium.c',
        'ipoib/ipoib_neighbor.c',
        'ipoib/ipoib_pending.c',
        'ipoib/ipoib_qp.c',
        'ipoib/ipoib_query.c',
        'ipoib/ipoib_rebuild.c',
        'ipoib/ipoib_relay.c',
        'ipoib/ipoib_route.c',
        'ipoib/ipoib_sender.c',
        'ipoib/ipoib_share.c',
        'ipoib/ipoib_table.c',
        'mlx5/ibex_mlx5.c',
        'mlx5/ibex_mlx5_cq.c',
        'mlx5/ibex_mlx5_rx_kinds.c',
        'mlx5/ibex_mlx5_rxq.c',
        'mlx5/ibex_mlx5_scalar.c',
        'mlx5/ibex_mlx5_sq.c',
        'mlx5/ibex_mlx5_txq.c',
        'mlx5/ibex_mlx5_ud_rx.c',
        'mlx5/ibex_mlx5_ud_tx.c',
        'verbs/ibex_verbs_raw.c',
        'verbs/ibex_verbs_rx.c',
        'verbs/ibex_verbs_tx.c',
        'verbs/ibex_verbs_ud.c',
        'verbs/ibex_verbs_ud_rx.c',
)
net_ibex_includes = include_directories('.')
bus_vdev = cc.find_library('rte_bus_vdev', dirs: libdpdk.get_variable('libdir'))
net_ibex_needs = [dpdk_internal, ibverbs, dependency('libmlx4'), mlx5, threads, bus_vdev]
net_ibex_deps = [ibmgmt, net_ibex_needs]
# The bursts read rings and mbufs through more than one type.
net_ibex_args = ['-fno-strict-aliasing', '-fno-semantic-interposition']

net_ibex_vector = []
if host_machine.cpu_family() == 'x86_64'
    # DPDK's baseline tuning would split every unaligned vector in two.
    net_ibex_vector = static_library('net_ibex_avx2', 'mlx5/ibex_mlx5_avx2.c',
            c_args: net_ibex_args + ['-mavx2', '-mtune=haswell'],
            include_directories: net_ibex_includes,
            dependencies: net_ibex_deps)
endif

net_ibex_library = shared_library('rte_net_ibex', net_ibex_sources,
        c_args: net_ibex_args,
        include_directories: net_ibex_includes,
        dependencies: net_ibex_deps,
        link_whole: net_ibex_vector,
        link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'version.map',
        link_depends: 'version.map',
        # A copy of the plugin, made where EAL accepts it, must still find the library.
        build_rpath: ibmgmt_build_dir,
        version: meson.project_version(),
        install: true)
alias_target('net_ibex', net_ibex_library)
install_headers('rte_pmd_ibex.h')

# EAL loads all of its plugin folder. A link keeps that the same file that programs link with.
plugin_dir = get_option('plugin_dir')
if plugin_dir == ''
    plugin_dir = cc.get_define('RTE_EAL_PMD_PATH', dependencies: dpdk).strip('"')
endif
install_symlink('librte_net_ibex.so', install_dir: plugin_dir,
        pointing_to: get_option('prefix') / get_option('libdir') /
                'librte_net_ibex.so.' + meson.project_version())

pkgconfig.generate(name: 'libibex',
        description: 'The net_ibex driver for DPDK, and librte_ibmgmt',
        requires: 'libdpdk',
        libraries: ['-L${libdir}', '-lrte_net_ibex', '-lrte_ibmgmt'],
        extra_cflags: '-DALLOW_EXPERIMENTAL_API')

# A program calls nothing in the driver, which registers itself.
net_ibex = declare_dependency(link_with: net_ibex_library, dependencies: ibmgmt,
        include_directories: net_ibex_includes,
        link_args: '-Wl,--push-state,--no-as-needed,@0@,--pop-state'.format(
                net_ibex_library.full_path()))
