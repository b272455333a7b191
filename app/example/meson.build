# SPDX-License-Identifier: BSD-3-Clause

# Users build these with the Makefile. Here they are linked to the driver that is not yet installed.
executable('ibex-gateway',
        files('config.c', 'discovery.c', 'forward.c', 'icmp.c', 'main.c', 'neighbor.c', 'port.c',
                'route.c'),
        dependencies: net_ibex, build_by_default: is_for_development)
executable('ibex-appliance', 'appliance.c', dependencies: net_ibex,
        build_by_default: is_for_development)
