// Threads that spin beside a leader, to take their shares of its tasks at once.
//
// A loop's layers last about a microsecond, too short to fork and join threads for each. A share always goes to the
// same thread, whose cache then keeps its weights. The leader does any share that nobody has claimed, so it needs no
// other.

#pragma once

#include <atomic>
#include <exception>
#include <utility>
#include <vector>

#include "kernel/processor.hpp"
#include "kernel/stalls.hpp"

namespace ov_gru::kernel {

class Crew {
public:
    explicit Crew(size_t threads) : seats_(threads - 1) {}

    // The one that this thread is part of, if any.
    static Crew* current() { return current_; }

    // To be called once for each thread, in any order. The first does the work.
    template <typename Work>
    void join(const Work& work) {
        const size_t place = arrived_.fetch_add(1);
        const Membership membership(*this, place == 0);
        place == 0 ? work() : serve(seats_[place - 1]);
    }

    // A share that has shares of its own does them all.
    template <typename Task>
    void share_out(size_t count, const Task& task) {
        const bool is_outermost = !is_busy_ && (is_busy_ = true);
        const size_t posted = is_outermost && !is_alone_ ? std::min(count - 1, seats_.size()) : 0;
        const Share share{&task, [](const void* own, size_t index) { (*static_cast<const Task*>(own))(index); }};
        for (size_t seat = 0; seat < posted; ++seat) {
            seats_[seat].share = share, seats_[seat].state.store(Seat::kPosted, std::memory_order_release);
        }
        std::exception_ptr failure;
        for (size_t index = 0; index < count; index = index ? index + 1 : posted + 1) {
            share.run(index, failure);
        }
        for (size_t seat = 0; seat < posted; ++seat) {
            await(seats_[seat]);
            failure = failure ? failure : seats_[seat].failure;
        }
        if (is_outermost) {
            is_busy_ = false;
        }
        if (failure) {
            std::rethrow_exception(failure);
        }
    }

private:
    struct Share {
        const void* task;
        void (*call)(const void* task, size_t index);

        void run(size_t index, std::exception_ptr& failure) const try { call(task, index); } catch (...) {
            failure = std::current_exception();
        }
    };

    struct alignas(kApart) Seat {
        enum State { kIdle, kPosted, kClaimed, kDismissed };

        std::atomic<State> state{kIdle};
        Share share{};
        std::exception_ptr failure;
    };

    class Membership {
    public:
        Membership(Crew& crew, bool leads) : crew_(crew), leads_(leads), before_(std::exchange(current_, &crew)) {}
        ~Membership() {
            current_ = before_;
            if (leads_) {
                crew_.dismiss();
            }
        }

    private:
        Crew& crew_;
        const bool leads_;
        Crew* const before_;
    };

    bool try_to_run(Seat& seat) {
        auto expected = Seat::kPosted;
        if (!seat.state.compare_exchange_strong(expected, Seat::kClaimed, std::memory_order_acquire)) {
            return false;
        }
        seat.share.run(1 + (&seat - seats_.data()), seat.failure);
        seat.state.store(Seat::kIdle, std::memory_order_release);
        return true;
    }

    void serve(Seat& seat) {
        for (size_t spins = 0;; ++spins) {
            const auto state = seat.state.load(std::memory_order_relaxed);
            if (state == Seat::kDismissed) {
                return;
            }
            spins = state == Seat::kPosted && try_to_run(seat) ? 0 : spins;
            spins < kSpinsBeforeYielding ? relax() : std::this_thread::yield();
        }
    }

    void await(Seat& seat) {
        Seat::State state;
        for (size_t spins = 0; (state = seat.state.load(std::memory_order_acquire)) != Seat::kIdle; ++spins) {
            if (state == Seat::kPosted) {
                try_to_run(seat);
            } else if (spins < kSpinsBeforeYielding) {
                relax();
            } else {
                is_alone_ |= stalls_.yield_in_vain();
            }
        }
    }

    void dismiss() {
        for (Seat& seat : seats_) {
            seat.state.store(Seat::kDismissed, std::memory_order_relaxed);
        }
    }

    static inline thread_local Crew* current_ = nullptr;

    std::vector<Seat> seats_;
    std::atomic<size_t> arrived_{0};
    alignas(kApart) bool is_busy_ = false;  // the leader sets it only while no other thread works
    bool is_alone_ = false;
    Stalls stalls_;
};

}  // namespace ov_gru::kernel
