/* dmvx keygen: makes a key for the link. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "connector/link/key.h"

static const char help[] =
	"Usage: dmvx keygen FILE\n"
	"Write a new key to FILE, with mode 0600. FILE must not exist.\n"
	"\n"
	"Copy it to each follower's host, and give it to dmvx-run and dmvxd as --key.";

int command_keygen(int argc, char **argv)
{
	bool literal = argc > 1 && !strcmp(argv[1], "--");
	const char *file = argv[argc - 1];
	struct error error;

	for (int i = 1; i < argc && !literal; i++) {
		if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h")) {
			puts(help);
			return EXIT_SUCCESS;
		}
	}
	if (argc != 2 + literal || !*file || (*file == '-' && !literal)) {
		complain("keygen takes one FILE and no options; see dmvx keygen --help");
		return EXIT_USAGE;
	}
	if (key_generate(file, &error))
		return EXIT_SUCCESS;
	complain("%s", error.text);
	return EXIT_FAILURE;
}
