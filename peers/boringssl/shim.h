/* What the endpoint needs of OpenSSL's API, where BoringSSL and AWS-LC lack it. It precedes each source file. */
#define _GNU_SOURCE
#define PQTAP_SHIM

#include <openssl/ssl.h>

int shim_start(void);
void shim_keep_tickets(SSL_CTX *context);
SSL_SESSION *shim_ticket(void);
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

#ifdef OPENSSL_IS_BORINGSSL
#define SSL_CTX_set_ciphersuites(...) 0
#undef SSL_CTX_set1_groups_list
#define SSL_CTX_set1_groups_list shim_set_groups
#define SSL_set_connect_state shim_connect_state
#endif
