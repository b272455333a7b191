# SPDX-License-Identifier: BSD-3-Clause

# DPDK's own build reads this file too: see devtools/add-to-dpdk.
in_dpdk_tree = meson.project_name() != 'ibex'

if in_dpdk_tree and not dpdk_conf.has('RTE_LIB_IBMGMT')
    build = false
    reason = 'missing internal dependency, "ibmgmt"'
    subdir_done()
endif

# The library brings the rest of rdma-core.
ext_deps = [dependency('libmlx4', required: not in_dpdk_tree, method: 'pkg-config')]
if not ext_deps[0].found()
    build = false
    reason = 'missing dependency, "libmlx4"'
    subdir_done()
endif

# These need nothing else of the driver, and the tests fuzz them alone.
ipoib_parser_sources = files(
        'ipoib/proto/ipoib_arp.c',
        'ipoib/proto/ipoib_claim.c',
        'ipoib/proto/ipoib_dhcp.c',
        'ipoib/proto/ipoib_nd.c',
        'ipoib/proto/ipoib_snoop.c',
        'ipoib/proto/ipoib_wire.c',
)
devargs_source = files('port/ibex_devargs.c')
sources = ipoib_parser_sources + devargs_source + files(
        'ibex_ethdev.c',
        'ibex_lifecycle.c',
        'ibex_pci.c',
        'ibex_probe.c',
        'ibex_query.c',
        'ibex_secondary.c',
        'ibex_vdev.c',
        'rte_pmd_ibex.c',
        'dev/ibex_dev.c',
        'dev/ibex_log.c',
        'dev/ibex_mr.c',
        'eth/eth.c',
        'eth/eth_ethtool.c',
        'eth/eth_filter.c',
        'eth/eth_netdev.c',
        'flow/ibex_flow.c',
        'flow/ibex_flow_actions.c',
        'flow/ibex_flow_dv.c',
        'flow/ibex_flow_pattern.c',
        'flow/ibex_flow_verbs.c',
        'flow/ibex_flow_verbs_tables.c',
        'flow/ibex_rss.c',
        'flow/ibex_rule.c',
        'ipoib/ipoib.c',
        'ipoib/ipoib_announce.c',
        'ipoib/ipoib_bond.c',
        'ipoib/ipoib_group.c',
        'ipoib/ipoib_group_filter.c',
        'ipoib/ipoib_group_leave.c',
        'ipoib/ipoib_group_listen.c',
        'ipoib/ipoib_group_solicit.c',
        'ipoib/ipoib_group_users.c',
        'ipoib/ipoib_group_watch.c',
        'ipoib/ipoib_link.c',
        'ipoib/ipoib_local.c',
        'ipoib/ipoib_mlx5_rx.c',
        'ipoib/ipoib_mlx5_rxq.c',
        'ipoib/ipoib_mlx5_tx.c',
        'ipoib/ipoib_mlx5_tx_cksum.c',
        'ipoib/ipoib_mlx5_txq.c',
        'ipoib/ipoib_neighbor.c',
        'ipoib/ipoib_path.c',
        'ipoib/ipoib_pending.c',
        'ipoib/ipoib_qp.c',
        'ipoib/ipoib_query.c',
        'ipoib/ipoib_queue.c',
        'ipoib/ipoib_receiver.c',
        'ipoib/ipoib_rx.c',
        'ipoib/ipoib_slow_path.c',
        'ipoib/ipoib_table.c',
        'ipoib/ipoib_tx.c',
        'ipoib/ipoib_underlay.c',
        'ipoib/ipoib_underlay_rx.c',
        'ipoib/ipoib_underlay_steering.c',
        'ipoib/ipoib_underlay_test.c',
        'ipoib/ipoib_underlay_tx.c',
        'ipoib/ipoib_verbs_rx.c',
        'ipoib/ipoib_verbs_tx.c',
        'mlx5/ibex_mlx5.c',
        'mlx5/ibex_mlx5_cq.c',
        'mlx5/ibex_mlx5_rxq.c',
        'mlx5/ibex_mlx5_scalar.c',
        'mlx5/ibex_mlx5_sq.c',
        'mlx5/ibex_mlx5_txq.c',
        'pkt/ibex_hash.c',
        'pkt/ibex_pkt.c',
        'pkt/ibex_sum.c',
        'port/ibex_guard.c',
        'port/ibex_intr.c',
        'port/ibex_link.c',
        'port/ibex_mp.c',
        'port/ibex_queue.c',
        'port/ibex_queue_recovery.c',
        'port/ibex_raw.c',
        'port/ibex_rx.c',
        'port/ibex_segmenter.c',
        'port/ibex_service.c',
        'port/ibex_stats.c',
        'port/ibex_tx.c',
        'verbs/ibex_verbs_raw.c',
        'verbs/ibex_verbs_rx.c',
        'verbs/ibex_verbs_tx.c',
)
headers = files('rte_pmd_ibex.h')
testpmd_sources = files('ibex_testpmd.c')
net_ibex_includes = include_directories('.')

if in_dpdk_tree
    deps += ['bus_pci', 'bus_vdev', 'hash', 'ibmgmt', 'rcu']
    net_ibex_deps = ext_deps
    foreach d: deps
        net_ibex_deps += get_variable('static_rte_' + d)
    endforeach
else
    cflags = library_warnings
    objs = []
    net_ibex_needs = [ibmgmt_needs, ext_deps, bus_pci, bus_vdev]
    net_ibex_deps = net_ibex_needs + declare_dependency(include_directories: ibmgmt_includes)
endif
# The bursts read rings and mbufs through more than one type.
cflags += ['-fno-strict-aliasing', '-fno-semantic-interposition']

if host_machine.cpu_family() == 'x86_64'
    objs += static_library('net_ibex_avx2',
            'ipoib/ipoib_mlx5_tx_avx2.c',
            'mlx5/ibex_mlx5_avx2.c',
            'pkt/ibex_pkt_avx2.c',
            # DPDK's baseline tuning would split every unaligned vector in two.
            c_args: cflags + ['-mavx2', '-mtune=haswell'],
            include_directories: net_ibex_includes,
            dependencies: net_ibex_deps,
            override_options: get_variable('library_options', []),
    ).extract_all_objects(recursive: false)
endif

if in_dpdk_tree
    # DPDK 25.07 and later read no version.map, so add-to-dpdk restates it in this file.
    if import('fs').is_file('exports.c')
        sources += files('exports.c')
    endif
    subdir_done()
endif

libibex_needs += ext_deps
net_ibex_static = static_library('rte_net_ibex', sources,
        objects: objs,
        c_args: cflags,
        include_directories: net_ibex_includes,
        dependencies: net_ibex_deps,
        override_options: library_options,
        install: true)
net_ibex_library = shared_library('rte_net_ibex',
        link_whole: net_ibex_static,
        dependencies: [ibmgmt, net_ibex_needs],
        link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'version.map',
        link_depends: 'version.map',
        # A copy of the plugin, made where EAL accepts it, must still find the library.
        build_rpath: ibmgmt_build_dir,
        # EAL fails to start if a plugin misses a library, as it would under an unusual prefix.
        install_rpath: is_system_prefix ? '' : '$ORIGIN',
        version: meson.project_version(),
        install: true)
alias_target('net_ibex', net_ibex_library)
install_headers(headers)

# A program calls nothing in the driver, which registers itself.
net_ibex = declare_dependency(link_with: net_ibex_library, dependencies: ibmgmt,
        include_directories: net_ibex_includes,
        link_args: '-Wl,--push-state,--no-as-needed,@0@,--pop-state'.format(
                net_ibex_library.full_path()))
