/* dmvx: the operator's tools, one subcommand each. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "policy/nearest.h"

static const struct command {
	const char *name, *summary;
	int (*run)(int argc, char **argv);
} commands[] = {
	{ "keygen", "make a key for the link to a remote follower", command_keygen },
	{ "log", "list events, or show a divergence in full", command_log },
	{ "replay", "run a recording again, alone or under gdb", command_replay },
	{ "policy", "list, check, explain or learn policies", command_policy },
	{ "status", "list the runs, and whether each is protected", command_status },
	{ "detach", "let a run go on unprotected", command_detach },
	{ "restart", "start a run's program again, with its listeners kept", command_restart },
	{ "unban", "let in a client that a run has shut out", command_unban },
	{ "doctor", "check this host, a follower and a program", command_doctor },
	{ "unit", "print a systemd drop-in that protects a service", command_unit },
	{ "bench", "measure your server natively and protected", command_bench },
};

static int show_help(void)
{
	puts("Usage: dmvx COMMAND [ARG]...\n"
	     "Tools for programs that run under dmvx-run.\n");
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		printf("  %-10s %s\n", commands[i].name, commands[i].summary);
	puts("\nEach command has --help and --version.");
	return EXIT_SUCCESS;
}

static bool asks_for_version(char **words)
{
	for (; *words && strcmp(*words, "--") != 0; words++)
		if (!strcmp(*words, "--version"))
			return true;
	return false;
}

static int dispatch(int argc, char **argv)
{
	struct nearest nearest = { .typed = argv[0] };
	struct error error;

	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help"))
		return show_help();
	if (asks_for_version(argv)) {
		puts("dmvx " DMVX_VERSION);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		if (!strcmp(argv[0], commands[i].name))
			return commands[i].run(argc, argv);
		nearest_offer(&nearest, commands[i].name);
	}
	nearest_fail(&nearest, "command", &error);
	complain("%s", error.text);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		complain("no command given; see dmvx --help");
		return EXIT_USAGE;
	}
	int status = dispatch(argc - 1, argv + 1);

	if (fflush(stdout) || ferror(stdout)) {
		complain("cannot write the output: %m");
		return EXIT_FAILURE;
	}
	return status;
}
