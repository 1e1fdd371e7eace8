/* A follower's task asks the leader's monitor something, and waits for the reply. */
#include <stdlib.h>

#include "monitor/flow/internal.h"

const Dmvx__Control *ask_leader(struct task *task, const Dmvx__Control *question,
				Dmvx__Control__BodyCase reply)
{
	struct group *group = task->process->group;

	peers_send(question);
	for (group->asker = task; group->asker == task;)
		fiber_wait();
	const Dmvx__Control *answer = task->in_hand.answer;

	return answer && answer->body_case == reply ? answer : NULL;
}

/* The message is copied, since it is freed before the task's fiber runs. */
void ask_answered(u32 stream, const Dmvx__Control *message)
{
	struct group *group = group_find(stream);
	struct task *task = group ? group->asker : NULL;

	if (!task)
		return;
	u8 *packed = task_keep(task, malloc(dmvx__control__get_packed_size(message)));

	task->in_hand.answer = task_unpack(task, &dmvx__control__descriptor, packed,
					   dmvx__control__pack(message, packed));
	group->asker = NULL;
	fiber_wake(task->tracee.fiber);
}
