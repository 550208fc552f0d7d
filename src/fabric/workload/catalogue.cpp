#include "fabric/workload/catalogue.hpp"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "fabric/random.hpp"
#include "fabric/text.hpp"
#include "fabric/workload/flow_file.hpp"
#include "fabric/workload/patterns.hpp"
#include "os/path.hpp"

namespace adverb::fabric {
namespace {

constexpr uint32_t kLongestShortSum = 16 << 10;

struct Parameters {
  uint32_t hosts;
  uint32_t size;
  uint32_t iterations;
  Operation operation;
  uint64_t seed;

  Flow flow(NodeId requester, NodeId responder) const {
    return {{requester, responder}, operation, size, iterations};
  }
};

std::unique_ptr<Workload> bandwidth(const Parameters& run) {
  return make_streams({run.flow(0, run.hosts - 1)});
}

std::unique_ptr<Workload> latency(const Parameters& run) {
  return make_ping_pong(run.flow(0, run.hosts - 1));
}

std::unique_ptr<Workload> incast(const Parameters& run) {
  std::vector<Flow> flows;
  for (NodeId host = 1; host < run.hosts; ++host) flows.push_back(run.flow(host, 0));
  return make_streams(std::move(flows));
}

// Sattolo's shuffle, which leaves no host sending to itself.
std::unique_ptr<Workload> permutation(const Parameters& run) {
  Random random(run.seed);
  std::vector<NodeId> peers(run.hosts);
  std::iota(peers.begin(), peers.end(), 0);
  for (NodeId last = run.hosts - 1; last > 0; --last)
    std::swap(peers[last], peers[random.below(last)]);
  std::vector<Flow> flows;
  for (NodeId host = 0; host < run.hosts; ++host) flows.push_back(run.flow(host, peers[host]));
  return make_streams(std::move(flows));
}

std::unique_ptr<Workload> all_to_all(const Parameters& run) {
  return make_all_to_all(run.hosts, run.size, run.iterations);
}

std::unique_ptr<Workload> barrier(const Parameters& run) {
  return make_collective({schedule::Algorithm::kBarrier, run.hosts}, run.size, run.iterations);
}

std::unique_ptr<Workload> sum(const Parameters& run) {
  const auto algorithm = run.size <= kLongestShortSum ? schedule::Algorithm::kShortAllReduce
                                                      : schedule::Algorithm::kLongAllReduce;
  return make_collective({algorithm, run.hosts, run.size}, 0, run.iterations);
}

// By default a workload repeats often enough to hide its start, and seldom enough to end soon.
struct Effort {
  uint32_t size;
  uint32_t most_iterations;
  uint64_t packets;  // for all senders together
  bool all_send;
};

constexpr Effort kBandwidthEffort{64 << 10, 5000, 1 << 16, false};
constexpr Effort kLatencyEffort{8, 100, 1 << 13, false};
constexpr Effort kFlowsEffort{64 << 10, 1000, 1 << 18, true};
constexpr Effort kCollectiveEffort{8, 16, 1 << 15, true};

struct Entry {
  std::string_view name;
  std::unique_ptr<Workload> (*make)(const Parameters&);
  Effort effort;
  Operation operation = Operation::kWrite;
};

constexpr Entry kCatalogue[] = {
    {"write_bw", bandwidth, kBandwidthEffort},
    {"read_bw", bandwidth, kBandwidthEffort, Operation::kRead},
    {"send_bw", bandwidth, kBandwidthEffort, Operation::kSend},
    {"write_lat", latency, kLatencyEffort},
    {"read_lat", latency, kLatencyEffort, Operation::kRead},
    {"send_lat", latency, kLatencyEffort, Operation::kSend},
    {"incast", incast, kFlowsEffort},
    {"permutation", permutation, kFlowsEffort},
    {"all-to-all", all_to_all, {64 << 10, 1, 1, true}},
    {"barrier", barrier, kCollectiveEffort},
    {"sum", sum, kCollectiveEffort},
};

uint32_t default_iterations(const Effort& effort, uint32_t hosts, uint32_t size, uint32_t brevity) {
  const uint64_t packets_each = uint64_t{std::max(size / 4096, 1U)} * (effort.all_send ? hosts : 1);
  return std::clamp<uint64_t>(effort.packets / brevity / packets_each, 1, effort.most_iterations);
}

std::string workload_key(std::string_view name) {
  std::string key = lower_case(name);
  std::erase_if(key, [](char letter) { return letter == '-' || letter == '_'; });
  return key;
}

const Entry* find_entry(std::string_view name) {
  for (const Entry& entry : kCatalogue) {
    if (workload_key(entry.name) == workload_key(name)) return &entry;
  }
  return nullptr;
}

}  // namespace

WorkloadChoice choose_workload(const std::string& name) {
  std::error_code ignored;
  if (find_entry(name) != nullptr || !std::filesystem::exists(os::path_of(name), ignored)) {
    return {.name = name};
  }
  return {.name = name, .flows = std::make_shared<const std::string>(read_file(name))};
}

std::unique_ptr<Workload> make_workload(WorkloadChoice& choice, const Topology& topology,
                                        uint64_t seed) {
  if (choice.flows) {
    if (choice.size || choice.iterations) {
      refuse("a file of flows has its own sizes and counts: leave out --size and --iterations");
    }
    return make_streams(read_flows(*choice.flows, choice.name, topology));
  }
  const Entry* entry = find_entry(choice.name);
  if (entry == nullptr) {
    std::vector<std::string_view> names;
    for (const Entry& known : kCatalogue) names.push_back(known.name);
    refuse("workload {} is neither a file nor one of {}", in_quotes(choice.name),
           fmt::join(names, ", "));
  }
  const uint32_t size = choice.size.value_or(entry->effort.size);
  const uint32_t iterations = choice.iterations.value_or(
      default_iterations(entry->effort, topology.hosts(), size, choice.brevity));
  choice = {std::string(entry->name), size, iterations, choice.brevity};
  return entry->make({topology.hosts(), size, iterations, entry->operation, seed});
}

}  // namespace adverb::fabric
