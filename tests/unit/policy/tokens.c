#include "tests/unit/unit.h"

#include <sys/syscall.h>

#include "policy/load.h"
#include "policy/tokens.h"

static struct dmvx_policy tokens;

static void compile(const char *setting, bool follower)
{
	static struct policy policy;
	static struct plan plan;
	struct policy_errors errors = { 0 };

	policy_defaults(&policy);
	policy_set(&policy, setting, &errors);
	assert_int_equal(errors.count, 0);
	policy_compile(&policy, &plan);
	plan.follower = follower;
	tokens_compile(&plan, &tokens);
}

static bool may_make(int visit, unsigned aid)
{
	for (unsigned i = 0; i < DMVX_AIDS; i++)
		if (tokens.calls[visit].aids >> i & 1 && tokens.aids[i] == aid)
			return true;
	return false;
}

static void only_non_sensitive_calls_get_tokens(void **state)
{
	const int sensitive[] = {
		SYS_execve,  SYS_clone,	       SYS_socket,     SYS_mmap,
		SYS_madvise, SYS_rt_sigreturn, SYS_exit_group, SYS_restart_syscall
	};

	(void)state;
	compile("calls.lockstep=getppid", false);
	assert_true(tokens.calls[SYS_write].redirected);
	assert_true(tokens.calls[SYS_futex].redirected);
	assert_false(tokens.calls[SYS_getppid].redirected);
	for (size_t i = 0; i < COUNT_OF(sensitive); i++)
		assert_false(tokens.calls[sensitive[i]].redirected);
	compile("monitor.level=none", false);
	for (int number = 0; number < DMVX_CALLS; number++)
		assert_false(tokens.calls[number].redirected);
}

static void a_leader_gets_only_the_aids_that_its_policy_needs(void **state)
{
	(void)state;
	compile("files.local=/srv", false);
	assert_true(may_make(SYS_openat, SYS_openat2));
	assert_true(may_make(SYS_recvmsg, SYS_getsockopt));
	assert_int_equal(tokens.calls[SYS_write].aids, 0);
	assert_int_equal(tokens.calls[SYS_close].aids, 0);
	assert_int_equal(tokens.calls[SYS_setsockopt].aids, 0);
	compile("replication.on-mispredict=retry", false);
	assert_true(may_make(SYS_setsockopt, SYS_setsockopt));
	compile("monitor.output=held", false);
	assert_int_equal(tokens.calls[SYS_read].aids, 0);
	assert_true(may_make(SYS_writev, SYS_getsockopt));
}

static void a_follower_gets_those_for_its_files(void **state)
{
	(void)state;
	compile("monitor.output=held", true);
	assert_true(may_make(SYS_read, SYS_pread64) && may_make(SYS_write, SYS_pwrite64) &&
		    may_make(SYS_close, SYS_close));
	assert_false(may_make(SYS_read, SYS_pwrite64) || may_make(SYS_write, SYS_sendto));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_non_sensitive_calls_get_tokens),
		cmocka_unit_test(a_leader_gets_only_the_aids_that_its_policy_needs),
		cmocka_unit_test(a_follower_gets_those_for_its_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
