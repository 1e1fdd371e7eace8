#include "connector/link/rdma-host.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <sys/resource.h>

#include "base/cleanup.h"

#define MANAGER "/dev/infiniband/rdma_cm"

static bool exists(const char *pattern)
{
	glob_t found;
	bool any = !glob(pattern, GLOB_NOSORT, NULL, &found);

	globfree(&found);
	return any;
}

bool rdma_host_has_device(void)
{
	return exists("/sys/class/infiniband/*");
}

bool rdma_host_check(struct error *error)
{
	struct rlimit locked;

	if (!rdma_host_has_device())
		return fail(error, "has no RDMA device; load an adapter's driver, or add one with "
				   "\"rdma link add\"");
	if (!exists("/sys/class/misc/rdma_cm"))
		return fail(error, "has no RDMA connection manager; run \"modprobe rdma_ucm\"");
	if (access(MANAGER, R_OK | W_OK))
		return fail(error, "cannot use " MANAGER ": %s; let dmvx open /dev/infiniband",
			    strerror(errno));
	if (!getrlimit(RLIMIT_MEMLOCK, &locked) && locked.rlim_cur < RDMA_LOCKED_SIZE)
		return fail(error,
			    "may lock only %lu KiB of memory, and an RDMA link takes %lu; raise "
			    "\"ulimit -l\" or LimitMEMLOCK=",
			    locked.rlim_cur / KIB, RDMA_LOCKED_SIZE / KIB);
	return true;
}
