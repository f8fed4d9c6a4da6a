/* hello=browser: a ClientHello with the lists and the size of Chromium's. */
#ifndef PQTAP_BROWSER_H
#define PQTAP_BROWSER_H

#include <openssl/ssl.h>

#include "options.h"

/* The groups and the signature schemes are the options'. */
void pose_as_browser(SSL_CTX *context, const struct options *options);
void name_server(SSL *ssl, const char *name);

/* Let a server answer ALPN. */
void answer_browsers(SSL_CTX *context);

#endif
