// Runs the policy behind the guard. The places to change are marked YOURS.
#include <haltere.h>
#include <policy.h>

static haltere_policy policy;
static haltere_guard guard;
static float scratch[POLICY_SCRATCH_FLOATS], guardMemory[POLICY_GUARD_FLOATS];
// YOURS: start at your safe action. It stays there if setting up fails.
static float action[POLICY_ACTIONS];
static haltere_status status;
static uint32_t lastUs;

void setup() {
  Serial.begin(115200);
  status = haltere_policy_init(&policy, policy_image, POLICY_IMAGE_BYTES, scratch, POLICY_SCRATCH_FLOATS);
  if (status == HALTERE_OK) status = haltere_guard_init(&guard, &policy_interface, guardMemory, POLICY_GUARD_FLOATS);
  // YOURS: arm from a switch instead.
  if (status == HALTERE_OK) status = haltere_guard_arm(&guard, &policy);
  if (status != HALTERE_OK) Serial.println(haltere_status_text(status));
  lastUs = micros();
}

void loop() {
  const uint32_t nowUs = micros(), periodUs = policy_interface.period_us;
  if (periodUs == 0 || nowUs - lastUs < periodUs) return;
  lastUs = nowUs - (nowUs - lastUs) % periodUs;

  // YOURS: read the sensors, by the indices in policy.h. Until then, the first step is a fault.
  float observation[POLICY_OBSERVATIONS];
  for (float &value : observation) value = NAN;

  const haltere_reading reading = {observation, POLICY_OBSERVATIONS, nowUs, nowUs};
  const haltere_status stepped = haltere_guard_step(&guard, &policy, &reading, action, POLICY_ACTIONS);
  // YOURS: command `action`. After a fault, it is the safe one.
  if (stepped != status) Serial.println(haltere_status_text(status = stepped));
}
