#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# fabric.sh PODS HALF FAULTS COMMAND...: run a command on the first adapter of a fat tree in ibsim,
# where FAULTS ports have errors. OpenSM configures the fabric and leaves.

set -euo pipefail
# shellcheck source=devtools/common.sh
. "$(dirname "$(readlink -f "$0")")/../../devtools/common.sh"

pods=$1 half=$2 faults=$3
shift 3
for program in ibsim opensm ibqueryerrors; do
	command -v "$program" >/dev/null ||
		die "$program is missing: install ibsim-utils, opensm and infiniband-diags"
done

folder=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf "$folder"' EXIT
cd "$folder"
export IBSIM_SOCKNAME=ibex-bench-$$ OSM_CACHE_DIR=$folder OSM_TMP_DIR=$folder

"$root/devtools/fat-tree" "$pods" "$half" >topology
for ((fault = 0; fault < faults; fault++)); do
	nodes=("host$fault" "leaf$fault")
	echo "do PerformanceSet \"${nodes[fault % 2]}\"[1] PortCounters.SymbolErrorCounter=1"
done >>topology

ibsim --start --no-console -N 4096 -S 512 -P 30000 topology >ibsim.log 2>&1 &
until grep -q "@$IBSIM_SOCKNAME:ctl" /proc/net/unix; do
	kill -0 $! 2>/dev/null || die "ibsim failed: $(tail -n 1 ibsim.log)"
	sleep 0.05
done
timeout 600 ibsim-run opensm --once -f opensm.log >/dev/null 2>&1 || die "opensm failed"
ibsim-run "$@" 2> >(grep -v 'sim_connect: attached' >&2)
