/* YOURS: your vendor's drivers. These are for QEMU's mps2-an386, where RAM stands in for flash. */
#include <string.h>

#include "firmware.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CONTROL REGISTER(0x40004008)
#define UART_CLEAR REGISTER(0x4000400C)
#define UART_DIVIDER REGISTER(0x40004010)
#define ALARM_CONTROL REGISTER(0x40000000)
#define ALARM_VALUE REGISTER(0x40000004)
#define ALARM_CLEAR REGISTER(0x4000000C)
#define COUNTER REGISTER(0x40028018)
#define COUNTER_PRESCALE REGISTER(0x4002801C)
#define IRQ_ENABLE REGISTER(0xE000E100)
#define IRQ_UNPEND REGISTER(0xE000E280)

/* The UART's receiver and the alarm only wake the core: no handler runs. */
enum { TX_FULL = 1, RX_FULL = 2, WAKING_IRQS = 1 | 1 << 8, TICKS_PER_US = 25 };

void board_init(void) {
    __asm volatile("cpsid i");
    IRQ_ENABLE = WAKING_IRQS;
    COUNTER_PRESCALE = TICKS_PER_US - 1;
    ALARM_CONTROL = 0x9; /* Count, and interrupt. */
    UART_DIVIDER = 16;
    UART_CONTROL = 0xB; /* Transmit, receive, and the receive interrupt. */
    (void)UART_DATA;    /* QEMU holds input back until this has been read once. */
}

void board_sleep(uint32_t duration_us) {
    if (duration_us == 0) return;
    ALARM_CLEAR = 1;
    UART_CLEAR = RX_FULL;
    IRQ_UNPEND = WAKING_IRQS;
    ALARM_VALUE = duration_us * TICKS_PER_US;
    if (!(UART_STATE & RX_FULL)) __asm volatile("wfi");
}

int32_t board_read(void *context) {
    (void)context;
    return UART_STATE & RX_FULL ? (int32_t)(UART_DATA & 0xFF) : -1;
}

size_t board_write(void *context, const uint8_t *bytes, size_t count) {
    (void)context;
    size_t sent = 0;
    while (sent < count && !(UART_STATE & TX_FULL)) UART_DATA = bytes[sent++];
    return sent;
}

bool board_erase(void *context, uint32_t offset, uint32_t count) {
    (void)context;
    memset(BOARD_FLASH + offset, 0xFF, count);
    return true;
}

bool board_program(void *context, uint32_t offset, const uint8_t *bytes, uint32_t count) {
    (void)context;
    memcpy(BOARD_FLASH + offset, bytes, count);
    return true;
}

uint32_t board_now_us(void *context) {
    (void)context;
    return COUNTER;
}
