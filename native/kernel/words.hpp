// What a program's text is made of. Whatever does not fit throws std::invalid_argument.

#pragma once

#include <charconv>
#include <initializer_list>
#include <locale>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ov_gru::kernel {

inline void require(bool holds, std::string_view expectation) {
    if (!holds) {
        throw std::invalid_argument("expected " + std::string(expectation));
    }
}

[[noreturn]] inline void refuse_unknown(const std::string& what, const std::string& word) {
    throw std::invalid_argument("unknown " + what + " '" + word +
                                "'. If a later release of ov-gru-frontend wrote this model, upgrade to it.");
}

template <typename Meaning>
using Meanings = std::initializer_list<std::pair<std::string_view, Meaning>>;

template <typename Meaning>
std::optional<Meaning> find_meaning(const std::string& word, Meanings<Meaning> meanings) {
    for (const auto& [name, meaning] : meanings) {
        if (name == word) {
            return meaning;
        }
    }
    return std::nullopt;
}

template <typename Meaning>
Meaning meaning_of(const std::string& what, const std::string& word, Meanings<Meaning> meanings) {
    if (const auto meaning = find_meaning(word, meanings)) {
        return *meaning;
    }
    refuse_unknown(what, word);
}

template <typename Number = size_t>
Number number_of(const std::string& what, const std::string& word) {
    Number number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    require(error == std::errc() && end == word.data() + word.size(), "a number for " + what + ", got '" + word + "'");
    return number;
}

// The oldest C++ runtime that the wheel serves has no std::from_chars for floats.
template <>
inline float number_of<float>(const std::string& what, const std::string& word) {
    std::istringstream text(word);
    text.imbue(std::locale::classic());
    float number = 0;
    require(text >> number && text.eof(), "a number for " + what + ", got '" + word + "'");
    return number;
}

// Without the empty pieces.
inline std::vector<std::string> split(const std::string& text, char separator) {
    std::vector<std::string> pieces;
    std::istringstream stream(text);
    for (std::string piece; std::getline(stream >> std::ws, piece, separator);) {
        if (!piece.empty()) {
            pieces.push_back(piece);
        }
    }
    return pieces;
}

// What stands before the separator, and what behind it.
inline std::pair<std::string, std::string> cut(const std::string& word, char separator) {
    const size_t place = word.find(separator);
    return {word.substr(0, place), place == std::string::npos ? "" : word.substr(place + 1)};
}

}  // namespace ov_gru::kernel
