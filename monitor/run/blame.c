/*
 * Nothing says which input made a program go wrong. But a server works on a request from when it
 * reads it until it answers or waits for more. So a client is named if just one fits that picture.
 * A request is "open" until something is sent to its client, or its connection is closed.
 */
#include "monitor/run/blame.h"

#include <search.h>

#include "base/cleanup.h"
#include "monitor/run/internal.h"
#include "report/client.h"

#define INPUTS_OF_ALL 8
#define INPUTS_OF_CULPRIT 4

#define INPUT_EXCERPT 512
#define INPUT_FULL (64 * KIB)

#define ROLE(name) DMVX__SIGHTING__ROLE__##name

/* A walk into the past, which knows whose requests were answered after where it stands. */
struct blame_search {
	struct retrace retrace;
	void *answered;
	u64 datagrams_sent;
	bool open; /* Of the last input that it passed. */
};

void blame_start(void)
{
	static const u32 kept[] = { [LOG_DATA_NONE] = 0,
				    [LOG_DATA_EXCERPT] = INPUT_EXCERPT,
				    [LOG_DATA_FULL] = INPUT_FULL };
	struct ledger *ledger = connector_ledger(peers_connector());

	if (ledger)
		ledger->input_max = kept[run.policy->log_data];
}

static int compare_clients(const void *first, const void *second)
{
	u64 a = ((const struct ledger_item *)first)->client;
	u64 b = ((const struct ledger_item *)second)->client;

	return (a > b) - (a < b);
}

static const struct ledger_item *search_next(struct blame_search *search)
{
	const struct ledger_item *item = retrace_next(&search->retrace);
	bool is_datagram = item && item->role == ROLE(DATAGRAMS);

	if (item && item->kind == ITEM_INPUT && is_datagram) {
		/* The ledger does not know where a datagram went, so each answers the nearest. */
		search->open = !search->datagrams_sent;
		search->datagrams_sent -= !search->open;
	} else if (item && item->kind == ITEM_INPUT) {
		search->open = !tfind(item, &search->answered, compare_clients);
	} else if (item && (item->kind == ITEM_OUTPUT || item->kind == ITEM_CLOSE)) {
		search->datagrams_sent += is_datagram && item->kind == ITEM_OUTPUT;
		must(tsearch(item, &search->answered, compare_clients));
	}
	return item;
}

static void keep_item(void *item)
{
	(void)item;
}

static void search_end(struct blame_search *search)
{
	tdestroy(search->answered, keep_item);
}

#define AUTO_SEARCH __attribute__((cleanup(search_end)))

static bool is_own(const struct blame_search *search, const struct ledger_item *item)
{
	return item->task == search->retrace.place.task;
}

static bool is_wait(const struct ledger_item *item)
{
	return item->kind == ITEM_WAIT || item->kind == ITEM_ACCEPT;
}

static bool is_rival(const struct blame_search *search, const struct ledger_item *item,
		     const struct ledger_item *suspect)
{
	return item->kind == ITEM_INPUT && search->open && item->client != suspect->client;
}

/* The last input or wait of the task itself. The search is left there. */
static const struct ledger_item *last_cue(struct blame_search *search)
{
	const struct ledger_item *item;

	while ((item = search_next(search)))
		if (is_own(search, item) && (item->kind == ITEM_INPUT || is_wait(item)))
			break;
	return item;
}

/*
 * A server may read several requests before it works on the first, so no other that it has read
 * since it last waited may be open. If the suspect has its answer, no older one may be either.
 */
static bool has_no_rival(struct blame_search *search, const struct ledger_item *suspect)
{
	bool was_open = search->open;

	for (const struct ledger_item *item; (item = search_next(search));) {
		if (!is_own(search, item))
			continue;
		if (is_rival(search, item, suspect))
			return false;
		if (is_wait(item) && (was_open || suspect->role == ROLE(DATAGRAMS)))
			break;
	}
	return true;
}

/* For a task that was handed its work: the latest request of any task, if no other is open. */
static const struct ledger_item *only_open_request(const struct history *history,
						   struct task_place place)
{
	AUTO_SEARCH struct blame_search search = { .retrace = retrace_from(history, place) };
	const struct ledger_item *item, *suspect = NULL;

	while ((item = search_next(&search)) && item->stream == place.stream) {
		if (suspect ? is_rival(&search, item, suspect)
			    : item->kind == ITEM_INPUT && !search.open)
			return NULL;
		if (!suspect && item->kind == ITEM_INPUT)
			suspect = item;
	}
	return suspect;
}

/* The request that the task was working on. */
static const struct ledger_item *request_in_hand(const struct history *history,
						 struct task_place place)
{
	AUTO_SEARCH struct blame_search search = { .retrace = retrace_from(history, place) };
	const struct ledger_item *cue = last_cue(&search);

	if (cue && cue->kind == ITEM_INPUT)
		return has_no_rival(&search, cue) ? cue : NULL;
	return only_open_request(history, place);
}

