#include "monitor/flow/departures.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "engine/arguments.h"
#include "monitor/calls/mirror.h"
#include "monitor/flow/internal.h"
#include "monitor/flow/overlays.h"
#include "monitor/tasks/board.h"

/* As it lies in the annex. The bytes that may still be read are from place.position up to "end". */
struct departure {
	u64 duct, end;
	struct place place;
};

static u16 duct_at(const struct task *task, u64 fd)
{
	AUTO_FREE char *link = text_format("/proc/%d/fd/%d", task->tracee.tid, (int)fd);
	struct stat status;

	return stat(link, &status) ? 0 : channels_find(task, fd, &status);
}

static void find_spoilt(struct task *task, struct duct_list *ducts)
{
	struct call *call = &task->call;

	if (!channel_is_spoilt_by(call, DUCT_STREAM) && !channel_is_spoilt_by(call, DUCT_FILE))
		return;
	for (unsigned i = 0; i < CALL_ARGS; i++) {
		if (call->row->args[i].kind != ARG_FD)
			continue;
		/* Classifying them lets ipmon carry the next such call. */
		u16 duct = !i && call_needs_file(call) ? call->file.duct
						       : descriptor_duct(task, argument(call, i));

		if (duct && channel_is_spoilt_by(call, channels_kind(duct)))
			channels_gather(ducts, duct);
	}
}

static void note_passed(struct task *task, struct duct_list *ducts, u16 duct)
{
	u16 carrier = duct_at(task, argument(&task->call, 0));

	if (carrier)
		channels_note_carried(carrier, duct);
	else
		channels_gather(ducts, duct);
}

static void find_passed_in(struct task *task, struct duct_list *ducts, const struct msghdr *message)
{
	u64 from = (u64)message->msg_control;
	u64 size = smaller(message->msg_controllen, CONTROL_BYTES_MAX);
	struct cmsghdr header;
	u16 duct;
	s32 fd;

	for (u64 at = 0; at + sizeof(header) <= size; at += CMSG_ALIGN(header.cmsg_len)) {
		if (!task_read(task, &header, from + at, sizeof(header)) ||
		    header.cmsg_len < sizeof(header) || header.cmsg_len > size - at)
			return;
		if (header.cmsg_level != SOL_SOCKET || header.cmsg_type != SCM_RIGHTS)
			continue;
		for (u64 done = sizeof(header); done < header.cmsg_len; done += sizeof(fd))
			if (task_read(task, &fd, from + at + done, sizeof(fd)) &&
			    (duct = duct_at(task, (u64)fd)))
				note_passed(task, ducts, duct);
	}
}

static void find_passed(struct task *task, struct duct_list *ducts)
{
	struct call *call = &task->call;
	struct msghdr message;

	for (u64 i = 0; i < argument_messages(call, &call->row->args[1]) &&
			argument_message(call, argument(call, 1), i, &message);
	     i++)
		find_passed_in(task, ducts, &message);
}

static void find_exposed_files(struct task *task, struct duct_list *ducts)
{
	const struct call *call = &task->call;
	struct stat lost[2];
	u16 duct;

	/* A mapping gives every variant the leader's bytes. */
	if (call->row->hook == HOOK_MMAP && !(argument(call, 3) & MAP_ANONYMOUS) &&
	    (duct = duct_at(task, argument(call, 4))))
		channels_gather(ducts, duct);
	for (unsigned count = mirror_find_lost(task, lost); count--;)
		if ((duct = channels_find_file(&lost[count])))
			channels_gather(ducts, duct);
}

bool departures_announce(struct task *task)
{
	struct duct_list ducts = { 0 };

	/* What it has carried departs with a channel, so that comes first. */
	if (task->call.passes_rights && channels_exist())
		find_passed(task, &ducts);
	find_spoilt(task, &ducts);
	if (task->seat.plan->has_mirror)
		find_exposed_files(task, &ducts);
	if (!ducts.count)
		return false;
	departures_agree(task, &ducts);
	return true;
}

/* A write that is under way may have been taken in part, and so has no end yet. */
static struct departure describe(u16 number)
{
	const struct leaders_duct *duct = &board_get()[number].leaders;
	struct departure departure = { .duct = number, .end = UINT64_MAX };

	departure.place = (struct place){ .born = duct->born, .kind = channels_kind(number) };
	if (departure.place.kind != DUCT_FILE)
		departure.place.position = load_acquire(&duct->reading.position);
	departure.place.after = load_acquire(&duct->begun);
	if (departure.place.kind != DUCT_FILE && load_acquire(&duct->writing.lock) % 2 == 0)
		departure.end = load_acquire(&duct->writing.position);
	if (departure.place.after != load_acquire(&duct->begun))
		departure.end = UINT64_MAX;
	return departure;
}

static void announce(struct task *task, const struct duct_list *ducts)
{
	AUTO_FREE struct departure *each = must(calloc(ducts->count, sizeof(*each)));
	Dmvx__Annex annex = DMVX__ANNEX__INIT;

	for (size_t i = 0; i < ducts->count; i++)
		each[i] = describe(ducts->each[i].number);
	annex.has_departures = true;
	annex.departures = (ProtobufCBinaryData){ ducts->count * sizeof(*each), (u8 *)each };
	aside_agree(task, ROW_departure, &annex);
}

/*
 * Until the followers have agreed, other tasks go on reading their own bytes. One may also send
 * another channel through a departing one meanwhile, and then that must depart in its turn.
 */
void departures_agree(struct task *task, struct duct_list *ducts)
{
	while (ducts->count) {
		announce(task, ducts);
		struct duct_list carried = channels_depart(ducts);

		free(ducts->each);
		*ducts = carried;
	}
}

/* The report names the program's own call, at which the task stands, and not the aside. */
static void raise_unread(struct task *task)
{
	u64 registers[CALL_ARGS];

	registers_arguments(&task->tracee.site, registers);
	call_begin(&task->call, &task->seat, registers_number(&task->tracee.site), registers);
	task_encode_call(task);
	task_diverge(task, DMVX__DIVERGENCE__KIND__DATA,
		     "bytes that differ between the variants could leave the run through one of "
		     "its own pipes, socket pairs or mirrored files");
}

bool departures_follow(struct task *task, const struct received *record)
{
	const ProtobufCBinaryData *bytes = &record->annex->departures;
	struct departure departure;

	for (size_t at = 0; at + sizeof(departure) <= bytes->len; at += sizeof(departure)) {
		memcpy(&departure, bytes->data + at, sizeof(departure));
		if (departure.duct >= DUCTS_MAX)
			return false;
		if (!overlays_await(task, (u16)departure.duct, &departure.place))
			return true;
		if (!overlays_depart((u16)departure.duct, &departure.place, departure.end)) {
			raise_unread(task);
			return true;
		}
	}
	agreement_answer(task, record);
	return true;
}
