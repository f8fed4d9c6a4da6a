#include "browser.h"

#include <string.h>

#include "util.h"

#define SUITES "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"
#define OLDER_SUITES                                                                               \
    "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:ECDHE-ECDSA-AES256-GCM-SHA384:"     \
    "ECDHE-RSA-AES256-GCM-SHA384:ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-RSA-CHACHA20-POLY1305:"       \
    "ECDHE-RSA-AES128-SHA:ECDHE-RSA-AES256-SHA:AES128-GCM-SHA256:AES256-GCM-SHA384:AES128-SHA:AES256-SHA"

/* One GREASE extension (RFC 8701) stands in for those that libssl cannot send, above all a mock ECH. */
#define FILLER_TYPE 0x1a1a
#define FILLER_BYTES 440

static const unsigned char PROTOCOLS[] = "\2h2\10http/1.1";
static const unsigned char SPOKEN[] = "http/1.1";

static int add_filler(SSL *ssl, unsigned type, unsigned message, const unsigned char **data, size_t *length,
                      X509 *certificate, size_t depth, int *alert, void *argument)
{
    (void)ssl, (void)type, (void)message, (void)certificate, (void)depth, (void)alert, (void)argument;
    static const unsigned char zeros[FILLER_BYTES];
    *data = zeros;
    *length = sizeof zeros;
    return 1;
}

void pose_as_browser(SSL_CTX *context, const struct options *options)
{
    char suites[256] = SUITES;
    if (options->cipher && !strstr(SUITES, options->cipher))
        snprintf(suites, sizeof suites, SUITES ":%s", options->cipher);
    if (!SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) || !SSL_CTX_set_ciphersuites(context, suites) ||
        !SSL_CTX_set_cipher_list(context, OLDER_SUITES) ||
        SSL_CTX_set_alpn_protos(context, PROTOCOLS, sizeof PROTOCOLS - 1) != 0 ||
        !SSL_CTX_set_tlsext_status_type(context, TLSEXT_STATUSTYPE_ocsp) ||
        !SSL_CTX_add_custom_ext(context, FILLER_TYPE, SSL_EXT_CLIENT_HELLO, add_filler, NULL, NULL, NULL, NULL))
        fail("this stack cannot send a browser's ClientHello");
}

void name_server(SSL *ssl, const char *name)
{
    if (!SSL_set_tlsext_host_name(ssl, name))
        fail("cannot send the server name %s", name);
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned offered_length, void *argument)
{
    (void)ssl, (void)offered, (void)offered_length, (void)argument;
    *chosen = SPOKEN;
    *length = sizeof SPOKEN - 1;
    return SSL_TLSEXT_ERR_OK;
}

void answer_browsers(SSL_CTX *context)
{
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
}
