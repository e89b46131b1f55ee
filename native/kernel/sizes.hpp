// The sizes that a program names: numbers, axes of its inputs, and arithmetic on those.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ov_gru::kernel {

using SizeId = size_t;  // a place in what Sizes::blank gives
using Shape = std::vector<SizeId>;

constexpr int64_t kUnknown = INT64_MIN;

// Throws std::invalid_argument where it would overflow.
int64_t checked_product(int64_t a, int64_t b);

class Sizes {
public:
    enum Operator { kPlus, kTimes, kOver, kMin, kMax, kCommon, kAgree };

    SizeId number(int64_t value);
    SizeId given(const std::string& description);
    SizeId computed(Operator, SizeId a, SizeId b);
    void require_equal(SizeId a, SizeId b);
    std::optional<int64_t> fixed(SizeId size) const;

    // The numbers, with all other sizes unknown.
    const std::vector<int64_t>& blank() const { return blank_; }
    // Fills in what follows from the given sizes. Throws std::invalid_argument if they do not fit each other.
    void complete(std::vector<int64_t>& values) const;

private:
    struct Rule {
        Operator op;
        SizeId a, b, result;
    };

    int64_t apply(const Rule& rule, int64_t a, int64_t b) const;
    [[noreturn]] void refuse(SizeId a, int64_t of_a, SizeId b, int64_t of_b) const;

    std::vector<int64_t> blank_;
    std::vector<std::string> descriptions_;
    std::map<int64_t, SizeId> numbers_;
    std::vector<Rule> rules_;
};

}  // namespace ov_gru::kernel
