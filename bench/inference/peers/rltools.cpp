// The network on RLtools' dense layers for Arm. It has no ELU, so that one is the C library's.
#include <math.h>

#include <rl_tools/operations/arm.h>
#include <rl_tools/nn/layers/dense/operations_arm/opt.h>

#include "net.h"

namespace rlt = rl_tools;
namespace dense = rlt::nn::layers::dense;
using namespace rlt::nn::activation_functions;

template <size_t COLUMNS, bool CONST>
using Row = rlt::Matrix<rlt::matrix::Specification<float, size_t, 1, COLUMNS, true,
                                                   rlt::matrix::layouts::RowMajorAlignment<size_t, 1>, CONST>>;

template <size_t INPUTS, size_t OUTPUTS, ActivationFunction FUNCTION>
static inline void layer(const float *weights, const float *biases, const float *in, float *out) {
    using Configuration = dense::Configuration<rlt::numeric_types::Policy<float>, size_t, OUTPUTS, FUNCTION>;
    dense::Layer<Configuration, rlt::nn::capability::Forward<true, true>, rlt::tensor::Shape<size_t, 1, INPUTS>> layer;
    layer.weights.parameters._data = weights;
    layer.biases.parameters._data = biases;
    Row<INPUTS, true> input;
    Row<OUTPUTS, false> output;
    input._data = in;
    output._data = out;
    rlt::devices::DefaultARM device;
    dense::Buffer buffer;
    bool no_randomness;
    rlt::evaluate(device, layer, input, output, buffer, no_randomness);
}

template <size_t INPUTS, size_t OUTPUTS>
static inline void hidden(const float *weights, const float *biases, const float *in, float *out) {
    layer<INPUTS, OUTPUTS, RLTOOLS_ACTIVATION>(weights, biases, in, out);
    if constexpr (RLTOOLS_ACTIVATION == IDENTITY) {
        for (size_t unit = 0; unit < OUTPUTS; unit++) out[unit] = ACTIVATION(out[unit]);
    }
}

extern "C" __attribute__((noipa)) void policy_step(const float *observation, float *action) {
    static float first[SIZE1], second[SIZE2];
    hidden<SIZE0, SIZE1>(weights1, biases1, observation, first);
    hidden<SIZE1, SIZE2>(weights2, biases2, first, second);
    layer<SIZE2, SIZE3, IDENTITY>(weights3, biases3, second, action);
}
