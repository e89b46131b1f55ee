// Any formula, element by element. It is in postfix order, and each of its words runs over a tile at a time.

#include "kernel/instruction_set.hpp"

namespace ov_gru::kernel {

struct Word {
    // In groups by the number of operands: none, one, two and three.
    // clang-format off
    enum Kind {
        kSource, kNumber,
        kActivation, kAbs, kNegate, kSquare, kSqrt, kExp, kLog, kSoftplus, kErf, kSin, kCos, kAtan, kRound, kFloor, kTruncate,
        kAdd, kSubtract, kMultiply, kDivide, kPower, kMax, kMin, kLess, kAtMost, kEqual, kUnequal, kLeak,
        kSelect,
    };
    // clang-format on

    Kind kind;
    size_t source = 0;
    float number = 0;
    Activation activation{};
    size_t operands = 0;
};

// Its range counts pieces: each position has one for every kTile elements of its width.
struct MapJob {
    static constexpr size_t kTile = 512, kDeepest = 8, kMostSources = 16;

    const Word* words;  // the last has operands
    size_t word_count;
    View views[kMostSources + 1];  // y, and the sources
};

}  // namespace ov_gru::kernel

#if defined(OV_GRU_LANES)

#include "kernel/functions.hpp"

namespace ov_gru::kernel {
namespace {

// Consecutive positions, or part of a wide one. It has whole vectors for each.
struct Tile {
    Position first;
    size_t positions, unit, width;

    size_t vectors() const { return (width + kLanes - 1) / kLanes; }

    // Its place in the view, if that has the vectors one after the other.
    float* within(const View& view) const {
        const bool goes_on = first.step + positions <= view.steps && view.step_stride == ptrdiff_t(width);
        return view.stride == 1 && width % kLanes == 0 && (positions == 1 || goes_on) ? at(view, first) + unit
                                                                                      : nullptr;
    }

    // Calls body(the view's first element, that of the vectors) for each position.
    template <typename Body>
    void for_each_position(const View& view, float* vectors, const Body& body) const {
        Position position = first;
        for (size_t count = 0; count < positions; ++count, position = after(position, view)) {
            body(at(view, position) + ptrdiff_t(unit) * view.stride, vectors + count * this->vectors() * kLanes);
        }
    }
};

// A tile's vectors, or with a stride of 0 one for all.
struct Operand {
    const float* data;
    size_t stride;

