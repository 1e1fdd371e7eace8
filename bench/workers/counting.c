/*
 * usage: bench-workers WORKERS MILLISECONDS
 *
 * Each worker counts a request in shared memory, computes for it, and writes the count and the
 * result to /dev/null. Prints the requests per second, timed here so that no wait for a follower
 * at the start or the end counts.
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* About half a millisecond. */
#define STEPS 500000

struct report {
	uint64_t requests;
	double end;
};

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void serve(uint64_t *count, int sink)
{
	uint64_t reply[2] = { __atomic_add_fetch(count, 1, __ATOMIC_SEQ_CST) };

	for (int i = 0; i < STEPS; i++)
		reply[1] = reply[1] * 6364136223846793005UL + reply[0];
	if (write(sink, reply, sizeof(reply)) != sizeof(reply))
		err(1, "write");
}

static void move(int fd, void *bytes, size_t size, int writes)
{
	if ((writes ? write(fd, bytes, size) : read(fd, bytes, size)) != (ssize_t)size)
		err(1, "pipe");
}

/* It exits only when told to, since an exit waits for the follower. */
static void work(uint64_t *count, int sink, int orders, int reports)
{
	struct report report = { 0 };
	double deadline;

	serve(count, sink);
	now();
	move(reports, &report, sizeof(report), 1);
	move(orders, &deadline, sizeof(deadline), 0);
	for (; (report.end = now()) < deadline; report.requests++)
		serve(count, sink);
	move(reports, &report, sizeof(report), 1);
	_exit(read(orders, &deadline, sizeof(deadline)) != 0);
}

static struct report gather(int reports, long workers)
{
	struct report total = { 0 }, one;

	while (workers--) {
		move(reports, &one, sizeof(one), 0);
		total.requests += one.requests;
		total.end = one.end > total.end ? one.end : total.end;
	}
	return total;
}

int main(int argc, char **argv)
{
	long workers = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
	uint64_t *count = mmap(NULL, sizeof(*count), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int sink = open("/dev/null", O_WRONLY), orders[2], reports[2], status;

	if (workers < 1)
		errx(2, "usage: bench-workers WORKERS MILLISECONDS");
	if (count == MAP_FAILED || sink < 0 || pipe(orders) || pipe(reports))
		err(1, "cannot start");
	for (long i = 0; i < workers; i++) {
		pid_t child = fork();

		if (child < 0)
			err(1, "fork");
		if (!child) {
			close(orders[1]);
			work(count, sink, orders[0], reports[1]);
		}
	}
	gather(reports[0], workers);
	double start = now(), deadline = start + strtod(argv[2], NULL) / 1000;

	for (long i = 0; i < workers; i++)
		move(orders[1], &deadline, sizeof(deadline), 1);
	struct report total = gather(reports[0], workers);

	close(orders[1]);
	while (wait(&status) > 0)
		if (status)
			errx(1, "a worker failed");
	if (*count != total.requests + (uint64_t)workers)
		errx(1, "the shared count is wrong");
	printf("%f\n", (double)total.requests / (total.end - start));
}
