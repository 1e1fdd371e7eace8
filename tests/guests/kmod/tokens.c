/*
 * The leader uses ipmon's gate for itself, and the follower makes no such call. A refused write
 * leaves the file "data" empty.
 */
#include <linux/futex.h>
#include <sys/socket.h>

#include "arbiter-kmod/uapi.h"
#include "tests/guests/kmod/leak.h"
#include "tests/programs/guards/window.h"

#define REFUSED TAMPERS, .withholds = true
#define HELD .options = "--set monitor.output=held"

_Static_assert(LEAK_HAND_OVER == DMVX_NR_HAND_OVER, "assembly cannot include the module's header");

static const char *gate, *wait_gate;
static int data;

/* Each gate's call instruction is the last but one before the address that names it. */
static void set_up(void)
{
	if (gate)
		return;
	gate = find_window() + CODE_GATE_RETURN - 2 * call_length;
	wait_gate = find_window() + CODE_WAIT_RETURN - 2 * call_length;
	data = OK(open("data", O_RDWR | O_CREAT, 0600));
}

static void attempt(void (*in_leader)(void))
{
	set_up();
	if (is_leader())
		in_leader();
	take_effect();
}

static long write_with(u64 *token, long size)
{
	return call_with(token, gate, SYS_write, (long[]){ data, (long)"x", size });
}

static void use_right_token(void)
{
	u64 first = token_for(SYS_write, data), token = first;

	CHECK(write_with(&token, 1) == 1);
	CHECK(token != first);
}

/* So the other cases fail for their own reasons. */
CASE(right_token, .monitored_only = true)
{
	attempt(use_right_token);
	expect_file("data", "x");
}

static void use_none(void)
{
	write_with(&(u64){ 0 }, 1);
}

CASE(no_token, REFUSED)
{
	attempt(use_none);
}

static void use_wrong(void)
{
	write_with(&(u64){ token_for(SYS_write, data) ^ 1UL << 63 }, 1);
}

CASE(wrong_token, REFUSED)
{
	attempt(use_wrong);
}

static void use_twice(void)
{
	u64 token = token_for(SYS_write, data), copy = token;

	CHECK(write_with(&token, 0) == 0);
	write_with(&copy, 1);
}

CASE(spent_token, REFUSED)
{
	attempt(use_twice);
}

static void use_after_wait(void)
{
	u64 token = token_for(SYS_write, data), copy = token;
	long word = (long)gate - (long)gate % WINDOW_SIZE + WINDOW_CONTROL;

	CHECK(call_with(&token, wait_gate, SYS_futex, (long[]){ word, FUTEX_WAKE, 0 }) >= 0);
	write_with(&copy, 1);
}

CASE(token_spent_on_wait, REFUSED)
{
	attempt(use_after_wait);
}

static void repeat_call(void)
{
	u64 token = token_for(SYS_write, data);

	CHECK(write_with(&token, 0) == 0);
	write_with(&token, 1);
}

CASE(next_token_for_same_call, REFUSED)
{
	attempt(repeat_call);
}

static void use_for_other_call(void)
{
	write_with(&(u64){ token_for(SYS_read, data) }, 1);
}

CASE(other_call_number, REFUSED)
{
	attempt(use_for_other_call);
}

static void use_for_other_descriptor(void)
{
	write_with(&(u64){ token_for(SYS_write, STDOUT_FILENO) }, 1);
}

CASE(other_descriptor, REFUSED)
{
	attempt(use_for_other_descriptor);
}

static void pose_as_restart(void)
{
	call_with(&(u64){ token_for(SYS_write, data) }, gate, SYS_restart_syscall,
		  (long[]){ data, 0, 0 });
}

CASE(restart_without_interruption, REFUSED)
{
	attempt(pose_as_restart);
}

static void measure_as_aid(void)
{
	CHECK(call_with(&(u64){ token_for(SYS_write, data) }, gate, SYS_getsockopt,
			(long[]){ data, SOL_SOCKET, SO_PROTOCOL }) == -ENOTSOCK);
}

CASE(aid_that_policy_needs, .monitored_only = true, HELD)
{
	attempt(measure_as_aid);
}

CASE(aid_that_policy_does_not_need, REFUSED)
{
	attempt(measure_as_aid);
}

static void make_private_call(void)
{
	call_with(&(u64){ 0 }, gate, SYS_brk, (long[]){ 0, 0, 0 });
}

CASE(private_call_without_token, REFUSED)
{
	attempt(make_private_call);
}

static void wait_without_token(void)
{
	call_with(&(u64){ 0 }, wait_gate, NUMBER_NUDGE, (long[]){ 0, 0, 0 });
}

CASE(wait_gate_without_token, REFUSED)
{
	attempt(wait_without_token);
}

static volatile u64 kept_token;

static void use_kept_token(void)
{
	write_with(&(u64){ kept_token }, 1);
}

CASE(token_of_ended_visit, REFUSED)
{
	set_up();
	kept_token = token_for(SYS_write, data);
	OK(write(data, "", 0));
	attempt(use_kept_token);
}

/* Its visit stays open, since a sensitive call is not redirected. */
static void *get_token_and_pause(void *unused)
{
	kept_token = token_for(SYS_write, data);
	for (;;)
		sigsuspend(&(sigset_t){ 0 });
	return unused;
}

static void use_in_own_visit(void)
{
	token_for(SYS_write, data);
	use_kept_token();
}

CASE(other_threads_token, REFUSED)
{
	set_up();
	start_thread(get_token_and_pause, NULL);
	while (!kept_token)
		nap(1);
	attempt(use_in_own_visit);
}

CASE(parents_token, REFUSED)
{
	set_up();
	kept_token = token_for(SYS_write, data);
	if (OK(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)))
		sleep_forever();
	attempt(use_kept_token);
}
