/* What robot.c and board.c give the agent. haltere.h says what each callback must do. */
#ifndef FIRMWARE_H
#define FIRMWARE_H

#include "haltere.h"

extern const haltere_interface robot_interface;
bool robot_sense(void *context, float *observation, uint32_t *sampled_us);
void robot_actuate(void *context, const float *action);
void robot_control(void *context, const float *observation, float *action);
bool robot_feedback(void *context, const float *observation, haltere_feedback *feedback);

/* YOURS: whole sectors that the linker script leaves free. */
#define BOARD_FLASH ((uint8_t *)0x21000000)
enum { BOARD_SECTOR_BYTES = 4096, BOARD_POLICY_SLOT_BYTES = 256 << 10, BOARD_LEARNED_SLOT_BYTES = 128 << 10 };

void board_init(void);
void board_sleep(uint32_t duration_us);
int32_t board_read(void *context);
size_t board_write(void *context, const uint8_t *bytes, size_t count);
bool board_erase(void *context, uint32_t offset, uint32_t count);
bool board_program(void *context, uint32_t offset, const uint8_t *bytes, uint32_t count);
uint32_t board_now_us(void *context);

#endif
