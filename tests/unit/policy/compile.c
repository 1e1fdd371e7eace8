#include "tests/unit/unit.h"

#include "policy/policy.h"

static struct policy policy;
static struct plan plan;

static int set_up(void **state)
{
	(void)state;
	policy = (struct policy){ .level = LEVEL_CONNECTION };
	return 0;
}

static enum route route(unsigned row)
{
	policy_compile(&policy, &plan);
	return plan.route[row];
}

static void each_level_adds_its_calls(void **state)
{
	const unsigned first[] = {
		[LEVEL_BASE] = ROW_getcwd,	  [LEVEL_NONSOCKET_RO] = ROW_newfstatat,
		[LEVEL_NONSOCKET_RW] = ROW_fsync, [LEVEL_SOCKET_RO] = ROW_epoll_pwait,
		[LEVEL_SOCKET_RW] = ROW_sendfile, [LEVEL_CONNECTION] = ROW_accept4,
	};

	(void)state;
	for (policy.level = LEVEL_NONE; policy.level <= LEVEL_CONNECTION; policy.level++)
		for (unsigned level = LEVEL_BASE; level <= LEVEL_CONNECTION; level++)
			assert_int_equal(route(first[level]),
					 level <= policy.level ? ROUTE_FAST : ROUTE_LOCKSTEP);
}

static void sensitive_calls_are_never_fast(void **state)
{
	const unsigned sensitive[] = { ROW_execveat, ROW_clone,	 ROW_socket,   ROW_connect,
				       ROW_bind,     ROW_mmap,	 ROW_mprotect, ROW_kill,
				       ROW_setuid,   ROW_fchmod, ROW_unlinkat, ROW_exit_group };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(sensitive); i++)
		assert_int_equal(route(sensitive[i]), ROUTE_LOCKSTEP);
}

static void sockets_need_their_own_level(void **state)
{
	(void)state;
	policy.level = LEVEL_NONSOCKET_RO;
	assert_int_equal(route(ROW_read), ROUTE_FAST_NONSOCKET);
	assert_int_equal(route(ROW_write), ROUTE_LOCKSTEP);
	policy.level = LEVEL_SOCKET_RO;
	assert_int_equal(route(ROW_read), ROUTE_FAST);
	assert_int_equal(route(ROW_write), ROUTE_FAST_NONSOCKET);
	policy.level = LEVEL_SOCKET_RW;
	assert_int_equal(route(ROW_write), ROUTE_FAST);
}

static void denial_comes_first(void **state)
{
	const unsigned some[] = { ROW_read, ROW_brk, ROW_ptrace };
	const enum route routes[] = { ROUTE_LOCKSTEP, ROUTE_PRIVATE, ROUTE_REFUSED };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(some); i++) {
		policy.lockstep[some[i]] = true;
		assert_int_equal(route(some[i]), routes[i]);
		policy.deny[some[i]] = true;
		assert_int_equal(route(some[i]), ROUTE_DENIED);
	}
}

static void denying_openat_denies_openat2(void **state)
{
	(void)state;
	assert_int_equal(route(ROW_openat2), ROUTE_LOCKSTEP);
	policy.deny[ROW_openat] = true;
	assert_int_equal(route(ROW_openat2), ROUTE_DENIED);
}

static void a_call_covers_its_commands(void **state)
{
	(void)state;
	policy.deny[ROW_ioctl] = policy.lockstep[ROW_fcntl] = true;
	policy.deny[ROW_futex_FUTEX_WAIT] = true;
	assert_int_equal(route(ROW_ioctl_TCGETS), ROUTE_DENIED);
	assert_int_equal(route(ROW_fcntl_F_GETFL), ROUTE_LOCKSTEP);
	assert_int_equal(route(ROW_futex_FUTEX_WAIT), ROUTE_DENIED);
	assert_int_equal(route(ROW_futex_FUTEX_WAKE), ROUTE_FAST);
	assert_int_equal(route(ROW_accept4), ROUTE_FAST);
}

static void pseudo_rows_follow_the_level_alone(void **state)
{
	(void)state;
	policy.deny[ROW_rdtsc] = policy.lockstep[ROW_rdtsc] = true;
	assert_int_equal(route(ROW_rdtsc), ROUTE_FAST);
	policy.level = LEVEL_NONE;
	assert_int_equal(route(ROW_rdtsc), ROUTE_LOCKSTEP);
}

static void switches_and_trees_are_copied(void **state)
{
	(void)state;
	policy = (struct policy){ .relaxed = true, .local = { "/srv" }, .unchecked = { "/log" } };
	plan.secret = 7;
	policy_compile(&policy, &plan);
	assert_true(plan.relaxed && plan.has_unchecked);
	assert_string_equal(plan.local.paths, "/srv");
	assert_int_equal(plan.secret, 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(each_level_adds_its_calls, set_up),
		cmocka_unit_test_setup(sensitive_calls_are_never_fast, set_up),
		cmocka_unit_test_setup(sockets_need_their_own_level, set_up),
		cmocka_unit_test_setup(denial_comes_first, set_up),
		cmocka_unit_test_setup(denying_openat_denies_openat2, set_up),
		cmocka_unit_test_setup(a_call_covers_its_commands, set_up),
		cmocka_unit_test_setup(pseudo_rows_follow_the_level_alone, set_up),
		cmocka_unit_test_setup(switches_and_trees_are_copied, set_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
