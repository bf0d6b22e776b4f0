// haltere for C++17, on a system with a heap and exceptions. It only owns memory for haltere.h.
//
// Making an object throws haltere::Error. Stepping never throws or allocates.
#ifndef HALTERE_HPP
#define HALTERE_HPP

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "haltere.h"

namespace haltere {

class Error : public std::runtime_error {
public:
    explicit Error(haltere_status code, const std::string &detail = "")
        : std::runtime_error(haltere_status_text(code) + (detail.empty() ? "" : ": " + detail)),
          status(code) {}

    haltere_status status;
};

inline void check(haltere_status status) {
    if (status != HALTERE_OK) throw Error(status);
}

// A view of an array, a vector, a std::span, or anything else with data() and size().
template <class T>
struct Span {
    Span(T *start, size_t count) : data(start), size(count) {}

    template <class C, class = std::enable_if_t<
                           std::is_convertible_v<decltype(std::data(std::declval<C &>())), T *>>>
    Span(C &&values) : data(std::data(values)), size(std::size(values)) {}

    T *data;
    size_t size;
};

// A copy of an image, loaded, with its scratch memory.
class Policy {
public:
    explicit Policy(Span<const uint8_t> bytes) : words_(bytes.size / 4 + 17) {
        // The vector kernels are quickest from the start of a cache line.
        void *start = words_.data();
        size_t room = 4 * words_.size();
        auto *image = static_cast<uint8_t *>(std::align(64, bytes.size, start, room));
        if (bytes.size > 0) std::memcpy(image, bytes.data, bytes.size);
        if (haltere_status status = haltere_inspect(image, bytes.size, &info_)) {
            throw Error(status, haltere_missing_part(image, bytes.size));
        }
        scratch_.resize(info_.scratch_floats + 1);
        check(haltere_policy_init(get(), image, bytes.size, scratch_.data(), scratch_.size()));
    }

    static Policy load(const std::string &path) {
        std::ifstream file(path, std::ios::binary);
        if (!file || std::filesystem::is_directory(path)) throw Error(HALTERE_NOT_FOUND, path);
        return Policy(std::vector<uint8_t>(std::istreambuf_iterator<char>(file), {}));
    }

    // One step with no guard, in the policy's own order. On an error, `action` is untouched.
    [[nodiscard]] haltere_status step(Span<const float> observation, Span<float> action) noexcept {
        return haltere_policy_step(get(), observation.data, observation.size, action.data,
                                   action.size, nullptr);
    }

    void reset() noexcept { haltere_policy_reset(get()); }

    const haltere_image_info &info() const noexcept { return info_; }

    std::vector<std::string> observation_names() const { return names(haltere_image_observation); }

    std::vector<std::string> action_names() const { return names(haltere_image_action); }

    std::optional<float> constant_for(const std::string &name, const std::string &action) const {
        float value;
        if (haltere_image_constant_for(image(), name.c_str(), action.c_str(), &value)) return {};
        return value;
    }

    const haltere_image *image() const noexcept { return haltere_policy_image(get()); }

    haltere_policy *get() const noexcept { return handle_.get(); }

private:
    template <class Describe>
    std::vector<std::string> names(Describe describe) const {
        std::vector<std::string> all;
        for (haltere_channel_info it; describe(image(), all.size(), &it) == HALTERE_OK;) {
            all.emplace_back(it.name.start, it.name.length);
        }
        return all;
    }

    std::vector<uint32_t> words_;
    std::vector<float> scratch_;
    haltere_image_info info_{};
    std::unique_ptr<haltere_policy> handle_ = std::make_unique<haltere_policy>();
};

// One of your signals. A name alone leaves its limits and safe value to the policy.
struct Channel {
    Channel(std::string own_name) : name(std::move(own_name)) {
        limits.high = std::numeric_limits<float>::infinity();
        limits.low = -limits.high;
    }

    Channel(const char *own_name) : Channel(std::string(own_name)) {}

    std::string name;
    // Its own `name` is ignored.
    haltere_channel limits{};
};

// A policy behind the guard, on your channels in your order. It starts disarmed.
class Guard {
public:
    Guard(Policy policy, std::vector<Channel> observations, std::vector<Channel> actions,
          uint32_t period_us = 0)
        : policy_(std::move(policy)),
          observations_(std::move(observations)),
          actions_(std::move(actions)),
          memory_(observations_.size() * HALTERE_GUARD_FLOATS_PER_OBSERVATION +
                  actions_.size() * HALTERE_GUARD_FLOATS_PER_ACTION + 1) {
        const auto inputs = table(observations_), outputs = table(actions_);
        const haltere_interface robot{inputs.data(), inputs.size(), outputs.data(), outputs.size(),
                                      period_us ? period_us : policy_.info().period_us};
        check(haltere_guard_init(get(), &robot, memory_.data(), memory_.size()));
        // So that a policy for another robot fails now, and the safe action is known.
        arm();
        disarm();
    }

    void arm() {
        if (haltere_status status = haltere_guard_arm(get(), policy_.get())) {
            throw Error(status, status == HALTERE_MISMATCH ? wanted() : "");
        }
    }

    void disarm() noexcept { haltere_guard_disarm(get()); }

    // The one call that another thread or a signal handler may make.
    void request_disarm() const noexcept { haltere_guard_request_disarm(get()); }

    // Call it once a period, and command `action` whatever it returns: see haltere_guard_step.
    haltere_status step(Span<const float> observation, uint32_t sampled_us, uint32_t now_us,
                        Span<float> action) noexcept {
        const haltere_reading reading{observation.data, observation.size, sampled_us, now_us};
        return haltere_guard_step(get(), policy_.get(), &reading, action.data, action.size);
    }

    const Policy &policy() const noexcept { return policy_; }

    haltere_guard *get() const noexcept { return handle_.get(); }

private:
    static std::vector<haltere_channel> table(const std::vector<Channel> &channels) {
        std::vector<haltere_channel> all;
        for (const Channel &channel : channels) {
            all.push_back(channel.limits);
            all.back().name = channel.name.c_str();
        }
        return all;
    }

    std::string wanted() const {
        std::string text = "the policy reads";
        for (const auto &name : policy_.observation_names()) text += " " + name;
        text += ", and commands";
        for (const auto &name : policy_.action_names()) text += " " + name;
        return text + ", every " + std::to_string(policy_.info().period_us) + " us; compare units too";
    }

    Policy policy_;
    std::vector<Channel> observations_, actions_;
    std::vector<float> memory_;
    std::unique_ptr<haltere_guard> handle_ = std::make_unique<haltere_guard>();
};

}  // namespace haltere

#endif
