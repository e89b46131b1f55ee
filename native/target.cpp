#include "target.hpp"

#include "conversion_notes.hpp"

const unsigned ov_gru::library_notes = OV_GRU_LIBRARY_NOTES;
