#include "monitor/run.h"

void status_start(const struct launch *launch)
{
	(void)launch;
}

void status_stop(void)
{
}
