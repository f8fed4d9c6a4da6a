/* The client under load: connections begin at Poisson times, whether or not earlier ones have ended. */
#ifndef PQTAP_GENERATOR_H
#define PQTAP_GENERATOR_H

#include "visit.h"

/* Make a worker's share of the schedule that begins at `origin_ns`. The seed alone decides the schedule. */
void generate(struct visitor *visitor, long worker, int64_t origin_ns);

#endif
