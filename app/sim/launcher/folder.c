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
#include <unistd.h>

#include "kernel/sysfs/sysfs.h"
#include "lab/channel.h"
#include "launcher/launcher.h"

/* The library is next to the program in a build tree, and otherwise where it was installed. */
static int
find_library(char library[PATH_MAX])
{
	static const char *const places[] = {".", PRELOAD_FOLDER_FROM_BINDIR};
	char program[PATH_MAX], path[2 * PATH_MAX];
	const char *folder;

	if (realpath("/proc/self/exe", program) == NULL)
		return LAB_ERROR(NULL, ENOENT, "cannot read /proc/self/exe: mount /proc");
	folder = dirname(program);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		snprintf(path, sizeof(path), "%s/%s/" PRELOAD_LIBRARY, folder, places[i]);
		if (realpath(path, library) != NULL)
			return 0;
	}
	return LAB_ERROR(NULL, ENOENT, "no " PRELOAD_LIBRARY " in %s: build or install it", folder);
}

static int
set_preload(void)
{
	const char *inherited = getenv("LD_PRELOAD");
	char library[PATH_MAX], link[PATH_MAX];
	char *list;
	int result = find_library(library);

	if (result < 0)
		return result;
	/* Preload it through a link, because LD_PRELOAD cannot hold a path with a space. */
	snprintf(link, sizeof(link), "%s/" PRELOAD_LIBRARY, lab_folder());
	if (symlink(library, link) < 0)
		return -errno;
	/* The ASan runtime must come first, whether this build or the user supplies it. */
	if (asprintf(&list, "%s %s %s", SANITIZER_RUNTIME, inherited != NULL ? inherited : "",
		     link) < 0)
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
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	return -pthread_mutex_init(&lab->lock, &attributes);
}

static int
fill_folder(void)
{
	struct sockaddr_un address;
	int result;

	if (channel_address(&address) < 0 || strpbrk(lab_folder(), " :") != NULL)
		return LAB_ERROR(
			NULL, EINVAL,
			"%s is too long for a socket, or has a space or colon: change TMPDIR",
			lab_folder());
	result = share_state();
	if (result == 0)
		result = sysfs_create();
	if (result == 0)
		result = set_preload();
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
