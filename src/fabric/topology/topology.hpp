// Hosts, switches and the cables between them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "fabric/link.hpp"

namespace adverb::fabric {

class Router;

// Hosts are numbered from 0, and switches after them.
using NodeId = uint32_t;
// One direction of a cable. The channels out of a node are consecutive, in the order of its ports.
using ChannelId = uint32_t;

inline constexpr uint32_t kNone = UINT32_MAX;
inline constexpr uint32_t kMaxHosts = 1 << 18;
inline constexpr uint32_t kMaxCables = 1 << 22;

struct Cable {
  struct End {
    NodeId node;
    uint32_t port;  // from 1, as on the front of a switch
  };
  End first;
  End second;
  uint8_t link = 0;  // among Topology::links
};

struct Channel {
  NodeId from;
  NodeId to;
  ChannelId reverse;
  uint32_t port;
  uint8_t link;
};

// Where a picture shows a switch, in the unit square.
struct Place {
  double x;
  double y;
};

class Topology {
 public:
  // A host has at most one cable.
  Topology(uint32_t hosts, uint32_t switches, const std::vector<Cable>& cables);

  uint32_t hosts() const { return hosts_; }
  uint32_t switches() const { return nodes() - hosts_; }
  uint32_t nodes() const { return first_channel_.size() - 1; }
  bool is_host(NodeId node) const { return node < hosts_; }

  const std::vector<Channel>& channels() const { return channels_; }
  ChannelId first_channel(NodeId node) const { return first_channel_[node]; }
  ChannelId end_channel(NodeId node) const { return first_channel_[node + 1]; }
  // The channel out of a host, or kNone if it has no cable.
  ChannelId uplink(NodeId host) const {
    return first_channel(host) == end_channel(host) ? kNone : first_channel(host);
  }

  // As the file has it, or else "h3" and "s0".
  std::string name(NodeId node) const;
  // The name, and the file's description if there is one.
  std::string label(NodeId node) const;
  void set_names(std::vector<std::string> names, std::vector<std::string> descriptions);
  // By name, by a description that only one node has, or as "h3", "3" or "s0", in any letter case.
  // Throws std::invalid_argument.
  NodeId find(std::string_view name) const;
  // Whether the file has this name or description.
  bool has_name(std::string_view name) const;

  // What the user called it.
  std::string specification;
  // The kinds of link that a file names. Empty for a generated topology.
  std::vector<Link> links;
  // A torus's size along each axis. Host x + X × (y + Y × z) sits at (x, y, z).
  std::vector<uint32_t> torus;
  // The routing that suits a regular shape, on at most two lanes. Null for a file.
  std::shared_ptr<const Router> router;
  // One for each switch, or empty if the shape suggests none.
  std::vector<Place> places;

 private:
  uint32_t hosts_;
  std::vector<Channel> channels_;
  std::vector<ChannelId> first_channel_;
  std::vector<std::string> names_;
  std::vector<std::string> descriptions_;
  std::unordered_map<std::string, NodeId> by_name_;  // kNone where several share a description
};

// Reads "pair", "star:N", "fat-tree:...", "torus:...", "dragonfly:..." or the path of a file from
// ibnetdiscover. Throws std::invalid_argument.
Topology make_topology(const std::string& specification);

// Throws std::invalid_argument past kMaxHosts or kMaxCables. Shapes call it before they build.
void check_topology_size(double hosts, double cables);

}  // namespace adverb::fabric
