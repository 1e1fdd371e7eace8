// SPDX-License-Identifier: MIT
/* Which tasks are variants: registration, and following fork, exec and exit. */
#include <linux/binfmts.h>
#include <linux/hashtable.h>
#include <linux/module.h>
#include <linux/ptrace.h>
#include <linux/slab.h>
#include <linux/tracepoint.h>
#include <linux/version.h>
#include <trace/events/sched.h>

#include "arbiter.h"

/* Read under RCU. An entry is freed only by its own task, which may therefore keep using it. */
static DEFINE_HASHTABLE(tasks, 12);
static DEFINE_SPINLOCK(tasks_lock);

static struct dmvx_task *find(const struct task_struct *owner)
{
	struct dmvx_task *task;

	rcu_read_lock();
	hash_for_each_possible_rcu(tasks, task, link, (unsigned long)owner)
		if (task->owner == owner)
			break;
	rcu_read_unlock();
	return task;
}

struct dmvx_task *dmvx_task_current(void)
{
	struct dmvx_task *task = current->ptrace ? find(current) : NULL;

	/* Pairs with the release in start_tracee(). */
	return task && smp_load_acquire(&task->started) ? task : NULL;
}

/* Under RCU and the lock. A task that is not exiting yet will still come to on_exit(). */
static struct task_struct *own_tracee(pid_t pid)
{
	struct task_struct *tracee = pid_task(find_vpid(pid), PIDTYPE_PID);

	if (!tracee || tracee->flags & PF_EXITING)
		return ERR_PTR(-ESRCH);
	return ptrace_parent(tracee) == current ? tracee : ERR_PTR(-EPERM);
}

static int add_tracee(struct dmvx_task *task)
{
	struct task_struct *tracee = own_tracee(task->variant->given.pid);

	if (IS_ERR(tracee))
		return PTR_ERR(tracee);
	if (find(tracee))
		return -EBUSY;
	__module_get(THIS_MODULE);
	task->owner = tracee;
	hash_add_rcu(tasks, &task->link, (unsigned long)tracee);
	return 0;
}

/* Takes the variant over, if it succeeds. */
int dmvx_task_register(struct dmvx_variant *variant)
{
	struct dmvx_task *task = kzalloc(sizeof(*task), GFP_KERNEL_ACCOUNT);
	int error;

	if (!task)
		return -ENOMEM;
	refcount_set(&variant->tasks, 1);
	task->variant = variant;
	rcu_read_lock();
	spin_lock(&tasks_lock);
	error = add_tracee(task);
	spin_unlock(&tasks_lock);
	rcu_read_unlock();
	if (error)
		kfree(task);
	return error;
}

static int start_tracee(const struct dmvx_start *start)
{
	struct task_struct *tracee = own_tracee(start->pid);
	struct dmvx_task *task;

	if (IS_ERR(tracee))
		return PTR_ERR(tracee);
	task = find(tracee);
	if (!task)
		return -ENOENT;
	if (task->started)
		return -EBUSY;
	task->exempt = start->exempt;
	task->exempt_size = start->exempt_size;
	/* The task reads the range without the lock. */
	smp_store_release(&task->started, true);
	return 0;
}

int dmvx_task_start(const struct dmvx_start *start)
{
	int error;

	rcu_read_lock();
	spin_lock(&tasks_lock);
	error = start_tracee(start);
	spin_unlock(&tasks_lock);
	rcu_read_unlock();
	return error;
}

/* A child that gets no entry gets no tokens either, so its monitor carries all its calls. */
static void on_fork(void *unused, struct task_struct *parent, struct task_struct *child)
{
	const struct dmvx_task *from = find(parent);
	struct dmvx_task *task;

	task = from ? kzalloc(sizeof(*task), GFP_ATOMIC | __GFP_ACCOUNT | __GFP_NOWARN) : NULL;
	if (!task)
		return;
	spin_lock(&tasks_lock);
	/* Its tracer can already see it, and may have been quicker. */
	if (find(child)) {
		kfree(task);
	} else {
		task->owner = child;
		task->variant = from->variant;
		task->started = from->started;
		task->exempt = from->exempt;
		task->exempt_size = from->exempt_size;
		refcount_inc(&task->variant->tasks);
		hash_add_rcu(tasks, &task->link, (unsigned long)child);
	}
	spin_unlock(&tasks_lock);
}

/* The new image has no ipmon yet, and must not be given the old one's registers. */
static void on_exec(void *unused, struct task_struct *owner, pid_t old_pid,
		    struct linux_binprm *binprm)
{
	struct dmvx_task *task = find(owner);

	if (!task)
		return;
	spin_lock(&tasks_lock);
	task->started = false;
	task->visit.token = 0;
	spin_unlock(&tasks_lock);
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 16, 0)
static void on_exit(void *unused, struct task_struct *owner, bool group_dead)
#else
static void on_exit(void *unused, struct task_struct *owner)
#endif
{
	struct dmvx_task *task;

	/* Looked up under the lock, or a registration could slip in behind. */
	spin_lock(&tasks_lock);
	task = find(owner);
	if (task)
		hash_del_rcu(&task->link);
	spin_unlock(&tasks_lock);
	if (!task)
		return;
	if (refcount_dec_and_test(&task->variant->tasks)) {
		kfree(task->variant);
		module_put(THIS_MODULE);
	}
	kfree_rcu(task, rcu);
}

/* The kernel does not export these tracepoints, but lets modules look them up. */
static struct hook {
	const char *name;
	void *probe;
	struct tracepoint *point;
} hooks[] = {
	{ "sched_process_fork", on_fork },
	{ "sched_process_exec", on_exec },
	{ "sched_process_exit", on_exit },
};

static void attach(struct tracepoint *point, void *unused)
{
	struct hook *hook;

	for (hook = hooks; hook < hooks + ARRAY_SIZE(hooks); hook++)
		if (!strcmp(point->name, hook->name) &&
		    !tracepoint_probe_register(point, hook->probe, NULL))
			hook->point = point;
}

int dmvx_tasks_init(void)
{
	struct hook *hook;

	/* These do nothing, but fail the build if a tracepoint's arguments have changed. */
	check_trace_callback_type_sched_process_fork(on_fork);
	check_trace_callback_type_sched_process_exec(on_exec);
	check_trace_callback_type_sched_process_exit(on_exit);
	for_each_kernel_tracepoint(attach, NULL);
	for (hook = hooks; hook < hooks + ARRAY_SIZE(hooks); hook++) {
		if (!hook->point) {
			pr_err("cannot attach to the tracepoint %s\n", hook->name);
			dmvx_tasks_exit();
			return -ENODEV;
		}
	}
	return 0;
}

void dmvx_tasks_exit(void)
{
	struct hook *hook;

	for (hook = hooks; hook < hooks + ARRAY_SIZE(hooks); hook++)
		if (hook->point)
			tracepoint_probe_unregister(hook->point, hook->probe, NULL);
	/* The last task may still be in on_exit(), after it has unpinned the module. */
	tracepoint_synchronize_unregister();
}
