# SPDX-License-Identifier: BSD-3-Clause

ibmgmt = declare_dependency(include_directories: include_directories('.', '../compat'),
        dependencies: dpdk)
