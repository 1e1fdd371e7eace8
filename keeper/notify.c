/*
 * sd_notify. systemd listens only to the service's main process, which is the keeper. So the
 * program gets a socket of ours, and we repeat what it says there.
 */
#include <string.h>
#include <sys/un.h>

#include "keeper/internal.h"

#define VARIABLE "NOTIFY_SOCKET"
#define MESSAGE_MAX 4096
#define MESSAGES_PER_TURN 32
#define PASSED_FDS_MAX 253

static struct sockaddr_un manager, own;
static socklen_t manager_size;
static ev_io watcher;

static void tell_manager(const char *text, struct cmsghdr *rights)
{
	struct iovec part = { (void *)text, strlen(text) };
	const struct msghdr message = { .msg_name = &manager,
					.msg_namelen = manager_size,
					.msg_iov = &part,
					.msg_iovlen = 1,
					.msg_control = rights,
					.msg_controllen = rights ? rights->cmsg_len : 0 };

	if (part.iov_len)
		sendmsg(watcher.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* The service keeps its main process, and does not stop when a generation does. */
static void repeat(char *text, struct cmsghdr *rights)
{
	char passed[MESSAGE_MAX + 2] = "", *end = passed;
	bool is_replaced = keeper.recovering && !keeper.asked_to_end;

	for (char *line; (line = strsep(&text, "\n"));)
		if (strncmp(line, "MAINPID", strlen("MAINPID")) != 0 &&
		    (!is_replaced || strcmp(line, "STOPPING=1") != 0))
			end = stpcpy(stpcpy(end, end == passed ? "" : "\n"), line);
	tell_manager(passed, rights);
}

/* A sender of our own user, or root, could stop the service anyway. */
static bool may_speak(const struct ucred *sender)
{
	return sender && (!sender->uid || sender->uid == geteuid() || sender->pid == keeper.main);
}

static bool take_message(int fd)
{
	_Alignas(struct cmsghdr) u8 control[CMSG_SPACE(sizeof(struct ucred)) +
					    CMSG_SPACE(PASSED_FDS_MAX * sizeof(int))];
	char text[MESSAGE_MAX + 1] = "";
	struct msghdr message = { .msg_iov = &(struct iovec){ text, MESSAGE_MAX },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	struct cmsghdr *rights = NULL;
	const struct ucred *sender = NULL;

	if (recvmsg(fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
		return false;
	for (struct cmsghdr *each = CMSG_FIRSTHDR(&message); each;
	     each = CMSG_NXTHDR(&message, each))
		if (each->cmsg_type == SCM_RIGHTS)
			rights = each;
		else if (each->cmsg_type == SCM_CREDENTIALS)
			sender = (struct ucred *)CMSG_DATA(each);
	if (may_speak(sender))
		repeat(text, rights);
	for (size_t i = 0; rights && CMSG_LEN((i + 1) * sizeof(int)) <= rights->cmsg_len; i++)
		close(((int *)CMSG_DATA(rights))[i]);
	return true;
}

static void on_message(struct ev_loop *loop, ev_io *io, int events)
{
	(void)loop, (void)events;
	for (unsigned taken = 0; taken < MESSAGES_PER_TURN && take_message(io->fd);)
		taken++;
}

/* A name that is no Unix socket's is left for the program. */
bool notify_start(struct error *error)
{
	const char *name = getenv(VARIABLE) ?: "";

	if ((*name != '/' && *name != '@') || strlen(name) >= sizeof(manager.sun_path))
		return true;
	manager.sun_family = own.sun_family = AF_UNIX;
	memcpy(manager.sun_path, name, strlen(name));
	manager.sun_path[0] = *name == '@' ? '\0' : '/';
	manager_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));
	int length = sprintf(own.sun_path + 1, "dmvx-notify/%s", keeper.id);
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, (struct sockaddr *)&own,
		 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)))
		return fail(error, "cannot make a socket for sd_notify: %m; unset " VARIABLE);
	ev_io_init(&watcher, on_message, fd, EV_READ);
	/* The last words of a program must go out before its end is acted on. */
	ev_set_priority(&watcher, EV_MAXPRI);
	ev_io_start(keeper.loop, &watcher);
	return true;
}

void notify_set_environment(void)
{
	AUTO_FREE char *name = text_format("@%s", own.sun_path + 1);

	if (manager_size)
		setenv(VARIABLE, name, true);
}

/* A daemon says that it is ready by its first process's exit, which only we see. */
void notify_daemonised(void)
{
	if (manager_size)
		tell_manager("READY=1", NULL);
}
