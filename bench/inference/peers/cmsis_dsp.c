/* The network on CMSIS-DSP, which has no activations: those are the C library's. */
#include <math.h>

#include "dsp/matrix_functions.h"
#include "net.h"

#define LAYER(n, inputs, outputs, in, out, activation)                                      \
    static const arm_matrix_instance_f32 matrix##n = {outputs, inputs, (float *)weights##n}; \
    arm_mat_vec_mult_f32(&matrix##n, in, out);                                              \
    for (int unit = 0; unit < outputs; unit++) {                                            \
        float x = out[unit] + biases##n[unit];                                              \
        out[unit] = activation;                                                             \
    }

__attribute__((noipa)) void policy_step(const float *observation, float *action) {
    static float first[SIZE1], second[SIZE2];
    LAYER(1, SIZE0, SIZE1, observation, first, ACTIVATION(x))
    LAYER(2, SIZE1, SIZE2, first, second, ACTIVATION(x))
    LAYER(3, SIZE2, SIZE3, second, action, x)
}
