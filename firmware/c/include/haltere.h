// haltere for C and C++. Generated from firmware/c/src by `cargo xtask test`: do not edit.
//
// Nothing here allocates, blocks or aborts. Every function checks its pointers for null and its
// lengths, and returns HALTERE_OK or an error. Beyond that, each pointer must be valid for the
// length given with it, and buffers must not overlap. An image, an interface with its strings, and
// memory given to an init function must stay valid, and be left alone, while the handle is in use.
// Do not copy a handle, or use one from two threads or interrupts at once.

#ifndef HALTERE_H
#define HALTERE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A guard's memory is this many floats for each observation, plus the next for each action.
#define HALTERE_GUARD_FLOATS_PER_OBSERVATION 28

// See above.
#define HALTERE_GUARD_FLOATS_PER_ACTION 36

// The episode goes on, or the task has none.
#define HALTERE_CONTINUING 0

// The task itself ended: nothing more can be earned.
#define HALTERE_TERMINATED 1

// The episode was cut short from outside.
#define HALTERE_TRUNCATED 2

// `HALTERE_OK`, or one of the errors after it. A fixed width, whatever `-fshort-enums` says.
typedef int32_t haltere_status;

// Checks observations, limits actions, and latches faults. It starts disarmed.
typedef struct {
  uint64_t opaque[40];
} haltere_guard;

// One observation or action. The fields after `high` may be left zero.
typedef struct {
  // It must be the policy's name for it, if the policy states one.
  const char *name;
  // The least valid value, or `-INFINITY`.
  float low;
  // The greatest valid value, or `INFINITY`.
  float high;
  // Null if there is none.
  const char *unit;
  // Whether it takes whole numbers only.
  bool discrete;
  // Whether `safe` is stated. If not, the policy must state it.
  bool has_safe;
  // For an action, the value to command after a fault.
  float safe;
  // For an action, the largest change in one second, or 0 for no limit.
  float max_rate;
  // For an observation that never stands still, as a gyro's, how many identical readings are a
  // fault. 0 for one that may, as an encoder's.
  uint16_t frozen_after;
  // For an action that commands a position, the name of the observation that measures it, or null.
  const char *follows;
  // Whether its safe action is the last good reading of that, with `safe` until there is one.
  bool holds;
  // Where arming takes it from that reading, before the policy acts.
  float ramp_to;
  // How long that takes, or 0 for no ramp.
  uint32_t ramp_us;
  // If it holds, how long it then takes to go on to `safe`, or 0 to stay.
  uint32_t settle_us;
} haltere_channel;

// The observations that the firmware provides and the actions that it takes, in order.
typedef struct {
  // As many as `observation_count`.
  const haltere_channel *observations;
  // At least one.
  size_t observation_count;
  // As many as `action_count`.
  const haltere_channel *actions;
  // At least one.
  size_t action_count;
  // Microseconds between steps, or 0 to take the policy's.
  uint32_t period_us;
} haltere_interface;

// A loaded policy.
typedef struct {
  uint64_t opaque[48];
} haltere_policy;

// What the sensors read for one step.
typedef struct {
  // In the interface's order.
  const float *observation;
  // Its length.
  size_t observations;
  // When its oldest value was sampled, on a microsecond clock that may wrap.
  uint32_t sampled_us;
  // The time now, on that clock.
  uint32_t now_us;
} haltere_reading;

// Counts since the guard was initialised.
typedef struct {
  // Steps that ran the policy.
  uint32_t steps;
  // Periods that passed with no step.
  uint32_t missed_deadlines;
  // Faults of every kind.
  uint32_t faults;
  // Steps on which a quantized policy met values beyond its calibration.
  uint32_t saturated_steps;
  // The furthest that the time between two steps was from the period.
  uint32_t worst_jitter_us;
} haltere_statistics;

// Learns a bounded correction to a policy, and uses it only while the evidence favours it.
typedef struct {
  uint64_t opaque[256];
} haltere_learner;

