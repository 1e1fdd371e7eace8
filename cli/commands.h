/*
 * The subcommands of dmvx. argv[0] is the subcommand's name, and each returns the exit status.
 * Each answers --help itself. dmvx answers --version for all, and checks that output was written.
 */
#pragma once

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
#define EXIT_USAGE 2

int command_bench(int argc, char **argv);
int command_detach(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_keygen(int argc, char **argv);
int command_log(int argc, char **argv);
int command_policy(int argc, char **argv);
int command_replay(int argc, char **argv);
int command_restart(int argc, char **argv);
int command_status(int argc, char **argv);
int command_unban(int argc, char **argv);
int command_unit(int argc, char **argv);
