#include "monitor/letter.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/error.h"

#define HEAD_SIZE offsetof(struct letter, body)

union enclosure {
	struct cmsghdr header;
	u8 room[CMSG_SPACE(sizeof(int))];
};

bool letter_send(int channel, const struct letter *letter)
{
	struct iovec parts[] = { { (void *)letter, HEAD_SIZE }, { letter->body, letter->size } };
	union enclosure enclosure = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = parts,
				  .msg_iovlen = COUNT_OF(parts),
				  .msg_control = &enclosure,
				  .msg_controllen = letter->has_fd ? sizeof(enclosure) : 0 };

	memcpy(CMSG_DATA(&enclosure.header), &letter->fd, sizeof(int));
	return letter->size <= LETTER_BODY_MAX &&
	       sendmsg(channel, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

bool letter_receive(int channel, struct letter *letter)
{
	*letter = (struct letter){ .body = must(malloc(LETTER_BODY_MAX + 1)) };
	struct iovec parts[] = { { letter, HEAD_SIZE }, { letter->body, LETTER_BODY_MAX } };
	union enclosure enclosure = { 0 };
	struct msghdr message = { .msg_iov = parts,
				  .msg_iovlen = COUNT_OF(parts),
				  .msg_control = &enclosure,
				  .msg_controllen = sizeof(enclosure) };

	errno = 0;
	ssize_t size = recvmsg(channel, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (size < (ssize_t)HEAD_SIZE)
		return false;
	letter->size = (u32)((size_t)size - HEAD_SIZE);
	((char *)letter->body)[letter->size] = '\0';
	letter->has_fd = enclosure.header.cmsg_len == CMSG_LEN(sizeof(int));
	memcpy(&letter->fd, CMSG_DATA(&enclosure.header), sizeof(int));
	return true;
}

void letter_free(struct letter *letter)
{
	free(letter->body);
	if (letter->has_fd)
		close(letter->fd);
	*letter = (struct letter){ 0 };
}

void letter_put_json(struct letter *letter, json_t *value)
{
	letter->body = must(json_dumps(value, JSON_COMPACT));
	letter->size = (u32)strlen(letter->body);
	json_decref(value);
}

json_t *letter_json(const struct letter *letter)
{
	return json_loadb(letter->body, letter->size, 0, NULL);
}
