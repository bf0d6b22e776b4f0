// A 50 Hz loop, as a ROS node would have: it loads an image from a file, and has its own joints in its
// own order. A simulated leg stands in for the robot.
//
//     node leg.hlt [--sim-time]
#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <thread>

#include "haltere.hpp"

using Clock = std::chrono::steady_clock;
constexpr std::chrono::microseconds period{20'000};

// As in sensor_msgs/JointState.
struct JointState {
    std::vector<std::string> name{"knee", "hip"};
    std::vector<float> position{-2.6f, 1.3f};
};

static const haltere::Guard *running;

static void run(const char *path, bool is_sim_time) {
    JointState joints;
    std::vector<haltere::Channel> angles, targets;
    for (const std::string &name : joints.name) {
        angles.emplace_back(name + "_angle");
        targets.emplace_back(name + "_target");
    }
    haltere::Guard guard(haltere::Policy::load(path), angles, targets, period.count());
    for (const haltere::Channel &target : targets) {
        const float kp = guard.policy().constant_for("kp", target.name).value_or(20);
        std::printf("%s has kp %g\n", target.name.c_str(), kp);
    }
    running = &guard;
    std::signal(SIGINT, [](int) { running->request_disarm(); });
    guard.arm();

    std::array<float, 2> command{};
    haltere_status status = HALTERE_OK;
    const auto start = Clock::now();
    for (int step = 0; step < 150 && (status == HALTERE_OK || status == HALTERE_TOO_EARLY); step++) {
        if (!is_sim_time) std::this_thread::sleep_until(start + step * period);
        const auto elapsed = is_sim_time ? step * period : Clock::now() - start;
        const auto now_us = static_cast<uint32_t>(elapsed / std::chrono::microseconds(1));

        // After a fault, this is the safe action: always pass it on.
        status = guard.step(joints.position, now_us, now_us, command);
        for (size_t joint = 0; joint < command.size(); joint++) {
            joints.position[joint] += 0.3f * (command[joint] - joints.position[joint]);
        }
    }
    std::signal(SIGINT, SIG_DFL);
    std::printf("%s, with knee %.2f and hip %.2f\n", haltere_status_text(status), command[0], command[1]);
}

int main(int count, char **arguments) {
    if (count < 2) return std::fputs("usage: node POLICY.hlt [--sim-time]\n", stderr), 2;
    try {
        run(arguments[1], count > 2 && arguments[2] == std::string("--sim-time"));
    } catch (const haltere::Error &error) {
        return std::fprintf(stderr, "error: %s\n", error.what()), 1;
    }
}
