#include "tests/programs/network.h"

struct endpoint bind_loopback(int type)
{
	struct endpoint end = { .fd = OK(socket(AF_INET, type, 0)) };
	socklen_t size = sizeof(end.address);

	end.address.sin_family = AF_INET;
	end.address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	OK(bind(end.fd, (void *)&end.address, size));
	OK(getsockname(end.fd, (void *)&end.address, &size));
	CONSUME(end.address);
	return end;
}

void connect_to(int fd, const struct endpoint *end)
{
	OK(connect(fd, (const void *)&end->address, sizeof(end->address)));
}

struct endpoint listen_on_loopback(void)
{
	struct endpoint server = bind_loopback(SOCK_STREAM);

	OK(listen(server.fd, 1));
	return server;
}

struct channel make_connection(const struct endpoint *server)
{
	int client = OK(socket(AF_INET, SOCK_STREAM, 0));

	connect_to(client, server);
	return (struct channel){ client, OK(accept(server->fd, NULL, NULL)) };
}

int pass_descriptor(int socket, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))];
	struct cmsghdr *header = (void *)control;
	char byte = 0;
	struct msghdr message = { NULL, 0, &(struct iovec){ &byte, 1 }, 1, control, sizeof(control),
				  0 };

	fill_with_residue(control, sizeof(control));
	*header = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	CHECK((fd < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0)) == 1);
	memcpy(&fd, CMSG_DATA(header), sizeof(fd));
	return fd;
}
