/* Greets, then loads each library that its input names and says whether it could. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "greeting.h"

int main(void)
{
	char path[4096];

	setvbuf(stdout, NULL, _IOLBF, 0);
	puts(greeting());
	while (fgets(path, sizeof(path), stdin)) {
		path[strcspn(path, "\n")] = '\0';
		puts(dlopen(path, RTLD_NOW) ? "loaded" : "not loaded");
	}
	return 0;
}