// What the last action earned, now that it has led to this step's observation.
typedef struct {
  // Larger is better. A step whose reward is not finite is not learned from.
  float reward;
  // `HALTERE_CONTINUING`, `HALTERE_TERMINATED` or `HALTERE_TRUNCATED`.
  uint32_t outcome;
} haltere_feedback;

// How far a learner has come.
typedef struct {
  // Steps learned from, over all restarts.
  uint32_t steps;
  // Whether the evidence favours the correction.
  bool adopted;
  // The bytes that `haltere_learner_save` writes.
  size_t saved_bytes;
} haltere_progress;

// What an image needs and takes.
typedef struct {
  // Its checksum, which tells policies apart.
  uint32_t id;
  // Microseconds between steps, or 0 if it states none.
  uint32_t period_us;
  // The length of an observation.
  size_t observations;
  // The length of an action.
  size_t actions;
  // The floats of scratch memory that it needs.
  size_t scratch_floats;
} haltere_image_info;

// Success.
#define HALTERE_OK 0

// A pointer is null.
#define HALTERE_NULL_POINTER 1

// A pointer is not aligned for its type; an image needs a multiple of 4.
#define HALTERE_MISALIGNED 2

// A length is not the one that the policy or interface has.
#define HALTERE_WRONG_LENGTH 3

// A buffer is too small.
#define HALTERE_BUFFER_TOO_SMALL 4

// The handle has not been initialised, or that failed.
#define HALTERE_NOT_INITIALISED 5

// An argument has a value that is not allowed.
#define HALTERE_BAD_ARGUMENT 6

// The image is cut short, corrupt, or not an image.
#define HALTERE_BAD_IMAGE 7

// The image has another format version than this library reads.
#define HALTERE_IMAGE_VERSION 8

// The image needs features that this library was built without.
#define HALTERE_MISSING_FEATURES 9

// The policy failed its self-test.
#define HALTERE_SELF_TEST 10

// The image does not say how its output becomes an action.
#define HALTERE_RAW_IMAGE 11

// The policy has other names, units or period than the interface.
#define HALTERE_MISMATCH 12

// Neither the interface nor the policy states a safe action.
#define HALTERE_NO_SAFE_ACTION 13

// The ranges, rate limits or safe action contradict each other.
#define HALTERE_BAD_LIMITS 14

// Neither the interface nor the policy states a control period.
#define HALTERE_NO_PERIOD 15

// The guard is disarmed.
#define HALTERE_DISARMED 16

// The observation is too old, or is stamped far in the future.
#define HALTERE_STALE_OBSERVATION 17

// An observation is not finite.
#define HALTERE_NON_FINITE_OBSERVATION 18

// An observation is out of range.
#define HALTERE_OBSERVATION_OUT_OF_RANGE 19

// An action is not finite.
#define HALTERE_NON_FINITE_ACTION 20

// Too many deadlines were missed, in a row or close together.
#define HALTERE_MISSED_DEADLINES 21

// A value inside the policy overflowed, or was a bad index.
#define HALTERE_POLICY_FAULT 22

// The learner cannot work with this interface, policy or bound.
#define HALTERE_CANNOT_LEARN 23

// The saved state is corrupt, or is for another policy or other settings.
#define HALTERE_BAD_SAVED_STATE 24

// The policy is not the one that the guard was armed with.
#define HALTERE_OTHER_POLICY 25

// The step came over half a period early, so the last action was repeated. The guard stays armed.
#define HALTERE_TOO_EARLY 26

// `now_us` has stopped, or does not count microseconds.
#define HALTERE_CLOCK_STOPPED 27

// An observation that never stands still has done so.
#define HALTERE_FROZEN_OBSERVATION 28

// The quantized policy keeps meeting values beyond its calibration.
#define HALTERE_SATURATED 29

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes a disarmed guard for the firmware's interface.
haltere_status haltere_guard_init(haltere_guard *guard,
                                  const haltere_interface *interface,
                                  float *memory,
                                  size_t memory_floats);

// Checks that `policy` fits and has a safe action, clears any fault, and arms.
//
// Call it again before stepping another policy: rate limits then go on from the last action.
haltere_status haltere_guard_arm(haltere_guard *guard, haltere_policy *policy);

