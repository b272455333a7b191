/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The lab's private directory, and the environment variables that lead programs to it. */

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/sysfs/sysfs.h"
#include "lab/channel.h"
#include "launcher/launcher.h"

#define PRELOAD_LIBRARY "libibex-sim-preload.so"
#define STEP_LIBRARY "libibex-sim-step.so"

/*
 * Put a link to one of ibex-sim's own files in the lab's directory, whose path has no space. The
 * file is next to the program in a build tree, and otherwise where it was installed.
 */
static int
link_own_file(const char *name)
{
	static const char *const places[] = {".", PRIVATE_FOLDER_FROM_BINDIR};
	char program[PATH_MAX], path[2 * PATH_MAX], found[PATH_MAX];
	const char *folder;

	if (realpath("/proc/self/exe", program) == NULL)
		return LAB_ERROR(NULL, ENOENT, "cannot read /proc/self/exe: mount /proc");
	folder = dirname(program);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		snprintf(path, sizeof(path), "%s/%s/%s", folder, places[i], name);
		if (realpath(path, found) != NULL)
			return symlink(found, lab_path(name)) < 0 ? -errno : 0;
	}
	return LAB_ERROR(NULL, ENOENT, "no %s in %s: build or install it", name, folder);
}

static int
set_preload(const char *library)
{
	const char *inherited = getenv("LD_PRELOAD");
	char *list;
	int result = link_own_file(library);

	if (result < 0)
		return result;
	/* The ASan runtime must come first, whether this build or the user supplies it. */
	if (asprintf(&list, "%s %s %s", SANITIZER_RUNTIME, inherited != NULL ? inherited : "",
		     lab_path(library)) < 0)
		return -ENOMEM;
	result = setenv("LD_PRELOAD", list + strspn(list, " "), 1) < 0 ? -errno : 0;
	free(list);
	/*
	 * These variables would make rdma-core and DPDK look somewhere else than in the lab's /sys.
	 */
	unsetenv("SYSFS_PATH");
	unsetenv("SYSFS_PCI_DEVICES");
	return result;
}

static bool
write_part(int fd, const void *part, ssize_t length)
{
	return pwrite(fd, part, length, (const char *)part - (const char *)lab) == length;
}

/*
 * Most of the initial state is the devices' empty tables. Skip them, so that the file stays sparse.
 */
static int
write_initial_state(int fd)
{
	bool written = write_part(fd, lab, offsetof(struct lab, devices));

	for (unsigned int i = 0; i < LAB_FUNCTIONS && written; i++)
		written = write_part(fd, &lab->devices[i], offsetof(struct lab_device, qps));
	return written && ftruncate(fd, LAB_BYTES(LAB_FUNCTIONS)) == 0 ? 0 : -ENOSPC;
}

static int
share_state(void)
{
	pthread_mutexattr_t attributes;
	char path[PATH_MAX];
	int fd, result;

	snprintf(path, sizeof(path), "%s/" LAB_STATE_FILE, lab_folder());
	fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	result = write_initial_state(fd);
	close(fd);
	if (result < 0)
		return result;
	lab = NULL;
	result = lab_attach();
	if (result < 0)
		return result;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	/* Under a real kernel the daemon runs the engine, which takes the lock that the daemon
	 * holds. */
	pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	return -pthread_mutex_init(&lab->lock, &attributes);
}

/* The guest has file systems of its own at these places, which hide the host's. */
static int
link_for_guest(const char *path, const char *name, const char *cure)
{
	static const char *const hidden[] = {"/dev/", "/proc/", "/run/", "/sys/"};
	char found[PATH_MAX + 1];
	struct stat status;

	if (realpath(path, found) == NULL || stat(found, &status) < 0 || !S_ISDIR(status.st_mode))
		return LAB_ERROR(NULL, ECANCELED, "there is no folder %s: %s", path, cure);
	if (name != NULL && symlink(found, lab_path(name)) < 0)
		return -errno;
	memcpy(found + strlen(found), "/", sizeof("/"));
	for (size_t i = 0; i < ARRAY_SIZE(hidden); i++)
		if (strncmp(found, hidden[i], strlen(hidden[i])) == 0)
			return LAB_ERROR(NULL, ECANCELED, "the guest cannot see %s: %s", found,
					 cure);
	if (options_writable == path && strcmp(found, "//") == 0)
		return LAB_ERROR(NULL, ECANCELED, "the whole host cannot be writable: %s", cure);
	return 0;
}

static int
prepare_guest(void)
{
	int result = link_for_guest(lab_folder(), NULL, "change TMPDIR") ?:
			     link_for_guest(".", "directory", "run from another");

	if (result == 0 && options_writable != NULL)
		result = link_for_guest(options_writable, "writable",
					"make it, or name another with --writable");
	if (result == 0 && lab->options.step)
		result = set_preload(STEP_LIBRARY);
	return result				   ?:
		       link_own_file("ibex-sim")   ?:
		       link_own_file(GUEST_SCRIPT) ?:
						     link_own_file(KERNEL_SCRIPT);
}

static int
fill_folder(void)
{
	struct sockaddr_un address;
	int result;

	if (channel_address(&address, LAB_SOCKET_FILE) < 0 ||
	    strpbrk(lab_folder(), " :,\"\n") != NULL)
		return LAB_ERROR(
			NULL, EINVAL,
			"%s is too long for a socket, or has a space, colon, comma or quote: change TMPDIR",
			lab_folder());
	result = share_state();
	if (result == 0 && lab->options.real_kernel)
		result = prepare_guest();
	else if (result == 0)
		result = sysfs_create() ?: set_preload(PRELOAD_LIBRARY);
	if (result == -ECANCELED)
		return result;
	if (result < 0)
		return LAB_ERROR(NULL, -result, "cannot set up %s: %s", lab_folder(),
				 strerror(-result));
	return manager_prepare();
}

int
folder_create(void)
{
	const char *parent = getenv("TMPDIR");
	char pattern[PATH_MAX], folder[PATH_MAX];
	int result;

	if (parent == NULL || parent[0] == '\0')
		parent = P_tmpdir;
	snprintf(pattern, sizeof(pattern), "%s/ibex-sim.XXXXXX", parent);
	if (mkdtemp(pattern) == NULL || realpath(pattern, folder) == NULL)
		return LAB_ERROR(NULL, EIO, "cannot make a folder in %s (%m): set TMPDIR", parent);
	result = setenv(LAB_VARIABLE, folder, 1) < 0 ? -ENOMEM : fill_folder();
	if (result < 0)
		lab_remove_tree(folder);
	return result;
}
