#define _GNU_SOURCE
#include "channel.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <openssl/err.h>

#include "util.h"

static BIO_METHOD *method;

struct addrinfo *parse_address(const char *text)
{
    char host[128], port[6], rest;
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *address;
    const char *form = *text == '[' ? "[%127[^]]]:%5[0-9]%c" : "%127[^:]:%5[0-9]%c";
    if (sscanf(text, form, host, port, &rest) != 2 || atoi(port) > 65535 ||
        getaddrinfo(host, port, &hints, &address) != 0)
        fail("\"%s\" is not an address like 10.0.0.1:4433 or [fd00::1]:4433", text);
    return address;
}

int open_socket(const struct addrinfo *address, int flags)
{
    int descriptor = socket(address->ai_family, SOCK_STREAM | flags, 0);
    if (descriptor < 0 || setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0)
        fail("cannot open a socket: %s", strerror(errno));
    return descriptor;
}

int poll_until(struct pollfd *watched, nfds_t count, int64_t deadline_ns)
{
    for (int64_t left; (left = deadline_ns - now_ns()) > 0;) {
        int ready = ppoll(watched, count, &(struct timespec){left / NS_PER_S, left % NS_PER_S}, NULL);
        if (ready >= 0)
            return ready;
        if (errno != EINTR)
            fail("cannot wait: %s", strerror(errno));
    }
    return 0;
}

/* Keep the first cause: an alert that cannot be sent is only the consequence of another error. */
static bool note_fault(struct channel *channel, int fault)
{
    if (!channel->fault && !ERR_peek_error())
        channel->fault = fault;
    return false;
}

static bool await(struct channel *channel, short events)
{
    struct pollfd watched[] = {{.fd = channel->socket, .events = events}, channel->interrupt};
    if (channel->held)
        pthread_mutex_unlock(channel->held);
    int ready = poll_until(watched, COUNT(watched), channel->deadline_ns);
    if (channel->held)
        pthread_mutex_lock(channel->held);
    if (!ready)
        return note_fault(channel, FAULT_DEADLINE);
    return watched[0].revents || note_fault(channel, FAULT_INTERRUPTED);
}

/* After a call that has set errno: whether to make it again. */
static bool may_retry(struct channel *channel, short events)
{
    return errno == EAGAIN ? await(channel, events) : note_fault(channel, errno);
}

static int receive(struct channel *channel, char *data, int length)
{
    ssize_t received;
    while ((received = recv(channel->socket, data, (size_t)length, 0)) < 0)
        if (!may_retry(channel, POLLIN))
            return -1;
    if (received == 0)
        note_fault(channel, FAULT_CLOSED);
    return (int)received;
}

static int bio_read(BIO *bio, char *data, int length)
{
    return receive(BIO_get_data(bio), data, length);
}

static int bio_write(BIO *bio, const char *data, int length)
{
    struct channel *channel = BIO_get_data(bio);
    ssize_t sent;
    while ((sent = send(channel->socket, data, (size_t)length, channel->send_flags)) < 0)
        if (!may_retry(channel, POLLOUT))
            return -1;
    return (int)sent;
}

/* No public call returns libssl's buffer, but the BIO below it is told when it comes and goes. */
static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)number;
    struct channel *channel = BIO_get_data(bio);
    if (command == BIO_CTRL_PUSH)
        channel->buffer = pointer;
    if (command == BIO_CTRL_POP)
        channel->buffer = NULL;
    return command == BIO_CTRL_FLUSH;
}

static void define_method(void)
{
    method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "channel");
    if (!method || !BIO_meth_set_read(method, bio_read) || !BIO_meth_set_write(method, bio_write) ||
        !BIO_meth_set_ctrl(method, bio_control))
        fail("cannot define a BIO");
}

BIO *channel_bio(struct channel *channel)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, define_method);
    BIO *bio = BIO_new(method);
    if (!bio)
        fail("cannot make a BIO");
    BIO_set_data(bio, channel);
    BIO_set_init(bio, 1);
    return bio;
}

bool channel_connect(struct channel *channel, const struct addrinfo *address)
{
    if (connect(channel->socket, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)
        return note_fault(channel, errno);
    if (!await(channel, POLLOUT))
        return false;
    int error = 0;
    getsockopt(channel->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return !error || note_fault(channel, error);
}

void channel_await_close(struct channel *channel)
{
    char ignored[256];
    while (receive(channel, ignored, sizeof ignored) > 0)
        continue;
}

int channel_retransmissions(const struct channel *channel)
{
    struct tcp_info info;
    if (getsockopt(channel->socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0)
        return -1;
    return (int)info.tcpi_total_retrans;
}

void channel_close(struct channel *channel, bool reset)
{
    if (reset)
        setsockopt(channel->socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(channel->socket);
}
