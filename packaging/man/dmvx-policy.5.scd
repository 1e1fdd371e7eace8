dmvx-policy(5)

# NAME

dmvx-policy - what dmvx compares, where, and what it does on failure

# DESCRIPTION

A policy is an INI file, given to *dmvx-run --policy*. The leader's governs the run. Lists take
commas or repeated keys, and names ignore letter case.

*dmvx policy list* names the shipped policies. *dmvx policy check* reports a file's errors,
*dmvx policy explain* says how it treats each call, and *dmvx policy learn* drafts one.

# EXAMPLE

```
include = lighttpd

[monitor]
output = held

[files]
local = /srv/www

[failure]
on-follower-loss = continue
```

# SETTINGS

Each is shown as _SECTION_._KEY_ with its default, which is the form that *dmvx-run --set* takes. In
a file, _KEY_ stands under *[*_SECTION_*]*. Before the first section, *include* names shipped
policies or files to start from. *dmvx policy settings* prints the settings too.

; The build puts the settings here.

# SEE ALSO

*dmvx*(1), *dmvx-run*(1), and for levels, syntax and limits _policy.md_ in _share/doc/dmvx/docs_ under the
prefix.
