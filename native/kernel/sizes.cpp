#include "kernel/sizes.hpp"

#include <algorithm>

#include "kernel/words.hpp"

namespace ov_gru::kernel {
namespace {

int64_t checked(int64_t size) {
    constexpr int64_t kMost = int64_t{1} << 48;  // so that no sum of a few overflows
    require(-kMost < size && size < kMost, "smaller sizes");
    return size;
}

}  // namespace

int64_t checked_product(int64_t a, int64_t b) {
    int64_t product;
    return checked(__builtin_mul_overflow(a, b, &product) ? INT64_MAX : product);
}

SizeId Sizes::number(int64_t value) {
    const auto [entry, is_new] = numbers_.emplace(checked(value), blank_.size());
    if (is_new) {
        blank_[given("a size")] = value;
    }
    return entry->second;
}

SizeId Sizes::given(const std::string& description) {
    blank_.push_back(kUnknown), descriptions_.push_back(description);
    return blank_.size() - 1;
}

SizeId Sizes::computed(Operator op, SizeId a, SizeId b) {
    require(op != kOver || fixed(b).value_or(1) > 0, "a positive number to divide by");
    if (fixed(a) && fixed(b)) {
        return number(apply({op, a, b, 0}, blank_[a], blank_[b]));
    }
    const std::string& origin = descriptions_[fixed(a) ? b : a];
    rules_.push_back({op, a, b, given(origin.rfind("axis", 0) == 0 ? "a size that follows from " + origin : origin)});
    return rules_.back().result;
}

void Sizes::require_equal(SizeId a, SizeId b) {
    if (a != b) {
        rules_.push_back({kAgree, a, b, a});
    }
}

std::optional<int64_t> Sizes::fixed(SizeId size) const {
    return blank_[size] == kUnknown ? std::nullopt : std::optional(blank_[size]);
}

void Sizes::complete(std::vector<int64_t>& values) const {
    for (const Rule& rule : rules_) {
        const int64_t a = values[rule.a], b = values[rule.b];
        if (a != kUnknown && b != kUnknown) {
            values[rule.result] = apply(rule, checked(a), checked(b));
        } else if (rule.op == kAgree) {
            values[rule.a] = values[rule.b] = std::max(a, b);
        }
    }
}

int64_t Sizes::apply(const Rule& rule, int64_t a, int64_t b) const {
    switch (rule.op) {
        case kPlus:
            return checked(a + b);
        case kTimes:
            return checked_product(a, b);
        case kOver:
            require(b > 0, "a positive number to divide by");
            return a / b - (a % b < 0);
        case kMin:
            return std::min(a, b);
        case kMax:
            return std::max(a, b);
        default:
            if (a != b && (rule.op == kAgree || (a != 1 && b != 1))) {
                refuse(rule.a, a, rule.b, b);
            }
            return a == 1 ? b : a;
    }
}

void Sizes::refuse(SizeId a, int64_t of_a, SizeId b, int64_t of_b) const {
    if (fixed(a) && !fixed(b)) {
        refuse(b, of_b, a, of_a);
    }
    const auto wanted = std::to_string(of_b), got = std::to_string(of_a);
    throw std::invalid_argument(
        fixed(b)
            ? descriptions_[a] + " has " + wanted + " built in, and is " + got + ". Convert the model for that size."
            : "expected " + descriptions_[a] + " to be " + wanted + ", as " + descriptions_[b] + " is, got " + got);
}

}  // namespace ov_gru::kernel
