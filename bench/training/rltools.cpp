// Trains RLtools on its own Pendulum, at the settings of its own benchmarks.
//
// Usage: rltools SEED [TARGET < STARTS]. With a target it stops at that mean return over the
// episodes whose angle and speed are on standard input. Evaluations are not timed.
// Build with one of -DBENCH_SAC, -DBENCH_TD3 and -DBENCH_PPO.

#include <rl_tools/operations/cpu_mux.h>
// RLtools' headers depend on this order.
#include <rl_tools/nn/optimizers/adam/instance/operations_generic.h>
#include <rl_tools/nn/operations_cpu_mux.h>
#include <rl_tools/nn/layers/sample_and_squash/operations_generic.h>
#include <rl_tools/nn/layers/standardize/operations_generic.h>
#include <rl_tools/nn/layers/td3_sampling/operations_generic.h>
#include <rl_tools/nn_models/mlp_unconditional_stddev/operations_generic.h>
#include <rl_tools/nn_models/mlp/operations_generic.h>
#include <rl_tools/nn_models/sequential/operations_generic.h>
#include <rl_tools/nn/optimizers/adam/operations_generic.h>
#include <rl_tools/rl/environments/pendulum/operations_cpu.h>
#include <rl_tools/rl/algorithms/ppo/loop/core/operations_generic.h>
#include <rl_tools/rl/algorithms/sac/loop/core/operations_generic.h>
#include <rl_tools/rl/algorithms/td3/loop/core/operations_generic.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <vector>

namespace rlt = rl_tools;
namespace algorithms = rlt::rl::algorithms;
using Device = rlt::devices::DEVICE_FACTORY<>;
using Index = Device::index_t;
using Types = rlt::numeric_types::Policy<float>;
using Rng = Device::SPEC::RANDOM::ENGINE<>;
using Plant = rlt::rl::environments::Pendulum<rlt::rl::environments::pendulum::Specification<float, Index>>;
static_assert(Device::DEVICE_ID == rlt::devices::DeviceId::CPU_OPENBLAS, "it is far slower without BLAS");

#if defined(BENCH_SAC)
struct Settings : algorithms::sac::loop::core::DefaultParameters<Types, Index, Plant> {
    struct SAC_PARAMETERS : algorithms::sac::DefaultParameters<Types, Index, 1> {
        static constexpr Index ACTOR_BATCH_SIZE = 100, CRITIC_BATCH_SIZE = 100;
    };
};
using Loop = algorithms::sac::loop::core::Config<Types, Index, Rng, Plant, Settings>;
#elif defined(BENCH_TD3)
using Settings = algorithms::td3::loop::core::DefaultParameters<Types, Index, Plant>;
using Loop = algorithms::td3::loop::core::Config<Types, Index, Rng, Plant, Settings>;
#else
struct Settings : algorithms::ppo::loop::core::DefaultParameters<Types, Index, Plant> {
    static constexpr Index N_ENVIRONMENTS = 4, ON_POLICY_RUNNER_STEPS_PER_ENV = 1024;
    static constexpr Index BATCH_SIZE = 256, EPISODE_STEP_LIMIT = 200, STEP_LIMIT = 73;
    struct PPO_PARAMETERS : algorithms::ppo::DefaultParameters<Types, Index, BATCH_SIZE> {
        static constexpr Index N_EPOCHS = 2;
        static constexpr float GAMMA = 0.9, ACTION_ENTROPY_COEFFICIENT = 0, INITIAL_ACTION_STD = 1;
    };
};
using Loop = algorithms::ppo::loop::core::Config<Types, Index, Rng, Plant, Settings>;
#endif

#if defined(BENCH_PPO)
constexpr Index STEPS_PER_TURN = 4096, TURNS_PER_EVALUATION = 1;
#else
constexpr Index STEPS_PER_TURN = 1, TURNS_PER_EVALUATION = 100;
#endif
constexpr Index EPISODES = 100;

template <typename Actor>
float mean_return(Device& device, const Actor& trained, std::vector<Plant::State> states) {
    using Batched = typename Actor::template CHANGE_BATCH_SIZE<Index, EPISODES>;
    typename Batched::template State<> memory;
    typename Batched::template Buffer<> buffer;
    rlt::Tensor<rlt::tensor::Specification<float, Index, rlt::tensor::Shape<Index, EPISODES, 3>, false>> seen;
    rlt::Tensor<rlt::tensor::Specification<float, Index, rlt::tensor::Shape<Index, EPISODES, 1>, false>> actions;
    Rng rng;
    rlt::init(device, rng, 0);
    rlt::malloc(device, memory);
    rlt::malloc(device, buffer);
    auto seen_rows = rlt::matrix_view(device, seen);
    auto action_rows = rlt::matrix_view(device, actions);

    Plant plant;
    Plant::Parameters parameters;
    double total = 0;
    for (Index step = 0; step < 200; step++) {
        for (Index episode = 0; episode < EPISODES; episode++) {
            auto row = rlt::row(device, seen_rows, episode);
            rlt::observe(device, plant, parameters, states[episode], Plant::Observation{}, row, rng);
        }
        rlt::evaluate_step(device, trained, seen, memory, actions, buffer, rng, rlt::Mode<rlt::mode::Evaluation<>>{});
        for (Index episode = 0; episode < EPISODES; episode++) {
            auto action = rlt::row(device, action_rows, episode);
            rlt::set(action, 0, 0, std::clamp<float>(rlt::get(action, 0, 0), -1, 1));
            Plant::State next;
            rlt::step(device, plant, parameters, states[episode], action, next, rng);
            total += rlt::reward(device, plant, parameters, states[episode], action, next, rng);
            states[episode] = next;
        }
    }
    rlt::free(device, memory);
    rlt::free(device, buffer);
    return total / EPISODES;
}

int main(int count, char** arguments) {
    std::vector<Plant::State> starts(count > 2 ? EPISODES : 0);
    for (auto& start : starts) {
        if (std::scanf("%f %f", &start.theta, &start.theta_dot) != 2) return 1;
    }

    Device device;
    auto loop = std::make_unique<Loop::State<Loop>>();
    std::clock_t spent = -std::clock();
    rlt::malloc(device, *loop);
    rlt::init(device, *loop, std::atoi(arguments[1]));
    bool finished = false, reached = false;
    while (!finished && !reached) {
        for (Index turn = 0; turn < TURNS_PER_EVALUATION; turn++) finished = rlt::step(device, *loop);
        spent += std::clock();
        reached = !starts.empty() && mean_return(device, rlt::get_actor(*loop), starts) >= std::atof(arguments[2]);
        spent -= std::clock();
    }
    spent += std::clock();
    std::printf("{\"cpu_seconds\": %f, \"steps\": %zu, \"ending\": \"%s\"}\n", double(spent) / CLOCKS_PER_SEC,
                size_t(loop->step * STEPS_PER_TURN), reached ? "reached" : "finished");
}
