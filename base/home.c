#include "base/home.h"

#include <libgen.h>

#include "base/cleanup.h"
#include "base/error.h"

char *home_path(const char *relative)
{
	AUTO_FREE char *command = realpath("/proc/self/exe", NULL);

	return text_format("%s/%s", command ? dirname(dirname(command)) : "/usr", relative);
}
