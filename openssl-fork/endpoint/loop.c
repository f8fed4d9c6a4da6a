#include "loop.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#include "util.h"

static void watch(struct loop *loop, int descriptor, uint32_t events, void *owner)
{
    if (epoll_ctl(loop->epoll, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){events, {.ptr = owner}}) != 0)
        fail("cannot watch a socket: %s", strerror(errno));
}

/* Of several processes that wait at one listener, a connection wakes only one. */
static void watch_source(struct loop *loop)
{
    watch(loop, loop->source, EPOLLIN | EPOLLEXCLUSIVE, &loop->source);
    loop->paused = false;
}

void loop_pause(struct loop *loop)
{
    epoll_ctl(loop->epoll, EPOLL_CTL_DEL, loop->source, NULL);
    loop->paused = true;
}

void loop_drain(struct loop *loop)
{
    loop_pause(loop);
    loop->draining = true;
}

/* Times come nearly in order, so its place is near the end. */
static void enqueue(struct loop *loop, struct connection *connection, int64_t until_ns)
{
    connection->waiting.until_ns = until_ns;
    struct queue *queue = &loop->queues[connection->waiting.held = connection->held_until_ns];
    struct connection *before = TAILQ_LAST(queue, queue);
    while (before && before->waiting.until_ns > until_ns)
        before = TAILQ_PREV(before, queue, waiting.neighbours);
    if (before)
        TAILQ_INSERT_AFTER(queue, before, connection, waiting.neighbours);
    else
        TAILQ_INSERT_HEAD(queue, connection, waiting.neighbours);
}

static void advance(struct loop *loop, struct connection *connection)
{
    bool is_over = connection_advance(connection, loop->end), has_waited = connection->waiting.until_ns;
    int64_t until_ns = connection->held_until_ns ? connection->held_until_ns : connection->channel.deadline_ns;
    if (!is_over && until_ns == connection->waiting.until_ns)
        return;
    if (has_waited)
        TAILQ_REMOVE(&loop->queues[connection->waiting.held], connection, waiting.neighbours);
    if (is_over) {
        loop->finish(connection);
        free(connection);
        if (loop->paused && !loop->draining)
            watch_source(loop);
        return;
    }
    if (!has_waited)
        watch(loop, connection->channel.socket, EPOLLIN | EPOLLOUT | EPOLLET, connection);
    enqueue(loop, connection, until_ns);
}

/* The connection whose time comes first, or NULL. */
static struct connection *earliest(struct loop *loop)
{
    struct connection *one = TAILQ_FIRST(&loop->queues[0]), *other = TAILQ_FIRST(&loop->queues[1]);
    return one && (!other || one->waiting.until_ns <= other->waiting.until_ns) ? one : other;
}

static void stop(struct loop *loop)
{
    loop_drain(loop);
    for (struct connection *connection; (connection = earliest(loop)); advance(loop, connection))
        connection->channel.deadline_ns = 0;
}

/* Open connections come before a new one. So an end that is too slow begins late, where that shows. */
static void take_events(struct loop *loop, int timeout_ms)
{
    struct epoll_event events[256];
    int count = epoll_wait(loop->epoll, events, COUNT(events), timeout_ms);
    if (count < 0 && errno != EINTR)
        fail("cannot wait: %s", strerror(errno));
    bool is_due = false, is_stopped = false;
    for (int i = 0; i < count; i++) {
        void *owner = events[i].data.ptr;
        is_due |= owner == &loop->source;
        is_stopped |= owner == &loop->stop;
        if (owner != &loop->source && owner != &loop->stop)
            advance(loop, owner);
    }
    struct connection *fresh = is_due && !is_stopped ? loop->begin(loop) : NULL;
    if (fresh)
        advance(loop, fresh);
    if (is_stopped)
        stop(loop);
}

void loop_run(struct loop *loop)
{
    if ((loop->epoll = epoll_create1(0)) < 0)
        fail("cannot make an epoll: %s", strerror(errno));
    for (size_t i = 0; i < COUNT(loop->queues); i++)
        TAILQ_INIT(&loop->queues[i]);
    watch(loop, loop->stop, EPOLLIN, &loop->stop);
    watch_source(loop);
    for (struct connection *next; (next = earliest(loop)) || !loop->draining;) {
        int64_t left_ns = next ? next->waiting.until_ns - now_ns() : NS_PER_S;
        if (left_ns > 0)
            take_events(loop, (int)(MIN(left_ns, NS_PER_S) / NS_PER_MS) + 1);
        else
            advance(loop, next);
    }
    close(loop->epoll);
}
