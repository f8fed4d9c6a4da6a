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
