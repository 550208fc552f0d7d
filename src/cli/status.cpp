// adverb status: the processes that use the device, with their QPs and counters.
#include <fmt/format.h>

#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <thread>

#include "cli/commands.hpp"
#include "cli/members.hpp"
#include "fabric/text.hpp"
#include "os/children.hpp"

namespace adverb::cli {
namespace {

using StatusJson = nlohmann::ordered_json;

constexpr auto kWatchInterval = std::chrono::seconds(1);

struct StatusOptions {
  bool json = false;
  bool watch = false;
};

StatusJson describe_qp(const device::QueueRecord& record, const std::vector<Member>& members) {
  StatusJson qp{{"number", raw(record.number.get())},
                {"type", name(record.type.get())},
                {"state", name(record.state.get())},
                {"path", nullptr},
                {"mtu", nullptr},
                {"peer", nullptr}};
  const device::QueueRecord::Description description = record.description;
  if (description.path[0] == 0) return qp;

  const std::string_view path(description.path.data(), description.path.size());
  qp["path"] = path.substr(0, path.find('\0'));
  qp["mtu"] = bytes(record.mtu.get());
  qp["peer"] = {{"number", raw(record.peer.get())},
                {"gid", to_string(description.peer_gid)},
                {"pid", nullptr}};
  for (const Member& member : members) {
    if (record.peer_is_local && member.has_qp(record.peer)) qp["peer"]["pid"] = member.process;
  }
  return qp;
}

StatusJson take_snapshot() {
  const std::vector<Member> members = find_members();
  StatusJson processes = StatusJson::array();
  for (const Member& member : members) {
    const device::Arena& arena = member.arena();
    StatusJson process{{"pid", member.process},
                       {"program", fabric::printable(member.program)},
                       {"port_down", arena.controls.port_down.get()},
                       {"qps", StatusJson::array()}};
    for (const device::QueueRecord& record : arena.used_queues()) {
      if (record.description.is_qp) process["qps"].push_back(describe_qp(record, members));
    }
    for (const auto& [name, counter] : device::kCounterNames)
      process["counters"][std::string(name)] = (arena.counters.*counter).get();
    processes.push_back(std::move(process));
  }
  return {{"processes", std::move(processes)}};
}

std::string qp_line(const StatusJson& qp) {
  const auto text = [](const StatusJson& value) { return value.get<std::string>(); };
  std::string line = fmt::format("  QP {:#08x}  {:<8} {:<5}", qp["number"].get<uint32_t>(),
                                 text(qp["type"]), text(qp["state"]));
  const StatusJson& peer = qp["peer"];
  if (peer.is_null()) return line;
  return fmt::format("{}  {:<5}  MTU {:<4}  to QP {:#08x} at {}{}", line, text(qp["path"]),
                     qp["mtu"].get<uint32_t>(), peer["number"].get<uint32_t>(), text(peer["gid"]),
                     peer["pid"].is_null() ? "" : ", pid " + peer["pid"].dump());
}

// `earlier` holds each process's counters of one interval ago, and gets those of now.
void print_status(const StatusJson& snapshot, std::map<uint32_t, StatusJson>& earlier) {
  if (snapshot["processes"].empty()) fmt::print("No process is using the device.\n");
  const auto before = std::exchange(earlier, {});
  for (const StatusJson& process : snapshot["processes"]) {
    const uint32_t pid = process["pid"];
    fmt::print("pid {}  {}{}\n", pid, process["program"].get<std::string>(),
               process["port_down"] ? "  (port down)" : "");
    for (const StatusJson& qp : process["qps"]) fmt::print("{}\n", qp_line(qp));
    for (const auto& [name, value] : process["counters"].items()) {
      const uint64_t count = value;
      if (count == 0) continue;
      fmt::print("  {:<18}{:>16}", name, count);
      if (before.contains(pid))
        fmt::print("{:>14}/s", count - before.at(pid)[name].get<uint64_t>());
      fmt::print("\n");
    }
    earlier[pid] = process["counters"];
  }
}

void show_status(const StatusOptions& options) {
  constexpr std::string_view kClearScreen = "\x1b[H\x1b[J";
  std::map<uint32_t, StatusJson> earlier;
  for (auto next = std::chrono::steady_clock::now();; std::this_thread::sleep_until(next)) {
    const StatusJson snapshot = take_snapshot();
    if (options.json) {
      fmt::print("{}\n", snapshot.dump(options.watch ? -1 : 2));
    } else {
      if (options.watch) os::write_all(os::StandardStream::kOutput, kClearScreen);
      print_status(snapshot, earlier);
    }
    if (!options.watch || std::fflush(stdout) != 0) return;
    next += kWatchInterval;
  }
}

}  // namespace

void add_status(CLI::App& app) {
  const auto options = std::make_shared<StatusOptions>();
  CLI::App& command = *app.add_subcommand("status", "List processes, QPs, peers and counters");
  command.add_flag("--json", options->json, "Print JSON: with --watch, one object to a line");
  command.add_flag("--watch", options->watch, "Print it again every second, with rates");
  command.callback([options] { show_status(*options); });
}

}  // namespace adverb::cli
