/* The messages of the .proto files, and filling them in. */
#pragma once

#include "proto/annex.pb-c.h"
#include "proto/control.pb-c.h"

/* Sets an optional field that is no pointer. */
#define MESSAGE_SET(message, field, value) \
	((message)->has_##field = true, (message)->field = (value))
