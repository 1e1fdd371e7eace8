#include <string.h>

#include "monitor/peers/internal.h"

struct peer_list peer_list;

void peers_start(struct connector *connector, struct link *const links[], unsigned count)
{
	peer_list = (struct peer_list){ connector, .count = count, .live = (1U << count) - 1 };
	for (unsigned peer = 0; peer < count; peer++)
		peer_list.names[peer] = must(strdup(link_name(links[peer])));
}

void peers_overhear(void (*overhear)(unsigned peer, const Dmvx__Control *message))
{
	peer_list.overhear = overhear;
}

struct connector *peers_connector(void)
{
	return peer_list.connector;
}

unsigned peers_count(void)
{
	return peer_list.count;
}

const char *peers_name(unsigned peer)
{
	return peer_list.names[peer];
}

unsigned peers_live(void)
{
	return peer_list.live;
}

void peers_drop(unsigned peer)
{
	peer_list.live &= ~(1U << peer);
	peer_list.late &= ~(1U << peer);
	connector_drop(peer_list.connector, peer);
}

void peers_fall_behind(unsigned peer)
{
	peer_list.live &= ~(1U << peer);
	peer_list.late |= 1U << peer;
	peer_list.ever_late |= 1U << peer;
}

void peers_join(unsigned peer)
{
	peer_list.live |= 1U << peer;
}

void peers_caught_up(unsigned peer)
{
	peer_list.late &= ~(1U << peer);
}

unsigned peers_behind(void)
{
	return peer_list.late & ~peer_list.live;
}

unsigned peers_late(void)
{
	return peer_list.late;
}

unsigned peers_ever_late(void)
{
	return peer_list.ever_late;
}

unsigned peers_heard(void)
{
	return peer_list.live | peer_list.late;
}

void peers_send_to(unsigned peer, const Dmvx__Control *message)
{
	if (peer_list.overhear)
		peer_list.overhear(peer, message);
	if (peers_heard() & 1U << peer)
		connector_send(peer_list.connector, peer, message);
}

void peers_send(const Dmvx__Control *message)
{
	for (unsigned peer = 0; peer < peer_list.count; peer++)
		if (peer_list.live & 1U << peer)
			peers_send_to(peer, message);
}

void peers_send_mark(Dmvx__Control__BodyCase body, Dmvx__Mark mark)
{
	Dmvx__Control message = DMVX__CONTROL__INIT;

	mark.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&dmvx__mark__descriptor);
	message.body_case = body;
	message.attention = &mark; /* The marks share their place in the union. */
	peers_send(&message);
}
