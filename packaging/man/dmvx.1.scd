dmvx(1)

# NAME

dmvx - tools for programs that run under dmvx-run

# SYNOPSIS

*dmvx* _COMMAND_ [_ARG_]...

# COMMANDS

Each has *--help* and *--version*.

*keygen* _FILE_
	Make a key for the link to a remote follower. It never overwrites a file.

*log* [--json] [_FILE_]
	List events. _FILE_ may be compressed with gzip.

*log show* [_ID_] [_FILE_]
	Show one divergence in full, by default the latest. The start of an id is enough.

*log export --redact* [_FILE_]
	Print a copy without program data, for a bug report.

*replay* _FILE_ [--variant _N_] [--until _ID_] [--follower-exec _PATH_] [--gdb [--pid _PID_] [-- _GDB-OPTION_...]]
	Run a recording from *dmvx-run --record* again, with no effect on this host, alone or under
	gdb. It exits as the run did, or with 125 if it cannot replay all of it.

*policy* list|settings|check|explain|learn ...
	Work with policies: see *dmvx-policy*(5).

*status* [--json|--prometheus] [_NAME_]
	List runs as protected, degraded, unprotected, silent or recovering. It fails unless all are protected.

*detach* _NAME_
	Let a run go on unprotected until it is restarted.

*restart* _NAME_
	Stop the program of a run that has a *recover* setting, and start it again with its
	listeners kept and all its followers.

*unban* _NAME_ [_ADDRESS_]
	Lift a run's ban on one client, or all its bans.

*doctor* [--follower _HOST_[:_PORT_] --key _FILE_] [_PROGRAM_]
	Check this host, a follower and a program, and say how to fix what is wrong.

*unit* [_OPTION_]... _SERVICE_
	Print a systemd drop-in that runs _SERVICE_, a unit's name or file, under *dmvx-run*(1) with
	those options, and loosens its sandbox as far as that needs. Save it as
	_/etc/systemd/system/SERVICE.service.d/zz-dmvx.conf_. *--key* becomes LoadCredential=, and
	a divergence does not restart the service.

*bench* --load _COMMAND_ [_OPTION_]... -- _PROGRAM_ [_ARG_]...
	Measure a server natively and protected, in interleaved runs.

# EXIT STATUS

0 for success, 1 for failure, 2 for wrong usage.

# SEE ALSO

*dmvx-run*(1), *dmvx-policy*(5), *dmvxd*(8), and _operating.md_ and _log.md_ in
_share/doc/dmvx/docs_ under the prefix.
