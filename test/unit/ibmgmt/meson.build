# SPDX-License-Identifier: BSD-3-Clause

ibmgmt_test_needs = [ibmgmt, dpdk_internal, threads]

# wire.c stands in for libibumad's transport.
wire_source = files('wire.c')
wire_includes = include_directories('.')
executable('test-ibmgmt', 'main.c', 'test_attributes.c', 'test_engine.c', 'test_process.c',
        wire_source,
        dependencies: [ibmgmt_test_needs, cmocka],
        export_dynamic: true)

executable('test-ibmgmt-public-api', 'test_public_api.c',
        dependencies: [ibmgmt_test_needs, cmocka, ibverbs, mlx5])

executable('test-ibmgmt-threads', 'test_threads.c',
        dependencies: [ibmgmt_test_needs, cmocka, ibverbs])

executable('ibmgmt-no-eal', 'no_eal.c', dependencies: ibmgmt_test_needs)

executable('ibmgmt-shell', 'shell.c', dependencies: ibmgmt_test_needs)

executable('ibmgmt-counter-reference', 'counter_reference.c',
        objects: ibmgmt_objects,
        include_directories: ibmgmt_includes,
        dependencies: [dpdk, ibmgmt_needs])
