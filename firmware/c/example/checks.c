/* Tests of the C interface: misuse, faults and learning. Exits with the number that failed. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "robot.h"

static int failures;

#define CHECK(holds) ((holds) ? 0 : (failures++, printf("line %d: %s\n", __LINE__, #holds)))
#define GIVES(status, call) CHECK((call) == HALTERE_##status)

enum { BYTES = PENDULUM_IMAGE_BYTES, SCRATCH = PENDULUM_SCRATCH_FLOATS, MOST = 16384 };

static haltere_policy policy, unloaded;
static haltere_guard guard;
static haltere_learner learner;
static float scratch[SCRATCH], guard_memory[GUARD_FLOATS], learner_memory[MOST];
static float observation[3] = {0, 1, 1}, action[1];
static haltere_reading reading = {observation, 3, 0, 0};

static const haltere_reading *next_reading(void) {
    reading.sampled_us = reading.now_us += robot.period_us;
    return &reading;
}

static void check_policy(void) {
    alignas(8) static uint8_t copy[BYTES + 1];
    haltere_image_info info;
    GIVES(NULL_POINTER, haltere_inspect(NULL, BYTES, &info));
    GIVES(NULL_POINTER, haltere_inspect(pendulum_image, BYTES, NULL));
    GIVES(OK, haltere_inspect(pendulum_image, BYTES, &info));
    CHECK(info.observations == 3 && info.scratch_floats == SCRATCH && info.period_us == 50000);

    GIVES(NULL_POINTER, haltere_policy_init(NULL, pendulum_image, BYTES, scratch, SCRATCH));
    GIVES(NULL_POINTER, haltere_policy_init(&policy, NULL, BYTES, scratch, SCRATCH));
    GIVES(NULL_POINTER, haltere_policy_init(&policy, pendulum_image, BYTES, NULL, SCRATCH));
    GIVES(BAD_IMAGE, haltere_policy_init(&policy, pendulum_image, BYTES - 1, scratch, SCRATCH));
    GIVES(BUFFER_TOO_SMALL, haltere_policy_init(&policy, pendulum_image, BYTES, scratch, SCRATCH - 1));
    memcpy(copy + 1, pendulum_image, BYTES);
    GIVES(MISALIGNED, haltere_policy_init(&policy, copy + 1, BYTES, scratch, SCRATCH));
    GIVES(NOT_INITIALISED, haltere_policy_step(&policy, observation, 3, action, 1, NULL));

    GIVES(OK, haltere_policy_init(&policy, pendulum_image, BYTES, scratch, SCRATCH));
    action[0] = 9;
    GIVES(NULL_POINTER, haltere_policy_step(NULL, observation, 3, action, 1, NULL));
    GIVES(NULL_POINTER, haltere_policy_step(&policy, NULL, 3, action, 1, NULL));
    GIVES(NULL_POINTER, haltere_policy_step(&policy, observation, 3, NULL, 1, NULL));
    GIVES(WRONG_LENGTH, haltere_policy_step(&policy, observation, 2, action, 1, NULL));
    GIVES(WRONG_LENGTH, haltere_policy_step(&policy, observation, 3, action, 0, NULL));
    GIVES(NON_FINITE_OBSERVATION, haltere_policy_step(&policy, (float[]){0, NAN, 0}, 3, action, 1, NULL));
    CHECK(action[0] == 9);
    GIVES(NULL_POINTER, haltere_policy_reset(NULL));
    GIVES(NULL_POINTER, haltere_policy_set_applied(&policy, NULL, 1));
    GIVES(WRONG_LENGTH, haltere_policy_set_applied(&policy, action, 0));
}

/* Arms, takes one good step, and then one with `bad` in it, which must give the safe action. */
static haltere_status after_fault(haltere_policy *stepped, const haltere_reading *bad) {
    GIVES(OK, haltere_guard_arm(&guard, &policy));
    haltere_reading good = {observation, 3, 0, 0};
    GIVES(OK, haltere_guard_step(&guard, &policy, &good, action, 1));
    CHECK(action[0] != 0);
    haltere_status status = haltere_guard_step(&guard, stepped, bad, action, 1);
    CHECK(action[0] == 0);
    CHECK(haltere_guard_step(&guard, &policy, &good, action, 1) != HALTERE_OK && action[0] == 0);
    return status;
}

