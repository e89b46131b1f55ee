// All that the libraries take from the TensorFlow frontend. They do not link to it: a copy of one would not find it,
// and a program that only runs IR does not need it.

#include "stock_translator.hpp"

#include <dlfcn.h>

#include <openvino/frontend/manager.hpp>
#include <openvino/frontend/tensorflow/frontend.hpp>

namespace tf = ov::frontend::tensorflow;

// Gives the libraries their own copy of the class's virtual table, for the contexts that they make. Those are of
// variables. The frontend's definition only gives a type to an empty list, which no variable's translator reads.
ov::Any tf::NodeContext::apply_additional_conversion_rules(const ov::Any& data, const std::type_info&) const {
    return data;
}

namespace ov_gru {
namespace {

// Only the frontend calls a translator, so it is loaded by now. It stays loaded, as the table points into it.
tf::TranslatorDictionaryType read_stock_translators() {
    void* library = dlopen(OV_GRU_TENSORFLOW_FRONTEND, RTLD_LAZY | RTLD_NOLOAD);
    OPENVINO_ASSERT(library, "The plugin was built for ", OV_GRU_TENSORFLOW_FRONTEND, ", which is not loaded");
    const auto describe = reinterpret_cast<void* (*)()>(dlsym(library, "get_front_end_data"));
    OPENVINO_ASSERT(describe, dlerror());
    using Description = ov::frontend::FrontEndPluginInfo;
    const auto frontend = std::unique_ptr<Description>(static_cast<Description*>(describe()))->m_creator();

    // The table is protected, so only a subclass can name it.
    struct Opener : tf::FrontEnd {
        using tf::FrontEnd::m_op_translators;
    };
    return static_cast<const tf::FrontEnd&>(*frontend).*&Opener::m_op_translators;
}

}  // namespace

tf::CreatorFunctionNamedAndIndexed stock_translator(const std::string& op_type) {
    return [op_type](const tf::NodeContext& node) {
        static const auto translators = read_stock_translators();
        return translators.at(op_type)(node);
    };
}

}  // namespace ov_gru
