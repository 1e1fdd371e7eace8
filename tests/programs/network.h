/* Steps that cases with sockets share. Nothing leaves the loopback interface. */
#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>

#include "tests/programs/check.h"

struct endpoint {
	int fd;
	struct sockaddr_in address;
};

struct endpoint bind_loopback(int type);
struct endpoint listen_on_loopback(void);
void connect_to(int fd, const struct endpoint *end);

/* The client's end is "in", and the accepted one is "out". */
struct channel make_connection(const struct endpoint *server);

/* Sends the descriptor, or receives one if it is -1. */
int pass_descriptor(int socket, int fd);
