#include "policy/advice.h"

#include <stdlib.h>
#include <string.h>

#include "policy/source.h"

/* Policies are named after services. These run a program of another name. */
static const struct {
	const char *program, *service;
} services[] = {
	{ "named", "bind9" },	{ "postgres", "postgresql" }, { "mysqld", "mariadb" },
	{ "httpd", "apache2" }, { "sshd-session", "sshd" },   { "exim", "exim4" },
};

struct advice {
	const char *program;
	char *policy;
};

/* As in nginx, redis-server, chronyd and php-fpm8.2, but not redis-cli. */
static void consider(const char *policy, void *context)
{
	struct advice *advice = context;

	if (advice->policy || strncmp(advice->program, policy, strlen(policy)) != 0)
		return;
	const char *rest = advice->program + strlen(policy);

	if (!rest[strspn(rest, "0123456789.")] || !strcmp(rest, "d") || !strcmp(rest, "-server"))
		advice->policy = must(strdup(policy));
}

char *shipped_advice(const char *program, const char *chosen)
{
	struct advice advice = { basename(program), NULL };

	for (size_t i = 0; i < COUNT_OF(services); i++)
		if (!strcmp(advice.program, services[i].program))
			advice.program = services[i].service;
	source_each_shipped(consider, &advice);
	if (!advice.policy || !chosen ||
	    (!strpbrk(chosen, "/.") &&
	     strncasecmp(chosen, advice.policy, strlen(advice.policy)) != 0))
		return advice.policy;
	free(advice.policy);
	return NULL;
}
