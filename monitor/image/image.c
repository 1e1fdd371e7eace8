/* The life of an image. */
#include <stdlib.h>
#include <sys/syscall.h>

#include "monitor/image/arbiter.h"
#include "monitor/image/internal.h"

struct images images;

bool images_start(const struct image_setup *setup, struct error *error)
{
	images.setup = *setup;
	return bases_start(error) && loader_open_shims(error);
}

struct image *image_copy(const struct image *image)
{
	struct image *copy = must(calloc(1, sizeof(*copy)));

	return image ? memcpy(copy, image, sizeof(*copy)) : copy;
}

bool image_in_loader(const struct task *task)
{
	return range_holds(task->process->image->loader, registers_pc(&task->tracee.site));
}

/*
 * The loader reads the processor's counter only for its own statistics, so it would be given the
 * real one anyway. Each trap is a stop, and under a hypervisor each stop is slower while traps are
 * on. An exec keeps the setting on x86-64 and clears it on AArch64, where kernels before 6.12
 * refuse it.
 */
void image_set_counter(struct task *task)
{
	TASK_CALL(task, SYS_prctl, PR_SET_TSC,
		  task->process->image->counter_is_free ? PR_TSC_ENABLE : PR_TSC_SIGSEGV);
}

void image_trap_counter(struct task *task)
{
	if (!task->process->image->counter_is_free)
		return;
	task->process->image->counter_is_free = false;
	image_set_counter(task);
}

void image_note_call(struct task *task)
{
	if (!task->process->executable)
		return;
	task->process->image->started = images.started = true;
	image_trap_counter(task);
	/*
	 * No sooner, or the call that settles them could stay in process. And not for a sanitizer,
	 * whose own calls would go to ipmon, which compares everything.
	 */
	if (random_bytes_settle(task) && !sanitizer_is_present(task))
		arbiter_start(task);
}

void program_take_start_back(void)
{
	images.started = false;
}

bool program_has_started(void)
{
	return images.started;
}
