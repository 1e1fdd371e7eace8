/* This process as a parked task of its own, so that the monitor's fetch path can be driven bare. */
#pragma once

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "monitor/tasks/group.h"
#include "monitor/tasks/window.h"

static struct {
	struct group group;
	struct process process;
	struct slot slot;
	struct plan plan;
	struct task task;
} parked;

static inline void *map_or_abort(size_t size, int protection, int flags, int fd)
{
	void *mapping = mmap(NULL, size, protection, flags, fd, 0);

	return must(mapping == MAP_FAILED ? NULL : mapping);
}

static inline struct task *park_self(void)
{
	int fd = memfd_create("fetch", MFD_CLOEXEC);

	if (ftruncate(fd, FETCH_SIZE))
		abort();
	parked.group.fetch = map_or_abort(FETCH_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
	u64 window = (u64)map_or_abort(FETCH_SIZE, PROT_READ, MAP_SHARED, fd) - WINDOW_FETCH;

	close(fd);
	tasks_start(&(struct tasks_setup){ &parked.plan, window, .role = &groups_as_leader });
	TAILQ_INIT(&parked.group.extents);
	parked.process.group = &parked.group;
	parked.slot.borrowed = true; /* So it needs no file map. */
	parked.task = (struct task){
		.tracee = { .tid = getpid(), .stopped = true },
		.process = &parked.process,
		.seat = { .plan = &parked.plan, .window = window, .slot = &parked.slot },
	};
	return &parked.task;
}

/* A task that is not stopped is read directly. */
static inline void use_cache(struct task *task, bool on)
{
	task->tracee.stopped = on;
}

/* The monitor's first look at a call, by which it chooses the route. */
static inline void trap(struct task *task, s64 number, const u64 registers[CALL_ARGS])
{
	task_end_call(task);
	call_begin(&task->call, &task->seat, number, registers);
	task_encode_call(task);
}

static inline s64 make_trapped_call(const struct task *task)
{
	const u64 *r = task->call.registers;

	return syscall(task->call.number, r[0], r[1], r[2], r[3], r[4], r[5]);
}
