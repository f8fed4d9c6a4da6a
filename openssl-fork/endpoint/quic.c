#define _GNU_SOURCE
#include "quic.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#include <openssl/err.h>

#include "util.h"

#if HAS_QUIC
#include <openssl/quic.h>

#define TICKET_NS (100 * NS_PER_MS) /* A ticket comes with the confirmation, or soon after it. */

enum { DATA = 0, HEADERS = 1, STATUS_200 = 0xd9, H3_NO_ERROR = 0x100 };

static const unsigned char PROTOCOLS[] = "\2h3";

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned offered_length, void *argument)
{
    (void)ssl, (void)offered, (void)offered_length, (void)argument;
    *chosen = PROTOCOLS + 1;
    *length = PROTOCOLS[0];
    return SSL_TLSEXT_ERR_OK;
}

SSL_CTX *quic_context(bool is_server)
{
    SSL_CTX *context = SSL_CTX_new(is_server ? OSSL_QUIC_server_method() : OSSL_QUIC_client_method());
    if (!context || SSL_CTX_set_alpn_protos(context, PROTOCOLS, sizeof PROTOCOLS - 1) != 0)
        fail("cannot start QUIC");
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    return context;
}

void quic_outlast(SSL *ssl, int64_t timeout_ns)
{
    SSL_set_feature_request_uint(ssl, SSL_VALUE_QUIC_IDLE_TIMEOUT, (uint64_t)(timeout_ns / NS_PER_MS) + 1000);
}

/* libssl keeps a server's token by its address, and cannot be told not to. A token would lift the limits of every
 * connection but the first, so each calls the server by another address. A connected socket never uses that. */
static bool meet_as_stranger(SSL *ssl)
{
    static atomic_uint count;
    unsigned alias = htonl(++count % (1 << 24)); /* in 0.0.0.0/8, which has no hosts */
    BIO_ADDR *address = BIO_ADDR_new();
    bool done = address && BIO_ADDR_rawmake(address, AF_INET, &alias, sizeof alias, htons(1)) &&
                SSL_set1_initial_peer_addr(ssl, address);
    BIO_ADDR_free(address);
    return done;
}

bool quic_connect(struct connection *connection, const struct addrinfo *address)
{
    struct channel *channel = &connection->channel;
    if (connect(channel->socket, address->ai_addr, address->ai_addrlen) != 0)
        return channel->fault = errno, false;
    quic_outlast(connection->ssl, connection->timeout_ns);
    /* A server of HTTP/3 opens streams that must not be refused. */
    if (!SSL_set_fd(connection->ssl, channel->socket) || !SSL_set_blocking_mode(connection->ssl, 0) ||
        !meet_as_stranger(connection->ssl) ||
        !SSL_set_incoming_stream_policy(connection->ssl, SSL_INCOMING_STREAM_POLICY_ACCEPT, 0))
        fail("cannot use a UDP socket");
    return true;
}

int64_t quic_next_event_ns(SSL *ssl)
{
    struct timeval left;
    int is_never;
    if (!SSL_get_event_timeout(ssl, &left, &is_never) || is_never)
        return INT64_MAX;
    return now_ns() + left.tv_sec * NS_PER_S + left.tv_usec * NS_PER_US;
}

bool quic_may_retry(struct connection *connection, int result)
{
    int error = SSL_get_error(connection->ssl, result);
    return (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) &&
           channel_await_datagram(&connection->channel, quic_next_event_ns(connection->ssl));
}

struct reader {
    struct connection *connection;
    int at, filled;
    unsigned char data[1 << 14];
};

/* Pass over bytes, and return the last; -1 if the stream ends first. */
static int advance(struct reader *reader, int64_t bytes)
{
    while (bytes > reader->filled - reader->at) {
        bytes -= reader->filled - reader->at;
        reader->at = 0;
        while ((reader->filled = SSL_read(reader->connection->ssl, reader->data, sizeof reader->data)) <= 0)
            if (!quic_may_retry(reader->connection, reader->filled))
                return reader->filled = 0, -1;
        connection_note_response(reader->connection);
    }
    return reader->data[(reader->at += (int)bytes) - 1];
}

/* RFC 9000, 16; negative at the end. */
static int64_t read_number(struct reader *reader)
{
    int first = advance(reader, 1);
    int64_t number = first < 0 ? -1 : first & 0x3f;
    for (int more = first < 0 ? 0 : (1 << (first >> 6)) - 1; more && number >= 0; more--)
        number = number << 8 | advance(reader, 1);
    return number;
}

