dmvx-run(1)

# NAME

dmvx-run - run a program as several variants, and stop it if they diverge

# SYNOPSIS

*dmvx-run* [_OPTION_]... [--] _PROGRAM_ [_ARG_]...

# DESCRIPTION

The leader does the program's I/O. Followers, here or on other hosts, have other memory layouts,
are fed the leader's results, and have their system calls compared with the leader's. *dmvx-run*
becomes the program, and prints nothing while all is well.

# OPTIONS

*--follower* _HOST_[:_PORT_]|*local*
	Once for each follower. The default is one local follower.

*--key* _FILE_
	The link's shared key, for remote followers. Without *--follower* it is not used, and a
	warning says so.

*--wait-follower* _DURATION_
	Keep trying this long at the start.

*--follower-exec* _PATH_
	Followers run this build in place of _PROGRAM_. It may be built with
	AddressSanitizer or UndefinedBehaviorSanitizer, whose first finding is a divergence.

*--policy* _FILE_|_NAME_, *--set* _SECTION_._KEY_=_VALUE_
	The policy, and overrides of its settings: see *dmvx-policy*(5).

*--transport* auto|tcp|rdma
	What carries the link. *auto* takes RDMA where both hosts have it.

*--arbiter* auto|seccomp|kmod
	What sends calls to the fast path. With *auto*, each host takes the kernel module if it is
	loaded.

*--name* _NAME_
	The name in the log and in *dmvx status*. The default is the program's.

*--log* _FILE_
	Append events here. The default is in $LOGS_DIRECTORY, else in the user's state directory.

*--on-event* _COMMAND_
	Run for a divergence, a crash, or a follower that is lost or back, with the event on standard input.

*--cores* _DIR_
	Make _DIR_, and leave a core of the process in each variant there at a divergence or a crash.
	Cores hold every secret of the program. See _cores.md_ in the manual.

*--record* _FILE_
	Record the run for *dmvx replay*. The file holds every secret of the program, and only its
	owner can read it. See _replay.md_ in the manual.

*--record-limit* _SIZE_
	End the recording, and not the run, at this size. The default is 10GiB.

*--metrics* _HOST_:_PORT_
	Serve Prometheus metrics at _/metrics_ on this address, to anyone who can reach it, for as
	long as the run lasts. See _metrics.md_ in the manual.

*--stats* _FILE_
	Write counters as JSON at exit.

*--observe* _FILE_
	Write what the monitor saw as JSON at exit, for *dmvx policy learn*.

*--help*, *--version*
	Print the options, or the version.

# EXIT STATUS

The program's own, or:

*86*
	The variants diverged. *dmvx log show* says how.

*87*
	A follower or the link was lost.

*125*
	dmvx could not start. *dmvx doctor* helps to find out why.

*126*, *127*
	_PROGRAM_ cannot be run, or was not found.

# SEE ALSO

*dmvx*(1), *dmvx-policy*(5), *dmvxd*(8), and the manual in _share/doc/dmvx_ under the prefix.
