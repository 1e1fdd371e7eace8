/* The monitor runs seeded random seccomp programs as this host's kernel does. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/unit.h"

#include "monitor/calls/bpf.h"

#define PROGRAMS 1500
#define RANDOM_OPS 5
#define REFUSED 200

/* Stores are made first, since the kernel refuses a program that might read an unset word. */
static const struct sock_filter head[] = {
	BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr)),
	BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0),
	BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	BPF_STMT(BPF_ST, 0),
	BPF_STMT(BPF_STX, 1),
}, tail[] = {
	BPF_STMT(BPF_ALU | BPF_AND, 0x7f),
	BPF_STMT(BPF_ALU | BPF_ADD, SECCOMP_RET_ERRNO + 1),
	BPF_STMT(BPF_RET | BPF_A, 0),
};

static struct sock_filter random_op(void)
{
	struct sock_filter op;

	/* Nearly all codes are invalid, and a return would end the program early. */
	do {
		op = (struct sock_filter){ (u16)(random() % 256), random() % 2, random() % 2,
					   (u32)(random() % 2) };
		if (op.code == (BPF_LD | BPF_ABS))
			op.k = (u32)(offsetof(struct seccomp_data, args) + random() % 13 * 4);
		else if (BPF_CLASS(op.code) == BPF_ALU)
			op.k = (u32)(random() % 34);
	} while (BPF_CLASS(op.code) == BPF_RET ||
		 (random() % 200 &&
		  !bpf_is_valid((struct sock_filter[]){ op, tail[0], tail[2] }, 3)));
	return op;
}

/* The call's error, REFUSED if the program is, or 0 if the child is killed. */
static int ask_kernel(struct sock_fprog *program, const struct seccomp_data *data)
{
	const __u64 *a = data->args;
	pid_t child = fork();
	int status;

	if (!child) {
		prctl(PR_SET_DUMPABLE, 0);
		if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
		    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program))
			_exit(REFUSED);
		syscall(SYS_getppid, a[0], a[1], a[2], a[3], a[4], a[5]);
		_exit(errno);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

static void every_answer_is_the_kernels(void **state)
{
	struct sock_filter code[COUNT_OF(head) + RANDOM_OPS + COUNT_OF(tail)];
	struct sock_fprog program = { COUNT_OF(code), code };
	struct seccomp_data data = { .nr = SYS_getppid };
	unsigned valid = 0;

	(void)state;
	srandom(1);
	for (unsigned i = 0; i < PROGRAMS; i++) {
		memcpy(code, head, sizeof(head));
		for (size_t at = 0; at < RANDOM_OPS; at++)
			code[COUNT_OF(head) + at] = random_op();
		memcpy(code + COUNT_OF(head) + RANDOM_OPS, tail, sizeof(tail));
		/* Jumps must not pass over the instructions that make an error of the result. */
		code[COUNT_OF(head) + RANDOM_OPS - 1] =
			(struct sock_filter)BPF_STMT(BPF_ALU | BPF_XOR | BPF_X, 0);
		for (size_t at = 0; at < COUNT_OF(data.args); at++)
			data.args[at] = (u64)random() << 33 | (u64)random() % 40;
		bool is_valid = bpf_is_valid(code, COUNT_OF(code));

		valid += is_valid;
		assert_int_equal(ask_kernel(&program, &data),
				 is_valid ? bpf_run(code, &data) & SECCOMP_RET_DATA : REFUSED);
	}
	assert_in_range(valid, PROGRAMS / 2, PROGRAMS - 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_answer_is_the_kernels),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
