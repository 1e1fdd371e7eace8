#include "connector/pump/probe.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <stddef.h>

#include "connector/link/traffic.h"
#include "connector/pump/role.h"

/* Together they outlast the longest that Linux delays an acknowledgement, which is 0.2 s. */
#define TICK_SECONDS 0.05
#define SILENT_TICKS 5
#define SILENT "could not be reached for 0.25 s"

static struct probe {
	ev_timer timer;
	struct peer *peer;
	u32 segments; /* That had come by the last tick. */
	bool was_owed;
	unsigned silent_ticks;
} probes[FOLLOWERS_MAX];

/* False for a link over RDMA, and on a kernel that says too little. */
static bool ask_kernel(const struct link *link, struct tcp_info *info)
{
	socklen_t size = sizeof(*info);

	return link && link_is_socket(link) &&
	       !getsockopt(link_descriptor(link), IPPROTO_TCP, TCP_INFO, info, &size) &&
	       size >= offsetof(struct tcp_info, tcpi_snd_wnd) + sizeof(info->tcpi_snd_wnd);
}

/*
 * Bytes stay unsent if this host's own device has lost its carrier. They also do if the follower
 * reads nothing until its window is full, and then its kernel has every right to be quiet.
 */
static bool is_owed_answer(const struct tcp_info *info)
{
	return info->tcpi_snd_wnd >= info->tcpi_snd_mss &&
	       (info->tcpi_unacked || info->tcpi_notsent_bytes);
}

static void listen_for_answer(struct probe *probe)
{
	struct tcp_info info = { 0 };
	bool is_owed = ask_kernel(probe->peer->link, &info) && is_owed_answer(&info);
	bool is_silent = probe->was_owed && is_owed && info.tcpi_segs_in == probe->segments;

	probe->was_owed = is_owed;
	probe->segments = info.tcpi_segs_in;
	probe->silent_ticks = is_silent ? probe->silent_ticks + 1 : 0;
	if (probe->silent_ticks == SILENT_TICKS)
		peer_fell_silent(probe->peer, SILENT);
}

static void on_tick(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct probe *probe = (struct probe *)timer;

	(void)events;
	if (!probe->peer->present || pump.ending) {
		ev_timer_stop(loop, timer);
		return;
	}
	ev_timer_again(loop, timer); /* Ticks that were slept through are not made up. */
	if (!pump.follower)
		listen_for_answer(probe);
	if (!peer_is_doubted(probe->peer))
		peer_say_alive(probe->peer);
}

void probe_start(struct peer *peer)
{
	struct probe *probe = &probes[peer->index];

	*probe = (struct probe){ .peer = peer };
	ev_timer_init(&probe->timer, on_tick, 0, TICK_SECONDS);
	ev_timer_again(pump.loop, &probe->timer);
}
