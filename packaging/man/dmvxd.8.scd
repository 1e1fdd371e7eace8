dmvxd(8)

# NAME

dmvxd - start dmvx followers for leaders on other hosts

# SYNOPSIS

*dmvxd* *--listen* _ADDR_[:_PORT_] *--key* _FILE_... *--allow* _PATH_... [_OPTION_]...

# DESCRIPTION

*dmvxd* serves any number of leaders that have one of its keys. Followers run code only from this
host's disk, and see every secret that their leader reads.

SIGHUP rereads the keys. Neither that nor a restart disturbs running followers.

# OPTIONS

*--listen* _ADDR_[:_PORT_]
	The default port is 7447.

*--key* _FILE_
	A key from *dmvx keygen*. Repeatable.

*--allow* _PATH_
	A program, or a tree of them, that may run. Children and interpreters need it too.
	Repeatable.

*--user* _NAME_
	Become this user after binding the port.

*--log* _FILE_
	Append the followers' events here.

*--max-runs* _N_
	Refuse leaders beyond this many at once. The default is 256.

*--metrics* _HOST_:_PORT_
	Serve Prometheus metrics at _/metrics_ on this address, to anyone who can reach it. See
	_metrics.md_ in the manual.

*--help*, *--version*
	Print the options, or the version.

# FILES

_/etc/default/dmvxd_
	Sets DMVXD_OPTIONS for _dmvxd.service_.

_/var/log/dmvxd/dmvxd.jsonl_
	That service's log.

# EXIT STATUS

0 after SIGTERM or SIGINT, and 125 if it could not start.

# SEE ALSO

*dmvx*(1), *dmvx-run*(1), and _two-hosts.md_ and _operating.md_ in _share/doc/dmvx/docs_ under the
prefix.
