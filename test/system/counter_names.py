# SPDX-License-Identifier: BSD-3-Clause
"""The xstat that must carry each statistic of `ethtool -S`: our name -> the kernel's.

These tables are written apart from the library's counter table and from the manual, which is
generated from it. A counter that the library takes from the wrong statistic disagrees with them.
"""

WAYS, UNITS, PRIORITIES = ("rx", "tx"), ("packets", "bytes"), range(8)
SIZES = ["64", "65_to_127", "128_to_255", "256_to_511", "512_to_1023", "1024_to_1518",
         "1519_to_2047", "2048_to_4095", "4096_to_8191", "8192_to_10239"]

# The hardware xstats of net_mlx5 in DPDK 26.07, but for hairpin_out_of_buffer, which belongs to
# hairpin queues. All but rx_out_of_buffer come from ethtool.
NET_MLX5 = {
    **{f"{way}_{cast}_{unit}": f"{way}_vport_{cast}_{unit}" for way in WAYS for unit in UNITS
       for cast in ("unicast", "multicast", "broadcast")},
    **{f"{way}_phy_{unit}": f"{way}_{unit}_phy" for way in WAYS for unit in UNITS},
    **{f"{way}_vport_{unit}": f"vport_{way}_{unit}" for way in WAYS for unit in UNITS},
    **{f"{way}_phy_discard_packets": f"{way}_discards_phy" for way in WAYS},
    **{f"rx_prio{n}_{kind}_discard_packets": f"rx_prio{n}_{kind}_discard" for n in PRIORITIES
       for kind in ("buf", "cong")},
    **{name: name for name in [
        "rx_pci_signal_integrity", "tx_pci_signal_integrity", "outbound_pci_buffer_overflow",
        "outbound_pci_stalled_rd", "outbound_pci_stalled_wr", "outbound_pci_stalled_rd_events",
        "outbound_pci_stalled_wr_events", "dev_out_of_buffer", "dev_internal_queue_oob"]},
    "rx_wqe_errors": "rx_wqe_err", "rx_phy_crc_errors": "rx_crc_errors_phy",
    "rx_phy_in_range_len_errors": "rx_in_range_len_errors_phy", "tx_phy_errors": "tx_errors_phy",
    "rx_phy_symbol_errors": "rx_symbol_err_phy", "rx_out_of_buffer": "out_of_buffer",
}

MLX5_CORE = {
    **{ours: name for ours, name in NET_MLX5.items() if ours != "rx_out_of_buffer"},
    **{f"{way}_ib_{cast}_{unit}": f"{way}_vport_rdma_{cast}_{unit}" for way in WAYS
       for unit in UNITS for cast in ("unicast", "multicast")},
    **{f"{way}_phy_{kind}_packets": f"{way}_{kind}_phy" for way in WAYS
       for kind in ("multicast", "broadcast", "mac_control")},
    **{f"rx_phy_size_{size}_packets": f"rx_{size}_bytes_phy" for size in SIZES},
    **{f"rx_fec_lane{n}_corrected_bits": f"rx_err_lane_{n}_phy" for n in range(4)},
    **{f"{way}_pause_packets": f"{way}_pause_ctrl_phy" for way in WAYS},
    **{f"{way}_global_pause_duration": f"{way}_global_pause_duration" for way in WAYS},
    **{f"{way}_prio{n}_{kind}": f"{way}_prio{n}_{kind}" for way in WAYS for n in PRIORITIES
       for kind in ("packets", "bytes", "pause_duration")},
    **{f"{way}_prio{n}_pause_packets": f"{way}_prio{n}_pause" for way in WAYS for n in PRIORITIES},
    **{f"rx_prio{n}_{ours}": f"rx_prio{n}_{name}" for n in PRIORITIES for ours, name in [
        ("pause_transitions", "pause_transition"), ("discard_packets", "discards"),
        ("marked_packets", "marked")]},
    "rx_global_pause_transitions": "rx_global_pause_transition",
    "rx_steer_missed_packets": "rx_steer_missed_packets",
    "rx_oversize_buffer_packets": "rx_oversize_pkts_buffer",
    "rx_phy_oversize_packets": "rx_oversize_pkts_phy",
    "rx_phy_out_of_range_len_errors": "rx_out_of_range_len_phy",
    "rx_phy_undersize_errors": "rx_undersize_pkts_phy",
    "rx_phy_fragment_errors": "rx_fragments_phy",
    "rx_phy_jabber_errors": "rx_jabbers_phy",
    "rx_phy_unsupported_opcode_packets": "rx_unsupported_op_phy",
    "rx_phy_buffer_almost_full": "rx_buffer_passed_thres_phy",
    "phy_link_down_events": "link_down_events_phy",
    "rx_fec_corrected_bits": "rx_corrected_bits_phy",
    "rx_fec_symbol_errors": "rx_pcs_symbol_err_phy",
}

_MLX4_PAUSE = [("packets", ""), ("duration", "_duration"), ("transitions", "_transition")]

MLX4_EN = {
    **{f"{way}_phy_{unit}": f"{way}_{unit}_phy" for way in WAYS for unit in UNITS},
    **{f"{way}_pf_{unit}": f"pf_{way}_{unit}" for way in WAYS for unit in UNITS},
    **{f"{way}_novlan_{unit}": f"{way}_novlan_{unit}" for way in WAYS for unit in UNITS},
    **{f"{way}_phy_{cast}_packets": f"{way}_{cast}_packets" for way in WAYS
       for cast in ("multicast", "broadcast")},
    **{f"{way}_prio{n}_{unit}": f"{way}_prio_{n}_{unit}" for way in WAYS for n in PRIORITIES
       for unit in UNITS},
    **{f"{way}_prio{n}_pause_{ours}": f"{way}_pause{name}_prio_{n}" for way in WAYS
       for n in PRIORITIES for ours, name in _MLX4_PAUSE},
    **{f"{way}_pause_packets": f"{way}_pause" for way in WAYS},
    **{f"{way}_global_pause_{ours}": f"{way}_pause{name}" for way in WAYS
       for ours, name in _MLX4_PAUSE[1:]},
    **{f"{way}_phy_errors": f"{way}_errors" for way in WAYS},
    "rx_port_dropped_packets": "rx_dropped",
    "rx_phy_discard_packets": "rx_fifo_errors",
    "tx_phy_discard_packets": "tx_dropped",
    "rx_phy_crc_errors": "rx_crc_errors",
    "rx_phy_in_range_len_errors": "rx_in_range_length_error",
    "rx_phy_out_of_range_len_errors": "rx_out_range_length_error",
    "rx_phy_jabber_errors": "rx_jabbers",
    "rx_phy_length_errors": "rx_length_errors",
}
