#include "connector/link/door.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "connector/link/traffic.h"

/* No TLS record starts like this. */
#define KNOCK "dmvxback"
#define KNOCK_SIZE (sizeof(KNOCK) - 1)
#define DOOR_PREFIX "dmvx-door-"

bool ticket_of(const struct link *link, struct ticket *ticket)
{
	return link_derive(link, "EXPORTER-dmvx-door", ticket->door, sizeof(ticket->door)) &&
	       link_derive(link, "EXPORTER-dmvx-resume", ticket->key.bytes, KEY_SIZE);
}

struct link *door_knock(int fd, const struct ticket *ticket)
{
	struct link *link = link_client(carrier_tcp(fd), "", &ticket->key, TRANSPORT_TCP);

	link_preface(link, KNOCK, KNOCK_SIZE);
	link_preface(link, ticket->door, sizeof(ticket->door));
	return link;
}

/* An abstract name needs no folder, and so outlasts a restart of dmvxd. Returns the size. */
static socklen_t door_address(const u8 name[DOOR_NAME_SIZE], struct sockaddr_un *address)
{
	char *end = stpcpy(address->sun_path + 1, DOOR_PREFIX);

	address->sun_family = AF_UNIX;
	address->sun_path[0] = '\0';
	for (unsigned i = 0; i < DOOR_NAME_SIZE; i++)
		end += sprintf(end, "%02x", name[i]);
	return (socklen_t)(end - (char *)address);
}

static bool send_connection(int connection, const u8 name[DOOR_NAME_SIZE])
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	_Alignas(struct cmsghdr) char space[CMSG_SPACE(sizeof(int))] = { 0 };
	struct sockaddr_un address;
	struct msghdr message = { .msg_name = &address,
				  .msg_namelen = door_address(name, &address),
				  .msg_control = space,
				  .msg_controllen = sizeof(space) };
	struct cmsghdr *rights = CMSG_FIRSTHDR(&message);

	rights->cmsg_len = CMSG_LEN(sizeof(int));
	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(rights), &connection, sizeof(int));
	/* After any other failure the follower may still be there, and the leader tries again. */
	return sendmsg(fd, &message, MSG_NOSIGNAL) >= 0 || errno != ECONNREFUSED;
}

/* A leader sends its knock in one piece. One that arrives split is a stranger's. */
enum knock door_pass_in(int connection)
{
	u8 knock[KNOCK_SIZE + DOOR_NAME_SIZE];

	if (recv(connection, knock, sizeof(knock), MSG_PEEK) != sizeof(knock) ||
	    memcmp(knock, KNOCK, KNOCK_SIZE) != 0 ||
	    recv(connection, knock, sizeof(knock), 0) != sizeof(knock))
		return KNOCK_NONE;
	return send_connection(connection, knock + KNOCK_SIZE) ? KNOCK_TAKEN : KNOCK_UNANSWERED;
}

/* Unless it is shut for sending, a confined connector could write to any socket of its kind. */
int door_open(const struct ticket *ticket)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	socklen_t size = door_address(ticket->door, &address);

	if (setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) ||
	    shutdown(fd, SHUT_WR) || bind(fd, (struct sockaddr *)&address, size))
		return -1;
	return take_fd(&fd);
}

/* There is room for the sender's credentials and one descriptor. The kernel closes any others. */
int door_take(int door, uid_t user)
{
	_Alignas(struct cmsghdr) char
		space[CMSG_SPACE(sizeof(struct ucred)) + CMSG_LEN(sizeof(int))];
	struct msghdr message = { .msg_control = space, .msg_controllen = sizeof(space) };
	struct ucred sender = { .uid = (uid_t)-1 };
	AUTO_CLOSE int connection = -1;

	if (recvmsg(door, &message, MSG_CMSG_CLOEXEC) < 0)
		return -1;
	for (struct cmsghdr *at = CMSG_FIRSTHDR(&message); at; at = CMSG_NXTHDR(&message, at)) {
		if (at->cmsg_type == SCM_CREDENTIALS)
			memcpy(&sender, CMSG_DATA(at), sizeof(sender));
		else if (at->cmsg_type == SCM_RIGHTS)
			memcpy(&connection, CMSG_DATA(at), sizeof(connection));
	}
	return sender.uid == user ? take_fd(&connection) : -1;
}
