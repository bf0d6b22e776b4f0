/* Calls one more part of the library at each LEVEL, so that the linker keeps it. It is never run. */
#include "haltere.h"

void *volatile any;

void _start(void) {
#if LEVEL >= 1
    haltere_policy_init(any, any, 0, any, 0);
    haltere_policy_step(any, any, 0, any, 0, any);
#endif
#if LEVEL >= 2
    haltere_guard_init(any, any, any, 0);
    haltere_guard_arm(any, any);
    haltere_guard_step(any, any, any, any, 0);
#endif
#if LEVEL >= 3
    haltere_agent_init(any, any, any, any, 0);
    haltere_agent_poll(any, any);
#endif
}
