#define _GNU_SOURCE
#include "page.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "connection.h"
#include "util.h"

#define RESPONSE_HEAD "HTTP/1.1 200 OK\r\nContent-Length: %ld\r\nConnection: close\r\n\r\n"
#define LONGEST_REQUEST_BYTES 4096
#define REQUEST "GET / HTTP/1.1\r\nHost: %.255s\r\nConnection: close\r\n\r\n"
/* A server that was told to close would do so before Finished, and issue no ticket. */
#define EARLY_REQUEST "GET / HTTP/1.1\r\nHost: %.255s\r\n\r\n"

struct page build_page(long page_bytes)
{
    size_t length = (size_t)(snprintf(NULL, 0, RESPONSE_HEAD, page_bytes) + page_bytes);
    char *bytes = resize(NULL, length + 1);
    memset(bytes + sprintf(bytes, RESPONSE_HEAD, page_bytes), 'x', (size_t)page_bytes);
    return (struct page){bytes, length};
}

/* Whether `c` has ended a line. */
static bool add_to_line(struct reading *reading, char c)
{
    if (c == '\n') {
        reading->line[reading->filled] = '\0';
        reading->filled = 0;
    } else if (c != '\r' && reading->filled < sizeof reading->line - 1) {
        reading->line[reading->filled++] = c >= ' ' && c <= '~' ? c : '?';
    }
    return c == '\n';
}

/* A body comes in chunks, has a stated length, or lasts until the close. False if the status is not 200. */
static bool take_line(struct reading *reading)
{
    const char *line = reading->line;
    int status = 0;
    if (reading->part == FIRST_LINE) {
        reading->part = FIELDS;
        reading->left = LONG_MAX;
        return sscanf(line, "HTTP/%*s %d", &status) == 1 && status == 200;
    }
    if (reading->part == CHUNK_SIZE)
        reading->part = (reading->left = strtol(line, NULL, 16)) > 0 ? BODY : COMPLETE;
    else if (reading->part == CHUNK_END || !*line)
        reading->part = reading->chunked ? CHUNK_SIZE : reading->left > 0 ? BODY : COMPLETE;
    else if (strncasecmp(line, "content-length:", 15) == 0)
        reading->left = atol(line + 15);
    else if (strncasecmp(line, "transfer-encoding:", 18) == 0)
        reading->chunked |= strcasestr(line, "chunked") != NULL;
    return true;
}

static bool take_response(struct reading *reading, const char *data, long length)
{
    for (long at = 0; at < length && reading->part != COMPLETE;) {
        if (reading->part == BODY) {
            long step = MIN(length - at, reading->left);
            at += step;
            reading->size += step;
            if (!(reading->left -= step))
                reading->part = reading->chunked ? CHUNK_END : COMPLETE;
        } else if (add_to_line(reading, data[at++]) && !take_line(reading)) {
            return false;
        }
    }
    return true;
}

bool send_request(struct connection *connection, const char *host)
{
    char text[512];
    return SSL_write(connection->ssl, text, snprintf(text, sizeof text, REQUEST, host)) > 0 ||
           connection_failed(connection, "sending the request");
}

bool send_early_request(struct connection *connection, const char *host)
{
    char text[512];
    size_t length = (size_t)snprintf(text, sizeof text, EARLY_REQUEST, host);
    connection_lock(connection);
    bool is_sent = SSL_write_early_data(connection->ssl, text, length, &(size_t){0});
    connection_unlock(connection);
    return is_sent || connection_failed(connection, "sending early data");
}

bool read_page(struct connection *connection, long page_bytes)
{
    struct reading *reading = &connection->reading;
    char data[SSL3_RT_MAX_PLAIN_LENGTH];
    int received;
    while (reading->part != COMPLETE && (received = SSL_read(connection->ssl, data, sizeof data)) > 0) {
        connection_note_response(connection);
        if (!take_response(reading, data, received)) {
            snprintf(data, sizeof data, "the server answered %.60s", reading->line);
            return connection_rejected(connection, data);
        }
    }
    if (reading->part == FIRST_LINE || connection->channel.blocked)
        return connection_failed(connection, "waiting for the page");
    /* A body without a stated length ends with the close, but not with the deadline. */
    int fault = connection->channel.fault;
    if (fault == FAULT_DEADLINE || (fault && reading->size != page_bytes))
        return connection_failed(connection, "reading the page");
    return connection_note_page(connection, reading->size, page_bytes);
}

static bool take_request(struct connection *connection, const char *data, size_t length)
{
    struct reading *reading = &connection->reading;
    for (size_t at = 0; at < length; at++)
        if (add_to_line(reading, data[at]) && !*reading->line)
            reading->part = COMPLETE;
    return (reading->size += (long)length) <= LONGEST_REQUEST_BYTES ||
           connection_rejected(connection, "the request is too long");
}

bool serve_early_page(struct connection *connection, struct page page)
{
    struct reading *reading = &connection->reading;
    char data[4096];
    for (size_t length = 0; take_request(connection, data, length);) {
        if (reading->part == COMPLETE && !reading->answered) {
            if (!SSL_write_early_data(connection->ssl, page.bytes, page.length, &(size_t){0}))
                return connection_failed(connection, "sending the page");
            reading->answered = true;
        }
        connection_lock(connection);
        int result = SSL_read_early_data(connection->ssl, data, sizeof data, &length);
        connection_unlock(connection);
        if (result != SSL_READ_EARLY_DATA_SUCCESS)
            return result == SSL_READ_EARLY_DATA_FINISH || connection_failed(connection, NULL);
    }
    return false;
}

bool serve_page(struct connection *connection, struct page page)
{
    struct reading *reading = &connection->reading;
    char data[4096];
    while (reading->part != COMPLETE) {
        int received = SSL_read(connection->ssl, data, sizeof data);
        if (received <= 0)
            return connection_failed(connection, "waiting for the request");
        if (!take_request(connection, data, (size_t)received))
            return false;
    }
    return reading->answered || SSL_write(connection->ssl, page.bytes, (int)page.length) > 0 ||
           connection_failed(connection, "sending the page");
}
