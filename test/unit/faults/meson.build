# SPDX-License-Identifier: BSD-3-Clause

# The driver and the library are linked in, so that their own calls alone reach shortage.c.
wrapped = ['calloc', 'epoll_create1', 'eventfd', 'malloc', 'pthread_create', 'realloc',
        'reallocarray', 'rte_calloc', 'rte_ctrl_thread_create', 'rte_malloc', 'rte_malloc_socket',
        'rte_pktmbuf_pool_create', 'rte_ring_create', 'rte_thread_create_control', 'rte_zmalloc',
        'rte_zmalloc_socket', 'timerfd_create']
executable('test-unwinding', harness_sources, ipoib_peer_source, 'shortage.c', 'test_unwinding.c',
        link_whole: [net_ibex_static, ibmgmt_static],
        link_with: sim_lab,
        link_args: '-Wl,--wrap=' + ',--wrap='.join(wrapped),
        include_directories: [harness_includes, net_ibex_includes, ibmgmt_includes],
        dependencies: [ibmgmt_needs, net_ibex_needs, cmocka],
        export_dynamic: true)