    Vector operator[](size_t index) const { return load(data + index * stride); }
};

// Copies to `room` only what it cannot read in place.
Operand fetch(const View& view, const Tile& tile, float* room) {
    if (const float* own = tile.within(view)) {
        return {own, kLanes};
    }
    if (view.stride == 1 && tile.width % kLanes == 0) {
        tile.for_each_position(view, room, [width = tile.width](const float* from, float* to) {
            for (size_t unit = 0; unit < width; unit += kLanes) {
                store(to + unit, hidden(load(from + unit)));  // or it would become a call of memcpy
            }
        });
        return {room, kLanes};
    }
    tile.for_each_position(view, room, [=](const float* from, float* to) {
        for (size_t unit = 0; unit < tile.width; unit += kLanes) {
            store(to + unit, view.stride == 1 ? load_first(from + unit, tile.width - unit) : splat(*from));
        }
        for (size_t unit = 0; view.stride != 0 && view.stride != 1 && unit < tile.width; ++unit) {
            to[unit] = from[ptrdiff_t(unit) * view.stride];
        }
    });
    return {room, kLanes};
}

void apply(const Word& word, const Operand* operands, size_t count, float* result) {
    const auto for_each = [=](auto f, auto... own) {
        for (size_t index = 0; index < count; ++index) {
            store(result + index * kLanes, f(own[index]...));
        }
    };
    const auto of_one = [=](auto f) { for_each(f, operands[0]); };
    const auto of_two = [=](auto f) { for_each(f, operands[0], operands[1]); };
    const auto by_lanes = [=](auto f) { return of_one([=](Vector x) { return lane_by_lane(f, x); }); };
    const auto compared = [=](auto f) {
        return of_two([=](Vector a, Vector b) { return f(a, b) ? splat(1) : Vector{}; });
    };
    // clang-format off
    switch (word.kind) {
        case Word::kActivation: return with_function(word.activation, of_one);
        case Word::kAbs:        return of_one([](Vector x) { return magnitude(x); });
        case Word::kNegate:     return of_one([](Vector x) { return -x; });
        case Word::kSquare:     return of_one([](Vector x) { return x * x; });
        case Word::kSqrt:       return of_one([](Vector x) { return sqrt(x); });
        case Word::kExp:        return of_one([](Vector x) { return exp(x); });
        case Word::kLog:        return of_one([](Vector x) { return log(x); });
        case Word::kSoftplus:   return of_one([](Vector x) { return softplus(x); });
        case Word::kErf:        return of_one([](Vector x) { return erf(x); });
        case Word::kSin:        return by_lanes([](float x) { return __builtin_sinf(x); });
        case Word::kCos:        return by_lanes([](float x) { return __builtin_cosf(x); });
        case Word::kAtan:       return by_lanes([](float x) { return __builtin_atanf(x); });
        case Word::kRound:      return of_one([](Vector x) { return round(x); });
        case Word::kFloor:      return of_one([](Vector x) { return floor(x); });
        case Word::kTruncate:   return of_one([](Vector x) { return with_sign_of(x, floor(magnitude(x))) + 0.0f; });
        case Word::kAdd:        return of_two(plus);
        case Word::kSubtract:   return of_two([](Vector a, Vector b) { return a - b; });
        case Word::kMultiply:   return of_two([](Vector a, Vector b) { return a * b; });
        case Word::kDivide:     return of_two([](Vector a, Vector b) { return a / b; });
        case Word::kPower:      return of_two([](Vector a, Vector b) { return power(a, b); });
        case Word::kMax:        return of_two([](Vector a, Vector b) { return larger(a, b); });
        case Word::kMin:        return of_two([](Vector a, Vector b) { return smaller(a, b); });
        case Word::kLess:       return compared([](Vector a, Vector b) { return a < b; });
        case Word::kAtMost:     return compared([](Vector a, Vector b) { return a <= b; });
        case Word::kEqual:      return compared([](Vector a, Vector b) { return a == b; });
        case Word::kUnequal:    return compared([](Vector a, Vector b) { return a != b; });
        case Word::kLeak:       return of_two([](Vector x, Vector slope) { return x < 0 ? x * slope : x; });
        default:                break;
    }
    // clang-format on
    for_each([](Vector flag, Vector a, Vector b) { return flag != 0 ? a : b; }, operands[0], operands[1], operands[2]);
}

}  // namespace

template <>
void run_vectors<MapJob, kLanes>(const MapJob& map, Range range) {
    constexpr size_t kTile = MapJob::kTile;

    const View& y = map.views[0];
    const size_t pieces = (y.width + kTile - 1) / kTile,
                 together = pieces > 1 || range.end == 1 ? 1 : kTile / kLanes / Tile{{}, 1, 0, y.width}.vectors();
    alignas(Vector) float rooms[MapJob::kDeepest][kTile], numbers[MapJob::kDeepest][kLanes];
    Operand stack[MapJob::kDeepest];
    for (size_t piece = range.begin; piece < range.end; piece += together) {
        const size_t position = pieces > 1 ? piece / pieces : piece, unit = (piece - position * pieces) * kTile;
        const Tile tile{position_in(y, position), range.end - piece < together ? range.end - piece : together, unit,
                        y.width - unit < kTile ? y.width - unit : kTile};
        const size_t count = tile.positions * tile.vectors();
        float* in_place = tile.within(y);
        size_t depth = 0;
        for (const Word *word = map.words, *last = word + map.word_count - 1; word <= last; ++word, ++depth) {
            depth -= word->operands;
            const View& source = map.views[1 + word->source];
            if (word->kind == Word::kSource && (source.stride != 0 || tile.positions > 1)) {
                stack[depth] = fetch(source, tile, rooms[depth]);
            } else if (word->operands == 0) {
                const float number = word->kind == Word::kNumber ? word->number : *at(source, tile.first);
                store(numbers[depth], splat(number)), stack[depth] = {numbers[depth], 0};
            } else {
                float* result = word == last && in_place ? in_place : rooms[depth];
                apply(*word, stack + depth, count, result), stack[depth] = {result, kLanes};
            }
        }
        if (!in_place) {
            tile.for_each_position(y, rooms[0], [=](float* to, const float* from) {
                for (size_t done = 0; done < tile.width; done += kLanes) {
                    store_first(to + done, load(from + done), tile.width - done);
                }
            });
        }
    }
}

}  // namespace ov_gru::kernel

