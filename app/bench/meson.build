# SPDX-License-Identifier: BSD-3-Clause

bench_includes = include_directories('.')
small_pages_source = files('small_pages.c')
ibex_bench = executable('ibex-bench',
        'counters.c',
        'ethernet.c',
        'fabric.c',
        'fabric_guids.c',
        'ipoib.c',
        'launch.c',
        'lkey.c',
        'main.c',
        'measure.c',
        'offloads.c',
        'port.c',
        'report.c',
        'traffic.c',
        'ud.c',
        small_pages_source,
        c_args: ['-fno-strict-aliasing', '-DIBEX_SIM_PATH="@0@"'.format(ibex_sim.full_path()),
                '-DFABRIC_SCRIPT="@0@/fabric.sh"'.format(meson.current_source_dir())],
        include_directories: [sim_includes, net_ibex_includes],
        link_depends: ibex_sim,
        build_by_default: is_for_development,
        dependencies: [dpdk, net_ibex, ibverbs])
