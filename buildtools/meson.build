# SPDX-License-Identifier: BSD-3-Clause

# The ways in which a program gets the driver: as a plugin, from pkg-config, or from a subproject.

# EAL loads all of its plugin folder. A link keeps that the same file that programs link with.
plugin_dir = get_option('plugin_dir')
if plugin_dir == '' and not meson.is_subproject()
    plugin_dir = cc.get_define('RTE_EAL_PMD_PATH', dependencies: dpdk).strip('"')
endif
if plugin_dir != ''
    install_symlink('librte_net_ibex.so', install_dir: plugin_dir,
            pointing_to: get_option('prefix') / get_option('libdir') /
                    'librte_net_ibex.so.' + meson.project_version())
endif

# Meson's `static: true` would take libpcap.a, whose bpf_validate() clashes with that of DPDK 22.11.
# The linker takes nothing from that archive if the shared libpcap comes first.
shared_pcap = []
if (libdpdk.version().version_compare('< 23.03') and
        cc.get_define('RTE_HAS_LIBPCAP', dependencies: dpdk) != '')
    shared_pcap = ['-Wl,--push-state,--no-as-needed,-lpcap,--pop-state']
endif

# The driver registers itself, so the linker must keep it although nothing calls it. pkg-config
# prints Libs, then with --static Libs.private, and then the Libs of each of Requires. The shared
# libraries therefore come from a second file, as in DPDK: they are linked under --no-as-needed,
# unless Libs.private has first linked the archives and turned --as-needed on again.
# Each -Wl option carries its own -L and -l, because Meson and CMake move or drop separate ones.
pkgconfig = import('pkgconfig')
pkgconfig.generate(name: 'libibex-libs',
        description: 'A part of libibex, which is the one to use',
        libraries: ['-Wl,-L${libdir},-lrte_net_ibex,--pop-state', '-L${libdir}', '-lrte_net_ibex',
                '-lrte_ibmgmt'])
pkgconfig.generate(name: 'libibex',
        description: 'The net_ibex driver for DPDK, and librte_ibmgmt',
        requires: ['libibex-libs', 'libdpdk'],
        requires_private: libibex_needs,
        libraries: '-Wl,--push-state,--no-as-needed',
        # pkgconf quotes a space in libdir only if the -Wl option follows a plain -L or -l.
        libraries_private: shared_pcap + ['-L${libdir}', ','.join('-Wl,-L${libdir}',
                '--whole-archive', '-l:librte_net_ibex.a', '-l:librte_ibmgmt.a',
                '--no-whole-archive', '--as-needed')],
        extra_cflags: '-DALLOW_EXPERIMENTAL_API')

if meson.is_subproject()
    net_ibex_whole = declare_dependency(link_whole: [net_ibex_static, ibmgmt_static],
            include_directories: [net_ibex_includes, ibmgmt_includes],
            compile_args: '-DALLOW_EXPERIMENTAL_API',
            link_args: shared_pcap,
            dependencies: [libibex_needs, dependency('libdpdk', static: true)])
    # The first override also answers a dependency() that does not say which form it wants.
    foreach static: [get_option('prefer_static'), not get_option('prefer_static')]
        meson.override_dependency('libibex', static ? net_ibex_whole : net_ibex, static: static)
    endforeach
endif
