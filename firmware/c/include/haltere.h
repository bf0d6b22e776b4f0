// haltere for C and C++. Generated from firmware/c/src by `cargo xtask test`: do not edit.
//
// Nothing here allocates, blocks or aborts. Every function checks its pointers for null and its
// lengths, and returns HALTERE_OK or an error. Beyond that, each pointer must be valid for the
// length given with it, and buffers must not overlap. An image, an interface with its strings, and
// memory given to an init function must stay valid, and be left alone, while the handle is in use.
// Do not copy a handle, or use one from two threads or interrupts at once, except to request a
// disarming. A callback must call nothing else on its agent.

#ifndef HALTERE_H
#define HALTERE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The floats that hold one channel of an interface.
#define HALTERE_CHANNEL_FLOATS (sizeof(void *) == 8 ? 27 : 17)
// A guard's memory is this many floats for each observation, plus the next for each action.
#define HALTERE_GUARD_FLOATS_PER_OBSERVATION (HALTERE_CHANNEL_FLOATS + 11)
#define HALTERE_GUARD_FLOATS_PER_ACTION (HALTERE_CHANNEL_FLOATS + 19)

// Nobody drives, and the safe action holds.
#define HALTERE_MODE_DISARMED 0

// The policy drives.
#define HALTERE_MODE_ARMED 1

// Your own `control` drives, and the policy runs and is recorded.
#define HALTERE_MODE_SHADOW 2

// Your own `control` drives alone.
#define HALTERE_MODE_MANUAL 3

// Flash is written in multiples of this many bytes, at offsets that are multiples of it.
#define HALTERE_FLASH_UNIT 32

// The episode goes on, or the task has none.
#define HALTERE_CONTINUING 0

// The task itself ended: nothing more can be earned.
#define HALTERE_TERMINATED 1

// The episode was cut short from outside.
#define HALTERE_TRUNCATED 2

// An image that has been verified.
typedef struct haltere_image haltere_image;

// `HALTERE_OK`, or one of the errors after it. A fixed width, whatever `-fshort-enums` says.
typedef int32_t haltere_status;

// Answers the link, keeps policies in flash, and runs the stored one. It starts disarmed.
typedef struct {
  uint64_t opaque[512];
  uint32_t stop;
} haltere_agent;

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

// Your board, and what it permits. The fields after `policy_slot_bytes` may be left zero.
typedef struct {
  // Shown by `haltere status`. At most 64 bytes.
  const char *name;
  // What the robot provides and takes.
  const haltere_interface *interface;
  // Where the agent's flash can be read, at the start of a sector: two slots for policies, and
  // then two for learned state. Only `erase` and `program` may change it.
  const uint8_t *flash;
  // The size of a sector there, or of the largest if they differ.
  uint32_t sector_bytes;
  // The size of each slot for policies, in whole sectors.
  uint32_t policy_slot_bytes;
  // The same for learned state, which learning needs.
  uint32_t learned_slot_bytes;
  // Whether `haltere arm` may arm. `haltere disarm` always works.
  bool remote_arming;
  // Whether to refuse to store, roll back or read out policies over the link.
  bool no_updates;
  // Whether to run the policy from a copy in RAM, where it fits.
  bool weights_in_ram;
  // How long the host may be silent before an armed robot disarms, or 0 for ever.
  uint32_t host_timeout_us;
  // The most nanoseconds to program a byte. With 0, flash is never written while armed.
  uint32_t program_ns_per_byte;
  // The nanoseconds to check a byte of an image, which is needed with that: 32 cycles on an M4F.
  uint32_t check_ns_per_byte;
  // To learn on the robot: for each action, the most that learning may move it. Null for no learning.
  const float *learning_bounds;
  // Steps of learning between saves while armed, or 0 to save only when it stops.
  uint32_t save_every_steps;
  // For exploration.
  uint32_t seed;
  // The steps that `haltere log` can show, or 0 for 32.
  uint32_t recorded_steps;
  // The longest message of the link, from 256, or 0 for 512. It takes three times that in memory.
  uint32_t message_bytes;
  // Called while all is well, and no longer once an armed loop stops stepping. There is one for
  // all agents.
  void (*feed_watchdog)(void);
} haltere_agent_config;

// What the last action earned, now that it has led to this step's observation.
typedef struct {
  // Larger is better. A step whose reward is not finite is not learned from.
  float reward;
  // `HALTERE_CONTINUING`, `HALTERE_TERMINATED` or `HALTERE_TRUNCATED`.
  uint32_t outcome;
} haltere_feedback;

