/*
 * Patches a call site. The instruction before the svc becomes a branch to a stub, which repeats it
 * and enters ipmon. The svc stays as it was. So a branch straight to it merely traps as before,
 * ipmon hands a call over by jumping to it, and no signal frame or backtrace ever shows a stub.
 */
#include "monitor/image/internal.h"

#define REACH (128 * MIB)
#define STACK_POINTER 31

#define SVC 0xd4000001U
#define NOP 0xd503201fU
#define BRANCH 0x14000000U
#define PUSH_X16_X17 0xa9bf47f0U
#define POP_X16_X17 0xa8c147f0U
#define ADDRESS_X17(distance) (0x10000011U | (u32)(distance) << 3)
#define LOAD_X16(distance) (0x58000010U | (u32)(distance) << 3)
#define JUMP_X16 0xd61f0200U

/* ipmon knows the order of the members from "done" on. */
struct stub {
	u32 repeated, push, point, load, jump, padding;
	struct {
		u32 pop, branch;
	} done, handed_over;
	u64 resume, entry;
};

#define DISTANCE(from, to) (offsetof(struct stub, to) - offsetof(struct stub, from))

/* Only what does the same at any address and cannot fault, since a handler would see the stub. */
static bool can_repeat(u32 instruction)
{
	bool with_immediate = (instruction & 0x1c000000) == 0x10000000;
	bool takes_own_address = (instruction & 0x1f000000) == 0x10000000;
	bool with_registers = (instruction & 0x0e000000) == 0x0a000000;
	bool loads = (instruction & 0xbfc00000) == 0xb9400000 || /* ldr, by offset */
		     (instruction & 0x7fc00000) == 0x29400000;	 /* ldp, by offset */

	return (with_immediate && !takes_own_address) || with_registers || instruction == NOP ||
	       (loads && (instruction >> 5 & 31) == STACK_POINTER);
}

static u32 branch(u64 from, u64 to)
{
	return BRANCH | (u32)((to - from) >> 2 & 0x03ffffff);
}

static struct stub build_stub(u64 at, u32 repeated, u64 resume)
{
	return (struct stub){
		.repeated = repeated,
		.push = PUSH_X16_X17,
		.point = ADDRESS_X17(DISTANCE(point, done)),
		.load = LOAD_X16(DISTANCE(load, entry)),
		.jump = JUMP_X16,
		.done = { POP_X16_X17, branch(at + offsetof(struct stub, done.branch), resume) },
		.handed_over = { POP_X16_X17, branch(at + offsetof(struct stub, handed_over.branch),
						     resume - ARCH_CALL_LENGTH) },
		.resume = resume,
		.entry = images.setup.window + CODE_ENTRY,
	};
}

bool patch_site(struct task *task, u64 function, u64 site)
{
	u32 code[2];
	u64 anchor = site - sizeof(code);

	if (anchor < function || !task_read(task, code, anchor, sizeof(code)) || code[1] != SVC ||
	    !can_repeat(code[0]))
		return false;
	u64 at = site_stub_space(task, anchor, REACH, sizeof(struct stub));
	struct stub stub = build_stub(at, code[0], site);

	code[0] = branch(anchor, at);
	return at && tracee_write_code(&task->tracee, at, &stub, sizeof(stub)) &&
	       tracee_write_code(&task->tracee, anchor, code, sizeof(code[0]));
}
