#include "tests/fuzz/link.h"

#include <sys/socket.h>

#include "connector/pump/role.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/invent.h"

#define STREAMS 2

static struct link *far_ends[LINK_PEERS];
static unsigned peer_count;

static void open_stream(u32 id)
{
	struct stream *stream = stream_get(id);
	int buffer = file_of(NULL, 0);

	REQUIRE(!ftruncate(buffer, BUFFER_SIZE) && stream_map(stream, buffer));
	close(buffer);
	pump.role->open(stream);
}

void links_start(bool follower)
{
	static struct connector_counters counters;
	static struct ledger ledger;
	static struct ev_loop *loop;
	struct link *ends[2];
	struct error error;

	loop = loop ?: ev_loop_new(EVBACKEND_POLL | EVFLAG_NOENV);
	pump = (struct pump){ .loop = loop,
			      .role = follower ? &receiver_role : &sender_role,
			      .follower = follower,
			      .counters = &counters,
			      .ledger = &ledger };
	peer_count = follower ? 1 : LINK_PEERS;
	for (unsigned i = 0; i < peer_count; i++) {
		REQUIRE(link_pair(ends, &error));
		far_ends[i] = ends[0];
		peer_init(i, ends[1]);
		peer_start(i, NULL);
	}
	for (u32 id = 0; id < STREAMS; id++)
		open_stream(id);
}

void links_stop(void)
{
	for (unsigned i = 0; i < peer_count; i++) {
		peer_drop(&peers[i], "");
		link_free(far_ends[i]);
	}
	for (u32 id = 0; id < STREAMS; id++)
		if (stream_find(id))
			stream_close(stream_find(id));
	queue_clear(links_reports());
}

static void turn(void)
{
	ev_run(pump.loop, EVRUN_NOWAIT);
	for (unsigned i = 0; i < peer_count; i++)
		peer_pump(&peers[i]);
}

void links_receive(unsigned peer, const u8 *bytes, size_t size)
{
	turn();
	send(link_descriptor(far_ends[peer % peer_count]), bytes, size, MSG_NOSIGNAL);
	turn();
}

void links_disturb(struct reader *in)
{
	u8 step = get_byte(in);
	struct stream *stream = stream_find(step % STREAMS);

	if (!stream || !stream_moves(stream))
		return;
	u64 *cursors[] = { &stream->cursors->head, &stream->cursors->kept_head,
			   &stream->cursors->tail, &stream->cursors->kept_tail };

	*cursors[step / 2 % 4] += invent_number(in);
	stream->cursors->waiting = step / 8 % 2;
	switch (step / 16 % 4) {
	case 0:
		pump.role->flush(stream);
		break;
	case 1:
		pump.role->close(stream);
		stream_close(stream);
		break;
	case 2:
		peer_drop(&peers[peer_count - 1], "was dropped");
		break;
	default:
		pump.role->poll(stream);
	}
	turn();
}

struct queue *links_reports(void)
{
	return &pump.channel.out;
}
