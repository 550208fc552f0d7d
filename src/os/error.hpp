// Error codes that every system can put into words.
#pragma once

#include <system_error>

namespace adverb::os {

// It equals `code`. Windows' C runtime has no text for the network's codes, and this one has.
std::error_code error_of(std::errc code);

}  // namespace adverb::os
