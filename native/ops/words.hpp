// The words that attributes are made of.

#pragma once

#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "kernel/instruction_set.hpp"

namespace ov_gru {

template <typename Meaning>
Meaning parse_word(const std::string& key, const std::string& word,
                   std::initializer_list<std::pair<std::string_view, Meaning>> meanings) {
    for (const auto& [name, meaning] : meanings) {
        if (name == word) {
            return meaning;
        }
    }
    throw std::invalid_argument("unknown " + key + " '" + word + "'");
}

inline kernel::Activation parse_activation(const std::string& key, const std::string& word) {
    using kernel::Activation;
    return parse_word<Activation>(key, word,
                                  {{"sigmoid", Activation::kSigmoid},
                                   {"tanh", Activation::kTanh},
                                   {"relu", Activation::kRelu},
                                   {"hard_sigmoid", Activation::kHardSigmoid},
                                   {"linear", Activation::kLinear}});
}

inline bool parse_reset_after(const std::string& word) {
    return parse_word<bool>("reset", word, {{"before", false}, {"after", true}});
}

inline bool parse_reverse(const std::string& word) {
    return parse_word<bool>("direction", word, {{"forward", false}, {"reverse", true}});
}

}  // namespace ov_gru
