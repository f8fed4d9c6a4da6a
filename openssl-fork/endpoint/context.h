/* The TLS settings of client and server. */
#ifndef PQTAP_CONTEXT_H
#define PQTAP_CONTEXT_H

#include <stdio.h>

#include <openssl/ssl.h>

#include "options.h"

/* The names that each end demands in the other's certificate, without --peer-name. */
#define SERVER_NAME "server.test"
#define CLIENT_NAME "client.test"

FILE *open_to_read(const char *path);
EVP_PKEY *read_key(const char *path);

/* Whether the name is an IPv4 or IPv6 address. */
bool is_address(const char *name);

/* TLS 1.3 alone, with every algorithm allowed and nothing sent that a handshake can do without. */
SSL_CTX *plain_context(void);

/* A plain context with the options' algorithms and files. With --ca it demands the peer's name or address. */
SSL_CTX *configured_context(const struct options *options, bool is_server);

#endif