// Your drivers. Each gets `context`, and only `erase` may block. Those from `cycles` on may be null.
typedef struct {
  // Anything of yours.
  void *context;
  // The next byte of the link, or -1 if none has arrived. Buffer at least one message.
  int32_t (*read)(void *context);
  // Sends as many of the bytes as it can now, and returns how many.
  size_t (*write)(void *context, const uint8_t *bytes, size_t count);
  // Erases whole sectors to 0xFF, from `offset` bytes after `haltere_agent_config.flash`. It is
  // called only while disarmed. Feed your watchdog in it, and flush any data cache after it.
  bool (*erase)(void *context, uint32_t offset, uint32_t count);
  // Programs erased flash, likewise. `bytes` may have any alignment.
  bool (*program)(void *context, uint32_t offset, const uint8_t *bytes, uint32_t count);
  // Microseconds, on a counter that runs freely and wraps at 2^32.
  uint32_t (*now_us)(void *context);
  // Fills `observation` in the interface's order, or returns false if a sensor has failed.
  // `sampled_us` holds the time now: change it if a value is older.
  bool (*sense)(void *context, float *observation, uint32_t *sampled_us);
  // Commands the actuators, in the interface's order.
  void (*actuate)(void *context, const float *action);
  // The core's cycle counter, for `haltere status`.
  uint32_t (*cycles)(void *context);
  // Your own controller, for shadow and manual mode: drive the actuators, and write what you
  // commanded to `action`. It gets observations that the guard rejects too, and NaN if `sense` failed.
  void (*control)(void *context, const float *observation, float *action);
  // For learning: writes what the last action earned, or returns false if that is not known.
  bool (*feedback)(void *context, const float *observation, haltere_feedback *feedback);
  // Hears of the policy that is about to drive, to read its constants. `image` lasts for the call.
  void (*configure)(void *context, const haltere_image *image);
} haltere_callbacks;

// Counts since the guard was initialised.
typedef struct {
  // Steps that ran the policy.
  uint32_t steps;
  // Periods that passed with no step.
  uint32_t missed_deadlines;
  // Faults of every kind.
  uint32_t faults;
  // Steps on which a quantised policy met values beyond its calibration.
  uint32_t saturated_steps;
  // The furthest that the time between two steps was from the period.
  uint32_t worst_jitter_us;
} haltere_statistics;

// What an agent is doing.
typedef struct {
  // One of `HALTERE_MODE_`.
  uint32_t mode;
  // What stopped the policy since it was last armed, or `HALTERE_OK`.
  haltere_status fault;
  // Whether a policy is stored.
  bool has_policy;
  // Its checksum.
  uint32_t policy_id;
  // Its loop's counts.
  haltere_statistics statistics;
} haltere_agent_state;

// A loaded policy.
typedef struct {
  uint64_t opaque[48];
} haltere_policy;

// Some of an image's text. It has no terminating zero: print it with `%.*s`.
typedef struct {
  // UTF-8.
  const char *start;
  // In bytes.
  size_t length;
} haltere_text;

// One of a policy's observations or actions.
typedef struct {
  // Its name.
  haltere_text name;
  // Empty if there is none.
  haltere_text unit;
  // The least valid value, or `-INFINITY`.
  float low;
  // The greatest valid value, or `INFINITY`.
  float high;
  // Whether it takes whole numbers only.
  bool discrete;
} haltere_channel_info;

// What a channel's integers mean: `value = integer * step + offset`.
typedef struct {
  // The value of one.
  float step;
  // The value of zero.
  float offset;
} haltere_scale;

// Checks observations, limits actions, and latches faults. It starts disarmed.
typedef struct {
  size_t opaque[80];
  uint32_t stop;
} haltere_guard;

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

// Learns a bounded correction to a policy, and uses it only while the evidence favours it.
typedef struct {
  uint64_t opaque[256];
} haltere_learner;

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

// The image needs a part that this library was built without. `haltere_missing_part` names it.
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

// The quantised policy keeps meeting values beyond its calibration.
#define HALTERE_SATURATED 29

// The image has no channel or constant of that name or index.
#define HALTERE_NOT_FOUND 30

// The policy is not quantised, or its observation does not go straight to an integer layer.
#define HALTERE_NO_INTEGER_INTERFACE 31

// The slots are not whole sectors, in multiples of `HALTERE_FLASH_UNIT`.
#define HALTERE_BAD_SLOTS 32

// Erasing or programming failed, or read back wrong.
#define HALTERE_FLASH_FAILED 33

// The image or the learned state does not fit its slot.
#define HALTERE_SLOT_TOO_SMALL 34

// The agent has no policy.
#define HALTERE_NO_POLICY 35

// That cannot be done until the agent is disarmed.
#define HALTERE_ARMED 36

// Shadow and manual mode need the `control` callback.
#define HALTERE_NO_CONTROLLER 37

// `sense` returned false.
#define HALTERE_SENSOR_FAILED 38

