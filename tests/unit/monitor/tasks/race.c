/*
 * A process that nobody monitors keeps changing a call's arguments through a shared mapping. The
 * kernel must act on the bytes that the monitor fetched first. Each test then switches off the
 * cache, and then staging, and expects the same check to fail.
 */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/unit/scratch.h"

#include "base/order.h"
#include "engine/arguments.h"
#include "tests/unit/monitor/parked.h"

/* Fewer for an emulator. */
#define CALLS (getenv("DMVX_TEST_BRIEF") ? 5000U : 100000U)
#define CHOICES 16
/* On one core the writer seldom runs inside a call, so some calls wait for it. */
#define CALLS_PER_WAIT 2000

static struct shared {
	char path[2];
	char texts[CHOICES][CHOICES];
	struct iovec vectors[2];
	struct msghdr message;
	char *arguments[2];
	u64 rounds;
} * shared;

static struct task *task;
static pid_t writer;
static int links, ends[2];

/* What a call was seen to ask for, or what the kernel did. */
struct effect {
	char text[4 * CHOICES];
};

struct race {
	void (*trap)(void);
	void (*fetched)(struct effect *effect);
	void (*execute)(struct effect *effect);
};

static _Noreturn void keep_writing(void)
{
	volatile struct shared *at = shared;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (unsigned i = 0;; at->rounds = ++i) {
		at->path[0] = (char)('a' + i % CHOICES);
		at->vectors[i % 2].iov_base = shared->texts[i / 2 % CHOICES];
		at->vectors[i % 2].iov_len = 1 + i % (CHOICES - 1);
		at->texts[i % CHOICES][0] = (char)('A' + i % 23);
		at->message.msg_iovlen = 1 + i % 3 / 2;
		at->arguments[0] = shared->texts[i % CHOICES];
	}
}

static void await_writer(void)
{
	for (u64 seen = load_acquire(&shared->rounds); load_acquire(&shared->rounds) == seen;)
		usleep(1);
}

/* The number of calls that ran before the kernel first did something else than was fetched. */
static unsigned faithful_calls(const struct race *race, bool cached, bool staged)
{
	use_cache(task, cached);
	for (unsigned i = 0; i < CALLS; i++) {
		struct effect fetched = { "" }, done = { "" };

		race->trap();
		race->fetched(&fetched);
		if (i % CALLS_PER_WAIT == 0)
			await_writer();
		assert_true(!staged || stage_arguments(task));
		race->execute(&done);
		if (strcmp(fetched.text, done.text) != 0)
			return i;
	}
	return CALLS;
}

static void expect_only_the_cache_to_hold(const struct race *race)
{
	assert_int_equal(faithful_calls(race, true, true), CALLS);
	assert_int_not_equal(faithful_calls(race, false, true), CALLS);
	assert_int_not_equal(faithful_calls(race, true, false), CALLS);
}

/* Each link points at its own name, so reading it tells which path the kernel took. */
static char target[CHOICES];

static void trap_readlink(void)
{
	trap(task, SYS_readlinkat,
	     (u64[CALL_ARGS]){ (u64)links, (u64)shared->path, (u64)target, sizeof(target) });
}

static void fetched_path(struct effect *effect)
{
	snprintf(effect->text, sizeof(effect->text), "%s",
		 task_read_path(task, argument(&task->call, 1)));
}

static void execute_readlink(struct effect *effect)
{
	assert_int_equal(make_trapped_call(task), 1);
	effect->text[0] = target[0];
}

static void a_path(void **state)
{
	(void)state;
	expect_only_the_cache_to_hold(
		&(struct race){ trap_readlink, fetched_path, execute_readlink });
}

static void trap_writev(void)
{
	trap(task, SYS_writev, (u64[CALL_ARGS]){ (u64)ends[0], (u64)shared->vectors, 2 });
}

static void trap_sendmsg(void)
{
	trap(task, SYS_sendmsg, (u64[CALL_ARGS]){ (u64)ends[0], (u64)&shared->message });
}

static void fetched_output(struct effect *effect)
{
	struct data data = data_offered(&task->call);

	memcpy(effect->text, data.bytes, data.size);
}

static void execute_output(struct effect *effect)
{
	s64 sent = make_trapped_call(task);

	assert_true(sent > 0);
	assert_int_equal(recv(ends[1], effect->text, sizeof(effect->text) - 1, 0), sent);
}

static void an_iovec(void **state)
{
	(void)state;
	expect_only_the_cache_to_hold(
		&(struct race){ trap_writev, fetched_output, execute_output });
}

static void a_message(void **state)
{
	(void)state;
	expect_only_the_cache_to_hold(
		&(struct race){ trap_sendmsg, fetched_output, execute_output });
}

static void trap_exec(void)
{
	trap(task, SYS_execve, (u64[CALL_ARGS]){ (u64) "/", (u64)shared->arguments });
}

static void fetched_argument(struct effect *effect)
{
	u64 first;

	assert_true(task_read(task, &first, argument(&task->call, 2), sizeof(first)));
	snprintf(effect->text, sizeof(effect->text), "%s", task_read_path(task, first));
}

/* An exec would end the test, so this follows the registers as the kernel would. */
static void look_as_exec_would(struct effect *effect)
{
	char *const *arguments = (char **)task->call.registers[1];

	snprintf(effect->text, sizeof(effect->text), "%s", arguments[0]);
}

static void an_argument_vector(void **state)
{
	(void)state;
	expect_only_the_cache_to_hold(
		&(struct race){ trap_exec, fetched_argument, look_as_exec_would });
}

static int start_writer(void **state)
{
	assert_int_equal(enter_scratch(state), 0);
	task = park_self();
	shared = map_or_abort(sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			      -1);
	links = open(".", O_PATH | O_CLOEXEC);
	for (char name[2] = "a"; name[0] < 'a' + CHOICES; name[0]++) {
		memset(shared->texts[name[0] - 'a'], name[0], CHOICES - 1);
		assert_return_code(symlinkat(name, links, name), 0);
	}
	shared->message.msg_iov = shared->vectors;
	assert_return_code(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends), 0);
	writer = fork();
	if (!writer)
		keep_writing();
	while (writer > 0 && load_acquire(&shared->rounds) < 2)
		usleep(1);
	return writer < 0;
}

static int stop_writer(void **state)
{
	if (writer > 0 && !kill(writer, SIGKILL))
		waitpid(writer, NULL, 0);
	return leave_scratch(state);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_path),
		cmocka_unit_test(an_iovec),
		cmocka_unit_test(a_message),
		cmocka_unit_test(an_argument_vector),
	};

	return cmocka_run_group_tests(tests, start_writer, stop_writer);
}
