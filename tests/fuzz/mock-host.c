/* The monitor's host, where each path names the same small file and nothing can be started. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "base/slab.h"
#include "tests/fuzz/mock.h"

/* A record may claim this much, and memory is touched only as its bytes arrive. */
#define ALLOCATION_MAX (4 * GIB)
#define ALLOCATION_MADE_MAX (32 * MIB)

void *__real_malloc(size_t size);
int __real_open(const char *path, int flags, mode_t mode);
int __real_stat(const char *path, struct stat *status);
_Noreturn void __real__exit(int status);

/* AddressSanitizer would touch it all. */
void *__wrap_malloc(size_t size)
{
	REQUIRE(size <= ALLOCATION_MAX);
	if (acting && size > ALLOCATION_MADE_MAX)
		variant_end();
	return __real_malloc(size);
}

/* It cannot see into slabs. */
void *__wrap_slab_alloc(const struct slab_type *type)
{
	return calloc(1, type->size);
}

void __wrap_slab_free(const struct slab_type *type, void *object)
{
	(void)type;
	free(object);
}

_Noreturn void __wrap__exit(int status)
{
	if (acting)
		variant_end();
	__real__exit(status);
}

int __wrap_task_take_fd(void)
{
	static const u8 contents[300] = "data";

	return file_of(contents, sizeof(contents));
}

/* There is no terminal: a monitor that ends would leave it open. */
int __wrap_open(const char *path, int flags, mode_t mode)
{
	if (!acting)
		return __real_open(path, flags, mode);
	return flags & O_NOCTTY ? -1 : __wrap_task_take_fd();
}

/* Odd descriptors are sockets. */
int __wrap_stat(const char *path, struct stat *status)
{
	if (!acting)
		return __real_stat(path, status);
	ino_t fd = strtoul(basename(path), NULL, 10);

	*status = (struct stat){ .st_ino = fd, .st_mode = fd % 2 ? S_IFSOCK : S_IFREG };
	return 0;
}

/* The others lie in the policy's trees, by turns. */
char *__wrap_task_link(struct task *task, const char *format, ...)
{
	static const char *const targets[] = { "/f", "/l/f", "/m/f", "/u/f" };
	va_list arguments;

	(void)task;
	va_start(arguments, format);
	unsigned fd = strchr(format, '%') ? va_arg(arguments, unsigned) : 0;
	va_end(arguments);
	return (char *)targets[fd / 2 % COUNT_OF(targets)];
}

int __wrap_socketpair(int domain, int type, int protocol, int ends[2])
{
	int __real_socketpair(int domain, int type, int protocol, int ends[2]);

	errno = EPERM;
	return acting ? -1 : __real_socketpair(domain, type, protocol, ends);
}

pid_t __wrap_fork(void)
{
	errno = EPERM;
	return -1;
}

/* The mock's pids may be those of real processes. */
int __wrap_prlimit(void)
{
	return -1;
}

bool __wrap_loader_open_shims(void)
{
	return true;
}

/* No time passes. */
int __wrap_setitimer(int which, const struct itimerval *timer, struct itimerval *old)
{
	int __real_setitimer(int which, const struct itimerval *timer, struct itimerval *old);

	return acting ? 0 : __real_setitimer(which, timer, old);
}

int __wrap_sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
	int __real_sigaction(int signal, const struct sigaction *action, struct sigaction *old);

	return acting ? 0 : __real_sigaction(signal, action, old);
}

void __wrap_ev_timer_start(void)
{
}

void __wrap_ev_timer_again(void)
{
}

/* What a peer says must not control the terminal of whoever reads about it. */
char *__wrap_logfile_prepare(const char *file)
{
	return must(strdup(file));
}

bool __wrap_logfile_append(const char *path, const char *text)
{
	(void)path;
	REQUIRE(is_inert(text, strlen(text)) && !strchr(text, '\n'));
	return true;
}

void __wrap_alarm_syslog(const char *line)
{
	__wrap_logfile_append(NULL, line);
}

void __wrap_alarm_print(void)
{
}

void __wrap_complain(void)
{
}

int __wrap_dup2(void)
{
	return -1;
}

void __wrap_connector_send(struct connector *connector, unsigned peer, const Dmvx__Control *message)
{
	size_t size = dmvx__control__get_packed_size(message);

	(void)connector, (void)peer;
	REQUIRE(size <= CONTROL_SIZE_MAX);
	acting->mail = must(realloc(acting->mail, size + 1));
	acting->mail_size = dmvx__control__pack(message, acting->mail);
}

bool __wrap_connector_lives(void)
{
	return true;
}

struct ledger *__wrap_connector_ledger(void)
{
	return NULL;
}

#define IGNORED(function)   \
	void function(void) \
	{                   \
	}

IGNORED(__wrap_connector_open)
IGNORED(__wrap_connector_flush)
IGNORED(__wrap_connector_close)
IGNORED(__wrap_connector_drop)
IGNORED(__wrap_connector_set_timeout)
IGNORED(__wrap_connector_tell_confirmations)
