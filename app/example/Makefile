# SPDX-License-Identifier: BSD-3-Clause
# Copy this folder anywhere: it needs only the installed ibex.

CFLAGS ?= -O2 -Wall -Wextra
GATEWAY = config.c discovery.c forward.c icmp.c main.c neighbor.c port.c route.c

all: ibex-gateway ibex-appliance

# The gateway calls only DPDK, which loads the installed driver as a plugin.
ibex-gateway: $(GATEWAY) gateway.h
	$(CC) $(CFLAGS) -DALLOW_EXPERIMENTAL_API -o $@ $(GATEWAY) \
		$(shell pkg-config --cflags --libs libdpdk)

ibex-appliance: appliance.c
	$(CC) $(CFLAGS) -o $@ $< $(shell pkg-config --cflags --libs libibex)

.PHONY: all
