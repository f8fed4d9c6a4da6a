/* What every subcommand needs: a clock, memory, and ways to speak and to give up. */
#ifndef PQTAP_UTIL_H
#define PQTAP_UTIL_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Print one line on stderr, with the library's reason if it has one, and exit with status 1. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The library's words for this thread's latest error, or NULL if there is none. */
const char *library_reason(void);

/* Monotonic time. */
int64_t now_ns(void);

/* A number as TLS spells it, high byte first. */
int read_u16(const unsigned char *bytes);

/* realloc that never returns NULL. */
void *resize(void *memory, size_t bytes);

/* strdup that never returns NULL. */
char *copy_text(const char *text);

/* Open for writing, readable by the owner alone. */
FILE *create_private(const char *path);

/* Print `,"name":"text"`. */
void print_json_field(const char *name, const char *text);

/* Print the fields "openssl" and "libssl": the version and the file that are really loaded. */
void print_library_fields(void);

#endif
