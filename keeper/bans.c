/* Which clients are shut out, and until when. */
#include <string.h>

#include "keeper/internal.h"

/* So that a listener which the program has opened since is covered too. */
#define ENFORCE_AGAIN_MS 5000

/* In the order of their ends, since all are equally long. */
static struct ban {
	struct prefix client;
	u64 until_ms;
} bans[BANS_MAX];

static size_t count;

static void lift(size_t index)
{
	memmove(&bans[index], &bans[index + 1], (--count - index) * sizeof(*bans));
}

static bool lift_within(const struct prefix *prefix)
{
	size_t before = count;

	for (size_t i = count; i--;)
		if (prefix_holds(prefix, &bans[i].client.address))
			lift(i);
	return count < before;
}

static void enforce_on(struct server_socket *listener, pid_t holder)
{
	const struct prefix *banned[BANS_MAX];

	(void)holder;
	for (size_t i = 0; i < count; i++)
		banned[i] = &bans[i].client;
	if (socket_option(listener->fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP &&
	    !ban_filter_apply(listener->fd, banned, count))
		log_notice(keeper.log, "bans do not hold on a listener: it has a socket filter of "
				       "its own, or the kernel refuses one; use fail2ban instead");
}

void bans_enforce(void)
{
	static ev_timer timer;

	while (count && !ms_until(bans->until_ms))
		lift(0);
	if (!tally.bans)
		return;
	listeners_each(enforce_on);
	shelf_each(enforce_on);
	if (count)
		keeper_after(&timer,
			     (double)smaller((u64)ms_until(bans->until_ms), ENFORCE_AGAIN_MS) /
				     1000,
			     bans_enforce);
}

static void log_ban(const struct alarm *alarm, const struct prefix *client)
{
	char text[PREFIX_TEXT_SIZE];
	const char *address = prefix_text(client, text);
	AUTO_FREE char *summary = text_format("banned %s; dmvx unban lifts that", address);

	log_alarm(keeper.log, "banned",
		  json_pack("{so ss sI ss}", "id", log_text(alarm->id), "address", address,
			    "for_ms", (json_int_t)keeper.policy->ban_ms, "summary", summary),
		  -1);
}

/* Any other client's address may be forged, and banning it would hit the innocent. */
static bool find_tcp_client(const struct alarm *alarm, struct prefix *client)
{
	const char *start = alarm->client + (*alarm->client == '['), *port = strrchr(start, ':');

	if (strcmp(alarm->transport, "tcp") != 0 || !port)
		return false;
	AUTO_FREE char *address =
		must(strndup(start, smaller(strcspn(start, "]%"), (size_t)(port - start))));

	return prefix_parse(address, client, &(struct error){ 0 });
}

void bans_add(const struct alarm *alarm)
{
	struct prefix client;

	if (!keeper.policy->ban_ms || !find_tcp_client(alarm, &client) ||
	    prefix_is_loopback(&client) ||
	    prefixes_hold(&keeper.policy->never_ban, &client.address))
		return;
	lift_within(&client);
	if (count == BANS_MAX)
		lift(0);
	bans[count++] = (struct ban){ client, now_ms() + keeper.policy->ban_ms };
	tally.bans++;
	bans_enforce();
	log_ban(alarm, &client);
}

/* An empty address lifts all. */
bool bans_lift(const char *address, struct error *error)
{
	struct prefix prefix = { .bits = 0 };

	if (*address && !prefix_parse(address, &prefix, error))
		return false;
	if (!lift_within(&prefix) && *address)
		return fail(error, "has not banned %s; dmvx status lists its bans", address);
	bans_enforce();
	log_event(keeper.log, "notice",
		  json_pack("{so}", "message",
			    json_sprintf("dmvx unban lifts the ban on %s",
					 *address ? address : "every client")));
	return true;
}

json_t *bans_describe(void)
{
	json_t *list = must(json_array());
	char text[PREFIX_TEXT_SIZE];

	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, json_pack("{ss si}", "address",
						      prefix_text(&bans[i].client, text), "left_ms",
						      ms_until(bans[i].until_ms)));
	return list;
}
