# SPDX-License-Identifier: BSD-3-Clause

cmocka = dependency('cmocka')

subdir('unit')
subdir('guest')

shared_module('ibsim_tap', 'system/ibsim_tap.c',
        dependencies: [dependency('libibumad'), dependency('libibmad')])
executable('sweep_calls', 'system/sweep_calls.c', dependencies: [cmocka, ibmgmt])
