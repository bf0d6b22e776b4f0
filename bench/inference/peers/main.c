/* Bare-metal harness for a peer: calls policy_step once a row, and prints each row of actions. */
#include <stdio.h>
#include <stdint.h>

#include "net.h"

void policy_step(const float *observation, float *action);
void _start(void);

static void reset(void) {
    *(volatile uint32_t *)0xe000ed88 |= 0xf << 20; /* turn the FPU on */
    __asm__ volatile("dsb; isb");
    _start();
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))0x20400000, reset};

int main(void) {
    for (int row = 0; row < ROWS; row++) {
        float action[SIZE3];
        policy_step(observations + row * SIZE0, action);
        for (int index = 0; index < SIZE3; index++) printf(index ? ",%.9g" : "%.9g", action[index]);
        printf("\n");
    }
    return 0;
}
