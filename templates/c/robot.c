/* The sensors and actuators. A simulated pendulum stands in for yours. */
#include <math.h>

#include "firmware.h"

/* YOURS: names, ranges and safe values. A policy with other names or another period is refused. */
static const haltere_channel observations[] = {
    {.name = "cos_theta", .low = -1, .high = 1},
    {.name = "sin_theta", .low = -1, .high = 1},
    {.name = "theta_dot", .low = -8, .high = 8, .unit = "rad/s"},
};
static const haltere_channel actions[] = {
    {.name = "torque", .low = -2, .high = 2, .has_safe = true, .safe = 0},
};
const haltere_interface robot_interface = {observations, 3, actions, 1, .period_us = 50000};

static float angle = 3, speed;

bool robot_sense(void *context, float *observation, uint32_t *sampled_us) {
    (void)context, (void)sampled_us;
    /* YOURS: sensors. */
    observation[0] = cosf(angle);
    observation[1] = sinf(angle);
    observation[2] = speed;
    return true;
}

void robot_actuate(void *context, const float *action) {
    (void)context;
    /* YOURS: actuators. */
    speed = fminf(8, fmaxf(-8, speed + 0.05f * (15 * sinf(angle) + 3 * action[0])));
    angle = remainderf(angle + 0.05f * speed, 6.2831853f);
}

void robot_control(void *context, const float *observation, float *action) {
    /* YOURS: your own controller, which drives in shadow mode. This one damps the swing. */
    action[0] = isfinite(observation[2]) ? fminf(2, fmaxf(-2, -0.25f * observation[2])) : 0;
    robot_actuate(context, action);
}

bool robot_feedback(void *context, const float *observation, haltere_feedback *feedback) {
    (void)context;
    /* YOURS: the reward, for learning. */
    feedback->reward = -(angle * angle + 0.1f * observation[2] * observation[2]);
    return true;
}
