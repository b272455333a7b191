# SPDX-License-Identifier: BSD-3-Clause

subdir('sim')
subdir('ibmgmt')
subdir('bench')
subdir('driver')
subdir('faults')
subdir('soak')
