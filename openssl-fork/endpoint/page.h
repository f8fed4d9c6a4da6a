/* The HTTP exchange that follows a handshake when a page is asked for. A call that was blocked goes on where it was. */
#ifndef PQTAP_PAGE_H
#define PQTAP_PAGE_H

#include <stdbool.h>
#include <stddef.h>

struct connection;

struct page {
    char *bytes;
    size_t length;
};

/* How far a request or a response has been read. */
struct reading {
    enum { FIRST_LINE, FIELDS, BODY, CHUNK_SIZE, CHUNK_END, COMPLETE } part;
    bool chunked, answered;
    long left, size; /* of the body or its chunk; of the body so far */
    size_t filled;
    char line[80]; /* the start of the latest one, without its end */
};

/* A response with a body of `page_bytes`. It is built once for all connections. */
struct page build_page(long page_bytes);

bool send_request(struct connection *connection, const char *host);

/* Begin the handshake, and send the request as early data. */
bool send_early_request(struct connection *connection, const char *host);

/* Read the response, and check its status and its size. */
bool read_page(struct connection *connection, long page_bytes);

/* Begin the handshake, and answer a request in its early data without waiting for Finished. */
bool serve_early_page(struct connection *connection, struct page page);

/* Read a request and answer it, unless that is done. */
bool serve_page(struct connection *connection, struct page page);

#endif
