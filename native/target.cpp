#include "target.hpp"

const std::string_view ov_gru::library = OV_GRU_LIBRARY;
