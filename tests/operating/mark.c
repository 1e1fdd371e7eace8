/* Leaves a file as soon as any of the program's code runs. */
#include <fcntl.h>

#include "tests/operating/mark.h"

__attribute__((constructor)) int mark(void)
{
	return creat("ran", 0644);
}
