# SPDX-License-Identifier: BSD-3-Clause

executable('test-bench', 'test_traffic.c',
        objects: ibex_bench.extract_objects('report.c', 'traffic.c'),
        include_directories: bench_includes,
        build_by_default: is_for_development,
        dependencies: [dpdk, cmocka])
