#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <openssl/rand.h>

static _Thread_local SSL_SESSION *ticket;

/* Seeding takes AWS-LC tens of milliseconds, which no handshake should pay. */
int shim_start(void)
{
    return RAND_bytes(&(uint8_t){0}, 1);
}

static int keep_ticket(SSL *ssl, SSL_SESSION *session)
{
    (void)ssl;
    SSL_SESSION_free(ticket);
    ticket = session;
    return 1;
}

void shim_keep_tickets(SSL_CTX *context)
{
    (SSL_CTX_set_session_cache_mode)(context, SSL_SESS_CACHE_CLIENT);
    SSL_CTX_sess_set_new_cb(context, keep_ticket);
}

SSL_SESSION *shim_ticket(void)
{
    return ticket;
}

/* They stop at a rejection of early data, where OpenSSL goes on. */
int shim_connect(SSL *ssl)
{
    int result = SSL_do_handshake(ssl);
    if (SSL_get_error(ssl, result) != SSL_ERROR_EARLY_DATA_REJECTED)
        return result;
    SSL_reset_early_data_reject(ssl);
    return SSL_do_handshake(ssl);
}

/* The handshake pauses where early data may flow. If none may, it runs to its end. */
static bool reach_early_data(SSL *ssl)
{
    return SSL_in_early_data(ssl) || SSL_do_handshake(ssl) == 1;
}

int shim_write_early_data(SSL *ssl, const void *data, size_t length)
{
    return reach_early_data(ssl) && (!SSL_in_early_data(ssl) || SSL_write(ssl, data, (int)length) > 0);
}

/* Only SSL_read gets past the end of early data, and after Finished it would wait for more. */
static void stop_reading(const SSL *ssl, int event, int value)
{
    (void)value;
    if (event == SSL_CB_HANDSHAKE_DONE)
        SSL_set0_rbio((SSL *)ssl, BIO_new(BIO_s_mem()));
}

int shim_read_early_data(SSL *ssl, void *data, size_t room, size_t *length)
{
    if (!reach_early_data(ssl))
        return SSL_READ_EARLY_DATA_ERROR;
    if (!SSL_in_early_data(ssl))
        return SSL_READ_EARLY_DATA_FINISH;
    SSL_set_info_callback(ssl, stop_reading);
    int received = SSL_read(ssl, data, (int)room);
    *length = received > 0 ? (size_t)received : 0;
    if (SSL_in_init(ssl))
        return received > 0 ? SSL_READ_EARLY_DATA_SUCCESS : SSL_READ_EARLY_DATA_ERROR;
    BIO_up_ref(SSL_get_wbio(ssl));
    SSL_set0_rbio(ssl, SSL_get_wbio(ssl));
    return SSL_READ_EARLY_DATA_FINISH;
}

#ifdef OPENSSL_IS_BORINGSSL
#undef SSL_CTX_set1_groups_list
#undef SSL_set_connect_state

static uint16_t ids[8]; /* those with a key share come first */
static size_t share_count;

/* As in OpenSSL, a star marks a key share, and without one the first group has it. */
int shim_set_groups(SSL_CTX *context, const char *groups)
{
    size_t count = 0;
    char *copy = strdup(groups);
    for (char *rest = copy, *name; count < sizeof ids / sizeof *ids && (name = strsep(&rest, ":"));) {
        share_count += *name == '*';
        uint16_t id = 0;
        while (++id && !(SSL_get_group_name(id) && strcmp(SSL_get_group_name(id), name + (*name == '*')) == 0))
            continue;
        ids[count++] = id;
    }
    free(copy);
    share_count += !share_count;
    return SSL_CTX_set1_group_ids(context, ids, count);
}

void shim_connect_state(SSL *ssl)
{
    SSL_set_connect_state(ssl);
    if (!SSL_set1_client_key_shares(ssl, ids, share_count))
        abort();
}
#endif
