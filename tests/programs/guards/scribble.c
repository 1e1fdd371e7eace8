/*
 * One variant overwrites a whole part of what it shares with its monitor, and then makes a
 * sensitive call of its own. However dmvx comes to notice, that call must not run, and the report
 * is whole.
 */
#include "engine/files.h"
#include "tests/programs/guards/window.h"

#define STOPPED .monitored_only = true, .kind = "[a-z]+", .options = "--set failure.timeout=2s"

static void scribble(bool in_leader, size_t offset, size_t size)
{
	volatile u8 *part = (u8 *)find_window() + offset;
	u64 state = offset;

	for (int i = 0; i < HOT_CALLS; i++)
		getppid();
	for (size_t i = 0; i < size && is_leader() == in_leader; i++) {
		state = state * 6364136223846793005UL + 1442695040888963407UL;
		part[i] = (u8)(state >> 56);
	}
	CONSUME(size);
	mkdir(is_leader() ? "made-a" : "made-b", 0700);
	take_effect();
}

#define CONTROL WINDOW_CONTROL, CONTROL_SIZE
#define COUNTERS                                          \
	WINDOW_CONTROL + offsetof(struct control, tasks), \
		CONTROL_SIZE - offsetof(struct control, tasks)
#define SLOT WINDOW_SLOTS, SLOT_SIZE
#define RING WINDOW_RING, RING_SIZE
#define FILE_MAP WINDOW_PRIVATE, WINDOW_FILES - WINDOW_PRIVATE + MIB

CASE(leader_scribbles_control, STOPPED)
{
	scribble(true, CONTROL);
}

CASE(follower_scribbles_control, STOPPED)
{
	scribble(false, CONTROL);
}

CASE(leader_scribbles_counters, STOPPED)
{
	scribble(true, COUNTERS);
}

CASE(follower_scribbles_counters, STOPPED)
{
	scribble(false, COUNTERS);
}

CASE(leader_scribbles_slot, STOPPED)
{
	scribble(true, SLOT);
}

CASE(follower_scribbles_slot, STOPPED)
{
	scribble(false, SLOT);
}

CASE(leader_scribbles_ring, STOPPED)
{
	scribble(true, RING);
}

CASE(follower_scribbles_ring, STOPPED)
{
	scribble(false, RING);
}

CASE(leader_scribbles_file_map, STOPPED)
{
	scribble(true, FILE_MAP);
}

CASE(follower_scribbles_file_map, STOPPED)
{
	scribble(false, FILE_MAP);
}

/* The monitor asks the kernel what a descriptor is. */
CASE(file_map_claims_unchecked, .monitored_only = true, .kind = "data", .withholds = true,
     .options = "--set calls.lockstep=write --set files.unchecked=/var/log")
{
	volatile struct file *files = (void *)(find_window() + WINDOW_FILES);
	int fd = OK(open("data", O_WRONLY | O_CREAT, 0600));

	if (is_leader())
		files[fd].flags |= FILE_KNOWN | FILE_UNCHECKED;
	put(fd, is_leader() ? "a" : "b");
}
