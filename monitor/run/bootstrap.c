/* The last steps of a process that is about to become a variant. */
#include <errno.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "connector/pump/confine.h"
#include "monitor/run/internal.h"

/* Everything in Landlock's first version that changes a file system. */
#define FILE_CHANGES                                                   \
	((2 * LANDLOCK_ACCESS_FS_MAKE_SYM - 1) &                       \
	 ~(LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | \
	   LANDLOCK_ACCESS_FS_READ_DIR))

bool bootstrap_seize(pid_t pid, struct error *error)
{
	if (ptrace(PTRACE_SEIZE, pid, NULL, TRACE_OPTIONS) ||
	    ptrace(PTRACE_INTERRUPT, pid, NULL, NULL))
		return fail(error,
			    "cannot use ptrace: %s; allow it in the sandbox or container, set "
			    "kernel.yama.ptrace_scope to 1 or less, and run under no debugger",
			    strerror(errno));
	return arbiter_register(pid, run.window, error);
}

/* A follower's monitor makes none of these calls for it. This is in case the monitor is wrong. */
bool bootstrap_confine(void)
{
	struct error error;
	struct landlock_ruleset_attr denied = { .handled_access_fs = FILE_CHANGES };
	AUTO_CLOSE int ruleset =
		(int)syscall(SYS_landlock_create_ruleset, &denied, sizeof(denied), 0);

	return confine_follower(&error) &&
	       (ruleset < 0 || !syscall(SYS_landlock_restrict_self, ruleset, 0));
}

static bool install_filter(const struct sock_fprog *filter)
{
	return !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, filter);
}

/* Returns only if the filter cannot be installed. The monitor deals with an exec that fails. */
void bootstrap_exec(const struct sock_fprog *filter, const char *program, char *const arguments[],
		    char *const environment[])
{
	unsigned long persona = (unsigned long)personality(0xffffffff);
	unsigned long wanted = persona & ~(unsigned long)ADDR_NO_RANDOMIZE;

	if (wanted != persona && personality(wanted) < 0)
		return;
	/* With CAP_SYS_ADMIN the filter needs no no_new_privs, and set-user-ID programs still work.
	 */
	if (install_filter(filter) ||
	    (errno == EACCES && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && install_filter(filter)))
		execve(program, arguments, environment);
}
