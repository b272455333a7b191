# SPDX-License-Identifier: BSD-3-Clause
"""VF management and reset against a real kernel's PCI core, rtnetlink and devlink.

QEMU's NVMe controller is the function with SR-IOV. A tree of links, given as SYSFS_PATH, shows it
to the library as the RDMA device nvme0, with the port and the interface of a Soft-RoCE device.
"""

import pytest

from guest import Guest, GuestTestpmd
from mgmt import TESTPMD, fields

NVME = ["-device", "pcie-root-port,slot=3,id=root", "-device", "nvme-subsys,id=subsystem",
        "-device", "nvme,bus=root,serial=1,subsys=subsystem,sriov_max_vfs=4,"
                   "sriov_vq_flexible=8,sriov_vi_flexible=4,max_ioqpairs=10,msix_qsize=5"]
PF = "/sys/bus/pci/devices/0000:01:00.0"
STUB = "pci-pf-stub"


@pytest.fixture(scope="module")
def guest():
    with Guest(*NVME) as running:
        running.add_soft_roce_pair()
        running.modprobe(STUB)
        running.shell(f"echo {STUB} >{PF}/driver_override && "
                      "echo 0000:01:00.0 >/sys/bus/pci/drivers_probe && "
                      "mkdir -p /run/sys/class/infiniband/nvme0 && ln -s /sys/bus /run/sys && "
                      "cd /run/sys/class/infiniband/nvme0 && "
                      f"ln -s /sys/class/infiniband/rxe0/ports . && ln -s {PF} device && "
                      "export SYSFS_PATH=/run/sys")
        yield running


def test_linux_makes_rebinds_and_refuses_as_the_library_expects(guest):
    guest.shell(f"echo 2 >{PF}/sriov_numvfs")
    guest.shell(f"echo 3 >{PF}/sriov_numvfs", status=1)
    testpmd = GuestTestpmd(guest, "vfs", "--no-huge", "-m", "64", "--lcores=(0,1)@0",
                           program=[TESTPMD])
    assert fields(testpmd("ibex show vfs nvme0")).items() >= {"Count": 2, "Limit": 4}.items()
    assert "can have 4 VFs" in testpmd("ibex vf count nvme0 5")
    assert "error" not in testpmd("ibex vf count nvme0 3")
    assert "see driver_override" in testpmd("ibex vf rebind nvme0 2")
    # rtnetlink validates a request before it finds that a veth has no VFs.
    for setting in "mac 02:00:00:00:00:01", "vlan 5", "trust on", "link enable":
        assert "(Operation not supported" in testpmd(f"ibex vf set nvme0 0 {setting}")
    assert "pci/0000:01:00.0 through devlink (it has left" in testpmd("ibex reset nvme0")
    assert guest.shell(f"cat {PF}/sriov_numvfs") == "3\n"

    address = guest.shell(f"basename $(readlink {PF}/virtfn2)").strip()
    guest.shell(f"echo {STUB} >{PF}/virtfn2/driver_override")
    for _ in "unbound", "bound":
        assert "error" not in testpmd("ibex vf rebind nvme0 2")
        assert fields(testpmd("ibex show vfs nvme0 2")).items() \
            >= {"PciAddress": address, "Driver": STUB}.items()
    assert "error" not in testpmd("ibex vf count nvme0 0")
    assert guest.shell(f"cat {PF}/sriov_numvfs") == "0\n"
    testpmd.quit()