static const struct ledger_item *output_at(const struct history *history, struct task_place place)
{
	place.position++;
	struct retrace retrace = retrace_from(history, place);
	const struct ledger_item *item = retrace_next(&retrace);

	return item && item->kind == ITEM_OUTPUT && item->stream == place.stream &&
			       item->position == place.position - 1 && item->client
		       ? item
		       : NULL;
}

/* One client can make a server send to another, so the receiver must have asked for it. */
static const struct ledger_item *request_behind(const struct history *history,
						struct task_place place,
						const struct ledger_item *output)
{
	AUTO_SEARCH struct blame_search search = { .retrace = retrace_from(history, place) };
	struct retrace retrace = search.retrace;
	const struct ledger_item *item;

	while ((item = retrace_next(&retrace)) && item->client != output->client)
		;
	if (item && item->kind == ITEM_INPUT)
		return item;
	/* It is a greeting, or a later part of an answer. */
	item = last_cue(&search);
	if (!item || item->kind != ITEM_ACCEPT)
		item = request_in_hand(history, place);
	return item && item->client == output->client ? item : NULL;
}

static json_t *input_fields(const struct history *history, const struct ledger_item *item)
{
	AUTO_FREE u8 *bytes = history_bytes(history, item);
	json_t *fields = must(json_object());

	if (bytes)
		client_set(fields, bytes, item->name_size);
	json_object_set_new(fields, "size", json_integer(item->size));
	if (bytes && run.policy->log_data != LOG_DATA_NONE)
		client_set_input(fields, bytes + item->name_size, item->kept);
	return fields;
}

/* Oldest first. Others' inputs must not crowd out the culprit's. */
static json_t *last_inputs(const struct history *history, struct task_place place,
			   const struct ledger_item *culprit)
{
	struct retrace retrace = retrace_from(history, place);
	json_t *inputs = must(json_array());
	unsigned culprits = 0;

	for (const struct ledger_item *item; (item = retrace_next(&retrace));) {
		if (item->kind != ITEM_INPUT || (!item->size && item->role != ROLE(DATAGRAMS)))
			continue;
		if ((culprit && item->client == culprit->client &&
		     culprits++ < INPUTS_OF_CULPRIT) ||
		    json_array_size(inputs) < INPUTS_OF_ALL)
			json_array_insert_new(inputs, 0, input_fields(history, item));
	}
	return inputs;
}

static const struct ledger_item *last_input(const struct history *history, struct task_place place)
{
	struct retrace retrace = retrace_from(history, place);
	const struct ledger_item *item;

	while ((item = retrace_next(&retrace)) && !(item->kind == ITEM_INPUT && item->size))
		;
	return item;
}

const struct ledger_item *blame_client(json_t *fields, const struct history *history,
				       struct task_place place, bool in_output)
{
	const struct ledger_item *output = in_output ? output_at(history, place) : NULL;
	const struct ledger_item *culprit =
		output ? request_behind(history, place, output) : request_in_hand(history, place);
	AUTO_FREE u8 *name = culprit ? history_bytes(history, culprit) : NULL;

	if (name && client_set(fields, name, culprit->name_size))
		client_set_transport(fields, name, culprit->role == ROLE(DATAGRAMS));
	json_object_set_new(fields, "inputs", last_inputs(history, place, culprit));
	return culprit ?: last_input(history, place);
}

/* The number of the task's table of descriptors, or 0 if no item tells. */
static u32 table_at(const struct history *history, struct task_place place)
{
	place.position++;
	struct retrace retrace = retrace_from(history, place);
	const struct ledger_item *item;

	while ((item = retrace_next(&retrace)) && item->stream == place.stream &&
	       retrace.place.task == place.task)
		if (item->task == place.task)
			return item->table;
	return 0;
}

static char *describe_closed(const struct history *history, const struct ledger_item *item)
{
	AUTO_FREE u8 *name = history_bytes(history, item);

	if (!name || !item->name_size)
		return NULL;
	if (item->role == ROLE(FILE))
		return must(strndup((char *)name, item->name_size));
	AUTO_FREE char *peer = address_text(name, item->name_size);

	return peer ? text_format("socket (closed since), peer %s", peer) : NULL;
}

char *blame_descriptor(const struct history *history, struct task_place place, int fd,
		       char *present)
{
	u32 table = table_at(history, place);
	/* Without that, a close may have been overwritten in the ledger. */
	bool reaches_back = history->ledger && !history->first;

	for (u64 number = history->first; number < history->end; number++) {
		const struct ledger_item *item = history_item(history, number);
		bool is_own = item->task == place.task || item->table == table;

		if (item->stream != place.stream)
			continue;
		reaches_back |= item->position <= place.position;
		if (item->position >= place.position && item->kind == ITEM_CLOSE &&
		    (item->descriptor == fd || item->descriptor == ANY_DESCRIPTOR) &&
		    (is_own || !table)) {
			free(present);
			return reaches_back && is_own ? describe_closed(history, item) : NULL;
		}
	}
	if (!reaches_back)
		free(present);
	return reaches_back ? present : NULL;
}
