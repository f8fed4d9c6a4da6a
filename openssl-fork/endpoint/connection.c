#define _GNU_SOURCE
#include "connection.h"

#include <errno.h>
#include <string.h>

#include <openssl/err.h>

#include "util.h"

enum { MESSAGE_HEADER_BYTES = 4, RANDOM_OFFSET = MESSAGE_HEADER_BYTES + 2 };

static void push(struct channel *channel)
{
    if (!channel->buffer)
        fail("this libssl hides its write buffer, so it cannot push. Use flush=buffered.");
    (void)BIO_flush(channel->buffer); /* If this fails, so does libssl's own flush. */
}

static void on_message(int sent, int version, int content_type, const void *content, size_t length,
                       SSL *ssl, void *argument)
{
    (void)version, (void)ssl;
    struct connection *connection = argument;
    struct row *row = &connection->row;
    const unsigned char *message = content;
    if (content_type != SSL3_RT_HANDSHAKE || length < RANDOM_OFFSET + sizeof row->client_random)
        return;

    switch (message[0]) {
    case SSL3_MT_CLIENT_HELLO:
        memcpy(row->client_random, message + RANDOM_OFFSET, sizeof row->client_random);
        row->has_random = true;
        break;
    case SSL3_MT_CERTIFICATE_VERIFY:
        if (!sent)
            connection->claimed_sigalg = read_u16(message + MESSAGE_HEADER_BYTES);
        break;
    case SSL3_MT_SERVER_HELLO:
    case SSL3_MT_CERTIFICATE:
        if (sent && connection->push)
            push(&connection->channel);
        break;
    }
}

void connection_init(struct connection *connection, SSL_CTX *context)
{
    connection->row = (struct row){.client_ns = UNKNOWN, .peer_sigalg = UNKNOWN};
    connection->claimed_sigalg = UNKNOWN;
    if (!(connection->ssl = SSL_new(context)))
        fail("cannot make a connection");
    BIO *bio = channel_bio(&connection->channel);
    SSL_set_bio(connection->ssl, bio, bio);
    SSL_set_msg_callback(connection->ssl, on_message);
    SSL_set_msg_callback_arg(connection->ssl, connection);
}

void connection_start(struct connection *connection, int socket)
{
    connection->channel.socket = socket;
    connection->row.start_ns = now_ns();
    connection->channel.deadline_ns = connection->row.start_ns + connection->timeout_ns;
}

/* Some code must not run twice at once: HQC in liboqs 0.7 has a static buffer. Lanes share a core anyway. */
static int take_turns(struct connection *connection, int (*role)(SSL *))
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(connection->channel.held = &turn);
    int result = role(connection->ssl);
    connection->channel.held = NULL;
    pthread_mutex_unlock(&turn);
    return result;
}

bool connection_handshake(struct connection *connection, int (*role)(SSL *))
{
    if (take_turns(connection, role) != 1)
        return connection_failed(connection, NULL);
    if (!SSL_is_server(connection->ssl))
        connection->row.client_ns = now_ns() - connection->row.start_ns;
    connection->row.peer_sigalg = connection->claimed_sigalg;
    connection->row.resumed = SSL_session_reused(connection->ssl);
    ERR_clear_error();
    return true;
}

static const char *cause(const struct connection *connection)
{
    switch (connection->channel.fault) {
    case 0:
        return library_reason() ? library_reason() : "the peer ended the session";
    case FAULT_DEADLINE:
        return "the deadline passed";
    case FAULT_INTERRUPTED:
        return SSL_is_server(connection->ssl) ? "the client has moved on" : "the run was stopped";
    case FAULT_CLOSED:
        return "the peer closed the connection";
    default:
        return strerror(connection->channel.fault);
    }
}

bool connection_failed(struct connection *connection, const char *stage)
{
    long verdict = SSL_get_verify_result(connection->ssl);
    const char *detail = verdict == X509_V_OK ? stage : X509_verify_cert_error_string(verdict);
    char reason[256];
    snprintf(reason, sizeof reason, detail ? "%s (%s)" : "%s", cause(connection), detail);
    connection_rejected(connection, reason);
    if (connection->channel.fault == FAULT_DEADLINE || connection->channel.fault == ETIMEDOUT)
        connection->row.outcome = OUTCOME_TIMEOUT;
    return false;
}

bool connection_rejected(struct connection *connection, const char *reason)
{
    connection->row.outcome = OUTCOME_ERROR;
    connection->row.reason = strcpy(resize(NULL, strlen(reason) + 1), reason);
    return false;
}

void connection_end(struct connection *connection, bool reset)
{
    connection->row.retransmissions = channel_retransmissions(&connection->channel);
    channel_close(&connection->channel, reset);
    connection->row.end_ns = now_ns();
    rows_add(&connection->row);
    SSL_free(connection->ssl);
    ERR_clear_error();
}
