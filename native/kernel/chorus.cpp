#include "kernel/chorus.hpp"

#include <algorithm>

#include "kernel/threads.hpp"

namespace ov_gru::kernel {
namespace {

struct Membership {
    Chorus* chorus;
    size_t voice;
};

thread_local Membership membership;

void multiply_columns(Product product, Range columns, size_t lanes) {
    product.columns.data += columns.begin * product.columns.stride;
    product.column_count = columns.end - columns.begin, product.sums += columns.begin * lanes;
    product.columns.multiply(product);
}

}  // namespace

void multiply_together(const Product& product, size_t lanes) {
    const auto [chorus, voice] = membership;
    const size_t work = product.row_count * product.depth * product.column_count * lanes;
    if (chorus && work >= 2 * Chorus::kLeastShare && !chorus->is_over()) {
        return chorus->multiply(product, lanes, voice);
    }
    product.columns.multiply(product);
}

void Chorus::perform(size_t threads, const std::function<void(size_t)>& work) {
    if (voices_.size() < threads) {
        voices_ = std::vector<Voice>(threads);
    }
    for (Voice& voice : voices_) {
        voice.by_turns[0].number = voice.by_turns[1].number = voice.products = 0, voice.stalls = {};
    }
    arrived_ = count_ = 0, is_over_ = false;
    in_parallel(threads, [&](size_t) {
        const size_t voice = arrived_++;
        if (voice == 0) {
            count_ = gather(threads);
        }
        while (count_ == 0) {
            relax();
        }
        if (voice >= count_) {
            return;
        }
        membership = {this, voice};
        try {
            work(voice);
        } catch (...) {  // each voice meets the same error
            membership = {}, is_over_ = true;
            if (voice == 0) {
                throw;
            }
        }
        membership = {};
    });
}

// OpenVINO's pool does not promise that a thread ever arrives.
size_t Chorus::gather(size_t threads) {
    constexpr std::chrono::microseconds kTimeToWake{150};

    const auto end = std::chrono::steady_clock::now() + kTimeToWake;
    while (arrived_ < threads && std::chrono::steady_clock::now() < end) {
        relax();
    }
    return arrived_;
}

void Chorus::multiply(const Product& product, size_t lanes, size_t voice) {
    const size_t count = count_.load(std::memory_order_relaxed), number = ++voices_[voice].products;
    // Calls body(a row's sums, their place in the message, how many they are) for a voice's columns.
    const auto for_each_row = [&](size_t of_voice, const auto& body) {
        const auto [begin, end] = share(product.column_count, of_voice, count);
        float* sent = voices_[of_voice].by_turns[number % 2].sums.data();
        for (size_t row = 0, width = (end - begin) * lanes; row < product.row_count; ++row) {
            body(product.sums + row * product.sums_stride + begin * lanes, sent + row * width, width);
        }
    };

    Message& own = voices_[voice].by_turns[number % 2];
    const size_t size = product.row_count * divide_up(product.column_count, count) * lanes;
    own.sums.reserve(size);
    claim_for_writing(own.sums.data(), size), claim_for_writing(&own, 1);
    multiply_columns(product, share(product.column_count, voice, count), lanes);
    for_each_row(voice, [](const float* sums, float* sent, size_t width) { std::copy_n(sums, width, sent); });
    own.number.store(number, std::memory_order_release);

    for (size_t other = 0; other < count; ++other) {
        if (other != voice && await(voices_[other].by_turns[number % 2], number, voices_[voice].stalls)) {
            for_each_row(other, [](float* sums, const float* sent, size_t width) { std::copy_n(sent, width, sums); });
        } else if (other != voice) {
            multiply_columns(product, share(product.column_count, other, count), lanes);
        }
    }
}

// False once it is no longer worth waiting for.
bool Chorus::await(const Message& message, size_t number, Stalls& stalls) {
    for (size_t spins = 0; message.number.load(std::memory_order_acquire) != number; ++spins) {
        if (is_over() || (spins >= kSpinsBeforeYielding && stalls.yield_in_vain())) {
            return is_over_ = true, false;
        }
        relax();
    }
    return true;
}

}  // namespace ov_gru::kernel