bool quic_fetch_page(struct connection *connection, const char *host, long page_bytes)
{
    /* GET https://HOST/, from QPACK's static table. */
    char request[160];
    int named = (int)strnlen(host, 126), length = 7 + named;
    memcpy(request, (char[]){HEADERS, 0x40, length, 0, 0, 0xd1, 0xd7, 0xc1, 0x50, named}, 10);
    memcpy(request + 10, host, (size_t)named);
    size_t written;
    for (int result; !(result = SSL_write_ex2(connection->ssl, request, 3 + (size_t)length, SSL_WRITE_FLAG_CONCLUDE,
                                              &written));)
        if (!quic_may_retry(connection, result))
            return connection_failed(connection, "sending the request");

    struct reader reader;
    reader.connection = connection;
    reader.at = reader.filled = 0;
    bool is_ok = false;
    int64_t size = 0;
    for (int64_t type, bytes; (type = read_number(&reader)) >= 0 && (bytes = read_number(&reader)) >= 0;) {
        size += type == DATA ? bytes : 0;
        if (type == HEADERS && bytes >= 3)
            is_ok |= advance(&reader, 3) == STATUS_200, bytes -= 3;
        if (bytes && advance(&reader, bytes) < 0)
            return connection_failed(connection, "reading the page");
    }
    if (SSL_get_stream_read_state(connection->ssl) != SSL_STREAM_STATE_FINISHED)
        return connection_failed(connection, "waiting for the page");
    if (!is_ok)
        return connection_rejected(connection, "the server's status is not 200");
    return connection_note_page(connection, (long)size, page_bytes);
}

/* Let libssl take in what comes, until `until_ns` at most. False if the connection is over. */
static bool listen_until(struct connection *connection, int64_t until_ns)
{
    SSL_CONN_CLOSE_INFO close;
    SSL *ssl = connection->ssl;
    return SSL_get_conn_close_info(ssl, &close, sizeof close) != 1 &&
           channel_await_datagram(&connection->channel, MIN(until_ns, quic_next_event_ns(ssl))) &&
           SSL_handle_events(ssl);
}

bool quic_await_confirmation(struct connection *connection, bool wants_ticket)
{
    while (!connection->is_confirmed)
        if (!listen_until(connection, INT64_MAX))
            return connection_failed(connection, "after the handshake");
    int64_t until_ns = now_ns() + TICKET_NS + connection->row.client_ns;
    while (wants_ticket && !SSL_SESSION_has_ticket(SSL_get_session(connection->ssl)) && now_ns() < until_ns &&
           listen_until(connection, until_ns))
        continue;
    return true;
}

const char *quic_why_closed(SSL *ssl, char buffer[static 80])
{
    SSL_CONN_CLOSE_INFO close;
    if (SSL_get_verify_result(ssl) != X509_V_OK)
        return "certificate verify failed";
    if (ERR_GET_LIB(ERR_peek_error()) == ERR_LIB_SYS)
        return strerror(ERR_GET_REASON(ERR_peek_error()));
    if (SSL_get_conn_close_info(ssl, &close, sizeof close) != 1 || close.flags & SSL_CONN_CLOSE_FLAG_LOCAL)
        return NULL;
    if (close.flags & SSL_CONN_CLOSE_FLAG_TRANSPORT && close.error_code >> 8 == 1) /* RFC 9001, 4.8 */
        snprintf(buffer, 80, "quic alert %s", SSL_alert_desc_string_long((int)close.error_code));
    else
        snprintf(buffer, 80, "the peer closed the connection with the code %#llx", (unsigned long long)close.error_code);
    return buffer;
}

void quic_close(SSL *ssl)
{
    uint64_t flags = SSL_SHUTDOWN_FLAG_RAPID | SSL_SHUTDOWN_FLAG_NO_STREAM_FLUSH | SSL_SHUTDOWN_FLAG_NO_BLOCK;
    SSL_SHUTDOWN_EX_ARGS reason = {.quic_error_code = H3_NO_ERROR};
    int is_over = SSL_shutdown_ex(ssl, flags, &reason, sizeof reason);
    (void)is_over;
}

#else
#pragma GCC diagnostic ignored "-Wunused-parameter"

SSL_CTX *quic_context(bool is_server) { fail("this stack has no QUIC"); }
bool quic_connect(struct connection *connection, const struct addrinfo *address) { return false; }
bool quic_may_retry(struct connection *connection, int result) { return false; }
bool quic_fetch_page(struct connection *connection, const char *host, long page_bytes) { return false; }
bool quic_await_confirmation(struct connection *connection, bool wants_ticket) { return false; }
const char *quic_why_closed(SSL *ssl, char buffer[static 80]) { return NULL; }
void quic_close(SSL *ssl) {}
void quic_serve(const struct options *options, SSL_CTX *context, int socket) {}
#endif
