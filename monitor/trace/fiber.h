/* Fibers let each task's handling read as straight code, though the monitor has one thread. */
#pragma once

struct ev_loop;
struct fiber;

void fibers_attach(struct ev_loop *loop);

/* The body first runs from the loop. The fiber is freed when it returns. */
struct fiber *fiber_start(void (*body)(void *), void *argument);

/* Lets the loop run until this fiber is woken. Callers check their condition again. */
void fiber_wait(void);
void fiber_sleep(double seconds);
void fiber_wake(struct fiber *fiber);

/* NULL in the loop. */
struct fiber *fiber_current(void);

/* Runs the errand on the loop's own stack. A fiber that calls this waits until it is done. */
void fiber_run_in_loop(void (*errand)(const void *), const void *argument);

/* No fiber runs between these two. For the loop. */
void fibers_stop(void);
void fibers_resume(void);
