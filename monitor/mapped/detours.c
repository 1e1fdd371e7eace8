/*
 * The detours of a process, and the patches that lead to them. A task gets to a detour either by a
 * patch or by a fault, and its stream is the same either way. So each variant patches what it can.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "monitor/image/image.h"
#include "monitor/mapped/member.h"

/* A follower's string functions may take other paths than the leader's, and need more detours. */
#define LEADERS_DETOURS_MAX (DETOURS_MAX / 2)
#define KNOWN_SITES_MAX (DETOURS_MAX / 4)

/* One that a process of the crew has used. */
struct known_site {
	struct detour detour;
	u64 function;
};

/* The first place is for the detour that string functions return to. */
static u64 address_of(const struct task *task, const struct detour *detour)
{
	u64 index = (u64)(detour - member_of(task->process)->detours);

	return task->seat.window + WINDOW_DETOURS + (index + 1) * DETOUR_SIZE;
}

static const struct detour *detour_around(const struct task *task, u64 pc)
{
	const struct member *member = member_of(task->process);
	u64 index = (pc - task->seat.window - WINDOW_DETOURS) / DETOUR_SIZE - 1;

	return index < member->detour_count ? &member->detours[index] : NULL;
}

static bool map_code(struct task *task, u64 at, u64 size)
{
	return !is_error(TASK_CALL(task, SYS_mmap, at, size, PROT_READ | PROT_EXEC,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, ~0UL));
}

bool detours_start(struct task *task)
{
	struct member *member = member_of(task->process);
	u64 at = task->seat.window + WINDOW_DETOURS;
	u8 code[DETOUR_SIZE];
	struct writer out = { .start = code, .room = sizeof(code) };

	detour_put_return(&out, task->seat.window);
	member->has_detours =
		member->has_detours || (map_code(task, at, DETOURS_SIZE) &&
					tracee_write_code(&task->tracee, at, code, out.size));
	return member->has_detours;
}

static bool code_is(const struct task *task, u64 at, const u8 *expected, size_t size)
{
	u8 code[INSTRUCTION_SIZE_MAX];

	return task_read(task, code, at, size) && !memcmp(code, expected, size);
}

static void unpatch(struct task *task, struct detour *detour)
{
	/* The program may have unloaded that code. */
	if (detour->patch_size && code_is(task, detour->site, detour->patch, detour->patch_size))
		tracee_write_code(&task->tracee, detour->site, detour->code, detour->patch_size);
	detour->patch_size = 0;
	detour->is_tried = false;
}

void detours_unpatch(struct task *task)
{
	struct member *member = member_of(task->process);

	for (u32 i = 0; member && i < member->detour_count; i++)
		unpatch(task, &member->detours[i]);
}

/*
 * A jump that is longer than its instruction ends in the bytes that follow, as they were when it
 * was chosen. So before those change it is taken away, which may concern the one before it too.
 */
static void unpatch_before(struct task *task, u64 site)
{
	struct member *member = member_of(task->process);
	u64 lowest = site;

	for (u32 i = 0; i < member->detour_count;) {
		struct detour *other = &member->detours[i++];

		if (other->patch_size && other->site < site &&
		    other->site + PATCH_SIZE_MAX > lowest) {
			unpatch(task, other);
			lowest = smaller(lowest, other->site);
			i = 0;
		}
	}
}

static void patch(struct task *task, struct detour *detour)
{
	unpatch_before(task, detour->site);
	detour->is_tried = true;
	if (detour_choose_patch(task, detour, address_of(task, detour)))
		tracee_write_code(&task->tracee, detour->site, detour->patch, detour->patch_size);
}

static struct detour *add_detour(struct task *task, u64 site)
{
	struct space *space = task->process->space;
	u32 count = space->member->detour_count;
	u8 code[DETOUR_SIZE];
	struct writer out = { .start = code, .room = sizeof(code) };

	if (count + 1 == (task->seat.plan->follower ? DETOURS_MAX : LEADERS_DETOURS_MAX))
		return NULL;
	space->member = must(realloc(space->member,
				     sizeof(struct member) + (count + 1) * sizeof(struct detour)));
	struct detour *detour = &space->member->detours[count];

	*detour = (struct detour){ .site = site };
	if (!detour_put(task, detour, &out, address_of(task, detour)) || out.failed ||
	    !tracee_write_code(&task->tracee, address_of(task, detour), code, out.size))
		return NULL;
	space->member->detour_count++;
	return detour;
}

static struct detour *find_detour(const struct task *task, u64 site)
{
	struct member *member = member_of(task->process);

	for (struct detour *detour = member->detours;
	     detour < member->detours + member->detour_count; detour++)
		if (detour->site == site && code_is(task, site, detour->code, detour->length))
			return detour;
	return NULL;
}

static void tell_crew(struct task *task, const struct detour *detour)
{
	struct crew *crew = crew_of(task->process);

	for (u32 i = 0; i < crew->known_site_count; i++)
		if (crew->known_sites[i].detour.site == detour->site)
			return;
	if (crew->known_site_count == KNOWN_SITES_MAX)
		return;
	crew->known_sites = must(reallocarray(crew->known_sites, crew->known_site_count + 1,
					      sizeof(struct known_site)));
	crew->known_sites[crew->known_site_count++] =
		(struct known_site){ *detour, site_function(task, detour->site).start };
}

