#define _GNU_SOURCE
#include "workers.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rows.h"
#include "util.h"

static struct worker {
    pid_t pid;
    FILE *rows;
} *others;
static long other_count;
static FILE *to_first; /* NULL in the first */

/* The kernel spreads no processes over isolated cores. */
static void pin(const cpu_set_t *allowed, long index)
{
    long skip = index % CPU_COUNT(allowed);
    int cpu = 0;
    while (!CPU_ISSET(cpu, allowed) || skip--)
        cpu++;
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET(cpu, &own);
    if (sched_setaffinity(0, sizeof own, &own) != 0)
        fail("cannot move to CPU %d: %s", cpu, strerror(errno));
}

/* A worker that dies must not leave a server that goes on with fewer cores. */
static void on_death(int signal, siginfo_t *child, void *context)
{
    (void)signal, (void)context;
    static const char message[] = "pqtap-endpoint: a worker has died\n";
    if (child->si_code != CLD_EXITED || child->si_status != 0)
        _exit(write(STDERR_FILENO, message, sizeof message - 1) < 0 ? 2 : 1);
}

long workers_start(long count)
{
    cpu_set_t allowed;
    if (count < 2)
        return 0;
    struct sigaction action = {.sa_sigaction = on_death, .sa_flags = SA_SIGINFO | SA_NOCLDSTOP | SA_RESTART};
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || sigaction(SIGCHLD, &action, NULL) != 0)
        fail("cannot prepare the workers: %s", strerror(errno));
    others = resize(NULL, (size_t)count * sizeof *others);
    fflush(NULL);
    for (long index = 1; index < count; index++) {
        int ends[2];
        pid_t pid = pipe(ends) == 0 ? fork() : -1;
        FILE *rows = pid < 0 ? NULL : fdopen(ends[!pid], pid ? "r" : "w");
        if (!rows)
            fail("cannot start a worker: %s", strerror(errno));
        close(ends[!!pid]);
        if (!pid) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            to_first = rows;
            rows_forget();
            pin(&allowed, index);
            return index;
        }
        others[other_count++] = (struct worker){pid, rows};
    }
    pin(&allowed, 0);
    return 0;
}

void workers_print_pids(void)
{
    if (!other_count)
        return;
    printf(",\"pids\":[%d", getpid());
    for (long i = 0; i < other_count; i++)
        printf(",%d", others[i].pid);
    putchar(']');
}

void workers_join(void)
{
    if (to_first) {
        rows_send(to_first);
        _exit(fflush(NULL) != 0);
    }
    for (long i = 0; i < other_count; i++) {
        int status;
        rows_receive(others[i].rows);
        if (waitpid(others[i].pid, &status, 0) < 0 || status != 0)
            fail("a worker has died");
        fclose(others[i].rows);
    }
    free(others);
}
