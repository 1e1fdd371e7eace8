#include "monitor/run/rejoin.h"

#include "monitor/run/internal.h"

static void on_relinked(unsigned peer)
{
	log_notice(run.log, "the link to follower %s failed, and a new one over TCP took its place",
		   peers_name(peer));
}

void rejoin_start(void)
{
	connector_allow_resuming(peers_connector(), on_relinked);
}
