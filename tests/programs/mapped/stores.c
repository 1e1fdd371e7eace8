/* Each moment at which stores to a file that others can see are compared. */
#include <sched.h>

#include "tests/programs/mapped/mapped.h"

static int fd;

static char *leak(void)
{
	char *memory = map(PAGE, MAP_SHARED, fd = make_data(PAGE));

	store_address(memory);
	return memory;
}

/* Exiting would find the difference too, but only after the effect. */
static void finish(long result)
{
	CHECK(result != -1);
	take_effect();
}

CASE(at_fsync, .kind = "data")
{
	/* A site that has been patched, and a descriptor that was known before the mapping. */
	int other = make_data(PAGE);

	for (int i = 0; i < 3; i++) {
		if (i == 2)
			leak();
		OK(fdatasync(other));
	}
	take_effect();
}

CASE(at_syncfs, .kind = "data")
{
	leak();
	finish(syncfs(OK(memfd_create("any", 0))));
}

CASE(at_mremap, .kind = "data")
{
	finish((long)mremap(leak(), PAGE, 2 * PAGE, MREMAP_MAYMOVE));
}

CASE(at_mremap_over_it, .kind = "data")
{
	finish((long)mremap(map(PAGE, MAP_PRIVATE, -1), PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
			    leak()));
}

CASE(at_mmap_over_it, .kind = "data")
{
	finish((long)mmap(leak(), PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

CASE(at_madvise, .kind = "data")
{
	finish(madvise(leak(), PAGE, MADV_DONTNEED));
}

CASE(at_read, .kind = "data")
{
	char bytes[8];

	leak();
	finish(read(OK(open("data", O_RDONLY)), bytes, sizeof(bytes)));
}

CASE(at_splice, .kind = "data")
{
	leak();
	finish(splice(fd, NULL, make_pipe().out, NULL, 8, 0));
}

CASE(at_exec, .kind = "data")
{
	leak();
	finish(execl("/bin/mv", "mv", "pending", "effect", NULL));
}

CASE(at_abort, .kind = "data", .status = 128 + SIGABRT)
{
	leak();
	abort();
}

CASE(at_crash, .kind = "data", .status = 128 + SIGSEGV)
{
	leak();
	crash();
}

CASE(at_killing_itself, .kind = "data", .status = 128 + SIGKILL)
{
	leak();
	raise(SIGKILL);
}

CASE(at_signal_while_blocked, .kind = "data", .status = 128 + SIGALRM)
{
	leak();
	alarm_once(100000);
	sleep_forever();
}

CASE(made_writable, .kind = "data")
{
	char *memory = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, make_data(PAGE), 0);

	OK(mprotect(memory, PAGE, PROT_READ | PROT_WRITE));
	store_address(memory);
	OK(mprotect(memory, PAGE, PROT_NONE));
	finish(munmap(memory, PAGE));
}

CASE(at_own_address, .kind = "data")
{
	char *room = map(3 * PAGE, MAP_PRIVATE, -1);

	store_address(
		mmap(room + PAGE, PAGE, PROT_WRITE, MAP_SHARED | MAP_FIXED, make_data(PAGE), 0));
	finish(munmap(room, 3 * PAGE));
}

CASE(after_growing, .kind = "data")
{
	char *memory =
		mremap(map(PAGE, MAP_SHARED, make_data(2 * PAGE)), PAGE, 2 * PAGE, MREMAP_MAYMOVE);

	store_address(memory + PAGE);
	finish(munmap(memory + PAGE, PAGE));
}

/* Only the variant that stores has the page in its table. */
ODD_CASE(lone_store_in_large_file, .kind = "data")
{
	size_t size = MEBIBYTES(512);
	char *memory = map(size, MAP_SHARED, make_data(size));

	memory[0] = 'a';
	OK(msync(memory, size, MS_ASYNC));
	if (is_odd())
		memory[size / 2 + 1] = 'b';
	CHECK(memory[0] == 'a');
	OK(munmap(memory, size));
	OK(truncate("data", 0));
	take_effect();
}

/* The followers get further than the leader, which is killed between two calls. */
static void count_for_ever(void)
{
	volatile long *counter = map(PAGE, MAP_SHARED, fd);

	for (;; sched_yield())
		for (int i = 0; i < 100000; i++)
			++*counter;
}

CASE(killed_while_storing)
{
	fd = make_data(PAGE);
	map(PAGE, MAP_SHARED, fd);
	for (int signal = SIGKILL; signal <= SIGTERM; signal += SIGTERM - SIGKILL) {
		pid_t child = start_child(count_for_ever);

		nap(30);
		OK(kill(child, signal));
		expect_death(child, signal);
	}
	OK(unlink("data"));
}

/* Nothing else maps the file, so a new mapping can show every variant what the leader left. */
CASE(mapped_anew_after_kill)
{
	fd = make_data(PAGE);
	pid_t child = start_child(count_for_ever);
	long stored = 0;

	nap(100);
	OK(kill(child, SIGKILL));
	expect_death(child, SIGKILL);
	OK(pread(fd, &stored, sizeof(stored), 0));
	CHECK(*(long *)map(PAGE, MAP_SHARED, fd) == stored);
	OK(unlink("data"));
}

/* None of these reaches the followers' copies. */
CASE(changed_by_other_calls)
{
	int source = make_file("source", "other");
	char *memory = map(PAGE, MAP_SHARED, fd = make_data(PAGE));

	memory[100] = 'a';
	CHECK(copy_file_range(source, NULL, fd, NULL, 5, 0) == 5);
	OK(munmap(memory, PAGE));
	memory = map(PAGE, MAP_SHARED, fd);
	CHECK(!strcmp(memory, "other"));
	OK(truncate("data", 2));
	OK(truncate("data", (off_t)PAGE));
	OK(munmap(memory, PAGE));
}

CASE(writes_are_no_excuse, .kind = "data")
{
	char *memory = map(PAGE, MAP_SHARED, fd = make_data(PAGE));
	int other = OK(open("data", O_WRONLY));

	put(other, "text");
	OK(close(other));
	OK(ftruncate(fd, (off_t)(2 * PAGE)));
	memory[100] = is_leader() ? 'b' : 'a';
	finish(munmap(memory, PAGE));
}

CASE(unchecked_file, .options = "--set files.unchecked=@/data")
{
	OK(munmap(leak(), PAGE));
	OK(unlink("data"));
}

/* For tests/mapped/outside.py, which acts when it has read the second line. */
CASE(waits_for_input)
{
	char *memory = map(PAGE, MAP_SHARED, make_data(PAGE)), order = 0;

	memset(memory, 'p', 16);
	put(STDOUT_FILENO, "mapped\n");
	OK(read(STDIN_FILENO, &order, 1));
	if (order == 'a')
		store_address(memory + 64);
	if (order == 'l' && is_leader())
		memory[64] = 'l';
	put(STDOUT_FILENO, "stored\n");
	OK(read(STDIN_FILENO, &order, 1));
	OK(munmap(memory, PAGE));
}
