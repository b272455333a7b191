# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# What the scripts in this folder share.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# install_missing GROUP...: install the absent Debian packages of these groups in packages.txt.
install_missing() {
	local group package missing=() mask=()

	command -v dpkg-query >/dev/null ||
		die "this is not Debian: install what $root/devtools/packages.txt lists, then run meson"
	while read -r group package; do
		[[ " $* " == *" $group "* ]] || continue
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
			missing+=("$package")
	done <"$root/devtools/packages.txt"
	((${#missing[@]} > 0)) || return 0
	# Debian would start OpenSM on this machine's own ports, where it could take over a fabric.
	# It would also start Open vSwitch, of which the tests run a copy of their own.
	for package in opensm openvswitch-switch; do
		[[ " ${missing[*]} " == *" $package "* && -d /run/systemd/system ]] || continue
		((${#mask[@]} > 0)) || mask=(systemctl mask)
		mask+=("$package.service")
	done
	((EUID == 0)) || die "packages are missing. Run this, then try again:
  ${mask:+sudo ${mask[*]} && }sudo apt-get update && \
sudo apt-get install --no-install-recommends ${missing[*]}"
	echo "Installing ${missing[*]}"
	"${mask[@]}"
	apt-get -qq update
	DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" \
		>/dev/null
}