static void check_guard(void) {
    GIVES(NULL_POINTER, haltere_guard_init(NULL, &robot, guard_memory, GUARD_FLOATS));
    GIVES(NULL_POINTER, haltere_guard_init(&guard, NULL, guard_memory, GUARD_FLOATS));
    GIVES(NULL_POINTER, haltere_guard_init(&guard, &robot, NULL, GUARD_FLOATS));
    GIVES(BUFFER_TOO_SMALL, haltere_guard_init(&guard, &robot, guard_memory, GUARD_FLOATS - 1));
    GIVES(NOT_INITIALISED, haltere_guard_arm(&guard, &policy));

    haltere_interface faster = robot;
    faster.period_us = 1000;
    GIVES(OK, haltere_guard_init(&guard, &faster, guard_memory, GUARD_FLOATS));
    GIVES(MISMATCH, haltere_guard_arm(&guard, &policy));

    GIVES(OK, haltere_guard_init(&guard, &robot, guard_memory, GUARD_FLOATS));
    GIVES(DISARMED, haltere_guard_step(&guard, &policy, next_reading(), action, 1));
    CHECK(action[0] == 0);
    GIVES(NULL_POINTER, haltere_guard_step(NULL, &policy, &reading, action, 1));
    GIVES(NULL_POINTER, haltere_guard_step(&guard, &policy, &reading, NULL, 1));
    GIVES(WRONG_LENGTH, haltere_guard_step(&guard, &policy, &reading, action, 0));

    const uint32_t due = robot.period_us;
    GIVES(NULL_POINTER, after_fault(&policy, NULL));
    GIVES(NULL_POINTER, after_fault(&policy, &(haltere_reading){NULL, 3, due, due}));
    GIVES(NOT_INITIALISED, after_fault(&unloaded, &(haltere_reading){observation, 3, due, due}));
    GIVES(WRONG_LENGTH, after_fault(&policy, &(haltere_reading){observation, 2, due, due}));
    GIVES(NON_FINITE_OBSERVATION, after_fault(&policy, &(haltere_reading){(float[]){0, 1, NAN}, 3, due, due}));
    GIVES(OBSERVATION_OUT_OF_RANGE, after_fault(&policy, &(haltere_reading){(float[]){0, 1, 9}, 3, due, due}));
    GIVES(STALE_OBSERVATION, after_fault(&policy, &(haltere_reading){observation, 3, -2 * due, due}));
    GIVES(MISSED_DEADLINES, after_fault(&policy, &(haltere_reading){observation, 3, 4 * due, 4 * due}));

    haltere_statistics statistics;
    GIVES(NULL_POINTER, haltere_guard_statistics(&guard, NULL));
    GIVES(OK, haltere_guard_statistics(&guard, &statistics));
    CHECK(statistics.faults == 5 && statistics.missed_deadlines == 3);
}

/* The learner's best action, for a made-up task that pays for less torque than the policy gives. */
static float best_action(void) {
    GIVES(OK, haltere_learner_step(&learner, &guard, &policy, next_reading(), NULL, action, 1));
    return action[0];
}

static void check_learner(void) {
    static uint8_t saved[4 * MOST];
    const float bound[1] = {1};
    size_t floats = 0;
    GIVES(OK, haltere_learner_floats(&guard, &policy, bound, 1, &floats));
    CHECK(floats > 0 && floats <= MOST);
    GIVES(NULL_POINTER, haltere_learner_init(&learner, &guard, &policy, NULL, 1, 0, learner_memory, floats));
    GIVES(NULL_POINTER, haltere_learner_init(&learner, &guard, &policy, bound, 1, 0, NULL, floats));
    GIVES(BUFFER_TOO_SMALL, haltere_learner_init(&learner, &guard, &policy, bound, 1, 0, learner_memory, floats - 1));
    GIVES(OK, haltere_learner_init(&learner, &guard, &policy, bound, 1, 0, learner_memory, floats));

    float flashed;
    GIVES(OK, haltere_policy_step(&policy, observation, 3, &flashed, 1, NULL));
    GIVES(OK, haltere_guard_arm(&guard, &policy));
    CHECK(best_action() == flashed);
    for (int step = 0; step < 8000; step++) {
        haltere_feedback feedback = {-fabsf(action[0]), HALTERE_CONTINUING};
        GIVES(OK, haltere_learner_step(&learner, &guard, &policy, next_reading(), &feedback, action, 1));
        CHECK(fabsf(action[0] - flashed) <= bound[0] + 1e-6f && fabsf(action[0]) <= 2);
    }
    float learned = best_action();
    CHECK(fabsf(learned) < fabsf(flashed));

    haltere_progress progress;
    GIVES(OK, haltere_learner_progress(&learner, &progress));
    CHECK(progress.adopted && progress.steps > 7000 && progress.saved_bytes <= sizeof saved);
    GIVES(BUFFER_TOO_SMALL, haltere_learner_save(&learner, saved, progress.saved_bytes - 1));
    GIVES(OK, haltere_learner_save(&learner, saved, sizeof saved));
    GIVES(OK, haltere_learner_roll_back(&learner));
    CHECK(best_action() == flashed);
    GIVES(NULL_POINTER, haltere_learner_restore(&learner, NULL, progress.saved_bytes));
    GIVES(BAD_SAVED_STATE, haltere_learner_restore(&learner, saved, progress.saved_bytes / 2));
    GIVES(OK, haltere_learner_restore(&learner, saved, progress.saved_bytes));
    CHECK(best_action() == learned);
}

int main(void) {
    check_policy();
    check_guard();
    check_learner();
    printf("%d failures\n", failures);
    return failures != 0;
}
