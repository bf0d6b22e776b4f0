/* Runs the stored policy, and answers `haltere` on the board's link. */
#include <stdio.h>

#include "firmware.h"

/* YOURS: to learn, the most that learning may move each action. */
static const float learning_bounds[] = {0.5f};
#define LEARNS false

static const haltere_agent_config config = {
    .name = "@NAME@",
    .interface = &robot_interface,
    .flash = BOARD_FLASH,
    .sector_bytes = BOARD_SECTOR_BYTES,
    .policy_slot_bytes = BOARD_POLICY_SLOT_BYTES,
    .learned_slot_bytes = BOARD_LEARNED_SLOT_BYTES,
    /* YOURS: this lets `haltere arm` arm. With an arming switch, call haltere_agent_set_mode instead. */
    .remote_arming = true,
    /* YOURS: from the datasheet, for updates while armed. */
    .program_ns_per_byte = 100,
    .check_ns_per_byte = 300,
    .learning_bounds = LEARNS ? learning_bounds : NULL,
    .recorded_steps = 100,
    /* YOURS: only a watchdog can stop a robot whose loop hangs. */
    .feed_watchdog = NULL,
};

static const haltere_callbacks callbacks = {
    .read = board_read,
    .write = board_write,
    .erase = board_erase,
    .program = board_program,
    .now_us = board_now_us,
    .sense = robot_sense,
    .actuate = robot_actuate,
    .control = robot_control,
    .feedback = robot_feedback,
};

static haltere_agent agent;
static float memory[24 << 10];

int main(void) {
    board_init();
    haltere_status status =
        haltere_agent_init(&agent, &config, &callbacks, memory, sizeof memory / sizeof *memory);
    /* YOURS: from an emergency stop's interrupt, call haltere_agent_request_disarm(&agent). */
    while (status == HALTERE_OK) {
        uint32_t idle_us;
        status = haltere_agent_poll(&agent, &idle_us);
        board_sleep(idle_us);
    }
    fprintf(stderr, "error: %s\n", haltere_status_text(status));
    return status;
}
