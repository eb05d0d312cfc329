/* Sleeping on a word of memory that processes share. Both calls keep errno. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Sleeps while *word is `seen`, until the monotonic time `deadline_ns`. May return early. */
void futex_wait(_Atomic uint32_t *word, uint32_t seen, uint64_t deadline_ns);

/* Wakes everyone who sleeps on the word. */
void futex_wake(_Atomic uint32_t *word);
