# SPDX-License-Identifier: BSD-3-Clause
# Copy this folder anywhere: it needs only the installed ibex.

CFLAGS ?= -O2 -Wall -Wextra

ibex-appliance: appliance.c
	$(CC) $(CFLAGS) -o $@ $< $(shell pkg-config --cflags --libs libibex)
