/* Taking turns with other clients, as `pqtap-wire turns` hands them out. */
#ifndef PQTAP_TURNS_H
#define PQTAP_TURNS_H

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

struct turns {
    int socket;
    int64_t length_ns;
    int64_t over_ns; /* when the present turn is over; 0 before the first */
};

struct turns turns_join(const char *name, long seat, int64_t length_ns);

/* Hand back the turn, if there is one, and wait for the next. False if none will come, or after `stop`. */
bool turns_await(struct turns *turns, double progress, struct pollfd stop);

#endif
