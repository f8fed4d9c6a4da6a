/* A socket below libssl, whose every wait ends at a deadline. It waits itself, or leaves that to a loop. */
#ifndef PQTAP_CHANNEL_H
#define PQTAP_CHANNEL_H

#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include <openssl/bio.h>

/* Beside these, a channel's `fault` can be any errno. */
enum { FAULT_DEADLINE = -1, FAULT_INTERRUPTED = -2, FAULT_CLOSED = -3, FAULT_SILENT = -4 };

struct channel {
    int socket; /* non-blocking */
    int64_t deadline_ns;
    struct pollfd interrupt; /* an event here ends a wait early */
    int send_flags;
    int segment_bytes; /* if set, no write is longer */
    int64_t pause_ns;  /* if set, the first write is cut short, and the second waits so long */
    long writes;
    bool is_turned_away; /* the peer spoke or closed during the pause, so nothing more is sent */
    bool leaving; /* once set, silence ends a wait if all that was sent is acknowledged */
    bool evented; /* where it would wait, a call fails with `blocked` set, and is to be made again */
    bool blocked;
    int fault;   /* 0, or what went wrong before the library had an error of its own */
    BIO *buffer; /* where libssl collects a flight, while it does */
    pthread_mutex_t *held; /* if set, it is let go during each wait */
};

/* Parse `10.0.0.1:4433` or `[fd00::1]:4433`. No name is ever looked up. */
struct addrinfo *parse_address(const char *text);

/* A UDP socket, or one for TCP without Nagle's delay; `type` is that of socket(2). */
int open_socket(const struct addrinfo *address, int type);
/* The same, or -1 if the process may open no more files. */
int try_socket(const struct addrinfo *address, int type);
/* Connect from this port. False if it is taken, and the kernel then chooses another. */
bool prefer_port(int socket, const struct addrinfo *peer, long port);

/* poll(2) with a deadline. */
int poll_until(struct pollfd *watched, nfds_t count, int64_t deadline_ns);

BIO *channel_bio(struct channel *channel);
bool channel_connect(struct channel *channel, const struct addrinfo *address);

/* Once connected: write each segment by itself, so that a capture on this host shows it as the wire will. */
void channel_keep_segments_apart(struct channel *channel);

/* Over QUIC, libssl reads the socket itself. True if a datagram or `until_ns` has come. */
bool channel_await_datagram(struct channel *channel, int64_t until_ns);

/* Discard input until the peer closes or something goes wrong. False only while it is blocked. */
bool channel_await_close(struct channel *channel);

/* Segments sent again so far, or -1. */
int channel_retransmissions(const struct channel *channel);

/* Close; with `reset`, drop what is unsent and tell the peer by RST. */
void channel_close(struct channel *channel, bool reset);

#endif
