/* Finds the monitors in this network namespace, and asks them. */
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/escape.h"
#include "cli/log/reader.h"
#include "cli/status/status.h"
#include "monitor/status.h"

#define SOCKETS "/proc/net/unix"
#define PATIENCE_SECONDS 10
#define TRIES 3
#define ID_LENGTH 16

/* The reply's size, or minus an errno. ECONNREFUSED means that there is no such run. */
static ssize_t exchange(uid_t owner, const char *id, const char *request, char *reply)
{
	static const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	socklen_t size = status_address(&address, owner, id);
	struct ucred peer;

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
	    connect(fd, (struct sockaddr *)&address, size) || !status_peer(fd, &peer))
		return -errno;
	if (peer.uid != owner) /* Anyone can take any name. */
		return -ECONNREFUSED;
	if (send(fd, request, strlen(request), MSG_NOSIGNAL) < 0)
		return -errno;
	ssize_t got = recv(fd, reply, STATUS_REPLY_MAX, 0);

	return got > 0 ? got : got ? -errno : -ECONNRESET;
}

static bool is_state(const json_t *reply, struct error *error)
{
	AUTO_FREE char *refusal = field_text(reply, "error");

	if (*refusal)
		return fail(error, "%s", refusal);
	return json_integer_value(json_object_get(reply, "version")) == STATUS_VERSION ||
	       fail(error, "gave an answer that dmvx " DMVX_VERSION " cannot read");
}

/* True with no state if the run has ended. */
static bool ask(uid_t owner, const char *id, const char *request, json_t **state)
{
	AUTO_FREE char *reply = must(malloc(STATUS_REPLY_MAX));
	ssize_t size = -ECONNRESET;
	struct error error;

	/* A monitor hangs up when it ends, and when it has too many clients. */
	for (int i = 0; i < TRIES && (size == -ECONNRESET || size == -EPIPE); i++)
		size = exchange(owner, id, request, reply);
	*state = size > 0 ? json_loadb(reply, (size_t)size, 0, NULL) : NULL;
	if (size == -ECONNREFUSED || (size > 0 && is_state(*state, &error)))
		return true;
	if (size == -EAGAIN)
		fail(&error, "gave no answer in %d s; is its monitor stopped?", PATIENCE_SECONDS);
	else if (size < 0)
		fail(&error, "cannot be asked: %s", strerror((int)-size));
	complain("run %s of uid %u %s", id, owner, error.text);
	json_decref(*state);
	return false;
}

/* Adds the line's run to the owners by id, if it has one that the caller may see. */
static void note_socket(json_t *owners, char *line)
{
	const char *name = strstr(line, " @" STATUS_PREFIX);
	char *rest;

	if (!name)
		return;
	unsigned long owner = strtoul(name + strlen(" @" STATUS_PREFIX), &rest, 10);

	if (*rest++ != '/' || strspn(rest, "0123456789abcdef") != ID_LENGTH ||
	    owner != (uid_t)owner || (geteuid() && owner != geteuid()))
		return;
	/* With the uid, so that another user's socket cannot displace the real one. */
	AUTO_FREE char *key = text_format("%.*s/%lu", ID_LENGTH, rest, owner);

	json_object_set_new(owners, key, json_integer((json_int_t)owner));
}

/* Each is listed again for every connection, which is why they go through a set. */
static bool find_sockets(json_t *owners)
{
	AUTO_FCLOSE FILE *sockets = fopen(SOCKETS, "re");
	AUTO_FREE char *line = NULL;
	size_t room = 0;

	if (!sockets) {
		complain("cannot read " SOCKETS ": %m; is /proc mounted?");
		return false;
	}
	while (getline(&line, &room, sockets) > 0)
		note_socket(owners, line);
	return true;
}

static bool collect_one(json_t *runs, uid_t owner, const char *key, const char *name)
{
	AUTO_FREE char *id = must(strndup(key, ID_LENGTH));
	json_t *state;

	if (!ask(owner, id, STATUS_REQUEST_SHOW, &state))
		return false;
	if (state && (!name || !strcmp(name, id) || field_is(state, "name", name))) {
		json_object_set_new(state, "run", json_string(id));
		json_object_set_new(state, "uid", json_integer(owner));
		json_array_append(runs, state);
	}
	json_decref(state);
	return true;
}

bool status_collect(json_t *runs, const char *name)
{
	AUTO_FREE char *shown = name ? escape(name, strlen(name)) : NULL;
	json_t *owners = must(json_object()), *owner;
	bool complete = find_sockets(owners);
	const char *key;

	json_object_foreach (owners, key, owner)
		complete &= collect_one(runs, (uid_t)json_integer_value(owner), key, shown);
	json_decref(owners);
	return complete;
}

json_t *status_refresh(const json_t *run)
{
	json_t *found = must(json_array());

	collect_one(found, (uid_t)field_count(run, "uid"),
		    json_string_value(json_object_get(run, "run")), NULL);
	json_t *state = json_incref(json_array_get(found, 0));

	json_decref(found);
	return state;
}

bool status_request(const json_t *run, const char *request)
{
	const char *id = json_string_value(json_object_get(run, "run"));
	uid_t owner = (uid_t)json_integer_value(json_object_get(run, "uid"));
	json_t *state;

	if (!ask(owner, id, request, &state))
		return false;
	if (!state) {
		complain("run %s has ended", id);
		return false;
	}
	json_decref(state);
	return true;
}
