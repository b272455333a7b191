# SPDX-License-Identifier: BSD-3-Clause

# The installed testpmd exports no functions, so a plugin cannot add commands to it. This file builds
# testpmd again from DPDK's source, and links the ibex commands into it.

testpmd_dir = dpdk_source / 'app/test-pmd'
testpmd_args = []
foreach dir: ['app/test-pmd', 'lib/eal/linux/include', 'drivers/net/mlx5']
    testpmd_args += '-idirafter' + dpdk_source / dir
endforeach

# testpmd calls these drivers directly, if DPDK was built with them.
testpmd_deps = [dpdk_internal, threads, cc.find_library('m'),
        dependency('jansson', required: false)]
foreach name: ['crypto_scheduler', 'net_bnxt', 'net_bond', 'net_dpaa', 'net_i40e', 'net_ixgbe',
        'net_mlx5']
    testpmd_deps += cc.find_library('rte_' + name, dirs: libdpdk.get_variable('libdir'),
            required: false)
endforeach

# Most of testpmd is its command line, which is built without optimisation to save build time.
testpmd_own_sources = {'0': [], '2': []}
if cc.get_define('RTE_NET_MLX5', dependencies: dpdk) != ''
    testpmd_own_sources += {'0': [dpdk_source / 'drivers/net/mlx5/mlx5_testpmd.c']}
endif
foreach file: run_command('ls', testpmd_dir, check: true).stdout().split()
    if file.endswith('.c')
        level = file.contains('cmd') or file in ['config.c', 'parameters.c'] ? '0' : '2'
        testpmd_own_sources += {level: testpmd_own_sources[level] + [testpmd_dir / file]}
    endif
endforeach

testpmd_parts = []
foreach level, sources: testpmd_own_sources
    testpmd_parts += static_library('testpmd_O' + level, sources,
            c_args: testpmd_args + ['-w'],
            dependencies: testpmd_deps,
            override_options: ['optimization=' + level, 'debug=false', 'werror=false'])
endforeach

executable('ibex-testpmd', 'command_file.c', testpmd_sources,
        c_args: testpmd_args,
        link_args: '-Wl,--wrap=cmdline_new,--wrap=cmdline_file_new,--wrap=cmdline_interact',
        link_whole: testpmd_parts,
        dependencies: [testpmd_deps, net_ibex],
        install_rpath: is_system_prefix ? '' : '$ORIGIN/..' / get_option('libdir'),
        install: true)
