# SPDX-License-Identifier: BSD-3-Clause

# Users build it with the Makefile. This keeps it compiling and linted.
executable('ibex-appliance', 'appliance.c', dependencies: net_ibex,
        build_by_default: is_for_development)