/* The worker that used the site may have loaded code of its own there. */
static bool has_same_code(const struct task *task, const struct known_site *known)
{
	return code_is(task, known->detour.site, known->detour.code, known->detour.length) &&
	       site_function(task, known->detour.site).start == known->function;
}

static bool is_tried(const struct member *member, u64 site)
{
	for (u32 i = 0; i < member->detour_count; i++)
		if (member->detours[i].site == site && member->detours[i].is_tried)
			return true;
	return false;
}

/* Apache's parent loads its modules anew at each reload, and so leaves detours and pads behind. */
static void start_over_if_full(struct task *task)
{
	struct member *member = member_of(task->process);

	if (member->detour_count < LEADERS_DETOURS_MAX * 3 / 4 &&
	    member->pad_count < PADS_MAX * 3 / 4)
		return;
	detours_unpatch(task);
	member->detour_count = 0;
	while (member->pad_count)
		TASK_CALL(task, SYS_munmap, member->pads[--member->pad_count] & ~(page_size() - 1),
			  page_size());
}

/* False if the task does not have that code. */
static bool patch_known(struct task *task, struct known_site known)
{
	u64 site = known.detour.site;

	if (is_tried(member_of(task->process), site))
		return true;
	struct detour *detour = has_same_code(task, &known)
					? find_detour(task, site) ?: add_detour(task, site)
					: NULL;

	if (detour)
		patch(task, detour);
	return detour;
}

/* Otherwise each new worker would stop hundreds of times, mostly while it holds some lock. */
void detours_prepare_child(struct task *task)
{
	struct crew *crew = crew_of(task->process);

	if (!crew_is_guarded(task->process))
		return;
	start_over_if_full(task);
	/* Another process may change the list whenever this one waits. That only loses a site. */
	for (u32 i = 0; i < crew->known_site_count;) {
		if (patch_known(task, crew->known_sites[i]))
			i++;
		else if (i < crew->known_site_count)
			crew->known_sites[i] = crew->known_sites[--crew->known_site_count];
	}
}

bool detour_enter(struct task *task, bool *is_repeat)
{
	u64 site = registers_pc(&task->tracee.site);
	struct detour *detour = find_detour(task, site) ?: add_detour(task, site);

	if (!detour)
		return false;
	*is_repeat = detour->is_tried;
	if (!detour->is_tried) {
		tell_crew(task, detour);
		tracee_park(&task->tracee);
		patch(task, detour);
	}
	registers_jump(&task->tracee.site, address_of(task, detour));
	return true;
}

enum detour_place detour_leave(struct task *task)
{
	const struct touch *touch = &task->process->group->control->touch;
	const struct detour *detour = detour_around(task, registers_pc(&task->tracee.site));

	if (!detour)
		return DETOUR_ELSEWHERE;
	u64 offset = registers_pc(&task->tracee.site) - address_of(task, detour);

	detour_restore_registers(detour, touch, offset, &task->tracee.site);
	registers_jump(&task->tracee.site, detour->site);
	return offset == detour->ordered_at && touch->shifts[0] | touch->shifts[1] ? DETOUR_ALIASED
										   : DETOUR_PLAIN;
}

bool detour_has_touched(const struct task *task)
{
	u64 pc = registers_pc(&task->tracee.now);
	const struct detour *detour = detour_around(task, pc);

	return detour && pc == address_of(task, detour) + detour->after_at;
}

/* The first of those addresses at which a page of pads that is filled up to there has room. */
static u64 room_in_page(u64 filled, struct range starts, u64 size)
{
	u64 at = larger(filled, starts.start), end = (filled | (page_size() - 1)) + 1;

	return at < starts.end && at + size < end ? at : 0;
}

static u64 *add_page(struct task *task, u64 site, struct range starts, u64 size)
{
	struct member *member = member_of(task->process);
	u64 page = (starts.start + range_size(starts) / 2) & ~(page_size() - 1);

	if (member->pad_count == PADS_MAX || !room_in_page(page, starts, size) ||
	    !site_may_jump_to(task->process, site, page) || !map_code(task, page, page_size()))
		return NULL;
	member->pads[member->pad_count] = page;
	return &member->pads[member->pad_count++];
}

u64 detour_place_pad(struct task *task, u64 site, struct range starts, const struct writer *code)
{
	struct member *member = member_of(task->process);
	u64 *filled = member->pads;

	while (filled < member->pads + member->pad_count &&
	       !room_in_page(*filled, starts, code->size))
		filled++;
	if (filled == member->pads + member->pad_count)
		filled = add_page(task, site, starts, code->size);
	u64 at = filled ? room_in_page(*filled, starts, code->size) : 0;

	if (!at || !tracee_write_code(&task->tracee, at, code->start, code->size))
		return 0;
	*filled = at + code->size;
	return at;
}