// Makes every step give the safe action, until the guard is armed again.
haltere_status haltere_guard_disarm(haltere_guard *guard);

// One guarded step. Call it once a period, and send `action` to the actuators.
//
// Any error but `HALTERE_TOO_EARLY` disarms and writes the safe action, and a fault is returned
// until the guard is armed again. `action` is untouched only if it or `guard` is at fault, or no
// safe action is known yet.
haltere_status haltere_guard_step(haltere_guard *guard,
                                  haltere_policy *policy,
                                  const haltere_reading *reading,
                                  float *action,
                                  size_t actions);

// Reads the guard's counts.
haltere_status haltere_guard_statistics(haltere_guard *guard, haltere_statistics *statistics);

// The floats of memory that `haltere_learner_init` needs with these arguments.
haltere_status haltere_learner_floats(haltere_guard *guard,
                                      haltere_policy *policy,
                                      const float *bounds,
                                      size_t actions,
                                      size_t *floats);

// Makes a learner that acts exactly as `policy` does, for the guard's interface.
//
// `bounds` has, for each action, the most that learning may move it away from the policy's.
haltere_status haltere_learner_init(haltere_learner *learner,
                                    haltere_guard *guard,
                                    haltere_policy *policy,
                                    const float *bounds,
                                    size_t actions,
                                    uint32_t seed,
                                    float *memory,
                                    size_t memory_floats);

// As `haltere_guard_step`, with the learner correcting the action. With a null `feedback`, it
// neither explores nor learns.
haltere_status haltere_learner_step(haltere_learner *learner,
                                    haltere_guard *guard,
                                    haltere_policy *policy,
                                    const haltere_reading *reading,
                                    const haltere_feedback *feedback,
                                    float *action,
                                    size_t actions);

// Reads how far it has come.
haltere_status haltere_learner_progress(haltere_learner *learner, haltere_progress *progress);

// Writes the learned state. It has no checksum of its own: store it with one.
haltere_status haltere_learner_save(haltere_learner *learner, uint8_t *buffer, size_t buffer_bytes);

// Takes up saved state. State from beside another policy is refused, and nothing changes.
haltere_status haltere_learner_restore(haltere_learner *learner,
                                       const uint8_t *saved,
                                       size_t saved_bytes);

// Forgets all that was learned, so that it acts as the policy does.
haltere_status haltere_learner_roll_back(haltere_learner *learner);

// Verifies an image, and describes it.
haltere_status haltere_inspect(const uint8_t *image, size_t image_bytes, haltere_image_info *info);

// Verifies an image and runs its self-test. It then runs in place, with `scratch` for its state.
haltere_status haltere_policy_init(haltere_policy *policy,
                                   const uint8_t *image,
                                   size_t image_bytes,
                                   float *scratch,
                                   size_t scratch_floats);

// One step, with no guard. On an error, `action` is untouched.
//
// `saturated` may be null. It is set if a quantized policy met values beyond its calibration.
haltere_status haltere_policy_step(haltere_policy *policy,
                                   const float *observation,
                                   size_t observations,
                                   float *action,
                                   size_t actions,
                                   bool *saturated);

// What a constant of the policy's spec, such as `"kp"`, holds for the named action.
//
// `HALTERE_BAD_ARGUMENT` if it has none for that, and `value` is then untouched.
haltere_status haltere_policy_constant_for(haltere_policy *policy,
                                           const char *name,
                                           const char *action,
                                           float *value);

// Points `values` at all `count` numbers of a constant, in the image.
haltere_status haltere_policy_constant(haltere_policy *policy,
                                       const char *name,
                                       const float **values,
                                       size_t *count);

// Clears recurrent state, as when an episode starts.
haltere_status haltere_policy_reset(haltere_policy *policy);

// Says what was applied in place of the last action, for a policy that observes it.
haltere_status haltere_policy_set_applied(haltere_policy *policy,
                                          const float *action,
                                          size_t actions);

// A short description of a status. Never null.
const char *haltere_status_text(haltere_status status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* HALTERE_H */
