/* A process's part in its crew. For this folder alone, like internal.h. */
#pragma once

#include "monitor/mapped/crew.h"
#include "monitor/mapped/internal.h"

#define DETOURS_MAX 2048
#define DETOUR_SIZE (DETOURS_SIZE / DETOURS_MAX)
#define INSTRUCTION_SIZE_MAX 15
#define PATCH_SIZE_MAX 8
#define PADS_MAX 512

/* An instruction of the program's that has touched guarded memory. */
struct detour {
	u64 site;
	u8 length, code[INSTRUCTION_SIZE_MAX];
	u8 patch_size, patch[PATCH_SIZE_MAX]; /* What lies at the site now, if it is patched. */
	bool is_tried;			      /* It has been patched, or could not be. */
	u64 pad;			      /* Where its last patch led. */

	/* For arch/. */
	u16 ordered_at,
		after_at; /* Of its instruction for guarded memory, from the detour's start. */
	u8 pointer_count, pointers[TOUCH_POINTERS];
	bool borrows_pointer; /* The program's own value of that register is put aside. */
};

/* One allocation, which a fork copies. */
struct member {
	struct crew *crew;
	bool is_guarded, offers_turns, has_detours;
	struct density density;
	struct range libc;

	u32 count;
	struct guarded guarded[GUARDED_MAX];
	u8 rights[GUARDED_MAX];

	/* Pages near the program's code, with jumps to the detours. Each is filled up to there. */
	u32 pad_count;
	u64 pads[PADS_MAX];

	u32 detour_count;
	struct detour detours[];
};

struct member *member_of(const struct process *process);

/* Moves the task's process to a new crew, and maps that crew's order. */
bool member_start_crew(struct task *task);
void member_inherit(struct space *child, const struct space *parent);
void member_leave(struct space *space);

bool detours_start(struct task *task);

/* In arch/. */
extern const bool detours_exist;

/* The detour that string functions return to, for the start of the detours' area. */
void detour_put_return(struct writer *out, u64 window);

/* Completes a detour whose site is known, and writes its code for that address. */
bool detour_put(struct task *task, struct detour *detour, struct writer *out, u64 at);
void detour_restore_registers(const struct detour *detour, const struct touch *touch, u64 offset,
			      struct registers *registers);

/* Finds a way from the site to that address, and fills in the patch. */
bool detour_choose_patch(struct task *task, struct detour *detour, u64 target);

/* Writes that code so that it starts at one of those addresses, and says where. Or gives 0. */
u64 detour_place_pad(struct task *task, u64 site, struct range starts, const struct writer *code);
