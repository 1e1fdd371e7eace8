#include "monitor/run/sharing.h"

#include "monitor/flow/crews.h"
#include "monitor/flow/touches.h"
#include "monitor/image/arbiter.h"
#include "monitor/mapped/crew.h"
#include "monitor/run/internal.h"

/* It opens ipmon's gates only during a call, and a touch may have to wait. */
#define USES_MODULE "a host uses the kernel arbiter"

void sharing_add_host(const Dmvx__Welcome *welcome)
{
	if (welcome->uses_module)
		crews_rule_out(USES_MODULE);
}

void sharing_start(void)
{
	if (arbiter_is_module())
		crews_rule_out(USES_MODULE);
	/* Other instructions make other touches. */
	if (run.plan->any_builds)
		crews_rule_out("the variants may run different builds");
	if (run.recorded)
		crews_rule_out("the run is recorded, and may be replayed with another build");
	touches_watch_halts(run.loop);
}

/* A vfork's child is in its parent's group only until its exec. */
static bool takes_turns(const struct process *process)
{
	const struct group *group = process->group;

	for (u32 slot = 0; group && !process->borrowed && slot < group->slots_used; slot++) {
		const struct task *other = group->tasks[slot];

		if (other && other->process != process && !other->process->borrowed)
			return true;
	}
	return false;
}

json_t *sharing_json(void)
{
	json_int_t parallel = 0, taking_turns = 0;

	FOR_EACH_PROCESS (process) {
		const struct crew *crew = crew_of(process);

		if (crew && count_read(&crew->members) > 1 && crew_is_guarded(process))
			++*(crew->why_closed ? &taking_turns : &parallel);
		else
			taking_turns += takes_turns(process);
	}
	return json_pack("{sI sI ss?}", "parallel", parallel, "taking_turns", taking_turns,
			 "why_turns", crews_why_turns());
}
