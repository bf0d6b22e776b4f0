/* Steps policy.h's image once for each row of rows.h, and prints the actions' bits. */
#include <stdio.h>
#include <string.h>

#include "policy.h"

static const float rows[][POLICY_OBSERVATIONS] = {
#include "rows.h"
};

static haltere_policy policy;
static float scratch[POLICY_SCRATCH_FLOATS], action[POLICY_ACTIONS];

int main(void) {
    haltere_status status =
        haltere_policy_init(&policy, policy_image, POLICY_IMAGE_BYTES, scratch, POLICY_SCRATCH_FLOATS);
    if (status == HALTERE_MISSING_FEATURES) {
        printf("the library lacks %s\n", haltere_missing_part(policy_image, POLICY_IMAGE_BYTES));
        return 0;
    }
    for (size_t row = 0; status == HALTERE_OK && row < sizeof rows / sizeof *rows; row++) {
        status = haltere_policy_step(&policy, rows[row], POLICY_OBSERVATIONS, action, POLICY_ACTIONS, NULL);
        for (int at = 0; at < POLICY_ACTIONS; at++) {
            uint32_t bits;
            memcpy(&bits, &action[at], sizeof bits);
            printf("%08lx%c", (unsigned long)bits, at + 1 < POLICY_ACTIONS ? ',' : '\n');
        }
    }
    return status;
}
