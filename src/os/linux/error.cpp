#include "os/error.hpp"

namespace adverb::os {

std::error_code error_of(std::errc code) { return std::make_error_code(code); }

}  // namespace adverb::os
