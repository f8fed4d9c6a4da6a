/* Which groups and signature schemes the library has, and what they put on the wire. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>

#include <openssl/err.h>

#include "context.h"
#include "keys.h"
#include "quic.h"
#include "util.h"

/* What the two hellos of a handshake in memory held; 0 for what was not seen. */
struct hellos {
    int group, client_share_bytes, server_share_bytes, sigalg;
};

static void on_extension(SSL *ssl, int at_client, int type, const unsigned char *data, int length,
                         void *argument)
{
    (void)ssl;
    struct hellos *hellos = argument;
    if (type == TLSEXT_TYPE_signature_algorithms && !at_client && length >= 4)
        hellos->sigalg = read_u16(data + 2);
    if (type == TLSEXT_TYPE_key_share && !at_client && length >= 6)
        hellos->client_share_bytes = read_u16(data + 4);
    if (type == TLSEXT_TYPE_key_share && at_client && length >= 4) {
        hellos->group = read_u16(data);
        hellos->server_share_bytes = read_u16(data + 2);
    }
}

static SSL *new_end(SSL_CTX *context, struct hellos *hellos)
{
    SSL *ssl = SSL_new(context);
    if (!ssl)
        fail("cannot make a connection");
    SSL_set_tlsext_debug_callback(ssl, on_extension);
    SSL_set_tlsext_debug_arg(ssl, hellos);
    return ssl;
}

/* Returns whether the client finishes, which shows that both ends have the same secret. */
static bool shake_hands(SSL *client, SSL *server)
{
    BIO *up = BIO_new(BIO_s_mem()), *down = BIO_new(BIO_s_mem());
    if (!up || !down || !BIO_up_ref(up) || !BIO_up_ref(down))
        fail("cannot make a BIO");
    SSL_set_bio(client, down, up);
    SSL_set_bio(server, up, down);
    return SSL_get_error(client, SSL_connect(client)) == SSL_ERROR_WANT_READ &&
           SSL_get_error(server, SSL_accept(server)) == SSL_ERROR_WANT_READ && SSL_connect(client) == 1;
}

static bool try_group(SSL *client, SSL *server, const char *name, const struct hellos *hellos)
{
    if (SSL_set1_groups_list(client, name) != 1 || SSL_set1_groups_list(server, name) != 1 ||
        !shake_hands(client, server))
        return false;
    printf(",\"codepoint\":%d,\"client_share_bytes\":%d,\"server_share_bytes\":%d", hellos->group,
           hellos->client_share_bytes, hellos->server_share_bytes);
    return true;
}

/* The ClientHello has to do: a key for a whole handshake can take minutes. */
static bool try_sigalg(SSL *client, SSL *server, const char *name, const struct hellos *hellos)
{
    if (SSL_set1_sigalgs_list(client, name) != 1)
        return false;
    shake_hands(client, server);
    if (hellos->sigalg)
        printf(",\"codepoint\":%d", hellos->sigalg);
    return hellos->sigalg != 0;
}

static void try_each(SSL_CTX *context, const char *event, const char *list,
                     bool (*try)(SSL *, SSL *, const char *, const struct hellos *))
{
    char *names = copy_text(list ? list : ""), *rest;
    for (char *name = strtok_r(names, ":", &rest); name; name = strtok_r(NULL, ":", &rest)) {
        struct hellos hellos = {0};
        SSL *client = new_end(context, &hellos), *server = new_end(context, &hellos);
        ERR_clear_error();
        printf("{\"event\":\"%s\"", event);
        print_json_field("name", name);
        bool works = try(client, server, name, &hellos);
        if (!works)
            print_json_field("reason", library_reason() ? library_reason() : "unknown name");
        printf(",\"works\":%s}\n", works ? "true" : "false");
        SSL_free(client);
        SSL_free(server);
    }
    free(names);
}

static void on_message(int sent, int version, int type, const void *data, size_t length, SSL *ssl, void *pushes)
{
    (void)version, (void)length;
    if (sent && type == SSL3_RT_HANDSHAKE && *(const unsigned char *)data == SSL3_MT_CERTIFICATE_VERIFY)
        *(bool *)pushes = BIO_number_written(SSL_get_wbio(ssl)) > 0;
}

/* A patched libssl has sent its ServerHello by the time that it signs, so it cannot buffer. */
static bool always_pushes(SSL_CTX *context)
{
    struct hellos hellos;
    bool pushes = false;
    SSL *client = new_end(context, &hellos), *server = new_end(context, &hellos);
    SSL_set_msg_callback(server, on_message);
    SSL_set_msg_callback_arg(server, &pushes);
    shake_hands(client, server);
    SSL_free(client);
    SSL_free(server);
    return pushes;
}

/* What depends on the library's version and build options. */
static void print_abilities(void)
{
    const char *compression = "", *curves = "";
#ifdef SSL_OP_NO_TX_CERTIFICATE_COMPRESSION
    compression = ""
#ifndef OPENSSL_NO_ZLIB
                  ",\"zlib\""
#endif
#ifndef OPENSSL_NO_BROTLI
                  ",\"brotli\""
#endif
#ifndef OPENSSL_NO_ZSTD
                  ",\"zstd\""
#endif
        ;
#endif
#ifndef OPENSSL_NO_EC_NISTP_64_GCC_128
    curves = OPENSSL_VERSION_NUMBER >= 0x30200000L ? "\"P-521\",\"P-384\"" : "\"P-521\"";
#endif
    printf(",\"compression\":[%s],\"fast_curves\":[%s],\"key_shares\":%d", compression + (*compression == ','),
           curves, OPENSSL_VERSION_NUMBER >= 0x30500000L ? 4 : 1);
    printf(",\"quic\":%s", HAS_QUIC ? "true" : "false");
}

void run_probe(const struct options *options)
{
    SSL_CTX *context = plain_context();
    EVP_PKEY *key = generate_key("EC:P-256");
    X509 *certificate = issue_certificate(key, SERVER_NAME, false, NULL, key);
    if (SSL_CTX_use_certificate(context, certificate) != 1 || SSL_CTX_use_PrivateKey(context, key) != 1)
        fail("cannot use an ECDSA certificate");
    printf("{\"event\":\"library\"");
    print_library_fields();
    print_abilities();
    printf(",\"always_pushes\":%s}\n", always_pushes(context) ? "true" : "false");
    try_each(context, "group", options->groups, try_group);
    try_each(context, "sigalg", options->sigalgs, try_sigalg);
    X509_free(certificate);
    EVP_PKEY_free(key);
    SSL_CTX_free(context);
}
