#define _GNU_SOURCE
#include "util.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <openssl/err.h>
#include <openssl/ssl.h>

_Noreturn void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("pqtap-endpoint: ", stderr);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    if (library_reason())
        fprintf(stderr, " (OpenSSL: %s)", library_reason());
    fputc('\n', stderr);
    fflush(NULL);
    _exit(1); /* exit() would tear the library down under the other threads. */
}

const char *library_reason(void)
{
    unsigned long error = ERR_peek_last_error();
    if (!error)
        return NULL;
    if (ERR_GET_LIB(error) == ERR_LIB_SYS)
        return strerror(ERR_GET_REASON(error));
    const char *reason = ERR_reason_error_string(error);
    return reason ? reason : "an error without a text";
}

int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int read_u16(const unsigned char *bytes)
{
    return bytes[0] << 8 | bytes[1];
}

void *resize(void *memory, size_t bytes)
{
    void *resized = realloc(memory, bytes);
    if (!resized)
        fail("out of memory");
    return resized;
}

char *copy_text(const char *text)
{
    return strcpy(resize(NULL, strlen(text) + 1), text);
}

FILE *create_private(const char *path)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!file)
        fail("cannot write %s: %s", path, strerror(errno));
    return file;
}

void print_json_field(const char *name, const char *text)
{
    printf(",\"%s\":\"", name);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        printf(*c < ' ' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
    putchar('"');
}

void print_library_fields(void)
{
    /* A method lies in libssl's own data, whereas a function's address may be a stub of ours. */
    Dl_info libssl;
    char *path = dladdr(TLS_method(), &libssl) ? realpath(libssl.dli_fname, NULL) : NULL;
    print_json_field("openssl", OpenSSL_version(OPENSSL_VERSION));
    print_json_field("libssl", path ? path : "");
    free(path);
}