// The host was silent for `host_timeout_us`.
#define HALTERE_HOST_SILENT 39

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Reads the slots, and commands the safe action: the interface's, or else the stored policy's.
//
// `memory` holds the link's buffer, the loop's record, and then the policy's scratch and the learner.
// `haltere status` shows what is left for those two.
haltere_status haltere_agent_init(haltere_agent *agent,
                                  const haltere_agent_config *config,
                                  const haltere_callbacks *callbacks,
                                  float *memory,
                                  size_t memory_floats);

// Runs a control step if one is due, then gives the link a turn. Call it in a loop.
//
// `idle_us` may be null. It gets the time that you may sleep for, unless a byte arrives first.
haltere_status haltere_agent_poll(haltere_agent *agent, uint32_t *idle_us);

// Enters one of `HALTERE_MODE_`. Leaving `HALTERE_MODE_DISARMED` first erases spare flash, which can
// take seconds. Arming clears a fault, so do it on the edge of a switch, not on its level. A request to
// disarm that no poll has served yet wins, once, and gives `HALTERE_DISARMED`.
haltere_status haltere_agent_set_mode(haltere_agent *agent,
                                      uint32_t mode);

// Disarms from an interrupt or another thread. No call of `actuate` or `control` then begins until the one with
// the safe action, in the poll under way or else the next.
haltere_status haltere_agent_request_disarm(haltere_agent *agent);

// Stores an image as `haltere flash` would, for a policy that ships inside the firmware. It
// replaces what was flashed, so call it only if `has_policy` is false.
haltere_status haltere_agent_store(haltere_agent *agent, const uint8_t *image, size_t image_bytes);

// Reads what it is doing.
haltere_status haltere_agent_read_state(haltere_agent *agent, haltere_agent_state *state);

// A loaded policy's image, for as long as it is loaded. Null if it is not.
const haltere_image *haltere_policy_image(haltere_policy *policy);

// After `HALTERE_MISSING_FEATURES`, the name of a part that the image needs and this library lacks,
// such as `"i16"`. Empty if there is none.
const char *haltere_missing_part(const uint8_t *image, size_t image_bytes);

// Describes an observation.
haltere_status haltere_image_observation(const haltere_image *image,
                                         size_t index,
                                         haltere_channel_info *info);

// Describes an action.
haltere_status haltere_image_action(const haltere_image *image,
                                    size_t index,
                                    haltere_channel_info *info);

// Where `haltere_policy_step` reads the observation of this name.
haltere_status haltere_image_observation_index(const haltere_image *image,
                                               const char *name,
                                               size_t *index);

// Where `haltere_policy_step` writes the action of this name.
haltere_status haltere_image_action_index(const haltere_image *image,
                                          const char *name,
                                          size_t *index);

// What an observation's `int16_t` means to `haltere_policy_step_integer`.
haltere_status haltere_image_observation_scale(const haltere_image *image,
                                               size_t index,
                                               haltere_scale *scale);

// What an action's `int32_t` means. A choice is its index.
haltere_status haltere_image_action_scale(const haltere_image *image,
                                          size_t index,
                                          haltere_scale *scale);

// What a constant of the policy's spec, such as `"kp"`, holds for the named action. If it has none
// for that, `value` is untouched.
haltere_status haltere_image_constant_for(const haltere_image *image,
                                          const char *name,
                                          const char *action,
                                          float *value);

// Points `values` at all `count` numbers of a constant, in the image.
haltere_status haltere_image_constant(const haltere_image *image,
                                      const char *name,
                                      const float **values,
                                      size_t *count);

// Makes a disarmed guard for the firmware's interface.
haltere_status haltere_guard_init(haltere_guard *guard,
                                  const haltere_interface *interface,
                                  float *memory,
                                  size_t memory_floats);

// Checks that `policy` fits and has a safe action, clears any fault, and arms.
//
// Call it again before stepping another policy: rate limits then go on from the last action.
// A request to disarm that no step has served yet wins, once, and gives `HALTERE_DISARMED`.
haltere_status haltere_guard_arm(haltere_guard *guard, haltere_policy *policy);

// Makes every step give the safe action, until the guard is armed again.
haltere_status haltere_guard_disarm(haltere_guard *guard);

// Disarms from an interrupt or another thread. The step under way, or else the next, gives the safe
// action. Cut the actuators yourself if that is not soon enough.
haltere_status haltere_guard_request_disarm(haltere_guard *guard);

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
// `saturated` may be null. It is set if a quantised policy met values beyond its calibration.
haltere_status haltere_policy_step(haltere_policy *policy,
                                   const float *observation,
                                   size_t observations,
                                   float *action,
                                   size_t actions,
                                   bool *saturated);

// As `haltere_policy_step`, in the units of `haltere_image_observation_scale` and
// `haltere_image_action_scale`. A quantised policy's layers then use no floating point.
haltere_status haltere_policy_step_integer(haltere_policy *policy,
                                           const int16_t *observation,
                                           size_t observations,
                                           int32_t *action,
                                           size_t actions,
                                           bool *saturated);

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
