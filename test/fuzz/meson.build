# SPDX-License-Identifier: BSD-3-Clause

# Other builds only list these, for the linter. What is not exported is linked in.
fuzzers = []
foreach name, sources: {
        'devargs': [devargs_source],
        'ipoib': [translate_source, ipoib_parser_sources],
        'mad': ['fabric.c', wire_source],
        'netlink': [],
        'query': ['fabric.c', wire_source],
}
    fuzzers += executable('fuzz-' + name, name + '.c', sources,
            objects: ibmgmt_objects,
            include_directories: [ibmgmt_includes, net_ibex_includes, harness_includes,
                    wire_includes],
            dependencies: [ibmgmt_needs, cmocka],
            link_args: '-fsanitize=fuzzer',
            build_by_default: false)
endforeach
alias_target('fuzzers', fuzzers)
