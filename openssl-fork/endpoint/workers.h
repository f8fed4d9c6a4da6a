/* One process for each core. Not threads: HQC in liboqs 0.7 has a static buffer, and others may too. */
#ifndef PQTAP_WORKERS_H
#define PQTAP_WORKERS_H

/* Fork until there are `count` processes, each on a CPU of its own if there are enough. The first is 0. */
long workers_start(long count);

/* Print the field "pids", if there are several. */
void workers_print_pids(void);

/* The first one takes in the others' rows, and alone returns. */
void workers_join(void);

#endif