#else

#include "kernel/statement.hpp"

namespace ov_gru::kernel {
namespace {

Word word_of(const std::string& text) {
    if (const auto activation = activation_named(text)) {
        return {Word::kActivation, 0, 0, *activation};
    }
    if (text[0] == '$') {
        return {Word::kSource, number_of("a source", text.substr(1))};
    }
    if (text[0] == '-' || (text[0] >= '0' && text[0] <= '9')) {
        return {Word::kNumber, 0, number_of<float>("f", text)};
    }
    return {meaning_of<Word::Kind>(
        "function", text, {{"abs", Word::kAbs},           {"negate", Word::kNegate},     {"square", Word::kSquare},
                           {"sqrt", Word::kSqrt},         {"exp", Word::kExp},           {"log", Word::kLog},
                           {"softplus", Word::kSoftplus}, {"erf", Word::kErf},           {"sin", Word::kSin},
                           {"cos", Word::kCos},           {"atan", Word::kAtan},         {"round", Word::kRound},
                           {"floor", Word::kFloor},       {"truncate", Word::kTruncate}, {"add", Word::kAdd},
                           {"subtract", Word::kSubtract}, {"multiply", Word::kMultiply}, {"divide", Word::kDivide},
                           {"power", Word::kPower},       {"max", Word::kMax},           {"min", Word::kMin},
                           {"less", Word::kLess},         {"at_most", Word::kAtMost},    {"equal", Word::kEqual},
                           {"unequal", Word::kUnequal},   {"leak", Word::kLeak},         {"select", Word::kSelect}})};
}

// Steps whose elements go on from each other's become one wide step, which fills the vectors.
void widen(View* views, size_t count) {
    if (std::all_of(views, views + count, [](const View& view) {
            return view.steps == 1 || view.width == 1 || view.step_stride == ptrdiff_t(view.width) * view.stride;
        })) {
        for (View* view = views; view < views + count; ++view) {
            const ptrdiff_t stride = view->width == 1 && view->steps > 1 ? view->step_stride : view->stride;
            *view = {view->data, 1, view->rows, view->steps * view->width, 0, view->row_stride, stride};
        }
    }
}

class Map : public Layer {
public:
    explicit Map(Statement& statement) : y_(statement.gives("y", statement.joined_shape(0))) {
        statement.allow_any_stride();
        require(statement.source_count() <= MapJob::kMostSources, "at most 16 sources");
        size_t depth = 0;
        for (const auto& text : split(statement.take("f"), ',')) {
            Word& word = words_.emplace_back(word_of(text));
            const size_t operands = word.operands =
                (word.kind >= Word::kActivation) + (word.kind >= Word::kAdd) + (word.kind == Word::kSelect);
            require(word.source < statement.source_count() && operands <= depth, "operands for '" + text + "'");
            require((depth += 1 - operands) <= MapJob::kDeepest, "a formula that keeps at most 8 values at once");
        }
        require(depth == 1, "a formula with one result");
        if (words_.size() == 1) {
            words_.push_back({Word::kActivation, 0, 0, Activation::kLinear, 1});
        }
    }

    Cost cost(const View* views) const override { return {2 * views->width * words_.size()}; }

    void run(const Task& task) const override {
        MapJob job;
        job.words = words_.data(), job.word_count = words_.size(), job.views[0] = task.at_steps(y_);
        std::copy_n(task.x.views, task.x.count, job.views + 1);
        const View& y = job.views[0];
        for (size_t axis = 0; axis < 2 && positions_of(y) > 1; ++axis) {  // the steps, and then the rows
            widen(job.views, 1 + task.x.count);
        }
        run_shared(task, job, y.data ? positions_of(y) * divide_up(y.width, MapJob::kTile) : 0);
    }

private:
    const Slot y_;
    std::vector<Word> words_;
};

}  // namespace

std::unique_ptr<Layer> read_map(Statement& statement) {
    return std::make_unique<Map>(statement);
}

}  // namespace ov_gru::kernel

#endif
