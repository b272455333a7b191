# SPDX-License-Identifier: BSD-3-Clause

ibmgmt_sources = files(
        'common.c',
        'counters/catalogue.c',
        'counters/ethtool.c',
        'counters/sampler.c',
        'counters/sources.c',
        'counters/view.c',
        'device/attributes.c',
        'device/devx.c',
        'device/discovery.c',
        'device/events.c',
        'device/function.c',
        'device/link.c',
        'device/netlink.c',
        'device/port.c',
        'device/sysfs.c',
        'mad/call.c',
        'mad/dest.c',
        'mad/engine.c',
        'mad/message.c',
        'mad/perf.c',
        'mad/process.c',
        'mad/sa.c',
        'mad/smp.c',
        'mad/transport.c',
        'query/fabric.c',
        'query/port_fields.c',
        'query/show.c',
        'query/table.c',
        'query/target.c',
        'query/telemetry.c',
        'query/text.c',
        'query/value.c',
        'sriov/vf_change.c',
        'sriov/vf_check.c',
        'sriov/vf_config.c',
        'sriov/vf_list.c',
        'sriov/vf_netlink.c',
        'sriov/vf_pkeys.c',
        'sriov/vf_query.c',
        'sweep/counters.c',
        'sweep/discover.c',
        'sweep/fabric.c',
        'sweep/findings.c',
        'sweep/names.c',
        'sweep/query.c',
        'sweep/sweep.c',
)
ibmgmt_headers = files(
        'rte_ibmgmt.h',
        'rte_ibmgmt_counters.h',
        'rte_ibmgmt_mad.h',
        'rte_ibmgmt_sriov.h',
        'rte_ibmgmt_sweep.h',
)
ibmgmt_includes = include_directories('.', '../compat')
ibmgmt_needs = [dpdk_internal, threads, ibverbs, mlx5, dependency('libibumad'),
        dependency('libibmad'), dependency('libmnl')]
ibmgmt_build_dir = meson.current_build_dir()

ibmgmt_library = shared_library('rte_ibmgmt', ibmgmt_sources,
        include_directories: ibmgmt_includes,
        dependencies: ibmgmt_needs,
        link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'version.map',
        link_depends: 'version.map',
        version: meson.project_version(),
        install: true)
install_headers(ibmgmt_headers)

ibmgmt = declare_dependency(link_with: ibmgmt_library, include_directories: ibmgmt_includes,
        dependencies: dpdk)
