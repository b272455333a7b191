# SPDX-License-Identifier: BSD-3-Clause

# A plain verbs program: it knows the model only through ibex_sim_step() and `ibex-sim ctl`.
executable('test-sim-verbs',
        'host.c',
        'main.c',
        'test_datagram.c',
        'test_ethernet.c',
        'test_loopback.c',
        'test_mlx4.c',
        'test_objects.c',
        'test_wqe.c',
        include_directories: sim_includes,
        dependencies: [cmocka, ibverbs, mlx5, dependency('libmlx4')])

executable('test-sim-mads',
        'host.c',
        'mad_port.c',
        'test_fabric.c',
        'test_mad_layer.c',
        include_directories: sim_includes,
        dependencies: [cmocka, ibverbs, mlx5, dependency('libibumad')])
