/* The call in hand: its entry, and the memory that lasts until it ends. */
#include <stdlib.h>

#include "monitor/tasks/internal.h"

#define ENTRY_ROOM_FIRST (8 * KIB)
#define ENTRY_ROOM_MAX (64 * MIB)

struct allocation {
	void *memory;
	struct allocation *next;
};

void *task_keep(struct task *task, void *allocation)
{
	struct allocation *entry = must(malloc(sizeof(*entry)));

	*entry = (struct allocation){ must(allocation), task->in_hand.allocations };
	task->in_hand.allocations = entry;
	return allocation;
}

static void *allocate_for_call(void *task, size_t size)
{
	return task_keep(task, malloc(size + 1));
}

static void free_with_call(void *task, void *memory)
{
	(void)task, (void)memory;
}

void *task_unpack(struct task *task, const ProtobufCMessageDescriptor *type, const u8 *bytes,
		  size_t size)
{
	ProtobufCAllocator allocator = { allocate_for_call, free_with_call, task };

	return protobuf_c_message_unpack(type, &allocator, size, bytes);
}

void *task_new_message(struct task *task, const ProtobufCMessageDescriptor *type)
{
	void *message = task_keep(task, malloc(type->sizeof_message));

	protobuf_c_message_init(type, message);
	return message;
}

void task_encode_call(struct task *task)
{
	size_t room = ENTRY_ROOM_FIRST;

	while (!entry_encode(&task->call, task_keep(task, malloc(room)), room) &&
	       room < ENTRY_ROOM_MAX)
		room *= 4;
}

void task_end_call(struct task *task)
{
	stage_release(task);
	fetch_forget(&task->tracee.fetched);
	while (task->in_hand.allocations) {
		struct allocation *entry = task->in_hand.allocations;

		task->in_hand.allocations = entry->next;
		free(entry->memory);
		free(entry);
	}
	task->call.entry = (struct writer){ 0 };
	task->in_hand.mapped = (struct mapped){ 0 };
	task->in_hand.values_size = 0;
}
