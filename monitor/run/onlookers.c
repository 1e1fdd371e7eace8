/* What the leader's monitor tells a recorder. */
#include "monitor/run/internal.h"
#include "monitor/run/recovery.h"

bool onlookers_start(u32 timeout_ms, struct error *error)
{
	const struct recorder_setup setup = { run.loop, run.log, run.seeds.own.bytes,
					      run.generation, timeout_ms };

	if (!run.recorder || run.recorder->start(&setup, error))
		return true;
	run.recorder = NULL;
	return recovery_does_without(error);
}

void onlookers_report(const json_t *fields, Dmvx__Divergence *divergence, pid_t pid, u32 stream,
		      const struct ledger_item *input)
{
	Dmvx__Report report = DMVX__REPORT__INIT;
	Dmvx__Mark mark = DMVX__MARK__INIT;

	if (!run.recorder)
		return;
	if (input) {
		mark.stream = input->stream;
		MESSAGE_SET(&mark, position, input->position);
		report.input = &mark;
	}
	report.divergence = divergence;
	MESSAGE_SET(&report, pid, pid);
	MESSAGE_SET(&report, stream, stream);
	run.recorder->reported(fields, &report);
}
