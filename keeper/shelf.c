/*
 * The shelf holds one generation's listeners until the next binds the same addresses, so that
 * clients wait in the backlog meanwhile. It is filled only when a restart begins. At other times
 * the keeper has no copy of any socket, and what the program closes is closed.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "keeper/internal.h"

#define KEPT_LISTENERS_MAX 1024

/* How long the new program has to ask for its first listener, and then for each further one. */
#define FIRST_CLAIM_SECONDS 60.0
#define NEXT_CLAIM_SECONDS 10.0

/* Generations may follow one another faster than that. One that so many have not asked for goes. */
#define PASSED_OVER_MAX 8

static struct server_socket shelf[KEPT_LISTENERS_MAX];
static size_t count;
static ev_timer timer;

#define EACH_KEPT(each)                             \
	struct server_socket *each = shelf + count; \
	each-- > shelf;

/* The last takes its place, which is why the loop above runs backwards. */
static void let_go(struct server_socket *kept)
{
	close(kept->fd);
	*kept = shelf[--count];
}

static const char *path_of(const struct sockaddr_storage *address)
{
	const char *path = ((const struct sockaddr_un *)address)->sun_path;

	return address->ss_family == AF_UNIX && *path ? path : NULL;
}

static bool find_file(struct server_socket *listener, pid_t tid, int directory, const char *path)
{
	AUTO_FREE char *reached = path_in_task(tid, directory, path);
	struct stat status;

	if (lstat(reached, &status) || !S_ISSOCK(status.st_mode))
		return false;
	listener->file_device = status.st_dev;
	listener->file_inode = status.st_ino;
	return true;
}

static bool have_same_file(const struct server_socket *a, const struct server_socket *b)
{
	return a->file_inode && a->file_inode == b->file_inode && a->file_device == b->file_device;
}

/* One that dmvx-run was started with goes to every generation by itself. */
static bool is_ours_already(const struct server_socket *listener)
{
	for (EACH_KEPT(kept))
		if (kept->inode == listener->inode)
			return true;
	return splice_is_inherited(listener->inode);
}

static void keep(struct server_socket *listener, pid_t holder)
{
	const char *path = path_of(&listener->address);

	/* Since its bind, the program may have changed its directory or its root. We have not. */
	if (is_ours_already(listener) || (path && !find_file(listener, holder, AT_FDCWD, path) &&
					  !find_file(listener, getpid(), AT_FDCWD, path)))
		return;
	if (count == KEPT_LISTENERS_MAX) {
		log_notice(keeper.log, "only %d listeners are kept across a restart",
			   KEPT_LISTENERS_MAX);
		return;
	}
	shelf[count++] = *listener;
	listener->fd = -1;
}

void shelf_fill(void)
{
	ev_timer_stop(keeper.loop, &timer);
	for (EACH_KEPT(kept)) {
		kept->passed_over = kept->claimed ? 0 : kept->passed_over + 1;
		kept->claimed = false;
		if (kept->passed_over > PASSED_OVER_MAX)
			let_go(kept);
	}
	listeners_each(keep);
}

/* After a generation. A program may shut a listener down: TCP can listen again, but others not. */
void shelf_mend(void)
{
	ev_timer_stop(keeper.loop, &timer);
	for (EACH_KEPT(kept)) {
		struct pollfd state = { .fd = kept->fd, .events = POLLRDHUP };

		kept->claimed = false;
		if (poll(&state, 1, 0) == 1 && state.revents & (POLLHUP | POLLRDHUP) &&
		    (kept->address.ss_family == AF_UNIX || listen(kept->fd, SOMAXCONN)))
			let_go(kept);
	}
}

static void empty(void)
{
	for (EACH_KEPT(kept))
		let_go(kept);
	generation_serves();
}

/* Also while it is open and empty, since the last generation may have left a pid file. */
bool shelf_is_in_use(void)
{
	return count || ev_is_active(&timer);
}

void shelf_each(void (*visit)(struct server_socket *listener, pid_t holder))
{
	for (EACH_KEPT(kept))
		visit(kept, getpid());
}

/* A datagram socket may have been a client's, which the next generation will never ask for. */
static bool awaits_server(void)
{
	for (EACH_KEPT(kept))
		if (kept->type != SOCK_DGRAM)
			return true;
	return false;
}

/* The next generation's program is about to start. */
void shelf_open(void)
{
	if (keeper.generation == 1)
		return;
	keeper_after(&timer, count ? FIRST_CLAIM_SECONDS : NEXT_CLAIM_SECONDS, empty);
	if (!awaits_server())
		generation_serves();
}

static in_port_t port_of(const struct server_socket *listener)
{
	return listener->address.ss_family == AF_UNIX
		       ? 0
		       : ((const struct sockaddr_in *)&listener->address)->sin_port;
}

static bool have_same_port(const struct server_socket *a, const struct server_socket *b)
{
	return a->network == b->network && port_of(a) && port_of(a) == port_of(b);
}

/* Only a file is the same address in every network namespace. */
static bool have_same_address(const struct server_socket *a, const struct server_socket *b)
{
	struct prefix first, second;

	if (a->address.ss_family != b->address.ss_family)
		return false;
	if (prefix_of_socket(&a->address, &first) && prefix_of_socket(&b->address, &second))
		return have_same_port(a, b) && prefix_holds(&first, &second.address);
	if (path_of(&a->address))
		return have_same_file(a, b);
	return a->network == b->network && a->address_size == b->address_size &&
	       !memcmp(&a->address, &b->address, a->address_size);
}

