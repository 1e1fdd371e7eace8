/*
 * The jump from a site to its detour. Only the site's own instruction is overwritten, so whatever
 * branches to the next one still finds it. If that leaves fewer than the five bytes of a jump, the
 * high bytes of the distance are the ones that follow, and a *pad* is put wherever those lead.
 * Prefixes that do nothing shift the jump, and so give other places to try.
 */
#include "monitor/mapped/member.h"

#define JUMP 0xe9
#define JUMP_SIZE 5
#define IDLE_PREFIX 0x48
#define PAD_SIZE 14

/* A long instruction's pad goes about 1 GiB below it, or else as far above. */
static const u8 high_bytes[] = { 0xc0, 0x40 };

/* "code" is what lies at the site. The distance's lowest bytes, so many, can be chosen freely. */
static bool try_jump(struct task *task, struct detour *detour, const struct writer *pad,
		     const u8 *code, unsigned prefixes, unsigned free_bytes)
{
	u64 from = detour->site + prefixes + JUMP_SIZE, span = 1UL << (8 * free_bytes);
	s32 distance;

	memcpy(&distance, code + prefixes + 1, sizeof(distance));
	u64 first = from + (u64)(s64)(distance & (s32) ~(span - 1));
	struct range starts = { first, first + span };
	u64 at = range_holds(starts, detour->pad)
			 ? detour->pad
			 : detour_place_pad(task, detour->site, starts, pad);

	if (!at)
		return false;
	distance = (s32)(at - from);
	memset(detour->patch, IDLE_PREFIX, prefixes);
	detour->patch[prefixes] = JUMP;
	memcpy(detour->patch + prefixes + 1, &distance, sizeof(distance));
	detour->patch_size = (u8)smaller(detour->length, JUMP_SIZE);
	detour->pad = at;
	return true;
}

bool detour_choose_patch(struct task *task, struct detour *detour, u64 target)
{
	u8 code[PATCH_SIZE_MAX], pad_code[PAD_SIZE];
	struct writer pad = { .start = pad_code, .room = sizeof(pad_code) };

	put_bytes(&pad, "\xff\x25\0\0\0\0", 6); /* jmp *0(%rip) */
	put_bytes(&pad, &target, sizeof(target));
	if (!task_read(task, code, detour->site, sizeof(code)))
		return false;
	for (size_t i = 0; detour->length >= JUMP_SIZE && i < COUNT_OF(high_bytes); i++) {
		code[JUMP_SIZE - 1] = high_bytes[i];
		if (try_jump(task, detour, &pad, code, 0, sizeof(s32) - 1))
			return true;
	}
	for (unsigned i = 0; detour->length < JUMP_SIZE && i < detour->length; i++)
		if (try_jump(task, detour, &pad, code, i, detour->length - 1 - i))
			return true;
	return false;
}
