/* What to measure. The runner puts this into flash beside the image (see device.py). */
#ifndef JOB_H
#define JOB_H

#include <stdint.h>

enum task { TASK_CLIENT, TASK_SERVER, TASK_KEM, TASK_SIG };

struct blob {
    const uint8_t *bytes;
    uint32_t length;
};

struct job {
    uint32_t task;
    uint32_t ram_bytes; /* for static data, stack and heap together */
    uint32_t stack_bytes;
    uint32_t unix_time;
    uint32_t algorithm; /* TLS code point: of the signature scheme for TASK_SIG, else of the group */
    uint32_t samples;   /* of each primitive */
    uint32_t mutual;    /* the client shows a certificate too */
    struct blob authority, certificate, key; /* DER; empty if the job needs none */
    struct blob entropy;                     /* for a board without a generator of its own */
};

extern const struct job job;

#endif
