/* Settings that change which differences are caught, and what happens then. */
#include <sys/sem.h>

#include "tests/programs/divergence/odd.h"

#define LOCKSTEP_WRITE "--set calls.lockstep=write"
#define RELAXED "--set monitor.checking=relaxed"
#define UNCHECKED "--set files.unchecked=@/unchecked"
#define SAME_DATA "--set diversity.layout=same-data"
#define DETACH "--set failure.on-divergence=detach"

ODD_CASE(lockstep_write_small, .options = LOCKSTEP_WRITE, .kind = "data", .withholds = true)
{
	differ_in_last_byte(16);
	take_effect();
}

ODD_CASE(lockstep_write_4m, .options = LOCKSTEP_WRITE, .kind = "data", .withholds = true)
{
	differ_in_last_byte(MEBIBYTES(4));
	take_effect();
}

ODD_CASE(relaxed_passes_data, .options = RELAXED)
{
	differ_in_last_byte(KIBIBYTES(100));
	take_effect();
}

ODD_CASE(relaxed_catches_lockstep, .options = RELAXED, .kind = "argument")
{
	differ_in_path();
	take_effect();
}

ODD_CASE(detach, .options = DETACH, .kind = "argument", .detaches = true, .status = 7)
{
	differ_in_path();
	for (int i = 0; i < HOT_CALLS; i++)
		CONSUME(i);
	expect_exit(start_child(take_effect), 0);
	exit(7);
}

/* Detached, since a stopped program would leave its set on the host. */
ODD_CASE(semaphore_values, .options = DETACH, .kind = "argument", .detaches = true)
{
	int id = OK(semget(IPC_PRIVATE, 3, 0600));

	OK(semctl(id, 0, SETALL, ((unsigned short[]){ 1, 2, is_odd() })));
	OK(semctl(id, 0, IPC_RMID));
	take_effect();
}

/* The width is fixed, so that only the bytes differ and not their number. */
static void print_address(const char *path, uintptr_t address)
{
	OK(dprintf(make_file(path, ""), "%016jx\n", (uintmax_t)address));
	take_effect();
}

static void print_heap_address(void)
{
	void *block = malloc(16);

	print_address("data", (uintptr_t)block);
	free(block);
}

static void print_stack_address(void)
{
	print_address("data", (uintptr_t)__builtin_frame_address(0));
}

CASE(heap_address, .kind = "data")
{
	print_heap_address();
}

CASE(stack_address, .kind = "data")
{
	print_stack_address();
}

CASE(unchecked_file, .options = UNCHECKED)
{
	print_address("unchecked", (uintptr_t)&take_effect);
}

CASE(unchecked_other_file, .options = UNCHECKED, .kind = "data")
{
	print_address("data", (uintptr_t)&take_effect);
}

CASE(same_data_heap_address, .options = SAME_DATA)
{
	print_heap_address();
}

CASE(same_data_stack_address, .options = SAME_DATA)
{
	print_stack_address();
}

CASE(same_data_function_address, .options = SAME_DATA, .kind = "data")
{
	print_address("data", (uintptr_t)&take_effect);
}
