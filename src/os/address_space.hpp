// What this process has mapped where, found out without touching any of it.
#pragma once

#include <cstdint>
#include <optional>

#include "os/handle.hpp"

namespace adverb::os {

class AddressSpace {
 public:
  struct Area {
    uint64_t start;
    uint64_t end;
    bool readable;
    bool writable;
    bool shared;
    uint64_t device;  // Of the file that is mapped, if one is.
    uint64_t inode;
    uint64_t file_offset;
  };

  // Any thread can use it, for as long as the one that made it lives.
  AddressSpace();

  std::optional<Area> find(uint64_t address) const;
  bool is_mapped(uint64_t address, uint64_t length, bool writable) const;

 private:
  std::optional<Area> query(uint64_t address) const;
  std::optional<Area> scan(uint64_t address) const;

  Handle maps_;
  bool can_query_ = false;
};

}  // namespace adverb::os
