/* dmvx-run: runs a program as the leader of a set of variants. */
#include "cli/metrics/start.h"
#include "cli/run/find.h"
#include "cli/run/run.h"
#include "recorder/recorder.h"
#include "keeper/keeper.h"

int main(int argc, char **argv)
{
	static struct policy policy;
	struct launch launch = { 0 };
	struct run_extras extras;
	struct error error;
	char *program = NULL;
	int status = STATUS_CANNOT_START;

	if (run_parse(argc, argv, &launch, &extras, &policy, &error))
		status = run_find(launch.arguments[0], &program, &error);
	if (!status && extras.metrics &&
	    !metrics_start_for_run(extras.metrics, launch.name, &error))
		status = STATUS_CANNOT_START;
	if (status) {
		complain("%s", error.text);
		return status;
	}
	run_warn(&extras);
	launch.program = program;
	if (launch.record_file)
		launch.recorder = recorder_prepare(launch.record_file, extras.record_limit);
	if (policy_recovers(&policy))
		keeper_run(&launch);
	monitor_lead(&launch);
}
