/* What dmvx status shows of a run across its generations, and the requests that only we can grant.
 */
#include <fcntl.h>
#include <string.h>

#include "keeper/internal.h"
#include "monitor/desk.h"

struct tally tally;

static const char *const summed[] = { "stats", "unprotected_ms" };

static json_t *identity, *earlier; /* The second has the sums of the generations that are over. */
static struct desk desk;
static int desk_fd;
static bool listed; /* A run is listed from when its program first starts. */

/* NOLINTNEXTLINE(misc-no-recursion): as deep as our own monitor's counters are. */
static void add(json_t *total, const char *key, json_t *part)
{
	json_t *sum = json_object_get(total, key), *inner;
	json_int_t first = json_integer_value(sum), second = json_integer_value(part);
	const char *name;

	if (!sum) {
		json_object_set_new(total, key, json_deep_copy(part));
	} else if (json_is_integer(part) && strcmp(key, "version") != 0) {
		json_integer_set(sum, strstr(key, "_max") ? (first > second ? first : second)
							  : first + second);
	} else if (json_is_object(sum)) {
		json_object_foreach (part, name, inner)
			add(sum, name, inner);
	}
}

static void add_sums(json_t *total, const json_t *part)
{
	for (size_t i = 0; i < COUNT_OF(summed); i++)
		if (json_object_get(part, summed[i]))
			add(total, summed[i], json_object_get(part, summed[i]));
}

void tally_absorb(json_t *last_state)
{
	add_sums(earlier, last_state);
	json_decref(last_state);
}

static json_t *state_between_generations(void)
{
	json_t *followers = json_array();

	for (unsigned place = 0; place < keeper.launch->follower_count; place++)
		json_array_append_new(followers,
				      json_pack("{so sb}", "name",
						log_text(keeper.launch->followers[place]), "live",
						false));
	return json_pack("{ss so}", "state", "recovering", "followers", followers);
}

static json_t *describe(const json_t *present)
{
	json_t *state = present ? json_deep_copy(present) : state_between_generations();

	add_sums(state, earlier);
	json_object_update(state, identity);
	json_object_update_new(
		state, json_pack("{so si sI sI sI so}", "pid",
				 present && keeper.main ? json_integer(keeper.main) : json_null(),
				 "generation", keeper.generation, "recoveries", tally.recoveries,
				 "restarts", tally.restarts, "bans_total", tally.bans, "bans",
				 bans_describe()));
	redial_describe(state);
	return state;
}

/* The state is the present generation's, if its monitor has passed the request on. */
json_t *tally_answer(const char *request, const json_t *state)
{
	size_t unban = strlen(STATUS_REQUEST_UNBAN);
	struct error error;

	if (!strncmp(request, STATUS_REQUEST_UNBAN, unban)) {
		if (!bans_lift(request + unban, &error))
			return json_pack("{so}", "error", log_text(error.text));
	} else if (!state && strcmp(request, STATUS_REQUEST_SHOW) != 0) {
		return status_refusal("is being started again; try again once it runs");
	} else if (!strcmp(request, STATUS_REQUEST_RESTART)) {
		redial_request_restart();
	}
	return describe(state);
}

static json_t *answer_alone(const char *request, const struct ucred *asker)
{
	(void)asker;
	return tally_answer(request, NULL);
}

bool tally_start(struct error *error)
{
	desk = (struct desk){ .loop = keeper.loop,
			      .answer = answer_alone,
			      .is_programs = processes_include };
	desk_fd = desk_socket(keeper.id);
	identity = desk_identity(keeper.launch->name, keeper.launch->program);
	earlier = must(json_object());
	return desk_fd >= 0 ||
	       fail(error,
		    "cannot make a socket for dmvx status: %m; allow AF_UNIX in the sandbox");
}

/* Returns a copy of the socket for the monitor, which answers while it lives. */
int tally_hand_over(void)
{
	listed = true;
	desk_close(&desk);
	return fcntl(desk_fd, F_DUPFD_CLOEXEC, 0);
}

void tally_take_over(void)
{
	if (listed)
		desk_open(&desk, desk_fd);
}
