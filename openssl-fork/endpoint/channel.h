/* A TCP socket that looks blocking to libssl, but whose every wait ends at a deadline. */
#ifndef PQTAP_CHANNEL_H
#define PQTAP_CHANNEL_H

#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include <openssl/bio.h>

/* Beside these, a channel's `fault` can be any errno. */
enum { FAULT_DEADLINE = -1, FAULT_INTERRUPTED = -2, FAULT_CLOSED = -3 };

struct channel {
    int socket; /* non-blocking */
    int64_t deadline_ns;
    struct pollfd interrupt; /* an event here ends a wait early */
    int send_flags;
    int fault;   /* 0, or what went wrong before the library had an error of its own */
    BIO *buffer; /* where libssl collects a flight, while it does */
    pthread_mutex_t *held; /* if set, it is let go during each wait */
};

/* Parse `10.0.0.1:4433` or `[fd00::1]:4433`. No name is ever looked up. */
struct addrinfo *parse_address(const char *text);

/* A TCP socket without Nagle's delay; `flags` are those of socket(2). */
int open_socket(const struct addrinfo *address, int flags);

/* poll(2) with a deadline. */
int poll_until(struct pollfd *watched, nfds_t count, int64_t deadline_ns);

BIO *channel_bio(struct channel *channel);
bool channel_connect(struct channel *channel, const struct addrinfo *address);

/* Discard input until the peer closes or something goes wrong. */
void channel_await_close(struct channel *channel);

/* Segments sent again so far, or -1. */
int channel_retransmissions(const struct channel *channel);

/* Close; with `reset`, drop what is unsent and tell the peer by RST. */
void channel_close(struct channel *channel, bool reset);

#endif
