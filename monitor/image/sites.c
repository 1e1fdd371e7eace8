/* Decides which call sites to patch, and where their stubs go. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "monitor/image/arbiter.h"
#include "monitor/image/internal.h"

#define STUB_DISTANCE_FROM_FIXED GIB
#define ZONE_ALIGNMENT (1UL << 40)
#define LIBRARY_ROOM (256 * MIB) /* Kept free for those that are loaded later. */

/* Where to note a site that is new. NULL if it is not, or if no more sites can be patched. */
static u64 *free_place(struct image *image, u64 site)
{
	for (u64 i = 0; i < SITES_MAX; i++) {
		u64 *place = &image->sites[(site + i) % SITES_MAX];

		if (*place == site)
			break;
		if (!*place)
			return place;
	}
	return NULL;
}

bool site_note(struct image *image, u64 site)
{
	u64 *place = free_place(image, site);

	if (place)
		*place = site;
	return place;
}

static bool may_patch(const struct task *task, u64 site)
{
	const struct process *process = task->process;

	return !arbiter_is_module() && !process->borrowed &&
	       !range_holds(process->image->loader, site) && free_place(process->image, site);
}

static bool own_site_is_due(struct task *task)
{
	return plan_is_in_process(images.setup.plan, task->call.decoded.row) &&
	       !sanitizer_shares_site(task) && may_patch(task, registers_pc(&task->tracee.site));
}

/*
 * When the program's own code begins, and before a fork, so that children inherit the patches. Not
 * before the random bytes are settled, which takes a trap, nor where some sites are a sanitizer's.
 */
static bool known_sites_are_due(const struct task *task)
{
	const struct process *process = task->process;
	const struct image *image = process->image;

	return (!image->has_caught_up || task->call.row->hook == HOOK_CLONE) && image->started &&
	       !image->own_random.entry && !process->borrowed && !task->filters &&
	       !sanitizer_is_present(task);
}

bool site_is_due(struct task *task)
{
	return own_site_is_due(task) || known_sites_are_due(task);
}

static void try_site(struct task *task, u64 site)
{
	if (!may_patch(task, site) || !site_note(task->process->image, site))
		return;
	u64 function = function_start(task, site - 1);

	if (function && patch_site(task, function, site)) {
		images.patched++;
		known_sites_add(task->process, site);
	}
}

void site_consider(struct task *task)
{
	if (own_site_is_due(task))
		try_site(task, registers_pc(&task->tracee.site));
	if (known_sites_are_due(task)) {
		task->process->image->has_caught_up = true;
		known_sites_visit(task, try_site);
	}
}

static bool reaches(u64 from, u64 to, u64 reach)
{
	return larger(from, to) - smaller(from, to) < reach - STUB_AREA_SIZE;
}

u64 site_stub_space(struct task *task, u64 near, u64 reach, u64 size)
{
	struct range *areas = task->process->image->stubs, *area = areas;

	while (area < areas + STUB_AREAS_MAX && area->end &&
	       !(area->end - area->start >= size && reaches(near, area->start, reach)))
		area++;
	if (area == areas + STUB_AREAS_MAX)
		return 0;
	if (!area->end) {
		/* Below the libraries, whose addresses then do not depend on what was patched. */
		u64 hint =
			task->process->image->first_code - (u64)(area - areas + 1) * STUB_AREA_SIZE;

		/* The executable lies far from them. */
		if (!reaches(near, hint, reach))
			hint = (near + smaller(STUB_DISTANCE_FROM_FIXED, reach / 2)) &
			       ~(page_size() - 1);
		s64 start = TASK_CALL(task, SYS_mmap, hint, STUB_AREA_SIZE, PROT_READ | PROT_EXEC,
				      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, ~0UL);

		if (is_error(start))
			return 0;
		*area = (struct range){ hint, hint + STUB_AREA_SIZE };
	}
	area->start += size;
	return area->start - size;
}

bool site_may_jump_to(const struct process *process, u64 site, u64 page)
{
	const struct image *image = process->image;

	return site / ZONE_ALIGNMENT == page / ZONE_ALIGNMENT && page >= MIB &&
	       (page + page_size() <= image->first_code - STUB_AREAS_MAX * STUB_AREA_SIZE ||
		page >= image->next_code + LIBRARY_ROOM);
}

u64 sites_patched(void)
{
	return images.patched;
}
