/* What dmvx-run uses where it finds it: the kernel arbiter, and RDMA. */
#include "base/cleanup.h"
#include "cli/doctor/doctor.h"
#include "connector/link/rdma-host.h"
#include "connector/link/upgrade.h"
#include "monitor/image/arbiter.h"

#define LOADED_MODULE "/sys/module/dmvx_arbiter"

void doctor_check_module(void)
{
	struct error error;
	AUTO_CLOSE int device = arbiter_open(&error);

	if (device >= 0)
		doctor_say(FINDING_OK, "module", "dmvx_arbiter is loaded, and will be the arbiter");
	else if (access(LOADED_MODULE, F_OK))
		doctor_say(FINDING_OK, "module",
			   "not loaded, so seccomp will be the arbiter; for the module, install "
			   "dmvx-arbiter-dkms and run \"modprobe dmvx_arbiter\"");
	else
		doctor_say(FINDING_WARNING, "module",
			   "it is loaded, but seccomp will be the arbiter: %s", error.text);
}

bool doctor_check_rdma(void)
{
	struct error error;
	bool usable = rdma_host_check(&error);

	if (usable)
		doctor_say(FINDING_OK, "rdma", "this host can use it");
	else if (!rdma_host_has_device())
		doctor_say(FINDING_OK, "rdma", "no device, so links will use TCP");
	else
		doctor_say(FINDING_WARNING, "rdma", "links will use TCP, as this host %s",
			   error.text);
	return usable;
}

void doctor_try_rdma(struct link *link)
{
	struct upgrade upgrade = { 0 };

	upgrade_lead(&link, 1, DOCTOR_TIMEOUT_MS, &upgrade);
	if (upgrade.outcome == UPGRADE_DONE)
		doctor_say(FINDING_OK, "fabric", "%s is reached over RDMA", link_name(link));
	else
		doctor_say(upgrade.outcome == UPGRADE_LOST ? FINDING_FAILED : FINDING_WARNING,
			   "fabric", "follower %s %s", link_name(link), upgrade.why.text);
}
