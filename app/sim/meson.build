# SPDX-License-Identifier: BSD-3-Clause

# Only rdma-core's headers: the preload library stands beneath its libraries.
sim_headers = [
    ibverbs.partial_dependency(compile_args: true, includes: true),
    mlx5.partial_dependency(compile_args: true, includes: true),
    threads,
]
sim_includes = include_directories('.')
sim_libdir = get_option('libdir') / 'ibex-sim'
sim_sanitizer = ''
if get_option('b_sanitize').contains('address')
    sim_sanitizer = run_command(cc.cmd_array(), '-print-file-name=libasan.so',
            check: true).stdout().strip()
endif

sim_lab = static_library('ibex-sim-lab',
        'lab/attributes.c',
        'lab/capture.c',
        'lab/channel.c',
        'lab/lab.c',
        'lab/rates.c',
        'lab/subnet.c',
        dependencies: sim_headers,
        gnu_symbol_visibility: 'hidden')

sim_preload = shared_module('ibex-sim-preload',
        'preload/clock.c',
        'preload/context.c',
        'preload/cq.c',
        'preload/datagram.c',
        'preload/devx.c',
        'preload/engine.c',
        'preload/eswitch.c',
        'preload/ethernet.c',
        'preload/ethtool.c',
        'preload/files.c',
        'preload/flow.c',
        'preload/flow_counters.c',
        'preload/flow_spec.c',
        'preload/frame.c',
        'preload/link_modes.c',
        'preload/memory.c',
        'preload/mlx4_rings.c',
        'preload/mlx4_verbs.c',
        'preload/module.c',
        'preload/multicast.c',
        'preload/netdev.c',
        'preload/netlink.c',
        'preload/offload.c',
        'preload/paths.c',
        'preload/qp.c',
        'preload/query.c',
        'preload/receive.c',
        'preload/rss.c',
        'preload/send.c',
        'preload/srq.c',
        'preload/umad.c',
        'preload/uverbs.c',
        'preload/wire.c',
        'preload/wq.c',
        c_args: '-U_FORTIFY_SOURCE',
        link_with: sim_lab,
        dependencies: sim_headers,
        gnu_symbol_visibility: 'hidden',
        install: true,
        install_dir: sim_libdir)

ibex_sim = executable('ibex-sim',
        'fabric/agent.c',
        'fabric/pma.c',
        'fabric/port_info.c',
        'fabric/rmpp.c',
        'fabric/sma.c',
        'fabric/topology.c',
        'fabric/transit.c',
        'fabric/umad.c',
        'host/control.c',
        'host/daemon.c',
        'host/fabric_control.c',
        'host/folder.c',
        'host/function.c',
        'host/inventory.c',
        'host/link.c',
        'host/main.c',
        'host/manager.c',
        'host/netlink.c',
        'host/options.c',
        'host/rtnetlink.c',
        'host/run.c',
        'host/store.c',
        'host/sysfs_tree.c',
        'host/words.c',
        c_args: [
            '-DPRELOAD_LIBRARY="libibex-sim-preload.so"',
            '-DPRELOAD_FOLDER_FROM_BINDIR="../@0@"'.format(sim_libdir),
            '-DSANITIZER_RUNTIME="@0@"'.format(sim_sanitizer),
        ],
        link_with: sim_lab,
        link_depends: sim_preload,
        dependencies: [sim_headers, dependency('libibmad'), dependency('libmnl')],
        install: true)

install_headers('ibex_sim_step.h')