/* The program's own socket, with the address that its call names. */
static bool describe_wanted(const struct letter *question, struct server_socket *wanted)
{
	if (!question->has_fd || question->size >= sizeof(wanted->address) ||
	    !listener_describe(question->fd, wanted) ||
	    (question->kind == LETTER_BIND && listener_has_name(wanted)))
		return false;
	memset(&wanted->address, 0, sizeof(wanted->address));
	memcpy(&wanted->address, question->body, question->size);
	wanted->address_size = question->size;
	if (path_of(&wanted->address))
		find_file(wanted, question->tid, AT_FDCWD, path_of(&wanted->address));
	return true;
}

/* A socket belongs to the user who made it. No other may have it: its port may be privileged. */
static bool have_same_owner(int kept, int fresh)
{
	struct stat first, second;

	return !fstat(kept, &first) && !fstat(fresh, &second) && first.st_uid == second.st_uid;
}

/* A program may bind once to see that the address is free, close that, and bind again. */
static bool is_free(const struct server_socket *kept)
{
	return !kept->claimed || !splice_is_held(kept->inode, 0);
}

static struct server_socket *find_equal(const struct server_socket *wanted)
{
	struct server_socket *found = NULL;

	for (EACH_KEPT(kept))
		if ((!found || found->claimed) && have_same_address(kept, wanted) &&
		    options_are_compatible(kept->fd, wanted->fd) &&
		    have_same_owner(kept->fd, wanted->fd) && is_free(kept))
			found = kept;
	return found;
}

static bool would_collide(const struct server_socket *kept, const struct server_socket *wanted)
{
	if (kept->type != wanted->type || !have_same_owner(kept->fd, wanted->fd) ||
	    (socket_option(kept->fd, SOL_SOCKET, SO_REUSEPORT) == 1 &&
	     socket_option(wanted->fd, SOL_SOCKET, SO_REUSEPORT) == 1))
		return false;
	return have_same_address(kept, wanted) ||
	       (have_same_port(kept, wanted) &&
		(listener_is_wildcard(kept) || listener_is_wildcard(wanted)));
}

/* The program now listens in another way, and what we keep must not make its bind fail. */
static bool make_way(const struct server_socket *wanted, pid_t tid)
{
	size_t before = count;

	for (EACH_KEPT(kept)) {
		if (!would_collide(kept, wanted) || !is_free(kept))
			continue;
		if (kept->spared) {
			AUTO_FREE char *path =
				path_in_task(tid, AT_FDCWD, path_of(&wanted->address));

			unlink(path);
		}
		let_go(kept);
	}
	return count < before;
}

static void note_serving(void)
{
	keeper_after(&timer, NEXT_CLAIM_SECONDS, empty);
	generation_serves();
}

static void answer_bind(const struct letter *question, struct letter *reply)
{
	struct server_socket wanted, *kept;

	if (!describe_wanted(question, &wanted))
		return;
	kept = find_equal(&wanted);
	if (kept && splice_plan(question->pid, wanted.inode, reply)) {
		options_copy(kept->fd, wanted.fd);
		kept->claimed = true;
		reply->fd = fcntl(kept->fd, F_DUPFD_CLOEXEC, 0);
		reply->has_fd = reply->fd >= 0;
		reply->value = reply->has_fd ? 0 : -ENOMEM;
	} else if (!make_way(&wanted, question->tid)) {
		return;
	}
	note_serving();
}

static bool reaches(const struct server_socket *wanted, const struct server_socket *kept)
{
	struct prefix to;

	if (have_same_address(kept, wanted))
		return true;
	return have_same_port(kept, wanted) && listener_is_wildcard(kept) &&
	       prefix_of_socket(&wanted->address, &to) && prefix_is_loopback(&to);
}

/* A server may connect to its own address first, and give up if another seems to run there. */
static void answer_connect(const struct letter *question, struct letter *reply)
{
	struct server_socket wanted;
	bool refused = false;

	if (!describe_wanted(question, &wanted))
		return;
	for (EACH_KEPT(kept)) {
		if (kept->type != wanted.type || !reaches(&wanted, kept))
			continue;
		if (kept->claimed || (kept->type == SOCK_DGRAM && port_of(kept)))
			return;
		refused = true;
	}
	if (refused)
		reply->value = -ECONNREFUSED;
}

/*
 * Servers remove their socket's file when they end, or before they bind. Clients would then find
 * no socket, and the kept one could never be given a name again. So the file stays.
 */
static void answer_unlink(const struct letter *question, struct letter *reply)
{
	struct server_socket named = { 0 };

	if (!find_file(&named, question->tid, question->value, question->body))
		return;
	for (EACH_KEPT(kept)) {
		if (have_same_file(kept, &named) && !kept->claimed) {
			kept->spared = true;
			reply->value = 0;
		}
	}
}

void shelf_answer(const struct letter *question, struct letter *reply)
{
	reply->value = LETTER_AS_USUAL;
	if (question->kind == LETTER_UNLINK)
		answer_unlink(question, reply);
	if (keeper.phase != PHASE_RUNNING)
		return;
	if (question->kind == LETTER_BIND)
		answer_bind(question, reply);
	else if (question->kind == LETTER_LISTEN && keeper.recovering)
		note_serving(); /* On a new address, such as a port that the kernel chose. */
	else if (question->kind == LETTER_CONNECT)
		answer_connect(question, reply);
	else if (question->kind == LETTER_CREATE)
		processes_remove_pid_file(question);
}
