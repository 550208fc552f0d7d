#include "fabric/scenario.hpp"

#include <algorithm>

#include "fabric/text.hpp"

namespace adverb::fabric {
namespace {

using std::chrono::nanoseconds;

// Room for the headers of any packet, in whole flow control blocks.
constexpr uint32_t kHeaderAllowance = 128;

// These are assumptions, typical of each kind of switch. Buffers grow with the link's rate, as
// they have from one generation to the next.
SwitchModel typical_switch(const Link& link) {
  const auto buffer = [&](uint32_t least_bytes, double microseconds) {
    return std::max(least_bytes, static_cast<uint32_t>(link.data_gbps * 125 * microseconds));
  };
  switch (link.technology) {
    case Technology::kInfiniBand:
      return {FlowControl::kCredit, true, nanoseconds(100), buffer(32 << 10, 1)};
    case Technology::kMyrinet:
      return {FlowControl::kCredit, true, nanoseconds(300), 3 * (4096 + kHeaderAllowance)};
    case Technology::kFpga:  // 512 beats, to the nearest packet of 65.
      return {FlowControl::kCredit, true, nanoseconds(16), 8 * (2048 + 64)};
    case Technology::kEthernet: break;
  }
  return {FlowControl::kPause, false, nanoseconds(500), buffer(128 << 10, 10)};
}

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

// A name may hold colons of its own, as "MF0;leaf-1:MQM8700/U1" does.
std::pair<std::string_view, std::string_view> split_ends(std::string_view text,
                                                         const Topology& topology) {
  if (topology.has_name(trim(text))) return {trim(text), {}};
  for (size_t at = text.find(':'); at != std::string_view::npos; at = text.find(':', at + 1)) {
    const std::string_view near = trim(text.substr(0, at));
    if (topology.has_name(near)) return {near, trim(text.substr(at + 1))};
  }
  return split_once(text, ':');
}

}  // namespace

const Link& Scenario::fastest_link() const {
  return *std::max_element(links.begin(), links.end(), [](const Link& one, const Link& other) {
    return one.data_gbps < other.data_gbps;
  });
}

std::string Scenario::link_name() const {
  std::string name;
  for (const Link& each : links) name += (name.empty() ? "" : "+") + each.name;
  return name;
}

Scenario make_scenario(std::shared_ptr<const Topology> topology, const std::optional<Link>& link) {
  Scenario scenario{.topology = std::move(topology)};
  scenario.links = scenario.topology->links;
  if (link || scenario.links.empty()) scenario.links = {link.value_or(find_link("4xEDR"))};
  scenario.adapter = generic_adapter(scenario.fastest_link());
  scenario.switches = typical_switch(scenario.fastest_link());
  if (scenario.is_fpga()) scenario.mtu = Mtu::k2048;
  return scenario;
}

void check_scenario(const Scenario& scenario) {
  const bool has_credits = scenario.switches.flow_control == FlowControl::kCredit;
  if (has_credits == (scenario.fastest_link().technology == Technology::kEthernet)) {
    refuse("Ethernet can pause or drop, and other links use credits: {} cannot do as asked",
           scenario.link_name());
  }
  const uint32_t least = bytes(scenario.mtu) + kHeaderAllowance;
  if (scenario.switches.buffer_bytes < least) {
    refuse("a buffer of {} bytes cannot hold a packet: this MTU needs {}",
           scenario.switches.buffer_bytes, least);
  }
}

std::vector<bool> failed_channels(const Scenario& scenario, Picoseconds time) {
  std::vector<bool> failed(scenario.topology->channels().size());
  for (const Failure& failure : scenario.failures) {
    if (failure.time > time) continue;
    for (const ChannelId channel : failure.channels) failed[channel] = true;
  }
  return failed;
}

Failure parse_failure(std::string_view text, const Topology& topology) {
  const size_t at = text.rfind('@');
  if (at == std::string_view::npos) {
    refuse("failure {} has no time: write NODE@TIME, NODE:PORT@TIME or NODE:NODE@TIME",
           in_quotes(text));
  }
  Failure failure{parse_time(text.substr(at + 1), "the failure's time")};
  const auto [near, far] = split_ends(text.substr(0, at), topology);
  const NodeId node = topology.find(near);
  const uint32_t port = is_number(far) ? parse_count(far, "port", 1, kMaxHosts) : kNone;
  const NodeId peer = far.empty() || port != kNone ? kNone : topology.find(far);

  for (ChannelId id = topology.first_channel(node); id < topology.end_channel(node); ++id) {
    const Channel& channel = topology.channels()[id];
    if (far.empty() || channel.port == port || channel.to == peer) {
      failure.channels.insert(failure.channels.end(), {id, channel.reverse});
    }
  }
  if (failure.channels.empty()) refuse("there is no cable at {}", in_quotes(text.substr(0, at)));
  return failure;
}

}  // namespace adverb::fabric
