#include "fabric/study.hpp"

#include "fabric/text.hpp"

namespace adverb::fabric {
namespace {

constexpr uint32_t kMaxBufferBytes = 1 << 30;
constexpr size_t kMaxFailures = 1000;
// The RTL is slow to simulate, and its packet model should run the same workload.
constexpr uint32_t kFpgaBrevity = 128;

Mtu parse_mtu(std::string_view text) {
  const uint32_t size = parse_size(text, "--mtu");
  for (const Mtu mtu : {Mtu::k256, Mtu::k512, Mtu::k1024, Mtu::k2048, Mtu::k4096}) {
    if (bytes(mtu) == size) return mtu;
  }
  refuse("--mtu {} is none of 256, 512, 1024, 2048 and 4096", in_quotes(text));
}

FlowControl parse_flow_control(std::string_view text) {
  const std::string name = lower_case(text);
  if (name == "credit") return FlowControl::kCredit;
  if (name == "pause") return FlowControl::kPause;
  if (name == "drop") return FlowControl::kDrop;
  refuse("--flow-control {} is none of credit, pause and drop", in_quotes(text));
}

void set_switches(const Study& study, SwitchModel& switches) {
  if (study.flow_control) switches.flow_control = parse_flow_control(*study.flow_control);
  if (study.switch_latency)
    switches.latency = parse_time(*study.switch_latency, "--switch-latency");
  if (study.buffer) switches.buffer_bytes = parse_size(*study.buffer, "--buffer");
  if (switches.buffer_bytes > kMaxBufferBytes) {
    refuse("--buffer {} is past the limit of 1 GiB", *study.buffer);
  }
}

void set_faults(const Study& study, Scenario& scenario) {
  if (study.bit_error_rate) {
    scenario.bit_error_rate = parse_number(*study.bit_error_rate, "--bit-error-rate", 0, 0.5);
  }
  if (study.failures.size() > kMaxFailures) {
    refuse("{} failures are past the limit of {}", study.failures.size(), kMaxFailures);
  }
  for (const std::string& failure : study.failures) {
    scenario.failures.push_back(parse_failure(failure, *scenario.topology));
  }
  if (study.reroute_delay)
    scenario.reroute_delay = parse_time(*study.reroute_delay, "--reroute-delay");
  if (study.qp_timeout) scenario.qp_timeout = parse_count(*study.qp_timeout, "--qp-timeout", 1, 24);
}

Scenario scenario_for(const Study& study, std::shared_ptr<const Topology> topology,
                      const std::optional<Link>& link) {
  Scenario scenario = make_scenario(std::move(topology), link);
  if (study.mtu) scenario.mtu = parse_mtu(*study.mtu);
  if (study.adapter) scenario.adapter = find_adapter(*study.adapter, scenario.fastest_link());
  if (study.cable_metres) {
    const double metres = parse_number(*study.cable_metres, "--cable-metres", 0, 1e7);
    scenario.cable_delay = std::chrono::round<Picoseconds>(metres * kDelayPerMetre);
  }
  if (study.seed) scenario.seed = parse_count(*study.seed, "--seed", 0, UINT32_MAX);
  set_switches(study, scenario.switches);
  set_faults(study, scenario);
  check_scenario(scenario);
  return scenario;
}

std::vector<std::optional<Link>> links_of(const Study& study) {
  if (!study.links) return {std::nullopt};
  std::vector<std::optional<Link>> links;
  for (const std::string_view name : split(*study.links, ',')) links.emplace_back(find_link(name));
  return links;
}

std::vector<WorkloadChoice> workloads_of(const Study& study) {
  WorkloadChoice choice = choose_workload(study.workload);
  if (study.iterations)
    choice.iterations = parse_count(*study.iterations, "--iterations", 1, kMaxMessages);
  if (!study.sizes) return {choice};
  std::vector<WorkloadChoice> choices;
  for (const uint32_t size : parse_sizes(*study.sizes)) choices.emplace_back(choice).size = size;
  return choices;
}

}  // namespace

std::vector<Run> plan_runs(const Study& study) {
  const auto links = links_of(study);
  const auto workloads = workloads_of(study);
  const auto topology = std::make_shared<const Topology>(make_topology(study.topology));
  std::vector<Run> runs;
  for (const std::optional<Link>& link : links) {
    const Scenario scenario = scenario_for(study, topology, link);
    for (WorkloadChoice workload : workloads) {
      if (link && link->technology == Technology::kFpga) workload.brevity = kFpgaBrevity;
      runs.push_back({scenario, workload});
    }
  }
  return runs;
}

}  // namespace adverb::fabric
