/* The list of network.peers, from text and back. For policy/. */
#pragma once

#include "base/error.h"
#include "proto/back-ends.h"

#define BACK_END_TEXT_SIZE BACK_END_SIZE

/* ADDRESS:PORT, [ADDRESS]:PORT or the absolute path of a socket. */
bool back_ends_add(struct back_ends *list, const char *text, struct error *error);

/* Fills in the text, and returns it. */
const char *back_end_text(const struct back_end *end, char text[BACK_END_TEXT_SIZE]);
