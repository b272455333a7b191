# SPDX-License-Identifier: BSD-3-Clause

cmocka = dependency('cmocka')

subdir('unit')
subdir('guest')

shared_module('ibsim_tap', 'system/ibsim_tap.c',
        dependencies: [dependency('libibumad'), dependency('libibmad')])
executable('guid_calls', 'system/guid_calls.c', dependencies: [cmocka, ibmgmt])
executable('sweep_calls', 'system/sweep_calls.c', dependencies: [cmocka, ibmgmt])
executable('ud-peer', 'system/ud_peer.c', dependencies: ibverbs)

# DPDK's own router, unchanged, for the recipe in doc/router.md.
l3fwd_sources = []
foreach name: ['l3fwd_acl', 'l3fwd_em', 'l3fwd_event', 'l3fwd_event_generic',
        'l3fwd_event_internal_port', 'l3fwd_fib', 'l3fwd_lpm', 'main']
    l3fwd_sources += dpdk_source / 'examples/l3fwd' / name + '.c'
endforeach
executable('dpdk-l3fwd', l3fwd_sources,
        c_args: ['-w', '-idirafter' + dpdk_source / 'examples/common'],
        dependencies: dpdk,
        build_by_default: get_option('b_sanitize') == 'none',
        override_options: ['optimization=1', 'debug=false', 'werror=false'])
