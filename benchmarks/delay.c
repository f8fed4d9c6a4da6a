/* Preloaded into a server, it computes for DELAY_NS before each ServerHello is sent. */
#define _GNU_SOURCE
#include <stdint.h>
#include <sys/socket.h>
#include <time.h>

enum { HANDSHAKE_RECORD = 22 };

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

ssize_t send(int socket, const void *data, size_t length, int flags)
{
    if (length && *(const unsigned char *)data == HANDSHAKE_RECORD)
        for (int64_t end = now_ns() + DELAY_NS; now_ns() < end;)
            continue;
    return sendto(socket, data, length, flags, NULL, 0);
}
