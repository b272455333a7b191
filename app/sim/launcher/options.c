/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The options of `ibex-sim run`. */

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/subnet.h"
#include "kernel/sysfs/sysfs.h"
#include "lab/planes.h"
#include "launcher/launcher.h"

const char options_help[] =
	"usage: ibex-sim run [OPTION]... -- COMMAND...   run COMMAND with software adapters\n"
	"       ibex-sim ctl COMMAND...                  change the lab from inside a run\n"
	"       ibex-sim exec -- COMMAND...              run one more command in the guest of a run\n"
	"\n"
	"mlx5_0 and mlx5_1 are Ethernet adapters, cabled to each other.\n"
	"mlx5_2 to mlx5_4 are InfiniBand adapters on one switch; OpenSM runs on mlx5_4.\n"
	"mlx4_0 has port 1 on that switch, and port 2 (mlx4_0/2) on Ethernet, looped back.\n"
	"\n"
	"  --real-kernel           boot Linux in QEMU, whose own drivers take the mlx5 adapters\n"
	"  --kernel KERNEL         which: a linux-image package, a .deb, a folder or a vmlinuz\n"
	"  --writable FOLDER       the one folder of the host that the guest may write to\n"
	"  --no-sm                 do not start OpenSM: InfiniBand ports stay in Init\n"
	"  --sm-options 'WORDS'    add to OpenSM's command line\n"
	"  --partitions FILE       OpenSM's partition file\n"
	"  --capture FILE          write every InfiniBand packet to a pcap file\n"
	"  --profile DEV=NAME      cx4lx (ConnectX-4 Lx), no-devx, no-smi, grh-required\n"
	"                          few-vfs (the firmware allows 8), cx8 (ConnectX-8)\n"
	"                          ipoib (a kernel netdev), basic-ipoib (no enhanced IPoIB)\n"
	"                          no-sriov, one-port-vfs (mlx4_0)\n"
	"  --step                  no device thread: the program calls ibex_sim_step()\n"
	"  --strict-doorbell       run WQEs only after a correct write to the UAR\n"
	"  --compress-across-wrap  let compressed CQE sessions cross the ring's end\n"
	"  --no-cap-net-raw        refuse raw packet queues and flow rules\n"
	"  --no-cap-net-admin      refuse changes to netdevs, VFs and functions\n"
	"  --memlock BYTES         limit the memory that each process may pin\n"
	"  --hide DEV=PART         leave out uverbs, umad, counters, hw_counters, fwctl,\n"
	"                          statistics (ethtool's), mpcnt or steering\n"
	"  --unload MODULE         ib_uverbs, ib_umad, mlx5_ib or mlx4_ib is not loaded\n"
	"  --firmware DEV=VERSION  the version that the adapter reports\n"
	"  --vfio DEV              bind the function to vfio-pci\n";

enum {
	OPTION_HELP = 'h',
	OPTION_PROFILE = 256,
	OPTION_NO_SM,
	OPTION_SM_OPTIONS,
	OPTION_PARTITIONS,
	OPTION_CAPTURE,
	OPTION_STEP,
	OPTION_STRICT_DOORBELL,
	OPTION_COMPRESS_ACROSS_WRAP,
	OPTION_NO_CAP_NET_RAW,
	OPTION_NO_CAP_NET_ADMIN,
	OPTION_MEMLOCK,
	OPTION_HIDE,
	OPTION_VFIO,
	OPTION_UNLOAD,
	OPTION_FIRMWARE,
	OPTION_REAL_KERNEL,
	OPTION_KERNEL,
	OPTION_WRITABLE,
};

static const struct option options[] = {
	{"help", no_argument, NULL, OPTION_HELP},
	{"no-sm", no_argument, NULL, OPTION_NO_SM},
	{"sm-options", required_argument, NULL, OPTION_SM_OPTIONS},
	{"partitions", required_argument, NULL, OPTION_PARTITIONS},
	{"capture", required_argument, NULL, OPTION_CAPTURE},
	{"profile", required_argument, NULL, OPTION_PROFILE},
	{"step", no_argument, NULL, OPTION_STEP},
	{"strict-doorbell", no_argument, NULL, OPTION_STRICT_DOORBELL},
	{"compress-across-wrap", no_argument, NULL, OPTION_COMPRESS_ACROSS_WRAP},
	{"no-cap-net-raw", no_argument, NULL, OPTION_NO_CAP_NET_RAW},
	{"no-cap-net-admin", no_argument, NULL, OPTION_NO_CAP_NET_ADMIN},
	{"memlock", required_argument, NULL, OPTION_MEMLOCK},
	{"hide", required_argument, NULL, OPTION_HIDE},
	{"vfio", required_argument, NULL, OPTION_VFIO},
	{"unload", required_argument, NULL, OPTION_UNLOAD},
	{"firmware", required_argument, NULL, OPTION_FIRMWARE},
	{"real-kernel", no_argument, NULL, OPTION_REAL_KERNEL},
	{"kernel", required_argument, NULL, OPTION_KERNEL},
	{"writable", required_argument, NULL, OPTION_WRITABLE},
	{0},
};

const char *options_kernel, *options_writable;

static int
hide_part(struct lab_device *device, const char *name, FILE *errors)
{
	/* The names are in the order of the bits of enum hidden. */
	static const char *const parts[] = {"uverbs", "umad",	    "counters", "hw_counters",
					    "fwctl",  "statistics", "mpcnt",	"steering"};
	int part = word_choose(name, parts, ARRAY_SIZE(parts), "part", errors);

	if (part < 0)
		return part;
	FOR_EACH_PORT(port, device)
		port->hidden |= 1u << part;
	return 0;
}

