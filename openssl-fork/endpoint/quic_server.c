/* The QUIC server: one thread answers all connections, since they share a socket. */
#define _GNU_SOURCE
#include "quic.h"

#if HAS_QUIC
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <openssl/err.h>

#include "util.h"

enum stage { SHAKING_HANDS, READING, WRITING, LINGERING, OVER };

struct visitor {
    struct connection connection; /* first, so that the SSL's own data is the visitor too */
    enum stage stage;
    /* A browser opens three streams before that of its request, and gives up if one is closed. */
    SSL *streams[8], *request;
    size_t opened, written;
    struct visitor *next;
};

struct response {
    unsigned char *bytes;
    size_t length;
};

/* HTTP/3's frames: HEADERS with the status 200, and DATA. */
static struct response build_response(long size)
{
    const unsigned char head[] = {1, 3, 0, 0, 0xd9, 0, 0x80 | size >> 24, size >> 16, size >> 8, size};
    struct response response = {.length = sizeof head + (size_t)size};
    response.bytes = memset(resize(NULL, response.length), 'x', response.length);
    memcpy(response.bytes, head, sizeof head);
    return response;
}

/* libssl begins the handshake before it hands a connection out. */
static int greet(SSL_CTX *context, SSL *ssl, void *options)
{
    (void)context;
    struct visitor *visitor = resize(NULL, sizeof *visitor);
    *visitor = (struct visitor){.connection.timeout_ns = ((struct options *)options)->timeout_ms * NS_PER_MS};
    connection_adopt(&visitor->connection, ssl);
    connection_start(&visitor->connection, -1);
    return 1;
}

static bool has_request(struct visitor *visitor)
{
    for (SSL *stream; !visitor->request && visitor->opened < COUNT(visitor->streams) &&
                      (stream = SSL_accept_stream(visitor->connection.ssl, SSL_ACCEPT_STREAM_NO_BLOCK));) {
        visitor->streams[visitor->opened++] = stream;
        if (SSL_get_stream_type(stream) == SSL_STREAM_TYPE_BIDI)
            visitor->request = stream;
    }
    return visitor->request;
}

/* Take a step, and return what the library said. */
static int step(struct visitor *visitor, struct response response)
{
    SSL *ssl = visitor->connection.ssl;
    char request[4096];
    size_t written = 0;
    int result;
    switch (visitor->stage) {
    case SHAKING_HANDS:
        if ((result = SSL_do_handshake(ssl)) == 1) {
            connection_note_handshake(&visitor->connection);
            visitor->stage = READING;
        }
        return result;
    case READING:
        if ((result = has_request(visitor) ? SSL_read(visitor->request, request, sizeof request) : 0) > 0)
            visitor->stage = WRITING;
        return result;
    default:
        result = SSL_write_ex2(visitor->request, response.bytes + visitor->written,
                               response.length - visitor->written, SSL_WRITE_FLAG_CONCLUDE, &written);
        if ((visitor->written += written) == response.length) {
            connection_add_row(&visitor->connection);
            visitor->stage = LINGERING; /* A lost part must be sent again. */
        }
        return result;
    }
}

/* A connection that stays silent leaves no row: it is the client's timeout, or a late copy of a ClientHello. */
static void attend(struct visitor *visitor, struct response response)
{
    struct connection *connection = &visitor->connection;
    int result = 1;
    while (visitor->stage < LINGERING && result > 0)
        result = step(visitor, response);
    SSL_CONN_CLOSE_INFO closing;
    if (SSL_get_conn_close_info(connection->ssl, &closing, sizeof closing)) {
        bool is_ours = (closing.flags & SSL_CONN_CLOSE_FLAG_LOCAL) && closing.error_code;
        if (visitor->stage < LINGERING && is_ours && closing.error_code != OSSL_QUIC_LOCAL_ERR_IDLE_TIMEOUT) {
            connection_failed(connection, NULL);
            connection_add_row(connection);
            /* It answers a client that has missed the reason. */
            visitor->stage = LINGERING;
        }
        if (!is_ours)
            visitor->stage = OVER;
    }
    if (now_ns() > connection->channel.deadline_ns)
        visitor->stage = OVER;
    ERR_clear_error();
}

void quic_serve(const struct options *options, SSL_CTX *context, int socket)
{
    struct response response = build_response(options->page_bytes);
    SSL_CTX_set_new_pending_conn_cb(context, greet, (void *)options);
    SSL *listener = SSL_new_listener(context, options->retry ? 0 : SSL_LISTENER_FLAG_NO_VALIDATE);
    if (!listener || !SSL_set_fd(listener, socket) || !SSL_set_blocking_mode(listener, 0) || !SSL_listen(listener))
        fail("cannot listen for QUIC");
    struct visitor *visitors = NULL;
    struct pollfd watched[] = {{.fd = socket, .events = POLLIN}, {.fd = STDIN_FILENO, .events = POLLIN}};
    for (char ignored[256]; !watched[1].revents || read(STDIN_FILENO, ignored, sizeof ignored) > 0;) {
        SSL_handle_events(listener);
        while (SSL_get_accept_connection_queue_len(listener)) {
            struct visitor *visitor = SSL_get_app_data(SSL_accept_connection(listener, SSL_ACCEPT_CONNECTION_NO_BLOCK));
            /* Otherwise each call would take in datagrams for connections that have had their turn. */
            SSL_set_event_handling_mode(visitor->connection.ssl, SSL_VALUE_EVENT_HANDLING_MODE_EXPLICIT);
            SSL_set_default_stream_mode(visitor->connection.ssl, SSL_DEFAULT_STREAM_MODE_NONE);
            /* Not inherited from the context. Without it, the start of a large page would wait unsent. */
            SSL_set_mode(visitor->connection.ssl, SSL_MODE_ENABLE_PARTIAL_WRITE);
            visitor->next = visitors;
            visitors = visitor;
        }
        bool has_written = false;
        for (struct visitor **link = &visitors, *visitor; (visitor = *link);) {
            size_t written = visitor->written;
            attend(visitor, response);
            has_written |= visitor->written > written;
            if (visitor->stage == OVER) {
                *link = visitor->next;
                while (visitor->opened)
                    SSL_free(visitor->streams[--visitor->opened]);
                SSL_free(visitor->connection.ssl);
                free(visitor);
            } else {
                link = &visitor->next;
            }
        }
        watched[1].revents = 0;
        if (!has_written)
            poll_until(watched, COUNT(watched), quic_next_event_ns(listener));
    }
    free(response.bytes);
}
#endif
