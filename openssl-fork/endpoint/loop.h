/* Many connections in one thread: each goes on when its socket is ready, or its time has come. */
#ifndef PQTAP_LOOP_H
#define PQTAP_LOOP_H

#include "connection.h"

struct loop {
    void *end; /* the client or the server, for the stages and these two functions */
    int source; /* readable when a connection is to begin */
    /* A new connection on the heap, or NULL. It may call loop_pause or loop_drain. */
    struct connection *(*begin)(struct loop *loop);
    void (*finish)(struct connection *connection);
    int stop; /* once it is readable, all connections time out */

    /* The loop's own. */
    int epoll;
    bool paused, draining;
    TAILQ_HEAD(queue, connection) queues[2]; /* by their time; the second has those that are held open */
};

/* Returns after `stop`, or when it has drained. */
void loop_run(struct loop *loop);

/* Begin nothing until a connection has ended. */
void loop_pause(struct loop *loop);

/* Begin nothing more. */
void loop_drain(struct loop *loop);

#endif