static int
set_firmware(struct lab_device *device, const char *version, FILE *errors)
{
	const char *rest = version;

	for (unsigned int i = 0; i < ARRAY_SIZE(device->model.firmware); i++) {
		char *end;
		const unsigned long part = strtoul(rest, &end, 10);

		if (end == rest || part > UINT16_MAX || *end != (i < 2 ? '.' : '\0')) {
			fprintf(errors, "ibex-sim: '%s' is not a version such as 22.41.1000\n",
				version);
			return -EINVAL;
		}
		FOR_EACH_PORT(port, device)
			port->model.firmware[i] = part;
		rest = end + 1;
	}
	return 0;
}

static int
unload_module(const char *name)
{
	int module = word_choose(name, module_names, OPTIONAL_MODULES, "module", stderr);

	if (module < 0)
		return module;
	lab->options.unloaded[module] = true;
	/* OpenSM cannot run without either of these. */
	if (module == MODULE_IB_UMAD || module == MODULE_MLX5_IB)
		manager_enable(false);
	return 0;
}

static int
apply_to_device(char *setting, int (*apply)(struct lab_device *, const char *, FILE *))
{
	char *value = strchr(setting, '=');
	struct lab_device *device;

	if (value == NULL)
		return LAB_ERROR(NULL, EINVAL, "'%s' names no device: write mlx5_0=%s", setting,
				 setting);
	*value = '\0';
	device = inventory_find(setting, stderr);
	*value = '=';
	return device == NULL ? -EINVAL : apply(device, value + 1, stderr);
}

static int
apply_option(int option, char *value)
{
	struct lab_device *device;

	switch (option) {
	case OPTION_REAL_KERNEL:
		lab->options.real_kernel = true;
		return 0;
	case OPTION_KERNEL:
		options_kernel = value;
		return 0;
	case OPTION_WRITABLE:
		if (options_writable != NULL)
			return LAB_ERROR(NULL, EINVAL,
					 "only one folder is writable: name one that holds both");
		options_writable = value;
		return 0;
	case OPTION_NO_SM:
		manager_enable(false);
		return 0;
	case OPTION_SM_OPTIONS:
		return manager_add_options(value);
	case OPTION_PARTITIONS:
		return manager_load_partitions(value);
	case OPTION_CAPTURE:
		return capture_create(value);
	case OPTION_PROFILE:
		return apply_to_device(value, inventory_apply_profile);
	case OPTION_HIDE:
		return apply_to_device(value, hide_part);
	case OPTION_FIRMWARE:
		return apply_to_device(value, set_firmware);
	case OPTION_UNLOAD:
		return unload_module(value);
	case OPTION_MEMLOCK:
		return word_number(value, UINT64_MAX, &lab->options.memlock_bytes, "--memlock",
				   stderr);
	case OPTION_VFIO:
		device = inventory_find(value, stderr);
		if (device == NULL)
			return -EINVAL;
		lab_function(device)->vfio = true;
		return 0;
	case OPTION_STEP:
		lab->options.step = true;
		return 0;
	case OPTION_STRICT_DOORBELL:
		lab->options.strict_doorbell = true;
		return 0;
	case OPTION_COMPRESS_ACROSS_WRAP:
		lab->options.compress_across_wrap = true;
		return 0;
	case OPTION_NO_CAP_NET_RAW:
		lab->options.no_cap_net_raw = true;
		return 0;
	case OPTION_NO_CAP_NET_ADMIN:
		lab->options.no_cap_net_admin = true;
		return 0;
	default:
		return LAB_ERROR(NULL, EINVAL, "ibex-sim --help lists the options");
	}
}

/* These make the stand-in act as some host would. A real kernel is such a host. */
static bool
is_for_stand_in(int option)
{
	return option == OPTION_NO_CAP_NET_RAW || option == OPTION_NO_CAP_NET_ADMIN ||
	       option == OPTION_MEMLOCK || option == OPTION_HIDE || option == OPTION_VFIO ||
	       option == OPTION_UNLOAD;
}

static int
check_front_end(const char *stand_in_option)
{
	if (!lab->options.real_kernel)
		return options_kernel == NULL && options_writable == NULL ?
			       0 :
			       LAB_ERROR(NULL, EINVAL,
					 "--kernel and --writable need --real-kernel");
	if (stand_in_option != NULL)
		return LAB_ERROR(
			NULL, EINVAL,
			"--%s is for the stand-in kernel: with --real-kernel, do that in the guest with Linux's own tools",
			stand_in_option);
	for (unsigned int i = 0; i < LAB_DEVICES; i++) {
		const struct lab_device *device = &lab->devices[i];

		if (lab_has_planes(device) || (device->model.mlx4 && (!device->model.mlx4_master ||
								      device->model.one_port_vfs)))
			return LAB_ERROR(
				device, EINVAL,
				"not modelled: a ConnectX-3 or a ConnectX-8 under a real kernel");
	}
	return 0;
}

int
options_parse(int argc, char **argv)
{
	const char *stand_in_option = NULL;
	int option, index;

	optind = 2;
	while ((option = getopt_long(argc, argv, "+h", options, &index)) != -1) {
		if (option == OPTION_HELP) {
			fputs(options_help, stdout);
			return 0;
		}
		if (apply_option(option, optarg) < 0)
			return -EINVAL;
		if (is_for_stand_in(option))
			stand_in_option = options[index].name;
	}
	if (check_front_end(stand_in_option) < 0)
		return -EINVAL;
	if (optind == argc)
		return LAB_ERROR(NULL, EINVAL,
				 "no command to run: try ibex-sim run -- ibv_devinfo");
	return optind;
}
