/* What the endpoint needs of OpenSSL's API, where BoringSSL and AWS-LC lack it. It precedes each source file. */
#define _GNU_SOURCE
#define PQTAP_SHIM

#include <openssl/ssl.h>

int shim_start(void);
void shim_keep_tickets(SSL_CTX *context);
SSL_SESSION *shim_ticket(void);
int shim_connect(SSL *ssl);
int shim_write_early_data(SSL *ssl, const void *data, size_t length);
int shim_read_early_data(SSL *ssl, void *data, size_t room, size_t *length);
int shim_set_groups(SSL_CTX *context, const char *groups);
void shim_connect_state(SSL *ssl);

#define OPENSSL_init_ssl(...) shim_start()
#define SSL_CTX_set_security_level(...) (void)0

/* Only a browser's ClientHello needs these. */
#define SSL_CTX_add_custom_ext(...) 0
#define SSL_CTX_set_tlsext_status_type(...) 0

/* Their sessions never change, and a ticket comes only through a callback. */
#define SSL_SESSION_dup(session) (SSL_SESSION_up_ref(session), (session))
#undef SSL_CTX_set_session_cache_mode
#define SSL_CTX_set_session_cache_mode(context, mode) shim_keep_tickets(context)
#define SSL_get_session(ssl) shim_ticket()
#define SSL_SESSION_has_ticket(session) ((session) != NULL)
/* They make the tickets' key at its first use, so each worker would have its own. Reading it is a use. */
#define SSL_CTX_set_num_tickets(context, count) \
    (SSL_CTX_set_num_tickets(context, count) && SSL_CTX_get_tlsext_ticket_keys(context, (uint8_t[48]){0}, 48))

/* Their early data goes through the ordinary calls, and they never guard against its replay. */
#define SSL_OP_NO_ANTI_REPLAY 0
#define SSL_CTX_set_max_early_data(context, bytes) SSL_CTX_set_early_data_enabled(context, 1)
#define SSL_SESSION_get_max_early_data SSL_SESSION_early_data_capable
#define SSL_get_early_data_status SSL_early_data_accepted
#define SSL_EARLY_DATA_ACCEPTED 1
#define SSL_connect shim_connect
#define SSL_write_early_data(ssl, data, length, written) shim_write_early_data(ssl, data, length)
#define SSL_read_early_data shim_read_early_data
enum { SSL_READ_EARLY_DATA_ERROR, SSL_READ_EARLY_DATA_SUCCESS, SSL_READ_EARLY_DATA_FINISH };

#ifdef OPENSSL_IS_BORINGSSL
#define SSL_CTX_set_ciphersuites(...) 0
#undef SSL_CTX_set1_groups_list
#define SSL_CTX_set1_groups_list shim_set_groups
#define SSL_set_connect_state shim_connect_state
#endif
