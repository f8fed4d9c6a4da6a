#define _GNU_SOURCE
#include "turns.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "channel.h"
#include "util.h"

struct turns turns_join(const char *name, long seat, int64_t length_ns)
{
    /* A name that starts with a zero byte is in no file system. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
    socklen_t length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1));
    struct turns turns = {.socket = socket(AF_UNIX, SOCK_STREAM, 0), .length_ns = length_ns};
    if (connect(turns.socket, (struct sockaddr *)&address, length) != 0 ||
        dprintf(turns.socket, "%ld\n", seat) < 0)
        fail("cannot take turns at %s: %s", name, strerror(errno));
    return turns;
}

bool turns_await(struct turns *turns, double progress, struct pollfd stop)
{
    struct pollfd watched[] = {{.fd = turns->socket, .events = POLLIN}, stop};
    char word;
    /* What a turn overran comes off the next, so that all clients keep step. */
    int64_t overrun_ns = turns->over_ns ? (now_ns() - turns->over_ns) % turns->length_ns : 0;
    if (turns->over_ns && dprintf(turns->socket, "%.9f\n", progress) < 0)
        return false;
    poll_until(watched, COUNT(watched), INT64_MAX);
    turns->over_ns = now_ns() + turns->length_ns - overrun_ns;
    return !watched[1].revents && read(turns->socket, &word, 1) == 1;
}
